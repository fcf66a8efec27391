//! What the servos hold in their EEPROM, against the robot file and against training.

use saccade_contract::{Actuator, Response, Servo};
use saccade_link::Session;
use saccade_protocol::{FeetechServo, ServoSettings};

use crate::{Finding, Job, Level};

const STS3215: u16 = FeetechServo::sts3215(0, 0).model;
/// Its gain in N·m/rad per unit of P and per volt, from Rhoban's fit of the 7.4 V type (BAM).
const GAIN_PER_P_VOLT: f64 = 0.166 * 1.2116 / 2.676;
/// A gain this many times outside the trained range is worth a warning, and then a refusal.
const GAIN_MARGINS: [f64; 2] = [1.1, 1.5];
/// LeRobot's setting gives 39 rad/s², which is as good as a limit of 40.
const ACCELERATION_MARGIN: f64 = 1.05;

/// A bus servo whose settings have been read.
struct ConfiguredServo<'a> {
    /// Among the robot's joints.
    index: usize,
    servo: &'a Servo,
    settings: ServoSettings,
    volts: Option<f64>,
}

pub(super) fn findings(job: &Job, session: &Session) -> Vec<Finding> {
    if session.servos().is_none_or(|identities| identities.iter().all(Option::is_none)) {
        return Vec::new();
    }
    let Some(all @ [_, ..]) = session.servo_settings() else {
        let message = "the board does not report its servos' settings, so its firmware lacks the guards that they need";
        let remedy = "flash the image that was built with this saccade, which keeps the stored limits (docs/boards.md)";
        return vec![Finding::new("firmware_version", Level::Error, message, remedy)];
    };
    let configured = |(index, settings): (usize, &Option<ServoSettings>)| {
        let servo = job.robot.servo(&job.robot.joints.get(index)?.name)?;
        let millivolts = session.health().and_then(|health| health.servos.get(index)?.voltage);
        Some(ConfiguredServo { index, servo, settings: (*settings)?, volts: millivolts.map(super::servos::volts) })
    };
    let servos: Vec<ConfiguredServo> = all.iter().enumerate().filter_map(configured).collect();
    servos.iter().filter_map(homing_offset).chain(gain(job, &servos)).chain(acceleration(job, &servos)).collect()
}

fn homing_offset(ConfiguredServo { servo, settings, .. }: &ConfiguredServo) -> Option<Finding> {
    let (held, recorded) = (settings.homing_offset, servo.sweep?.homing_offset);
    let degrees = (f64::from(held) - f64::from(recorded)).abs() * 360.0 / 4096.0;
    let message = format!(
        "the servo of `{}` holds the homing offset {held}, and its zero was measured under {recorded}: {degrees:.0}° apart",
        servo.joint
    );
    let remedy = "use this arm's own robot file, or measure its zeros again with `saccade calibrate joints`";
    (held != recorded).then(|| Finding::new("homing_offset", Level::Error, message, remedy))
}

/// For the joint whose gain is furthest from the training range.
fn gain(job: &Job, servos: &[ConfiguredServo]) -> Option<Finding> {
    let compare = |ConfiguredServo { index, servo, settings, volts }: &ConfiguredServo| {
        let trained = job.binding.joints.iter().position(|bound| bound == index)?;
        let [low, high] =
            job.contract.trained_gain(trained)?.map(|gain| gain * job.binding.transmissions[trained].powi(2));
        let p_gain = settings.p_gain;
        let (gain, source) = match (servo.response, servo.p_gain, servo.actuator) {
            (Some(Response { gain, .. }), Some(then @ 1..), _) if then != p_gain => {
                (gain * f64::from(p_gain) / f64::from(then), format!("as its P has gone from {then} to {p_gain}"))
            }
            (Some(Response { gain, .. }), ..) => (gain, "as measured".to_owned()),
            (None, _, Actuator::Feetech { model: STS3215, .. }) => {
                let volts = (*volts)?;
                (GAIN_PER_P_VOLT * f64::from(p_gain) * volts, format!("from P {p_gain} at {volts:.1} V"))
            }
            _ => return None,
        };
        let name = &servo.joint;
        let message = format!("`{name}` has a gain of {gain:.1} N·m/rad, {source}; training had {low:.1} to {high:.1}");
        Some(((low / gain).max(gain / high), message))
    };
    let (outside, message) = servos.iter().filter_map(compare).max_by(|one, other| one.0.total_cmp(&other.0))?;
    let level =
        [Level::Good, Level::Warning, Level::Error][GAIN_MARGINS.iter().filter(|&&most| outside > most).count()];
    let remedy =
        "run `saccade calibrate dynamics`, and train for this robot with `saccade-lab train --robot ROBOT.toml`";
    Some(Finding::new("servo_gain", level, message, remedy))
}

fn acceleration(job: &Job, servos: &[ConfiguredServo]) -> Option<Finding> {
    let lagging = servos.iter().filter_map(|ConfiguredServo { index, servo, settings, .. }| {
        let (own, wanted) = (f64::from(settings.max_acceleration) / 1e6, job.binding.limits[*index].max_acceleration);
        (own > 0.0 && own * ACCELERATION_MARGIN < wanted).then(|| format!("`{}` {own:.1} of {wanted}", servo.joint))
    });
    let lagging = lagging.reduce(|all, next| format!("{all}, {next}"))?;
    let message = format!("servos speed up and brake more slowly than their joints' limits, in rad/s²: {lagging}");
    let remedy = "let `saccade calibrate joints` raise their registers 85 and 86";
    Some(Finding::new("servo_acceleration", Level::Warning, message, remedy))
}
