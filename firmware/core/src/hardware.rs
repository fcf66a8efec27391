//! What the board tells the supervisor at each tick, and what it is told to do.

use saccade_protocol::{MAX_JOINTS, MAX_SENSOR_CHANNELS, PerJoint, SensorChannel, ServoFaults};

/// What the board has learned since the previous tick.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sensed {
    /// By joint index. Entries beyond the configured joints are ignored.
    pub joints: [Poll; MAX_JOINTS],
    /// By joint index: replies that were lost and asked for again. They are counted, but are no step towards a fault.
    pub lost_replies: [u8; MAX_JOINTS],
    /// Whether the stop button's normally closed loop is open: pressed, or with its wire cut.
    pub stop_button: bool,
    /// Other sensors, passed on to the host.
    pub channels: heapless::Vec<SensorChannel, MAX_SENSOR_CHANNELS>,
}

/// The result of asking one servo for its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Poll {
    /// No poll finished since the previous tick. A bus may be slower than the tick.
    #[default]
    Skipped,
    /// It was asked and gave no valid answer.
    Missed,
    /// It answered.
    Answered(Reading),
}

/// A servo's answer. What it cannot measure stays `None` and is not checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// In microradians.
    pub position: i32,
    /// In microradians per second.
    pub velocity: i32,
    /// Whether its torque is on. A servo found powered after a restart is held, so that the arm does not drop.
    pub powered: bool,
    /// Where it is pulling to, in microradians, if it says. One that is found powered is held there.
    pub goal: Option<i32>,
    /// Whether it has lost its torque unasked. That is a fault at once, and the joint stays off.
    pub cut_out: bool,
    /// What it says is wrong.
    pub faults: ServoFaults,
    /// In degrees Celsius.
    pub temperature: Option<u8>,
    /// In millivolts.
    pub voltage: Option<u16>,
    /// Effort, in percent of its torque. Its sign may follow the joint's direction, or oppose it.
    pub load: Option<i8>,
}

impl Reading {
    /// An unpowered, healthy servo at rest at `position`.
    pub fn at(position: i32) -> Self {
        Self { position, ..Self::default() }
    }
}

/// What the servos must do until the next tick.
///
/// Write nothing to a servo before its first answer, as it may be holding the arm up. After that, it must have its
/// limit and this goal before its torque comes on, so that a goal left in it from earlier is never acted on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drive {
    /// One for each configured joint.
    pub joints: PerJoint<JointDrive>,
}

/// One servo's part of a [`Drive`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JointDrive {
    /// In microradians. While the torque is off it follows the measured position.
    pub goal: i32,
    /// The torque limit, in thousandths of the servo's torque. Zero switches it off.
    pub torque: u16,
}
