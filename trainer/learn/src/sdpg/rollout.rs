//! Runs the groups for one horizon. A group is one nominal environment followed by its copies.

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_nn::Parameters;
use saccade_sim::{Batch, Env, Outcome};

use super::estimator::Example;
use super::policy::{MAX_MEAN, Nominal, Policy};
use super::targets::Step;
use crate::distributed::{Part, ProcessGroup};
use crate::networks::Actor;
use crate::normalise::VecNormalize;
use crate::obs::Obs;
use crate::progress::EpisodeResult;
use crate::settings::RolloutSettings;

/// Tables with a row for each step and environment, or for each step and group.
#[derive(Default)]
pub(super) struct Rollout {
    pub(super) privileged: Vec<f32>,
    pub(super) next_privileged: Vec<f32>,
    pub(super) noise: Vec<f32>,
    /// Their values are still to be filled in.
    pub(super) steps: Vec<Step>,
    /// Whether nothing more could be earned after the step.
    pub(super) terminal: Vec<bool>,

    pub(super) nominal: Nominal,

    pub(super) episodes: Vec<EpisodeResult>,
    pub(super) diverged: u64,
    /// Each with its place among those of the whole team.
    pub(super) examples: Vec<(usize, Example)>,
    /// For each step, the nominals of the watched groups.
    pub(super) watched: Vec<Vec<Env>>,
}

/// What a rollout does for the estimator.
#[derive(Clone, Copy)]
pub(super) struct RolloutOptions {
    /// How many to bring back from each group.
    pub(super) examples: usize,
    /// If true values stand in for the estimate, the deviation of the noise on them. Nothing is drawn then.
    pub(super) stand_in_noise: Option<f32>,
}

/// The environments, and what carries over from one rollout to the next.
pub(super) struct Groups {
    pub(super) batch: Batch,
    /// Each nominal's reward so far this episode; none during a first, shortened episode.
    pub(super) running_totals: Vec<Option<f64>>,
    pub(super) watched: Vec<usize>,
    /// Which of the run's groups these are.
    pub(super) part: Part,
    settings: RolloutSettings,
}

impl RolloutSettings {
    fn first_hurried(&self) -> usize {
        self.groups - (self.hurried * self.groups as f64) as usize
    }

    /// How much shorter than the task's a group's episodes are.
    fn steps_cut(&self, group: usize, episode_steps: u32) -> u32 {
        let is_cut = group >= self.first_hurried() && self.hurried_steps > 0;
        if is_cut { episode_steps.saturating_sub(self.hurried_steps) } else { 0 }
    }
}

impl Groups {
    pub(super) fn new(mut batch: Batch, settings: RolloutSettings) -> Self {
        // Staggered, so that every rollout holds beginnings, middles and ends of episodes.
        let episode_steps = batch.task().episode_steps();
        for group in 0..settings.groups {
            let cut = settings.steps_cut(group, episode_steps);
            let stagger = group * (episode_steps - cut) as usize / settings.groups;
            batch.shorten_episode(group * (settings.copies + 1), cut + stagger as u32);
        }
        Self {
            batch,
            running_totals: vec![None; settings.groups],
            watched: Vec::new(),
            part: ProcessGroup::default().part(settings.groups),
            settings,
        }
    }

    /// Leaves the other groups to the rest of the team.
    pub(super) fn keep(&mut self, part: Part) {
        self.batch.keep(part.times(self.settings.copies + 1).own);
        self.running_totals = part.of(&self.running_totals).to_vec();
        self.part = part;
    }

    pub(super) fn roll_out(
        &mut self,
        policy: (&Policy, &Actor, &Parameters, &VecNormalize),
        options: RolloutOptions,
        rng: &mut Pcg32,
    ) -> Rollout {
        let RolloutSettings { groups, copies, horizon, noise_hold, .. } = self.settings;
        let (members, axes) = (copies + 1, self.batch.task().contract().action_len());
        let nominals: Vec<usize> = (0..self.part.len()).map(|group| group * members).collect();
        nominals.iter().for_each(|&nominal| self.regroup(nominal));
        // A few examples from each group are enough for the estimator: the others would be nearly the same.
        let remembered: Vec<_> = ((0..groups).cycle().take(groups * options.examples))
            .map(|group| (rng.random_range(0..horizon), group * members + rng.random_range(0..members)))
            .collect();
        let own = self.part.times(members).own;

        let mut rollout = Rollout::default();
        let mut whole_noise = vec![0.0; groups * members * axes];
        for step in 0..horizon {
            let envs = self.batch.envs();
            let due = (step * remembered.len()..).zip(&remembered);
            for (place, (_, index)) in due.filter(|(_, (when, index))| *when == step && own.contains(index)) {
                rollout.examples.push((place, Example::of(&envs[index - own.start])));
            }
            rollout.watched.push(self.watched.iter().map(|&group| envs[nominals[group]].clone()).collect());

            let [means, stds] = self.look_and_decide(policy, &nominals, options, &mut rollout.nominal, rng);
            if step % noise_hold == 0 {
                draw_noise(&mut whole_noise, axes, &self.settings, rng);
            }
            let (noise, limit) = (self.part.of(&whole_noise), MAX_MEAN);
            let action = |(index, noise): (usize, &f32)| {
                let led_by = index / axes / members * axes + index % axes;
                (means[led_by] + stds[led_by] * noise).clamp(-limit, limit).tanh()
            };
            let actions: Vec<f32> = noise.iter().enumerate().map(action).collect();
            rollout.noise.extend(noise);
            self.step(&actions, step + 1 == horizon, &mut rollout);
        }
        rollout
    }

