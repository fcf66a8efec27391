//! What the renderer needs of lanes, beyond `saccade_simd`.

use glam::Vec3A;
pub(crate) use saccade_simd::{Lanes, Mask, Simd, Vec3 as Vectors};

pub(crate) trait LanesExt<S: Simd> {
    /// `self * factor + addend`.
    fn scale_add(self, factor: f32, addend: f32) -> Lanes<S>;

    /// The inverse square root of a positive number, to within 0.2%. The CPU's own estimate differs between
    /// instruction sets.
    fn inverse_sqrt_estimate(self) -> Lanes<S>;

    /// The same to within 0.001%, and still faster than a square root and a division.
    fn inverse_sqrt(self) -> Lanes<S>;

    /// Rounds a value from 0 to 2²³ to a whole number.
    fn to_integer(self) -> S::u32s;
}

impl<S: Simd> LanesExt<S> for Lanes<S> {
    #[inline(always)]
    fn scale_add(self, factor: f32, addend: f32) -> Self {
        self.mul_add(self.splat(factor), self.splat(addend))
    }

    #[inline(always)]
    fn inverse_sqrt_estimate(self) -> Self {
        // Halving and negating the exponent gives a first guess.
        let simd = self.simd;
        let halved = simd.wrapping_dyn_shr_u32s(simd.transmute_u32s_f32s(self.raw), simd.splat_u32s(1));
        let guess = self.with(simd.transmute_f32s_u32s(simd.sub_u32s(simd.splat_u32s(0x5f37_5a86), halved)));
        refine_inverse_sqrt(self, guess)
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        refine_inverse_sqrt(self, self.inverse_sqrt_estimate())
    }

    #[inline(always)]
    fn to_integer(self) -> S::u32s {
        // Adding 2²³ moves the rounded value into the lowest bits.
        self.simd.and_u32s(self.simd.transmute_u32s_f32s((self + 8_388_608.0).raw), self.simd.splat_u32s(0x7f_ffff))
    }
}

/// One step of Newton's method.
#[inline(always)]
fn refine_inverse_sqrt<S: Simd>(value: Lanes<S>, guess: Lanes<S>) -> Lanes<S> {
    guess * (value * guess * guess).scale_add(-0.5, 1.5)
}

/// Arithmetic with a vector that every lane shares.
pub(crate) trait VectorsExt<S: Simd> {
    fn dot_with(self, other: Vec3A) -> Lanes<S>;

    fn scaled(self, factors: Vec3A) -> Self;

    /// The points at `distance` along these directions from `origin`.
    fn along_ray(self, origin: Vec3A, distance: Lanes<S>) -> Self;
}

impl<S: Simd> VectorsExt<S> for Vectors<S> {
    #[inline(always)]
    fn dot_with(self, other: Vec3A) -> Lanes<S> {
        self.dot(Self::splat(self.x.simd, other.into()))
    }

    #[inline(always)]
    fn scaled(self, factors: Vec3A) -> Self {
        self * Self::splat(self.x.simd, factors.into())
    }

    #[inline(always)]
    fn along_ray(self, origin: Vec3A, distance: Lanes<S>) -> Self {
        self.mul_add(distance, Self::splat(self.x.simd, origin.into()))
    }
}

/// Three bytes, each shifted `spacing` bits beyond the one before.
#[inline(always)]
pub(crate) fn pack<S: Simd>(colour: Vectors<S>, spacing: u32) -> S::u32s {
    let simd = colour.x.simd;
    let green = simd.wrapping_dyn_shl_u32s(colour.y.to_integer(), simd.splat_u32s(spacing));
    let blue = simd.wrapping_dyn_shl_u32s(colour.z.to_integer(), simd.splat_u32s(2 * spacing));
    simd.or_u32s(simd.or_u32s(colour.x.to_integer(), green), blue)
}

/// Three whole numbers of ten bits each.
#[inline(always)]
pub(crate) fn unpack<S: Simd>(simd: S, bits: S::u32s) -> Vectors<S> {
    Vectors { x: ten_bits(simd, bits, 0), y: ten_bits(simd, bits, 10), z: ten_bits(simd, bits, 20) }
}

#[inline(always)]
fn ten_bits<S: Simd>(simd: S, bits: S::u32s, shift: u32) -> Lanes<S> {
    const OFFSET: f32 = 8_388_608.0;
    let field = simd.and_u32s(simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(shift)), simd.splat_u32s(1023));
    Lanes { simd, raw: simd.transmute_f32s_u32s(simd.or_u32s(field, simd.splat_u32s(OFFSET.to_bits()))) } - OFFSET
}

/// A colour with no channel beyond a byte's range.
#[inline(always)]
pub(crate) fn saturate<S: Simd>(colour: Vectors<S>) -> Vectors<S> {
    let full = colour.x.splat(255.0);
    Vectors { x: colour.x.min(full), y: colour.y.min(full), z: colour.z.min(full) }
}
