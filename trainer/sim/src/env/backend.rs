//! Which physics back end simulates a batch.

use rand_pcg::Pcg32;
use saccade_physics::Mujoco;
use serde::{Deserialize, Serialize};

use super::blocks::{AnyBlocks, Blocks};
use crate::task::Task;

/// What steps a batch's environments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PhysicsBackend {
    /// MuJoCo, in `f64`. It is the reference, and simulates any model.
    Mujoco,
}

impl PhysicsBackend {
    /// An environment for each generator, and the back end that they are really on.
    pub(super) fn blocks(self, task: &Task, rngs: &[Pcg32]) -> (Self, Box<dyn AnyBlocks>) {
        (Self::Mujoco, Box::new(Blocks::<f64>::new(task, rngs, |model| Box::new(Mujoco::new(model)))))
    }
}
