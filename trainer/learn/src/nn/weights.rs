use std::ops::Range;
use std::sync::{Arc, Mutex};

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use tch::Tensor;

use super::{Blueprint, shards};

/// A parameter's place in its network's list.
pub(crate) type ParameterId = usize;

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(super) start: usize,
    pub(super) initial: Initial,
    /// Whether it is the weight of a layer other than an output.
    pub(super) is_hidden_matrix: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Initial {
    Constant(f64),
    /// With this gain.
    Orthogonal(f64),
    /// With this deviation, before it is cut off at two of them.
    CutNormal(f64),
    /// Within plus or minus this.
    Uniform(f64),
}

impl Parameter {
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Random numbers come from Rust, because libtorch's generator cannot be saved or kept apart between runs.
    fn first_value(&self, rng: &mut Pcg32) -> Tensor {
        match self.initial {
            Initial::Constant(value) => Tensor::from_slice(&vec![value as f32; self.len()]),
            Initial::CutNormal(deviation) => {
                let normal = std::iter::repeat_with(|| rng.sample::<f32, _>(StandardNormal));
                let values: Vec<f32> = normal.filter(|value| value.abs() < 2.0).take(self.len()).collect();
                Tensor::from_slice(&values) * deviation
            }
            Initial::Uniform(limit) => {
                let values: Vec<f32> = (0..self.len()).map(|_| rng.random_range(-1.0..1.0)).collect();
                Tensor::from_slice(&values) * limit
            }
            Initial::Orthogonal(gain) => {
                let (rows, columns) = (self.shape[0], self.len() / self.shape[0]);
                let normal: Vec<f32> = (0..self.len()).map(|_| rng.sample(StandardNormal)).collect();
                let tall = Tensor::from_slice(&normal).view([rows.max(columns) as i64, -1]);
                let (q, r) = Tensor::linalg_qr(&tall, "reduced");
                let q = q * r.diagonal(0, 0, 1).sign() * gain;
                if rows < columns { q.tr() } else { q }.reshape([-1])
            }
        }
    }
}

/// All of a network's parameters in one tensor, so that an optimiser step is a few large operations.
pub(crate) struct Weights {
    pub(crate) parameters: Arc<[Parameter]>,
    /// It is only ever changed in place.
    pub(crate) flat: Tensor,
    /// Each parameter in its own shape, without and with gradients. Making them for each pass would slow small networks.
    views: Arc<Mutex<Vec<[Tensor; 2]>>>,
}

impl Weights {
    pub(crate) fn new(blueprint: Blueprint, rng: &mut Pcg32) -> Self {
        shards::use_one_thread();
        let values: Vec<Tensor> = blueprint.parameters.iter().map(|parameter| parameter.first_value(rng)).collect();
        Self::around(blueprint.parameters.into(), Tensor::cat(&values, 0))
    }

    fn around(parameters: Arc<[Parameter]>, flat: Tensor) -> Self {
        let views = |parameter: &Parameter| {
            let shape: Vec<i64> = parameter.shape.iter().map(|&side| side as i64).collect();
            let view = flat.narrow(0, parameter.start as i64, parameter.len() as i64).view(shape.as_slice());
            [view.detach(), view.detach().set_requires_grad(true)]
        };
        Self { views: Arc::new(Mutex::new(parameters.iter().map(views).collect())), parameters, flat }
    }

    /// Starts again from new random values.
    pub(crate) fn redraw(&mut self, rng: &mut Pcg32) {
        let values: Vec<Tensor> = self.parameters.iter().map(|parameter| parameter.first_value(rng)).collect();
        self.flat.copy_(&Tensor::cat(&values, 0));
    }

    /// Each parameter as a checkpoint calls it. Writing to the tensors restores them.
    pub(crate) fn named(&self, network: &str) -> Vec<(String, Tensor)> {
        let parameters = self.parameters.iter().enumerate();
        parameters.map(|(id, parameter)| (format!("{network}.{}", parameter.name), self.get(id))).collect()
    }

    /// The same memory, for another thread to read.
    pub(crate) fn share(&self) -> Self {
        Self { parameters: self.parameters.clone(), flat: self.flat.shallow_clone(), views: self.views.clone() }
    }

    pub(crate) fn duplicate(&self) -> Self {
        Self::around(self.parameters.clone(), self.flat.copy())
    }

    /// The same values on `device`.
    pub(crate) fn on(&self, device: tch::Device) -> Self {
        Self::around(self.parameters.clone(), self.flat.to(device))
    }

    /// One parameter in its own shape. Writing to it changes the weights.
    pub(crate) fn get(&self, id: ParameterId) -> Tensor {
        self.view(id, false)
    }

    pub(super) fn view(&self, id: ParameterId, takes_gradients: bool) -> Tensor {
        self.views.lock().expect("no thread panics")[id][usize::from(takes_gradients)].shallow_clone()
    }

    /// Consecutive parameters as one vector. Writing to it changes the weights.
    pub(crate) fn span(&self, ids: &Range<ParameterId>) -> Tensor {
        let len: usize = self.parameters[ids.clone()].iter().map(Parameter::len).sum();
        self.flat.narrow(0, self.parameters[ids.start].start as i64, len as i64)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use tch::{Device, Kind};

    use super::*;

    #[test]
    fn weights_start_orthogonal_with_a_gain_of_root_two() {
        let mut blueprint = Blueprint::default();
        blueprint.perceptron("net", 3, &[8], 2, 0.5);
        let weights = Weights::new(blueprint, &mut Pcg32::seed_from_u64(0));
        let (tall, wide) = (weights.get(0), weights.get(4));
        let identity = |size| Tensor::eye(size, (Kind::Float, Device::Cpu));
        assert!(tall.tr().matmul(&tall).allclose(&(identity(3) * 2.0), 0.0, 1e-5, false));
        assert!(wide.matmul(&wide.tr()).allclose(&(identity(2) * 0.5), 0.0, 1e-5, false));
    }
}
