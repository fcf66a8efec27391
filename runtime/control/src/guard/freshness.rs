//! Notices a camera that goes on sending frames, but not new ones.
//!
//! Sameness alone proves nothing, as a still scene has it too. It is a fault once the joints have made a move that the
//! camera must see, and the camera's delay has passed.

use std::time::Duration;

use saccade_camera::Thumbnail;
use saccade_contract::{Robot, RobotCamera};

use super::mounting::textured_share;
use super::projection::Projection;
use super::{longest_delay, swing};

/// A driver that has stalled may go round its buffers, and a folder goes round its files.
const REMEMBERED: usize = 256;
/// No joint that has turned by less, in radians, has done more than tremble.
const TREMBLE: f64 = 0.01;
/// A shift in the picture, in radians, that no camera can miss to the last bit: 5 pixels of a usual 640.
const SHIFT_FOR_BITS: f64 = 0.01;
/// Where the robot file does not say what the camera sees of the robot, it is taken to see a swing like this.
const SWING_FOR_BITS: f64 = 0.3;
/// A shift that shows through any noise: three pixels of a thumbnail.
const SHIFT_FOR_PICTURE: f64 = 0.05;
/// In levels of 255. Encoding the twin's picture again moves no pixel of its thumbnail by over 2.5, and turning an inner
/// joint by 0.05 rad moves some by over 30.
const SAME_PICTURE: f32 = 5.0;
/// A carried camera that sees texture in less of its picture may be seeing only its own fingers, over a plain table.
/// The twin's cameras have 0.8 or more.
const LEAST_TEXTURED: f64 = 0.6;

/// Watches one camera's frames while the robot moves. It allocates nothing once it is made.
pub struct FreezeDetector<'a> {
    projection: Projection<'a>,
    delay: Duration,
    /// Of the last new frames.
    fingerprints: Vec<u64>,
    /// Since when every frame has been one of those.
    same_bits: Spell,
    /// Since when every frame has looked like `picture`. None where the camera's pose is a guess.
    same_picture: Option<Spell>,
    picture: Thumbnail,
}

/// A time in which the frames have not changed.
struct Spell {
    /// The joints' angles at its start.
    from: Vec<f64>,
    /// When they had made a move that the camera must see.
    moved: Option<Duration>,
}

impl Spell {
    fn begin(&mut self, angles: &[f64]) {
        self.from.clear();
        self.from.extend_from_slice(angles);
        self.moved = None;
    }

    /// Notes the time if the move from its start to `angles` is the first that `shows`.
    fn watch(&mut self, now: Duration, angles: &[f64], shows: impl FnOnce(&[f64]) -> bool) {
        let has_turned = self.from.iter().zip(angles).any(|(from, to)| (to - from).abs() > TREMBLE);
        if self.moved.is_none() && has_turned && shows(&self.from) {
            self.moved = Some(now);
        }
    }
}

impl<'a> FreezeDetector<'a> {
    /// For frames that are decoded to `size`. Unless the camera `is_calibrated`, only exact repeats count.
    pub fn new(robot: &'a Robot, camera: &'a RobotCamera, size: [usize; 2], is_calibrated: bool) -> Self {
        let spell = || Spell { from: Vec::with_capacity(robot.joints.len()), moved: None };
        Self {
            projection: Projection::new(robot, camera),
            delay: longest_delay(camera),
            fingerprints: Vec::with_capacity(REMEMBERED),
            same_bits: spell(),
            same_picture: is_calibrated.then(spell),
            picture: Thumbnail::new(size),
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
        let Self { projection, fingerprints, same_bits, same_picture, picture, delay } = self;
        let is_first = fingerprints.is_empty();
        if !fingerprints.contains(&frame.fingerprint()) {
            if fingerprints.len() == REMEMBERED {
                fingerprints.remove(0);
            }
            fingerprints.push(frame.fingerprint());
            same_bits.begin(angles);
        }
        same_bits.watch(now, angles, |from| {
            projection.set_move(from, angles);
            let shift = projection.scene_shift().max(projection.robot_shifts()[0]);
            shift > SHIFT_FOR_BITS || swing(from, angles) > SWING_FOR_BITS
        });
        let is_overdue = |spell: &Spell| spell.moved.is_some_and(|moved| arrived >= moved + *delay);
        if is_overdue(same_bits) {
            return Err("it repeats its frames while the robot moves");
        }

        let Some(same_picture) = same_picture else { return Ok(()) };
        if is_first || frame.distance_to(picture) > SAME_PICTURE {
            picture.copy_from(frame);
            same_picture.begin(angles);
        }
        same_picture.watch(now, angles, |from| {
            projection.set_move(from, angles);
            match projection.is_carried() {
                true => projection.scene_shift() > SHIFT_FOR_PICTURE && textured_share(picture) >= LEAST_TEXTURED,
                // One or two shapes may be hidden behind something.
                false => projection.robot_shifts()[2] > SHIFT_FOR_PICTURE,
            }
        });
        if is_overdue(same_picture) { Err("it repeats one picture while the robot moves") } else { Ok(()) }
    }
}
