//! Runs the groups for one horizon. A group is one nominal environment followed by its copies.

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_sim::Outcome;
use saccade_support::InputError;

use super::estimator::Example;
use super::policy::{Nominal, Policy};
use super::targets::Step;
use crate::config::sdpg::{RolloutConfig, SdpgConfig};
use crate::context::Context;
use crate::env::Groups;
use crate::networks::normals;

/// Tables with a row for each step and environment.
#[derive(Default)]
pub(super) struct Rollout {
    pub(super) privileged: Vec<f32>,
    pub(super) next_privileged: Vec<f32>,
    pub(super) noise: Vec<f32>,
    /// Their values are still to be filled in, as are the actor's returns.
    pub(super) steps: Vec<Step>,
    pub(super) actor_returns: Vec<f32>,
    pub(super) outcomes: Vec<Outcome>,
    pub(super) nominal: Nominal,
    /// For the estimator, each with its index among those of all ranks.
    pub(super) examples: Vec<(usize, Example)>,
}

impl RolloutConfig {
    fn is_hurried(&self, group: usize) -> bool {
        group >= self.groups - (self.hurried * self.groups as f64) as usize
    }

    /// How much shorter than the task's a group's episodes are.
    fn steps_cut(&self, group: usize, episode_steps: u32) -> u32 {
        let is_cut = self.is_hurried(group) && self.hurried_steps > 0;
        if is_cut { episode_steps.saturating_sub(self.hurried_steps) } else { 0 }
    }
}

/// Shortens the first episodes, so that every rollout holds beginnings, middles and ends. Those are not reported.
pub(super) fn stagger(context: &mut Context, config: &RolloutConfig) -> Result<(), InputError> {
    context.episode_returns.fill(None);
    // This also refuses environments that cannot be copied.
    branch(context)?;
    let Some(batch) = context.env.batch_mut() else { return Ok(()) };
    let episode_steps = batch.task().episode_steps();
    for group in 0..config.groups {
        let cut = config.steps_cut(group, episode_steps);
        let offset = group * (episode_steps - cut) as usize / config.groups;
        batch.shorten_episode(group * context.group_size, cut + offset as u32);
    }
    Ok(())
}

/// Sets every copy to its nominal.
fn branch(context: &mut Context) -> Result<(), InputError> {
    let mut copies = (0..context.env.len()).filter(|env| !env.is_multiple_of(context.group_size));
    copies.try_for_each(|copy| context.env.copy(copy - copy % context.group_size, copy))
}

impl Rollout {
    pub(super) fn collect(context: &mut Context, policy: &Policy, config: &SdpgConfig) -> Result<Self, InputError> {
        let (SdpgConfig { rollout: config, estimator, .. }, max_mean) = (config, config.actor.max_mean as f32);
        let stand_in_noise = context.report.used_stand_in.then_some(estimator.stand_in_noise as f32);
        let (members, width) = (context.group_size, context.actor.outputs);
        branch(context)?;
        let rng = &mut context.rng;
        // A few states from each group are enough for the estimator: the others would be nearly the same.
        let stored = (0..config.groups).cycle().take(config.groups * estimator.examples);
        let stored = Vec::from_iter(
            stored.map(|group| (rng.random_range(0..config.horizon), group * members + rng.random_range(0..members))),
        );
        let own = context.part.times(members).own;

        let (mut rollout, mut all_noise) = (Self::default(), vec![0.0; config.groups * members * width]);
        for step in 0..config.horizon {
            let due =
                (step * stored.len()..).zip(&stored).filter(|(_, (when, env))| *when == step && own.contains(env));
            if let Some(batch) = context.env.batch() {
                let examples = due.map(|(index, (_, env))| (index, Example::of(&batch.env(env - own.start))));
                rollout.examples.extend(examples);
            }
            let nominal = act(context, policy, stand_in_noise);
            if step % config.noise_hold == 0 {
                sample_noise(&mut all_noise, width, config, &mut context.rng);
            }
            let (noise, stds) =
                (context.part.of(&all_noise), Vec::from_iter(nominal.log_stds.iter().map(|log| log.exp())));
            let action = |(index, noise): (usize, &f32)| {
                let of_nominal = index / width / members * width + index % width;
                (nominal.means[of_nominal] + stds[of_nominal] * noise).clamp(-max_mean, max_mean).tanh()
            };
            let actions = Vec::from_iter(noise.iter().enumerate().map(action));
            rollout.noise.extend(noise);
            rollout.nominal.append(&nominal);
            rollout.step(context, &actions, config, step + 1 == config.horizon)?;
        }
        Ok(rollout)
    }

