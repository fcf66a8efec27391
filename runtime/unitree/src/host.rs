//! What passes between the control loop and the supervisor. Both ends are one program, so it has no version.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{MOTORS, Remote, SportMode};

/// What the supervisor enforces.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Of each motor's target, in radians.
    pub ranges: [[f32; 2]; MOTORS],
    /// Of each motor, as a fraction of [`crate::MAX_TORQUE`].
    pub max_torque: [f32; MOTORS],
    /// The greatest kp and kd.
    pub max_gains: [f32; 2],
    /// From upright, in radians.
    pub max_tilt: f32,
    /// In degrees Celsius.
    pub max_temperature: f32,
    /// In percent.
    pub min_battery: f32,
    /// How long the remote may be silent. None if there need be none.
    pub remote_timeout: Option<Duration>,
}

/// One motor's share of a policy's action. See [`crate::MotorCmd`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the formula defines them")]
pub struct MotorTarget {
    pub q: f32,
    pub dq: f32,
    pub tau: f32,
    pub kp: f32,
    pub kd: f32,
}

/// What the control loop wants. One that does not suit the present [`Mode`] does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wish {
    /// Take the motors over from the robot's own controller, and be passive.
    Arm,
    /// Stand up into this pose.
    Stand([f32; MOTORS]),
    /// Follow these targets.
    Policy([MotorTarget; MOTORS]),
    /// Lie down, and then be passive.
    LieDown,
    /// Be passive at once, and for good.
    Damp,
}

/// A wish, which holds for [`crate::TIMEOUT`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The [`Telemetry::captured`] that it was made from. It expires with that reading.
    pub basis: Duration,
    /// What is wanted.
    pub wish: Wish,
}

/// The supervisor's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// It sends nothing, and the motors are not its own yet.
    #[default]
    Listening,
    /// The motors only damp.
    Passive,
    /// From where it is, to a crouch, and up.
    StandingUp,
    /// It holds a pose, and does not balance.
    Standing,
    /// It follows a policy's targets.
    Policy,
    /// To a crouch.
    LyingDown,
}

impl Mode {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Listening => "disarmed",
            Self::Passive => "passive",
            Self::StandingUp => "standing up",
            Self::Standing => "standing",
            Self::Policy => "policy",
            Self::LyingDown => "lying down",
        }
    }
}

/// Why the robot is damped, or would not be armed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Fault {
    Tilt(f32),
    StaleState,
    LateAction,
    NonFiniteAction,
    Hot { motor: u8, degrees: u8 },
    LowBattery(u8),
    RemoteLost,
    StopKey,
    OtherWriter,
    HostLost,
    Requested,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Tilt(radians) => write!(out, "the robot is tilted by {:.0}°", radians.to_degrees()),
            Self::StaleState => out.write_str("the robot's state stopped coming, or stands still"),
            Self::LateAction => out.write_str("the control loop's action was late"),
            Self::NonFiniteAction => out.write_str("an action was not a finite number"),
            Self::Hot { motor, degrees } => {
                let (leg, joint) = (usize::from(motor) / 3 % 4, usize::from(motor) % 3);
                write!(
                    out,
                    "the {} {} motor is at {degrees} °C",
                    ["FR", "FL", "RR", "RL"][leg],
                    ["hip", "thigh", "calf"][joint]
                )
            }
            Self::LowBattery(percent) => write!(out, "the battery is at {percent}%"),
            Self::RemoteLost => out.write_str("the remote is off, or out of range"),
            Self::StopKey => out.write_str("L2 + B was pressed on the remote"),
            Self::OtherWriter => out.write_str("another program is sending commands on rt/lowcmd"),
            Self::HostLost => out.write_str("the control loop has ended"),
            Self::Requested => out.write_str("the control loop asked for damping"),
        }
    }
}

/// One motor's reading, and what it is being told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Motor {
    /// In radians.
    pub position: f32,
    /// In radians per second.
    pub velocity: f32,
    /// In N·m.
    pub torque: f32,
    /// In degrees Celsius.
    pub temperature: u8,
    /// The position that is being sent, or else the measured one.
    pub target: f32,
    /// Whether the range or the torque limit changed that.
    pub is_clamped: bool,
}

/// What the supervisor reports at each of its ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Telemetry {
    /// When the newest state came, by the supervisor's clock. None until one has.
    pub captured: Option<Duration>,
    /// Its state.
    pub mode: Mode,
    /// Once armed this is the first, and it stays. Before then it is what stands in the way now.
    pub fault: Option<Fault>,
    /// The robot's own controller.
    pub sport_mode: SportMode,
    /// In the robot's order.
    pub motors: [Motor; MOTORS],
    /// The base in the world, as w, x, y, z.
    pub orientation: [f32; 4],
    /// In the base's frame.
    pub angular_velocity: [f32; 3],
    /// FR, FL, RR and RL.
    pub foot_force: [i16; 4],
    /// In percent.
    pub battery: u8,
    /// The supply.
    pub volts: f32,
    /// None while it is off.
    pub remote: Option<Remote>,
    /// How many states had a wrong CRC, or a number that was not finite.
    pub damaged_states: u64,
}
