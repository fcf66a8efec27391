//! Frames of a simulation for people to watch, in a video or in Rerun.

use saccade_record::Glimpse;
use saccade_sim::{Batch, Images, SceneState, Task};

/// Simulated seconds between frames. A faster task is thinned to about this.
const FRAME_PERIOD: f64 = 0.04;

/// Control steps from one frame to the next.
pub(crate) fn steps_per_frame(task: &Task) -> usize {
    (FRAME_PERIOD / task.contract().control_period).round().max(1.0) as usize
}

/// An environment's solids, and what its policy was shown.
pub(crate) fn glimpse(studio: &Batch, environment: usize, moment: &SceneState, look_seed: u64) -> Glimpse {
    let mut images = Images::default();
    studio.render_states(&[(moment, Some(look_seed))], &mut images);
    let mut glimpse = Glimpse::default();
    (glimpse.environment, glimpse.shapes, glimpse.images) =
        (environment, studio.shapes(moment, Some(look_seed)), images.rgb);
    glimpse
}
