use std::ops::Mul;

use pulp::Simd;

use crate::{Lanes, Vec3};

/// A quaternion in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Quat<S: Simd> {
    /// The scalar part.
    pub w: Lanes<S>,
    /// The vector part.
    pub xyz: Vec3<S>,
}

impl<S: Simd> Quat<S> {
    /// The same quaternion in every lane, with its scalar part first.
    #[inline(always)]
    pub fn splat(simd: S, [w, x, y, z]: [f32; 4]) -> Self {
        Self { w: Lanes::new(simd, w), xyz: Vec3::splat(simd, [x, y, z]) }
    }

    /// No rotation.
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        Self::splat(simd, [1.0, 0.0, 0.0, 0.0])
    }

    /// The first four of `values`, with the scalar part first.
    #[inline(always)]
    pub fn from_slice(values: &[Lanes<S>]) -> Self {
        Self { w: values[0], xyz: Vec3::from_slice(&values[1..]) }
    }

    /// With the scalar part first.
    #[inline(always)]
    pub fn to_array(self) -> [Lanes<S>; 4] {
        [self.w, self.xyz.x, self.xyz.y, self.xyz.z]
    }

    /// A rotation about a unit `axis`.
    #[inline(always)]
    pub fn from_axis_angle(axis: Vec3<S>, angle: Lanes<S>) -> Self {
        let (sin, cos) = (angle * 0.5).sin_cos();
        Self { w: cos, xyz: axis * sin }
    }

    /// A rotation about `vector` by its length.
    #[inline(always)]
    pub fn from_scaled_axis(vector: Vec3<S>) -> Self {
        let angle = vector.length_squared().max(vector.x.splat(1e-24)).sqrt();
        Self::from_axis_angle(vector * (1.0 / angle), angle)
    }

    /// The axis times the angle, which is at most π.
    #[inline(always)]
    pub fn to_scaled_axis(self) -> Vec3<S> {
        let sin = self.xyz.length_squared().max(self.w.splat(1e-24)).sqrt();
        self.xyz * (sin.atan2(self.w.abs()) * 2.0 * self.w.sign() / sin)
    }

    /// The opposite rotation.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self { w: self.w, xyz: -self.xyz }
    }

    /// Scaled to unit length. Zero becomes the identity.
    #[inline(always)]
    pub fn normalize(self) -> Self {
        let squared = self.xyz.dot_add(self.xyz, self.w * self.w);
        let least = squared.splat(1e-30);
        let scale = 1.0 / squared.max(least).sqrt();
        Self { w: squared.less_than(least).select(scale.splat(1.0), self.w * scale), xyz: self.xyz * scale }
    }

    /// The matrix of a unit quaternion.
    #[inline(always)]
    pub fn to_mat3(self) -> Mat3<S> {
        let (Vec3 { x, y, z }, twice, one) = (self.xyz, self.xyz + self.xyz, self.w.splat(1.0));
        let (w, less_xx) = (twice * self.w, x.neg_mul_add(twice.x, one));
        let xx = z.neg_mul_add(twice.z, y.neg_mul_add(twice.y, one));
        let (yy, zz) = (z.neg_mul_add(twice.z, less_xx), y.neg_mul_add(twice.y, less_xx));
        Mat3 {
            columns: [
                Vec3 { x: xx, y: x.mul_add(twice.y, w.z), z: x.mul_add(twice.z, -w.y) },
                Vec3 { x: x.mul_add(twice.y, -w.z), y: yy, z: y.mul_add(twice.z, w.x) },
                Vec3 { x: x.mul_add(twice.z, w.y), y: y.mul_add(twice.z, -w.x), z: zz },
            ],
        }
    }
}

impl<S: Simd> Mul for Quat<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.xyz, other.xyz);
        let w = a.z.neg_mul_add(b.z, a.y.neg_mul_add(b.y, a.x.neg_mul_add(b.x, self.w * other.w)));
        Self { w, xyz: a.cross_add(b, a.mul_add(other.w, b * self.w)) }
    }
}

/// Rotates a vector.
impl<S: Simd> Mul<Vec3<S>> for Quat<S> {
    type Output = Vec3<S>;
    #[inline(always)]
    fn mul(self, vector: Vec3<S>) -> Vec3<S> {
        let across = self.xyz.cross(vector) * 2.0;
        self.xyz.cross_add(across, across.mul_add(self.w, vector))
    }
}

/// A 3×3 matrix in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Mat3<S: Simd> {
    /// For a rotation, these are the rotated frame's axes.
    pub columns: [Vec3<S>; 3],
}

impl<S: Simd> Mat3<S> {
    /// The same matrix in every lane.
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [[f32; 3]; 3]) -> Self {
        Self { columns: [Vec3::splat(simd, x), Vec3::splat(simd, y), Vec3::splat(simd, z)] }
    }

    /// No rotation.
    #[inline(always)]
    pub fn identity(simd: S) -> Self {
        Self::splat(simd, [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
    }

    /// For a rotation, its inverse.
    #[inline(always)]
    pub fn transpose(self) -> Self {
        let [a, b, c] = self.columns;
        Self {
            columns: [
                Vec3 { x: a.x, y: b.x, z: c.x },
                Vec3 { x: a.y, y: b.y, z: c.y },
                Vec3 { x: a.z, y: b.z, z: c.z },
            ],
        }
    }

    /// `self * vector + addend`.
    #[inline(always)]
    pub fn mul_add(self, vector: Vec3<S>, addend: Vec3<S>) -> Vec3<S> {
        let [x, y, z] = self.columns;
        z.mul_add(vector.z, y.mul_add(vector.y, x.mul_add(vector.x, addend)))
    }

    /// `self.transpose() * vector`: for a rotation, the vector in its frame.
    #[inline(always)]
    pub fn transpose_mul(self, vector: Vec3<S>) -> Vec3<S> {
        let [x, y, z] = self.columns;
        Vec3 { x: x.dot(vector), y: y.dot(vector), z: z.dot(vector) }
    }
}

impl<S: Simd> Mul<Vec3<S>> for Mat3<S> {
    type Output = Vec3<S>;
    #[inline(always)]
    fn mul(self, vector: Vec3<S>) -> Vec3<S> {
        let [x, y, z] = self.columns;
        z.mul_add(vector.z, y.mul_add(vector.y, x * vector.x))
    }
}

impl<S: Simd> Mul for Mat3<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let [x, y, z] = other.columns;
        Self { columns: [self * x, self * y, self * z] }
    }
}
