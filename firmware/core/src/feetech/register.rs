//! Addresses in an STS servo's table, and how its values are encoded. Words are little-endian. Addresses below
//! [`TORQUE_ENABLE`] and from 80 on are in EEPROM, which the controller only reads.

/// Two bytes: major, then minor.
pub const FIRMWARE_VERSION: u8 = 0;
/// A word: 777 for the STS3215.
pub const MODEL: u8 = 3;
/// Its address on the bus.
pub const ID: u8 = 5;
/// A word: the lowest tick that it will go to.
pub const MIN_POSITION: u8 = 9;
/// A word: the highest.
pub const MAX_POSITION: u8 = 11;
/// The highest supply that it accepts, in tenths of a volt.
pub const MAX_VOLTAGE: u8 = 14;
/// The lowest supply that it accepts, in tenths of a volt.
pub const MIN_VOLTAGE: u8 = 15;
/// Option bits, among them [`PHASE_FINE_SPEED`], [`PHASE_ZERO_IS_FASTEST`] and [`PHASE_MULTI_TURN`].
pub const PHASE: u8 = 18;
/// The position loop's proportional gain.
pub const P_GAIN: u8 = 21;
/// A word of ticks with its sign in bit 11, which it takes from its encoder's reading.
pub const HOMING_OFFSET: u8 = 31;
/// 0 is position control.
pub const MODE: u8 = 33;
/// 0 is off and 1 is on. 128 would redefine the servo's zero.
pub const TORQUE_ENABLE: u8 = 40;
/// In [`ACCELERATION_UNIT`]s. 0 is [`MAX_ACCELERATION`] times [`ACCELERATION_MULTIPLIER`].
pub const ACCELERATION: u8 = 41;
/// A word of ticks, with its sign in bit 15. Writing it switches the torque on.
pub const GOAL_POSITION: u8 = 42;
/// A word of thousandths of the servo's torque.
pub const TORQUE_LIMIT: u8 = 48;
/// At 1, changes to EEPROM are lost with the power.
pub const LOCK: u8 = 55;
/// A word of ticks, with its sign in bit 15.
pub const POSITION: u8 = 56;
/// A word with its sign in bit 15. [`PHASE_FINE_SPEED`] gives the unit.
pub const SPEED: u8 = 58;
/// A word of thousandths of the motor's drive, with its sign in bit 10.
pub const LOAD: u8 = 60;
/// In tenths of a volt.
pub const VOLTAGE: u8 = 62;
/// In degrees Celsius.
pub const TEMPERATURE: u8 = 63;
/// The ceiling on [`ACCELERATION`].
pub const MAX_ACCELERATION: u8 = 85;
/// Multiplies that ceiling while [`ACCELERATION`] is 0. A product of 0 is no limit.
pub const ACCELERATION_MULTIPLIER: u8 = 86;

/// One step of the acceleration registers, in microradians per second squared: 100 ticks/s².
pub const ACCELERATION_UNIT: u32 = 153_398;

/// Speeds are in ticks per second. Without it they are in fifties.
pub const PHASE_FINE_SPEED: u8 = 0x04;
/// A goal speed of 0 is the fastest. Without it, 0 is a stop.
pub const PHASE_ZERO_IS_FASTEST: u8 = 0x08;
/// Positions count whole turns, and so may leave 0 to 4095.
pub const PHASE_MULTI_TURN: u8 = 0x10;

/// In a reply's code: the supply is outside the servo's own limits.
pub const FAULT_VOLTAGE: u8 = 0x01;
/// In a reply's code: the angle sensor has failed.
pub const FAULT_ENCODER: u8 = 0x02;
/// In a reply's code: the servo is hotter than its own limit.
pub const FAULT_OVERHEAT: u8 = 0x04;
/// In a reply's code: the servo draws too much current.
pub const FAULT_OVERCURRENT: u8 = 0x08;
/// In a reply's code: the servo has been overloaded for too long.
pub const FAULT_OVERLOAD: u8 = 0x20;

/// Reads a word that has its sign in bit `sign_bit` and its magnitude below that.
pub fn from_sign_magnitude(word: u16, sign_bit: u8) -> i16 {
    let sign = sign_mask(sign_bit);
    let magnitude = (word & (sign - 1)).cast_signed();
    if word & sign == 0 { magnitude } else { -magnitude }
}

/// The inverse of [`from_sign_magnitude`]. A magnitude that does not fit becomes the largest that does.
pub fn to_sign_magnitude(value: i16, sign_bit: u8) -> u16 {
    let sign = sign_mask(sign_bit);
    value.unsigned_abs().min(sign - 1) | if value < 0 { sign } else { 0 }
}

fn sign_mask(sign_bit: u8) -> u16 {
    1 << sign_bit.min(15)
}
