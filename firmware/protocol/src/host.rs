//! What the host sends.

use core::ops::RangeInclusive;

use crate::wire::{messages, records};
use crate::{BlockPart, ControlMode, McuTime, PerJoint, SafetyLimits};

/// The setpoint lifetimes that a controller accepts, in milliseconds.
pub const EXPIRY_MS: RangeInclusive<u16> = 100..=250;

messages! {
    /// A message from the host. Kinds run from `0x01` to `0x7f`.
    pub enum HostMessage {
        /// Opens a link. Valid with any version and link id.
        Hello(hello: Hello) = 0x01,
        /// Latches an emergency stop. Valid with any version, link id and sequence number.
        Stop = 0x02,
        /// Asks for the controller's time. The answer names this frame's sequence number.
        Ping = 0x03,
        /// Where the joints should go.
        Setpoint(setpoint: Setpoint) = 0x04,
        /// From Disarmed to Active.
        Arm(activation: Activation) = 0x05,
        /// From Hold to Active.
        Resume(activation: Activation) = 0x06,
        /// Releases a latch, if [`Status::changes`](crate::Status::changes) still has this value.
        Clear(expected_changes: u32) = 0x07,
        /// From Active to Hold.
        Pause = 0x08,
        /// Ramps the torque down.
        Disarm = 0x09,
        /// Asks for the limits of the joint with this index.
        ReadLimits(joint: u8) = 0x0a,
        /// Narrows a joint's limits, from this link's next Arm or Resume.
        Tighten(tighten: Tighten) = 0x0b,
        /// Asks for the recorded events, starting at this event number.
        ReadEvents(first: u32) = 0x0c,
        /// Part of a new block, which replaces whatever was staged from its offset on.
        StageBlock(part: BlockPart) = 0x0d,
        /// Stores the staged block, which must have this length, and puts it in force. Only while Disarmed.
        StoreBlock(length: u16) = 0x0e,
        /// Asks for the stored block from this offset.
        ReadBlock(offset: u16) = 0x0f,
        /// Asks what the servos are.
        ReadServos = 0x10,
        /// Asks what the servos are set to.
        ReadServoSettings = 0x11,
    }
}

records! {
    /// The start of a handshake.
    #[derive(Copy)]
    pub struct Hello {
        /// New for each connection. Repeating it repeats the answer and keeps the link.
        pub nonce: u64,
    }

    /// What the host believes when it asks for motion. The controller refuses if any of it is untrue.
    #[derive(Copy)]
    pub struct Activation {
        /// The [`Status::changes`](crate::Status::changes) that the host last saw, so that a late copy does nothing.
        pub expected_changes: u32,
        /// How long a setpoint lasts after its basis, within [`EXPIRY_MS`].
        pub expiry_ms: u16,
        /// The host's [`SCHEMA_HASH`](crate::SCHEMA_HASH).
        pub schema_hash: u32,
        /// How many joints the host will command.
        pub joint_count: u8,
        /// The [`limits_hash`](crate::limits_hash) of the hard limits.
        pub limits_hash: u32,
        /// Identifies the calibration that gives positions their meaning.
        pub calibration_hash: u32,
    }

    /// Absolute targets for every joint. A lost one is replaced by the next, never resent.
    pub struct Setpoint {
        /// The time of the telemetry that it was computed from. Its expiry counts from here.
        pub basis: McuTime,
        /// One for each joint.
        pub targets: PerJoint<JointTarget>,
    }

    /// One joint's part of a setpoint.
    #[derive(Copy)]
    pub struct JointTarget {
        /// What `value` means.
        pub mode: ControlMode,
        /// In the units of `mode`.
        pub value: i32,
    }

    /// Limits that the host wants for one joint.
    #[derive(Copy)]
    pub struct Tighten {
        /// The joint's index.
        pub joint: u8,
        /// Must lie within the hard limits.
        pub limits: SafetyLimits,
    }
}
