//! A [`Pattern`]'s mean over a pixel.

use glam::Vec3A;

use super::fragment::Depth;
use crate::Pattern;
use crate::lanes::{Lanes, LanesExt, Simd, Vectors};
use crate::tile::{Linear, Tile};
use crate::view::Rays;

/// A pattern as one camera sees it. Each step of its formula is box-filtered, so detail finer than a pixel fades out.
pub(super) struct FilteredPattern {
    pattern: Pattern,
    /// For each wave: its phase at the eye, and the cycles that each ray crosses in a metre of depth.
    waves: [(f32, Linear); 2],
}

impl FilteredPattern {
    pub(super) fn new(pattern: Pattern, rays: &Rays) -> Self {
        let waves = pattern.waves.map(|[x, y, phase]| {
            let frequency = Vec3A::new(x, y, 0.0);
            ((rays.eye.dot(frequency) + phase).fract(), rays.dot(frequency))
        });
        Self { pattern, waves }
    }

    /// The mean factor for each colour channel, on a surface at this depth.
    #[inline(always)]
    pub(super) fn tint<S: Simd>(&self, tile: Tile<S>, depth: Depth<S>) -> Vectors<S> {
        let metres = depth.metres();
        let (across, across_folded) = self.phase(1, tile, depth, metres).triangle_wave();
        let warped = across.mul_add(tile.x.splat(self.pattern.warp), self.phase(0, tile, depth, metres));
        let (along, along_folded) = warped.triangle_wave();

        let (envelope, gain) = (self.pattern.envelope(across.mean), self.pattern.crossing * self.pattern.sharpness);
        let (slope, covariance) =
            (along.mean * gain, along.dx.mul_add(across.dx, along.dy * across.dy) * (gain / 12.0));
        let product = Signal {
            mean: along.mean.mul_add(envelope, covariance),
            dx: along.dx.mul_add(envelope, across.dx * slope),
            dy: along.dy.mul_add(envelope, across.dy * slope),
        };
        let folded = (envelope * envelope).mul_add(along_folded, slope * slope * across_folded);
        self.pattern.tint(mean_clamped(product.mean, product.width_squared() + folded))
    }

    #[inline(always)]
    fn phase<S: Simd>(&self, wave: usize, tile: Tile<S>, depth: Depth<S>, metres: Lanes<S>) -> Signal<S> {
        let (at_eye, per_metre) = self.waves[wave];
        let cycles = per_metre.at(tile) * metres;
        Signal {
            mean: cycles + at_eye,
            dx: cycles.neg_mul_add(depth.dx, cycles.splat(per_metre.dx)) * metres,
            dy: cycles.neg_mul_add(depth.dy, cycles.splat(per_metre.dy)) * metres,
        }
    }
}

/// A value's mean over each pixel, and its change across and down that.
#[derive(Clone, Copy)]
struct Signal<S: Simd> {
    mean: Lanes<S>,
    dx: Lanes<S>,
    dy: Lanes<S>,
}

impl<S: Simd> Signal<S> {
    #[inline(always)]
    fn mul_add(self, factor: Lanes<S>, addend: Self) -> Self {
        Self {
            mean: self.mean.mul_add(factor, addend.mean),
            dx: self.dx.mul_add(factor, addend.dx),
            dy: self.dy.mul_add(factor, addend.dy),
        }
    }

    /// Of the uniform distribution that has its variance within a pixel.
    #[inline(always)]
    fn width_squared(self) -> Lanes<S> {
        self.dx.mul_add(self.dx, self.dy.mul_add(self.dy, self.dx.splat(1e-6)))
    }

    /// The filter rounds each peak within its reach to a parabola, and a whole period averages to zero.
    ///
    /// A wave that turns back within a pixel varies more than its slope shows. That much squared width is given too.
    #[inline(always)]
    fn triangle_wave(self) -> (Self, Lanes<S>) {
        let zero = self.dx.splat(0.0);
        let squared = self.width_squared().min(zero.splat(1.0));
        let (inverse, from_trough) = (squared.inverse_sqrt_estimate(), self.mean - self.mean.round());
        let (value, reach) = (from_trough.abs().scale_add(4.0, -1.0), (squared * inverse).scale_add(2.0, -1.0));
        let (past_peak, past_trough) = ((reach + value).max(zero), (reach - value).max(zero));
        let bent = (past_peak + past_trough) * inverse;
        let steepness = bent.scale_add(-2.0, 4.0);
        let slope = from_trough.is_negative().select(-steepness, steepness);
        let mean = ((past_trough - past_peak) * 0.25).mul_add(bent, value);
        (Self { mean, dx: self.dx * slope, dy: self.dy * slope }, squared * (slope * slope).scale_add(-0.25, 4.0))
    }
}

/// The mean of uniformly distributed values, each clamped between −1 and 1.
#[inline(always)]
fn mean_clamped<S: Simd>(mean: Lanes<S>, width_squared: Lanes<S>) -> Lanes<S> {
    let (half_inverse, zero) = (width_squared.inverse_sqrt_estimate() * 0.5, mean.splat(0.0));
    let (half, magnitude) = (width_squared * half_inverse, mean.abs());
    let (near, far) = ((half - (magnitude - 1.0).abs()).max(zero), (half - (magnitude + 1.0)).max(zero));
    let rounded = ((far - near) * (far + near)).mul_add(half_inverse, magnitude.min(zero.splat(1.0)));
    mean.is_negative().select(-rounded, rounded)
}
