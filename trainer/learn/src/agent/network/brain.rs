//! The policy, and the whole of what is deployed.

use tch::Tensor;

use super::{Builder, Distribution, Eyes, Pass, Percept, Projection, Stack};
use crate::agent::Actions;
use crate::agent::normalisation::Normalisation;
use crate::export::Acts;
use crate::nn::{Blueprint, Graph, Layer, ParameterId, Standardise, Torch, Weights};

pub(in crate::agent) const LOG_STD_RANGE: [f64; 2] = [-20.0, 2.0];
/// A squashed policy's mean is cut off at this under state-dependent exploration.
const MAX_MIXED_MEAN: f64 = 2.0;

/// What a policy's last layer gives.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::agent) enum Output {
    /// A score for each choice.
    Scores,
    /// A Gaussian's mean, in the actions' own units.
    Gaussian,
    /// A Gaussian's mean, before tanh.
    SquashedGaussian,
    /// An action, before tanh.
    Squashed,
}

/// Where a Gaussian's deviation comes from.
#[derive(Clone, Copy)]
enum Spread {
    None,
    Free(ParameterId),
    Output(Layer),
    /// State-dependent exploration (Raffin et al., 2021), with or without `use_expln`.
    Mixed(ParameterId, bool),
}

#[derive(Clone)]
pub(in crate::agent) struct Policy {
    projection: Projection,
    trunk: Stack,
    last: Layer,
    output: Output,
    spread: Spread,
    /// Unit normals that one sample takes.
    pub(in crate::agent) noise_len: usize,
    /// Its parameters from here on are not trained by gradients.
    pub(in crate::agent) trained_end: ParameterId,
}

impl Policy {
    pub(in crate::agent) fn describe(builder: &mut Builder, eyes: &Eyes, outputs: usize, output: Output) -> Self {
        let settings = builder.settings;
        let projection = Projection::describe(builder, eyes);
        let renormalises = settings.batch_norm && settings.batch_norm_actor;
        let (mut trunk, width) = builder.trunk(projection.width, settings.net_arch.of_policy(), renormalises);
        let last = builder.output(width, outputs, 0.01);
        let (before_spread, is_fixed) = (builder.next_id(), output == Output::Gaussian && settings.var > 0.0);
        let spread = match output {
            Output::Scores | Output::Squashed => Spread::None,
            _ if is_fixed => Spread::Free(builder.constant("log_std", vec![outputs], settings.var.ln() / 2.0)),
            _ if settings.use_sde => Spread::Mixed(
                builder.constant("log_std", vec![width, outputs], settings.log_std_init),
                settings.use_expln,
            ),
            Output::Gaussian => Spread::Free(builder.constant("log_std", vec![outputs], settings.log_std_init)),
            Output::SquashedGaussian => Spread::Output(builder.linear(width, outputs)),
        };
        let trained_end = if is_fixed { before_spread } else { builder.next_id() };
        builder.add_statistics(&mut trunk);
        let noise_len = if matches!(spread, Spread::Mixed(..)) { width * outputs } else { outputs };
        Self { projection, trunk, last, output, spread, noise_len, trained_end }
    }

    /// The trunk's layers and the heads on it, unless there is more to the policy than those.
    pub(in crate::agent) fn layers(&self) -> Option<(Vec<Layer>, Vec<Layer>)> {
        let heads = match self.spread {
            Spread::None => vec![self.last],
            Spread::Output(layer) => vec![self.last, layer],
            Spread::Free(_) | Spread::Mixed(..) => return None,
        };
        Some((self.trunk.layers()?, heads))
    }

    /// The last hidden layer, in training if there is a `pass`.
    fn hidden(&self, torch: &mut Torch, percept: &Percept<Tensor>, pass: Option<&mut Pass>) -> Tensor {
        let input = self.projection.apply(torch, percept);
        match pass {
            Some(pass) => self.trunk.train(torch, input, pass),
            None => self.trunk.evaluate(torch, input),
        }
    }

    /// What the last layer gives.
    pub(in crate::agent) fn outputs(
        &self,
        torch: &mut Torch,
        percept: &Percept<Tensor>,
        pass: Option<&mut Pass>,
    ) -> Tensor {
        let hidden = self.hidden(torch, percept, pass);
        torch.layer(self.last, &hidden)
    }

