//! An actor that cannot limp: its output is averaged with the mirror image of its output for the mirrored state.

use saccade_nn::{Init, Layer, Network, Node, ParamSpecs, Parameters};
use saccade_sim::Mirror;

/// Both reflections are linear layers that nothing trains.
#[derive(Clone)]
pub(crate) struct Symmetry {
    mirror: Mirror,
    of_state: Layer,
    mean: Layer,
}

impl Symmetry {
    pub(crate) fn new(specs: &mut ParamSpecs, mirror: Mirror) -> Self {
        let mut linear = |name: &str, outputs: usize, inputs: usize| Layer::Linear {
            weight: specs.add(format!("mirror.{name}.weight"), &[outputs, inputs], Init::Constant(0.0)),
            bias: specs.add(format!("mirror.{name}.bias"), &[outputs], Init::Constant(0.0)),
        };
        let (states, actions) = (mirror.state.len(), mirror.action.len());
        Self { of_state: linear("state", states, states), mean: linear("action", actions, 2 * actions), mirror }
    }

    pub(crate) fn set_weights(&self, parameters: &mut Parameters) {
        let (Layer::Linear { weight: of_state, .. }, Layer::Linear { weight: mean, .. }) = (self.of_state, self.mean)
        else {
            unreachable!("both are linear")
        };
        let Mirror { state, action } = &self.mirror;
        for (row, &(from, sign)) in parameters.get_mut(of_state).chunks_exact_mut(state.len()).zip(state) {
            row[from] = sign;
        }
        for (own, (row, &(from, sign))) in
            parameters.get_mut(mean).chunks_exact_mut(2 * action.len()).zip(action).enumerate()
        {
            (row[own], row[action.len() + from]) = (0.5, 0.5 * sign);
        }
    }

    /// `output` is what `layers` gave for `state`.
    pub(crate) fn apply(&self, network: &mut Network, layers: &[Layer], state: Node, output: Node) -> Node {
        let other = network.apply(&[&[self.of_state], layers].concat(), state);
        let both = network.concat(&[output, other]);
        network.apply(&[self.mean], both)
    }

    /// Mirrors the state with which each row starts. Normalised by statistics of both, states mirror as raw ones do.
    pub(crate) fn mirrored(&self, table: &[f32], width: usize) -> Vec<f32> {
        let mut mirrored = table.to_vec();
        for (new, row) in mirrored.chunks_exact_mut(width).zip(table.chunks_exact(width)) {
            new.iter_mut().zip(&self.mirror.state).for_each(|(new, &(from, sign))| *new = sign * row[from]);
        }
        mirrored
    }
}
