//! Environments: one's whole state as plain data here, which is how it is stored.
//!
//! A [`Batch`] keeps them in blocks of SIMD lanes, and the control step is written once for any number of lanes.

mod backend;
mod batch;
mod block;
mod blocks;
mod cards;
mod check;
mod delay;
mod images;
mod legged;
mod limiter;
mod opengl;
mod pool;
mod renderer;
mod robot;
mod scene_state;
mod servo;
mod simulator;
mod start;
mod world;

use saccade_contract::Ramp;
use saccade_firmware::JointLimiter;
use saccade_physics::{Object, State};
use serde::{Deserialize, Serialize};

pub use self::backend::PhysicsBackend;
pub use self::batch::{Batch, Difficulty, Snapshot, Timings};
pub use self::cards::{Card, CardFrame};
pub use self::check::EnvCheck;
use self::delay::DelayLine;
pub use self::images::Images;
pub use self::legged::LeggedWorld;
pub use self::opengl::{OpenGlCamera, OpenGlOptions, Surface};
pub use self::scene_state::SceneState;
pub use self::world::{ServoResponse, World};
use crate::randomise::EpisodeParams;
use crate::task::Task;
use crate::terms::Progress;

/// Whether an episode goes on after a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It goes on.
    #[default]
    Running,
    /// The task ended it, so its return does not bootstrap.
    Terminated,
    /// The time limit ended it.
    Truncated,
    /// The physics or the action was not finite. The observations are those from before the step.
    Diverged,
}

/// The result of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Transition {
    /// The sum of the task's reward terms, over the control steps for which the action was held.
    pub reward: f32,
    /// Whether the episode goes on.
    pub outcome: Outcome,
    /// Whether the task's success test holds now, if it has one.
    pub success: Option<bool>,
    /// The episode's length so far, with this step.
    pub steps: u32,
    /// A bit for each of the task's stages that has held at any step of the episode.
    pub stages: u8,
}

/// Everything that decides an environment's future. Copying it branches the episode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct EnvState {
    physics: State,
    #[serde(rename = "dynamics")]
    episode: EpisodeParams,
    #[serde(rename = "look_seed")]
    visual_seed: u64,
    steps: u32,
    #[serde(default)]
    stages: u8,
    goal: Vec<f64>,
    last_action: Vec<f32>,
    limiters: Vec<JointLimiter>,
    /// The limiters' output at each physics step.
    commands: DelayLine,
    /// Empty unless the servos limit their own acceleration.
    #[serde(default)]
    ramps: Vec<Ramp>,
    /// The scene's joint positions at each control step.
    positions: DelayLine,
    #[serde(default)]
    progress: Progress,
    /// What the reward terms keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    memory: Vec<f64>,
}

/// One environment of a [`crate::Batch`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Env {
    state: EnvState,
    /// What the robot measures, then the sensed and the privileged terms. The policy gets the first `policy_len`.
    observation: Vec<f32>,
    policy_len: usize,
    estimate: Vec<f32>,
    #[serde(default)]
    measures: Vec<f32>,
}

impl Env {
    /// The policy's state input.
    pub fn policy_state(&self) -> &[f32] {
        &self.observation[..self.policy_len]
    }

    /// The critic's input: what the robot measures, and the task's privileged terms.
    pub fn privileged(&self) -> &[f32] {
        &self.observation
    }

    /// The true values of what the task asks the actor to estimate.
    pub fn estimate(&self) -> &[f32] {
        &self.estimate
    }

    /// The present value of each of [`Task::measure_names`].
    pub fn measures(&self) -> &[f32] {
        &self.measures
    }

    /// What the cameras see now, after their delay.
    pub fn scene_state(&self) -> SceneState {
        let mut state = SceneState::default();
        state.set(self.state.positions.delayed(), &self.state.episode);
        state
    }

    /// The goals of the robot's joints.
    pub fn goal(&self) -> &[f64] {
        &self.state.goal
    }

    /// Their true positions. `task` must be its own.
    pub fn joint_positions(&self, task: &Task) -> Vec<f64> {
        task.addresses.iter().map(|address| self.state.physics.qpos(&task.model)[address.qpos]).collect()
    }

    /// The seed of this episode's visual randomisation. See [`crate::Batch::render_states`].
    pub fn visual_seed(&self) -> u64 {
        self.state.visual_seed
    }

    /// Whether an environment read from a file belongs to `task`.
    fn fits(&self, task: &Task) -> bool {
        let (state, joints, geoms) = (&self.state, task.addresses.len(), task.model.count(Object::Geom));
        let per_joint = [state.goal.len(), state.limiters.len(), state.episode.servos.len()];
        per_joint == [joints; 3]
            && state.episode.acceleration.is_some() == task.has_ramps()
            && state.ramps.len() == state.episode.acceleration.map_or(0, |_| joints)
            && state.last_action.len() == task.contract.action_len()
            && state.memory.len() == task.memory_len
            && state.physics.fits(&task.model)
            && state.episode.commands.len() == task.contract.commands.len()
            && state.episode.layout.fits(&task.model)
            && self.measures.len() == task.spec.measures.len()
            && state.commands.fits(task.command_line())
            && state.positions.fits(task.camera_line())
            && state.episode.sizes.iter().chain(&state.episode.frictions).all(|&(geom, _)| geom < geoms)
            && state.episode.masses.iter().all(|&(body, _)| body < task.model.count(Object::Body))
            && (self.policy_len, self.observation.len(), self.estimate.len())
                == (task.contract.state_len(), task.privileged_len(), task.estimate_len())
    }
}
