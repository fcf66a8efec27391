//! The robot file's servos, and the provision that a controller gets from them.

use saccade_protocol::{FULL_TORQUE, FeetechServo, JointProvision, Provision, ProvisionError, PwmServo, SafetyLimits};
use saccade_support::document::suggest;
use serde::{Deserialize, Serialize};

use crate::validation::{repeated, require};
use crate::{ControllerKind, Joint, Mechanics, Response, Robot, Sweep, to_microradians};

/// The link carries a supply as 16 bits of millivolts.
const MAX_VOLTS: f64 = 65.0;
const MAX_TICK: u16 = 4095;

/// What drives one joint, and the limits that the controller holds it to besides the joint's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Servo {
    /// The [`Joint::name`].
    pub joint: String,
    /// Its kind, address and calibration.
    pub actuator: Actuator,
    /// For a slide, how far it moves for each radian of the servo, such as a pinion's radius.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metres_per_radian: Option<f64>,
    /// Its torque limit, as a fraction of its maximum.
    #[serde(default = "full_torque")]
    pub max_torque: f64,
    /// How far the joint may stay from its target, in radians.
    #[serde(default = "default_tracking_error")]
    pub max_tracking_error: f64,
    /// In degrees Celsius.
    #[serde(default = "default_temperature")]
    pub max_temperature: f64,
    /// Lowest and highest supply, in volts. Without it only the servo's own limits apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voltage: Option<[f64; 2]>,
    /// Whether it keeps its torque until the others have nearly lost theirs, as a gripper should.
    #[serde(default)]
    pub relax_last: bool,
    /// The uncertainty of its zero, in radians, if that has been estimated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zero_error: Option<f64>,
    /// Its travel, if that has been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// Its parameters in the simulator's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mechanics: Option<Mechanics>,
    /// Its step response, if that has been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    /// The P gain that the servo held when that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p_gain: Option<u8>,
}

/// A kind of servo, with its address and calibration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Actuator {
    /// A Feetech STS bus servo.
    Feetech {
        /// Its address on the bus.
        id: u8,
        /// The position that it reports with the joint at zero.
        zero_tick: u16,
        /// Whether its ticks fall as the angle rises.
        #[serde(default)]
        reversed: bool,
        /// The model number that it must report.
        #[serde(default = "sts3215")]
        model: u16,
    },
    /// A hobby servo on one of a board's pulse outputs. It reports nothing.
    Pwm {
        /// The output, counted from zero.
        channel: u8,
        /// The pulse that puts the joint at zero, in microseconds.
        zero_pulse_us: u16,
        /// How much longer the pulse is for each radian. Negative if it gets shorter.
        microseconds_per_radian: f64,
        /// Where the joint is taken to be while it is off, and so where arming sends it, in radians.
        rest: f64,
    },
}

fn full_torque() -> f64 {
    1.0
}

fn default_tracking_error() -> f64 {
    f64::from(SafetyLimits::new(Default::default()).max_tracking_error) / 1e6
}

fn default_temperature() -> f64 {
    SafetyLimits::new(Default::default()).max_temperature.into()
}

fn sts3215() -> u16 {
    FeetechServo::sts3215(0, 0).model
}

impl Actuator {
    /// An STS3215 whose ticks rise with the joint's angle.
    pub fn sts3215(id: u8, zero_tick: u16) -> Self {
        Self::Feetech { id, zero_tick, reversed: false, model: sts3215() }
    }
}

impl Servo {
    /// With the limits that a robot file has when it gives none.
    pub fn new(joint: impl Into<String>, actuator: Actuator) -> Self {
        Self {
            joint: joint.into(),
            actuator,
            metres_per_radian: None,
            max_torque: full_torque(),
            max_tracking_error: default_tracking_error(),
            max_temperature: default_temperature(),
            voltage: None,
            relax_last: false,
            zero_error: None,
            sweep: None,
            mechanics: None,
            response: None,
            p_gain: None,
        }
    }

