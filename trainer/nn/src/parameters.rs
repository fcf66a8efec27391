//! The values of parameters, and their gradients.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, OnceLock};

use aligned_vec::{AVec, ConstAlign};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use tch::Tensor;

use crate::device::{Device, to_vec, use_one_thread};
use crate::kernels::{Matrix, zip_map};
use crate::specs::{Init, ParamId, ParamSpec, ParamSpecs};

/// The order of libtorch's sums may depend on the address, so it is aligned as a tensor's is.
const ALIGNMENT: usize = 64;

/// All the parameters of some networks as one vector in main memory, to which it dereferences.
pub struct Parameters {
    specs: Arc<ParamSpecs>,
    values: AVec<f32, ConstAlign<ALIGNMENT>>,
    device: Device,
    /// A GPU's copy, which is made when it is first needed after a change.
    pub(crate) uploaded: Mutex<Option<Tensor>>,
    /// The native back end's copies of each parameter, one for each [`Packing`], likewise.
    packed: Vec<[Packed; 2]>,
}

/// How the native back end lays out a parameter.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    /// In the stored rows, each filling whole registers.
    Padded,
    /// With those rows as its columns.
    Transposed,
}

#[derive(Default)]
struct Packed {
    current: OnceLock<Matrix>,
    /// An outdated copy, whose memory the next one takes.
    spare: Mutex<Option<Matrix>>,
}

impl Parameters {
    /// Initialised, for use on the CPU.
    pub fn new(specs: ParamSpecs, rng: &mut Pcg32) -> Self {
        let values = AVec::from_iter(ALIGNMENT, specs.iter().flat_map(|spec| initial_values(spec, rng)));
        Self::of(Arc::new(specs), values, Device::CPU)
    }

    fn of(specs: Arc<ParamSpecs>, values: AVec<f32, ConstAlign<ALIGNMENT>>, device: Device) -> Self {
        let packed = specs.iter().map(|_| Default::default()).collect();
        Self { specs, values, device, uploaded: Mutex::default(), packed }
    }

    /// Vectors with these names and lengths, full of `value`.
    pub fn constant(vectors: &[(&str, usize)], value: f64) -> Self {
        let mut specs = ParamSpecs::default();
        for &(name, len) in vectors {
            specs.add(name, &[len], Init::Constant(value));
        }
        Self::new(specs, &mut Pcg32::seed_from_u64(0))
    }

    /// Initialises them again.
    pub fn reset(&mut self, rng: &mut Pcg32) {
        *self = Self { device: self.device, ..Self::new(ParamSpecs::clone(&self.specs), rng) };
    }

    /// Their names and shapes.
    pub fn specs(&self) -> &ParamSpecs {
        &self.specs
    }

    /// Where networks are computed with them.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Changes [`Parameters::device`].
    pub fn set_device(&mut self, device: Device) {
        (self.device, self.uploaded) = (device, Mutex::default());
    }

    /// One parameter.
    pub fn get(&self, id: ParamId) -> &[f32] {
        &self[self.specs[id].span.clone()]
    }

    /// One parameter, to change.
    pub fn get_mut(&mut self, id: ParamId) -> &mut [f32] {
        self.span_mut(&(id..id + 1))
    }

    /// Consecutive parameters, to change. The packed copies of the others stay.
    pub(crate) fn span_mut(&mut self, ids: &Range<ParamId>) -> &mut [f32] {
        self.outdate(ids.clone());
        &mut self.values[self.specs.span(ids)]
    }

    /// A copy of one parameter in a matrix of this shape, which `pack` fills if it has changed since the last call.
    pub(crate) fn packed(
        &self,
        id: ParamId,
        packing: Packing,
        [rows, columns]: [usize; 2],
        pack: impl FnOnce(&[f32], &mut Matrix),
    ) -> &Matrix {
        let Packed { current, spare } = &self.packed[id][packing as usize];
        current.get_or_init(|| {
            let mut matrix =
                spare.lock().expect("no thread panics").take().unwrap_or_else(|| Matrix::zeros(rows, columns));
            pack(self.get(id), &mut matrix);
            matrix
        })
    }

