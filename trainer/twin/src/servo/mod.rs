//! One STS3215: its registers, and how it drives its joint. Only position mode is simulated.
//!
//! It follows Feetech's memory table and protocol and, where they are silent, what users have measured.

mod bus;
mod preset;
mod profile;
mod protection;
mod table;
#[cfg(test)]
pub(crate) mod tests;

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_firmware::feetech::register::*;

pub(crate) use self::bus::ServoBus;
pub use self::preset::Preset;
use self::preset::{MOTOR_CONSTANT, MOTOR_OHMS};
pub(crate) use self::preset::{Motor, SAFE_VOLTS, SUPPLY_VOLTS};
use self::profile::Profile;
use self::protection::Protection;
use self::table::*;
use crate::fault::ServoFault;

const TICKS_PER_TURN: f64 = 4096.0;
pub(crate) const RADIANS_PER_TICK: f64 = TAU / TICKS_PER_TURN;
/// The encoder's noise, in ticks either way.
const JITTER: f64 = 0.7;
/// Ticks a second.
const SPEED_STEP: i16 = 50;
/// Ticks a second squared.
const ACCELERATION_STEP: f64 = 100.0;
/// Written to the torque switch, it makes the present position read 2048.
const RECENTRE: u8 = 128;
/// How long it is unresponsive after a dip in its supply.
const RESTART_SECONDS: f64 = 0.008;

/// How a servo sits on its joint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mounting {
    /// What the encoder reads with the joint at zero, before the homing offset.
    pub(crate) tick: i32,
    pub(crate) reversed: bool,
}

pub(crate) struct Servo {
    table: Table,
    /// What the table holds at power-up.
    stored: Table,
    mounting: Mounting,
    motor: Motor,
    /// The encoder at the last step, without wrapping.
    encoder: f64,
    /// Encoder wrap-arounds since power-up. Its position loop counts them, whether or not it reports them.
    turns: f64,
    profile: Profile,
    protection: Protection,
    restarting_for: f64,
    noise: Pcg32,
    pub(crate) fault: Option<ServoFault>,
}

/// What a joint does in the physics: pull towards an angle, with these fractions of the model's gain and torque.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServoOutput {
    pub(crate) goal: f64,
    pub(crate) gain: f64,
    pub(crate) torque: f64,
}

/// What the servo can measure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ServoInputs {
    pub(crate) angle: f64,
    pub(crate) speed: f64,
    /// The fraction of the model's torque in use, with a sign.
    pub(crate) load: f64,
    pub(crate) volts: f64,
}

impl Servo {
    /// Powered up with its joint at `angle`. It is off, with a stale goal: the middle of its travel.
    pub(crate) fn new(stored: Table, mounting: Mounting, motor: Motor, angle: f64) -> Self {
        let mut servo = Self {
            table: stored,
            stored,
            mounting,
            motor,
            encoder: 0.0,
            turns: 0.0,
            profile: Profile::default(),
            protection: Protection::default(),
            restarting_for: 0.0,
            noise: Pcg32::seed_from_u64(stored.byte(ID).into()),
            fault: None,
        };
        servo.encoder = servo.encoder_at(angle);
        servo.power_up();
        servo
    }

    /// Only what was written to its EEPROM while that was unlocked is kept.
    pub(crate) fn power_up(&mut self) {
        (self.table, self.turns, self.protection) = (self.stored, 0.0, Protection::default());
        self.table.set_word(TORQUE_LIMIT, self.table.word(MAX_TORQUE));
        self.table.set_word(GOAL_POSITION, 2048);
        self.table.set_word(POSITION, self.within_turn() as u16);
        self.profile = Profile::at_rest(self.multi_turn_position());
    }

    pub(crate) fn inject(&mut self, fault: ServoFault) {
        match fault {
            ServoFault::ExtraTurn => {
                self.turns += 1.0;
                self.profile.position += TICKS_PER_TURN;
            }
            ServoFault::Overcurrent => self.protection.cut_out(&mut self.table),
            ServoFault::Brownout => {
                self.power_up();
                self.restarting_for = RESTART_SECONDS;
            }
            _ => self.fault = Some(fault),
        }
    }

    /// Whether it responds to requests to `id`.
    pub(crate) fn answers_to(&self, id: u8) -> bool {
        self.id() == id && self.fault != Some(ServoFault::Silent) && self.restarting_for <= 0.0
    }

    pub(crate) fn id(&self) -> u8 {
        self.table.byte(ID)
    }

