//! A gated recurrent unit, as Cho et al. (2014) define it.

use saccade_nn::{Layer, Network, Node, ParamSpecs};

use super::builder::{Builder, Initialiser};

#[derive(Clone, Copy)]
pub(crate) struct Gru {
    pub(crate) hidden_size: usize,
    /// Of the reset gate, the update gate and the candidate.
    layers: [Layer; 3],
}

impl Gru {
    pub(crate) fn new(specs: &mut ParamSpecs, inputs: usize, hidden_size: usize) -> Self {
        let mut builder = Builder::new(specs, "gru", Initialiser::Uniform);
        let layers =
            ["reset", "update", "candidate"].map(|name| builder.named(name).linear(inputs + hidden_size, hidden_size));
        Self { hidden_size, layers }
    }

    /// Declares the hidden state as the network's next input, and gives the next hidden state.
    pub(crate) fn apply(&self, network: &mut Network, input: Node) -> Node {
        let ([reset, update, candidate], hidden) = (self.layers, network.input(self.hidden_size));
        let joined = network.concat(&[input, hidden]);
        let [reset, update] = [reset, update].map(|gate| network.apply(&[gate], joined));
        let kept = network.gate(reset, hidden, Node::default());
        let joined = network.concat(&[input, kept]);
        let candidate = network.apply(&[candidate, Layer::Tanh], joined);
        network.gate(update, hidden, candidate)
    }
}
