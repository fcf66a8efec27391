//! Hidden differences between the twin and its robot file, for calibration to find.

use std::f64::consts::TAU;
use std::time::Duration;

use glam::DVec3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Actuator, Intrinsics, Pose, Robot, RobotCamera};

use crate::servo::RADIANS_PER_TICK;

/// The image folds at the radius r where −k1·r² is 4/27.
const NEARLY_FOLDED: f64 = 0.12;
const CAMERA_SHIFT: f64 = 0.05;
const CAMERA_TURN_DEGREES: f64 = 8.0;
const FIELD_OF_VIEW_ERROR: f64 = 0.1;
const MAX_OFFSET_DEGREES: f64 = 7.0;
/// Each servo's gain differs from its usual one by up to this fraction.
const GAIN_SPREAD: f64 = 0.15;
/// On the commands, and on the images too.
pub(crate) const EXTRA_DELAY: Duration = Duration::from_millis(60);

/// By name, so that a part is off in the same way whichever others there are.
pub(crate) fn rng_for(name: &str, seed: u64) -> Pcg32 {
    Pcg32::seed_from_u64(name.bytes().fold(seed, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into())))
}

/// Moves each camera, changes its lens, turns each servo on its joint, and changes its gain.
pub(crate) fn apply(robot: &mut Robot, seed: u64) {
    robot.cameras.iter_mut().for_each(|camera| perturb(&mut rng_for(&camera.name, seed), camera));
    for servo in &mut robot.servos {
        let mut rng = rng_for(&servo.joint, seed);
        let offset = rng.random_range(-MAX_OFFSET_DEGREES..MAX_OFFSET_DEGREES).to_radians();
        let gain = 1.0 + rng.random_range(-GAIN_SPREAD..GAIN_SPREAD);
        servo.response.iter_mut().for_each(|response| response.gain *= gain);
        if let Actuator::Feetech { zero_tick, .. } = &mut servo.actuator {
            *zero_tick = zero_tick.saturating_add_signed((offset / RADIANS_PER_TICK) as i16);
        }
    }
}

/// Mounts one servo the other way round. A gripper's fits only one way.
pub(crate) fn reverse_one(robot: &mut Robot, seed: u64) {
    let mut servos: Vec<_> = robot.servos.iter_mut().filter(|servo| !servo.relax_last).collect();
    let chosen = (seed % servos.len().max(1) as u64) as usize;
    if let Some(Actuator::Feetech { reversed, .. }) = servos.get_mut(chosen).map(|servo| &mut servo.actuator) {
        *reversed = true;
    }
}

/// A camera's pose after a knock of so many metres and radians.
pub(crate) fn moved(camera: &RobotCamera, distance: [f64; 2], seed: u64) -> Pose {
    displaced(&mut rng_for(&camera.name, !seed), camera, distance)
}

fn displaced(rng: &mut Pcg32, camera: &RobotCamera, [metres, radians]: [f64; 2]) -> Pose {
    let place = DVec3::from(camera.pose.position);
    let ahead = DVec3::from(camera.pose.apply([0.0, 0.0, 1.0])) - place;
    // Nobody can mount a camera inside the gripper that carries it, or inside what that holds.
    let is_possible = |way: &DVec3| camera.parent.is_none() || (way.dot(place) >= 0.0 && way.dot(ahead) <= 0.0);
    let way = (0..1000).map(|_| direction(rng)).find(is_possible).unwrap_or(-ahead);
    camera.pose.displaced((way * metres).into(), (direction(rng) * radians).into())
}

fn perturb(rng: &mut Pcg32, camera: &mut RobotCamera) {
    camera.pose = displaced(rng, camera, [CAMERA_SHIFT, CAMERA_TURN_DEGREES.to_radians()]);
    let lens = &mut camera.intrinsics;
    let [_, fov] = lens.field_of_view();
    let changed = fov * (1.0 + if rng.random() { FIELD_OF_VIEW_ERROR } else { -FIELD_OF_VIEW_ERROR });
    lens.fy *= (fov / 2.0).tan() / (changed / 2.0).tan();
    lens.fx = lens.fy;
    barrel(lens, rng.random_range(-0.25..-0.18));
}

/// With k1 alone, a wide lens would fold back before the frame's corners. A real one has a k2 that prevents it.
pub(crate) fn barrel(lens: &mut Intrinsics, k1: f64) {
    let corner = lens.cx.hypot(lens.cy) / lens.fy;
    lens.distortion = if -k1 * corner * corner > NEARLY_FOLDED { vec![k1, k1 * k1] } else { vec![k1] };
}

fn direction(rng: &mut Pcg32) -> DVec3 {
    let (height, heading): (f64, f64) = (rng.random_range(-1.0..1.0), rng.random_range(0.0..TAU));
    (glam::DVec2::from_angle(heading) * (1.0 - height * height).sqrt()).extend(height)
}
