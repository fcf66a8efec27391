//! Unitree's remote, as a state's `wireless_remote` carries it.

use serde::{Deserialize, Serialize};

const LEFT_X: usize = 4;
const RIGHT_X: usize = 8;
const LEFT_Y: usize = 20;

/// Its keys and sticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    /// A bit for each that is down.
    pub keys: u16,
    /// Forward, leftward and turning left, each from −1 to 1.
    pub sticks: [f32; 3],
}

impl Remote {
    /// Start.
    pub const START: u16 = 1 << 2;
    /// Select.
    pub const SELECT: u16 = 1 << 3;
    /// L2 + A, which stands a Go2 up in Unitree's programs.
    pub const STAND: u16 = 1 << 5 | 1 << 8;
    /// L2 + B, which damps it in those.
    pub const STOP: u16 = 1 << 5 | 1 << 9;

    /// None for all zeros, which is how a remote that is off or out of range reads.
    pub fn decode(bytes: &[[u8; 20]; 2]) -> Option<Self> {
        let bytes = bytes.as_flattened();
        let stick = |at: usize| {
            let value = f32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
            if value.is_finite() { value.clamp(-1.0, 1.0) } else { 0.0 }
        };
        let (keys, sticks) =
            (u16::from_le_bytes([bytes[2], bytes[3]]), [stick(LEFT_Y), -stick(LEFT_X), -stick(RIGHT_X)]);
        bytes.iter().any(|&byte| byte != 0).then_some(Self { keys, sticks })
    }

    /// Whether all of `keys` are down.
    pub fn holds(&self, keys: u16) -> bool {
        self.keys & keys == keys
    }
}
