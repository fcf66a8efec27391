//! SDPG's settings.
//!
//! A key with a serde default may be missing from a stored checkpoint, which was then trained with that default.

use std::path::PathBuf;

use saccade_nn::{AdamConfig, OptimiserKind};
use saccade_sim::Difficulty;
use saccade_support::InputError;
use serde::Deserialize;

use super::common::{Convolution, network_limits};
use super::limits::{self, count, fraction, non_negative};
use super::schedule::LrSchedule;
use crate::normalise::NormaliseConfig;

/// Normalised observations are clipped to this, so that a wild reading cannot swamp the rest.
pub(crate) const CLIP_OBS: f64 = 10.0;
pub(crate) const ADAM: AdamConfig = AdamConfig { beta1: 0.9, epsilon: 1e-8, max_grad_norm: 1.0, weight_decay: 0.0 };

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct SdpgConfig {
    pub(crate) rollout: RolloutConfig,
    pub(crate) returns: ReturnConfig,
    pub(crate) encoder: EncoderConfig,
    pub(crate) estimator: EstimatorConfig,
    pub(crate) actor: ActorConfig,
    pub(crate) critic: CriticConfig,
    pub(crate) schedule: LrSchedule,
    /// Only distillation has one.
    pub(crate) teacher: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RolloutConfig {
    pub(crate) groups: usize,
    pub(crate) copies: usize,
    pub(crate) horizon: usize,
    pub(crate) mirrored_noise: bool,
    pub(crate) noise_hold: usize,
    #[serde(default = "one")]
    pub(crate) noise_blocks: usize,
    #[serde(default)]
    pub(crate) hurried: f64,
    #[serde(default)]
    pub(crate) hurried_steps: u32,
    #[serde(default)]
    pub(crate) exploring: f64,
    #[serde(default)]
    pub(crate) explore_from: ExploreFrom,
    #[serde(default)]
    pub(crate) terrain_ramp: f64,
    #[serde(default)]
    pub(crate) penalty_ramp: f64,
    #[serde(default = "one")]
    pub(crate) push_rate: f64,
}

/// The member whose state an exploring group goes on from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExploreFrom {
    #[default]
    Random,
    Best,
}

impl RolloutConfig {
    pub(crate) fn is_hurried(&self, group: usize) -> bool {
        self.is_among_last(group, self.hurried)
    }

    pub(crate) fn is_exploring(&self, group: usize) -> bool {
        self.is_among_last(group, self.exploring)
    }

    fn is_among_last(&self, group: usize, share: f64) -> bool {
        group >= self.groups - (share * self.groups as f64) as usize
    }

    /// How much shorter than the task's a group's episodes are.
    pub(crate) fn steps_cut(&self, group: usize, episode_steps: u32) -> u32 {
        let is_cut = self.is_hurried(group) && self.hurried_steps > 0;
        if is_cut { episode_steps.saturating_sub(self.hurried_steps) } else { 0 }
    }

