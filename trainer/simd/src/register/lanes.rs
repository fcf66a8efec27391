use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use pulp::Simd;

use crate::Mask;

/// One `f32` in each lane of a register.
#[derive(Clone, Copy, Debug)]
// pulp's registers are aligned as one `f32` is, so beside a smaller field they would straddle cache lines.
#[cfg_attr(target_arch = "x86_64", repr(align(32)))]
pub struct Lanes<S: Simd> {
    /// The proof that the CPU has the instruction set. It takes no space.
    pub simd: S,
    /// The register.
    pub raw: S::f32s,
}

macro_rules! binary_operator {
    ($trait:ident, $method:ident, $assign_trait:ident, $assign:ident, $instruction:ident) => {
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

        impl<S: Simd> $trait<Lanes<S>> for f32 {
            type Output = Lanes<S>;
            #[inline(always)]
            fn $method(self, other: Lanes<S>) -> Lanes<S> {
                other.splat(self).$method(other)
            }
        }

        impl<S: Simd, T> $assign_trait<T> for Lanes<S>
        where
            Self: $trait<T, Output = Self>,
        {
            #[inline(always)]
            fn $assign(&mut self, other: T) {
                *self = (*self).$method(other);
            }
        }
    };
}
binary_operator!(Add, add, AddAssign, add_assign, add_f32s);
binary_operator!(Sub, sub, SubAssign, sub_assign, sub_f32s);
binary_operator!(Mul, mul, MulAssign, mul_assign, mul_f32s);
binary_operator!(Div, div, DivAssign, div_assign, div_f32s);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f32s(self.raw))
    }
}

macro_rules! comparisons {
    ($($method:ident: $instruction:ident),+) => {$(
        /// False where either side is NaN.
        #[inline(always)]
        pub fn $method(self, other: Self) -> Mask<S> {
            Mask { simd: self.simd, raw: self.simd.$instruction(self.raw, other.raw) }
        }
    )+};
}

impl<S: Simd> Lanes<S> {
    /// How many lanes there are.
    pub const COUNT: usize = S::F32_LANES;

    /// `value` in every lane.
    #[inline(always)]
    pub fn new(simd: S, value: f32) -> Self {
        Self { simd, raw: simd.splat_f32s(value) }
    }

    /// Zero in every lane.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::new(simd, 0.0)
    }

    /// The first [`Self::COUNT`] of `values`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32]) -> Self {
        Self { simd, raw: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::COUNT])) }
    }

    /// Overwrites the first [`Self::COUNT`] of `values`.
    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        values[..Self::COUNT].copy_from_slice(self.as_slice());
    }

    /// Another register of the same instruction set.
    #[inline(always)]
    pub fn with(self, raw: S::f32s) -> Self {
        Self { simd: self.simd, raw }
    }

    /// `value` in every lane of another register.
    #[inline(always)]
    pub fn splat(self, value: f32) -> Self {
        Self::new(self.simd, value)
    }

    /// The lanes, in order.
    #[inline(always)]
    pub fn as_slice(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(&self.raw))
    }

    /// The lanes, in order.
    #[inline(always)]
    pub fn as_slice_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.raw))
    }

    /// `self * factor + addend`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add_f32s(self.raw, factor.raw, addend.raw))
    }

    /// `addend - self * factor`, rounded once.
    #[inline(always)]
    pub fn neg_mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.negate_mul_add_f32s(self.raw, factor.raw, addend.raw))
    }

    /// The lesser in each lane.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(self.simd.min_f32s(self.raw, other.raw))
    }

    /// The greater in each lane.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(self.simd.max_f32s(self.raw, other.raw))
    }

    /// The nearest value from `low` to `high`.
    #[inline(always)]
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.max(self.splat(low)).min(self.splat(high))
    }

    /// The magnitude.
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(self.simd.abs_f32s(self.raw))
    }

    /// The square root.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f32s(self.raw))
    }

    /// −1 below zero, and otherwise 1, whichever sign a zero has.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self.is_negative().select(self.splat(-1.0), self.splat(1.0))
    }

    /// The nearest whole number, for magnitudes below 2²².
    #[inline(always)]
    pub fn round(self) -> Self {
        // Adding 1.5 × 2²³ leaves no bits for the fraction.
        const ROUNDER: f32 = 12_582_912.0;
        self + ROUNDER - ROUNDER
    }

    /// The greatest whole number that is not above it, for magnitudes below 2²².
    #[inline(always)]
    pub fn floor(self) -> Self {
        let nearest = self.round();
        nearest.greater_than(self).select(nearest - 1.0, nearest)
    }

    comparisons!(less_than: less_than_f32s, at_most: less_than_or_equal_f32s, equals: equal_f32s);
    comparisons!(greater_than: greater_than_f32s, at_least: greater_than_or_equal_f32s);

    /// Where it is below zero.
    #[inline(always)]
    pub fn is_negative(self) -> Mask<S> {
        self.less_than(self.splat(0.0))
    }

    /// Where it is above zero.
    #[inline(always)]
    pub fn is_positive(self) -> Mask<S> {
        self.greater_than(self.splat(0.0))
    }
}
