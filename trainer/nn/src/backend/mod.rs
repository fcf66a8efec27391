//! What computes a network. `conformance` has the tests that every back end must pass.

#[cfg(test)]
mod conformance;
mod native;
mod torch;

use std::ops::Range;

use rand::RngExt;
use rand_pcg::Pcg32;

use self::native::Native;
use self::torch::Torch;
use crate::device::Device;
use crate::layer::Layer;
use crate::network::Network;
use crate::parameters::{Gradient, Parameters};
use crate::specs::ParamId;

/// Computes networks forwards and backwards, on the calling thread.
trait Backend: Sync {
    /// Whether it has all of the network's layers on that device.
    fn supports(&self, network: &Network, device: Device) -> bool;

    /// As [`Network::forward`], for a network that it supports.
    fn forward<'a>(&self, network: &'a Network, params: &'a Parameters, inputs: Vec<Input>, mode: Mode) -> Pass<'a>;
}

/// In order of preference. The last supports everything.
const BACKENDS: [&dyn Backend; 2] = [&Native, &Torch];

/// One input of a network, with a row for each sample.
#[derive(Clone, Debug)]
pub enum Input {
    /// For [`Network::input`].
    Floats(Vec<f32>),
    /// For [`Network::images`].
    Images(Vec<u8>),
}

/// How a forward pass runs. The default is inference.
#[derive(Default)]
pub struct Mode<'a> {
    /// The parameters whose gradient [`Pass::backward`] will add.
    pub trained: Range<ParamId>,
    /// The index of the input whose gradient it will give.
    pub input_gradient: Option<usize>,
    /// Turns dropout on.
    pub dropout: Option<&'a mut Pcg32>,
    /// Whether batch renormalisation uses the batch's statistics, and not only the running ones.
    pub batch_statistics: bool,
    /// The members of an ensemble to compute, if not all. They cannot be trained.
    pub members: Option<&'a [usize]>,
}

impl Mode<'_> {
    /// For the parameters that `gradient` is of.
    pub fn training(gradient: &Gradient) -> Self {
        Self { trained: gradient.trained.clone(), ..Self::default() }
    }

    /// Whether a gradient is wanted for this input, or for a parameter of this layer.
    fn is_leaf(&self, layer: Layer) -> bool {
        match layer {
            Layer::Input { index, .. } => self.input_gradient == Some(index),
            _ => layer.trainable().is_some_and(|ids| ids.iter().any(|id| self.trained.contains(id))),
        }
    }
}

/// The elements out of `len` that dropout zeroes. Rates are small, so it draws the gaps and not a number for each.
fn dropped(len: usize, rate: f64, rng: &mut Pcg32) -> impl Iterator<Item = usize> {
    let (log_kept, mut next) = ((-rate).ln_1p(), 0_usize);
    std::iter::from_fn(move || {
        let index = next.saturating_add(((1.0 - rng.random::<f64>()).ln() / log_kept) as usize);
        next = index.saturating_add(1);
        (index < len).then_some(index)
    })
}

type Backward<'a> = Box<dyn FnOnce(&[&[f32]], &mut Gradient) -> Vec<f32> + 'a>;

/// The result of a forward pass, with what its backward pass needs.
pub struct Pass<'a> {
    /// In the network's order.
    pub outputs: Vec<Vec<f32>>,
    /// With [`Mode::batch_statistics`], new values of the running statistics, to store after the optimiser's step.
    pub running_statistics: Vec<(ParamId, Vec<f32>)>,
    backward: Backward<'a>,
}

impl Pass<'_> {
    /// From a loss's gradient for each output, adds that for the trained parameters and gives that for the input.
    ///
    /// An empty slice stands for zeros.
    pub fn backward(self, grad_outputs: &[&[f32]], gradient: &mut Gradient) -> Vec<f32> {
        let is_zero = grad_outputs.iter().all(|grad| grad.is_empty());
        if is_zero { Vec::new() } else { (self.backward)(grad_outputs, gradient) }
    }
}

impl Network {
    /// Computes the outputs with the first back end that supports the network on the parameters' device.
    pub fn forward<'a>(&'a self, parameters: &'a Parameters, inputs: Vec<Input>, mode: Mode) -> Pass<'a> {
        let backend = BACKENDS.into_iter().find(|backend| backend.supports(self, parameters.device()));
        backend.expect("libtorch supports everything").forward(self, parameters, inputs, mode)
    }

    /// The outputs, in inference.
    pub fn infer<const OUTPUTS: usize>(&self, parameters: &Parameters, inputs: Vec<Input>) -> [Vec<f32>; OUTPUTS] {
        self.forward(parameters, inputs, Mode::default()).outputs.try_into().expect("it has that many outputs")
    }
}
