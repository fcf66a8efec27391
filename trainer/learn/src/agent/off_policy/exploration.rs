//! How the off-policy algorithms act while they learn.

use rand::RngExt;
use saccade_nn::Network;
use serde::{Deserialize, Serialize};

use crate::agent::Actions;
use crate::agent::core::Context;
use crate::agent::settings::{ActorKind, Config, NoiseKind};
use crate::networks::{Gaussian, LogStd, normals};

/// Stable-Baselines3's constants for Ornstein-Uhlenbeck noise.
const OU_THETA: f32 = 0.15;
const OU_DT: f32 = 0.01;

fn linear_decay([first, last]: [f64; 2], until: f64, progress: f64) -> f64 {
    if progress < until { first + (last - first) * progress / until } else { last }
}

pub(super) fn scheduled_std(config: &Config, progress: f64) -> f64 {
    linear_decay([config.noise_std, config.final_noise_std], config.noise_fraction, progress)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ActionNoise {
    /// For each environment and action.
    #[serde(rename = "drift")]
    ornstein_uhlenbeck: Vec<f32>,
    /// A stochastic actor's, which gSDE holds for some steps.
    #[serde(skip)]
    normals: Vec<f32>,
}

impl ActionNoise {
    /// An action for each environment at this step of a collection, and the noise's standard deviation or DQN's ε.
    pub(super) fn act(
        &mut self,
        context: &mut Context,
        policy: &Network,
        step: usize,
        config: &Config,
        progress: f64,
    ) -> (Vec<f32>, f64) {
        let (envs, len) = (context.arena.len(), context.arena.len() * context.arena.actions.len());
        if matches!(context.actor.log_std, LogStd::Output(..) | LogStd::Sde { .. }) && config.resamples_noise(step) {
            self.normals = normals(envs * context.actor.noise_len, &mut context.rng);
        }
        let is_warmup = context.env_steps < config.learning_starts && !(config.use_sde && config.use_sde_at_warmup);
        if is_warmup && matches!(context.arena.actions, Actions::Continuous(_)) {
            return ((0..len).map(|_| context.rng.random_range(-1.0..1.0)).collect(), 1.0);
        }
        let obs = context.normalised(context.arena.current.clone());
        let outputs: [_; 2] = policy.infer(&context.parameters, obs.all_inputs());
        if let Actions::Discrete(count) = context.arena.actions {
            let range = [config.exploration_initial_eps, config.exploration_final_eps];
            let epsilon = if is_warmup {
                1.0
            } else {
                linear_decay(range, config.exploration_fraction, progress).clamp(0.0, 1.0)
            };
            let epsilon_greedy = |q: &[f32]| {
                let best = (1..count).fold(0, |best, action| if q[action] > q[best] { action } else { best });
                (if context.rng.random_bool(epsilon) { context.rng.random_range(0..count) } else { best }) as f32
            };
            return (outputs[0].chunks(count).map(epsilon_greedy).collect(), epsilon);
        }
        let (mut actions, policy_std) = if config.actor == ActorKind::Stochastic {
            let gaussian = Gaussian::new(&context.actor, &context.parameters, &outputs);
            (gaussian.sample(&self.normals), gaussian.mean_std())
        } else {
            (outputs[0].clone(), 0.0)
        };
        actions.iter_mut().for_each(|action| *action = action.tanh());
        let std = match (config.actor, config.noise_type) {
            (ActorKind::Scheduled, _) => scheduled_std(config, progress),
            (_, NoiseKind::None) => return (actions, policy_std),
            _ => config.noise_std,
        };
        self.ornstein_uhlenbeck.resize(len, 0.0);
        let each = actions.iter_mut().zip(&mut self.ornstein_uhlenbeck).zip(normals(len, &mut context.rng));
        for ((action, correlated), normal) in each {
            let white = normal * std as f32;
            *correlated += white * OU_DT.sqrt() - OU_THETA * OU_DT * *correlated;
            let noise = if config.noise_type == NoiseKind::OrnsteinUhlenbeck { *correlated } else { white };
            *action = (*action + noise).clamp(-1.0, 1.0);
        }
        (actions, policy_std.hypot(std))
    }

    pub(super) fn reset(&mut self, env: usize, action_len: usize) {
        self.ornstein_uhlenbeck.iter_mut().skip(env * action_len).take(action_len).for_each(|noise| *noise = 0.0);
    }
}
