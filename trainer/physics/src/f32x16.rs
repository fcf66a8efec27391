//! Sixteen lanes of `f32`, in the instructions that every CPU of the build's architecture has.

use std::iter::Sum;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use bytemuck::{Pod, Zeroable};
use wide::{CmpEq, CmpLe, CmpLt, f32x8, i32x8};

use crate::{Mask, Real};

/// A [`Real`] of sixteen lanes. It fills a cache line, and casts to any SIMD register or registers of that size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct F32x16(pub [f32; 16]);

/// The [`Mask`] of an [`F32x16`]. A lane's bits are all set or all clear.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mask16([f32x8; 2]);

impl F32x16 {
    #[inline]
    fn halves(self) -> [f32x8; 2] {
        bytemuck::cast(self)
    }

    #[inline]
    fn map(self, operation: impl Fn(f32x8) -> f32x8) -> Self {
        let [low, high] = self.halves();
        bytemuck::cast([operation(low), operation(high)])
    }

    #[inline]
    fn zip(self, other: Self, operation: impl Fn(f32x8, f32x8) -> f32x8) -> Self {
        bytemuck::cast(zip(self.halves(), other.halves(), operation))
    }
}

#[inline]
fn zip(one: [f32x8; 2], other: [f32x8; 2], operation: impl Fn(f32x8, f32x8) -> f32x8) -> [f32x8; 2] {
    [operation(one[0], other[0]), operation(one[1], other[1])]
}

macro_rules! arithmetic {
    ($($operator:ident::$method:ident),+) => {$(
        impl $operator for F32x16 {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                self.zip(other, $operator::$method)
            }
        }

        impl $operator<f64> for F32x16 {
            type Output = Self;

            #[inline]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )+};
}

arithmetic!(Add::add, Sub::sub, Mul::mul, Div::div);

impl Neg for F32x16 {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Sum for F32x16 {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

impl Real for F32x16 {
    const LANES: usize = 16;
    type Mask = Mask16;

    #[inline]
    fn splat(value: f64) -> Self {
        Self([value as f32; 16])
    }

    #[inline]
    fn lane(&self, lane: usize) -> f64 {
        self.0[lane].into()
    }

    #[inline]
    fn set_lane(&mut self, lane: usize, value: f64) {
        self.0[lane] = value as f32;
    }

    #[inline]
    fn select(Mask16(mask): Mask16, if_true: Self, if_false: Self) -> Self {
        let (if_true, if_false) = (if_true.halves(), if_false.halves());
        bytemuck::cast([mask[0].blend(if_true[0], if_false[0]), mask[1].blend(if_true[1], if_false[1])])
    }

    #[inline]
    fn less(self, other: Self) -> Mask16 {
        Mask16(zip(self.halves(), other.halves(), CmpLt::cmp_lt))
    }

    #[inline]
    fn at_most(self, other: Self) -> Mask16 {
        Mask16(zip(self.halves(), other.halves(), CmpLe::cmp_le))
    }

    #[inline]
    fn to_single(self) -> Self {
        self
    }

    #[inline]
    fn abs(self) -> Self {
        self.map(f32x8::abs)
    }

    #[inline]
    fn min(self, other: Self) -> Self {
        self.zip(other, f32x8::fast_min)
    }

    #[inline]
    fn max(self, other: Self) -> Self {
        self.zip(other, f32x8::fast_max)
    }

    #[inline]
    fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    #[inline]
    fn copysign(self, sign: Self) -> Self {
        self.zip(sign, f32x8::copysign)
    }

    #[inline]
    fn sqrt(self) -> Self {
        self.map(f32x8::sqrt)
    }

    fn sin_cos(self) -> (Self, Self) {
        let [low, high] = self.halves().map(f32x8::sin_cos);
        (bytemuck::cast([low.0, high.0]), bytemuck::cast([low.1, high.1]))
    }

    fn acos(self) -> Self {
        self.map(f32x8::acos)
    }

    fn atan2(self, x: Self) -> Self {
        self.zip(x, f32x8::atan2)
    }

    fn tanh(self) -> Self {
        // It rounds to ±1 beyond 10, and `exp` gives zero where it would overflow.
        let grown = (self.clip(-10.0, 10.0) * 2.0).map(f32x8::exp);
        (grown - 1.0) / (grown + 1.0)
    }
}

impl Mask for Mask16 {
    #[inline]
    fn from_bits(bits: u32) -> Self {
        let own_bit = i32x8::new([1, 2, 4, 8, 16, 32, 64, 128]);
        let half = |bits: u32| bytemuck::cast((i32x8::splat(bits as i32) & own_bit).cmp_eq(own_bit));
        Self([half(bits), half(bits >> 8)])
    }

    #[inline]
    fn bits(self) -> u32 {
        (self.0[0].move_mask() | self.0[1].move_mask() << 8) as u32
    }
}

impl BitAnd for Mask16 {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(zip(self.0, other.0, BitAnd::bitand))
    }
}

impl BitOr for Mask16 {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(zip(self.0, other.0, BitOr::bitor))
    }
}

impl Not for Mask16 {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self([!self.0[0], !self.0[1]])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every function of [`Real`], of two arguments.
    fn functions<R: Real>(x: R, y: R) -> [R; 15] {
        let ((sin, cos), unit) = (x.sin_cos(), x.clip(-1.0, 1.0));
        let (less, at_most) = (R::from_mask(x.less(y)), R::from_mask(!x.at_most(y)));
        let exact = [x + y, x - y, x * y / 3.0, -x.abs().sqrt(), x.min(y), x.max(y), x.copysign(y), less, at_most];
        let approximate = [sin, cos, unit, unit.acos(), x.atan2(y), x.tanh()];
        std::array::from_fn(|index| if index < 9 { exact[index] } else { approximate[index - 9] })
    }

    #[test]
    fn each_lane_agrees_with_f64_whatever_its_neighbours_hold() {
        let values = [0.0, 1e-4, -0.03, 0.3, 0.49, -0.51, 0.9, 1.0, -1.0, 1.6, 3.25, -7.5, 12.0, -60.0, 100.0, 0.125];
        let x = F32x16(values);
        for turn in 0..16 {
            let y = F32x16::from_fn(|lane| x.lane((lane + turn) % 16));
            for lane in 0..16 {
                let (own_x, own_y) = (x.lane(lane), y.lane(lane));
                let among = |neighbour: f64, own| F32x16::from_fn(|other| if other == 3 { own } else { neighbour });
                let alone = [0.0, f64::NAN, 1e30].map(|other| functions(among(other, own_x), among(other, own_y)));
                for (index, (found, expected)) in functions(x, y).iter().zip(functions(own_x, own_y)).enumerate() {
                    let error = (found.lane(lane) - expected).abs() / expected.abs().max(1.0);
                    assert!(error < 5e-7, "function {index} of {own_x} and {own_y}: {error}");
                    assert!(alone.iter().all(|alone| alone[index].lane(3) == found.lane(lane)), "function {index}");
                }
            }
        }
    }

    #[test]
    fn a_mask_keeps_its_bits() {
        let mask = Mask16::from_bits(0x8106);
        assert_eq!((mask.lanes().collect::<Vec<_>>(), (!mask).bits()), (vec![1, 2, 8, 15], 0x7ef9));
        assert!(mask.any() && !mask.all() && (mask | !mask).all() && !(mask & !mask).any());
    }
}
