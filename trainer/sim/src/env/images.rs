//! Renders a batch's environments, and stored states.

use rayon::prelude::*;
use saccade_contract::Shape;

use super::renderer::{RenderRequest, Renderer};
use super::{Batch, SceneState};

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
    /// Renders what the chosen environments' cameras see now.
    pub fn render(&self, indices: &[usize], images: &mut Images) {
        self.render_next(indices, images, |_| false);
    }

    /// As [`Batch::render`], but faster for frame stacks. `continues` is given a position in `indices`, and says
    /// whether `images` holds that environment's stacks from one step ago, in the same episode.
    pub fn render_next(&self, indices: &[usize], images: &mut Images, continues: impl Fn(usize) -> bool + Sync) {
        self.render_each(indices.len(), images, |view, image| {
            let env = indices[image];
            let (state, visual_seed) = (self.scene_state(env), Some(self.visual_seed(env)));
            RenderRequest { view, state, visual_seed, step: self.steps(env), is_next: continues(image) }
        });
    }

    /// Renders stored states, each with the visual randomisation of its seed, if it has one.
    pub fn render_states(&self, states: &[(&SceneState, Option<u64>)], images: &mut Images) {
        // The earliest step at which each frame of a stack has its own noise.
        let step = self.task.frames() as u32 - 1;
        self.render_each(states.len(), images, |view, image| {
            let (state, visual_seed) = states[image];
            RenderRequest { view, state: state.clone(), visual_seed, step, is_next: false }
        });
    }

    /// A state's geoms in the world's frame, for a viewer to draw. A body that a camera tracks stays in the middle.
    pub fn shapes(&self, state: &SceneState, visual_seed: Option<u64>) -> Vec<Shape> {
        self.with_renderer(|renderer| renderer.shapes(&self.task, state, visual_seed))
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
            let draw = |renderer: &mut Renderer, (image, (rgb, depth))| {
                renderer.render(task, request(view, image), rgb, depth)
            };
            if self.is_parallel {
                let jobs = rgb.par_chunks_exact_mut(camera.input_len()).zip(depths).enumerate();
                jobs.for_each(|job| self.with_renderer(|renderer| draw(renderer, job)));
            } else {
                let jobs = rgb.chunks_exact_mut(camera.input_len()).zip(depths).enumerate();
                self.with_renderer(|renderer| jobs.for_each(|job| draw(renderer, job)));
            }
        }
    }

    fn with_renderer<T>(&self, job: impl FnOnce(&mut Renderer) -> T) -> T {
        self.renderers.run(|| Renderer::new(&self.task, self.sampling), job)
    }
}
