//! Frames of a simulation for display, in a video or in Rerun.

use saccade_record::EnvFrame;
use saccade_sim::{Batch, Images, SceneState, Task};

/// Simulated seconds between frames. A task with a shorter control period is subsampled to about this.
const FRAME_PERIOD: f64 = 0.04;

/// Control steps from one frame to the next.
pub(crate) fn steps_per_frame(task: &Task) -> usize {
    (FRAME_PERIOD / task.contract().control_period).round().max(1.0) as usize
}

/// An environment's geoms, and its policy's camera images.
pub(crate) fn env_frame(renderer: &Batch, environment: usize, state: &SceneState, visual_seed: u64) -> EnvFrame {
    let mut images = Images::default();
    renderer.render_states(&[(state, Some(visual_seed))], &mut images);
    EnvFrame { environment, shapes: renderer.shapes(state, Some(visual_seed)), images: images.rgb }
}