    pub(in crate::agent) fn distribution(
        &self,
        torch: &mut Torch,
        percept: &Percept<Tensor>,
        pass: Option<&mut Pass>,
    ) -> Distribution {
        let hidden = self.hidden(torch, percept, pass);
        let mut mean = torch.layer(self.last, &hidden);
        let (log_std, mixing) = match self.spread {
            Spread::None => return Distribution::Categorical(mean.log_softmax(-1, None)),
            Spread::Free(id) => (torch.parameter(id).shallow_clone(), None),
            Spread::Output(layer) => (torch.layer(layer, &hidden).clamp(LOG_STD_RANGE[0], LOG_STD_RANGE[1]), None),
            Spread::Mixed(id, grows_slowly) => {
                let (log, is_squashed) = (torch.parameter(id), self.output == Output::SquashedGaussian);
                let spread = if grows_slowly { log.clamp_max(0.0).exp() + log.relu().log1p() } else { log.exp() };
                let features = if is_squashed { hidden } else { hidden.detach() };
                if is_squashed {
                    mean = mean.clamp(-MAX_MIXED_MEAN, MAX_MIXED_MEAN);
                }
                ((features.square().mm(&spread.square()) + 1e-6).log() / 2.0, Some([features, spread]))
            }
        };
        Distribution::Gaussian { mean, log_std, mixing }
    }
}

/// Everything between raw observations and an action.
#[derive(Clone)]
pub(in crate::agent) struct Brain {
    pub(in crate::agent) eyes: Eyes,
    pub(in crate::agent) policy: Policy,
    /// With its cut-off, if states are normalised.
    of_state: Option<(Standardise, f64)>,
    /// From the actions' own units to between −1 and 1.
    of_action: Standardise,
}

impl Brain {
    pub(in crate::agent) fn new(
        blueprint: &mut Blueprint,
        eyes: Eyes,
        policy: Policy,
        actions: &Actions,
        clip: Option<f64>,
    ) -> Self {
        let of_state =
            clip.filter(|_| eyes.state_len > 0).map(|clip| (blueprint.standardise("state", eyes.state_len), clip));
        Self { of_state, of_action: blueprint.standardise("action", actions.len()), eyes, policy }
    }

    /// Folds the present statistics, and the actions' ranges, into the deployed network.
    pub(in crate::agent) fn fold(&self, weights: &mut Weights, normalisation: &Normalisation, actions: &Actions) {
        let write = |layer: Standardise, [means, scales]: [Vec<f32>; 2]| {
            weights.get(layer.mean).copy_(&Tensor::from_slice(&means));
            weights.get(layer.scale).copy_(&Tensor::from_slice(&scales));
        };
        if let Some(((layer, _), statistics)) = self.of_state.zip(normalisation.of_states()) {
            write(layer, statistics);
        }
        if let (Output::Gaussian, Actions::Continuous(ranges)) = (self.policy.output, actions) {
            let (middles, scales) = ranges.iter().map(|[low, high]| ((low + high) / 2.0, 2.0 / (high - low))).unzip();
            write(self.of_action, [middles, scales]);
        }
    }
}

impl Acts for Brain {
    fn act<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: &G::Value) -> G::Value {
        let state = match self.of_state {
            Some((layer, clip)) => graph.layers(&[Layer::Standardise(layer), Layer::Clamp(clip)], state),
            None => G::same(state),
        };
        let (policy, percept) = (&self.policy, self.eyes.perceive(graph, images, state));
        let input = policy.projection.apply(graph, &percept);
        let hidden = policy.trunk.evaluate(graph, input);
        let outputs = graph.layer(policy.last, &hidden);
        let finish: &[Layer] = match (policy.output, policy.spread) {
            (Output::Scores, _) => &[Layer::Choose],
            (Output::Gaussian, _) => &[Layer::Standardise(self.of_action), Layer::Clamp(1.0)],
            (_, Spread::Mixed(..)) => &[Layer::Clamp(MAX_MIXED_MEAN), Layer::Tanh],
            _ => &[Layer::Tanh],
        };
        graph.layers(finish, &outputs)
    }
}
