//! What every algorithm works on.

use rand_pcg::Pcg32;
use saccade_nn::{IMAGE_SHARD, Parameters};
use saccade_support::InputError;

use super::arena::{Arena, StepBatch};
use crate::distributed::ProcessGroup;
use crate::networks::Actor;
use crate::normalise::VecNormalize;
use crate::obs::Obs;
use crate::progress::Iteration;

/// The usual batch of 256 then keeps two cores busy.
const STATE_SHARD: usize = 128;
/// Rows times weights. On less than this, libtorch's cost for each call outweighs the arithmetic.
const SHARD_WORK: usize = 3_000_000;

pub(super) struct Context {
    pub(super) arena: Arena,
    pub(super) actor: Actor,
    /// Of every network, so that one view of them serves any loss.
    pub(super) parameters: Parameters,
    pub(super) normaliser: VecNormalize,
    pub(super) rng: Pcg32,
    pub(super) env_steps: u64,
    pub(super) group: ProcessGroup,
}

impl Context {
    /// Rows that a thread takes on at once.
    pub(super) fn shard(&self) -> usize {
        let worthwhile = (SHARD_WORK / self.parameters.len()).next_multiple_of(STATE_SHARD);
        self.group.shard(if self.arena.contract.cameras.is_empty() { worthwhile.max(STATE_SHARD) } else { IMAGE_SHARD })
    }

    pub(super) fn normalised(&self, mut observations: Obs) -> Obs {
        self.normaliser.normalise_obs(&mut observations.states, self.actor.state_len);
        observations
    }

    /// Brings the deployed network's normalisation up to date.
    pub(super) fn fold(&mut self) {
        self.actor.set_scaling(&mut self.parameters, self.normaliser.obs_scaling(), &self.arena.actions);
    }

    /// Steps every environment, and keeps the statistics.
    pub(super) fn step(
        &mut self,
        actions: &[f32],
        gamma: f64,
        report: &mut Iteration,
    ) -> Result<StepBatch, InputError> {
        let steps = self.arena.step(actions, report)?;
        self.normaliser.update_obs(&self.arena.current.states, &self.group);
        let dones = steps.outcomes.iter().map(|&outcome| outcome != saccade_sim::Outcome::Running);
        self.normaliser.update_returns(steps.rewards.iter().copied().zip(dones), gamma, &self.group);
        self.env_steps += self.arena.part.whole as u64;
        Ok(steps)
    }
}
