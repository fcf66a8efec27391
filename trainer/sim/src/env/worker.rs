//! The scratch memory that one thread needs to step or render any environment.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use saccade_contract::Shape;
use saccade_physics::{Model, Outputs, Physics, State};
use saccade_render::{Framebuffer, Sampling, Scene};

use super::SceneState;
use super::simulator::Simulator;
use crate::randomise::VisualParams;
use crate::scene_builder::SceneBuilder;
use crate::task::Task;

pub(super) struct Worker {
    pub(super) simulator: Simulator,
    state: State,
    visual: VisualParams,
    scene: Scene,
    /// One for each of the policy's cameras.
    framebuffers: Vec<Framebuffer>,
}

/// What to render.
pub(super) struct RenderRequest {
    /// Which of the policy's cameras.
    pub(super) view: usize,
    pub(super) state: SceneState,
    /// None for no visual randomisation.
    pub(super) visual_seed: Option<u64>,
    /// Counts the episode's steps, so that each frame has its own noise.
    pub(super) step: u32,
}

impl Worker {
    /// Fills a camera's `input`, and `depth`, unless it is empty, for its newest frame.
    pub(super) fn render(&mut self, task: &Task, request: RenderRequest, input: &mut [u8], depth: &mut [f32]) {
        let (cameras, RenderRequest { view, state, visual_seed, step }) = (&task.contract.cameras, request);
        let (camera, index) = (&cameras[view], task.spec.observation.cameras[view].camera.index);
        let [rows, columns, _] = camera.shape();
        self.visual.resample(&task.spec.looks, &task.model, &task.assets.backdrops, visual_seed);
        for (image, age) in input.chunks_exact_mut(camera.image_len()).zip((0..camera.frames).rev()) {
            let mut scene = std::mem::take(&mut self.scene);
            let builder = self.pose(task, &state, age);
            builder.fill(&task.assets, &mut scene);
            // Pixels count up from the seed, so frames and cameras start far enough apart not to overlap.
            let frame = step.saturating_sub(age as u32).wrapping_mul(cameras.len() as u32);
            let first_pixel = frame.wrapping_add(view as u32).wrapping_mul((rows * columns) as u32);
            scene.noise_seed = (visual_seed.unwrap_or(0) as u32).wrapping_add(first_pixel);

            let (pinhole, framebuffer) = (builder.camera(index, &camera.view), &mut self.framebuffers[view]);
            match camera.max_depth {
                None => framebuffer.render(&scene, &pinhole, image),
                Some(max_depth) => framebuffer.render_depth(&scene, &pinhole, max_depth as f32, image),
            }
            self.scene = scene;
        }
        depth.iter_mut().zip(self.framebuffers[view].depths()).for_each(|(pixel, metres)| *pixel = metres);
    }

    pub(super) fn shapes(&mut self, task: &Task, state: &SceneState, visual_seed: Option<u64>) -> Vec<Shape> {
        self.visual.resample(&task.spec.looks, &task.model, &task.assets.backdrops, visual_seed);
        self.pose(task, state, 0).shapes()
    }

    fn pose<'a>(&'a mut self, task: &'a Task, state: &SceneState, age: usize) -> SceneBuilder<'a> {
        let Simulator { physics, params, data, .. } = &mut self.simulator;
        state.apply(&task.model, &task.spec.terrain, age, &mut self.state, params);
        physics.load(0, &self.state, params);
        physics.read(0, Outputs { cameras: true, ..Outputs::default() }, data);
        SceneBuilder { model: &task.model, params, data, visual: &self.visual }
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

/// The timer that a job counts towards.
type Timer = fn(&mut Timings) -> &mut Duration;
pub(super) const PHYSICS: Timer = |timings| &mut timings.physics;
pub(super) const RENDERING: Timer = |timings| &mut timings.rendering;

/// Idle workers. There are never more than have been needed at once.
pub(super) struct Pool {
    #[expect(clippy::vec_box, reason = "a worker is large, and is moved in and out for every job")]
    shared: Mutex<(Vec<Box<Worker>>, Timings)>,
    pub(super) sampling: Sampling,
    pub(super) new_physics: fn(&Arc<Model>) -> Box<dyn Physics>,
}

impl Pool {
    pub(super) fn new(sampling: Sampling, new_physics: fn(&Arc<Model>) -> Box<dyn Physics>) -> Self {
        Self { shared: Mutex::default(), sampling, new_physics }
    }

    /// Runs `job` on a worker, and times it.
    pub(super) fn run<T>(&self, task: &Task, timer: Timer, job: impl FnOnce(&mut Worker) -> T) -> T {
        let idle = lock(&self.shared).0.pop();
        let (mut worker, started) = (idle.unwrap_or_else(|| self.new_worker(task)), Instant::now());
        let (result, spent) = (job(&mut worker), started.elapsed());
        let (idle, timings) = &mut *lock(&self.shared);
        idle.push(worker);
        *timer(timings) += spent;
        result
    }

    pub(super) fn take_timings(&self) -> Timings {
        std::mem::take(&mut lock(&self.shared).1)
    }

    fn new_worker(&self, Task { model, contract, .. }: &Task) -> Box<Worker> {
        let views = contract.cameras.iter().map(|camera| &camera.view);
        let framebuffers =
            views.map(|view| Framebuffer::new(view.width as usize, view.height as usize, self.sampling)).collect();
        let (simulator, (visual, scene)) = (Simulator::new(model, (self.new_physics)(model)), Default::default());
        Box::new(Worker { simulator, state: State::new(model), visual, scene, framebuffers })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
