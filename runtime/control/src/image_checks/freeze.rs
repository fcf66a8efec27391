//! Detects a frozen stream: one that keeps delivering frames, but not new ones.
//!
//! Unchanged frames alone prove nothing, as a static scene gives them too. It is a fault once the joints have made a
//! move that the camera must see, and the camera's delay has passed.

use std::time::Duration;

use saccade_camera::Thumbnail;
use saccade_contract::{Robot, RobotCamera};

use super::mount::textured_fraction;
use super::projection::Projection;
use super::{arm_rotation, max_latency};

/// A driver that has stalled may cycle through its buffers, and a folder cycles through its files.
const HASH_HISTORY: usize = 256;
/// A smaller joint motion, in radians, is noise.
const JITTER: f64 = 0.01;
/// Optical flow, in radians, that cannot leave a frame bit-identical: 5 pixels of a usual 640.
const MIN_FLOW_EXACT: f64 = 0.01;
/// Where the robot file does not say what the camera sees of the robot, it is assumed to see this rotation.
const MIN_ROTATION_EXACT: f64 = 0.3;
/// Optical flow that shows through any noise: three pixels of a thumbnail.
const MIN_FLOW_SIMILAR: f64 = 0.05;
/// In levels of 255. Encoding the twin's image again moves no pixel of its thumbnail by over 2.5, and turning a
/// proximal joint by 0.05 rad moves some by over 30.
const MAX_DIFFERENCE: f32 = 5.0;
/// A wrist camera with texture in less of its image may be seeing only its own fingers, over a plain table.
/// The twin's cameras have 0.8 or more.
const MIN_TEXTURED: f64 = 0.6;

/// Monitors one camera's frames while the robot moves. It allocates nothing once it is made.
pub struct FreezeDetector<'a> {
    projection: Projection<'a>,
    delay: Duration,
    /// Of the last new frames.
    hashes: Vec<u64>,
    /// Since when every frame has been one of those.
    identical: FrozenSince,
    /// Since when every frame has looked like `reference`. None where the camera's pose is a guess.
    similar: Option<FrozenSince>,
    reference: Thumbnail,
}

/// An interval in which the frames have not changed.
struct FrozenSince {
    /// The joints' angles at its start.
    from: Vec<f64>,
    /// When they had made a move that the camera must see.
    moved: Option<Duration>,
}

impl FrozenSince {
    fn begin(&mut self, angles: &[f64]) {
        self.from.clear();
        self.from.extend_from_slice(angles);
        self.moved = None;
    }

    /// Notes the time if the move from its start to `angles` is the first that `shows`.
    fn track(&mut self, now: Duration, angles: &[f64], shows: impl FnOnce(&[f64]) -> bool) {
        let has_turned = self.from.iter().zip(angles).any(|(from, to)| (to - from).abs() > JITTER);
        if self.moved.is_none() && has_turned && shows(&self.from) {
            self.moved = Some(now);
        }
    }
}

impl<'a> FreezeDetector<'a> {
    /// For frames that are decoded to `size`. Unless the camera `is_calibrated`, only exact repeats count.
    pub fn new(robot: &'a Robot, camera: &'a RobotCamera, size: [usize; 2], is_calibrated: bool) -> Self {
        let frozen = || FrozenSince { from: Vec::with_capacity(robot.joints.len()), moved: None };
        Self {
            projection: Projection::new(robot, camera),
            delay: max_latency(camera),
            hashes: Vec::with_capacity(HASH_HISTORY),
            identical: frozen(),
            similar: is_calibrated.then(frozen),
            reference: Thumbnail::new(size),
        }
    }

    /// Takes a frame, when it `arrived`, and the joints' `angles` as they are `now`. An error says how it is stale.
    pub fn update(
        &mut self,
        frame: &Thumbnail,
        arrived: Duration,
        angles: &[f64],
        now: Duration,
    ) -> Result<(), &'static str> {
        let Self { projection, hashes, identical, similar, reference, delay } = self;
        let is_first = hashes.is_empty();
        if !hashes.contains(&frame.fingerprint) {
            if hashes.len() == HASH_HISTORY {
                hashes.remove(0);
            }
            hashes.push(frame.fingerprint);
            identical.begin(angles);
        }
        identical.track(now, angles, |from| {
            projection.set_move(from, angles);
            let flow = projection.scene_flow().max(projection.robot_flows()[0]);
            flow > MIN_FLOW_EXACT || arm_rotation(from, angles) > MIN_ROTATION_EXACT
        });
        let is_overdue = |frozen: &FrozenSince| frozen.moved.is_some_and(|moved| arrived >= moved + *delay);
        if is_overdue(identical) {
            return Err("it repeats its frames while the robot moves");
        }

        let Some(similar) = similar else { return Ok(()) };
        if is_first || frame.distance_to(reference) > MAX_DIFFERENCE {
            reference.copy_from(frame);
            similar.begin(angles);
        }
        similar.track(now, angles, |from| {
            projection.set_move(from, angles);
            match projection.is_on_robot() {
                true => projection.scene_flow() > MIN_FLOW_SIMILAR && textured_fraction(reference) >= MIN_TEXTURED,
                // One or two shapes may be hidden behind something.
                false => projection.robot_flows()[2] > MIN_FLOW_SIMILAR,
            }
        });
        if is_overdue(similar) { Err("it repeats one image while the robot moves") } else { Ok(()) }
    }
}
