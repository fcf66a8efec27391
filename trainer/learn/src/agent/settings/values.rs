//! The settings' types. Their names are Stable-Baselines3's and SBX's wherever those have one.

use saccade_sim::ObservationConfig;
use serde::Deserialize;
use toml::Value;

use crate::nn::Tuning;
use crate::settings::{Budget, Convolution};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::agent) struct Values {
    pub(in crate::agent) budget: Budget,
    pub(in crate::agent) observation: ObservationConfig,
    pub(in crate::agent) n_envs: usize,
    pub(in crate::agent) gamma: f64,
    pub(in crate::agent) learning_rate: Scheduled,
    pub(in crate::agent) batch_size: usize,
    pub(in crate::agent) max_grad_norm: f64,
    pub(in crate::agent) optimizer_class: OptimiserKind,
    pub(in crate::agent) weight_decay: f64,
    pub(in crate::agent) adam_beta1: f64,
    pub(in crate::agent) adam_epsilon: f64,
    pub(in crate::agent) policy: PolicyKind,
    pub(in crate::agent) net_arch: Architecture,
    pub(in crate::agent) activation_fn: Activation,
    pub(in crate::agent) convolutions: Vec<Convolution>,
    pub(in crate::agent) features_dim: usize,
    pub(in crate::agent) norm_obs: bool,
    pub(in crate::agent) norm_reward: bool,
    pub(in crate::agent) clip_obs: f64,
    pub(in crate::agent) clip_reward: f64,
    pub(in crate::agent) weight_average: f64,
    pub(in crate::agent) log_std_init: f64,
    pub(in crate::agent) use_sde: bool,
    pub(in crate::agent) sde_sample_freq: i64,
    pub(in crate::agent) use_expln: bool,
    pub(in crate::agent) n_steps: usize,
    pub(in crate::agent) ent_coef: EntropyWeight,

    // PPO
    pub(in crate::agent) n_epochs: usize,
    pub(in crate::agent) gae_lambda: f64,
    pub(in crate::agent) clip_range: Scheduled,
    pub(in crate::agent) clip_range_vf: Scheduled,
    pub(in crate::agent) vf_coef: f64,
    pub(in crate::agent) normalize_advantage: bool,
    pub(in crate::agent) target_kl: f64,
    pub(in crate::agent) stop_kl: f64,
    pub(in crate::agent) beta: f64,
    pub(in crate::agent) d_target: f64,
    pub(in crate::agent) d_target_ratio: f64,
    pub(in crate::agent) var: f64,
    pub(in crate::agent) ortho_init: bool,

    // Off-policy
    pub(in crate::agent) buffer_size: usize,
    pub(in crate::agent) save_replay_buffer: bool,
    pub(in crate::agent) learning_starts: u64,
    pub(in crate::agent) train_freq: Frequency,
    pub(in crate::agent) gradient_steps: i64,
    pub(in crate::agent) tau: f64,
    pub(in crate::agent) image_shift: usize,
    pub(in crate::agent) param_resets: Vec<u64>,
    pub(in crate::agent) dataset: String,
    pub(in crate::agent) offline_ratio: f64,

    // DQN
    pub(in crate::agent) target_update_interval: usize,
    pub(in crate::agent) exploration_initial_eps: f64,
    pub(in crate::agent) exploration_final_eps: f64,
    pub(in crate::agent) exploration_fraction: f64,

    // Actor-critic
    pub(in crate::agent) actor: ActorKind,
    pub(in crate::agent) qf_learning_rate: f64,
    pub(in crate::agent) policy_delay: usize,
    pub(in crate::agent) critic_utd: usize,
    pub(in crate::agent) actor_utd: usize,
    pub(in crate::agent) n_critics: usize,
    pub(in crate::agent) num_sampled_critic_targets: usize,
    pub(in crate::agent) consensus: Consensus,
    pub(in crate::agent) n_quantiles: usize,
    pub(in crate::agent) top_quantiles_to_drop_per_net: usize,
    pub(in crate::agent) target_entropy: TargetEntropy,
    pub(in crate::agent) backup_entropy: bool,
    pub(in crate::agent) target_networks: bool,
    pub(in crate::agent) target_policy_noise: f64,
    pub(in crate::agent) target_noise_clip: f64,
    pub(in crate::agent) noise_type: NoiseKind,
    pub(in crate::agent) noise_std: f64,
    pub(in crate::agent) final_noise_std: f64,
    pub(in crate::agent) noise_fraction: f64,
    pub(in crate::agent) use_sde_at_warmup: bool,
    pub(in crate::agent) dropout_rate: f64,
    pub(in crate::agent) layer_norm: bool,
    pub(in crate::agent) batch_norm: bool,
    pub(in crate::agent) batch_norm_actor: bool,
    pub(in crate::agent) batch_norm_momentum: f64,
    pub(in crate::agent) renorm_warmup_steps: u64,
    pub(in crate::agent) use_bootstrap_critics: bool,
    pub(in crate::agent) bootstrap_mask_prob: f64,
    pub(in crate::agent) projection: usize,
}

impl Values {
    pub(in crate::agent) fn tuning(&self) -> Tuning {
        Tuning {
            momentum_decay: self.adam_beta1,
            epsilon: self.adam_epsilon,
            max_norm: self.max_grad_norm,
            weight_decay: if self.optimizer_class == OptimiserKind::Adamw { self.weight_decay } else { 0.0 },
        }
    }

    /// Whether exploration draws new noise at this step of a collection.
    pub(in crate::agent) fn redraws_noise(&self, step: usize) -> bool {
        let is_due = self.sde_sample_freq > 0 && step.is_multiple_of(self.sde_sample_freq as usize);
        !self.use_sde || step == 0 || is_due
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::agent) enum OptimiserKind {
    #[default]
    Adam,
    Adamw,
}

/// Whether there is an encoder depends on the task alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(in crate::agent) enum PolicyKind {
    #[default]
    #[serde(rename = "MlpPolicy", alias = "CnnPolicy", alias = "MultiInputPolicy")]
    Plain,
    #[serde(rename = "SimbaPolicy")]
    Simba,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::agent) enum Activation {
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
pub(in crate::agent) enum ActorKind {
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
pub(in crate::agent) enum Consensus {
    #[default]
    Min,
    Mean,
    First,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::agent) enum NoiseKind {
    #[default]
    None,
    Normal,
    OrnsteinUhlenbeck,
}

/// The widths of hidden layers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(in crate::agent) struct Architecture([Vec<usize>; 2]);

impl Architecture {
    pub(in crate::agent) fn of_policy(&self) -> &[usize] {
        &self.0[0]
    }

    pub(in crate::agent) fn of_critic(&self) -> &[usize] {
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
pub(in crate::agent) struct Scheduled {
    first: f64,
    falls: bool,
}

impl Scheduled {
    /// When this share of the budget is spent.
    pub(in crate::agent) fn at(self, progress: f64) -> f64 {
        if self.falls { self.first * (1.0 - progress).max(0.0) } else { self.first }
    }

    pub(in crate::agent) fn is_set(self) -> bool {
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
pub(in crate::agent) struct EntropyWeight {
    pub(in crate::agent) first: f64,
    pub(in crate::agent) is_learned: bool,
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
pub(in crate::agent) struct TargetEntropy {
    whole: f64,
    per_action: f64,
}

impl TargetEntropy {
    pub(in crate::agent) fn for_actions(self, count: usize) -> f64 {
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
pub(in crate::agent) struct Frequency {
    pub(in crate::agent) count: usize,
    /// Or else steps.
    pub(in crate::agent) of_episodes: bool,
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