    pub(crate) fn acknowledges_writes(&self) -> bool {
        self.table.byte(REPLY_LEVEL) != 0
    }

    pub(crate) fn fault_bits(&self) -> u8 {
        self.table.byte(FAULTS)
    }

    pub(crate) fn is_on(&self) -> bool {
        self.table.byte(TORQUE_ENABLE) != 0
    }

    /// The angle that its goal register is meant to stand for.
    pub(crate) fn goal(&self) -> f64 {
        (f64::from(self.table.signed(GOAL_POSITION, 15)) - f64::from(self.zero_tick())) * self.radians_per_tick()
    }

    /// What it reports with the joint at zero.
    pub(crate) fn zero_tick(&self) -> u16 {
        (f64::from(self.mounting.tick) - self.homing_offset()).rem_euclid(TICKS_PER_TURN) as u16
    }

    pub(crate) fn homing_offset(&self) -> f64 {
        self.table.signed(HOMING_OFFSET, 11).into()
    }

    /// None if the run of registers leaves the table.
    pub(crate) fn read(&self, address: u8, count: u8) -> Option<Vec<u8>> {
        Some(self.settings().run(address, count)?.to_vec())
    }

    /// The version, the model and the measurements cannot be written.
    pub(crate) fn write(&mut self, start: u8, data: &[u8]) {
        for (address, &byte) in (start..=u8::MAX).zip(data) {
            if (address, byte) == (TORQUE_ENABLE, RECENTRE) {
                let offset = self.encoder.round().rem_euclid(TICKS_PER_TURN) - 2048.0;
                self.write(HOMING_OFFSET, &to_sign_magnitude(offset as i16, 11).to_le_bytes());
            } else if matches!(address, ID..=LOCK | MAX_ACCELERATION | ACCELERATION_MULTIPLIER) {
                self.table.set_byte(address, byte);
                if !(TORQUE_ENABLE..=LOCK).contains(&address) && self.table.byte(LOCK) == 0 {
                    self.stored.set_byte(address, byte);
                }
                if address == GOAL_POSITION && self.settings().byte(MODE) == 0 {
                    self.table.set_byte(TORQUE_ENABLE, 1);
                }
            }
        }
    }

    /// Firmware older than 3.10 is not known to have this instruction, so here it does not. False if it was ignored.
    pub(crate) fn clear_turns(&mut self) -> bool {
        let is_known = self.fault != Some(ServoFault::OldFirmware);
        if is_known {
            self.turns = 0.0;
            self.table.set_byte(TORQUE_ENABLE, 0);
        }
        is_known
    }

    /// Takes its measurements, and says what it does for the next `seconds`.
    pub(crate) fn step(&mut self, now: &ServoInputs, seconds: f64) -> ServoOutput {
        self.restarting_for -= seconds;
        self.measure(now, seconds);
        let (table, position) = (self.settings(), self.multi_turn_position());
        if !self.is_on() || table.byte(MODE) != 0 {
            self.profile = Profile::at_rest(position);
            return ServoOutput::default();
        }
        let [low, high] = [MIN_POSITION, MAX_POSITION].map(|address| f64::from(table.word(address)));
        let goal = f64::from(table.signed(GOAL_POSITION, 15)).min(high).max(low);
        self.profile.advance(goal, max_speed(&table), acceleration(&table), seconds);

        let holding = if self.protection.overloaded { 10 * u16::from(table.byte(HOLDING_TORQUE)) } else { 1000 };
        let (duty, supply) = (f64::from(table.word(TORQUE_LIMIT).min(holding)) / 1000.0, now.volts / SUPPLY_VOLTS);
        ServoOutput {
            goal: now.angle + (self.profile.position - position) * self.radians_per_tick(),
            gain: self.motor.gain * f64::from(table.byte(P_GAIN)) * supply,
            torque: self.motor.strength * duty * supply,
        }
    }

