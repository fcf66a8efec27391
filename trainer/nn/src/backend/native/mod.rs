//! Our own SIMD kernels, on the CPU. At our sizes, libtorch spends more on each call than on its arithmetic.
//!
//! A value is a [`Matrix`] with a row for each sample or, in an ensemble, with a block of such rows for each member.

mod activation;
mod backward;
mod batch_norm;
mod cnn;
mod convolution;
mod forward;
mod gate;
mod layer_norm;
mod linear;
mod pixels;
mod weights;

use self::batch_norm::Standardised;
use self::cnn::Cnn;
use self::weights::Weights;
use super::{Backend, Input, Mode, Pass};
use crate::device::Device;
use crate::kernels::{Matrix, Scratch};
use crate::layer::Layer;
use crate::network::Network;
use crate::parameters::Parameters;

pub(super) struct Native;

impl Backend for Native {
    /// Everything but images that go through other layers than a [`Cnn`]'s.
    fn supports(&self, network: &Network, device: Device) -> bool {
        let mut all = network.operations.iter().enumerate();
        device == Device::CPU
            && all.all(|(index, operation)| {
                !matches!(operation.layer, Layer::Images { .. }) || Cnn::span(&network.operations[index..]).is_some()
            })
    }

    fn forward<'a>(&self, network: &'a Network, params: &'a Parameters, inputs: Vec<Input>, mode: Mode) -> Pass<'a> {
        let weights = Weights { parameters: params, members: Vec::new() };
        let mut tape = Tape { network, weights, records: Vec::with_capacity(network.operations.len()) };
        let running_statistics = tape.forward(inputs, mode);
        let outputs = network.outputs.iter().map(|node| node.0.map_or(Vec::new(), |index| tape.value(index).to_vec()));
        Pass {
            outputs: outputs.collect(),
            running_statistics,
            backward: Box::new(move |grad_outputs, gradient| tape.backward(grad_outputs, gradient)),
        }
    }
}

/// What a forward pass keeps for the backward pass.
struct Tape<'a> {
    network: &'a Network,
    weights: Weights<'a>,
    /// One for each operation so far.
    records: Vec<Record>,
}

#[derive(Default)]
struct Record {
    /// None once nothing needs it.
    value: Option<Scratch>,
    requires_grad: bool,
    saved: Saved,
}

/// What an operation's backward pass needs besides its input and its value.
#[derive(Default)]
enum Saved {
    #[default]
    Nothing,
    /// Kept by its last operation.
    Cnn(Box<Cnn>),
    /// Each row's mean and inverse deviation.
    Moments(Scratch),
    /// For each member.
    Standardised(Vec<Standardised>),
    /// The elements that dropout zeroed.
    Dropped(Vec<usize>),
}

impl Tape<'_> {
    fn value(&self, index: usize) -> &Matrix {
        self.records[index].value.as_ref().expect("a value is kept for as long as it is needed")
    }
}
