//! Vectors and rotation matrices in lanes.

use std::ops::{Add, Mul, Neg, Sub};

use saccade_physics::Real;

#[derive(Clone, Copy)]
pub(super) struct Vec3<R> {
    pub(super) x: R,
    pub(super) y: R,
    pub(super) z: R,
}

impl<R: Real> Vec3<R> {
    pub(super) const X: [f64; 3] = [1.0, 0.0, 0.0];

    /// The same vector in every lane.
    pub(super) fn splat(vector: [f64; 3]) -> Self {
        vector.map(R::splat).into()
    }

    pub(super) fn to_array(self) -> [R; 3] {
        [self.x, self.y, self.z]
    }

    fn dot(self, other: Self) -> R {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub(super) fn cross(self, other: Self) -> Self {
        let (Self { x, y, z }, Self { x: u, y: v, z: w }) = (self, other);
        Self { x: y * w - v * z, y: z * u - w * x, z: x * v - u * y }
    }

    pub(super) fn length(self) -> R {
        self.dot(self).sqrt()
    }

    /// The unit vector along it, or along x if it has no length.
    pub(super) fn direction(self) -> Self {
        let scale = R::splat(1.0) / self.length();
        let (has_length, unit) = (scale.above(0.0) & scale.below(f64::INFINITY), (self * scale).to_array());
        std::array::from_fn(|axis| R::select(has_length, unit[axis], R::splat(Self::X[axis]))).into()
    }
}

impl<R> From<[R; 3]> for Vec3<R> {
    fn from([x, y, z]: [R; 3]) -> Self {
        Self { x, y, z }
    }
}

impl<R: Real> Add for Vec3<R> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

impl<R: Real> Sub for Vec3<R> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

impl<R: Real> Neg for Vec3<R> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { x: -self.x, y: -self.y, z: -self.z }
    }
}

impl<R: Real> Mul<R> for Vec3<R> {
    type Output = Self;

    fn mul(self, scale: R) -> Self {
        Self { x: self.x * scale, y: self.y * scale, z: self.z * scale }
    }
}

/// A frame's axes in the world: the columns of its rotation matrix.
#[derive(Clone, Copy)]
pub(super) struct Axes<R> {
    pub(super) x: Vec3<R>,
    pub(super) y: Vec3<R>,
    pub(super) z: Vec3<R>,
}

impl<R: Real> Axes<R> {
    /// From one of MuJoCo's matrices.
    pub(super) fn from_rows(rows: &[R; 9]) -> Self {
        let column = |axis: usize| Vec3 { x: rows[axis], y: rows[3 + axis], z: rows[6 + axis] };
        Self { x: column(0), y: column(1), z: column(2) }
    }

    pub(super) fn to_world(self, local: Vec3<R>) -> Vec3<R> {
        self.x * local.x + self.y * local.y + self.z * local.z
    }

    pub(super) fn to_local(self, world: Vec3<R>) -> Vec3<R> {
        Vec3 { x: self.x.dot(world), y: self.y.dot(world), z: self.z.dot(world) }
    }
}
