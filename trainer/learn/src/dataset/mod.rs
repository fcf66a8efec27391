//! Recorded episodes. Each file format is a module that reads [`Episode`]s, and may write them.

pub(crate) mod d4rl;
pub mod recording;
pub mod trajectories;

use saccade_sim::{Env, Outcome, SceneState, Transition};

/// One step of a real robot.
pub struct RealExample {
    /// The policy's input from each camera.
    pub images: Vec<Vec<u8>>,
    /// Its state input.
    pub state: Vec<f32>,
    /// The true values of the task's `estimate`.
    pub truth: Vec<f32>,
}

/// One episode. Its tables have a row for each step, and its observations one more, for where it ended.
#[derive(Clone, Default)]
pub struct Episode {
    /// The policy's states.
    pub(crate) observations: Vec<f32>,
    /// Continuous ones are between −1 and 1.
    pub(crate) actions: Vec<f32>,
    pub(crate) rewards: Vec<f32>,
    /// Whether a termination or a divergence ended it, rather than a time limit.
    pub(crate) terminated: bool,
    success: Option<bool>,
    /// If the simulator's state was recorded, from which images can be rendered again: the first, and the positions
    /// for each observation.
    scene: Option<(SceneState, Vec<f32>)>,
    visual_seed: u64,
    /// Of a real robot: each camera's input, for each observation.
    pub(crate) images: Vec<Vec<Vec<u8>>>,
}

impl Episode {
    /// An episode of no steps yet.
    pub fn starting_at(env: &Env) -> Self {
        let scene = Some((env.scene_state(), env.scene_state().positions().to_vec()));
        Self { observations: env.policy_state().to_vec(), scene, visual_seed: env.visual_seed(), ..Self::default() }
    }

    /// `env` is as the step left it.
    pub fn push(&mut self, action: &[f32], transition: &Transition, env: &Env) {
        self.terminated = matches!(transition.outcome, Outcome::Terminated | Outcome::Diverged);
        self.success = transition.success;
        self.scene.iter_mut().for_each(|(_, positions)| positions.extend(env.scene_state().positions()));
        self.observations.extend(env.policy_state());
        self.actions.extend(action);
        self.rewards.push(transition.reward);
    }

    /// What the cameras saw after so many steps, if the episode lasted that long.
    pub fn scene_state(&self, steps: usize) -> Option<SceneState> {
        let (start, positions) = self.scene.as_ref()?;
        positions.chunks_exact(start.positions().len().max(1)).nth(steps).map(|row| start.with_positions(row))
    }

    /// The seed of its visual randomisation.
    pub fn visual_seed(&self) -> u64 {
        self.visual_seed
    }

    /// Whether the task's success test held at the last step, if the task has one.
    pub fn success(&self) -> Option<bool> {
        self.success
    }

    /// One for each step.
    pub fn rewards(&self) -> &[f32] {
        &self.rewards
    }
}
