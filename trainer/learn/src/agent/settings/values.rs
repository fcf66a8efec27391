//! The settings' types. Their names are Stable-Baselines3's and SBX's wherever those have one.

use saccade_nn::AdamConfig;
use saccade_sim::ObservationConfig;
use serde::Deserialize;
use toml::Value;

use crate::normalise::NormaliseConfig;
use crate::settings::{Budget, Convolution};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) budget: Budget,
    pub(crate) observation: ObservationConfig,
    pub(crate) n_envs: usize,
    pub(crate) gamma: f64,
    pub(crate) learning_rate: Scheduled,
    pub(crate) batch_size: usize,
    pub(crate) max_grad_norm: f64,
    pub(crate) optimizer_class: OptimiserKind,
    pub(crate) weight_decay: f64,
    pub(crate) adam_beta1: f64,
    pub(crate) adam_epsilon: f64,
    pub(crate) policy: PolicyKind,
    pub(crate) net_arch: Architecture,
    pub(crate) activation_fn: Activation,
    pub(crate) convolutions: Vec<Convolution>,
    pub(crate) features_dim: usize,
    pub(crate) norm_obs: bool,
    pub(crate) norm_reward: bool,
    pub(crate) clip_obs: f64,
    pub(crate) clip_reward: f64,
    pub(crate) weight_average: f64,
    pub(crate) log_std_init: f64,
    pub(crate) use_sde: bool,
    pub(crate) sde_sample_freq: i64,
    pub(crate) use_expln: bool,
    pub(crate) n_steps: usize,
    pub(crate) ent_coef: EntropyWeight,

    // PPO
    pub(crate) n_epochs: usize,
    pub(crate) gae_lambda: f64,
    pub(crate) clip_range: Scheduled,
    pub(crate) clip_range_vf: Scheduled,
    pub(crate) vf_coef: f64,
    pub(crate) normalize_advantage: bool,
    pub(crate) target_kl: f64,
    pub(crate) stop_kl: f64,
    pub(crate) beta: f64,
    pub(crate) d_target: f64,
    pub(crate) d_target_ratio: f64,
    pub(crate) var: f64,
    pub(crate) ortho_init: bool,

    // Off-policy
    pub(crate) buffer_size: usize,
    pub(crate) save_replay_buffer: bool,
    pub(crate) learning_starts: u64,
    pub(crate) train_freq: Frequency,
    pub(crate) gradient_steps: i64,
    pub(crate) tau: f64,
    pub(crate) image_shift: usize,
    pub(crate) param_resets: Vec<u64>,
    pub(crate) dataset: String,
    pub(crate) offline_ratio: f64,

    // DQN
    pub(crate) target_update_interval: usize,
    pub(crate) exploration_initial_eps: f64,
    pub(crate) exploration_final_eps: f64,
    pub(crate) exploration_fraction: f64,

    // Actor-critic
    pub(crate) actor: ActorKind,
    pub(crate) qf_learning_rate: f64,
    pub(crate) policy_delay: usize,
    pub(crate) critic_utd: usize,
    pub(crate) actor_utd: usize,
    pub(crate) n_critics: usize,
    pub(crate) num_sampled_critic_targets: usize,
    pub(crate) consensus: Consensus,
    pub(crate) n_quantiles: usize,
    pub(crate) top_quantiles_to_drop_per_net: usize,
    pub(crate) target_entropy: TargetEntropy,
    pub(crate) backup_entropy: bool,
    pub(crate) target_networks: bool,
    pub(crate) target_policy_noise: f64,
    pub(crate) target_noise_clip: f64,
    pub(crate) noise_type: NoiseKind,
    pub(crate) noise_std: f64,
    pub(crate) final_noise_std: f64,
    pub(crate) noise_fraction: f64,
    pub(crate) use_sde_at_warmup: bool,
    pub(crate) dropout_rate: f64,
    pub(crate) layer_norm: bool,
    pub(crate) batch_norm: bool,
    pub(crate) batch_norm_actor: bool,
    pub(crate) batch_norm_momentum: f64,
    pub(crate) renorm_warmup_steps: u64,
    pub(crate) use_bootstrap_critics: bool,
    pub(crate) bootstrap_mask_prob: f64,
    pub(crate) projection: usize,
}

impl Config {
    pub(crate) fn adam(&self) -> AdamConfig {
        AdamConfig {
            beta1: self.adam_beta1,
            epsilon: self.adam_epsilon,
            max_grad_norm: self.max_grad_norm,
            weight_decay: if self.optimizer_class == OptimiserKind::Adamw { self.weight_decay } else { 0.0 },
        }
    }

    pub(crate) fn normalise(&self) -> NormaliseConfig {
        let (clip_obs, clip_reward) =
            (self.norm_obs.then_some(self.clip_obs), self.norm_reward.then_some(self.clip_reward));
        NormaliseConfig { clip_obs, clip_reward, epsilon: 1e-8 }
    }

