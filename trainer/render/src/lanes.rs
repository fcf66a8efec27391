//! Arithmetic on one number for each of several rays.
//!
//! Everything here must inline into the function that `pulp` compiles for each instruction set. Nothing uses fused
//! multiply-add, so every instruction set draws the same bytes.

use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use glam::Vec3A;
use pulp::Simd;

#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd> {
    pub(crate) simd: S,
    pub(crate) raw: S::f32s,
}

#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd> {
    simd: S,
    pub(crate) raw: S::m32s,
}

macro_rules! binary_operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$instruction(self.raw, other.raw))
            }
        }

        impl<S: Simd> $trait<f32> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.splat(other))
            }
        }
    };
}
binary_operator!(Add, add, add_f32s);
binary_operator!(Sub, sub, sub_f32s);
binary_operator!(Mul, mul, mul_f32s);
binary_operator!(Div, div, div_f32s);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f32s(self.raw))
    }
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub(crate) fn with(self, raw: S::f32s) -> Self {
        Self { simd: self.simd, raw }
    }

    #[inline(always)]
    pub(crate) fn as_slice(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(&self.raw))
    }

    #[inline(always)]
    pub(crate) fn as_slice_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.raw))
    }

    /// `value` in every lane.
    #[inline(always)]
    pub(crate) fn splat(self, value: f32) -> Self {
        self.with(self.simd.splat_f32s(value))
    }

    #[inline(always)]
    pub(crate) fn min(self, other: Self) -> Self {
        self.with(self.simd.min_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        self.with(self.simd.max_f32s(self.raw, other.raw))
    }

    #[inline(always)]
    pub(crate) fn clamp(self, low: f32, high: f32) -> Self {
        self.max(self.splat(low)).min(self.splat(high))
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        self.with(self.simd.abs_f32s(self.raw))
    }

    #[inline(always)]
    pub(crate) fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f32s(self.raw))
    }

    /// False where either side is NaN, which is how a ray misses a curved shape.
    #[inline(always)]
    pub(crate) fn less_than(self, other: Self) -> Mask<S> {
        Mask { simd: self.simd, raw: self.simd.less_than_f32s(self.raw, other.raw) }
    }

    /// A triangle wave between −1 and 1, with a period of 1.
    #[inline(always)]
    pub(crate) fn triangle_wave(self) -> Self {
        // Adding 1.5 × 2²³ leaves no bits for the fraction, so it rounds to the nearest whole number.
        const ROUNDER: f32 = 12_582_912.0;
        (self - (self + ROUNDER - ROUNDER)).abs() * 4.0 - 1.0
    }

    /// Rounds a value that is not negative to a byte, saturating.
    #[inline(always)]
    pub(crate) fn to_byte(self) -> S::u32s {
        // Adding 2²³ moves the rounded value into the lowest bits.
        let shifted = self.min(self.splat(255.0)) + 8_388_608.0;
        self.simd.and_u32s(self.simd.transmute_u32s_f32s(shifted.raw), self.simd.splat_u32s(0xff))
    }
}

impl<S: Simd> BitAnd for Mask<S> {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self { simd: self.simd, raw: self.simd.and_m32s(self.raw, other.raw) }
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub(crate) fn select(self, chosen: Lanes<S>, otherwise: Lanes<S>) -> Lanes<S> {
        chosen.with(self.simd.select_f32s(self.raw, chosen.raw, otherwise.raw))
    }

    #[inline(always)]
    pub(crate) fn any(self) -> bool {
        self.simd.first_true_m32s(self.raw) < S::F32_LANES
    }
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
