//! PPO's rollout buffer.

use rand::RngExt;
use saccade_sim::Outcome;
use saccade_support::InputError;

use super::advantage::{self, GaeStep};
use super::distribution::Distribution;
use super::loss::RolloutSample;
use super::model::Model;
use crate::config::PpoConfig;
use crate::context::Context;
use crate::distributed::ProcessGroup;
use crate::env::{Actions, Obs};
use crate::networks::{Gaussian, normals};

/// Tables with a row for each step and environment. Observations and rewards are normalised.
#[derive(Default)]
pub(super) struct Rollout {
    /// After those rows come the observations to bootstrap from: the last of each truncated episode, and then each
    /// environment's present one.
    pub(super) obs: Obs,
    /// As sampled: in the actions' own units, and not clipped.
    actions: Vec<f32>,
    log_probs: Vec<f32>,
    pub(super) distributions: Vec<f32>,
    values: Vec<f32>,
    pub(super) advantages: Vec<f32>,
}

impl Rollout {
    pub(super) fn collect(context: &mut Context, model: &Model, config: &PpoConfig) -> Result<Self, InputError> {
        let (mut rollout, mut terminal_obs, part) = (Self::default(), Obs::default(), context.part.clone());
        let (mut rewards, mut outcomes, mut noise) = (Vec::new(), Vec::new(), Vec::new());
        for step in 0..config.n_steps {
            let obs = context.normalised_obs();
            let outputs: [_; 3] = model.policy.infer(&context.parameters, obs.all_inputs());
            let actions = if let Actions::Discrete(count) = context.spaces.actions {
                let draws: Vec<f32> = (0..part.whole).map(|_| context.rng.random()).collect();
                outputs[0].chunks(count).zip(part.of(&draws)).map(sample_categorical).collect()
            } else {
                if config.common.resamples_noise(step) {
                    noise = normals(part.whole * context.actor.noise_len, &mut context.rng);
                }
                Gaussian::new(&context.actor, &context.parameters, &outputs).sample(part.of(&noise))
            };
            let mut batch =
                context.step_and_reset(&context.spaces.actions.scale_action(&actions), config.common.gamma)?;
            context.normaliser.normalise_rewards(&mut batch.rewards);
            let truncated = Vec::from_iter((0..obs.len).filter(|&env| batch.outcomes[env] == Outcome::Truncated));
            terminal_obs.append(&context.normalised(batch.next_obs.select(&truncated)));
            rollout.obs.append(&obs);
            rollout.actions.extend(actions);
            rewards.extend(batch.rewards);
            outcomes.extend(batch.outcomes);
        }
        rollout.obs.append(&terminal_obs);
        rollout.obs.append(&context.normalised_obs());

        // The networks have not changed during the rollout, so one batched pass does for every step.
        [rollout.distributions, rollout.values] = model.evaluate(context, &rollout.obs, rollout.obs.len);
        let (actions, mut unused) = (&context.spaces.actions, vec![0.0; rollout.distribution_len()]);
        rollout.distributions.truncate(outcomes.len() * unused.len());
        let taken = rollout.actions.chunks(actions.len()).zip(rollout.distributions.chunks(unused.len()));
        rollout.log_probs =
            taken.map(|(action, row)| Distribution::new(row, actions).log_prob(action, 0.0, &mut unused)).collect();

        let mut bootstrap = rollout.values.split_off(outcomes.len()).into_iter();
        let each = rewards.into_iter().zip(outcomes).zip(&rollout.values);
        let steps = Vec::from_iter(
            each.map(|((reward, outcome), &value)| GaeStep::new(reward, value, outcome, &mut bootstrap)),
        );
        rollout.advantages =
            advantage::advantages(&steps, bootstrap.as_slice(), config.common.gamma as f32, config.gae_lambda as f32);
        Ok(rollout)
    }

    pub(super) fn distribution_len(&self) -> usize {
        self.distributions.len() / self.values.len()
    }

    /// The share of the returns' variance that the values account for. Not a number if the returns are all alike.
    pub(super) fn explained_variance(&self, world: &ProcessGroup) -> f64 {
        let mut sums = [0.0; 5];
        for (&value, &advantage) in self.values.iter().zip(&self.advantages) {
            let (error, target) = (f64::from(advantage), f64::from(value + advantage));
            sums.iter_mut().zip([1.0, error, error * error, target, target * target]).for_each(|(sum, x)| *sum += x);
        }
        world.sum(&mut sums);
        let variance = |first: usize| sums[first + 1] - sums[first].powi(2) / sums[0];
        1.0 - variance(1) / variance(3)
    }

    /// `advantage` is the row's, as standardised within its minibatch.
    pub(super) fn sample(&self, row: usize, advantage: f32) -> RolloutSample<'_> {
        let (action_len, width) = (self.actions.len() / self.values.len(), self.distribution_len());
        RolloutSample {
            action: &self.actions[row * action_len..][..action_len],
            distribution: &self.distributions[row * width..][..width],
            log_prob: self.log_probs[row],
            value: self.values[row],
            advantage,
            target_value: self.values[row] + self.advantages[row],
        }
    }
}

/// The action on which a uniform `draw` falls.
fn sample_categorical((log_probs, &draw): (&[f32], &f32)) -> f32 {
    let mut left = draw;
    let chosen = log_probs.iter().position(|log| {
        left -= log.exp();
        left < 0.0
    });
    chosen.unwrap_or(log_probs.len() - 1) as f32
}
