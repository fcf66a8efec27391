//! How the off-policy algorithms act while they learn.

use rand::RngExt;
use saccade_nn::Network;
use serde::{Deserialize, Serialize};

use super::OffPolicy;
use crate::config::{ActorCriticConfig, ActorKind, DqnConfig, NoiseKind, UpdateConfig};
use crate::context::Context;
use crate::networks::{Gaussian, mean_std, normals};

/// Stable-Baselines3's constants for Ornstein-Uhlenbeck noise.
const OU_THETA: f32 = 0.15;
const OU_DT: f32 = 0.01;

fn linear_decay([first, last]: [f64; 2], until: f64, progress: f64) -> f64 {
    if progress < until { first + (last - first) * progress / until } else { last }
}

pub(super) fn scheduled_std(config: &ActorCriticConfig, progress: f64) -> f64 {
    linear_decay([config.noise_std, config.final_noise_std], config.noise_fraction, progress)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ActionNoise {
    /// For each environment and action.
    ornstein_uhlenbeck: Vec<f32>,
    /// A stochastic actor's, which gSDE holds for some steps.
    #[serde(skip)]
    normals: Vec<f32>,
}

impl ActionNoise {
    pub(super) fn reset(&mut self, env: usize, action_len: usize) {
        self.ornstein_uhlenbeck.iter_mut().skip(env * action_len).take(action_len).for_each(|noise| *noise = 0.0);
    }
}

impl OffPolicy {
    /// An action for each environment at this step of a collection. Reports the noise's deviation, or DQN's ε.
    pub(super) fn act(&mut self, context: &mut Context, step: usize) -> Vec<f32> {
        let (policy, config, action_noise) = (&self.policy, &self.replay.config, &mut self.state.action_noise);
        let is_warmup = context.env_steps < config.learning_starts;
        let own = match &config.update {
            UpdateConfig::Dqn(own) => return epsilon_greedy(context, policy, own, is_warmup),
            UpdateConfig::ActorCritic(own) => own,
        };
        let (envs, len) = (context.env.len(), context.env.len() * context.actor.outputs);
        if own.actor == ActorKind::Stochastic && config.common.resamples_noise(step) {
            action_noise.normals = normals(envs * context.actor.noise_len, &mut context.rng);
        }
        if is_warmup && !(config.common.use_sde && own.use_sde_at_warmup) {
            context.report.noise_std = 1.0;
            return (0..len).map(|_| context.rng.random_range(-1.0..1.0)).collect();
        }
        let outputs = infer(context, policy);
        let (mut actions, policy_std) = if own.actor == ActorKind::Stochastic {
            let gaussian = Gaussian::new(&context.actor, &context.parameters, &outputs);
            (gaussian.sample(&action_noise.normals), mean_std(&gaussian.log_std))
        } else {
            (outputs[0].clone(), 0.0)
        };
        actions.iter_mut().for_each(|action| *action = action.tanh());
        let std = match (own.actor, own.noise_type) {
            (ActorKind::Scheduled, _) => Some(scheduled_std(own, context.progress)),
            (_, NoiseKind::None) => None,
            _ => Some(own.noise_std),
        };
        context.report.noise_std = policy_std.hypot(std.unwrap_or(0.0));
        let Some(std) = std else { return actions };
        action_noise.ornstein_uhlenbeck.resize(len, 0.0);
        let each = actions.iter_mut().zip(&mut action_noise.ornstein_uhlenbeck).zip(normals(len, &mut context.rng));
        for ((action, correlated), normal) in each {
            let white = normal * std as f32;
            *correlated += white * OU_DT.sqrt() - OU_THETA * OU_DT * *correlated;
            let noise = if own.noise_type == NoiseKind::OrnsteinUhlenbeck { *correlated } else { white };
            *action = (*action + noise).clamp(-1.0, 1.0);
        }
        actions
    }
}

fn infer(context: &mut Context, policy: &Network) -> [Vec<f32>; 2] {
    let inputs = context.normalised_obs().all_inputs();
    policy.infer(&context.parameters, inputs)
}

fn epsilon_greedy(context: &mut Context, policy: &Network, config: &DqnConfig, is_warmup: bool) -> Vec<f32> {
    let range = [config.exploration_initial_eps, config.exploration_final_eps];
    let epsilon = if is_warmup {
        1.0
    } else {
        linear_decay(range, config.exploration_fraction, context.progress).clamp(0.0, 1.0)
    };
    context.report.noise_std = epsilon;
    let ([q_values, _], count) = (infer(context, policy), context.actor.outputs);
    let choose = |q: &[f32]| {
        let best = (1..count).fold(0, |best, action| if q[action] > q[best] { action } else { best });
        (if context.rng.random_bool(epsilon) { context.rng.random_range(0..count) } else { best }) as f32
    };
    q_values.chunks(count).map(choose).collect()
}
