//! The nearest points of line segments.

use saccade_simd::{Lanes, Simd, Vec3};

/// A floor under divisors.
pub(super) const TINY: f32 = 1e-24;
/// A squared distance must be this fraction of another to replace it, so that rounding does not decide a tie.
pub(super) const NEARER: f32 = 1.0 - 4e-6;

/// It is finite even for zero, so a line that runs along a plane crosses it very far away.
#[inline(always)]
pub(super) fn reciprocal<S: Simd>(value: Lanes<S>) -> Lanes<S> {
    value.sign() / value.abs().max(value.splat(TINY))
}

/// The points `centre + t * half`, for `t` from −1 to 1.
#[derive(Clone, Copy)]
pub(super) struct Segment<S: Simd> {
    pub(super) centre: Vec3<S>,
    pub(super) half: Vec3<S>,
}

impl<S: Simd> Segment<S> {
    #[inline(always)]
    pub(super) fn between(start: Vec3<S>, end: Vec3<S>) -> Self {
        Self { centre: (start + end) * 0.5, half: (end - start) * 0.5 }
    }

    #[inline(always)]
    pub(super) fn at(&self, t: Lanes<S>) -> Vec3<S> {
        self.half.mul_add(t, self.centre)
    }

    /// The `t` of its line's nearest point to `point`.
    #[inline(always)]
    pub(super) fn project(&self, point: Vec3<S>) -> Lanes<S> {
        let length_squared = self.half.length_squared();
        (point - self.centre).dot(self.half) / length_squared.max(length_squared.splat(TINY))
    }

    #[inline(always)]
    pub(super) fn nearest_to(&self, point: Vec3<S>) -> Vec3<S> {
        self.at(self.project(point).clamp(-1.0, 1.0))
    }

    /// The `t` of its nearest point to the other's line. Cross products keep it exact when they are nearly parallel.
    #[inline(always)]
    pub(super) fn approach(&self, other: &Self) -> Lanes<S> {
        let normal = self.half.cross(other.half);
        let squared = normal.length_squared();
        ((other.centre - self.centre).cross(other.half).dot(normal) / squared.max(squared.splat(TINY))).clamp(-1.0, 1.0)
    }

    /// Its point at `t` and the other's nearest to that. If that is an end, its own point is the nearest to the end.
    #[inline(always)]
    pub(super) fn nearest_from(&self, t: Lanes<S>, other: &Self) -> [Vec3<S>; 2] {
        let start = self.at(t);
        let along = other.project(start);
        let theirs = other.at(along.clamp(-1.0, 1.0));
        [along.abs().greater_than(along.splat(1.0)).select_vec3(self.nearest_to(theirs), start), theirs]
    }

    /// The nearest points of the two.
    #[inline(always)]
    pub(super) fn nearest(&self, other: &Self) -> [Vec3<S>; 2] {
        self.nearest_from(self.approach(other), other)
    }
}
