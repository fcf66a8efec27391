//! Stripes, checks and blotches, from a formula.

use crate::lanes::{Lanes, LanesExt, Simd, Vectors};

/// Two crossing waves in a shape's x and y, which make stripes, checks and blotches.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    /// Cycles per metre along x and y, and a phase, for each wave.
    pub waves: [[f32; 3]; 2],
    /// How many cycles the second wave bends the first.
    pub warp: f32,
    /// From stripes at 0 to checks at 1.
    pub crossing: f32,
    /// From soft gradients at 1 to hard edges.
    pub sharpness: f32,
    /// The relative change of each colour channel at the pattern's extremes.
    pub contrast: [f32; 3],
}

impl Pattern {
    /// The factor for each colour channel at points in the geom's frame.
    #[inline(always)]
    pub(crate) fn tint_at<S: Simd>(&self, point: Vectors<S>) -> Vectors<S> {
        let [first, second] = self.waves;
        let across = triangle_wave(point.x * second[0] + point.y * second[1] + second[2]);
        let along = triangle_wave(point.x * first[0] + point.y * first[1] + first[2] + across * self.warp);
        self.tint((along * self.envelope(across)).clamp(-1.0, 1.0))
    }

    /// The amplitude of the first wave, where the second has this value.
    #[inline(always)]
    pub(crate) fn envelope<S: Simd>(&self, across: Lanes<S>) -> Lanes<S> {
        across.scale_add(self.crossing * self.sharpness, (1.0 - self.crossing) * self.sharpness)
    }

    #[inline(always)]
    pub(crate) fn tint<S: Simd>(&self, strength: Lanes<S>) -> Vectors<S> {
        Vectors::splat(strength.simd, self.contrast).mul_add(strength, Vectors::splat(strength.simd, [1.0; 3]))
    }
}

/// Between −1 and 1, with a period of 1.
#[inline(always)]
fn triangle_wave<S: Simd>(phase: Lanes<S>) -> Lanes<S> {
    (phase - phase.round()).abs().scale_add(4.0, -1.0)
}