    fn measure(&mut self, &ServoInputs { angle, speed, load, volts }: &ServoInputs, seconds: f64) {
        let (encoder, offset) = (self.encoder_at(angle), self.homing_offset());
        let turn_of = |encoder: f64| ((encoder - offset) / TICKS_PER_TURN).floor();
        self.turns += turn_of(encoder) - turn_of(std::mem::replace(&mut self.encoder, encoder));

        let phase = self.settings().byte(PHASE);
        let position = (self.multi_turn_position() + self.noise.random_range(-JITTER..JITTER)).round();
        let position = if phase & PHASE_MULTI_TURN == 0 { position.rem_euclid(TICKS_PER_TURN) } else { position };
        self.table.set_word(POSITION, to_sign_magnitude(position as i16, 15));
        let steps = (speed / self.radians_per_tick() / f64::from(SPEED_STEP)).round() as i16;
        let unit = if phase & PHASE_FINE_SPEED == 0 { 1 } else { SPEED_STEP };
        self.table.set_word(SPEED, to_sign_magnitude(steps.saturating_mul(unit), 15));

        let stall = self.motor.strength * volts / SUPPLY_VOLTS;
        let duty = if stall > 0.0 { load / stall } else { 0.0 };
        // BAM reads the direction bit as set while the ticks are driven upward.
        let signed_duty = if self.mounting.reversed { duty } else { -duty };
        self.table.set_word(LOAD, to_sign_magnitude((signed_duty * 1000.0).round() as i16, 10));
        let amps = if self.is_on() { (duty * volts - MOTOR_CONSTANT * speed) / MOTOR_OHMS } else { 0.0 };
        self.protection.watch(&mut self.table, encoder, duty, amps, seconds);

        let (decivolts, table) = ((volts * 10.0).round() as u8, &mut self.table);
        let degrees = if self.fault == Some(ServoFault::Hot) { 68 } else { 35 };
        let faults = [
            (!(table.byte(MIN_VOLTAGE)..=table.byte(MAX_VOLTAGE)).contains(&decivolts), FAULT_VOLTAGE),
            (degrees > table.byte(MAX_TEMPERATURE), FAULT_OVERHEAT),
            (self.protection.overcurrent, FAULT_OVERCURRENT),
            (self.protection.overloaded || self.fault == Some(ServoFault::Overloaded), FAULT_OVERLOAD),
        ];
        let faults = faults.into_iter().filter_map(|(set, bit)| set.then_some(bit)).sum();
        let bytes = [(VOLTAGE, decivolts), (TEMPERATURE, degrees), (FAULTS, faults), (MOVING, (steps != 0).into())];
        bytes.into_iter().for_each(|(address, byte)| table.set_byte(address, byte));
    }

    /// Its table, with any setting that a fault has changed.
    fn settings(&self) -> Table {
        let (mut table, phase) = (self.table, self.table.byte(PHASE));
        match self.fault {
            Some(ServoFault::WrongMode) => table.set_byte(MODE, 1),
            Some(ServoFault::MultiTurn) => table.set_byte(PHASE, phase | PHASE_MULTI_TURN),
            Some(ServoFault::ZeroSpeedStops) => table.set_byte(PHASE, phase & !PHASE_ZERO_IS_FASTEST),
            Some(ServoFault::OldFirmware) => table.set_byte(FIRMWARE_VERSION + 1, 9),
            _ => {}
        }
        table
    }

    fn radians_per_tick(&self) -> f64 {
        if self.mounting.reversed { -RADIANS_PER_TICK } else { RADIANS_PER_TICK }
    }

    fn encoder_at(&self, angle: f64) -> f64 {
        f64::from(self.mounting.tick) + angle / self.radians_per_tick()
    }

    fn within_turn(&self) -> f64 {
        (self.encoder - self.homing_offset()).rem_euclid(TICKS_PER_TURN)
    }

    /// A new homing offset moves the wrap-around, but leaves the turns as they were counted.
    fn multi_turn_position(&self) -> f64 {
        self.within_turn() + self.turns * TICKS_PER_TURN
    }
}

/// In ticks a second.
fn max_speed(table: &Table) -> f64 {
    let phase = table.byte(PHASE);
    match f64::from(table.signed(GOAL_SPEED, 15).unsigned_abs()) {
        0.0 if phase & PHASE_ZERO_IS_FASTEST != 0 => f64::INFINITY,
        speed if phase & PHASE_FINE_SPEED == 0 => speed * f64::from(SPEED_STEP),
        speed => speed,
    }
}

/// In ticks a second squared.
fn acceleration(table: &Table) -> f64 {
    let [asked, ceiling, multiplier] =
        [ACCELERATION, MAX_ACCELERATION, ACCELERATION_MULTIPLIER].map(|address| f64::from(table.byte(address)));
    let steps = match (asked, ceiling) {
        (0.0, _) => ceiling * multiplier,
        (_, 0.0) => asked,
        _ => asked.min(ceiling),
    };
    if steps == 0.0 { f64::INFINITY } else { steps * ACCELERATION_STEP }
}
