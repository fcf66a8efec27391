//! Runs the groups for one horizon. A group is one nominal environment followed by its copies.
//!
//! A step takes only microseconds, too few to share among threads. So every random number is drawn first, each thread
//! takes its own groups through the whole horizon, and their tables are joined at the end.

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use rayon::prelude::*;
use saccade_nn::Device;
use saccade_sim::Transition;

use super::critic::Critic;
use super::estimator::Example;
use super::policy::{Nominal, Policy};
use super::shard::{Draws, Plan, ShardStep};
use super::targets::{Step, best_member};
use crate::config::sdpg::{ExploreFrom, RolloutConfig, SdpgConfig};
use crate::context::Context;
use crate::networks::normals;

/// Tables with a row for each step and environment.
#[derive(Default)]
pub(super) struct Rollout {
    /// Not normalised.
    pub(super) privileged: Vec<f32>,
    pub(super) noise: Vec<f32>,
    /// They are still to be bootstrapped, and the actor's returns to be filled in.
    pub(super) steps: Vec<Step>,
    pub(super) actor_returns: Vec<f32>,
    pub(super) transitions: Vec<Transition>,
    pub(super) nominal: Nominal,
    /// For the estimator, each with its index among those of all ranks.
    pub(super) examples: Vec<(usize, Example)>,
}

/// Shortens the first episodes, so that every rollout holds beginnings, middles and ends. Those are not reported.
pub(super) fn stagger(context: &mut Context, config: &RolloutConfig) {
    context.episode_returns.fill(None);
    for (own, batch) in context.env.shards_mut().expect("SDPG has a task").iter_mut() {
        let episode_steps = batch.task().episode_steps();
        for env in own.clone().step_by(context.group_size) {
            let group = env / context.group_size;
            let cut = config.steps_cut(group, episode_steps);
            let offset = group * (episode_steps - cut) as usize / config.groups;
            batch.shorten_episode(env - own.start, cut + offset as u32);
        }
    }
}

impl Rollout {
    pub(super) fn collect(context: &mut Context, policy: &Policy, critic: &Critic, config: &SdpgConfig) -> Self {
        let draws = Draws::new(context, config);
        let Context { env, actor, parameters, normaliser, part, watched, group_size, progress, .. } = context;
        let shards = env.shards_mut().expect("SDPG has a task");
        // A GPU is fastest with every group at once.
        if parameters.device() == Device::CPU {
            shards.split(rayon::current_num_threads(), *group_size);
        }
        let (first_group, difficulty) = (part.own.start, config.rollout.difficulty(*progress));
        let plan = Plan { config, draws, policy, critic, actor, parameters, normaliser, first_group, watched };
        let shards = Vec::from_iter(shards.iter_mut()).into_par_iter().with_max_len(1).map(|(own, batch)| {
            batch.set_difficulty(difficulty);
            plan.run(batch, own.start / *group_size)
        });
        let mut shards: Vec<Vec<ShardStep>> = shards.collect();

        let mut rollout = Self::default();
        for step in 0..config.rollout.horizon {
            let mut watched = Vec::new();
            for shard in &mut shards {
                let own = &mut shard[step];
                rollout.privileged.extend(&own.privileged);
                rollout.steps.extend(&own.steps);
                rollout.transitions.extend(&own.transitions);
                rollout.nominal.append(&own.nominal);
                rollout.examples.append(&mut own.examples);
                watched.append(&mut own.watched);
            }
            if step == 0 {
                rollout.nominal.obs.reserve(config.rollout.horizon * part.len());
            }
            rollout.noise.extend(part.of(&plan.draws.noise[step / config.rollout.noise_hold]));
            watched.sort_by_key(|&(position, _)| position);
            context.report.watched.push(watched.into_iter().map(|(_, env)| env).collect());
        }
        rollout.report_episodes(context, &config.rollout);
        rollout
    }

