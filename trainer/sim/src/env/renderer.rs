//! The scratch memory that one thread needs to render any environment.

use saccade_contract::Shape;
use saccade_physics::{Data, ModelParams, Mujoco, Outputs, Physics, State};
use saccade_render::{Framebuffer, Sampling, Scene};

use super::SceneState;
use crate::randomise::VisualParams;
use crate::scene_builder::SceneBuilder;
use crate::source::bracket;
use crate::task::Task;

pub(super) struct Renderer {
    physics: Mujoco,
    state: State,
    params: ModelParams,
    data: Data,
    visual: VisualParams,
    scene: Scene,
    /// One for each of the policy's cameras.
    framebuffers: Vec<Framebuffer>,
    brackets: Vec<Vec<usize>>,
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
    /// Whether the input holds the last step's stack, so that only the newest frame is missing.
    pub(super) is_next: bool,
}

impl Renderer {
    pub(super) fn new(Task { model, contract, spec, .. }: &Task, sampling: Sampling) -> Self {
        let views = contract.cameras.iter().map(|camera| &camera.view);
        let framebuffers =
            views.map(|view| Framebuffer::new(view.width as usize, view.height as usize, sampling)).collect();
        let (physics, state, params) = (Mujoco::new(model), State::new(model), ModelParams::new(model));
        let (data, visual, scene) = Default::default();
        let brackets = spec.observation.cameras.iter().map(|view| bracket(model, view.camera.index)).collect();
        Self { physics, state, params, data, visual, scene, framebuffers, brackets }
    }

    /// Fills a camera's `input`, and `depth`, unless it is empty, for its newest frame.
    pub(super) fn render(&mut self, task: &Task, request: RenderRequest, input: &mut [u8], depth: &mut [f32]) {
        let (cameras, RenderRequest { view, state, visual_seed, step, is_next }) = (&task.contract.cameras, request);
        let (camera, index) = (&cameras[view], task.spec.observation.cameras[view].camera.index);
        let [rows, columns, _] = camera.shape();
        self.visual.resample(&task.spec.looks, task.spec.clutter(), &task.model, &task.assets.backdrops, visual_seed);
        self.brackets[view].iter().for_each(|&geom| self.visual.geoms[geom].is_hidden = true);
        let kept = if is_next { camera.frames - 1 } else { 0 };
        input.copy_within(camera.image_len()..camera.image_len() * (kept + 1), 0);
        for (image, age) in input.chunks_exact_mut(camera.image_len()).zip((0..camera.frames).rev()).skip(kept) {
            let mut scene = std::mem::take(&mut self.scene);
            let builder = self.pose(task, &state, age);
            builder.fill(&task.assets, &mut scene);
            // Pixels count up from the seed, so frames and cameras start far enough apart not to overlap.
            let frame = step.saturating_sub(age as u32).wrapping_mul(cameras.len() as u32);
            let first_pixel = frame.wrapping_add(view as u32).wrapping_mul((rows * columns) as u32);
            scene.noise_seed = (visual_seed.unwrap_or(0) as u32).wrapping_add(first_pixel);
            scene.webcam = builder.visual.webcam(scene.noise_seed);

            let (pinhole, framebuffer) = (builder.camera(index, &camera.view), &mut self.framebuffers[view]);
            let encode = |(byte, metres): (&mut u8, f32)| *byte = camera.depth_byte(metres);
            match (camera.max_depth, self.visual.depth_sensor) {
                (None, _) => framebuffer.render(&scene, &pinhole, image),
                (Some(_), None) => image.iter_mut().zip(framebuffer.depths(&scene, &pinhole)).for_each(encode),
                (Some(_), Some(sensor)) => {
                    let readings = sensor.read(framebuffer.depths(&scene, &pinhole), scene.noise_seed);
                    image.iter_mut().zip(readings).for_each(encode);
                }
            }
            if age == 0 && !depth.is_empty() {
                depth.iter_mut().zip(framebuffer.depths(&scene, &pinhole)).for_each(|(pixel, metres)| *pixel = metres);
            }
            self.scene = scene;
        }
    }

    pub(super) fn shapes(&mut self, task: &Task, state: &SceneState, visual_seed: Option<u64>) -> Vec<Shape> {
        self.visual.resample(&task.spec.looks, task.spec.clutter(), &task.model, &task.assets.backdrops, visual_seed);
        self.pose(task, state, 0).shapes()
    }

    fn pose<'a>(&'a mut self, task: &'a Task, state: &SceneState, age: usize) -> SceneBuilder<'a> {
        let Self { physics, state: posed, params, data, visual, .. } = self;
        state.apply(&task.model, &task.spec.terrain, task.spec.clutter(), age, posed, params);
        physics.load(posed, params);
        physics.read(Outputs { cameras: true, ..Outputs::default() }, data);
        SceneBuilder { model: &task.model, params, data, visual }
    }
}
