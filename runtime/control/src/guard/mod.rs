//! Whether a camera's frames show the scene as it is, and come from the camera that the robot file means.

mod freshness;
mod mounting;
mod projection;

use std::time::Duration;

use saccade_camera::Thumbnail;
use saccade_contract::{PolicyCamera, RobotCamera};

pub use self::freshness::FreezeDetector;
pub(crate) use self::mounting::{Mounting, Verdict};

/// What an image is held to when the policy does not say what it was trained on.
const PLAUSIBLE_BRIGHTNESS: [f64; 2] = [0.08, 0.95];
/// In levels of 255. Noise alone gives a thumbnail 2, and the twin's pictures have over 100.
const LEAST_CONTRAST: f32 = 8.0;
/// Red, green and blue lie within this many levels in what counts as grey.
const GREY: f32 = 24.0;

/// Why a picture is of no use. It is refused before arming, and counts as a lost frame afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlankFrame {
    /// Under half as bright as training's darkest.
    Dark,
    /// One shade all over.
    Uniform,
}

impl BlankFrame {
    /// Judges a frame by its thumbnail, and by the [`saccade_contract::brightness`] of the part that is used.
    pub fn detect(
        frame: &Thumbnail,
        brightness: f64,
        camera: &RobotCamera,
        trained: Option<&PolicyCamera>,
    ) -> Option<Self> {
        let [red, green, blue] = frame.colour();
        // What the gripper holds may fill a carried camera's picture with its own colour.
        let may_be_held = camera.parent.is_some() && red.max(green).max(blue) - red.min(green).min(blue) > GREY;
        if brightness < usual_brightness(trained)[0] / 2.0 {
            Some(Self::Dark)
        } else {
            (!may_be_held && frame.contrast() < LEAST_CONTRAST).then_some(Self::Uniform)
        }
    }

    /// Completes "its picture is".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Dark => "too dark",
            Self::Uniform => "one shade all over",
        }
    }
}

pub(crate) fn usual_brightness(trained: Option<&PolicyCamera>) -> [f64; 2] {
    trained.and_then(|camera| camera.brightness).unwrap_or(PLAUSIBLE_BRIGHTNESS)
}

/// By when a movement has surely reached the frames. A delay in the robot file may be a guess.
pub(crate) fn longest_delay(camera: &RobotCamera) -> Duration {
    Duration::from_secs_f64(camera.delay.map_or(0.4, |delay| (delay + 0.1).max(0.25)))
}

/// The most that any of the inner half of the joints has turned, each of which swings most of an arm.
fn swing(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).take(from.len().div_ceil(2)).map(|(from, to)| (to - from).abs()).fold(0.0, f64::max)
}
