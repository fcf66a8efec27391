//! The runs of registers that are read from a bus servo, and what their bytes mean.

use saccade_protocol::{FeetechServo, ServoFaults, ServoIdentity, ServoSettings};

use crate::Reading;
use crate::feetech::Packet;
use crate::feetech::register::{self, from_sign_magnitude};

const MICRORADIANS_PER_TICK: i32 = 1534;

const FAULT_BITS: [(u8, ServoFaults); 5] = [
    (register::FAULT_VOLTAGE, ServoFaults::VOLTAGE),
    (register::FAULT_ENCODER, ServoFaults::ENCODER),
    (register::FAULT_OVERHEAT, ServoFaults::OVERHEAT),
    (register::FAULT_OVERCURRENT, ServoFaults::OVERCURRENT),
    (register::FAULT_OVERLOAD, ServoFaults::OVERLOAD),
];

/// A run of registers to read. Only its length tells which of them a reply holds, so the lengths must all differ.
/// The checksum catches a length that was corrupted into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Query {
    /// The torque switch, goal and torque limit, and then position, speed, load, voltage and temperature.
    State,
    /// Version, model, voltage limits, phase, gain, homing offset and mode.
    Setup,
    /// The ceiling on acceleration, and its multiplier.
    Acceleration,
}

impl Query {
    pub(super) const fn address(self) -> u8 {
        match self {
            Self::State => register::TORQUE_ENABLE,
            Self::Setup => register::FIRMWARE_VERSION,
            Self::Acceleration => register::MAX_ACCELERATION,
        }
    }

    pub(super) const fn count(self) -> u8 {
        match self {
            Self::State => 25,
            Self::Setup => 34,
            Self::Acceleration => 2,
        }
    }
}

/// What a servo keeps in its EEPROM.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub(super) faults: ServoFaults,
    pub(super) identity: ServoIdentity,
    pub(super) settings: ServoSettings,
}

/// What it has been told to do, and where it is, in ticks.
#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    pub(super) on: bool,
    pub(super) goal: i16,
    pub(super) torque_limit: u16,
    pub(super) position: i16,
}

pub(super) struct Reply<'a> {
    pub(super) query: Query,
    fault_bits: u8,
    data: &'a [u8],
}

impl<'a> Reply<'a> {
    /// None if the packet answers no query.
    pub(super) fn new(packet: &Packet<'a>) -> Option<Self> {
        let fits = |query: &Query| usize::from(query.count()) == packet.parameters.len();
        let query = [Query::State, Query::Setup, Query::Acceleration].into_iter().find(fits)?;
        Some(Self { query, fault_bits: packet.code, data: packet.parameters })
    }

    pub(super) fn faults(&self) -> ServoFaults {
        flags_where(FAULT_BITS.map(|(bit, fault)| (self.fault_bits & bit != 0, fault)))
    }

    pub(super) fn setup(&self, config: &FeetechServo, max_acceleration: u32) -> Setup {
        let (phase, mode) = (self.byte(register::PHASE), self.byte(register::MODE));
        let faults = flags_where([
            (self.word(register::MODEL) != config.model, ServoFaults::MODEL),
            (mode != 0 || phase & register::PHASE_ZERO_IS_FASTEST == 0, ServoFaults::MODE),
            (phase & register::PHASE_MULTI_TURN != 0, ServoFaults::MULTI_TURN),
        ]);
        let [firmware_major, firmware_minor] = self.word(register::FIRMWARE_VERSION).to_le_bytes();
        let identity = ServoIdentity {
            model: self.word(register::MODEL),
            firmware_major,
            firmware_minor,
            mode,
            min_voltage: self.millivolts(register::MIN_VOLTAGE),
            max_voltage: self.millivolts(register::MAX_VOLTAGE),
        };
        let homing_offset = from_sign_magnitude(self.word(register::HOMING_OFFSET), 11);
        let settings = ServoSettings { homing_offset, p_gain: self.byte(register::P_GAIN), phase, max_acceleration };
        Setup { faults, identity, settings }
    }

    pub(super) fn max_acceleration(&self) -> u32 {
        let [ceiling, multiplier] = self.word(register::MAX_ACCELERATION).to_le_bytes().map(u32::from);
        (ceiling * multiplier).saturating_mul(register::ACCELERATION_UNIT)
    }

    pub(super) fn state(&self) -> State {
        State {
            on: self.byte(register::TORQUE_ENABLE) != 0,
            goal: from_sign_magnitude(self.word(register::GOAL_POSITION), 15),
            torque_limit: self.word(register::TORQUE_LIMIT),
            position: from_sign_magnitude(self.word(register::POSITION), 15),
        }
    }

    /// A state in the joint's units and direction.
    pub(super) fn reading(&self, config: &FeetechServo, setup: &Setup) -> Reading {
        let State { on, goal, position, .. } = self.state();
        let mut faults = setup.faults;
        faults |= self.faults();
        faults |= flags_where([(!(0..4096).contains(&position), ServoFaults::ENCODER)]);
        let direction = if config.reversed { -1 } else { 1 };
        let is_fine = setup.settings.phase & register::PHASE_FINE_SPEED != 0;
        let speed_unit = if is_fine { MICRORADIANS_PER_TICK } else { 50 * MICRORADIANS_PER_TICK };
        let speed = i32::from(from_sign_magnitude(self.word(register::SPEED), 15));
        let load = i32::from(from_sign_magnitude(self.word(register::LOAD), 10));
        Reading {
            position: config.angle(position),
            velocity: (speed * direction).saturating_mul(speed_unit),
            powered: on,
            goal: Some(config.angle(goal)),
            cut_out: false,
            faults,
            temperature: Some(self.byte(register::TEMPERATURE)),
            voltage: Some(self.millivolts(register::VOLTAGE)),
            load: Some((load * direction / 10) as i8),
        }
    }

    fn byte(&self, address: u8) -> u8 {
        self.data.get(usize::from(address.wrapping_sub(self.query.address()))).copied().unwrap_or(0)
    }

    fn millivolts(&self, address: u8) -> u16 {
        u16::from(self.byte(address)) * 100
    }

    fn word(&self, address: u8) -> u16 {
        u16::from_le_bytes([self.byte(address), self.byte(address.wrapping_add(1))])
    }
}

fn flags_where<const N: usize>(flags: [(bool, ServoFaults); N]) -> ServoFaults {
    let mut all = ServoFaults::NONE;
    flags.into_iter().filter(|(set, _)| *set).for_each(|(_, flag)| all |= flag);
    all
}
