//! The policy's network, as a description that training and export both follow.

use std::ops::Range;

use saccade_sim::Task;
use tch::Tensor;

use crate::export::Acts;
use crate::nn::{Blueprint, Graph, Layer, ParameterId, Standardise, Torch};
use crate::settings::{Noise, Sees, Settings};

/// An encoder for each camera, an optional state estimator, and a head.
///
/// Its inputs are images and the contract's state. Privileged quantities appear only as the estimator's targets.
#[derive(Clone)]
pub(super) struct Actor {
    pub(super) image_shapes: Vec<Vec<usize>>,
    pub(super) state_len: usize,
    pub(super) standardise: Standardise,
    encoders: Vec<Vec<Layer>>,
    estimator: Option<Vec<Layer>>,
    head: Vec<Layer>,
    pub(super) log_std: ParameterId,
    /// From the head's last hidden layer to what is added to `log_std`, if the noise depends on the state.
    log_std_output: Option<Layer>,
    /// Whether the head is given the estimate in place of the encoders' features.
    pub(super) head_sees_estimate: bool,
    /// The parameters that the estimator's loss trains, if there is one.
    pub(super) estimator_parameters: Option<Range<ParameterId>>,
    /// The parameters that the policy's loss trains.
    pub(super) policy_parameters: Range<ParameterId>,
}

impl Actor {
    /// The head's output is cut off at this before tanh, so that exploration never ends up where tanh is flat.
    pub(super) const MAX_MEAN: f64 = 2.0;

    /// None if the encoder's convolutions do not fit an image.
    pub(super) fn describe(blueprint: &mut Blueprint, task: &Task, settings: &Settings) -> Option<Self> {
        let (contract, encoder) = (task.contract(), &settings.encoder);
        let (state_len, estimate_len) = (contract.state_len(), task.estimate_len());
        let features_len = contract.cameras.len() * encoder.features;
        let wants_estimate = settings.actor.sees == Sees::Estimate || settings.estimator.steps > 0;
        let estimates = wants_estimate && estimate_len > 0 && features_len > 0;
        let head_sees_estimate = estimates && settings.actor.sees == Sees::Estimate;

        // In this order, the parameters that each loss trains are consecutive.
        let standardise = blueprint.standardise("state", state_len);
        let estimator_start = blueprint.next_id();
        let estimator = estimates.then(|| {
            blueprint.perceptron("estimator", features_len + state_len, &settings.estimator.hidden, estimate_len, 0.1)
        });
        let encoder_start = blueprint.next_id();
        let encoders = (contract.cameras.iter())
            .map(|camera| {
                let name = format!("encoder.{}", camera.name);
                blueprint.encoder(&name, camera, &encoder.convolutions, encoder.features)
            })
            .collect::<Option<_>>()?;
        let head_start = blueprint.next_id();
        let inputs = state_len + if head_sees_estimate { estimate_len } else { features_len };
        let actor = &settings.actor;
        let head = blueprint.perceptron("head", inputs, &actor.hidden, contract.action_len(), actor.output_scale);
        let log_std_output = (actor.noise == Noise::StateDependent).then(|| {
            let hidden = actor.hidden.last().copied().unwrap_or(inputs);
            blueprint.linear("log_std.output", hidden, contract.action_len(), 0.0)
        });
        let log_std = blueprint.constant("log_std", contract.action_len(), actor.initial_log_std);
        let policy_end = if actor.noise == Noise::Fixed { log_std } else { blueprint.next_id() };

        Some(Self {
            image_shapes: contract.cameras.iter().map(|camera| camera.input_shape()).collect(),
            state_len,
            standardise,
            encoders,
            estimator,
            head,
            log_std,
            log_std_output,
            head_sees_estimate,
            estimator_parameters: estimates.then_some(estimator_start..head_start),
            policy_parameters: if head_sees_estimate { head_start } else { encoder_start }..policy_end,
        })
    }

    /// The estimator's output, if there is an estimator.
    pub(super) fn estimate(&self, torch: &mut Torch, images: &[Tensor], state: &Tensor) -> Option<Tensor> {
        let layers = self.estimator.as_ref()?;
        let state = self.standardised(torch, state);
        let features = self.encode(torch, images, &state);
        Some(torch.layers(layers, &features))
    }

    /// What the head is given.
    pub(super) fn perceive<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: &G::Value) -> G::Value {
        let state = self.standardised(graph, state);
        let features = self.encode(graph, images, &state);
        match &self.estimator {
            Some(layers) if self.head_sees_estimate => {
                let estimate = graph.layers(layers, &features);
                graph.concat(&[&estimate].into_iter().chain(&state).collect::<Vec<_>>())
            }
            _ => features,
        }
    }

    /// What the head would be given if the estimator's output were `estimate`.
    pub(super) fn suppose(&self, torch: &mut Torch, estimate: &Tensor, state: &Tensor) -> Tensor {
        let state = self.standardised(torch, state);
        torch.concat(&[estimate].into_iter().chain(&state).collect::<Vec<_>>())
    }

    /// For each row, the action's mean before squashing and its noise's log deviation, neither yet cut off.
    pub(super) fn distribution(&self, torch: &mut Torch, perceived: &Tensor) -> [Tensor; 2] {
        let (&output, trunk) = self.head.split_last().expect("a head has an output layer");
        let hidden = trunk.iter().fold(perceived.shallow_clone(), |value, &layer| torch.layer(layer, &value));
        let mean = torch.layer(output, &hidden);
        let log_std = match self.log_std_output {
            Some(layer) => torch.layer(layer, &hidden) + torch.parameter(self.log_std),
            None => torch.parameter(self.log_std).expand_as(&mean),
        };
        [mean, log_std]
    }

    /// None for a policy that sees only images.
    fn standardised<G: Graph>(&self, graph: &mut G, state: &G::Value) -> Option<G::Value> {
        (self.state_len > 0).then(|| graph.layers(&self.standardise.layers(), state))
    }

    /// Every camera's features, followed by the standardised state.
    fn encode<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: &Option<G::Value>) -> G::Value {
        let features: Vec<_> =
            self.encoders.iter().zip(images).map(|(layers, image)| graph.layers(layers, image)).collect();
        graph.concat(&features.iter().chain(state).collect::<Vec<_>>())
    }
}

impl Acts for Actor {
    fn act<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: &G::Value) -> G::Value {
        let perceived = self.perceive(graph, images, state);
        let mean = graph.layers(&self.head, &perceived);
        graph.layers(&[Layer::Clamp(Self::MAX_MEAN), Layer::Tanh], &mean)
    }
}
