//! What a controller must be told of its robot: actuators, calibration and hard limits.

use core::fmt;
use core::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{JointLimits, MAX_JOINTS, PerJoint, SafetyLimits};

/// Slower buses cannot poll 16 servos well within the time after which one counts as silent.
const BUS_BAUD: RangeInclusive<u32> = 250_000..=1_000_000;
/// The highest id that a servo on the bus can have.
pub const MAX_SERVO_ID: u8 = 252;
const TICKS_PER_TURN: i64 = 4096;
const MICRORADIANS_PER_TURN: i64 = 6_283_185;
/// No hobby servo accepts a pulse outside these lengths, in microseconds.
const PULSE_US: RangeInclusive<i64> = 400..=2600;

/// One robot, as its controller stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provision {
    /// The servo bus's bits per second, from 250,000 to 1,000,000.
    pub bus_baud: u32,
    /// In the order that setpoints and telemetry use.
    pub joints: PerJoint<JointProvision>,
}

/// One joint of a [`Provision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JointProvision {
    /// What drives it.
    pub actuator: Actuator,
    /// The hard limits, which a host can tighten but not widen.
    pub limits: SafetyLimits,
    /// Keeps its torque until the other joints have nearly lost theirs, as a gripper should.
    pub relax_last: bool,
}

/// What drives a joint, with its calibration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Actuator {
    /// A servo on the bus.
    Feetech(FeetechServo),
    /// A servo on one of the board's pulse outputs.
    Pwm(PwmServo),
}

/// A Feetech STS bus servo, with 4096 ticks to the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FeetechServo {
    /// Its address on the bus, up to 252.
    pub id: u8,
    /// The model number that it must report.
    pub model: u16,
    /// The position that it reports with the joint at zero.
    pub zero_tick: u16,
    /// Whether its ticks fall as the joint's angle rises.
    pub reversed: bool,
}

/// A hobby servo, which takes a pulse every 20 ms and reports nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PwmServo {
    /// The board's output, counted from zero.
    pub channel: u8,
    /// The pulse that puts the joint at zero, in microseconds.
    pub zero_pulse_us: u16,
    /// How much longer the pulse is for each radian, in nanoseconds. Negative if it gets shorter.
    pub nanoseconds_per_radian: i32,
    /// Where the joint is taken to be while it is off, and so where arming sends it, in microradians.
    pub rest: i32,
}

impl Provision {
    /// Checks the joints. The bus runs at 1,000,000 baud.
    pub fn new(joints: &[JointProvision]) -> Result<Self, ProvisionError> {
        let joints = PerJoint::from_slice(joints).map_err(|_| ProvisionError::JointCount(joints.len()))?;
        let provision = Self { bus_baud: *BUS_BAUD.end(), joints };
        provision.check().map(|()| provision)
    }

    /// Whether a controller can work with it.
    pub fn check(&self) -> Result<(), ProvisionError> {
        if self.joints.is_empty() {
            return Err(ProvisionError::JointCount(0));
        }
        if !BUS_BAUD.contains(&self.bus_baud) {
            return Err(ProvisionError::Baud(self.bus_baud));
        }
        for (index, joint) in self.joints.iter().enumerate() {
            let error = if !joint.limits.is_usable() {
                ProvisionError::UnusableLimits
            } else if matches!(joint.actuator, Actuator::Feetech(servo) if servo.id > MAX_SERVO_ID) {
                ProvisionError::ServoId
            } else if self.joints.iter().take(index).any(|earlier| earlier.actuator.is_same_as(&joint.actuator)) {
                ProvisionError::SharedActuator
            } else if !joint.actuator.covers(&joint.limits.motion) {
                ProvisionError::BeyondTravel
            } else if matches!(joint.actuator, Actuator::Pwm(servo) if !servo.rests_within(&joint.limits.motion)) {
                ProvisionError::RestOutOfRange
            } else {
                continue;
            };
            return Err(error(index));
        }
        Ok(())
    }
}

impl JointProvision {
    /// A joint that relaxes with the rest.
    pub const fn new(actuator: Actuator, limits: SafetyLimits) -> Self {
        Self { actuator, limits, relax_last: false }
    }
}

impl Actuator {
    fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Feetech(one), Self::Feetech(other)) => one.id == other.id,
            (Self::Pwm(one), Self::Pwm(other)) => one.channel == other.channel,
            _ => false,
        }
    }

    fn covers(&self, motion: &JointLimits) -> bool {
        [motion.min, motion.max].into_iter().all(|angle| match self {
            Self::Feetech(servo) => (0..TICKS_PER_TURN).contains(&servo.unbounded_tick(angle)),
            Self::Pwm(servo) => servo.nanoseconds_per_radian != 0 && PULSE_US.contains(&servo.unbounded_pulse(angle)),
        })
    }
}

