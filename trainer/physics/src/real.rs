//! The numbers that a control step is written in: one for each of a block's environments.

use std::fmt::Debug;
use std::iter::Sum;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// A truth value for each lane. The default is false.
pub trait Mask:
    Copy + Debug + Default + Send + Sync + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    /// Lane `n` is bit `n`.
    fn from_bits(bits: u32) -> Self;

    /// The inverse of [`Self::from_bits`].
    fn bits(self) -> u32;

    /// `value` in every lane.
    #[inline]
    fn splat(value: bool) -> Self {
        if value { !Self::default() } else { Self::default() }
    }

    /// Whether it holds in some lane.
    #[inline]
    fn any(self) -> bool {
        self.bits() != 0
    }

    /// Whether it holds in every lane.
    #[inline]
    fn all(self) -> bool {
        !(!self).any()
    }

    /// Whether it holds in this lane.
    #[inline]
    fn lane(self, lane: usize) -> bool {
        self.bits() >> lane & 1 == 1
    }

    /// The lanes in which it holds, in order.
    #[inline]
    fn lanes(self) -> impl Iterator<Item = usize> {
        let mut bits = self.bits();
        std::iter::from_fn(move || {
            let lane = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(lane)
        })
    }
}

/// A real number for each lane. Every operation acts on each lane alone. The default is zero.
///
/// The methods without documentation are `f64`'s, except that those of a narrower type may do anything with a NaN.
#[expect(missing_docs, reason = "these are the methods of `f64`")]
pub trait Real:
    Copy
    + Debug
    + Default
    + PartialEq
    + Send
    + Sync
    + 'static
    + Sum
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// How many environments a block has.
    const LANES: usize;
    /// The result of a comparison.
    type Mask: Mask;

    /// `value` in every lane.
    fn splat(value: f64) -> Self;
    /// One lane's value, exactly.
    fn lane(&self, lane: usize) -> f64;
    /// Rounds `value` into one lane.
    fn set_lane(&mut self, lane: usize, value: f64);
    /// `if_true` in the lanes of `mask`, and `if_false` in the others.
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    /// Where `self < other`.
    fn less(self, other: Self) -> Self::Mask;
    /// Where `self <= other`.
    fn at_most(self, other: Self) -> Self::Mask;
    /// Rounded to the nearest `f32`.
    fn to_single(self) -> Self;

    fn abs(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn clamp(self, low: Self, high: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn sqrt(self) -> Self;
    fn sin_cos(self) -> (Self, Self);
    fn acos(self) -> Self;
    fn atan2(self, x: Self) -> Self;
    fn tanh(self) -> Self;

    /// Each lane's value from its index.
    #[inline]
    fn from_fn(mut value: impl FnMut(usize) -> f64) -> Self {
        let mut number = Self::default();
        (0..Self::LANES).for_each(|lane| number.set_lane(lane, value(lane)));
        number
    }

    /// 1 in the lanes of `mask`, and 0 in the others.
    #[inline]
    fn from_mask(mask: Self::Mask) -> Self {
        Self::select(mask, Self::splat(1.0), Self::default())
    }

    /// Takes `value` in the lanes of `mask`.
    #[inline]
    fn set_where(&mut self, mask: Self::Mask, value: Self) {
        *self = Self::select(mask, value, *self);
    }

    /// Where `self < limit`.
    #[inline]
    fn below(self, limit: f64) -> Self::Mask {
        self.less(Self::splat(limit))
    }

    /// Where `self > limit`.
    #[inline]
    fn above(self, limit: f64) -> Self::Mask {
        Self::splat(limit).less(self)
    }

    /// Clamped to the same bounds in every lane.
    #[inline]
    fn clip(self, low: f64, high: f64) -> Self {
        self.clamp(Self::splat(low), Self::splat(high))
    }

    /// Times itself.
    #[inline]
    fn squared(self) -> Self {
        self * self
    }
}

impl Mask for bool {
    #[inline]
    fn from_bits(bits: u32) -> Self {
        bits & 1 == 1
    }

    #[inline]
    fn bits(self) -> u32 {
        self.into()
    }
}

macro_rules! inherent {
    ($($name:ident($($argument:ident),*) -> $output:ty),+) => {$(
        #[inline]
        fn $name(self $(, $argument: Self)*) -> $output {
            f64::$name(self $(, $argument)*)
        }
    )+};
}

impl Real for f64 {
    const LANES: usize = 1;
    type Mask = bool;

    #[inline]
    fn splat(value: f64) -> Self {
        value
    }

    #[inline]
    fn lane(&self, _: usize) -> f64 {
        *self
    }

    #[inline]
    fn set_lane(&mut self, _: usize, value: f64) {
        *self = value;
    }

    #[inline]
    fn select(mask: bool, if_true: Self, if_false: Self) -> Self {
        if mask { if_true } else { if_false }
    }

    #[inline]
    fn less(self, other: Self) -> bool {
        self < other
    }

    #[inline]
    fn at_most(self, other: Self) -> bool {
        self <= other
    }

    #[inline]
    fn to_single(self) -> Self {
        f64::from(self as f32)
    }

    inherent!(abs() -> Self, min(other) -> Self, max(other) -> Self, clamp(low, high) -> Self, copysign(sign) -> Self);
    inherent!(sqrt() -> Self, sin_cos() -> (Self, Self), acos() -> Self, atan2(x) -> Self, tanh() -> Self);
}
