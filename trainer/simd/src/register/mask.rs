use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use bytemuck::{Zeroable, bytes_of};
use pulp::Simd;

use crate::{Lanes, Vec3};

/// One `bool` in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Mask<S: Simd> {
    /// The proof that the CPU has the instruction set.
    pub simd: S,
    /// The register.
    pub raw: S::m32s,
}

macro_rules! binary_operator {
    ($trait:ident, $method:ident, $assign_trait:ident, $assign:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Mask<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { simd: self.simd, raw: self.simd.$instruction(self.raw, other.raw) }
            }
        }

        impl<S: Simd> $assign_trait for Mask<S> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = (*self).$method(other);
            }
        }
    };
}
binary_operator!(BitAnd, bitand, BitAndAssign, bitand_assign, and_m32s);
binary_operator!(BitOr, bitor, BitOrAssign, bitor_assign, or_m32s);

impl<S: Simd> Not for Mask<S> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self { simd: self.simd, raw: self.simd.not_m32s(self.raw) }
    }
}

impl<S: Simd> Mask<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn new(simd: S, value: bool) -> Self {
        let none = Self { simd, raw: Zeroable::zeroed() };
        if value { !none } else { none }
    }

    /// True in one lane alone.
    #[inline(always)]
    pub fn only(simd: S, lane: usize) -> Self {
        let mut flags = Lanes::zero(simd);
        flags.as_slice_mut()[lane] = 1.0;
        flags.is_positive()
    }

    /// `chosen` where it is true.
    #[inline(always)]
    pub fn select(self, chosen: Lanes<S>, otherwise: Lanes<S>) -> Lanes<S> {
        chosen.with(self.simd.select_f32s(self.raw, chosen.raw, otherwise.raw))
    }

    /// `chosen` where it is true.
    #[inline(always)]
    pub fn select_vec3(self, chosen: Vec3<S>, otherwise: Vec3<S>) -> Vec3<S> {
        Vec3 {
            x: self.select(chosen.x, otherwise.x),
            y: self.select(chosen.y, otherwise.y),
            z: self.select(chosen.z, otherwise.z),
        }
    }

    /// Overwrites the lanes of `target` in which it is true.
    #[inline(always)]
    pub fn assign(self, target: &mut Lanes<S>, value: Lanes<S>) {
        // `max` changes nothing, and keeps the compiler from using a masked store, which is very slow on AMD's cores.
        *target = self.select(value, target.max(*target));
    }

    /// Zeroes the lanes of `target` in which it is false.
    #[inline(always)]
    pub fn retain(self, target: &mut Lanes<S>) {
        *target = self.keep(target.max(*target));
    }

    /// `value` where it is true, and zero elsewhere, even where `value` is NaN.
    #[inline(always)]
    pub fn keep(self, value: Lanes<S>) -> Lanes<S> {
        self.select(value, value.splat(0.0))
    }

    /// Whether it is true in any lane.
    #[inline(always)]
    pub fn any(self) -> bool {
        bytes_of(&self.raw) != bytes_of(&S::m32s::zeroed())
    }

    /// Whether it is true in every lane.
    #[inline(always)]
    pub fn all(self) -> bool {
        !(!self).any()
    }

    /// Lane `n` as bit `n`.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        const BITS: [f32; 16] = [
            1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0, 4096.0, 8192.0, 16384.0, 32768.0,
        ];
        self.simd.reduce_sum_f32s(self.keep(Lanes::load(self.simd, &BITS)).raw) as u32
    }

    /// The lanes in which it is true, in order.
    #[inline(always)]
    pub fn lanes(self) -> impl Iterator<Item = usize> {
        let mut bits = self.bits();
        std::iter::from_fn(move || {
            let lane = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(lane)
        })
    }
}
