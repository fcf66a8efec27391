//! From observations to what the networks' trunks are given.

use saccade_contract::Contract;
use tch::Tensor;

use super::Builder;
use crate::agent::arena::Observations;
use crate::nn::{Graph, Layer, Torch, convolved};

/// An encoder for each camera.
#[derive(Clone)]
pub(in crate::agent) struct Eyes {
    encoders: Vec<Vec<Layer>>,
    image_shapes: Vec<Vec<usize>>,
    pub(in crate::agent) state_len: usize,
    pub(in crate::agent) features_len: usize,
}

/// The encoders' features and the normalised state, whichever there are.
pub(in crate::agent) struct Percept<V> {
    pub(in crate::agent) features: Option<V>,
    pub(in crate::agent) state: Option<V>,
}

impl Eyes {
    /// None if the convolutions shrink an image to nothing.
    pub(in crate::agent) fn describe(builder: &mut Builder, contract: &Contract) -> Option<Self> {
        let (settings, mut encoders, mut features_len) = (builder.settings, Vec::new(), 0);
        for camera in &contract.cameras {
            let (mut layers, mut width) =
                convolved(camera, &settings.convolutions, |_, shape| builder.convolution(shape))?;
            if settings.features_dim > 0 {
                layers.extend([builder.linear(width, settings.features_dim), Layer::Relu]);
                width = settings.features_dim;
            }
            features_len += width;
            encoders.push(layers);
        }
        let image_shapes = contract.cameras.iter().map(|camera| camera.input_shape()).collect();
        Some(Self { encoders, image_shapes, state_len: contract.state_len(), features_len })
    }

    pub(super) fn perceive<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: G::Value) -> Percept<G::Value> {
        let each: Vec<_> =
            self.encoders.iter().zip(images).map(|(layers, image)| graph.layers(layers, image)).collect();
        let features = (!each.is_empty()).then(|| graph.concat(&each.iter().collect::<Vec<_>>()));
        Percept { features, state: (self.state_len > 0).then_some(state) }
    }

    /// The chosen rows of normalised observations.
    pub(in crate::agent) fn look(&self, torch: &mut Torch, seen: &Observations, rows: &[usize]) -> Percept<Tensor> {
        let (images, state) =
            (torch.images(&seen.images, &self.image_shapes, rows), torch.rows(&seen.states, self.state_len, rows));
        self.perceive(torch, &images, state)
    }

    /// As [`Eyes::look`], from a table of the features that it gave before.
    pub(in crate::agent) fn recall(
        &self,
        torch: &Torch,
        features: &[f32],
        seen: &Observations,
        rows: &[usize],
    ) -> Percept<Tensor> {
        let table = |values: &[f32], width: usize| (width > 0).then(|| torch.rows(values, width, rows));
        Percept { features: table(features, self.features_len), state: table(&seen.states, self.state_len) }
    }
}

/// One network's own narrowing of the shared features, which is DrQ-v2's Linear, LayerNorm and tanh, or nothing.
#[derive(Clone)]
pub(in crate::agent) struct Projection {
    layers: Vec<Layer>,
    /// Of its output, with the state.
    pub(in crate::agent) width: usize,
}

impl Projection {
    pub(in crate::agent) fn describe(builder: &mut Builder, eyes: &Eyes) -> Self {
        let narrow = builder.settings.projection;
        if narrow == 0 || eyes.features_len == 0 {
            return Self { layers: Vec::new(), width: eyes.features_len + eyes.state_len };
        }
        let layers = vec![builder.linear(eyes.features_len, narrow), builder.norm(narrow), Layer::Tanh];
        Self { layers, width: narrow + eyes.state_len }
    }

    pub(in crate::agent) fn apply<G: Graph>(&self, graph: &mut G, percept: &Percept<G::Value>) -> G::Value {
        let project =
            |features| if self.layers.is_empty() { G::same(features) } else { graph.layers(&self.layers, features) };
        match (percept.features.as_ref().map(project), &percept.state) {
            (Some(features), Some(state)) => graph.concat(&[&features, state]),
            (features, state) => features.or(state.as_ref().map(G::same)).expect("a contract has some input"),
        }
    }
}
