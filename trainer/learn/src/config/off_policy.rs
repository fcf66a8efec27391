//! The settings of the off-policy loop, of the actor-critics and of DQN.

use saccade_support::InputError;
use serde::Deserialize;

use super::common::CommonConfig;
use super::limits::{self, count, fraction, non_negative};
use super::values::{EntropyCoef, TargetEntropy, TrainFreq};
use crate::algorithm::Algorithm;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct OffPolicyConfig {
    #[serde(skip)]
    pub(crate) common: CommonConfig,
    #[serde(skip)]
    pub(crate) update: UpdateConfig,
    pub(crate) buffer_size: usize,
    pub(crate) save_replay_buffer: bool,
    pub(crate) learning_starts: u64,
    pub(crate) train_freq: TrainFreq,
    pub(crate) gradient_steps: i64,
    pub(crate) n_steps: usize,
    pub(crate) tau: f64,
    pub(crate) image_shift: usize,
    pub(crate) param_resets: Vec<u64>,
    pub(crate) dataset: String,
    /// Whether the only reward is 1 for an episode that ends in success, as a recording's outcomes give it.
    #[serde(default)]
    pub(crate) sparse_reward: bool,
    pub(crate) offline_ratio: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum UpdateConfig {
    ActorCritic(Box<ActorCriticConfig>),
    Dqn(DqnConfig),
}

impl Default for UpdateConfig {
    fn default() -> Self {
        Self::Dqn(DqnConfig::default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct DqnConfig {
    pub(crate) target_update_interval: usize,
    pub(crate) exploration_initial_eps: f64,
    pub(crate) exploration_final_eps: f64,
    pub(crate) exploration_fraction: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct ActorCriticConfig {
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
    pub(crate) ent_coef: EntropyCoef,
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

impl OffPolicyConfig {
    pub(super) fn check(&self, algorithm: Algorithm, origin: &str) -> Result<(), InputError> {
        self.common.check(origin)?;
        let limits = [
            ("buffer_size", self.buffer_size as f64, self.common.n_envs as f64..=1e12),
            count("n_steps", self.n_steps, 1, 1024),
            count("train_freq", self.train_freq.count, 1, 1 << 22),
            ("gradient_steps", self.gradient_steps as f64, -1.0..=1e6),
            count("image_shift", self.image_shift, 0, 64),
            fraction("tau", self.tau),
            fraction("offline_ratio", self.offline_ratio),
        ];
        let counts_episodes = self.train_freq.of_episodes && self.common.n_envs > 1;
        let lacks_privileged = self.common.privileged_critic && !self.dataset.is_empty();
        let lacks_data = algorithm == Algorithm::Rlpd && self.dataset.is_empty() && self.offline_ratio > 0.0;
        let conflicts = [
            (counts_episodes, "train_freq counts episodes of several environments", "count steps, or set n_envs=1"),
            (!self.param_resets.is_sorted(), "param_resets is out of order", "list its steps from the earliest"),
            (lacks_privileged, "a dataset holds no privileged observations", "set privileged_critic=false"),
            (lacks_data, "RLPD has no dataset", "give one with --dataset, or set offline_ratio=0"),
        ];
        limits::check(&limits, &conflicts, origin)?;
        match &self.update {
            UpdateConfig::ActorCritic(config) => config.check(&self.common, origin),
            UpdateConfig::Dqn(config) => config.check(origin),
        }
    }
}

impl DqnConfig {
    fn check(&self, origin: &str) -> Result<(), InputError> {
        let limits = [
            fraction("exploration_initial_eps", self.exploration_initial_eps),
            fraction("exploration_final_eps", self.exploration_final_eps),
            fraction("exploration_fraction", self.exploration_fraction),
        ];
        limits::check(&limits, &[], origin)
    }
}

impl ActorCriticConfig {
    fn check(&self, common: &CommonConfig, origin: &str) -> Result<(), InputError> {
        let dropped = self.top_quantiles_to_drop_per_net as f64;
        let limits = [
            count("n_critics", self.n_critics, 1, 1024),
            count("n_quantiles", self.n_quantiles, 1, 1024),
            ("top_quantiles_to_drop_per_net", dropped, 0.0..=self.n_quantiles as f64 - 1.0),
            count("policy_delay", self.policy_delay, 1, 1 << 20),
            count("critic_utd", self.critic_utd, 0, 1024),
            count("actor_utd", self.actor_utd, 0, 1024),
            count("projection", self.projection, 0, 4096),
            fraction("qf_learning_rate", self.qf_learning_rate),
            non_negative("ent_coef", self.ent_coef.initial),
            ("target_entropy", self.target_entropy.for_actions(1), -1e6..=1e6),
            non_negative("target_policy_noise", self.target_policy_noise),
            non_negative("target_noise_clip", self.target_noise_clip),
            non_negative("noise_std", self.noise_std),
            non_negative("final_noise_std", self.final_noise_std),
            fraction("noise_fraction", self.noise_fraction),
            ("dropout_rate", self.dropout_rate, 0.0..=0.9),
            fraction("batch_norm_momentum", self.batch_norm_momentum),
            ("bootstrap_mask_prob", self.bootstrap_mask_prob, 0.01..=1.0),
        ];
        let has_one_utd = (self.critic_utd == 0) != (self.actor_utd == 0);
        let oversamples = self.num_sampled_critic_targets > self.n_critics;
        let misuses_sde = common.use_sde && self.actor != ActorKind::Stochastic;
        let conflicts = [
            (misuses_sde, "use_sde needs a stochastic actor", "set use_sde=false"),
            (has_one_utd, "only one of critic_utd and actor_utd is set", "set both, or neither"),
            (oversamples, "num_sampled_critic_targets is more than there are critics", "lower it, or raise n_critics"),
        ];
        limits::check(&limits, &conflicts, origin)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ActorKind {
    Stochastic,
    /// With a target copy, which is updated only when the actor is.
    Deterministic,
    /// DrQ-v2's: no target copy, and one decaying noise for acting, targets and its own loss.
    Scheduled,
}

/// How the actor's loss combines the critics' values.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Consensus {
    Min,
    Mean,
    First,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NoiseKind {
    None,
    Normal,
    OrnsteinUhlenbeck,
}
