//! What every algorithm works on.

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_support::InputError;

use super::arena::{Arena, Observations, Stepped};
use super::network::Brain;
use super::normalisation::Normalisation;
use super::settings::Values;
use crate::nn::{IMAGE_SHARD, Torch, Weights};
use crate::progress::Iteration;
use crate::team::Peers;

/// The usual batch of 256 then keeps two cores busy.
const STATE_SHARD: usize = 128;
/// Rows times weights. On less than this, libtorch's cost for each call outweighs the arithmetic.
const SHARD_WORK: usize = 3_000_000;

pub(super) struct Core {
    pub(super) arena: Arena,
    pub(super) brain: Brain,
    /// Of every network, so that one view of them serves any loss.
    pub(super) weights: Weights,
    pub(super) normalisation: Normalisation,
    pub(super) rng: Pcg32,
    pub(super) env_steps: u64,
    pub(super) peers: Peers,
}

impl Core {
    /// Rows that a thread takes on at once.
    pub(super) fn shard(&self) -> usize {
        let worthwhile = (SHARD_WORK / self.weights.flat.numel()).next_multiple_of(STATE_SHARD);
        self.peers.shard(if self.arena.contract.cameras.is_empty() { worthwhile.max(STATE_SHARD) } else { IMAGE_SHARD })
    }

    /// A view of the weights for acting, which takes no gradients.
    pub(super) fn viewer(&self) -> Torch {
        Torch::frozen(&self.weights)
    }

    pub(super) fn normalised(&self, mut observations: Observations, settings: &Values) -> Observations {
        self.normalisation.apply_to_states(&mut observations.states, settings);
        observations
    }

    /// Brings the deployed network's normalisation up to date.
    pub(super) fn fold(&mut self) {
        self.brain.fold(&mut self.weights, &self.normalisation, &self.arena.actions);
    }

    /// Steps every environment, and keeps the statistics.
    pub(super) fn step(&mut self, actions: &[f32], gamma: f64, report: &mut Iteration) -> Result<Stepped, InputError> {
        let stepped = self.arena.step(actions, report)?;
        self.normalisation.note_states(&self.arena.current.states, &self.peers);
        self.normalisation.note_rewards(&stepped.rewards, &stepped.outcomes, gamma, &self.peers);
        self.env_steps += self.arena.part.whole as u64;
        Ok(stepped)
    }
}

pub(super) fn normals(count: usize, rng: &mut Pcg32) -> Vec<f32> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}
