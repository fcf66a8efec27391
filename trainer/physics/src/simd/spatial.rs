//! Spatial vectors and inertias, in the world's axes.

use std::ops::{AddAssign, Mul};

use saccade_simd::{Lanes, Mat3, Simd, Vec3};

/// A motion, or a torque and a force.
#[derive(Clone, Copy)]
pub(super) struct Spatial<S: Simd> {
    pub(super) angular: Vec3<S>,
    pub(super) linear: Vec3<S>,
}

impl<S: Simd> Spatial<S> {
    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        Self { angular: Vec3::zero(simd), linear: Vec3::zero(simd) }
    }

    #[inline(always)]
    pub(super) fn translation(axis: Vec3<S>) -> Self {
        Self { angular: Vec3::zero(axis.x.simd), linear: axis }
    }

    #[inline(always)]
    pub(super) fn rotation(axis: Vec3<S>, anchor: Vec3<S>) -> Self {
        Self { angular: axis, linear: anchor.cross(axis) }
    }

    /// The velocity that a motion gives a point.
    #[inline(always)]
    pub(super) fn at(&self, point: Vec3<S>) -> Vec3<S> {
        self.angular.cross_add(point, self.linear)
    }

    #[inline(always)]
    pub(super) fn dot(&self, other: &Self) -> Lanes<S> {
        self.angular.dot(other.angular) + self.linear.dot(other.linear)
    }

    #[inline(always)]
    pub(super) fn scaled(&self, factor: Lanes<S>) -> Self {
        Self { angular: self.angular * factor, linear: self.linear * factor }
    }

    /// The rate at which this velocity changes a `motion` that it carries, plus `addend`.
    #[inline(always)]
    pub(super) fn cross_motion_add(&self, motion: &Self, addend: Self) -> Self {
        Self {
            angular: self.angular.cross_add(motion.angular, addend.angular),
            linear: self.angular.cross_add(motion.linear, self.linear.cross_add(motion.angular, addend.linear)),
        }
    }

    /// The same for a `force` or a momentum.
    #[inline(always)]
    pub(super) fn cross_force_add(&self, force: &Self, addend: Self) -> Self {
        Self {
            angular: self.angular.cross_add(force.angular, self.linear.cross_add(force.linear, addend.angular)),
            linear: self.angular.cross_add(force.linear, addend.linear),
        }
    }

    #[inline(always)]
    pub(super) fn to_array(self) -> [Lanes<S>; 6] {
        let Self { angular, linear } = self;
        [angular.x, angular.y, angular.z, linear.x, linear.y, linear.z]
    }
}

impl<S: Simd> AddAssign for Spatial<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.angular += other.angular;
        self.linear += other.linear;
    }
}

/// A symmetric 3×3 matrix.
#[derive(Clone, Copy)]
pub(super) struct Symmetric<S: Simd> {
    pub(super) diagonal: Vec3<S>,
    /// The entries xy, xz and yz.
    pub(super) products: Vec3<S>,
}

impl<S: Simd> Symmetric<S> {
    #[inline(always)]
    pub(super) fn to_mat3(self) -> Mat3<S> {
        let (Vec3 { x: xx, y: yy, z: zz }, Vec3 { x: xy, y: xz, z: yz }) = (self.diagonal, self.products);
        Mat3 { columns: [Vec3 { x: xx, y: xy, z: xz }, Vec3 { x: xy, y: yy, z: yz }, Vec3 { x: xz, y: yz, z: zz }] }
    }
}

/// An inertia about some point.
#[derive(Clone, Copy)]
pub(super) struct Inertia<S: Simd> {
    pub(super) rotational: Symmetric<S>,
    /// The mass times the position of its centre.
    pub(super) moment: Vec3<S>,
    pub(super) mass: Lanes<S>,
}

impl<S: Simd> Inertia<S> {
    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        let zero = Vec3::zero(simd);
        Self { rotational: Symmetric { diagonal: zero, products: zero }, moment: zero, mass: zero.x }
    }

    /// That of a body whose centre of mass is at `centre`, and whose inertia about it is `local` in its own `axes`.
    #[inline(always)]
    pub(super) fn new(mass: Lanes<S>, centre: Vec3<S>, local: Symmetric<S>, axes: &Mat3<S>) -> Self {
        let ([x, y, z], local, moment) = (axes.transpose().columns, local.to_mat3(), centre * mass);
        let (of_x, of_y, of_z, squares) = (local * x, local * y, local * z, moment * centre);
        let diagonal = Vec3 {
            x: x.dot_add(of_x, squares.y + squares.z),
            y: y.dot_add(of_y, squares.x + squares.z),
            z: z.dot_add(of_z, squares.x + squares.y),
        };
        let products = Vec3 {
            x: moment.x.neg_mul_add(centre.y, x.dot(of_y)),
            y: moment.x.neg_mul_add(centre.z, x.dot(of_z)),
            z: moment.y.neg_mul_add(centre.z, y.dot(of_z)),
        };
        Self { rotational: Symmetric { diagonal, products }, moment, mass }
    }

    /// Laid out as `mjData.cinert`.
    #[inline(always)]
    pub(super) fn to_array(self) -> [Lanes<S>; 10] {
        let Self { rotational: Symmetric { diagonal: d, products: p }, moment, mass } = self;
        [d.x, d.y, d.z, p.x, p.y, p.z, moment.x, moment.y, moment.z, mass]
    }
}

impl<S: Simd> AddAssign for Inertia<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.rotational.diagonal += other.rotational.diagonal;
        self.rotational.products += other.rotational.products;
        self.moment += other.moment;
        self.mass += other.mass;
    }
}

impl<S: Simd> Mul<Spatial<S>> for Inertia<S> {
    type Output = Spatial<S>;

    #[inline(always)]
    fn mul(self, motion: Spatial<S>) -> Spatial<S> {
        Spatial {
            angular: self.moment.cross_add(motion.linear, self.rotational.to_mat3() * motion.angular),
            linear: motion.angular.cross_add(self.moment, motion.linear * self.mass),
        }
    }
}
