//! One STS3215's register table, and what it makes of reads and writes.
//!
//! Position mode is all that moves. The acceleration and gain registers are stored but have no effect.

use std::f64::consts::TAU;

use saccade_firmware::feetech::register::*;

use crate::fault::Ailment;

pub(crate) const NOMINAL_VOLTS: f64 = 7.4;
/// What the twin's robot file allows.
pub(crate) const SAFE_VOLTS: [f64; 2] = [6.0, 8.4];
const TICKS_PER_TURN: i32 = 4096;
pub(crate) const RADIANS_PER_TICK: f64 = TAU / TICKS_PER_TURN as f64;

// The registers that the firmware has no use for.
const REPLY_LEVEL: u8 = 8;
const MAX_TEMPERATURE: u8 = 13;
const MAX_TORQUE: u8 = 16;
const GOAL_SPEED: u8 = 46;
const FAULTS: u8 = 65;
const MOVING: u8 = 66;
/// Written to the torque switch, it makes the present position read 2048.
const RECENTRE: u8 = 128;

pub(crate) struct Servo {
    table: [u8; 256],
    /// What the encoder reads with the joint at zero, before the homing offset.
    mounting_tick: i32,
    /// Where the servo pulls to, in reported ticks. It trails the goal when a goal speed is set.
    aim: f64,
    pub(crate) ailment: Option<Ailment>,
    /// The angle at which it jammed.
    jammed_at: Option<f64>,
}

/// What a joint does in the physics: pull towards an angle with at most this share of its torque.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effort {
    pub(crate) goal: f64,
    pub(crate) torque: f64,
}

/// What the servo can measure.
pub(crate) struct Surroundings {
    pub(crate) angle: f64,
    pub(crate) speed: f64,
    /// The share of its torque in use, with a sign.
    pub(crate) load: f64,
    pub(crate) volts: f64,
}

impl Servo {
    /// Switched off, with a stale goal: the middle of its travel, wherever the joint may be.
    pub(crate) fn new(id: u8, mounting_tick: u16) -> Self {
        let mounting_tick = mounting_tick.into();
        let mut servo = Self { table: [0; 256], mounting_tick, aim: 0.0, ailment: None, jammed_at: None };
        servo.table[FIRMWARE_VERSION.into()..][..2].copy_from_slice(&[3, 10]);
        for (address, byte) in [
            (ID, id),
            (REPLY_LEVEL, 1),
            (MAX_TEMPERATURE, 70),
            (MAX_VOLTAGE, 90),
            (MIN_VOLTAGE, 40),
            (PHASE, 0x0c),
            (LOCK, 1),
        ] {
            servo.table[usize::from(address)] = byte;
        }
        for (address, word) in
            [(MODEL, 777), (MAX_POSITION, 4095), (MAX_TORQUE, 1000), (TORQUE_LIMIT, 1000), (GOAL_POSITION, 2048)]
        {
            servo.set_word(address, word);
        }
        servo
    }

    /// Whether it hears requests to `id`.
    pub(crate) fn answers_to(&self, id: u8) -> bool {
        self.id() == id && self.ailment != Some(Ailment::Silent)
    }

    pub(crate) fn id(&self) -> u8 {
        self.byte(ID)
    }

    pub(crate) fn acknowledges_writes(&self) -> bool {
        self.byte(REPLY_LEVEL) != 0
    }

    pub(crate) fn fault_bits(&self) -> u8 {
        self.byte(FAULTS)
    }

    pub(crate) fn is_on(&self) -> bool {
        self.byte(TORQUE_ENABLE) != 0
    }

    /// The angle that its goal register stands for.
    pub(crate) fn goal(&self) -> f64 {
        self.angle_of(self.signed(GOAL_POSITION, 15).into())
    }

    /// None if the run of registers leaves the table.
    pub(crate) fn read(&self, address: u8, count: u8) -> Option<Vec<u8>> {
        let mut table = self.table;
        match self.ailment {
            Some(Ailment::WrongMode) => table[usize::from(MODE)] = 1,
            Some(Ailment::MultiTurn) => table[usize::from(PHASE)] |= PHASE_MULTI_TURN,
            Some(Ailment::OldFirmware) => table[usize::from(FIRMWARE_VERSION) + 1] = 9,
            _ => {}
        }
        Some(table[address.into()..].get(..count.into())?.to_vec())
    }

