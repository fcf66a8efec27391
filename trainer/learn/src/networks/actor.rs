//! The policy's network, which every algorithm trains and which is what gets exported.

use std::ops::Range;

use saccade_nn::{Layer, Network, Node, ParamId, ParamSpecs, Parameters, Sequential};

use super::builder::{Builder, standardise};
use super::encoder::Encoder;
use super::{Gru, Symmetry};
use crate::config::CommonConfig;
use crate::env::{Actions, Spaces};

/// The limits of SAC's log standard deviation.
const LOG_STD_CLAMP: Layer = Layer::Clamp(-20.0, 2.0);
/// As Stable-Baselines3's `clip_mean`, for a squashed Gaussian under gSDE.
const SDE_MEAN_CLAMP: Layer = Layer::Clamp(-2.0, 2.0);

/// What an actor's last layer gives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Head {
    /// A logit or a Q-value for each action.
    Discrete,
    /// A Gaussian's mean, in the actions' own units. Its variance is learned unless this one is positive.
    Gaussian { fixed_variance: f64 },
    /// A Gaussian's mean, before tanh.
    SquashedGaussian,
    /// An action, before tanh.
    Deterministic,
}

/// Where a Gaussian's log standard deviation comes from.
#[derive(Clone, Default)]
pub(crate) enum LogStd {
    /// The actor is not stochastic.
    #[default]
    None,
    /// One for each action.
    Parameter(ParamId),
    /// Layers on the trunk, and any parameter that is added to their output.
    Output(Sequential, Option<ParamId>),
    /// Generalised state-dependent exploration (Raffin et al., 2021). The parameter is the trunk's width × actions.
    Sde { id: ParamId, use_expln: bool },
}

/// Images → encoder → estimator or projection, joined with the state → trunk → output.
///
/// Its only inputs are images and the contract's state, so privileged observations cannot reach an exported policy.
#[derive(Clone, Default)]
pub(crate) struct Actor {
    pub(crate) encoder: Encoder,
    /// From the features and the state to an estimate, which the trunk is given in place of the features.
    pub(crate) estimator: Option<Sequential>,
    /// The same layers where the trunk is given the features. Only the export has them.
    pub(crate) estimate_head: Option<Sequential>,
    pub(crate) projection: Sequential,
    /// The trunk is given its hidden state as well as its input.
    pub(crate) gru: Option<Gru>,
    pub(crate) symmetry: Option<Symmetry>,
    pub(crate) trunk: Sequential,
    pub(crate) output: Sequential,
    pub(crate) log_std: LogStd,
    /// From the output to an action between −1 and 1, or to the index of a discrete one. Only the export has it.
    pub(crate) squash: Sequential,
    /// Only the export has it either: in training, states are normalised before they reach a network.
    pub(crate) normalise: Sequential,
    pub(crate) state_len: usize,
    pub(crate) outputs: usize,
    /// Standard normals in one sample.
    pub(crate) noise_len: usize,
    /// The parameters that the policy's loss trains, apart from any encoder that it shares with a critic.
    pub(crate) trained: Range<ParamId>,
}

impl Actor {
    /// As in Stable-Baselines3 and SBX. `projection` is a width, or zero for none.
    pub(crate) fn new(
        mut builder: Builder,
        encoder: Encoder,
        Spaces { contract, actions, .. }: &Spaces,
        config: &CommonConfig,
        head: Head,
        projection: usize,
    ) -> Self {
        let (start, state_len, outputs) = (builder.specs.len(), contract.state_len(), actions.outputs());
        let (projection, width) = builder.projection(encoder.features_len, projection);
        let (mut trunk, width) = builder.mlp(width + state_len, &config.net_arch.pi, config);
        let mut output = vec![builder.output(width, outputs, 0.01)];
        let mut fixed = None;
        let log_std = match head {
            Head::Discrete | Head::Deterministic => LogStd::None,
            Head::Gaussian { fixed_variance } if fixed_variance > 0.0 => {
                LogStd::Parameter(*fixed.insert(builder.constant("log_std", &[outputs], fixed_variance.ln() / 2.0)))
            }
            _ if config.use_sde => {
                output.extend((head == Head::SquashedGaussian).then_some(SDE_MEAN_CLAMP));
                let id = builder.constant("log_std", &[width, outputs], config.log_std_init);
                LogStd::Sde { id, use_expln: config.use_expln }
            }
            Head::Gaussian { .. } => LogStd::Parameter(builder.constant("log_std", &[outputs], config.log_std_init)),
            Head::SquashedGaussian => LogStd::Output(vec![builder.linear(width, outputs), LOG_STD_CLAMP], None),
        };
        let trained = start..fixed.unwrap_or(builder.specs.len());
        builder.add_running_statistics(&mut trunk);
        let is_normalised = config.norm_obs && state_len > 0;
        let normalise = is_normalised.then(|| Self::normalisation(builder.specs, state_len, config.clip_obs));
        let scale_action = standardise(builder.specs, "action", actions.len());
        Self {
            squash: match head {
                Head::Discrete => vec![Layer::ArgMax],
                Head::Gaussian { .. } => vec![scale_action, Layer::Clamp(-1.0, 1.0)],
                Head::SquashedGaussian | Head::Deterministic => vec![Layer::Tanh],
            },
            noise_len: if matches!(log_std, LogStd::Sde { .. }) { width * outputs } else { outputs },
            normalise: normalise.unwrap_or_default(),
            estimator: None,
            estimate_head: None,
            gru: None,
            symmetry: None,
            encoder,
            projection,
            trunk,
            output,
            log_std,
            state_len,
            outputs,
            trained,
        }
    }

