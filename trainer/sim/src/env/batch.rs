use std::ops::Range;
use std::sync::Arc;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use rayon::prelude::*;
use saccade_contract::Shape;
use saccade_physics::{Model, Mujoco, Physics};
use saccade_render::Sampling;
use serde::{Deserialize, Serialize};

use super::worker::{PHYSICS, Pool, RENDERING, RenderRequest, Timings};
use super::{Env, EnvState, SceneState, Transition};
use crate::task::Task;

/// The most that a thread takes on at once. Left to itself rayon hands out quarters, and one core idles at the end.
const ENVS_PER_JOB: usize = 4;

/// Many environments of one task, stepped and rendered in parallel.
///
/// Nothing resets by itself: after an episode's last step its observations stay readable until [`Batch::reset`].
pub struct Batch {
    task: Arc<Task>,
    envs: Vec<Env>,
    /// One for each environment, so that no result depends on which thread ran it.
    rngs: Vec<Pcg32>,
    transitions: Vec<Transition>,
    pool: Pool,
    terrain_difficulty: f64,
}

/// A batch's whole state, for a checkpoint.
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

/// Images from each of the policy's cameras, one after another as packed rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Images {
    /// For each camera, the policy's inputs: every frame of each, as RGB or as a depth camera's bytes.
    pub rgb: Vec<Vec<u8>>,
    /// For each camera, the newest frame's metres along its axis, or infinity for nothing. Only filled when `Some`.
    pub depth: Option<Vec<Vec<f32>>>,
}

impl Batch {
    /// `count` environments, each at the start of an episode, rendered with [`Sampling::Antialiased`].
    pub fn new(task: Arc<Task>, count: usize, seed: u64) -> Self {
        let mut seeds = Pcg32::seed_from_u64(seed);
        let mut batch = Self {
            task,
            envs: vec![Env::default(); count],
            rngs: (0..count).map(|_| Pcg32::from_rng(&mut seeds)).collect(),
            transitions: vec![Transition::default(); count],
            pool: Pool::new(Sampling::Antialiased, |model| Box::new(Mujoco::new(model, 1))),
            terrain_difficulty: 1.0,
        };
        batch.reset_where(|_| true);
        batch
    }

    /// Drops every environment but these, which go on as they would have.
    pub fn keep(&mut self, kept: Range<usize>) {
        self.transitions.truncate(kept.len());
        (self.envs, self.rngs) = (self.envs[kept.clone()].to_vec(), self.rngs[kept].to_vec());
    }

    /// Changes how many rays make a pixel.
    pub fn set_sampling(&mut self, sampling: Sampling) {
        self.pool = Pool::new(sampling, self.pool.new_physics);
    }

    /// Changes the physics back end, which is MuJoCo at first. Each thread makes its own with `new`.
    pub fn set_physics(&mut self, new: fn(&Arc<Model>) -> Box<dyn Physics>) {
        self.pool = Pool::new(self.pool.sampling, new);
    }

    /// Scales the height of hurdles and bumps, from 0 to 1, in episodes that start from now on.
    pub fn set_terrain_difficulty(&mut self, difficulty: f64) {
        self.terrain_difficulty = difficulty.clamp(0.0, 1.0);
    }

    /// The task that every environment runs.
    pub fn task(&self) -> &Arc<Task> {
        &self.task
    }

    /// The environments, with their observations.
    pub fn envs(&self) -> &[Env] {
        &self.envs
    }

    /// Starts a new episode in one environment.
    pub fn reset(&mut self, index: usize) {
        assert!(index < self.envs.len(), "there is no such environment");
        self.reset_where(|other| other == index);
    }

    /// Starts a new episode, in parallel, in each environment whose index is chosen.
    pub fn reset_where(&mut self, is_chosen: impl Fn(usize) -> bool) {
        let Self { task, envs, rngs, pool, terrain_difficulty, .. } = self;
        let chosen: Vec<_> = envs.iter_mut().zip(rngs).enumerate().filter(|&(index, _)| is_chosen(index)).collect();
        chosen.into_par_iter().with_max_len(ENVS_PER_JOB).for_each(|(_, (env, rng))| {
            *env = pool.run(task, PHYSICS, |worker| worker.simulator.reset(task, *terrain_difficulty, rng));
        });
    }

    /// Brings an episode's time limit `steps` nearer, so that a batch's episodes do not all end together.
    pub fn shorten_episode(&mut self, index: usize, steps: u32) {
        self.envs[index].state.steps += steps;
    }

