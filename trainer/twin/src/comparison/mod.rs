//! Compares a robot file with the twin, to score a calibration.

#[cfg(test)]
mod tests;

use glam::DVec3;
use saccade_contract::{Actuator, Robot, Servo};
use serde::Serialize;

use crate::servo::RADIANS_PER_TICK;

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

/// A servo's zero in radians, and whether it is reversed.
fn mounting(servo: &Servo) -> Option<(f64, bool)> {
    let Actuator::Feetech { zero_tick, reversed, .. } = servo.actuator else { return None };
    Some((f64::from(zero_tick) * RADIANS_PER_TICK, reversed))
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
        let believed = believed.servo(&actual.joint)?;
        let ((believed_zero, believed_way), (actual_zero, actual_way)) = (mounting(believed)?, mounting(actual)?);
        let responses = believed.response.zip(actual.response);
        Some(JointError {
            name: actual.joint.clone(),
            zero_degrees: (believed_zero - actual_zero).to_degrees(),
            wrong_direction: believed_way != actual_way,
            gain_percent: responses.map(|(believed, actual)| percent(believed.gain, actual.gain)),
            damping_percent: responses.map(|(believed, actual)| percent(believed.damping, actual.damping)),
            backlash_degrees: responses.map(|(believed, actual)| (believed.backlash - actual.backlash).to_degrees()),
        })
    });
    let command_delay_ms = milliseconds(believed.link.command_delay, actual.link.command_delay);
    Comparison { cameras: cameras.collect(), joints: joints.collect(), command_delay_ms }
}
