//! The work by which a core's greatest speed is measured.

use std::hint::black_box;

use pulp::{Arch, Simd, WithSimd};
use saccade_simd::Lanes;

/// Enough to hide the latency of two pipelines of five cycles, or with more registers that of four pipelines.
const CHAINS: [usize; 2] = [12, 24];

/// Runs `rounds` of independent fused multiply-adds in the widest registers. Gives how many it did, over all lanes.
pub fn multiply_adds(rounds: usize) -> usize {
    Arch::new().dispatch(Rounds(rounds))
}

struct Rounds(usize);

impl Rounds {
    #[inline(always)]
    fn run<S: Simd, const CHAINS: usize>(self, simd: S) -> usize {
        let (mut sums, half) = black_box(([Lanes::new(simd, 1.0); CHAINS], Lanes::new(simd, 0.5)));
        for _ in 0..self.0 {
            for sum in &mut sums {
                sum.raw = simd.mul_add_e_f32s(sum.raw, half.raw, half.raw);
            }
        }
        black_box(sums);
        self.0 * CHAINS * S::F32_LANES
    }
}

impl WithSimd for Rounds {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        if const { S::REGISTER_COUNT >= 32 } {
            self.run::<S, { CHAINS[1] }>(simd)
        } else {
            self.run::<S, { CHAINS[0] }>(simd)
        }
    }
}
