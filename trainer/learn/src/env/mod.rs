//! Vectorised environments: a task's, or a program's own.

mod custom;
mod obs;
mod shards;
mod spaces;

use std::sync::Arc;

use saccade_sim::{Task, Transition};
use saccade_support::InputError;

pub(crate) use self::custom::{CustomVecEnv, check_obs};
pub use self::custom::{Environment, Step};
pub(crate) use self::obs::{Groups, Obs};
pub(crate) use self::shards::Shards;
pub use self::spaces::Actions;
pub(crate) use self::spaces::Spaces;

/// Environments side by side. Resets and observations are explicit, so that a learner can read an episode's last
/// observation, and renders only what it needs.
pub(crate) trait VecEnv: Send + Sync {
    fn len(&self) -> usize;

    fn spaces(&self) -> Spaces;

    /// `actions` has a row for each environment. Continuous ones are between −1 and 1.
    fn step(&mut self, actions: &[f32]) -> Result<Vec<Transition>, InputError>;

    /// `envs` is in increasing order.
    fn reset(&mut self, envs: &[usize]) -> Result<(), InputError>;

    /// `envs` is in increasing order.
    fn observe(&self, envs: &[usize], groups: Groups) -> Obs;

    /// The simulator, if this is a task. Only that can be copied, saved, rendered, and divided among ranks.
    fn shards(&self) -> Option<&Shards> {
        None
    }

    fn shards_mut(&mut self) -> Option<&mut Shards> {
        None
    }

    fn task(&self) -> Option<&Arc<Task>> {
        self.shards().map(|shards| shards.first().task())
    }
}
