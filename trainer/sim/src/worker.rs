//! The scratch memory that one thread needs to step or draw any environment.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use saccade_contract::Shape;

use crate::looks::Looks;
use crate::moment::SceneState;
use crate::physics::Physics;
use crate::render::{Canvas, Sampling, Scene};
use crate::task::Task;
use crate::{scenery, stage};

pub(crate) struct Worker {
    pub(crate) physics: Physics,
    looks: Looks,
    scene: Scene,
    /// One for each of the policy's cameras.
    canvases: Vec<Canvas>,
}

/// One picture to take.
pub(crate) struct Shot<'a> {
    pub(crate) moment: &'a SceneState,
    /// None for the scene as it was written.
    pub(crate) look_seed: Option<u64>,
    /// Counts the episode's steps, so that each frame has its own noise.
    pub(crate) step: u32,
    /// Which of the policy's cameras.
    pub(crate) view: usize,
}

impl Worker {
    fn new(task: &Task, sampling: Sampling) -> Self {
        let canvases = (task.contract().cameras.iter())
            .map(|camera| Canvas::new(camera.view.width as usize, camera.view.height as usize, sampling))
            .collect();
        Self { physics: Physics::new(&task.model), looks: Looks::default(), scene: Scene::default(), canvases }
    }

    /// Fills one camera's `input`, and `depth` for its newest frame.
    pub(crate) fn draw(&mut self, task: &Task, shot: &Shot, input: &mut [u8], depth: Option<&mut [f32]>) {
        let (cameras, index) = (&task.contract().cameras, task.spec.observation.cameras[shot.view].camera.index);
        let (view, canvas) = (&cameras[shot.view], &mut self.canvases[shot.view]);
        let [rows, columns, _] = view.shape();
        self.looks.redraw(task, shot.look_seed);
        for (image, age) in input.chunks_exact_mut(view.image_len()).zip((0..view.frames).rev()) {
            self.physics.show(&task.model, &task.spec.terrain, shot.moment, age);
            stage::set(&mut self.scene, task, &self.physics, &self.looks);
            // Pixels count up from the seed, so frames and cameras start far enough apart not to overlap.
            let frame = shot.step.saturating_sub(age as u32).wrapping_mul(cameras.len() as u32);
            let first_pixel = frame.wrapping_add(shot.view as u32).wrapping_mul((rows * columns) as u32);
            self.scene.noise_seed = (shot.look_seed.unwrap_or(0) as u32).wrapping_add(first_pixel);

            let camera = stage::camera(&self.physics, &self.looks, index, &view.view);
            match view.max_depth {
                None => canvas.render(&self.scene, &camera, image),
                Some(max_depth) => canvas.render_depth(&self.scene, &camera, max_depth as f32, image),
            }
        }
        if let Some(depth) = depth {
            depth.iter_mut().zip(canvas.depths()).for_each(|(pixel, metres)| *pixel = metres);
        }
    }

    pub(crate) fn shapes(&mut self, task: &Task, moment: &SceneState, look_seed: Option<u64>) -> Vec<Shape> {
        self.physics.show(&task.model, &task.spec.terrain, moment, 0);
        self.looks.redraw(task, look_seed);
        scenery::shapes(&self.physics, &self.looks)
    }
}

/// Time spent working, added up over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// On stepping and resetting.
    pub physics: Duration,
    /// On drawing.
    pub rendering: Duration,
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Physics,
    Rendering,
}

/// Workers not in use. There are never more than have been needed at once.
pub(crate) struct Pool {
    shelf: Mutex<Shelf>,
    sampling: Sampling,
}

#[derive(Default)]
struct Shelf {
    #[expect(clippy::vec_box, reason = "a worker is large, and is moved in and out for every lease")]
    idle: Vec<Box<Worker>>,
    effort: Timings,
}

impl Pool {
    pub(crate) fn new(sampling: Sampling) -> Self {
        Self { shelf: Mutex::default(), sampling }
    }

    pub(crate) fn lend<'a>(&'a self, task: &Task, work: Work) -> Lease<'a> {
        let idle = self.shelf().idle.pop();
        let worker = Some(idle.unwrap_or_else(|| Box::new(Worker::new(task, self.sampling))));
        Lease { worker, pool: self, work, since: Instant::now() }
    }

    pub(crate) fn take_timings(&self) -> Timings {
        std::mem::take(&mut self.shelf().effort)
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Lease<'a> {
    worker: Option<Box<Worker>>,
    pool: &'a Pool,
    work: Work,
    since: Instant,
}

impl Lease<'_> {
    pub(crate) fn worker(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("a lease holds its worker until it is dropped")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let (spent, mut shelf) = (self.since.elapsed(), self.pool.shelf());
        shelf.idle.extend(self.worker.take());
        match self.work {
            Work::Physics => shelf.effort.physics += spent,
            Work::Rendering => shelf.effort.rendering += spent,
        }
    }
}