    /// When this share of the budget is spent.
    pub(crate) fn difficulty(&self, progress: f64) -> Difficulty {
        let [terrain, penalties] =
            [self.terrain_ramp, self.penalty_ramp].map(|ramp| if progress < ramp { progress / ramp } else { 1.0 });
        Difficulty { terrain, push_rate: self.push_rate, penalty_scale: penalties * penalties }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReturnConfig {
    pub(crate) gamma: f64,
    pub(crate) final_gamma: Option<f64>,
    pub(crate) lambda: f64,
    pub(crate) actor_trace: bool,
    pub(crate) normalise: bool,
    #[serde(default)]
    pub(crate) normalise_over: NormaliseOver,
    pub(crate) top_k: usize,
    #[serde(default)]
    pub(crate) gae: bool,
    #[serde(default = "yes")]
    pub(crate) causal: bool,
    #[serde(default = "one")]
    pub(crate) reward_scale: f64,
    #[serde(default)]
    pub(crate) normalise_rewards: bool,
}

/// Whose standard deviation divides the advantages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NormaliseOver {
    /// Their own group's at that step, so that every step counts alike.
    #[default]
    Group,
    /// The mean of those over the rollout, so that a step at which the action matters counts for more.
    Batch,
}

impl ReturnConfig {
    /// Without its trace, or for a segment as a whole, the actor's returns bootstrap only where a segment ends.
    pub(crate) fn actor_lambda(&self) -> f64 {
        if self.actor_trace && self.causal { self.lambda } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EncoderConfig {
    pub(crate) convolutions: Vec<Convolution>,
    pub(crate) features: usize,
    #[serde(default = "one")]
    pub(crate) image_gain: f64,
    #[serde(default)]
    pub(crate) difference_gain: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EstimatorConfig {
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: OptimiserKind,
    pub(crate) learning_rate: f64,
    pub(crate) steps: usize,
    pub(crate) batch: usize,
    pub(crate) memory: usize,
    pub(crate) huber_width: f64,
    #[serde(default = "one")]
    pub(crate) examples: usize,
    #[serde(default)]
    pub(crate) stand_in: f64,
    #[serde(default)]
    pub(crate) stand_in_noise: f64,
    /// For an actor that sees features: whether its loss leaves the encoder alone.
    #[serde(default)]
    pub(crate) detached: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActorConfig {
    pub(crate) sees: Sees,
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: OptimiserKind,
    pub(crate) learning_rate: f64,
    pub(crate) epochs: usize,
    pub(crate) minibatches: usize,
    pub(crate) output_scale: f64,
    pub(crate) initial_log_std: f64,
    pub(crate) target_std: f64,
    #[serde(default)]
    pub(crate) mean_penalty: f64,
    #[serde(default)]
    pub(crate) noise: Noise,
    pub(crate) final_log_std: Option<f64>,
    #[serde(default)]
    pub(crate) clamp_in_loss: bool,
    #[serde(default = "one")]
    pub(crate) step_size: f64,
    /// The mean is clipped to this before tanh, so that exploration never ends up where tanh is flat.
    #[serde(default = "two")]
    pub(crate) max_mean: f64,
    #[serde(default)]
    pub(crate) weight_decay: f64,
    /// The share of the budget for which it is not trained.
    #[serde(default)]
    pub(crate) frozen: f64,
    /// Zero for an actor without a GRU.
    #[serde(default)]
    pub(crate) rnn_hidden_dim: usize,
    #[serde(default)]
    pub(crate) mirror: bool,
}

/// Where the standard deviation of the exploration noise comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Noise {
    /// One learned parameter for each action.
    #[default]
    Learned,
    /// The settings alone.
    Fixed,
    /// A second output of the head.
    StateDependent,
}

/// What the policy head gets from the cameras.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sees {
    /// Only the estimator's output. The encoder learns from the estimator alone.
    Estimate,
    /// The encoder's features, through which the policy's gradient flows.
    Features,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CriticConfig {
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: OptimiserKind,
    pub(crate) learning_rate: f64,
    pub(crate) epochs: usize,
    pub(crate) minibatch: usize,
    /// Zero for all of the rollout's.
    #[serde(default)]
    pub(crate) samples: usize,
    pub(crate) target_keep: f64,
    #[serde(default)]
    pub(crate) nominal_only: bool,
    #[serde(default)]
    pub(crate) entropy: bool,
    #[serde(default = "yes")]
    pub(crate) scheduled: bool,
}

impl SdpgConfig {
    pub(crate) fn normalise(&self) -> NormaliseConfig {
        let clip_reward = self.returns.normalise_rewards.then_some(f64::INFINITY);
        NormaliseConfig { clip_obs: Some(CLIP_OBS), clip_reward, epsilon: 1e-5 }
    }

    /// As they stand at this iteration, when this share of the budget is spent.
    pub(crate) fn at(&self, iteration: u64, progress: f64) -> Self {
        let (mut now, lr_scale) = (self.clone(), self.schedule.scale(iteration, progress));
        now.actor.learning_rate *= if progress < self.actor.frozen { 0.0 } else { lr_scale };
        now.estimator.learning_rate *= lr_scale;
        now.critic.learning_rate *= if self.critic.scheduled { lr_scale } else { 1.0 };
        if let ReturnConfig { gamma: first, final_gamma: Some(last), reward_scale, .. } = self.returns {
            now.returns.gamma = first + (last - first) * progress.min(1.0);
            // Rewards are rescaled so that values keep their size.
            now.returns.reward_scale = reward_scale * (1.0 - now.returns.gamma).max(1e-3) / (1.0 - first).max(1e-3);
        }
        now
    }

    pub(super) fn check(&self, origin: &str) -> Result<(), InputError> {
        let Self { rollout, returns, encoder, estimator, actor, critic, schedule, .. } = self;
        let environments = rollout.groups.saturating_mul(rollout.copies.saturating_add(1));
        let mut limits = vec![
            count("rollout.groups", rollout.groups, 1, 4096),
            count("rollout.copies", rollout.copies, 1, 1023),
            count("rollout.horizon", rollout.horizon, 1, 1024),
            count("groups × (copies + 1)", environments, 2, 65_536),
            count("groups × (copies + 1) × horizon", environments.saturating_mul(rollout.horizon), 2, 1 << 22),
            count("rollout.noise_hold", rollout.noise_hold, 1, 1024),
            ("rollout.hurried", rollout.hurried, 0.0..=0.99),
            count("rollout.noise_blocks", rollout.noise_blocks, 1, rollout.groups.min(4096) as u32),
            ("rollout.exploring", rollout.exploring, 0.0..=0.99),
            fraction("rollout.terrain_ramp", rollout.terrain_ramp),
            fraction("rollout.penalty_ramp", rollout.penalty_ramp),
            fraction("actor.mean_penalty", self.actor.mean_penalty),
            ("rollout.push_rate", rollout.push_rate, 0.0..=100.0),
            fraction("returns.gamma", returns.gamma),
            fraction("returns.final_gamma", returns.final_gamma.unwrap_or(1.0)),
            fraction("returns.lambda", returns.lambda),
            ("returns.top_k", returns.top_k as f64, 0.0..=rollout.copies as f64 + 1.0),
            ("returns.reward_scale", returns.reward_scale, 1e-6..=1e6),
            count("encoder.features", encoder.features, if encoder.features == 0 { 0 } else { 2 }, 4096),
            ("encoder.image_gain", encoder.image_gain, 0.0..=1e3),
            ("encoder.difference_gain", encoder.difference_gain, 0.0..=1e3),
            fraction("estimator.learning_rate", estimator.learning_rate),
            non_negative("estimator.huber_width", estimator.huber_width),
            count("estimator.steps", estimator.steps, 0, 1024),
            count("estimator.batch", estimator.batch, 1, 8192),
            count("estimator.memory", estimator.memory, 1, 131_072),
            count("estimator.examples", estimator.examples, 1, 1024),
            fraction("estimator.stand_in", estimator.stand_in),
            ("estimator.stand_in_noise", estimator.stand_in_noise, 0.0..=1e3),
            fraction("actor.learning_rate", actor.learning_rate),
            count("actor.epochs", actor.epochs, 1, 1024),
            count("actor.minibatches", actor.minibatches, 1, 1024),
            ("actor.output_scale", actor.output_scale, 0.0..=100.0),
            ("actor.initial_log_std", actor.initial_log_std, -5.0..=2.0),
            ("actor.final_log_std", actor.final_log_std.unwrap_or(0.0), -5.0..=2.0),
            ("actor.target_std", actor.target_std, 0.0..=10.0),
            ("actor.step_size", actor.step_size, 1e-6..=1e3),
            ("actor.max_mean", actor.max_mean, 0.1..=10.0),
            fraction("actor.weight_decay", actor.weight_decay),
            fraction("actor.frozen", actor.frozen),
            count("actor.rnn_hidden_dim", actor.rnn_hidden_dim, 0, 1024),
            fraction("critic.learning_rate", critic.learning_rate),
            count("critic.epochs", critic.epochs, 1, 1024),
            count("critic.minibatch", critic.minibatch, 1, 1 << 22),
            count("critic.samples", critic.samples, 0, 1 << 22),
            fraction("critic.target_keep", critic.target_keep),
            ("schedule.iterations", schedule.iterations.unwrap_or(1) as f64, 1.0..=1e15),
            fraction("schedule.final_share", schedule.final_share),
        ];
        limits.extend(network_limits(&encoder.convolutions, &[&estimator.hidden, &actor.hidden, &critic.hidden]));
        if actor.mirror && actor.rnn_hidden_dim > 0 {
            let cause = "a recurrent actor cannot be mirrored";
            return Err(InputError::new(origin, cause, "set actor.mirror=false or actor.rnn_hidden_dim=0"));
        }
        limits::check(&limits, &[], origin)
    }
}

fn yes() -> bool {
    true
}

fn one<T: From<u8>>() -> T {
    T::from(1)
}

fn two() -> f64 {
    2.0
}
