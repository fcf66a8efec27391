//! How the twin's servos were put on their joints, and what was written to them since.

use rand::RngExt;
use saccade_contract::{Actuator, Robot, Sweep};
use saccade_firmware::feetech::register::{HOMING_OFFSET, to_sign_magnitude};

use crate::miscalibration::rng_for;
use crate::servo::{Motor, Mounting, RADIANS_PER_TICK, Servo};
use crate::{Firmware, Options};

/// Horns are mounted at any angle. This offset puts the encoder's wrap-around outside the joint's travel, as LeRobot's does.
fn centring_offset(joint: &str, options: &Options) -> i16 {
    rng_for(&format!("{joint}'s horn"), options.miscalibration.unwrap_or(0)).random_range(-2047..=2047)
}

/// Records the travel and the offsets of an arm that has been centred.
pub(crate) fn record_sweeps(robot: &mut Robot, options: &Options) {
    for (servo, joint) in robot.servos.iter_mut().zip(&robot.joints) {
        let Actuator::Feetech { zero_tick, .. } = servo.actuator else { continue };
        let ticks = joint.range.map(|angle| (f64::from(zero_tick) + angle / RADIANS_PER_TICK).round() as u16);
        servo.sweep = Some(Sweep { homing_offset: centring_offset(&joint.name, options), ticks });
    }
}

/// `believed` is the owner's robot file, and `angles` are the joints' at power-up.
pub(crate) fn servos(believed: &Robot, actual: &Robot, angles: &[f64], options: &Options) -> Vec<Servo> {
    // A board cannot centre servos, so an arm that has one has been centred before.
    let is_new = options.miscalibration.is_some() && options.firmware == Firmware::None;
    let assemble = |(actual, &angle): (&saccade_contract::Servo, &f64)| {
        let Actuator::Feetech { id, zero_tick, reversed, .. } = actual.actuator else { return None };
        let centring = centring_offset(&actual.joint, options);
        // A real servo keeps what an earlier calibration wrote to it.
        let sweep = believed.servo(&actual.joint).and_then(|servo| servo.sweep);
        let offset = sweep.map_or(if is_new { 0 } else { centring }, |sweep| sweep.homing_offset);
        let mut table = options.preset.table(id, actual.relax_last);
        table.set_word(HOMING_OFFSET, to_sign_magnitude(offset, 11));
        let mounting = Mounting { tick: i32::from(zero_tick) + i32::from(centring), reversed };
        Some(Servo::new(table, mounting, Motor::of(actual, options.preset), angle))
    };
    actual.servos.iter().zip(angles).filter_map(assemble).collect()
}