    fn step(
        &mut self,
        context: &mut Context,
        actions: &[f32],
        config: &RolloutConfig,
        is_last: bool,
    ) -> Result<(), InputError> {
        let (all, members, first_group) =
            (Vec::from_iter(0..context.env.len()), context.group_size, context.part.own.start);
        self.privileged.extend(context.env.observe(&all, Groups::PRIVILEGED).privileged);
        let transitions = context.step(actions)?;
        self.next_privileged.extend(context.env.observe(&all, Groups::PRIVILEGED).privileged);

        // A hurried group resets after a success. Its episodes are not whole, so none is reported.
        let is_hurried = |group: usize| config.is_hurried(first_group + group);
        let is_done = |group: usize| {
            let nominal = transitions[group * members];
            nominal.outcome != Outcome::Running || (is_hurried(group) && is_last && nominal.success == Some(true))
        };
        let done = Vec::from_iter((0..context.part.len()).filter(|&group| is_done(group)));
        context.env.reset(&Vec::from_iter(done.iter().map(|group| group * members)))?;
        for group in done {
            let episode = context.end_episode(group, &transitions[group * members]);
            context.report.episodes.extend(episode.filter(|_| !is_hurried(group)));
            if let Some(batch) = context.env.batch_mut() {
                let cut = config.steps_cut(first_group + group, batch.task().episode_steps());
                batch.shorten_episode(group * members, cut);
            }
        }
        for (env, transition) in transitions.iter().enumerate() {
            let ends_segment = is_done(env / members) || transition.outcome != Outcome::Running;
            if ends_segment && !env.is_multiple_of(members) {
                context.env.copy(env - env % members, env)?;
            }
            self.steps.push(Step { reward: transition.reward, next_value: 0.0, ends_segment });
            self.outcomes.push(transition.outcome);
        }
        Ok(())
    }
}

/// The actor's inputs and outputs for each nominal environment. With `stand_in_noise`, nothing is rendered: true values
/// with noise of that deviation stand in for the estimate.
fn act(context: &mut Context, policy: &Policy, stand_in_noise: Option<f32>) -> Nominal {
    let nominals = Vec::from_iter((0..context.env.len()).step_by(context.group_size));
    let stand_in = stand_in_noise.zip(context.env.batch()).map(|(std, batch)| {
        let errors = normals(context.part.whole * context.spaces.estimate_len, &mut context.rng);
        let truths = nominals.iter().flat_map(|&env| batch.estimate(env));
        truths.zip(context.part.of(&errors)).map(|(truth, error)| truth + std * error).collect()
    });
    let obs = context.env.observe(&nominals, Groups { images: stand_in.is_none(), ..Groups::POLICY });
    policy.act(&context.actor, &context.parameters, context.normalised(obs), stand_in)
}

/// Leaves each nominal's noise at zero. Antithetic pairs cancel the part of a return that is even in the noise.
fn sample_noise(noise: &mut [f32], width: usize, config: &RolloutConfig, rng: &mut Pcg32) {
    for group in noise.chunks_exact_mut((config.copies + 1) * width) {
        for index in width..group.len() {
            let mirrors = config.mirrored_noise && (index / width).is_multiple_of(2);
            group[index] = if mirrors { -group[index - width] } else { rng.sample(StandardNormal) };
        }
    }
}
