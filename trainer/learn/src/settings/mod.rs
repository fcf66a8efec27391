//! Training settings. `models/settings/sdpg.toml` holds the defaults, and `docs/training.md` explains them.
//!
//! A key with a serde default may be missing from a stored checkpoint, which was then trained with that default.

mod budget;
pub(crate) mod layers;
pub(crate) mod limits;
mod schedule;

use saccade_nn::{AdamConfig, OptimiserKind};
use saccade_sim::ObservationConfig;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

pub(crate) use self::budget::Budget;
use self::schedule::Schedule;
use crate::normalise::NormaliseConfig;

/// Normalised observations are clipped to this, so that a wild reading cannot swamp the rest.
pub(crate) const CLIP_OBS: f64 = 10.0;
const FORMAT: u32 = 1;
pub(crate) const ADAM: AdamConfig = AdamConfig { beta1: 0.9, epsilon: 1e-8, max_grad_norm: 1.0, weight_decay: 0.0 };

/// Everything that shapes a training run, apart from its task and seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    format: u32,
    budget: Budget,
    #[serde(default, skip_serializing_if = "ObservationConfig::is_default")]
    pub(crate) observation: ObservationConfig,
    pub(crate) rollout: RolloutSettings,
    pub(crate) returns: ReturnSettings,
    pub(crate) encoder: EncoderSettings,
    pub(crate) estimator: EstimatorSettings,
    pub(crate) actor: ActorSettings,
    pub(crate) critic: CriticSettings,
    pub(crate) schedule: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RolloutSettings {
    pub(crate) groups: usize,
    pub(crate) copies: usize,
    pub(crate) horizon: usize,
    pub(crate) mirrored_noise: bool,
    pub(crate) noise_hold: usize,
    #[serde(default)]
    pub(crate) hurried: f64,
    #[serde(default)]
    pub(crate) hurried_steps: u32,
    #[serde(default)]
    pub(crate) terrain_ramp: f64,
}

impl RolloutSettings {
    /// How much of its height the terrain has when this share of the budget is spent.
    pub(crate) fn terrain_share(&self, progress: f64) -> f64 {
        if progress < self.terrain_ramp { progress / self.terrain_ramp } else { 1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReturnSettings {
    pub(crate) gamma: f64,
    pub(crate) final_gamma: Option<f64>,
    pub(crate) lambda: f64,
    pub(crate) actor_trace: bool,
    pub(crate) normalise: bool,
    pub(crate) top_k: usize,
    #[serde(default = "yes")]
    pub(crate) causal: bool,
    #[serde(default = "one")]
    pub(crate) reward_scale: f64,
    #[serde(default)]
    pub(crate) normalise_rewards: bool,
}

impl ReturnSettings {
    /// As γ moves towards its last value, rewards are rescaled so that values keep their size.
    fn at(&self, progress: f64) -> Self {
        let Some(last) = self.final_gamma else { return *self };
        let gamma = self.gamma + (last - self.gamma) * progress.min(1.0);
        Self {
            gamma,
            reward_scale: self.reward_scale * (1.0 - gamma).max(1e-3) / (1.0 - self.gamma).max(1e-3),
            ..*self
        }
    }

    /// Without its trace, or for a segment as a whole, the actor's returns lean on the critic only where a segment ends.
    pub(crate) fn actor_lambda(&self) -> f64 {
        if self.actor_trace && self.causal { self.lambda } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EncoderSettings {
    pub(crate) convolutions: Vec<Convolution>,
    pub(crate) features: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Convolution {
    pub(crate) channels: usize,
    pub(crate) kernel: usize,
    pub(crate) stride: usize,
    pub(crate) padding: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EstimatorSettings {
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActorSettings {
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
    pub(crate) noise: Noise,
    pub(crate) final_log_std: Option<f64>,
    #[serde(default)]
    pub(crate) clamp_in_loss: bool,
}

/// Where the deviation of the exploration noise comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Noise {
    /// One learned figure for each action.
    #[default]
    Learned,
    /// The settings alone.
    Fixed,
    /// A second output of the head.
    StateDependent,
}

/// What the policy head gets from the cameras.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sees {
    /// Only the estimator's output. The encoder learns from the estimator alone.
    Estimate,
    /// The encoder's features, through which the policy's gradient flows.
    Features,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CriticSettings {
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: OptimiserKind,
    pub(crate) learning_rate: f64,
    pub(crate) epochs: usize,
    pub(crate) minibatch: usize,
    pub(crate) target_keep: f64,
    #[serde(default)]
    pub(crate) nominal_only: bool,
    #[serde(default)]
    pub(crate) entropy: bool,
    #[serde(default = "yes")]
    pub(crate) scheduled: bool,
}

impl Settings {
    /// Replaces the budget. Training ends at whichever limit comes first.
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        self.budget = Budget { minutes, steps };
        self.check("--minutes or --steps")
    }

    /// Whether the two describe the same run, however long it is to last.
    pub fn same_apart_from_budget(&self, other: &Self) -> bool {
        *self == Self { budget: self.budget, ..other.clone() }
    }

    pub(crate) fn normalise(&self) -> NormaliseConfig {
        let clip_reward = self.returns.normalise_rewards.then_some(f64::INFINITY);
        NormaliseConfig { clip_obs: Some(CLIP_OBS), clip_reward, epsilon: 1e-5 }
    }

    /// As they stand when this share of the budget is spent.
    pub(crate) fn at(&self, progress: f64) -> Self {
        Self { returns: self.returns.at(progress), ..self.clone() }
    }

    /// The share of the budget that has been spent; 1 or more when training should end.
    pub(crate) fn progress(&self, seconds: f64, env_steps: u64) -> f64 {
        self.budget.spent(seconds, env_steps)
    }

    /// A file that `--config` reads back to the same settings.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings hold only numbers, names and lists of them")
    }
}

fn yes() -> bool {
    true
}

fn one<T: From<u8>>() -> T {
    T::from(1)
}
