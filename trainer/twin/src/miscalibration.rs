//! Hidden differences between the twin and its robot file, for calibration to find.

#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::time::Duration;

use glam::DVec3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Actuator, Robot, RobotCamera, Servo};
use serde::Serialize;

use crate::camera::barrel;
use crate::servo::RADIANS_PER_TICK;

const CAMERA_SHIFT: f64 = 0.05;
const CAMERA_TURN_DEGREES: f64 = 8.0;
const FIELD_OF_VIEW_SHARE: f64 = 0.1;
const MAX_OFFSET_DEGREES: f64 = 7.0;
/// Each servo's gain differs from its usual one by up to this share.
const GAIN_SPREAD: f64 = 0.15;
/// On the commands, and on the pictures too.
pub(crate) const EXTRA_DELAY: Duration = Duration::from_millis(60);

/// By name, so that a part is off in the same way whichever others there are.
pub(crate) fn rng_for(name: &str, seed: u64) -> Pcg32 {
    Pcg32::seed_from_u64(name.bytes().fold(seed, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into())))
}

/// Moves each camera, changes its lens, turns each servo on its joint, and changes its gain.
pub(crate) fn apply(robot: &mut Robot, seed: u64) {
    robot.cameras.iter_mut().for_each(|camera| disturb(&mut rng_for(&camera.name, seed), camera));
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

fn disturb(rng: &mut Pcg32, camera: &mut RobotCamera) {
    let place = DVec3::from(camera.pose.position);
    let ahead = DVec3::from(camera.pose.apply([0.0, 0.0, 1.0])) - place;
    // Nobody can mount a camera inside the gripper that carries it, or inside what that holds.
    let is_possible = |way: &DVec3| camera.parent.is_none() || (way.dot(place) >= 0.0 && way.dot(ahead) <= 0.0);
    let way = (0..1000).map(|_| direction(rng)).find(is_possible).unwrap_or(-ahead);
    let turn = direction(rng) * CAMERA_TURN_DEGREES.to_radians();
    camera.pose = camera.pose.displaced((way * CAMERA_SHIFT).into(), turn.into());

    let lens = &mut camera.intrinsics;
    let [_, fov] = lens.field_of_view();
    let changed = fov * (1.0 + if rng.random() { FIELD_OF_VIEW_SHARE } else { -FIELD_OF_VIEW_SHARE });
    lens.fy *= (fov / 2.0).tan() / (changed / 2.0).tan();
    lens.fx = lens.fy;
    barrel(lens, rng.random_range(-0.25..-0.18));
}

fn direction(rng: &mut Pcg32) -> DVec3 {
    let (height, heading): (f64, f64) = (rng.random_range(-1.0..1.0), rng.random_range(0.0..TAU));
    (glam::DVec2::from_angle(heading) * (1.0 - height * height).sqrt()).extend(height)
}

/// How far a robot file is from the truth. What the file does not state is None.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    cameras: Vec<CameraError>,
    joints: Vec<JointError>,
    command_delay_ms: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
struct CameraError {
    name: String,
    position_mm: f64,
    angle_degrees: f64,
    focal_length_percent: f64,
    delay_ms: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
struct JointError {
    name: String,
    zero_degrees: f64,
    wrong_direction: bool,
    gain_percent: Option<f64>,
    damping_percent: Option<f64>,
    backlash_degrees: Option<f64>,
}

pub(crate) fn compare(believed: &Robot, actual: &Robot) -> Comparison {
    let percent = |believed: f64, actual: f64| (believed / actual - 1.0) * 100.0;
    let milliseconds = |believed: Option<f64>, actual: Option<f64>| Some((believed? - actual?) * 1e3);
    let cameras = actual.cameras.iter().filter_map(|actual| {
        let believed = believed.cameras.iter().find(|camera| camera.name == actual.name)?;
        let [shift, turn] = actual.pose.displacement_to(&believed.pose).map(|part| DVec3::from(part).length());
        Some(CameraError {
            name: actual.name.clone(),
            position_mm: shift * 1e3,
            angle_degrees: turn.to_degrees(),
            focal_length_percent: percent(believed.intrinsics.fy, actual.intrinsics.fy),
            delay_ms: milliseconds(believed.delay, actual.delay),
        })
    });
    let joints = actual.servos.iter().filter_map(|actual| {
        let believed = believed.servos.iter().find(|servo| servo.joint == actual.joint)?;
        let [believed_zero, actual_zero] = [believed, actual].map(|servo| match servo.actuator {
            Actuator::Feetech { zero_tick, .. } => Some(f64::from(zero_tick) * RADIANS_PER_TICK),
            _ => None,
        });
        let is_reversed = |servo: &Servo| matches!(servo.actuator, Actuator::Feetech { reversed: true, .. });
        let responses = believed.response.zip(actual.response);
        Some(JointError {
            name: actual.joint.clone(),
            zero_degrees: (believed_zero? - actual_zero?).to_degrees(),
            wrong_direction: is_reversed(believed) != is_reversed(actual),
            gain_percent: responses.map(|(believed, actual)| percent(believed.gain, actual.gain)),
            damping_percent: responses.map(|(believed, actual)| percent(believed.damping, actual.damping)),
            backlash_degrees: responses.map(|(believed, actual)| (believed.backlash - actual.backlash).to_degrees()),
        })
    });
    let command_delay_ms = milliseconds(believed.link.command_delay, actual.link.command_delay);
    Comparison { cameras: cameras.collect(), joints: joints.collect(), command_delay_ms }
}
