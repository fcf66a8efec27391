use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use pulp::Simd;

use crate::{Lanes, Mask};

/// A vector in each lane.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "these are its coordinates")]
pub struct Vec3<S: Simd> {
    pub x: Lanes<S>,
    pub y: Lanes<S>,
    pub z: Lanes<S>,
}

impl<S: Simd> Vec3<S> {
    /// The same vector in every lane.
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [f32; 3]) -> Self {
        Self { x: Lanes::new(simd, x), y: Lanes::new(simd, y), z: Lanes::new(simd, z) }
    }

    /// Zero in every lane.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, [0.0; 3])
    }

    /// The first three of `values`.
    #[inline(always)]
    pub fn from_slice(values: &[Lanes<S>]) -> Self {
        Self { x: values[0], y: values[1], z: values[2] }
    }

    /// Its coordinates.
    #[inline(always)]
    pub fn to_array(self) -> [Lanes<S>; 3] {
        [self.x, self.y, self.z]
    }

    /// The scalar product.
    #[inline(always)]
    pub fn dot(self, other: Self) -> Lanes<S> {
        self.z.mul_add(other.z, self.y.mul_add(other.y, self.x * other.x))
    }

    /// `self.dot(other) + addend`.
    #[inline(always)]
    pub fn dot_add(self, other: Self, addend: Lanes<S>) -> Lanes<S> {
        self.z.mul_add(other.z, self.y.mul_add(other.y, self.x.mul_add(other.x, addend)))
    }

    /// The vector product.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        Self {
            x: self.z.neg_mul_add(other.y, self.y * other.z),
            y: self.x.neg_mul_add(other.z, self.z * other.x),
            z: self.y.neg_mul_add(other.x, self.x * other.y),
        }
    }

    /// `self.cross(other) + addend`.
    #[inline(always)]
    pub fn cross_add(self, other: Self, addend: Self) -> Self {
        Self {
            x: self.z.neg_mul_add(other.y, self.y.mul_add(other.z, addend.x)),
            y: self.x.neg_mul_add(other.z, self.z.mul_add(other.x, addend.y)),
            z: self.y.neg_mul_add(other.x, self.x.mul_add(other.y, addend.z)),
        }
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Lanes<S>, addend: Self) -> Self {
        Self {
            x: self.x.mul_add(factor, addend.x),
            y: self.y.mul_add(factor, addend.y),
            z: self.z.mul_add(factor, addend.z),
        }
    }

    /// The square of its length.
    #[inline(always)]
    pub fn length_squared(self) -> Lanes<S> {
        self.dot(self)
    }

    /// Its length.
    #[inline(always)]
    pub fn length(self) -> Lanes<S> {
        self.length_squared().sqrt()
    }

    /// Its direction. A vector shorter than 1e-12 stays finite, and zero stays zero.
    #[inline(always)]
    pub fn normalize(self) -> Self {
        self * (1.0 / self.length_squared().max(self.x.splat(1e-24)).sqrt())
    }

    /// The lesser of each coordinate.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self { x: self.x.min(other.x), y: self.y.min(other.y), z: self.z.min(other.z) }
    }

    /// The greater of each coordinate.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self { x: self.x.max(other.x), y: self.y.max(other.y), z: self.z.max(other.z) }
    }

    /// Where no coordinate is greater than the other's.
    #[inline(always)]
    pub fn at_most(self, other: Self) -> Mask<S> {
        self.x.at_most(other.x) & self.y.at_most(other.y) & self.z.at_most(other.z)
    }

    /// The [`Lanes::sign`] of each coordinate.
    #[inline(always)]
    pub fn sign(self) -> Self {
        Self { x: self.x.sign(), y: self.y.sign(), z: self.z.sign() }
    }

    /// The magnitude of each coordinate.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self { x: self.x.abs(), y: self.y.abs(), z: self.z.abs() }
    }
}

macro_rules! binary_operator {
    ($trait:ident, $method:ident) => {
        /// Coordinate by coordinate.
        impl<S: Simd> $trait for Vec3<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { x: self.x.$method(other.x), y: self.y.$method(other.y), z: self.z.$method(other.z) }
            }
        }
    };
}
binary_operator!(Add, add);
binary_operator!(Sub, sub);
binary_operator!(Mul, mul);

impl<S: Simd> AddAssign for Vec3<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> Mul<Lanes<S>> for Vec3<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Lanes<S>) -> Self {
        Self { x: self.x * factor, y: self.y * factor, z: self.z * factor }
    }
}

impl<S: Simd> Mul<f32> for Vec3<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * self.x.splat(factor)
    }
}

impl<S: Simd> Neg for Vec3<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { x: -self.x, y: -self.y, z: -self.z }
    }
}
