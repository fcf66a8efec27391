//! Lines that lose, damage and delay whole packets.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

pub(crate) struct Noise {
    /// The share of packets that suffer. Half of them vanish, and the others get one bit flipped.
    pub(crate) share: f64,
    rng: Pcg32,
}

impl Noise {
    pub(crate) fn new(seed: u64) -> Self {
        Self { share: 0.0, rng: Pcg32::seed_from_u64(seed) }
    }

    /// Counts in `suffered` if it changes the packet.
    pub(crate) fn strike(&mut self, packet: &mut Vec<u8>, suffered: &mut u64) {
        if packet.is_empty() || !self.rng.random_bool(self.share) {
            return;
        }
        *suffered += 1;
        if self.rng.random() {
            packet.clear();
        } else {
            let bit = self.rng.random_range(0..packet.len() * 8);
            packet[bit / 8] ^= 1 << (bit % 8);
        }
    }
}

/// One direction of a cable that takes its time.
#[derive(Default)]
pub(crate) struct SlowLine(VecDeque<(Duration, Vec<u8>)>);

impl SlowLine {
    /// Takes bytes that are to arrive at `due`, and gives those that have by `now`.
    pub(crate) fn pass(&mut self, bytes: &[u8], due: Duration, now: Duration) -> Vec<u8> {
        self.0.push_back((due, bytes.to_vec()));
        std::iter::from_fn(|| self.0.pop_front_if(|(due, _)| *due <= now)).flat_map(|(_, bytes)| bytes).collect()
    }
}

/// One direction of the host's link, where zero bytes part the frames.
#[derive(Default)]
pub(crate) struct FramedLine {
    frame: Vec<u8>,
    pub(crate) suffered: u64,
}

impl FramedLine {
    /// Anything this long is not a frame, and need not be held back.
    const MAX_HELD_BYTES: usize = 1024;

    /// Appends to `arrived` each frame that `sent` completes.
    pub(crate) fn carry(&mut self, sent: &[u8], noise: &mut Noise, arrived: &mut Vec<u8>) {
        for &byte in sent {
            if byte == 0 {
                noise.strike(&mut self.frame, &mut self.suffered);
            }
            self.frame.push(byte);
            if byte == 0 || self.frame.len() > Self::MAX_HELD_BYTES {
                arrived.append(&mut self.frame);
            }
        }
    }
}
