//! The range of each setting, and the combinations that cannot work.

use saccade_support::InputError;

use super::{ActorKind, Config, PolicyKind};
use crate::agent::Algorithm;
use crate::agent::algorithm::Family;
use crate::settings::limits::{self, Limit, count};

fn share(key: &'static str, value: f64) -> Limit {
    (key, value, 0.0..=1.0)
}

fn positive(key: &'static str, value: f64) -> Limit {
    (key, value, 0.0..=1e6)
}

impl Config {
    pub(super) fn check(&self, algorithm: Algorithm, origin: &str) -> Result<(), InputError> {
        self.budget.check(&origin)?;
        let family = algorithm.family();
        let own = match family {
            Family::Ppo => self.of_ppo(),
            Family::ActorCritic => [self.of_off_policy(), self.of_actor_critic()].concat(),
            Family::Dqn => [self.of_off_policy(), self.of_dqn()].concat(),
        };
        limits::check([self.of_all(), own].concat(), &origin)?;

        let uneven = [self.net_arch.of_policy(), self.net_arch.of_critic()]
            .iter()
            .any(|widths| widths.windows(2).any(|pair| pair[0] != pair[1]));
        let conflicts = [
            (
                self.policy == PolicyKind::Simba && uneven,
                "a SimBa network's blocks differ in width",
                "give each list of net_arch one width",
            ),
            (family == Family::Ppo && self.ent_coef.is_learned, "PPO cannot learn its ent_coef", "give it a number"),
            (self.var > 0.0 && self.use_sde, "a fixed var rules out use_sde", "set var=0 or use_sde=false"),
            (
                self.use_sde && self.actor != ActorKind::Stochastic,
                "use_sde needs a stochastic actor",
                "set use_sde=false",
            ),
            (
                self.train_freq.of_episodes && self.n_envs > 1,
                "train_freq counts episodes of several environments",
                "count steps, or set n_envs=1",
            ),
            (!self.param_resets.is_sorted(), "param_resets is out of order", "list its steps from the earliest"),
            (
                (self.critic_utd == 0) != (self.actor_utd == 0),
                "only one of critic_utd and actor_utd is set",
                "set both, or neither",
            ),
            (
                self.num_sampled_critic_targets > self.n_critics,
                "num_sampled_critic_targets is more than there are critics",
                "lower it, or raise n_critics",
            ),
            (
                algorithm == Algorithm::Rlpd && self.dataset.is_empty() && self.offline_ratio > 0.0,
                "RLPD has no dataset",
                "give one with --dataset, or set offline_ratio=0",
            ),
        ];
        conflicts
            .into_iter()
            .find(|conflict| conflict.0)
            .map_or(Ok(()), |(_, cause, remedy)| Err(InputError::new(origin, cause, remedy)))
    }

    fn of_all(&self) -> Vec<Limit> {
        let mut limits =
            limits::of_networks(&self.convolutions, &[self.net_arch.of_policy(), self.net_arch.of_critic()]);
        limits.extend([
            count("n_envs", self.n_envs, 1, 65_536),
            count("batch_size", self.batch_size, 1, 65_536),
            count("features_dim", self.features_dim, 0, 4096),
            share("gamma", self.gamma),
            share("learning_rate", self.learning_rate.at(0.0)),
            share("weight_decay", self.weight_decay),
            share("weight_average", self.weight_average),
            ("adam_beta1", self.adam_beta1, 0.0..=0.9999),
            ("adam_epsilon", self.adam_epsilon, 1e-12..=1.0),
            positive("max_grad_norm", self.max_grad_norm),
            positive("ent_coef", self.ent_coef.first),
            ("clip_obs", self.clip_obs, 0.1..=1e15),
            ("clip_reward", self.clip_reward, 0.1..=1e15),
            ("log_std_init", self.log_std_init, -20.0..=2.0),
        ]);
        limits
    }

    fn of_ppo(&self) -> Vec<Limit> {
        vec![
            count("n_steps", self.n_steps, 1, 1 << 22),
            count("n_epochs", self.n_epochs, 1, 1024),
            share("gae_lambda", self.gae_lambda),
            positive("clip_range", self.clip_range.at(0.0)),
            positive("clip_range_vf", self.clip_range_vf.at(0.0)),
            positive("vf_coef", self.vf_coef),
            positive("target_kl", self.target_kl),
            positive("stop_kl", self.stop_kl),
            positive("beta", self.beta),
            positive("d_target", self.d_target),
            ("d_target_ratio", self.d_target_ratio, 1.0..=1e6),
            positive("var", self.var),
        ]
    }

    fn of_off_policy(&self) -> Vec<Limit> {
        vec![
            ("buffer_size", self.buffer_size as f64, self.n_envs as f64..=1e12),
            count("n_steps", self.n_steps, 1, 1024),
            count("train_freq", self.train_freq.count, 1, 1 << 22),
            ("gradient_steps", self.gradient_steps as f64, -1.0..=1e6),
            count("image_shift", self.image_shift, 0, 64),
            share("tau", self.tau),
            share("offline_ratio", self.offline_ratio),
        ]
    }

    fn of_dqn(&self) -> Vec<Limit> {
        vec![
            share("exploration_initial_eps", self.exploration_initial_eps),
            share("exploration_final_eps", self.exploration_final_eps),
            share("exploration_fraction", self.exploration_fraction),
        ]
    }

    fn of_actor_critic(&self) -> Vec<Limit> {
        vec![
            count("n_critics", self.n_critics, 1, 1024),
            count("n_quantiles", self.n_quantiles, 1, 1024),
            (
                "top_quantiles_to_drop_per_net",
                self.top_quantiles_to_drop_per_net as f64,
                0.0..=self.n_quantiles as f64 - 1.0,
            ),
            count("policy_delay", self.policy_delay, 1, 1 << 20),
            count("critic_utd", self.critic_utd, 0, 1024),
            count("actor_utd", self.actor_utd, 0, 1024),
            count("projection", self.projection, 0, 4096),
            share("qf_learning_rate", self.qf_learning_rate),
            ("target_entropy", self.target_entropy.for_actions(1), -1e6..=1e6),
            positive("target_policy_noise", self.target_policy_noise),
            positive("target_noise_clip", self.target_noise_clip),
            positive("noise_std", self.noise_std),
            positive("final_noise_std", self.final_noise_std),
            share("noise_fraction", self.noise_fraction),
            ("dropout_rate", self.dropout_rate, 0.0..=0.9),
            share("batch_norm_momentum", self.batch_norm_momentum),
            ("bootstrap_mask_prob", self.bootstrap_mask_prob, 0.01..=1.0),
        ]
    }
}
