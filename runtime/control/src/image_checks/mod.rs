//! Detects blank frames, frozen streams, and cameras that have been swapped or moved.

mod freeze;
mod mount;
mod projection;
mod reference;

use std::time::Duration;

use saccade_camera::Thumbnail;
use saccade_contract::{PolicyCamera, RobotCamera};

pub use self::freeze::FreezeDetector;
pub(crate) use self::mount::{MountCheck, Verdict};
pub(crate) use self::reference::MoveCheck;

/// For a policy that does not give training's range.
const DEFAULT_BRIGHTNESS: [f64; 2] = [0.08, 0.95];
/// In levels of 255. Noise alone gives a thumbnail 2, and the twin's images have over 100.
const MIN_CONTRAST: f32 = 8.0;
/// Red, green and blue lie within this many levels in what counts as grey.
const GREY: f32 = 24.0;

/// A frame with no content. It is refused before arming, and counts as a lost frame afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlankFrame {
    /// Under half as bright as training's darkest.
    Dark,
    /// One shade all over.
    Uniform,
    /// A depth frame with almost no readings.
    Empty,
}

impl BlankFrame {
    /// Classifies a frame by its thumbnail, and by the [`saccade_contract::brightness`] of the part that is used.
    pub fn detect(
        frame: &Thumbnail,
        brightness: f64,
        camera: &RobotCamera,
        trained: Option<&PolicyCamera>,
    ) -> Option<Self> {
        let [red, green, blue] = frame.colour;
        // What the gripper holds may fill a wrist camera's image with its own colour.
        let may_be_held = camera.parent.is_some() && red.max(green).max(blue) - red.min(green).min(blue) > GREY;
        if brightness < brightness_range(trained)[0] / 2.0 {
            Some(Self::Dark)
        } else {
            (!may_be_held && frame.contrast() < MIN_CONTRAST).then_some(Self::Uniform)
        }
    }

    /// Completes "its image is".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Dark => "too dark",
            Self::Uniform => "one shade all over",
            Self::Empty => "without depth readings",
        }
    }
}

pub(crate) fn brightness_range(trained: Option<&PolicyCamera>) -> [f64; 2] {
    trained.and_then(|camera| camera.brightness).unwrap_or(DEFAULT_BRIGHTNESS)
}

/// An upper bound on a camera's latency. A delay in the robot file may be a guess.
pub(crate) fn max_latency(camera: &RobotCamera) -> Duration {
    Duration::from_secs_f64(camera.delay.map_or(0.4, |delay| (delay + 0.1).max(0.25)))
}

/// The largest rotation among the proximal half of the joints, each of which moves most of an arm.
fn arm_rotation(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).take(from.len().div_ceil(2)).map(|(from, to)| (to - from).abs()).fold(0.0, f64::max)
}
