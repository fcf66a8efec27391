//! The setting `physics`.

use saccade_sim::PhysicsBackend;
use serde::Deserialize;

/// A block of SIMD lanes costs as much as two or three environments in MuJoCo, however few of its lanes are used.
const MIN_SIMD_ENVIRONMENTS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PhysicsChoice {
    /// Whichever is faster.
    #[default]
    Auto,
    Mujoco,
}

impl PhysicsChoice {
    /// What to ask of a batch of so many environments.
    pub(crate) fn backend(self, environments: usize) -> PhysicsBackend {
        let is_simd = self == Self::Auto && environments >= MIN_SIMD_ENVIRONMENTS;
        if is_simd { PhysicsBackend::Simd } else { PhysicsBackend::Mujoco }
    }
}
