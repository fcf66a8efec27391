//! A servo's registers as bytes, with the addresses that the firmware has no use for.

use saccade_firmware::feetech::register::from_sign_magnitude;

pub(crate) const REPLY_LEVEL: u8 = 8;
pub(crate) const MAX_TEMPERATURE: u8 = 13;
pub(crate) const MAX_TORQUE: u8 = 16;
pub(crate) const D_GAIN: u8 = 22;
pub(crate) const PROTECTION_CURRENT: u8 = 28;
pub(crate) const HOLDING_TORQUE: u8 = 34;
pub(crate) const OVERLOAD_TIME: u8 = 35;
pub(crate) const OVERLOAD_TORQUE: u8 = 36;
pub(crate) const OVERCURRENT_TIME: u8 = 38;
pub(crate) const GOAL_SPEED: u8 = 46;
pub(crate) const FAULTS: u8 = 65;
pub(crate) const MOVING: u8 = 66;
pub(crate) const CURRENT: u8 = 69;

#[derive(Clone, Copy)]
pub(crate) struct Table([u8; 256]);

impl Table {
    pub(crate) const ZEROED: Self = Self([0; 256]);

    /// None if the run leaves the table.
    pub(crate) fn run(&self, address: u8, count: u8) -> Option<&[u8]> {
        self.0[address.into()..].get(..count.into())
    }

    pub(crate) fn byte(&self, address: u8) -> u8 {
        self.0[usize::from(address)]
    }

    pub(crate) fn word(&self, address: u8) -> u16 {
        u16::from_le_bytes([self.byte(address), self.byte(address + 1)])
    }

    pub(crate) fn signed(&self, address: u8, sign_bit: u8) -> i16 {
        from_sign_magnitude(self.word(address), sign_bit)
    }

    pub(crate) fn set_byte(&mut self, address: u8, byte: u8) {
        self.0[usize::from(address)] = byte;
    }

    pub(crate) fn set_word(&mut self, address: u8, word: u16) {
        self.0[address.into()..][..2].copy_from_slice(&word.to_le_bytes());
    }
}
