//! What every learner works on: the environments, the actor and the normaliser.

use rand_pcg::Pcg32;
use saccade_nn::{IMAGE_SHARD, Parameters};
use saccade_sim::{Outcome, Transition};
use saccade_support::InputError;

use crate::distributed::{Part, ProcessGroup};
use crate::env::{Groups, Obs, Spaces, VecEnv};
use crate::history::{EpisodeResult, Iteration};
use crate::networks::Actor;
use crate::normalise::VecNormalize;

/// The usual batch of 256 then keeps two cores busy.
const STATE_SHARD: usize = 128;
/// Rows times weights. On less than this, the cost of each call outweighs the arithmetic.
const SHARD_WORK: usize = 1_000_000;

/// The environments come in groups, each of which is a nominal environment followed by SDPG's copies of it. The other
/// algorithms have groups of one.
pub(crate) struct Context {
    pub(crate) env: Box<dyn VecEnv>,
    pub(crate) spaces: Spaces,
    pub(crate) actor: Actor,
    /// The actor's, and those of any network that shares its encoder.
    pub(crate) parameters: Parameters,
    pub(crate) normaliser: VecNormalize,
    pub(crate) rng: Pcg32,
    /// Over all ranks.
    pub(crate) env_steps: u64,
    /// The share of the budget that was spent when this iteration began.
    pub(crate) progress: f64,
    pub(crate) world: ProcessGroup,
    /// This rank's groups.
    pub(crate) part: Part,
    pub(crate) group_size: usize,
    /// Each nominal's return so far in its episode. None if that will not be reported.
    pub(crate) episode_returns: Vec<Option<f64>>,
    /// The groups whose nominals go into the report.
    pub(crate) watched: Vec<usize>,
    /// Of the iteration under way.
    pub(crate) report: Iteration,
    /// What the actor and the critic need between them.
    pub(crate) obs_groups: Groups,
    /// See [`Context::obs`]. Whoever changes the environments clears it.
    pub(crate) cached_obs: Option<Obs>,
}

/// One step of every environment.
pub(crate) struct StepBatch {
    pub(crate) rewards: Vec<f32>,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) successes: Vec<bool>,
    /// Where an episode ended, this is its last observation and not the next one's first.
    pub(crate) next_obs: Obs,
}

impl Context {
    /// Rows that a thread takes on at once.
    pub(crate) fn shard(&self) -> usize {
        let worthwhile = (SHARD_WORK / self.parameters.len()).next_multiple_of(STATE_SHARD).max(STATE_SHARD);
        self.world.shard(if self.spaces.contract.cameras.is_empty() { worthwhile } else { IMAGE_SHARD })
    }

    /// Every environment's present observation, not normalised.
    pub(crate) fn obs(&mut self) -> &Obs {
        self.cached_obs.get_or_insert_with(|| self.env.observe(&Vec::from_iter(0..self.env.len()), self.obs_groups))
    }

    pub(crate) fn normalised_obs(&mut self) -> Obs {
        let obs = self.obs().clone();
        self.normalised(obs)
    }

    pub(crate) fn normalised(&self, mut obs: Obs) -> Obs {
        self.normaliser.normalise_obs(&mut obs.states, self.actor.state_len);
        self.normaliser.normalise_obs(&mut obs.privileged, self.spaces.privileged_len);
        obs
    }

    /// Adds the present observations to the normaliser's statistics.
    pub(crate) fn update_obs_statistics(&mut self) {
        let states = self.obs().widest().to_vec();
        self.normaliser.update_obs(&states, &self.world);
    }

    /// Counts one step of every environment.
    pub(crate) fn count_step(&mut self, transitions: &[Transition]) {
        for (total, nominal) in self.episode_returns.iter_mut().zip(transitions.iter().step_by(self.group_size)) {
            *total = total.map(|total| total + f64::from(nominal.reward));
        }
        self.report.diverged += transitions.iter().filter(|step| step.outcome == Outcome::Diverged).count() as u64;
        self.env_steps += (self.part.whole * self.group_size) as u64;
        self.cached_obs = None;
    }

    /// The result of a nominal's episode, which ended with `last`. The count starts again for its next one.
    pub(crate) fn end_episode(&mut self, group: usize, last: &Transition) -> Option<EpisodeResult> {
        let total_reward = self.episode_returns[group].replace(0.0)?;
        Some(EpisodeResult { total_reward, steps: last.steps, success: last.success, stages: last.stages })
    }

    /// Steps as Stable-Baselines3's `VecEnv` does: it resets the environments whose episodes end, and updates the
    /// normaliser. Continuous actions are between −1 and 1.
    pub(crate) fn step_and_reset(&mut self, actions: &[f32], gamma: f64) -> Result<StepBatch, InputError> {
        if let Some(shards) = self.env.shards().filter(|_| !self.watched.is_empty()) {
            let watched = self.watched.iter().map(|&env| shards.locate(env)).map(|(batch, env)| batch.env(env));
            self.report.watched.push(watched.collect());
        }
        let transitions = self.env.step(actions)?;
        self.count_step(&transitions);
        let (next_obs, is_done) = (self.obs().clone(), |step: &Transition| step.outcome != Outcome::Running);
        let done = Vec::from_iter((0..transitions.len()).filter(|&env| is_done(&transitions[env])));
        if !done.is_empty() {
            self.env.reset(&done)?;
            // Only the new episodes are rendered again.
            let first_obs = self.env.observe(&done, self.obs_groups);
            self.cached_obs.iter_mut().for_each(|obs| obs.replace_rows(&done, &first_obs));
        }
        for env in done {
            let episode = self.end_episode(env, &transitions[env]);
            self.report.episodes.extend(episode);
        }
        self.update_obs_statistics();
        self.normaliser.update_returns(transitions.iter().map(|step| (step.reward, is_done(step))), gamma, &self.world);
        let (rewards, outcomes) = transitions.iter().map(|step| (step.reward, step.outcome)).unzip();
        let successes = transitions.iter().map(|step| step.success == Some(true)).collect();
        Ok(StepBatch { rewards, outcomes, successes, next_obs })
    }
}
