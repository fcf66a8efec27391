use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use saccade_physics::{F32x16, Real};
use saccade_render::Sampling;
use serde::{Deserialize, Serialize};

use super::block::Widths;
use super::blocks::AnyBlocks;
use super::pool::Pool;
use super::renderer::Renderer;
use super::{Env, PhysicsBackend, SceneState, Transition};
use crate::task::Task;

/// Many environments of one task, stepped and rendered in parallel.
///
/// Nothing resets by itself: after an episode's last step its observations stay readable until [`Batch::reset`].
pub struct Batch {
    pub(super) task: Arc<Task>,
    pub(super) renderers: Pool<Renderer>,
    pub(super) sampling: Sampling,
    /// Otherwise everything runs on the calling thread.
    pub(super) is_parallel: bool,
    backend: PhysicsBackend,
    blocks: Box<dyn AnyBlocks>,
    widths: Widths,
    transitions: Vec<Transition>,
    difficulty: Difficulty,
    /// Filled by [`Batch::envs`], and emptied by every change.
    envs: OnceLock<Vec<Env>>,
}

/// How training's episodes differ from those that are scored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difficulty {
    /// The share of its full height that the terrain has.
    pub terrain: f64,
    /// How many times as often the robot is pushed.
    pub push_rate: f64,
    /// What a reward term is multiplied by where it is negative.
    pub penalty_scale: f64,
}

impl Difficulty {
    /// As the task has it.
    pub const TASKS_OWN: Self = Self { terrain: 1.0, push_rate: 1.0, penalty_scale: 1.0 };
}

/// A batch's whole state, for a checkpoint. It is the same for every back end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    envs: Vec<Env>,
    rngs: Vec<Pcg32>,
}

/// The state of one batch that has the environments of them all.
impl FromIterator<Self> for Snapshot {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let (envs, rngs) = parts.into_iter().flat_map(|part| part.envs.into_iter().zip(part.rngs)).unzip();
        Self { envs, rngs }
    }
}

/// Time spent working, added up over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// On stepping and resetting.
    pub physics: Duration,
    /// On rendering.
    pub rendering: Duration,
}

impl Batch {
    /// `count` environments in MuJoCo, each at the start of an episode, rendered with [`Sampling::Antialiased`].
    pub fn new(task: Arc<Task>, count: usize, seed: u64) -> Self {
        Self::with_backend(task, count, seed, PhysicsBackend::Mujoco)
    }

    /// As [`Batch::new`], on `backend` if it supports the task, and otherwise in MuJoCo.
    pub fn with_backend(task: Arc<Task>, count: usize, seed: u64, backend: PhysicsBackend) -> Self {
        let mut seeds = Pcg32::seed_from_u64(seed);
        let mut batch = Self::unstarted(task, (0..count).map(|_| Pcg32::from_rng(&mut seeds)).collect(), backend);
        batch.reset_where(|_| true);
        batch
    }

    fn unstarted(task: Arc<Task>, rngs: Vec<Pcg32>, backend: PhysicsBackend) -> Self {
        let transitions = vec![Transition::default(); rngs.len()];
        let (backend, blocks) = backend.blocks(&task, &rngs);
        Self {
            widths: Widths::of(&task),
            task,
            renderers: Pool::default(),
            sampling: Sampling::Antialiased,
            is_parallel: true,
            backend,
            blocks,
            transitions,
            difficulty: Difficulty::TASKS_OWN,
            envs: OnceLock::new(),
        }
    }

    /// A copy of these environments, which go on as they would have here.
    ///
    /// It does all its work on the calling thread, so each thread can run a part with no synchronisation. The parts'
    /// snapshots [`collect`](Iterator::collect) into the whole batch's.
    pub fn part(&self, envs: Range<usize>) -> Self {
        let rngs = envs.clone().map(|env| self.blocks.rng(env).clone()).collect();
        let mut part = Self::unstarted(self.task.clone(), rngs, self.backend);
        envs.enumerate().for_each(|(own, env)| part.blocks.set(&self.task, own, &self.env(env), self.blocks.rng(env)));
        Self { sampling: self.sampling, difficulty: self.difficulty, is_parallel: false, ..part }
    }

    /// Drops every environment but these, which go on as they would have.
    pub fn keep(&mut self, kept: Range<usize>) {
        *self = Self { is_parallel: self.is_parallel, ..self.part(kept) };
    }

    /// Changes how many rays make a pixel.
    pub fn set_sampling(&mut self, sampling: Sampling) {
        (self.sampling, self.renderers) = (sampling, Pool::default());
    }

    /// Penalties change at once, and the rest with each new episode.
    pub fn set_difficulty(&mut self, difficulty: Difficulty) {
        self.difficulty = difficulty;
    }

    /// The task that every environment runs.
    pub fn task(&self) -> &Arc<Task> {
        &self.task
    }

    /// What simulates it.
    pub fn backend(&self) -> PhysicsBackend {
        self.backend
    }

    /// How many consecutive environments it steps at once.
    pub fn lanes(&self) -> usize {
        if self.backend == PhysicsBackend::Mujoco { 1 } else { F32x16::LANES }
    }

    /// How many environments it has.
    pub fn len(&self) -> usize {
        self.transitions.len()
    }

    /// Whether it has none, and so can only render stored states.
    pub fn is_empty(&self) -> bool {
        self.transitions.is_empty()
    }

