//! A geom as a collider sees it, and its bounding box.

use saccade_simd::{Lanes, Mask, Mat3, Simd, Vec3};

use super::segment::Segment;
use crate::GeomType;

#[derive(Clone, Copy)]
pub(super) struct Shape<S: Simd> {
    pub(super) kind: GeomType,
    pub(super) position: Vec3<S>,
    pub(super) axes: Mat3<S>,
    /// As `geom_size`: a box's half sizes, or a radius and a half length.
    pub(super) size: Vec3<S>,
}

impl<S: Simd> Shape<S> {
    pub(super) fn new(simd: S, kind: GeomType) -> Self {
        Self { kind, position: Vec3::zero(simd), axes: Mat3::identity(simd), size: Vec3::zero(simd) }
    }

    /// A plane's normal, or the axis of a capsule or a cylinder.
    #[inline(always)]
    pub(super) fn axis(&self) -> Vec3<S> {
        self.axes.columns[2]
    }

    #[inline(always)]
    pub(super) fn radius(&self) -> Lanes<S> {
        self.size.x
    }

    #[inline(always)]
    pub(super) fn half_length(&self) -> Lanes<S> {
        self.size.y
    }

    /// The axis of a capsule or a cylinder, from end to end.
    #[inline(always)]
    pub(super) fn segment(&self) -> Segment<S> {
        Segment { centre: self.position, half: self.axis() * self.half_length() }
    }

    /// How far a solid reaches from its centre along a unit vector in its own frame.
    #[inline(always)]
    pub(super) fn extent(&self, direction: Vec3<S>) -> Lanes<S> {
        let Vec3 { x, y, z } = direction;
        match self.kind {
            GeomType::Sphere => self.radius(),
            GeomType::Capsule => z.abs().mul_add(self.half_length(), self.radius()),
            GeomType::Cylinder => z.abs().mul_add(self.half_length(), x.mul_add(x, y * y).sqrt() * self.radius()),
            _ => direction.abs().dot(self.size),
        }
    }

    /// Its extent along each axis of a frame in which its own axes are `axes`.
    #[inline(always)]
    pub(super) fn extents(&self, axes: Mat3<S>) -> Vec3<S> {
        let [x, y, z] = axes.transpose().columns;
        Vec3 { x: self.extent(x), y: self.extent(y), z: self.extent(z) }
    }

    /// Its bounding box in the world, where its position is from `origin`.
    ///
    /// The origin is added last. Rounding keeps order, so boxes that overlap still do, however far out they are.
    #[inline(always)]
    pub(super) fn bounds(&self, origin: Vec3<S>, padding: f32) -> Aabb<S> {
        let simd = origin.x.simd;
        if self.kind == GeomType::Plane {
            let (normal, everything) = (self.axis(), Vec3::splat(simd, [f32::INFINITY; 3]));
            let is_level = (normal.x.abs() + normal.y.abs()).equals(Lanes::zero(simd)) & normal.z.is_positive();
            let top = is_level.select(self.position.z + padding + origin.z, everything.z);
            return Aabb { low: -everything, high: Vec3 { z: top, ..everything } };
        }
        let half = self.extents(self.axes) + Vec3::splat(simd, [padding; 3]);
        Aabb { low: self.position - half + origin, high: self.position + half + origin }
    }
}

/// A box along the world's axes.
#[derive(Clone, Copy)]
pub(super) struct Aabb<S: Simd> {
    low: Vec3<S>,
    high: Vec3<S>,
}

impl<S: Simd> Aabb<S> {
    #[inline(always)]
    pub(super) fn empty(simd: S) -> Self {
        Self { low: Vec3::splat(simd, [f32::INFINITY; 3]), high: Vec3::splat(simd, [f32::NEG_INFINITY; 3]) }
    }

    #[inline(always)]
    pub(super) fn union(&self, other: &Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    #[inline(always)]
    pub(super) fn overlaps(&self, other: &Self) -> Mask<S> {
        self.low.at_most(other.high) & other.low.at_most(self.high)
    }
}