    fn outdate(&mut self, ids: Range<ParamId>) {
        self.uploaded = Mutex::default();
        for Packed { current, spare } in self.packed[ids].as_flattened_mut() {
            if let Some(matrix) = current.take() {
                *spare = Mutex::new(Some(matrix));
            }
        }
    }

    /// Moves the parameters `ids` a share `tau` of the way to those of `source`.
    pub fn polyak_update(&mut self, source: &Self, ids: &Range<ParamId>, tau: f64) {
        let (source, tau) = (&source[self.specs.span(ids)], tau as f32);
        zip_map(
            self.span_mut(ids),
            source,
            #[inline(always)]
            move |own, new| if tau == 1.0 { new } else { own + tau * (new - own) },
        );
    }
}

impl Clone for Parameters {
    fn clone(&self) -> Self {
        Self::of(self.specs.clone(), self.values.clone(), self.device)
    }
}

impl Deref for Parameters {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl DerefMut for Parameters {
    fn deref_mut(&mut self) -> &mut [f32] {
        self.outdate(0..self.specs.len());
        &mut self.values
    }
}

/// Random numbers come from Rust, because libtorch's generator cannot be saved or kept apart between runs.
fn initial_values(spec: &ParamSpec, rng: &mut Pcg32) -> Vec<f32> {
    let len = spec.span.len();
    match spec.init {
        Init::Constant(value) => vec![value as f32; len],
        Init::Uniform(limit) => (0..len).map(|_| rng.random_range(-1.0..1.0) * limit as f32).collect(),
        Init::TruncatedNormal(std) => {
            let normals = std::iter::repeat_with(|| rng.sample::<f32, _>(StandardNormal));
            normals.filter(|value| value.abs() < 2.0).take(len).map(|value| value * std as f32).collect()
        }
        Init::Orthogonal(gain) => {
            use_one_thread();
            let (rows, columns) = (spec.shape[0], len / spec.shape[0]);
            let normals: Vec<f32> = (0..len).map(|_| rng.sample(StandardNormal)).collect();
            let tall = Tensor::from_slice(&normals).view([rows.max(columns) as i64, -1]);
            let (q, r) = Tensor::linalg_qr(&tall, "reduced");
            let q = q * r.diagonal(0, 0, 1).sign() * gain;
            to_vec(&if rows < columns { q.tr() } else { q })
        }
    }
}

/// The gradient of a loss for consecutive parameters.
pub struct Gradient {
    /// Laid out as the parameters are.
    pub values: Vec<f32>,
    pub(crate) trained: Range<ParamId>,
    pub(crate) specs: Arc<ParamSpecs>,
}

impl Gradient {
    /// Zero for each of the `trained` parameters.
    pub fn zeros(parameters: &Parameters, trained: &Range<ParamId>) -> Self {
        let specs = parameters.specs.clone();
        Self { values: vec![0.0; specs.span(trained).len()], trained: trained.clone(), specs }
    }

    /// One parameter's, if it is trained.
    pub fn get_mut(&mut self, id: ParamId) -> Option<&mut [f32]> {
        let (span, start) = (&self.specs[id].span, self.specs[self.trained.start].span.start);
        self.trained.contains(&id).then(|| &mut self.values[span.start - start..span.end - start])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orthogonal_weights_have_their_gain_whether_tall_or_wide() {
        let mut specs = ParamSpecs::default();
        specs.add("tall", &[8, 2], Init::Orthogonal(2_f64.sqrt()));
        specs.add("wide", &[2, 8], Init::Orthogonal(0.5_f64.sqrt()));
        let parameters = Parameters::new(specs, &mut Pcg32::seed_from_u64(0));
        let [tall, wide] = [0, 1].map(|id| Tensor::from_slice(parameters.get(id)));
        for (wide, square) in [(tall.view([8, 2]).tr(), 2.0), (wide.view([2, 8]), 0.5)] {
            let gram = to_vec(&wide.matmul(&wide.tr()));
            assert!(gram.iter().zip([square, 0.0, 0.0, square]).all(|(got, wanted)| (got - wanted).abs() < 1e-5));
        }
    }
}
