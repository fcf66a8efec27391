//! One thread's part of a rollout: a batch of whole groups, through the whole horizon.

use std::ops::Range;

use saccade_nn::Parameters;
use saccade_sim::{Batch, Env, Images, Outcome, Transition};

use super::critic::Critic;
use super::estimator::Example;
use super::policy::{Nominal, Policy};
use super::targets::Step;
use crate::config::SdpgConfig;
use crate::env::{Groups, Obs};
use crate::networks::Actor;
use crate::normalise::VecNormalize;

/// A rollout's random numbers, for the groups of every rank.
pub(super) struct Draws {
    /// For each time that it is held, a standard normal for each environment and action.
    pub(super) noise: Vec<Vec<f32>>,
    /// While true values stand in for the estimate: for each step, a standard normal for each group and value.
    pub(super) stand_in_errors: Option<Vec<Vec<f32>>>,
    /// The step and the environment of each of the estimator's new examples.
    pub(super) stored: Vec<[usize; 2]>,
}

/// What the threads share.
pub(super) struct Plan<'a> {
    pub(super) config: &'a SdpgConfig,
    pub(super) draws: Draws,
    pub(super) policy: &'a Policy,
    pub(super) critic: &'a Critic,
    pub(super) actor: &'a Actor,
    pub(super) parameters: &'a Parameters,
    pub(super) normaliser: &'a VecNormalize,
    /// This rank's first, among those of every rank.
    pub(super) first_group: usize,
    /// Among this rank's groups.
    pub(super) watched: &'a [usize],
}

/// One step of a batch, with the tables of [`super::rollout::Rollout`].
pub(super) struct ShardStep {
    pub(super) privileged: Vec<f32>,
    pub(super) steps: Vec<Step>,
    pub(super) transitions: Vec<Transition>,
    pub(super) nominal: Nominal,
    pub(super) examples: Vec<(usize, Example)>,
    /// Each with its position in [`Plan::watched`].
    pub(super) watched: Vec<(usize, Env)>,
}

