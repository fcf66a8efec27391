//! Messages and framing between the host and the robot's microcontroller, called the controller here.
//!
//! Positions are microradians and times are microseconds, as integers, so NaN cannot cross the wire. A released message
//! never changes: the protocol grows by new message kinds and new codes, which older peers skip or report as unknown.
//! `docs/protocol.md` gives the bytes.
//!
//! ```
//! use saccade_protocol::{Decoder, Frame, HostMessage, MAX_FRAME_BYTES};
//!
//! let sent = Frame::new(7, 1, HostMessage::Pause);
//! let mut buffer = [0; MAX_FRAME_BYTES];
//! let mut decoder = Decoder::default();
//! let received = sent.encode(&mut buffer).iter().find_map(|&byte| decoder.push(byte));
//! assert_eq!(received, Some(Ok(sent)));
//! ```

#![no_std]

mod block;
mod codes;
mod controller;
mod frame;
mod host;
mod limits;
mod provision;
mod telemetry;
mod time;
mod wire;

pub use block::{BLOCK_PART_BYTES, BlockError, BlockPart, MAX_BLOCK_BYTES};
pub use codes::{Cause, Clamped, ControlMode, Reason, ResetCause, SensorKind, ServoFaults, State};
pub use controller::{
    ControllerMessage, Event, Events, LimitsReport, Pong, Refusal, ServoIdentity, ServoSettings, Servos, UnknownLink,
    Unsupported, Welcome,
};
pub use frame::{Decoder, Frame, FrameError, MAX_FRAME_BYTES, Message, is_newer};
pub use host::{Activation, EXPIRY_MS, Hello, HostMessage, JointTarget, Setpoint, Tighten};
pub use limits::{FULL_TORQUE, JointLimits, MAX_JOINTS, PerJoint, SafetyLimits, limits_hash};
pub use provision::{Actuator, FeetechServo, JointProvision, MAX_SERVO_ID, Provision, ProvisionError, PwmServo};
pub use telemetry::{
    Health, JointTelemetry, MAX_SENSOR_CHANNELS, SensorChannel, Sensors, ServoHealth, Status, Telemetry,
};
pub use time::McuTime;

use wire::{Wire, mix};

/// The protocol version in every frame's header.
pub const VERSION: u8 = 1;

/// A hash of the field names, order and types of the messages that arm and move a robot.
///
/// It exposes a modified build that still claims [`VERSION`]. The list is closed: new messages and new codes stay out
/// of it, so that they do not lock out released peers.
pub const SCHEMA_HASH: u32 = mix(mix(mix(Activation::LAYOUT, Setpoint::LAYOUT), Tighten::LAYOUT), Telemetry::LAYOUT);