    /// The actor's mean and deviation for each nominal environment.
    fn look_and_decide(
        &mut self,
        (policy, actor, parameters, normaliser): (&Policy, &Actor, &Parameters, &VecNormalize),
        nominals: &[usize],
        options: RolloutOptions,
        kept: &mut Nominal,
        rng: &mut Pcg32,
    ) -> [Vec<f32>; 2] {
        let stand_in = options.stand_in_noise.map(|noise| {
            let count = self.part.whole * self.batch.task().estimate_len();
            let errors: Vec<f32> = (0..count).map(|_| noise * rng.sample::<f32, _>(StandardNormal)).collect();
            let truths = nominals.iter().flat_map(|&index| self.batch.envs()[index].estimate());
            truths.zip(self.part.of(&errors)).map(|(truth, error)| truth + error).collect()
        });
        let mut obs = Obs::of_batch(&self.batch, nominals, stand_in.is_none());
        normaliser.normalise_obs(&mut obs.states, actor.state_len);
        let step = policy.act(actor, parameters, obs, stand_in);
        kept.append(&step);
        [step.means, step.log_stds.into_iter().map(f32::exp).collect()]
    }

    fn step(&mut self, actions: &[f32], is_last: bool, rollout: &mut Rollout) {
        rollout.privileged.extend(self.batch.envs().iter().flat_map(|env| env.privileged()));
        let transitions = self.batch.step(actions).to_vec();
        rollout.next_privileged.extend(self.batch.envs().iter().flat_map(|env| env.privileged()));

        let members = self.settings.copies + 1;
        // A hurried group does not dwell on a success. Its episodes are not whole, so none is reported.
        let first = self.part.own.start;
        let first_hurried = self.settings.first_hurried().saturating_sub(first);
        let has_ended = |group: usize| {
            let lead = transitions[group * members];
            lead.outcome != Outcome::Running || (group >= first_hurried && is_last && lead.success == Some(true))
        };
        self.batch.reset_where(|index| index.is_multiple_of(members) && has_ended(index / members));
        for (group, transitions) in transitions.chunks_exact(members).enumerate() {
            let (nominal, lead) = (group * members, transitions[0]);
            let total = &mut self.running_totals[group];
            *total = total.map(|total| total + f64::from(lead.reward));
            let lead_ended = has_ended(group);
            if lead_ended {
                let cut = self.settings.steps_cut(first + group, self.batch.task().episode_steps());
                self.batch.shorten_episode(nominal, cut);
                let result = total.replace(0.0).map(|total_reward| EpisodeResult {
                    total_reward,
                    steps: lead.steps,
                    success: lead.success,
                });
                rollout.episodes.extend(result.filter(|_| group < first_hurried));
            }
            for (member, transition) in transitions.iter().enumerate() {
                let ends_segment = lead_ended || transition.outcome != Outcome::Running;
                if ends_segment && member > 0 {
                    self.batch.copy(nominal, nominal + member);
                }
                rollout.steps.push(Step { reward: transition.reward, next_value: 0.0, ends_segment });
                rollout.terminal.push(matches!(transition.outcome, Outcome::Terminated | Outcome::Diverged));
                rollout.diverged += u64::from(transition.outcome == Outcome::Diverged);
            }
        }
    }

    fn regroup(&mut self, nominal: usize) {
        (1..=self.settings.copies).for_each(|copy| self.batch.copy(nominal, nominal + copy));
    }
}

/// Leaves each nominal's noise at zero. Mirrored pairs cancel the part of a return that is even in the noise.
fn draw_noise(noise: &mut [f32], axes: usize, settings: &RolloutSettings, rng: &mut Pcg32) {
    for group in noise.chunks_exact_mut((settings.copies + 1) * axes) {
        for index in axes..group.len() {
            let mirrors = settings.mirrored_noise && (index / axes).is_multiple_of(2);
            group[index] = if mirrors { -group[index - axes] } else { rng.sample(StandardNormal) };
        }
    }
}
