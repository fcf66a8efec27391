//! How the off-policy algorithms act while they learn.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::agent::Actions;
use crate::agent::core::{Core, normals};
use crate::agent::settings::{ActorKind, NoiseKind, Values};
use crate::nn::{Graph, Layer, to_vec};

const DRIFT_PULL: f32 = 0.15;
const DRIFT_PERIOD: f32 = 0.01;

fn falling([first, last]: [f64; 2], until: f64, progress: f64) -> f64 {
    if progress < until { first + (last - first) * progress / until } else { last }
}

pub(super) fn scheduled_std(settings: &Values, progress: f64) -> f64 {
    falling([settings.noise_std, settings.final_noise_std], settings.noise_fraction, progress)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Explorer {
    /// Each environment's Ornstein-Uhlenbeck noise.
    drift: Vec<f32>,
    /// A stochastic actor's, which is drawn anew at the start of each collection.
    #[serde(skip)]
    held: Vec<f32>,
}

impl Explorer {
    /// An action for each environment at this step of a collection, and the noise's deviation or DQN's ε.
    pub(super) fn act(&mut self, core: &mut Core, step: usize, settings: &Values, progress: f64) -> (Vec<f32>, f64) {
        let (envs, len) = (core.arena.len(), core.arena.len() * core.arena.actions.len());
        if settings.redraws_noise(step) {
            self.held = normals(envs * core.brain.policy.noise_len, &mut core.rng);
        }
        let is_early = core.env_steps < settings.learning_starts && !(settings.use_sde && settings.use_sde_at_warmup);
        if is_early && matches!(core.arena.actions, Actions::Continuous(_)) {
            return ((0..len).map(|_| core.rng.random_range(-1.0..1.0)).collect(), 1.0);
        }
        let (all, mut torch, policy) = ((0..envs).collect::<Vec<_>>(), core.viewer(), &core.brain.policy);
        let percept = core.brain.eyes.look(&mut torch, &core.normalised(core.arena.current.clone(), settings), &all);
        if let Actions::Discrete(choices) = core.arena.actions {
            let range = [settings.exploration_initial_eps, settings.exploration_final_eps];
            let epsilon =
                if is_early { 1.0 } else { falling(range, settings.exploration_fraction, progress).clamp(0.0, 1.0) };
            let scores = policy.outputs(&mut torch, &percept, None);
            let or_any =
                |best: f32| if core.rng.random_bool(epsilon) { core.rng.random_range(0..choices) as f32 } else { best };
            return (to_vec(&torch.layer(Layer::Choose, &scores)).into_iter().map(or_any).collect(), epsilon);
        }
        let (mut actions, spread) = if settings.actor == ActorKind::Stochastic {
            let distribution = policy.distribution(&mut torch, &percept, None);
            let [sample, _] = distribution.draw(&torch.rows(&self.held, policy.noise_len, &all));
            (to_vec(&sample.tanh()), distribution.mean_deviation())
        } else {
            (to_vec(&policy.outputs(&mut torch, &percept, None).tanh()), 0.0)
        };
        let deviation = match (settings.actor, settings.noise_type) {
            (ActorKind::Scheduled, _) => scheduled_std(settings, progress),
            (_, NoiseKind::None) => return (actions, spread),
            _ => settings.noise_std,
        };
        self.drift.resize(len, 0.0);
        for ((action, drift), normal) in actions.iter_mut().zip(&mut self.drift).zip(normals(len, &mut core.rng)) {
            let noise = normal * deviation as f32;
            *drift += noise * DRIFT_PERIOD.sqrt() - DRIFT_PULL * DRIFT_PERIOD * *drift;
            *action = (*action + if settings.noise_type == NoiseKind::OrnsteinUhlenbeck { *drift } else { noise })
                .clamp(-1.0, 1.0);
        }
        (actions, spread.hypot(deviation))
    }

    pub(super) fn end_episode(&mut self, env: usize, action_len: usize) {
        self.drift.iter_mut().skip(env * action_len).take(action_len).for_each(|drift| *drift = 0.0);
    }
}
