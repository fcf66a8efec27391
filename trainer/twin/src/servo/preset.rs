//! The STS3215s that people own, from Feetech's memory table, LeRobot's source and Rhoban's fit of the motor (BAM).

use saccade_contract::{Mechanics, Servo};
use saccade_firmware::feetech::register::*;

use super::table::*;

/// The supply that comes with an SO-101.
pub(crate) const SUPPLY_VOLTS: f64 = 5.0;
/// What the twin's robot file allows.
pub(crate) const SAFE_VOLTS: [f64; 2] = [4.5, 5.5];
/// At the output shaft, in N·m/A and in V·s/rad.
pub(crate) const MOTOR_CONSTANT: f64 = 1.2116;
pub(crate) const MOTOR_OHMS: f64 = 2.676;
const STALL_TORQUE: f64 = SUPPLY_VOLTS * MOTOR_CONSTANT / MOTOR_OHMS;
/// The duty cycle for each radian of error and each unit of P.
const DUTY_PER_RADIAN: f64 = 0.166;
/// How the makers' models write this servo: at P 32 and 7.4 V.
const PUBLISHED_GAIN: f64 = 17.8;
const PUBLISHED_STALL_TORQUES: [f64; 2] = [2.94, 3.35];

/// What the servos hold in their EEPROM. Both have a 5 V supply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// As LeRobot leaves them.
    #[default]
    Stock,
    /// As they come from Feetech.
    Factory,
}

impl Preset {
    pub(crate) fn p_gain(self) -> u8 {
        if self == Self::Stock { 16 } else { 32 }
    }

    /// A servo's registers at power-up.
    pub(crate) fn table(self, id: u8, is_gripper: bool) -> Table {
        let mut table = Table::ZEROED;
        let bytes = [
            (FIRMWARE_VERSION, 3),
            (FIRMWARE_VERSION + 1, 10),
            (ID, id),
            (REPLY_LEVEL, 1),
            (MAX_TEMPERATURE, 70),
            (MAX_VOLTAGE, 90),
            (MIN_VOLTAGE, 40),
            (PHASE, PHASE_FINE_SPEED | PHASE_ZERO_IS_FASTEST),
            (P_GAIN, self.p_gain()),
            (D_GAIN, 32),
            (HOLDING_TORQUE, 20),
            (OVERLOAD_TIME, 200),
            (OVERLOAD_TORQUE, 80),
            (OVERCURRENT_TIME, 200),
            (LOCK, 1),
            (MAX_ACCELERATION, if self == Self::Stock { 254 } else { 50 }),
            (ACCELERATION_MULTIPLIER, 1),
        ];
        bytes.into_iter().for_each(|(address, byte)| table.set_byte(address, byte));
        let words = [(MODEL, 777), (MAX_POSITION, 4095), (MAX_TORQUE, 1000), (PROTECTION_CURRENT, 310)];
        words.into_iter().for_each(|(address, word)| table.set_word(address, word));
        if self == Self::Stock && is_gripper {
            table.set_word(MAX_TORQUE, 500);
            table.set_word(PROTECTION_CURRENT, 250);
            table.set_byte(OVERLOAD_TORQUE, 25);
        }
        table
    }

    /// In N·m/rad. None for a model of some other servo, or one that has been fitted to a robot.
    pub(crate) fn gain(self, model: &Mechanics) -> Option<f64> {
        (model.gain == PUBLISHED_GAIN).then(|| f64::from(self.p_gain()) * DUTY_PER_RADIAN * STALL_TORQUE)
    }
}

/// A servo's motor on the twin's own supply, against the model's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Motor {
    /// The fraction of the model's gain for each unit of P.
    pub(crate) gain: f64,
    /// The fraction of the model's stall torque.
    pub(crate) strength: f64,
}

impl Motor {
    /// One that has the servo's `response` under the preset's P.
    pub(crate) fn of(servo: &Servo, preset: Preset) -> Self {
        let gain = servo.response.zip(servo.mechanics).map_or(1.0, |(response, model)| response.gain / model.gain);
        let published = servo.mechanics.and_then(|model| model.stall_torque);
        let published = published.filter(|torque| PUBLISHED_STALL_TORQUES.contains(torque));
        let strength = published.map_or(1.0, |torque| STALL_TORQUE / torque);
        Self { gain: gain / f64::from(preset.p_gain()), strength }
    }
}