    /// A copy of one environment's whole state.
    pub fn env(&self, env: usize) -> Env {
        self.blocks.get(&self.task, self.checked(env))
    }

    /// [`Batch::env`] for each. That costs more than a step, so loops should read only what they need.
    pub fn envs(&self) -> &[Env] {
        self.envs.get_or_init(|| (0..self.len()).map(|env| self.env(env)).collect())
    }

    /// See [`Env::policy_state`].
    pub fn policy_state(&self, env: usize) -> &[f32] {
        &self.row(env)[..self.widths.policy]
    }

    /// See [`Env::privileged`].
    pub fn privileged(&self, env: usize) -> &[f32] {
        self.widths.split(self.row(env))[0]
    }

    /// See [`Env::estimate`].
    pub fn estimate(&self, env: usize) -> &[f32] {
        self.widths.split(self.row(env))[1]
    }

    /// See [`Env::measures`].
    pub fn measures(&self, env: usize) -> &[f32] {
        self.widths.split(self.row(env))[2]
    }

    /// See [`Env::scene_state`].
    pub fn scene_state(&self, env: usize) -> SceneState {
        let mut state = SceneState::default();
        self.read_scene_state(env, &mut state);
        state
    }

    /// As [`Batch::scene_state`], reusing the memory of `state`.
    pub fn read_scene_state(&self, env: usize, state: &mut SceneState) {
        self.blocks.read_scene_state(&self.task, self.checked(env), state);
    }

    /// See [`Env::visual_seed`].
    pub fn visual_seed(&self, env: usize) -> u64 {
        self.blocks.lane(self.checked(env)).visual_seed
    }

    /// How many steps an environment's episode has had.
    pub fn steps(&self, env: usize) -> u32 {
        self.blocks.lane(self.checked(env)).steps
    }

    /// Starts a new episode in one environment.
    pub fn reset(&mut self, env: usize) {
        self.reset_among(self.checked(env)..env + 1, &|_| true);
    }

    /// Starts a new episode in each environment whose index is chosen.
    pub fn reset_where(&mut self, is_chosen: impl Fn(usize) -> bool) {
        self.reset_among(0..self.len(), &is_chosen);
    }

    fn reset_among(&mut self, envs: Range<usize>, is_chosen: &dyn Fn(usize) -> bool) {
        self.envs.take();
        self.blocks.reset(&self.task, envs, is_chosen, self.difficulty, self.is_parallel);
    }

    /// Brings an episode's time limit `steps` nearer, so that a batch's episodes do not all end together.
    pub fn shorten_episode(&mut self, env: usize, steps: u32) {
        self.envs.take();
        self.blocks.lane_mut(self.checked(env)).steps += steps;
    }

    /// Makes one environment an exact copy of another: physics, delay lines, limiter and randomised parameters.
    pub fn copy(&mut self, from: usize, to: usize) {
        self.copy_to_range(from, to..to + 1);
    }

    /// As [`Batch::copy`] to each of `to`, but faster.
    pub fn copy_to_range(&mut self, from: usize, to: Range<usize>) {
        assert!(from < self.len() && to.end <= self.len(), "there is no such environment");
        self.envs.take();
        self.blocks.copy(from, to);
    }

    /// Makes every environment a copy of the first of its group, where groups are `group_size` in a row.
    pub fn branch(&mut self, group_size: usize) {
        (0..self.len()).step_by(group_size).for_each(|first| self.copy_to_range(first, first + 1..first + group_size));
    }

    /// Advances every environment by the contract's control period. `actions` holds one action after another.
    ///
    /// With [action repeat](Task::action_repeat) that is several of the task's control steps, whose rewards add up.
    /// An environment stops at the one that ends its episode.
    pub fn step(&mut self, actions: &[f32]) -> &[Transition] {
        let action_len = self.task.contract().action_len();
        assert_eq!(actions.len(), self.len() * action_len, "there must be one action for each environment");
        self.envs.take();
        self.blocks.step(&self.task, actions, self.difficulty, &mut self.transitions, self.is_parallel);
        &self.transitions
    }

    /// The time spent since this was last called.
    pub fn take_timings(&self) -> Timings {
        Timings { physics: self.blocks.take_time(), rendering: self.renderers.take_time() }
    }

    /// Everything needed to go on from here.
    pub fn snapshot(&self) -> Snapshot {
        let (envs, rngs) = (0..self.len()).map(|env| (self.env(env), self.blocks.rng(env).clone())).unzip();
        Snapshot { envs, rngs }
    }

    /// Goes back to a snapshot. False, with nothing changed, if it is of another task or another number of
    /// environments.
    #[must_use]
    pub fn restore(&mut self, Snapshot { envs, rngs }: Snapshot) -> bool {
        let fits = [envs.len(), rngs.len()] == [self.len(); 2] && envs.iter().all(|env| env.fits(&self.task));
        if fits {
            self.envs.take();
            (0..envs.len()).for_each(|index| self.blocks.set(&self.task, index, &envs[index], &rngs[index]));
        }
        fits
    }

    fn row(&self, env: usize) -> &[f32] {
        self.blocks.row(self.checked(env))
    }

    /// A block's spare lanes would otherwise pass for environments.
    fn checked(&self, env: usize) -> usize {
        assert!(env < self.len(), "there is no such environment");
        env
    }
}
