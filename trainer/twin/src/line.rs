//! Lines that lose, damage and delay whole packets.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};

/// Packets that the twin lost or damaged on purpose, and whether any did harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Damage {
    /// Frames from the host to the board.
    pub to_controller: u64,
    /// Frames from the board to the host.
    pub from_controller: u64,
    /// Packets to the servos.
    pub servo_requests: u64,
    /// Packets from the servos.
    pub servo_replies: u64,
    /// Damaged requests that a servo obeyed, and goals in a powered servo that no setpoint accounts for.
    pub wrong_commands: u64,
}

pub(crate) struct PacketLoss {
    /// The fraction of packets affected. Half of them vanish, and the others get one bit flipped.
    pub(crate) rate: f64,
    pub(crate) damage: Damage,
    rng: Pcg32,
}

impl PacketLoss {
    pub(crate) fn new(seed: u64) -> Self {
        Self { rate: 0.0, damage: Damage::default(), rng: Pcg32::seed_from_u64(seed) }
    }

    /// Gives 1 if it changed the packet, and otherwise 0.
    pub(crate) fn apply(&mut self, packet: &mut Vec<u8>) -> u64 {
        if packet.is_empty() || !self.rng.random_bool(self.rate) {
            return 0;
        }
        if self.rng.random() {
            packet.clear();
        } else {
            let bit = self.rng.random_range(0..packet.len() * 8);
            packet[bit / 8] ^= 1 << (bit % 8);
        }
        1
    }
}

/// One direction of the host's link.
#[derive(Default)]
pub(crate) struct Line {
    in_transit: VecDeque<(Duration, Vec<u8>)>,
    frame: Vec<u8>,
}

impl Line {
    /// Anything this long is not a frame, and need not be held back.
    const MAX_HELD_BYTES: usize = 1024;

    /// Takes bytes that are to arrive at `due`, and gives those that have by `now`.
    pub(crate) fn delay(&mut self, bytes: &[u8], due: Duration, now: Duration) -> Vec<u8> {
        self.in_transit.push_back((due, bytes.to_vec()));
        let arrived = std::iter::from_fn(|| self.in_transit.pop_front_if(|(due, _)| *due <= now));
        arrived.flat_map(|(_, bytes)| bytes).collect()
    }

    /// Appends to `arrived` each frame that a zero byte in `sent` completes. Gives the number damaged.
    pub(crate) fn transfer(&mut self, sent: &[u8], loss: &mut PacketLoss, arrived: &mut Vec<u8>) -> u64 {
        let mut damaged = 0;
        for &byte in sent {
            damaged += if byte == 0 { loss.apply(&mut self.frame) } else { 0 };
            self.frame.push(byte);
            if byte == 0 || self.frame.len() > Self::MAX_HELD_BYTES {
                arrived.append(&mut self.frame);
            }
        }
        damaged
    }
}
