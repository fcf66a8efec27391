use saccade_physics::{Model, ModelParams, Object, State};
use serde::{Deserialize, Serialize};

use crate::randomise::{Clutter, EpisodeParams, Layout, TerrainTerm};
use crate::task::Task;

/// What the cameras see at one step, before visual randomisation. It is small, and can be rendered again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SceneState {
    /// The scene's joint positions, followed by those of the earlier steps that a frame stack shows.
    pub(super) positions: Vec<f32>,
    pub(super) sizes: Vec<(usize, f64)>,
    #[serde(default, skip_serializing_if = "Layout::is_empty")]
    pub(super) layout: Layout,
}

impl SceneState {
    /// Whether a state read from a file can be rendered in `task`.
    pub fn fits(&self, task: &Task) -> bool {
        [task.model.nq(), task.scene_state_len()].contains(&self.positions.len())
            && self.sizes.iter().all(|&(geom, _)| geom < task.model.count(Object::Geom))
            && self.layout.fits(&task.model)
    }

    /// The scene's joint positions, as MuJoCo orders them: now, and then at each earlier step of a frame stack.
    pub fn positions(&self) -> &[f32] {
        &self.positions
    }

    /// Another step of the same episode.
    pub fn with_positions(&self, positions: &[f32]) -> Self {
        Self { positions: positions.to_vec(), sizes: self.sizes.clone(), layout: self.layout.clone() }
    }

    /// Becomes a step of `episode`, in the memory that it has.
    pub(super) fn set(&mut self, positions: impl Iterator<Item = f64>, episode: &EpisodeParams) {
        self.positions.clear();
        self.positions.extend(positions.map(|position| position as f32));
        self.sizes.clone_from(&episode.sizes);
        self.layout.fixtures.clone_from(&episode.layout.fixtures);
        self.layout.terrain = episode.layout.terrain;
        self.layout.clutter.clone_from(&episode.layout.clutter);
    }

    /// Sets `state` and `params` to the scene as it was `age` steps ago, or to the oldest that it has.
    pub(super) fn apply(
        &self,
        model: &Model,
        terrain: &[TerrainTerm],
        clutter: Option<&Clutter>,
        age: usize,
        state: &mut State,
        params: &mut ModelParams,
    ) {
        let positions = self.positions.chunks_exact(model.nq().max(1)).take(age + 1).next_back().unwrap_or_default();
        state.qpos_qvel_mut(model).0.iter_mut().zip(positions).for_each(|(own, &stored)| *own = stored.into());
        self.sizes.iter().for_each(|&(geom, scale)| params.geom_scale[geom] = scale);
        self.layout.apply(terrain, model, state.qpos(model), params);
        clutter.into_iter().for_each(|clutter| clutter.show(self.layout.clutter.as_ref(), model, params));
    }
}
