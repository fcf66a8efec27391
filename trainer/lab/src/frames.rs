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
pub(crate) fn env_frame(renderer: &Batch, environment: usize, moment: &SceneState, look_seed: u64) -> EnvFrame {
    let mut images = Images::default();
    renderer.render_states(&[(moment, Some(look_seed))], &mut images);
    let mut frame = EnvFrame::default();
    (frame.environment, frame.shapes, frame.images) =
        (environment, renderer.shapes(moment, Some(look_seed)), images.rgb);
    frame
}
