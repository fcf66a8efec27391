//! Which physics back end simulates a batch.

use rand_pcg::Pcg32;
use saccade_physics::{Mujoco, simd};

use super::blocks::{AnyBlocks, Blocks};
use crate::task::Task;

/// What steps a batch's environments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PhysicsBackend {
    /// MuJoCo, in `f64`. It is the reference, and simulates any model.
    Mujoco,
    /// Sixteen environments at once across SIMD lanes, in `f32`. See [`Task::needs_mujoco`].
    Simd,
}

impl PhysicsBackend {
    /// An environment for each generator, and the back end that they are really on.
    pub(super) fn blocks(self, task: &Task, rngs: &[Pcg32]) -> (Self, Box<dyn AnyBlocks>) {
        if self == Self::Simd && task.needs_mujoco().is_none() {
            return (
                self,
                Box::new(Blocks::new(task, rngs, |task| simd::new(&task.simd_model).expect("it is supported"))),
            );
        }
        (Self::Mujoco, Box::new(Blocks::<f64>::new(task, rngs, |task| Box::new(Mujoco::new(&task.model)))))
    }
}

impl Task {
    /// What rules out [`PhysicsBackend::Simd`], if anything, as a short phrase such as "fluid forces".
    pub fn needs_mujoco(&self) -> Option<String> {
        self.unsupported.get_or_init(|| simd::new(&self.simd_model).err().map(|feature| feature.to_string())).clone()
    }
}