    /// The version, the model and the measurements cannot be written.
    pub(crate) fn write(&mut self, start: u8, data: &[u8]) {
        for (address, &byte) in (start..=u8::MAX).zip(data) {
            if (address, byte) == (TORQUE_ENABLE, RECENTRE) {
                let offset = self.signed(HOMING_OFFSET, 11) + self.signed(POSITION, 15) - 2048;
                let wrapped = (offset + 2048).rem_euclid(4096) - 2048;
                self.set_word(HOMING_OFFSET, to_sign_magnitude(wrapped, 11));
            } else if (ID..=LOCK).contains(&address) {
                self.table[usize::from(address)] = byte;
            }
        }
    }

    /// Takes its measurements, and says what it does for the next `seconds`.
    pub(crate) fn step(&mut self, now: &Surroundings, seconds: f64) -> Effort {
        self.measure(now);
        if self.ailment == Some(Ailment::Jammed) {
            return Effort { goal: *self.jammed_at.get_or_insert(now.angle), torque: 1.0 };
        }
        self.jammed_at = None;
        if !self.is_on() || self.byte(MODE) != 0 || self.ailment == Some(Ailment::WrongMode) {
            self.aim = self.signed(POSITION, 15).into();
            return Effort::default();
        }
        let [low, high] = [MIN_POSITION, MAX_POSITION].map(|address| f64::from(self.word(address)));
        let goal = f64::from(self.signed(GOAL_POSITION, 15)).min(high).max(low);
        let reach = match self.signed(GOAL_SPEED, 15).unsigned_abs() {
            0 => f64::INFINITY,
            ticks_per_second => f64::from(ticks_per_second) * seconds,
        };
        self.aim += (goal - self.aim).clamp(-reach, reach);
        Effort { goal: self.angle_of(self.aim), torque: f64::from(self.word(TORQUE_LIMIT).min(1000)) / 1000.0 }
    }

    fn measure(&mut self, &Surroundings { angle, speed, load, volts }: &Surroundings) {
        let position = (angle / RADIANS_PER_TICK).round() as i32 + i32::from(self.zero_tick());
        self.set_word(POSITION, position.rem_euclid(TICKS_PER_TURN) as u16);
        let speed = (speed / RADIANS_PER_TICK).round() as i16;
        let speed_unit = if self.byte(PHASE) & PHASE_FINE_SPEED == 0 { 50 } else { 1 };
        self.set_word(SPEED, to_sign_magnitude(speed / speed_unit, 15));
        self.set_word(LOAD, to_sign_magnitude((load * 1000.0).round() as i16, 10));

        let (decivolts, hot) = ((volts * 10.0).round() as u8, self.ailment == Some(Ailment::Hot));
        let degrees = if hot { 68 } else { 35 };
        let faults = [
            (!(self.byte(MIN_VOLTAGE)..=self.byte(MAX_VOLTAGE)).contains(&decivolts), FAULT_VOLTAGE),
            (degrees > self.byte(MAX_TEMPERATURE), FAULT_OVERHEAT),
            (self.ailment == Some(Ailment::Overloaded), FAULT_OVERLOAD),
        ];
        let faults = faults.into_iter().filter_map(|(set, bit)| set.then_some(bit)).sum();
        let moving = (speed.unsigned_abs() > 10).into();
        for (address, byte) in [(VOLTAGE, decivolts), (TEMPERATURE, degrees), (FAULTS, faults), (MOVING, moving)] {
            self.table[usize::from(address)] = byte;
        }
    }

    pub(crate) fn set_homing_offset(&mut self, ticks: i16) {
        self.set_word(HOMING_OFFSET, to_sign_magnitude(ticks, 11));
    }

    /// What it reports with the joint at zero.
    pub(crate) fn zero_tick(&self) -> u16 {
        (self.mounting_tick - i32::from(self.signed(HOMING_OFFSET, 11))).rem_euclid(TICKS_PER_TURN) as u16
    }

    fn angle_of(&self, reported_ticks: f64) -> f64 {
        (reported_ticks - f64::from(self.zero_tick())) * RADIANS_PER_TICK
    }

    fn byte(&self, address: u8) -> u8 {
        self.table[usize::from(address)]
    }

    fn word(&self, address: u8) -> u16 {
        u16::from_le_bytes([self.byte(address), self.byte(address + 1)])
    }

    fn signed(&self, address: u8, sign_bit: u8) -> i16 {
        from_sign_magnitude(self.word(address), sign_bit)
    }

    fn set_word(&mut self, address: u8, word: u16) {
        self.table[address.into()..][..2].copy_from_slice(&word.to_le_bytes());
    }
}