impl Plan<'_> {
    /// `offset` is the batch's first group, among this rank's.
    pub(super) fn run(&self, batch: &mut Batch, offset: usize) -> Vec<ShardStep> {
        let (members, first) = (self.members(), self.first_group + offset);
        let groups = first..first + batch.len() / members;
        batch.branch(members);
        let (mut steps, mut images) = (Vec::<ShardStep>::new(), Images::default());
        let nominals = Vec::from_iter((0..batch.len()).step_by(members));
        let hidden_size = self.actor.hidden_size();
        for step in 0..self.config.rollout.horizon {
            // While true values stand in for the estimate, nothing is rendered.
            if self.draws.stand_in_errors.is_none() {
                let continues =
                    |group: usize| steps.last().is_some_and(|last| !last.steps[nominals[group]].ends_segment);
                batch.render_next(&nominals, &mut images, continues);
            }
            let carried = &self.policy.hidden[groups.start * hidden_size..groups.end * hidden_size];
            let hidden = steps.last().map_or(carried, |last| &last.nominal.next_hidden);
            let nominal = self.act(batch, &nominals, &images, hidden, [groups.start, step]);
            steps.push(self.step(batch, nominal, &groups, step));
        }
        steps
    }

    fn members(&self) -> usize {
        self.config.rollout.copies + 1
    }

    fn step(&self, batch: &mut Batch, mut nominal: Nominal, groups: &Range<usize>, step: usize) -> ShardStep {
        let (members, stored) = (self.members(), &self.draws.stored);
        let envs = groups.start * members..groups.end * members;
        let due = (step * stored.len()..).zip(stored).filter(|(_, [when, env])| *when == step && envs.contains(env));
        let examples = due.map(|(index, [_, env])| (index, Example::of(batch, env - envs.start))).collect();
        let watched = self.watched.iter().map(|group| (self.first_group + group) * members).enumerate();
        let watched = watched.filter(|(_, env)| envs.contains(env));
        let watched = watched.map(|(position, env)| (position, batch.env(env - envs.start))).collect();

        let privileged = privileged_table(batch);
        let noise = &self.draws.noise[step / self.config.rollout.noise_hold][envs.start * self.actor.outputs..];
        let transitions = batch.step(&self.perturbed(&nominal, noise)).to_vec();
        let mut next = privileged_table(batch);
        self.normaliser.normalise_obs(&mut next, batch.task().privileged_len());
        let values = self.critic.target_values(next).into_iter().zip(&transitions);
        let mut steps = Vec::from_iter(values.map(|(next_value, last)| Step {
            reward: last.reward,
            next_value,
            ends_segment: false,
        }));
        self.restart(batch, groups, step, &transitions, &mut steps);
        (0..groups.len()).filter(|group| steps[group * members].ends_segment).for_each(|group| nominal.forget(group));
        ShardStep { privileged, steps, transitions, nominal, examples, watched }
    }

    /// The actor's inputs and outputs for each nominal.
    fn act(
        &self,
        batch: &Batch,
        nominals: &[usize],
        images: &Images,
        hidden: &[f32],
        [first_group, step]: [usize; 2],
    ) -> Nominal {
        let stand_in = self.draws.stand_in_errors.as_ref().map(|errors| {
            let errors = &errors[step][first_group * batch.task().estimate_len()..];
            let (truths, std) =
                (nominals.iter().flat_map(|&env| batch.estimate(env)), self.config.estimator.stand_in_noise);
            truths.zip(errors).map(|(truth, error)| truth + std as f32 * error).collect()
        });
        let mut obs = Obs::of_batch(batch, nominals, Groups { images: false, ..Groups::POLICY });
        obs.images.clone_from(&images.rgb);
        self.normaliser.normalise_obs(&mut obs.states, self.actor.state_len);
        self.policy.act(self.actor, self.parameters, obs, hidden, stand_in)
    }

    /// Each member's action: its nominal's, with its own noise.
    fn perturbed(&self, nominal: &Nominal, noise: &[f32]) -> Vec<f32> {
        let (width, max_mean) = (self.actor.outputs, self.config.actor.max_mean as f32);
        let stds = Vec::from_iter(nominal.log_stds.iter().map(|log_std| log_std.exp()));
        let groups = nominal.means.chunks_exact(width).zip(stds.chunks_exact(width));
        let mut actions = Vec::with_capacity(nominal.means.len() * self.members());
        for ((means, stds), noise) in groups.zip(noise.chunks_exact(width * self.members())) {
            for noise in noise.chunks_exact(width) {
                let samples = means.iter().zip(stds).zip(noise).map(|((mean, std), noise)| mean + std * noise);
                actions.extend(samples.map(|sample| sample.clamp(-max_mean, max_mean)));
            }
        }
        saccade_nn::tanh(&mut actions);
        actions
    }

    /// Resets each group whose nominal's episode has ended, and sets any other copy that has ended to its nominal.
    fn restart(
        &self,
        batch: &mut Batch,
        groups: &Range<usize>,
        step: usize,
        transitions: &[Transition],
        steps: &mut [Step],
    ) {
        let (config, members) = (&self.config.rollout, self.members());
        for (group, nominal) in groups.clone().zip((0..).step_by(members)) {
            let (last, copies) = (transitions[nominal], nominal + 1..nominal + members);
            let is_hurried_on = step + 1 == config.horizon && last.success == Some(true) && config.is_hurried(group);
            if last.outcome != Outcome::Running || is_hurried_on {
                batch.reset(nominal);
                batch.shorten_episode(nominal, config.steps_cut(group, batch.task().episode_steps()));
                batch.copy_to_range(nominal, copies.clone());
                steps[nominal..copies.end].iter_mut().for_each(|step| step.ends_segment = true);
                continue;
            }
            for copy in copies.filter(|&copy| transitions[copy].outcome != Outcome::Running) {
                batch.copy(nominal, copy);
                steps[copy].ends_segment = true;
            }
        }
    }
}

fn privileged_table(batch: &Batch) -> Vec<f32> {
    let mut table = Vec::with_capacity(batch.len() * batch.task().privileged_len());
    (0..batch.len()).for_each(|env| table.extend_from_slice(batch.privileged(env)));
    table
}
