//! Intersection of rays from one point with each shape, in the shape's own frame.

use glam::{Vec2, Vec3A};

use crate::lanes::{Lanes, Mask, Simd, Vectors, VectorsExt};
use crate::view::Lighting;

pub(super) trait Surface {
    /// For rays from the eye: which hit the surface, and at what multiple of their direction.
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>);

    /// The brightness at points on the surface.
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S>;
}

pub(super) struct Plane {
    eye: Vec3A,
    half_size: Vec2,
    brightness: f32,
}

impl Plane {
    pub(super) fn new(half_size: Vec2, eye: Vec3A, lighting: &Lighting) -> Self {
        Self { eye, half_size, brightness: lighting.on_face(Vec3A::Z) }
    }
}

impl Surface for Plane {
    #[inline(always)]
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>) {
        let z = direction.z;
        let distance = z.splat(-self.eye.z) / z;
        let point = direction.along_ray(self.eye, distance);
        let within =
            point.x.abs().less_than(z.splat(self.half_size.x)) & point.y.abs().less_than(z.splat(self.half_size.y));
        (within & z.less_than(z.splat(0.0)), distance)
    }

    #[inline(always)]
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S> {
        point.x.splat(self.brightness)
    }
}

pub(super) struct Cuboid {
    /// From the eye to the lowest and highest corners.
    corners: [Vec3A; 2],
    half_size: Vec3A,
    /// Of the face on each axis that is turned to the eye.
    brightness: [f32; 3],
}

impl Cuboid {
    pub(super) fn new(half_size: Vec3A, eye: Vec3A, lighting: &Lighting) -> Self {
        Self { corners: [-half_size - eye, half_size - eye], half_size, brightness: lighting.on_box(eye).into() }
    }
}

/// Where rays enter and leave the space between two parallel planes.
#[inline(always)]
fn slab<S: Simd>(direction: Lanes<S>, low: f32, high: f32) -> (Lanes<S>, Lanes<S>) {
    let inverse = direction.splat(1.0) / direction;
    let (first, second) = (inverse * low, inverse * high);
    (first.min(second), first.max(second))
}

impl Surface for Cuboid {
    #[inline(always)]
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>) {
        let [low, high] = self.corners;
        let (x, y, z) =
            (slab(direction.x, low.x, high.x), slab(direction.y, low.y, high.y), slab(direction.z, low.z, high.z));
        let entry = x.0.max(y.0).max(z.0);
        (entry.less_than(x.1.min(y.1).min(z.1)), entry)
    }

    #[inline(always)]
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S> {
        let x = point.x.abs() - self.half_size.x;
        let y = point.y.abs() - self.half_size.y;
        let z = point.z.abs() - self.half_size.z;
        let side = y.less_than(x).select(x.splat(self.brightness[0]), x.splat(self.brightness[1]));
        z.less_than(x.max(y)).select(side, x.splat(self.brightness[2]))
    }
}

/// Where rays enter and leave a sphere about the origin; NaN where they miss. With no z, that is an endless cylinder.
#[inline(always)]
fn sphere<S: Simd>(eye: Vec3A, direction: Vectors<S>, radius: f32) -> (Lanes<S>, Lanes<S>) {
    // Working from the closest point keeps the precision that the textbook quadratic loses on small, far shapes.
    let inverse = direction.x.splat(1.0) / (direction.length_squared() + 1e-20);
    let closest = -direction.dot_with(eye) * inverse;
    let half_chord = ((-direction.along_ray(eye, closest).length_squared() + radius * radius) * inverse).sqrt();
    (closest - half_chord, closest + half_chord)
}

const ACROSS: Vec3A = Vec3A::new(1.0, 1.0, 0.0);

pub(super) struct Ellipsoid {
    pub(super) eye: Vec3A,
    pub(super) inverse_size: Vec3A,
    pub(super) lighting: Lighting,
}

impl Surface for Ellipsoid {
    #[inline(always)]
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>) {
        let (entry, exit) = sphere(self.eye * self.inverse_size, direction.scaled(self.inverse_size), 1.0);
        (entry.less_than(exit), entry)
    }

    #[inline(always)]
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S> {
        self.lighting.on_surface_facing(point.scaled(self.inverse_size * self.inverse_size))
    }
}

/// A cylinder, or with `CAPSULE` a capsule.
pub(super) struct Cylinder<const CAPSULE: bool> {
    pub(super) eye: Vec3A,
    pub(super) radius: f32,
    pub(super) half_length: f32,
    pub(super) lighting: Lighting,
}

impl<const CAPSULE: bool> Surface for Cylinder<CAPSULE> {
    #[inline(always)]
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>) {
        let (eye, half_length) = (self.eye, self.half_length);
        let wall = sphere(eye * ACROSS, direction.scaled(ACROSS), self.radius);
        let ends = slab(direction.z, -half_length - eye.z, half_length - eye.z);
        let never = direction.x.splat(f32::INFINITY);
        let entry = wall.0.max(ends.0);
        let mut nearest = (wall.0.less_than(wall.1) & entry.less_than(wall.1.min(ends.1))).select(entry, never);
        if CAPSULE {
            for end in [-half_length, half_length] {
                let (entry, _) = sphere(eye - Vec3A::Z * end, direction, self.radius);
                nearest = entry.less_than(nearest).select(entry, nearest);
            }
        }
        (nearest.less_than(never), nearest)
    }

    #[inline(always)]
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S> {
        let outward = Vectors { z: point.z - point.z.clamp(-self.half_length, self.half_length), ..point };
        let curved = self.lighting.on_surface(outward.scaled(Vec3A::splat(1.0 / self.radius)));
        if CAPSULE {
            return curved;
        }
        let on_wall = (point.z.abs() - self.half_length).less_than(outward.length_squared().sqrt() - self.radius);
        on_wall.select(curved, curved.splat(self.lighting.on_face(Vec3A::Z * self.eye.z.signum())))
    }
}

pub(super) struct Triangle {
    /// Normals of the planes through the eye and each edge, pointing out of the triangle.
    edges: [Vec3A; 3],
    normal: Vec3A,
    /// From the eye to its plane, along the normal.
    plane_distance: f32,
    depths: [f32; 2],
    brightness: f32,
}

impl Triangle {
    /// `corners` are relative to the eye, and `depths` are the least and greatest of theirs.
    #[inline(always)]
    pub(super) fn new([a, b, c]: [Vec3A; 3], normal: Vec3A, depths: [f32; 2], brightness: f32) -> Self {
        // Two triangles get exactly opposite normals for the edge that they share, so no ray slips between them.
        Self { edges: [a.cross(b), b.cross(c), c.cross(a)], normal, plane_distance: normal.dot(a), depths, brightness }
    }
}

impl Surface for Triangle {
    #[inline(always)]
    fn intersect<S: Simd>(&self, direction: Vectors<S>) -> (Mask<S>, Lanes<S>) {
        let [first, second, third] = self.edges;
        let outside = direction.dot_with(first).max(direction.dot_with(second)).max(direction.dot_with(third));
        // Seen edge on, the plane's distance is all rounding error.
        let distance = (outside.splat(self.plane_distance) / direction.dot_with(self.normal))
            .clamp(self.depths[0], self.depths[1]);
        (outside.less_than(outside.splat(f32::MIN_POSITIVE)), distance)
    }

    #[inline(always)]
    fn brightness<S: Simd>(&self, point: Vectors<S>) -> Lanes<S> {
        point.x.splat(self.brightness)
    }
}
