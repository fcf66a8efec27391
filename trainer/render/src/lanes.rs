//! Arithmetic on several rays at once.

use glam::Vec3A;
use pulp::Simd;
pub(crate) use saccade_simd::{Lanes, Mask};

/// A triangle wave between −1 and 1, with a period of 1.
#[inline(always)]
pub(crate) fn triangle_wave<S: Simd>(phase: Lanes<S>) -> Lanes<S> {
    (phase - phase.round()).abs() * 4.0 - 1.0
}

/// Rounds a value that is not negative to a byte, saturating.
#[inline(always)]
pub(crate) fn to_byte<S: Simd>(value: Lanes<S>) -> S::u32s {
    // Adding 2²³ moves the rounded value into the lowest bits.
    let (simd, shifted) = (value.simd, value.min(value.splat(255.0)) + 8_388_608.0);
    simd.and_u32s(simd.transmute_u32s_f32s(shifted.raw), simd.splat_u32s(0xff))
}

/// A vector for each ray.
#[derive(Clone, Copy)]
pub(crate) struct Vectors<S: Simd> {
    pub(crate) x: Lanes<S>,
    pub(crate) y: Lanes<S>,
    pub(crate) z: Lanes<S>,
}

impl<S: Simd> Vectors<S> {
    #[inline(always)]
    pub(crate) fn dot(self, other: Vec3A) -> Lanes<S> {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    #[inline(always)]
    pub(crate) fn length_squared(self) -> Lanes<S> {
        self.x * self.x + self.y * self.y + self.z * self.z
    }

    #[inline(always)]
    pub(crate) fn scaled(self, factors: Vec3A) -> Self {
        Self { x: self.x * factors.x, y: self.y * factors.y, z: self.z * factors.z }
    }

    #[inline(always)]
    pub(crate) fn times(self, factor: Lanes<S>) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }

    /// The points at `distance` along these directions from `origin`.
    #[inline(always)]
    pub(crate) fn along_ray(self, origin: Vec3A, distance: Lanes<S>) -> Self {
        Self { x: self.x * distance + origin.x, y: self.y * distance + origin.y, z: self.z * distance + origin.z }
    }
}