    pub(crate) fn uses_sde(&self) -> bool {
        matches!(self.log_std, LogStd::Sde { .. })
    }

    /// Layers for [`Actor::normalise`].
    pub(crate) fn normalisation(specs: &mut ParamSpecs, state_len: usize, clip: f64) -> Sequential {
        vec![standardise(specs, "state", state_len), Layer::Clamp(-clip, clip)]
    }

    /// The output and what [`super::Gaussian`] needs besides, from the features or the estimate, and the state.
    pub(crate) fn heads(&self, network: &mut Network, features: Node, state: Node) -> [Node; 2] {
        let [output, second, _] = self.recurrent_heads(network, features, state);
        [output, second]
    }

    /// The same, and the next hidden state. The present one is the network's last input.
    pub(crate) fn recurrent_heads(&self, network: &mut Network, features: Node, state: Node) -> [Node; 3] {
        let [output, latent, hidden] = self.body(network, features, state);
        match &self.log_std {
            LogStd::None | LogStd::Parameter(_) => [output, Node::default(), hidden],
            LogStd::Output(layers, _) => [output, network.apply(layers, latent), hidden],
            LogStd::Sde { .. } => [output, latent, hidden],
        }
    }

    pub(crate) fn hidden_size(&self) -> usize {
        self.gru.map_or(0, |gru| gru.hidden_size)
    }

    /// From [`crate::env::Obs::inputs`] to [`Actor::heads`].
    pub(crate) fn network(&self) -> Network {
        Network::new(|network| {
            let [features, state] = self.encode(network, &[]);
            self.heads(network, features, state)
        })
    }

    /// From raw observations to the deterministic action, and any next hidden state and estimate.
    pub(crate) fn exported(&self) -> Network {
        Network::new(|network| {
            let [features, state] = self.encode(network, &self.normalise);
            let of_head = self.estimate_head.as_ref().map(|head| {
                let joined = network.concat(&[features, state]);
                network.apply(head, joined)
            });
            let estimate = of_head.or(self.estimator.is_some().then_some(features)).unwrap_or_default();
            let [output, _, hidden] = self.body(network, features, state);
            [network.apply(&self.squash, output), hidden, estimate]
        })
    }

    pub(crate) fn has_estimate(&self) -> bool {
        self.estimator.is_some() || self.estimate_head.is_some()
    }

    /// Writes the states' means and scales, and the actions' ranges, where [`Actor::exported`] reads them.
    pub(crate) fn set_scaling(&self, parameters: &mut Parameters, states: Option<[Vec<f32>; 2]>, actions: &Actions) {
        let mut write = |layers: &[Layer], [means, scales]: [Vec<f32>; 2]| {
            let Some(&Layer::Standardise { mean, scale }) = layers.first() else { return };
            let len = parameters.get(mean).len();
            parameters.get_mut(mean).copy_from_slice(&means[..len]);
            parameters.get_mut(scale).copy_from_slice(&scales[..len]);
        };
        states.into_iter().for_each(|statistics| write(&self.normalise, statistics));
        if let Actions::Continuous(ranges) = actions {
            let (middles, scales) = ranges.iter().map(|[low, high]| ((low + high) / 2.0, 2.0 / (high - low))).unzip();
            write(&self.squash, [middles, scales]);
        }
    }

    /// Declares the inputs. Gives the features or the estimate, and the state after `normalise`.
    pub(crate) fn encode(&self, network: &mut Network, normalise: &[Layer]) -> [Node; 2] {
        let (features, state) = (self.encoder.apply(network), network.input(self.state_len));
        let state = network.apply(normalise, state);
        let Some(estimator) = &self.estimator else { return [features, state] };
        let joined = network.concat(&[features, state]);
        [network.apply(estimator, joined), state]
    }

    /// The output, the trunk's output and the next hidden state.
    fn body(&self, network: &mut Network, features: Node, state: Node) -> [Node; 3] {
        let projected = network.apply(&self.projection, features);
        let joined = network.concat(&[projected, state]);
        let hidden = self.gru.map(|gru| gru.apply(network, joined)).unwrap_or_default();
        let joined = network.concat(&[joined, hidden]);
        let latent = network.apply(&self.trunk, joined);
        let mut output = network.apply(&self.output, latent);
        if let Some(symmetry) = &self.symmetry {
            output = symmetry.apply(network, &[&self.trunk[..], &self.output].concat(), state, output);
        }
        [output, latent, hidden]
    }
}