    /// Makes one environment an exact copy of another: physics, delay lines, limiter and randomised parameters.
    pub fn copy(&mut self, from: usize, to: usize) {
        self.envs[to] = self.envs[from].clone();
    }

    /// Advances every environment by one control period. `actions` holds one action after another.
    pub fn step(&mut self, actions: &[f32]) -> &[Transition] {
        let Self { task, envs, transitions, pool, .. } = self;
        let action_len = task.contract().action_len();
        assert_eq!(actions.len(), envs.len() * action_len, "there must be one action for each environment");
        let lanes = pool.run(task, PHYSICS, |worker| worker.simulator.physics.lanes());
        let job = (envs.len() / rayon::current_num_threads()).clamp(1, ENVS_PER_JOB).next_multiple_of(lanes);
        let jobs = (envs.par_chunks_mut(job), actions.par_chunks(job * action_len), transitions.par_chunks_mut(job));
        jobs.into_par_iter().with_max_len(1).for_each(|(envs, actions, transitions)| {
            pool.run(task, PHYSICS, |worker| {
                let groups = envs.chunks_mut(lanes).zip(actions.chunks(lanes * action_len));
                for ((envs, actions), transitions) in groups.zip(transitions.chunks_mut(lanes)) {
                    worker.simulator.step(task, envs, actions, transitions);
                }
            });
        });
        transitions
    }

    /// Renders what the chosen environments' cameras see now.
    pub fn render(&self, indices: &[usize], images: &mut Images) {
        self.render_each(indices.len(), images, |view, image| {
            let env = &self.envs[indices[image]];
            let EnvState { visual_seed, steps, .. } = env.state;
            RenderRequest { view, state: env.scene_state(), visual_seed: Some(visual_seed), step: steps }
        });
    }

    /// Renders stored states, each with the visual randomisation of its seed, if it has one.
    pub fn render_states(&self, states: &[(&SceneState, Option<u64>)], images: &mut Images) {
        // The earliest step at which each frame of a stack has its own noise.
        let step = self.task.frames() as u32 - 1;
        self.render_each(states.len(), images, |view, image| {
            let (state, visual_seed) = states[image];
            RenderRequest { view, state: state.clone(), visual_seed, step }
        });
    }

    /// A state's geoms in the world's frame, for a viewer to draw. A body that a camera tracks stays in the middle.
    pub fn shapes(&self, state: &SceneState, visual_seed: Option<u64>) -> Vec<Shape> {
        self.pool.run(&self.task, RENDERING, |worker| worker.shapes(&self.task, state, visual_seed))
    }

    /// The time spent since this was last called.
    pub fn take_timings(&self) -> Timings {
        self.pool.take_timings()
    }

    /// Everything needed to go on from here.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot { envs: self.envs.clone(), rngs: self.rngs.clone() }
    }

    /// Goes back to a snapshot. False, with nothing changed, if it is of another task or another number of
    /// environments.
    #[must_use]
    pub fn restore(&mut self, snapshot: Snapshot) -> bool {
        let fits = [snapshot.envs.len(), snapshot.rngs.len()] == [self.envs.len(); 2]
            && snapshot.envs.iter().all(|env| env.fits(&self.task));
        if fits {
            (self.envs, self.rngs) = (snapshot.envs, snapshot.rngs);
        }
        fits
    }

    fn render_each(&self, count: usize, images: &mut Images, request: impl Fn(usize, usize) -> RenderRequest + Sync) {
        let (task, cameras) = (&self.task, &self.task.contract.cameras);
        images.rgb.resize_with(cameras.len(), Vec::new);
        for (view, (camera, rgb)) in cameras.iter().zip(&mut images.rgb).enumerate() {
            let pixels = (camera.view.width * camera.view.height) as usize;
            rgb.resize(count * camera.input_len(), 0);
            let depths: Vec<&mut [f32]> = match &mut images.depth {
                Some(depth) => {
                    depth.resize_with(cameras.len(), Vec::new);
                    depth[view].resize(count * pixels, 0.0);
                    depth[view].chunks_exact_mut(pixels).collect()
                }
                None => (0..count).map(|_| Default::default()).collect(),
            };
            rgb.par_chunks_exact_mut(camera.input_len()).zip(depths).enumerate().for_each(|(image, (rgb, depth))| {
                self.pool.run(task, RENDERING, |worker| worker.render(task, request(view, image), rgb, depth));
            });
        }
    }
}
