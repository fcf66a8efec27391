//! What the controller reports without being asked.

use crate::wire::{Fixed, records};
use crate::{Cause, Clamped, ControlMode, McuTime, PerJoint, SensorKind, ServoFaults, State};

/// The most channels in one [`Sensors`] message.
pub const MAX_SENSOR_CHANNELS: usize = 8;

records! {
    /// The robot at one control tick.
    pub struct Telemetry {
        /// The time of the tick. A setpoint computed from this message echoes it.
        pub time: McuTime,
        /// The newest host sequence number that the tick took into account.
        pub acknowledged: u32,
        /// The supervisor's state.
        pub status: Status,
        /// One for each joint.
        pub joints: PerJoint<JointTelemetry>,
    }

    /// The supervisor's state, and how it came about.
    #[derive(Copy)]
    pub struct Status {
        /// What it is doing.
        pub state: State,
        /// Why. While a latch is set this stays the first cause.
        pub cause: Cause,
        /// The joint that `cause` concerns, if one does.
        pub joint: Option<u8>,
        /// Counts state changes and every stop, with wrap-around.
        pub changes: u32,
        /// Whether any servo may have torque. It stays set until the ramp ends, even if every servo has cut out.
        pub powered: bool,
    }

    /// One joint at one control tick.
    #[derive(Copy)]
    pub struct JointTelemetry {
        /// The newest measured position, in microradians. Zero until the servo has answered.
        #[serde(with = "postcard::fixint::le")]
        pub position: i32 as Fixed<i32>,
        /// The newest measured velocity, in milliradians per second. Zero if the servo reports none.
        #[serde(with = "postcard::fixint::le")]
        pub velocity: i16 as Fixed<i16>,
        /// The target given to the servo, after the limiter, in the units of `mode`.
        #[serde(with = "postcard::fixint::le")]
        pub target: i32 as Fixed<i32>,
        /// What `target` means.
        pub mode: ControlMode,
        /// The limits that applied since the previous telemetry message.
        pub clamped: Clamped,
    }

    /// Sensors other than the joints, at one control tick.
    pub struct Sensors {
        /// The same as in the telemetry message that this one follows.
        pub time: McuTime,
        /// In the order that the board gives them.
        pub channels: heapless::Vec<SensorChannel, MAX_SENSOR_CHANNELS>,
    }

    /// One sensor's reading.
    pub struct SensorChannel {
        /// What is measured, and in which units.
        pub kind: SensorKind,
        /// Tells sensors of one kind apart.
        pub index: u8,
        /// The components of the reading.
        pub values: heapless::Vec<i32, 4>,
    }

    /// The slowly changing part of the robot's condition. Counters run from the controller's start, with wrap-around.
    pub struct Health {
        /// The time of the tick.
        pub time: McuTime,
        /// Frames that were damaged or could not be decoded.
        pub bad_frames: u32,
        /// Whole frames that were duplicated, reordered or from another link.
        pub ignored_frames: u32,
        /// Gaps in the host's sequence numbers, so damaged frames count here too.
        pub lost_frames: u32,
        /// Setpoints that were expired, from the future or of the wrong shape.
        pub rejected_setpoints: u32,
        /// One for each joint.
        pub servos: PerJoint<ServoHealth>,
    }

    /// One servo's condition.
    #[derive(Copy)]
    pub struct ServoHealth {
        /// Whether it answers polls. If not, the rest is what it last said.
        pub answering: bool,
        /// Polls that it did not answer.
        #[serde(with = "postcard::fixint::le")]
        pub missed_polls: u16 as Fixed<u16>,
        /// What it says is wrong.
        pub faults: ServoFaults,
        /// In degrees Celsius, if it has a sensor.
        pub temperature: Option<u8>,
        /// In millivolts, if it has a sensor.
        pub voltage: Option<u16>,
        /// Signed effort, in percent of its torque, if it has a sensor.
        pub load: Option<i8>,
    }
}
