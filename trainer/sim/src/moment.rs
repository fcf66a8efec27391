use saccade_contract::Pose;
use serde::{Deserialize, Serialize};

use crate::physics::Physics;
use crate::task::Task;
use crate::terrain::{Ground, TerrainTerm};

/// What the cameras see at one step, apart from colours, light and their own placement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SceneState {
    /// The scene's joint positions, followed by those of the earlier steps that a frame stack shows.
    pub(crate) positions: Vec<f32>,
    pub(crate) sizes: Vec<(usize, f64)>,
    #[serde(default, skip_serializing_if = "Layout::is_empty")]
    pub(crate) layout: Layout,
}

/// Where an episode has the things that never move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// Bodies and their poses.
    pub(crate) fixtures: Vec<(usize, Pose)>,
    pub(crate) ground: Option<Ground>,
}

impl Layout {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn fits(&self, task: &Task) -> bool {
        self.fixtures.iter().all(|&(body, _)| (1..task.model.body_pos().len()).contains(&body))
    }

    /// Follows the joint positions, which must be set first.
    pub(crate) fn apply(&self, terrain: &[TerrainTerm], physics: &mut Physics) {
        self.fixtures.iter().for_each(|(body, pose)| physics.move_body(*body, pose));
        if let Some(ground) = self.ground {
            terrain.iter().for_each(|term| term.apply(ground, physics));
        }
    }
}

impl SceneState {
    /// Whether a moment read from a file can be drawn in `task`.
    pub fn fits(&self, task: &Task) -> bool {
        [task.model.qpos0().len(), task.scene_state_len()].contains(&self.positions.len())
            && self.sizes.iter().all(|&(geom, _)| geom < task.model.geom_size().len())
            && self.layout.fits(task)
    }

    /// The scene's joint positions, as MuJoCo orders them: now, and then at each earlier step of a frame stack.
    pub fn positions(&self) -> &[f32] {
        &self.positions
    }

    /// Another step of the same episode.
    pub fn with_positions(&self, positions: &[f32]) -> Self {
        Self { positions: positions.to_vec(), sizes: self.sizes.clone(), layout: self.layout.clone() }
    }

    /// The `width` positions of `age` steps ago, or the oldest that it has.
    pub(crate) fn positions_at(&self, age: usize, width: usize) -> &[f32] {
        self.positions.chunks_exact(width.max(1)).take(age + 1).next_back().unwrap_or_default()
    }
}