    /// Sets each exploring group's nominal to one of its copies. The steps must be bootstrapped.
    pub(super) fn explore(&self, context: &mut Context, SdpgConfig { rollout: config, returns, .. }: &SdpgConfig) {
        let (members, envs, first_group) = (context.group_size, context.env.len(), context.part.own.start);
        for (own, batch) in context.env.shards_mut().expect("SDPG has a task").iter_mut() {
            let explores = |nominal: &usize| config.is_exploring(first_group + nominal / members);
            for nominal in own.clone().step_by(members).filter(explores) {
                let chosen = match config.explore_from {
                    // The copies differ only in their noise, so the first is a random one.
                    ExploreFrom::Random => nominal + 1,
                    ExploreFrom::Best => best_member(&self.steps, nominal..nominal + members, envs, returns.gamma),
                };
                if chosen != nominal {
                    batch.copy(chosen - own.start, nominal - own.start);
                }
            }
        }
    }

    /// A hurried group's episodes are not whole, and an exploring group's are not the actor's, so none is reported.
    fn report_episodes(&self, context: &mut Context, config: &RolloutConfig) {
        let (members, envs) = (context.group_size, context.env.len());
        for (transitions, steps) in self.transitions.chunks_exact(envs).zip(self.steps.chunks_exact(envs)) {
            context.count_step(transitions);
            for group in (0..envs / members).filter(|group| steps[group * members].ends_segment) {
                let episode = context.end_episode(group, &transitions[group * members]);
                let group = context.part.own.start + group;
                let is_own = !config.is_hurried(group) && !config.is_exploring(group);
                context.report.episodes.extend(episode.filter(|_| is_own));
            }
        }
    }
}

impl Draws {
    fn new(context: &mut Context, SdpgConfig { rollout: config, estimator, .. }: &SdpgConfig) -> Self {
        let (Context { rng, actor, spaces, report, .. }, members) = (context, config.copies + 1);
        // A few states from each group are enough for the estimator: the others would be nearly the same.
        let groups = (0..config.groups).cycle().take(config.groups * estimator.examples);
        let stored =
            groups.map(|group| [rng.random_range(0..config.horizon), group * members + rng.random_range(0..members)]);
        let stored = stored.collect();
        let holds = 0..config.horizon.div_ceil(config.noise_hold);
        let noise = holds.map(|_| sample_noise(actor.outputs, config, rng)).collect();
        let stand_in_errors = report
            .used_stand_in
            .then(|| (0..config.horizon).map(|_| normals(config.groups * spaces.estimate_len, rng)).collect());
        Self { noise, stand_in_errors, stored }
    }
}

/// Leaves each nominal's noise at zero, and a copy's outside its group's block of actions. Antithetic pairs cancel the part
/// of a return that is even in the noise.
fn sample_noise(width: usize, config: &RolloutConfig, rng: &mut Pcg32) -> Vec<f32> {
    let mut noise = Vec::<f32>::with_capacity(config.groups * (config.copies + 1) * width);
    let blocks = config.noise_blocks.min(width);
    for (group, member) in (0..config.groups).flat_map(|group| (0..=config.copies).map(move |member| (group, member))) {
        for action in 0..width {
            noise.push(match member {
                0 => 0.0,
                _ if action * blocks / width != group % blocks => 0.0,
                _ if config.mirrored_noise && member.is_multiple_of(2) => -noise[noise.len() - width],
                _ => rng.sample(StandardNormal),
            });
        }
    }
    noise
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn each_group_perturbs_one_block_of_actions_in_turn() {
        let config = "groups = 3\ncopies = 2\nhorizon = 1\nmirrored_noise = true\nnoise_hold = 1\nnoise_blocks = 2";
        let noise = sample_noise(4, &toml::from_str(config).unwrap(), &mut Pcg32::seed_from_u64(0));
        let perturbed = Vec::from_iter(noise.chunks(4).map(|row| Vec::from_iter((0..4).filter(|&at| row[at] != 0.0))));
        let [none, first, second]: [&[usize]; 3] = [&[], &[0, 1], &[2, 3]];
        assert_eq!(perturbed, [none, first, first, none, second, second, none, first, first]);
    }
}