    /// Whether exploration draws new noise at this step of a collection.
    pub(crate) fn resamples_noise(&self, step: usize) -> bool {
        let is_due = self.sde_sample_freq > 0 && step.is_multiple_of(self.sde_sample_freq as usize);
        !self.use_sde || step == 0 || is_due
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OptimiserKind {
    #[default]
    Adam,
    Adamw,
}

/// Whether there is an encoder depends on the task alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum PolicyKind {
    #[default]
    #[serde(rename = "MlpPolicy", alias = "CnnPolicy", alias = "MultiInputPolicy")]
    Plain,
    #[serde(rename = "SimbaPolicy")]
    Simba,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activation {
    #[default]
    Relu,
    #[serde(alias = "leaky_relu")]
    LeakyRelu,
    Elu,
    Gelu,
    Tanh,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ActorKind {
    #[default]
    Stochastic,
    /// With a target copy, which moves only when the actor does.
    Deterministic,
    /// DrQ-v2's: no target copy, and one falling noise for acting, targets and its own loss.
    Scheduled,
}

/// What the actor makes of the critics' values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Consensus {
    #[default]
    Min,
    Mean,
    First,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NoiseKind {
    #[default]
    None,
    Normal,
    OrnsteinUhlenbeck,
}

/// The widths of hidden layers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Architecture([Vec<usize>; 2]);

impl Architecture {
    pub(crate) fn of_policy(&self) -> &[usize] {
        &self.0[0]
    }

    pub(crate) fn of_critic(&self) -> &[usize] {
        &self.0[1]
    }
}

impl TryFrom<Value> for Architecture {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let widths = |list: Option<&Value>| list?.clone().try_into::<Vec<usize>>().ok();
        let [policy, critic] = match &value {
            Value::Table(parts) if parts.len() == 2 => ["pi", "qf"].map(|part| widths(parts.get(part))),
            _ => [widths(Some(&value)), widths(Some(&value))],
        };
        policy
            .zip(critic)
            .map(|both| Self(both.into()))
            .ok_or("it takes a list of widths, or one for pi and one for qf or vf")
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

/// The number in text such as `lin_0.001`.
fn number_after(prefix: &str, value: &Value) -> Option<f64> {
    value.as_str()?.strip_prefix(prefix)?.parse().ok()
}

/// A constant, or a value that falls in a straight line to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Scheduled {
    first: f64,
    falls: bool,
}

impl Scheduled {
    /// When this share of the budget is spent.
    pub(crate) fn at(self, progress: f64) -> f64 {
        if self.falls { self.first * (1.0 - progress).max(0.0) } else { self.first }
    }

    pub(crate) fn is_set(self) -> bool {
        self.first > 0.0
    }
}

impl TryFrom<Value> for Scheduled {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let first = number(&value).or(number_after("lin_", &value));
        first
            .map(|first| Self { first, falls: value.is_str() })
            .ok_or("it takes a number, or a schedule such as lin_0.001")
    }
}

/// The weight of the entropy bonus, from its first value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct EntropyWeight {
    pub(crate) first: f64,
    pub(crate) is_learned: bool,
}

impl TryFrom<Value> for EntropyWeight {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let learned = number_after("auto_", &value).filter(|&first| first > 0.0);
        let first = number(&value).or(learned).or((value.as_str() == Some("auto")).then_some(1.0));
        first
            .map(|first| Self { first, is_learned: value.is_str() })
            .ok_or("it takes a number, auto, or a start such as auto_0.1")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct TargetEntropy {
    whole: f64,
    per_action: f64,
}

impl TargetEntropy {
    pub(crate) fn for_actions(self, count: usize) -> f64 {
        self.whole + self.per_action * count as f64
    }
}

impl TryFrom<Value> for TargetEntropy {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_str(), number(&value)) {
            (Some("auto"), _) => Ok(Self { whole: 0.0, per_action: -1.0 }),
            (Some("half"), _) => Ok(Self { whole: 0.0, per_action: -0.5 }),
            (_, whole) => whole.map(|whole| Self { whole, per_action: 0.0 }).ok_or("it takes a number, auto or half"),
        }
    }
}

/// How much is collected between updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Frequency {
    pub(crate) count: usize,
    /// Or else steps.
    pub(crate) of_episodes: bool,
}

impl TryFrom<Value> for Frequency {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let (count, unit) = match value.as_array().map(Vec::as_slice) {
            Some([count, unit]) => (count, unit.as_str()),
            _ => (&value, Some("step")),
        };
        match (count.as_integer().and_then(|count| count.try_into().ok()), unit) {
            (Some(count), Some(unit @ ("step" | "episode"))) => Ok(Self { count, of_episodes: unit == "episode" }),
            _ => Err("it takes a number of steps, or a list such as [1, \"episode\"]"),
        }
    }
}