    fn provision(&self, joint: &Joint, controller: ControllerKind) -> Result<JointProvision, String> {
        for (key, value, least, most) in [
            ("metres_per_radian", self.metres_per_radian.unwrap_or(1.0), 1e-5, 10.0),
            ("max_torque", self.max_torque, 0.001, 1.0),
            ("max_tracking_error", self.max_tracking_error, 0.001, 10.0),
            ("max_temperature", self.max_temperature, 1.0, 255.0),
            ("zero_error", self.zero_error.unwrap_or(0.0), 0.0, 0.75),
        ] {
            require!((least..=most).contains(&value), "{key} is {value}, and must be between {least} and {most}");
        }
        self.sweep.iter().try_for_each(Sweep::check)?;
        self.mechanics.iter().try_for_each(Mechanics::check)?;
        self.response.iter().try_for_each(Response::check)?;
        let mut limits = SafetyLimits::new(joint.limits());
        limits.max_torque = (self.max_torque * f64::from(FULL_TORQUE)).round() as u16;
        limits.max_tracking_error = to_microradians(self.max_tracking_error).unsigned_abs();
        limits.max_temperature = self.max_temperature as u8;
        if let Some(volts @ [low, high]) = self.voltage {
            let is_valid = 0.0 <= low && low < high && high <= MAX_VOLTS;
            require!(is_valid, "voltage is [{low}, {high}], which must rise and lie between 0 and {MAX_VOLTS} volts");
            [limits.min_voltage, limits.max_voltage] = volts.map(|volts| (volts * 1e3).round() as u16);
        }

        let actuator = match self.actuator {
            Actuator::Feetech { id, zero_tick, reversed, model } => {
                require!(zero_tick <= MAX_TICK, "zero_tick is {zero_tick}, and must be at most {MAX_TICK}");
                let mut servo = FeetechServo::sts3215(id, zero_tick);
                (servo.reversed, servo.model) = (reversed, model);
                saccade_protocol::Actuator::Feetech(servo)
            }
            Actuator::Pwm { channel, zero_pulse_us, microseconds_per_radian, rest } => {
                require!(controller == ControllerKind::Board, "a PWM servo needs a board, and link.controller is none");
                let nanoseconds_per_radian = (microseconds_per_radian * 1e3).round() as i32;
                let servo = PwmServo { channel, zero_pulse_us, nanoseconds_per_radian, rest: to_microradians(rest) };
                saccade_protocol::Actuator::Pwm(servo)
            }
        };
        let mut provision = JointProvision::new(actuator, limits);
        provision.relax_last = self.relax_last;
        Ok(provision)
    }
}

impl Robot {
    /// Its actuators and hard limits as a controller stores them, or what is wrong with [`Robot::servos`].
    pub fn provision(&self) -> Result<Provision, String> {
        let Self { joints, servos, link, .. } = self;
        let names = || joints.iter().map(|joint| &joint.name);
        if let Some(Servo { joint, .. }) = servos.iter().find(|servo| names().all(|name| name != &servo.joint)) {
            return Err(format!("a servo drives `{joint}`, which is not a joint ({})", suggest(joint, names())));
        }
        if let Some(joint) = repeated(servos.iter().map(|servo| &servo.joint)) {
            return Err(format!("two servos drive `{joint}`"));
        }
        let of_joint = |joint: &Joint, cause: &dyn std::fmt::Display| format!("the servo of `{}`: {cause}", joint.name);
        let provision_joint = |joint: &Joint| match self.servo(&joint.name) {
            Some(servo) => servo.provision(joint, link.controller).map_err(|cause| of_joint(joint, &cause)),
            None => Err(format!("joint `{}` has no entry in `servos`", joint.name)),
        };
        let provisions = joints.iter().map(provision_joint).collect::<Result<Vec<_>, _>>()?;
        let explain = |error: ProvisionError| match error.joint() {
            Some(index) => of_joint(&joints[index], &error),
            None => error.to_string(),
        };
        let mut provision = Provision::new(&provisions).map_err(explain)?;
        provision.bus_baud = if link.controller == ControllerKind::None { link.baud } else { link.bus_baud };
        provision.check().map(|()| provision).map_err(explain)
    }
}
