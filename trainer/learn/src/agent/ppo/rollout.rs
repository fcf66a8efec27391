//! Collects PPO's steps, and works out what it should learn from each.

use rand::RngExt;
use saccade_sim::Outcome;
use saccade_support::InputError;
use tch::Tensor;

use super::Value;
use super::advantage::{self, Earning};
use super::loss::Lesson;
use super::odds::Odds;
use crate::agent::Actions;
use crate::agent::arena::Observations;
use crate::agent::core::{Core, normals};
use crate::agent::settings::Values;
use crate::nn::{self, to_vec};
use crate::progress::Iteration;
use crate::team::Peers;

/// Tables with a row for each step and environment. Observations and rewards are normalised.
#[derive(Default)]
pub(super) struct Rollout {
    /// After those rows come the last observations of episodes that ran out of time, and then the present ones.
    pub(super) seen: Observations,
    /// As drawn: in the actions' own units, and not clipped.
    actions: Vec<f32>,
    log_probabilities: Vec<f32>,
    pub(super) distributions: Vec<f32>,
    values: Vec<f32>,
    pub(super) advantages: Vec<f32>,
}

impl Rollout {
    pub(super) fn distribution_len(&self) -> usize {
        self.distributions.len() / self.values.len()
    }

    /// The share of the returns' variance that the values account for. Not a number if the returns are all alike.
    pub(super) fn explained_variance(&self, peers: &Peers) -> f64 {
        let mut sums = [0.0; 5];
        for (&value, &advantage) in self.values.iter().zip(&self.advantages) {
            let (error, wanted) = (f64::from(advantage), f64::from(value + advantage));
            sums.iter_mut().zip([1.0, error, error * error, wanted, wanted * wanted]).for_each(|(sum, x)| *sum += x);
        }
        peers.total(&mut sums);
        let spread = |first: usize| sums[first + 1] - sums[first].powi(2) / sums[0];
        1.0 - spread(1) / spread(3)
    }

    /// `advantage` is the row's, as standardised within its minibatch.
    pub(super) fn lesson(&self, row: usize, advantage: f32) -> Lesson<'_> {
        let (action_len, width) = (self.actions.len() / self.values.len(), self.distribution_len());
        Lesson {
            action: &self.actions[row * action_len..][..action_len],
            distribution: &self.distributions[row * width..][..width],
            log_probability: self.log_probabilities[row],
            value: self.values[row],
            advantage,
            wanted_value: self.values[row] + self.advantages[row],
        }
    }
}

pub(super) fn collect(
    core: &mut Core,
    value: &Value,
    settings: &Values,
    report: &mut Iteration,
) -> Result<Rollout, InputError> {
    let (envs, part, mut torch) = (core.arena.len(), core.arena.part.clone(), core.viewer());
    let all: Vec<usize> = (0..envs).collect();
    let (mut rollout, mut ends) = (Rollout::default(), Observations::default());
    let (mut rewards, mut outcomes, mut noise) = (Vec::new(), Vec::new(), Vec::new());
    for step in 0..settings.n_steps {
        let seen = core.normalised(core.arena.current.clone(), settings);
        let percept = core.brain.eyes.look(&mut torch, &seen, &all);
        let distribution = core.brain.policy.distribution(&mut torch, &percept, None);
        let actions = if let Actions::Discrete(choices) = core.arena.actions {
            let draws: Vec<f32> = (0..part.whole).map(|_| core.rng.random()).collect();
            to_vec(&distribution.columns()[0]).chunks_exact(choices).zip(part.of(&draws)).map(choose).collect()
        } else {
            let len = core.brain.policy.noise_len;
            if settings.redraws_noise(step) {
                noise = normals(part.whole * len, &mut core.rng);
            }
            to_vec(&distribution.draw(&torch.rows(part.of(&noise), len, &all))[0])
        };
        all.iter().for_each(|&env| rollout.seen.push_row(&seen, env, &core.arena.contract));

        let mut stepped = core.step(&core.arena.actions.narrow(&actions), settings.gamma, report)?;
        core.normalisation.apply_to_rewards(&mut stepped.rewards, settings);
        if stepped.outcomes.contains(&Outcome::Truncated) {
            let reached = core.normalised(stepped.reached, settings);
            let cut_short = all.iter().filter(|&&env| stepped.outcomes[env] == Outcome::Truncated);
            cut_short.for_each(|&env| ends.push_row(&reached, env, &core.arena.contract));
        }
        rollout.actions.extend(actions);
        rewards.extend(stepped.rewards);
        outcomes.extend(stepped.outcomes);
    }

    let cut_short = outcomes.iter().filter(|&&outcome| outcome == Outcome::Truncated).count();
    for (more, count) in [(ends, cut_short), (core.normalised(core.arena.current.clone(), settings), envs)] {
        (0..count).for_each(|row| rollout.seen.push_row(&more, row, &core.arena.contract));
    }
    assess(&mut rollout, core, value, outcomes.len() + cut_short + envs);
    let mut later = rollout.values.split_off(outcomes.len()).into_iter();
    let earning = |((&reward, outcome), &value): ((&f32, &Outcome), &f32)| {
        let after_end = match outcome {
            Outcome::Running => None,
            Outcome::Truncated => later.next(),
            Outcome::Terminated | Outcome::Diverged => Some(0.0),
        };
        Earning { reward, value, after_end }
    };
    let steps: Vec<Earning> = rewards.iter().zip(&outcomes).zip(&rollout.values).map(earning).collect();
    rollout.advantages =
        advantage::advantages(&steps, later.as_slice(), settings.gamma as f32, settings.gae_lambda as f32);
    Ok(rollout)
}

/// The networks have not changed during the rollout, so one batched pass afterwards does for every step.
fn assess(rollout: &mut Rollout, core: &Core, value: &Value, rows: usize) {
    let (brain, seen, actions) = (&core.brain, &rollout.seen, &core.arena.actions);
    [rollout.distributions, rollout.values] = nn::predict(&core.weights, rows, core.shard(), |torch, rows| {
        let percept = brain.eyes.look(torch, seen, rows);
        [Tensor::cat(&brain.policy.distribution(torch, &percept, None).columns(), 1), value.of(torch, &percept)]
    });
    let mut unused = vec![0.0; rollout.distributions.len() / rows];
    let taken = rollout.actions.chunks_exact(actions.len()).zip(rollout.distributions.chunks_exact(unused.len()));
    rollout.log_probabilities =
        taken.map(|(action, numbers)| Odds::new(numbers, actions).log_probability(action, 0.0, &mut unused)).collect();
    rollout.distributions.truncate(rollout.log_probabilities.len() * unused.len());
}

/// The choice on which a uniform `draw` falls.
fn choose((log_probabilities, &draw): (&[f32], &f32)) -> f32 {
    let mut left = draw;
    let chosen = log_probabilities.iter().position(|log| {
        left -= log.exp();
        left < 0.0
    });
    chosen.unwrap_or(log_probabilities.len() - 1) as f32
}
