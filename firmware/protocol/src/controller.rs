//! What the controller sends.

use crate::wire::{Fixed, messages, records};
use crate::{BlockPart, Cause, Health, McuTime, PerJoint, Reason, ResetCause, SafetyLimits, Sensors, State, Telemetry};

messages! {
    /// A message from the controller. Kinds run from `0x81` to `0xff`, so a line that echoes cannot forge a command.
    pub enum ControllerMessage {
        /// The answer to Hello. Valid with any version. The new link id is in the frame's header.
        Welcome(welcome: Welcome) = 0x81,
        /// The answer to a frame from a link that is not the current one. The header repeats that frame's link id.
        UnknownLink(unknown: UnknownLink) = 0x82,
        /// The answer to Ping.
        Pong(pong: Pong) = 0x83,
        /// State and joints: every 10 ms, and when the state changes.
        Telemetry(telemetry: Telemetry) = 0x84,
        /// Follows each telemetry message if the robot has other sensors.
        Sensors(sensors: Sensors) = 0x85,
        /// Servo health and link counters: every 100 ms.
        Health(health: Health) = 0x86,
        /// A request was refused. One that was granted shows in telemetry.
        Refusal(refusal: Refusal) = 0x87,
        /// The answer to ReadLimits, and to a Tighten that was granted.
        Limits(report: LimitsReport) = 0x88,
        /// The answer to ReadEvents.
        Events(events: Events) = 0x89,
        /// The answer to a kind of message that this firmware does not know.
        Unsupported(unsupported: Unsupported) = 0x8a,
        /// The answer to StageBlock: how many bytes are now staged.
        BlockStaged(length: u16) = 0x8b,
        /// The answer to a StoreBlock that was granted: the calibration hash now in force.
        BlockStored(calibration_hash: u32) = 0x8c,
        /// The answer to ReadBlock. It is empty beyond the block's end, and if there is no block.
        Block(part: BlockPart) = 0x8d,
        /// The answer to ReadServos.
        Servos(servos: Servos) = 0x8e,
        /// The answer to ReadServoSettings: for each joint, none if its servo has not answered, or cannot.
        ServoSettings(joints: PerJoint<Option<ServoSettings>>) = 0x8f,
    }
}

records! {
    /// Who the controller is.
    #[derive(Copy)]
    pub struct Welcome {
        /// From the Hello being answered.
        pub nonce: u64,
        /// The controller's [`SCHEMA_HASH`](crate::SCHEMA_HASH).
        pub schema_hash: u32,
        /// Identifies the firmware build. It is not compared.
        pub build_id: u32,
        /// Different after every restart.
        pub boot_id: u32,
        /// Why it last started.
        pub reset_cause: ResetCause,
        /// How many joints it drives.
        pub joint_count: u8,
        /// The [`limits_hash`](crate::limits_hash) of its hard limits.
        pub limits_hash: u32,
        /// Identifies the calibration that gives positions their meaning.
        pub calibration_hash: u32,
    }

    /// Lets a host that lost its link tell a restart from another host's Hello.
    #[derive(Copy)]
    pub struct UnknownLink {
        /// As in [`Welcome`].
        pub boot_id: u32,
        /// As in [`Welcome`].
        pub reset_cause: ResetCause,
    }

    /// A reading of the controller's clock.
    #[derive(Copy)]
    pub struct Pong {
        /// The ping's sequence number.
        pub request: u32,
        /// When the ping arrived.
        pub time: McuTime,
    }

    /// Why a request was not carried out.
    #[derive(Copy)]
    pub struct Refusal {
        /// The request's sequence number.
        pub request: u32,
        /// The first check that failed.
        pub reason: Reason,
        /// The joint at fault, if one is.
        pub joint: Option<u8>,
        /// The value that failed the check, in the wire's units. Zero where the reason has none.
        pub found: i64,
        /// The value or bound that the controller holds it to.
        pub allowed: i64,
    }

    /// One joint's limits.
    #[derive(Copy)]
    pub struct LimitsReport {
        /// The joint's index.
        pub joint: u8,
        /// What the controller was configured with.
        pub hard: SafetyLimits,
        /// What this link's next Arm or Resume will put in force.
        pub tightened: SafetyLimits,
    }

    /// A page of the controller's event ring. Events are numbered from its start.
    pub struct Events {
        /// The number of the first one here: higher than asked for if older ones were overwritten.
        pub first: u32,
        /// The number that the next new event will get.
        pub end: u32,
        /// Oldest first.
        pub events: heapless::Vec<Event, 8>,
    }

    /// Something that the supervisor did or noticed.
    #[derive(Copy)]
    pub struct Event {
        /// When.
        pub time: McuTime,
        /// What.
        pub cause: Cause,
        /// The state afterwards.
        pub state: State,
        /// The joint concerned, if one is.
        pub joint: Option<u8>,
        /// The measurement behind it, in the wire's units. Zero where the cause has none.
        pub value: i64,
    }

    /// What the servos are.
    pub struct Servos {
        /// None for a servo that has not answered, or cannot.
        pub joints: PerJoint<Option<ServoIdentity>>,
    }

    /// What a servo says of itself.
    #[derive(Copy)]
    pub struct ServoIdentity {
        /// Its maker's number for the model.
        pub model: u16,
        /// The first part of its firmware's version.
        pub firmware_major: u8,
        /// The second part.
        pub firmware_minor: u8,
        /// Its maker's number for the operating mode.
        pub mode: u8,
        /// The lowest supply that it accepts, in millivolts.
        pub min_voltage: u16,
        /// The highest supply that it accepts, in millivolts.
        pub max_voltage: u16,
    }

    /// What a Feetech servo keeps in its EEPROM that decides where and how it moves.
    #[derive(Copy)]
    pub struct ServoSettings {
        /// The ticks that it takes from its encoder's reading.
        pub homing_offset: i16,
        /// Its position loop's proportional gain.
        pub p_gain: u8,
        /// Its Phase register.
        pub phase: u8,
        /// How fast it can speed up, in microradians per second squared. Zero if it has no limit, or did not say.
        #[serde(with = "postcard::fixint::le")]
        pub max_acceleration: u32 as Fixed<u32>,
    }

    /// Tells a newer host not to wait for an answer.
    #[derive(Copy)]
    pub struct Unsupported {
        /// The kind byte that was not understood.
        pub kind: u8,
    }
}
