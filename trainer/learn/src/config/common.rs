//! The settings that PPO and the off-policy algorithms share. Their names are Stable-Baselines3's and SBX's.

use saccade_nn::AdamConfig;
use saccade_support::InputError;
use serde::Deserialize;

use super::limits::{self, Limit, count, fraction};
use super::values::{NetArch, Schedule};
use crate::normalise::NormaliseConfig;

/// DQN has none of the last five.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct CommonConfig {
    pub(crate) n_envs: usize,
    pub(crate) gamma: f64,
    pub(crate) learning_rate: Schedule,
    pub(crate) batch_size: usize,
    pub(crate) max_grad_norm: f64,
    pub(crate) optimizer_class: OptimizerClass,
    pub(crate) weight_decay: f64,
    pub(crate) adam_beta1: f64,
    pub(crate) adam_epsilon: f64,
    pub(crate) policy: PolicyKind,
    pub(crate) net_arch: NetArch,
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
    pub(crate) privileged_critic: bool,
}

impl CommonConfig {
    pub(crate) fn adam(&self) -> AdamConfig {
        AdamConfig {
            beta1: self.adam_beta1,
            epsilon: self.adam_epsilon,
            max_grad_norm: self.max_grad_norm,
            weight_decay: if self.optimizer_class == OptimizerClass::Adamw { self.weight_decay } else { 0.0 },
        }
    }

    pub(crate) fn normalise(&self) -> NormaliseConfig {
        let (clip_obs, clip_reward) =
            (self.norm_obs.then_some(self.clip_obs), self.norm_reward.then_some(self.clip_reward));
        NormaliseConfig { clip_obs, clip_reward, epsilon: 1e-8 }
    }

    /// Whether exploration samples new noise at this step of a collection.
    pub(crate) fn resamples_noise(&self, step: usize) -> bool {
        let is_due = self.sde_sample_freq > 0 && step.is_multiple_of(self.sde_sample_freq as usize);
        !self.use_sde || step == 0 || is_due
    }

    pub(super) fn check(&self, origin: &str) -> Result<(), InputError> {
        let widths = [&self.net_arch.pi[..], &self.net_arch.qf];
        let mut limits = network_limits(&self.convolutions, &widths);
        limits.extend([
            count("n_envs", self.n_envs, 1, 65_536),
            count("batch_size", self.batch_size, 1, 65_536),
            count("features_dim", self.features_dim, 0, 4096),
            fraction("gamma", self.gamma),
            fraction("learning_rate", self.learning_rate.at(0.0)),
            fraction("weight_decay", self.weight_decay),
            fraction("weight_average", self.weight_average),
            ("adam_beta1", self.adam_beta1, 0.0..=0.9999),
            ("adam_epsilon", self.adam_epsilon, 1e-12..=1.0),
            limits::non_negative("max_grad_norm", self.max_grad_norm),
            ("clip_obs", self.clip_obs, 0.1..=1e15),
            ("clip_reward", self.clip_reward, 0.1..=1e15),
            ("log_std_init", self.log_std_init, -20.0..=2.0),
        ]);
        let is_uneven =
            self.policy == PolicyKind::Simba && widths.iter().any(|list| list.iter().min() != list.iter().max());
        let conflict = (is_uneven, "a SimBa network's blocks differ in width", "give each list of net_arch one width");
        limits::check(&limits, &[conflict], origin)
    }
}

pub(super) fn network_limits(convolutions: &[Convolution], hidden_layers: &[&[usize]]) -> Vec<Limit> {
    let mut limits = vec![count("the number of convolutions", convolutions.len(), 1, 16)];
    for layer in convolutions {
        limits.push(count("a convolution's channels", layer.channels, 1, 512));
        limits.push(count("a convolution's kernel", layer.kernel, 1, 16));
        limits.push(count("a convolution's stride", layer.stride, 1, 16));
        limits.push(count("a convolution's padding", layer.padding, 0, 16));
    }
    for hidden in hidden_layers {
        limits.push(count("the number of hidden layers", hidden.len(), 0, 16));
        limits.extend(hidden.iter().map(|&width| count("a hidden layer's width", width, 2, 4096)));
    }
    limits
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Convolution {
    pub(crate) channels: usize,
    pub(crate) kernel: usize,
    pub(crate) stride: usize,
    pub(crate) padding: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OptimizerClass {
    #[default]
    Adam,
    Adamw,
}

/// Whether there is an encoder depends on the task alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum PolicyKind {
    #[default]
    #[serde(rename = "MlpPolicy", alias = "CnnPolicy", alias = "MultiInputPolicy")]
    Mlp,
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