impl FeetechServo {
    /// An STS3215, model 777, whose ticks rise with the joint's angle.
    pub const fn sts3215(id: u8, zero_tick: u16) -> Self {
        Self { id, model: 777, zero_tick, reversed: false }
    }

    /// The joint's angle, in microradians, when the servo reports `tick`.
    pub fn angle(&self, tick: i16) -> i32 {
        let ticks = (i64::from(tick) - i64::from(self.zero_tick)) * self.direction();
        divide_rounding(ticks * MICRORADIANS_PER_TURN, TICKS_PER_TURN) as i32
    }

    /// The tick nearest to `angle`, in microradians, within the servo's one turn.
    pub fn tick(&self, angle: i32) -> i16 {
        self.unbounded_tick(angle).clamp(0, TICKS_PER_TURN - 1) as i16
    }

    fn unbounded_tick(&self, angle: i32) -> i64 {
        let ticks = divide_rounding(i64::from(angle) * TICKS_PER_TURN, MICRORADIANS_PER_TURN);
        i64::from(self.zero_tick) + ticks * self.direction()
    }

    fn direction(&self) -> i64 {
        if self.reversed { -1 } else { 1 }
    }
}

impl PwmServo {
    /// The pulse for `angle`, in microradians, within 400 to 2600 microseconds.
    pub fn pulse_us(&self, angle: i32) -> u16 {
        self.unbounded_pulse(angle).clamp(*PULSE_US.start(), *PULSE_US.end()) as u16
    }

    fn unbounded_pulse(&self, angle: i32) -> i64 {
        let femtoseconds = i64::from(angle) * i64::from(self.nanoseconds_per_radian);
        i64::from(self.zero_pulse_us) + divide_rounding(femtoseconds, 1_000_000_000)
    }

    fn rests_within(&self, motion: &JointLimits) -> bool {
        (motion.min..=motion.max).contains(&self.rest)
    }
}

fn divide_rounding(value: i64, divisor: i64) -> i64 {
    (value + divisor / 2).div_euclid(divisor)
}

/// Why a controller cannot work with a [`Provision`]. Most variants hold the index of the joint at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProvisionError {
    /// This many joints is none, or too many.
    JointCount(usize),
    /// The bus cannot run at this rate.
    Baud(u32),
    /// The joint could not work under its limits.
    UnusableLimits(usize),
    /// The joint's servo has an id that the bus reserves.
    ServoId(usize),
    /// An earlier joint has the same servo id or output.
    SharedActuator(usize),
    /// The joint's range does not fit its servo's travel.
    BeyondTravel(usize),
    /// The joint's rest pose is outside its range.
    RestOutOfRange(usize),
}

impl ProvisionError {
    /// The index of the joint at fault, if one is. The error's text leaves it out, so that a caller can name it.
    pub fn joint(&self) -> Option<usize> {
        match *self {
            Self::JointCount(_) | Self::Baud(_) => None,
            Self::UnusableLimits(joint)
            | Self::ServoId(joint)
            | Self::SharedActuator(joint)
            | Self::BeyondTravel(joint)
            | Self::RestOutOfRange(joint) => Some(joint),
        }
    }
}

impl fmt::Display for ProvisionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JointCount(count) => write!(f, "a controller drives 1 to {MAX_JOINTS} joints, not {count}"),
            Self::Baud(baud) => {
                write!(f, "the servo bus runs at {} to {} baud, not {baud}", BUS_BAUD.start(), BUS_BAUD.end())
            }
            Self::UnusableLimits(_) => f.write_str(
                "a joint's position and voltage ranges must not be empty, its speed and acceleration must be above \
                 zero, and its torque must be 1 to 1000 thousandths",
            ),
            Self::ServoId(_) => write!(f, "servo ids run from 0 to {MAX_SERVO_ID}"),
            Self::SharedActuator(_) => f.write_str("two joints have the same servo id or PWM channel"),
            Self::BeyondTravel(_) => f.write_str(
                "a joint's range must fit its servo's travel, which is ticks 0 to 4095 or pulses of 400 to 2600 µs; \
                 correct its zero or narrow its range",
            ),
            Self::RestOutOfRange(_) => f.write_str("a PWM servo's rest pose must be within its joint's range"),
        }
    }
}

impl core::error::Error for ProvisionError {}
