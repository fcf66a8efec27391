//! Shapes with straight edges. A face lies between two pairs of edges, and each edge is a line in the image.
//!
//! The lines come from planes through the eye and not from projected corners, so nothing needs clipping.

use glam::{Vec2, Vec3A, Vec3Swizzles};

use super::Patch;
use super::fragment::Depth;
use crate::lanes::{Lanes, Simd};
use crate::tile::{Linear, Tile};
use crate::view::{Rays, View};

/// One side of a line in the image.
#[derive(Clone, Copy)]
struct HalfPlane(Linear);

impl HalfPlane {
    const EVERYTHING: Self = Self(Linear::constant(1.0));
    const NOTHING: Self = Self(Linear::constant(0.0));

    /// The rays whose directions have a positive scalar product with `normal`.
    #[inline(always)]
    fn new(rays: &Rays, normal: Vec3A) -> Self {
        let Linear { dx, dy, centre } = rays.dot(normal);
        let to_pixels = (dx * dx + dy * dy + 1e-30).sqrt().recip();
        Self(Linear { dx: dx * to_pixels, dy: dy * to_pixels, centre: centre * to_pixels + 0.5 })
    }

    #[inline(always)]
    fn coverage<S: Simd>(self, tile: Tile<S>) -> Lanes<S> {
        self.0.at(tile).clamp(0.0, 1.0)
    }
}

pub(super) struct Plane {
    /// Along x and y: it is within the first of these and not the second.
    edges: [[HalfPlane; 2]; 2],
    inverse_depth: Linear,
    brightness: f32,
}

impl Plane {
    pub(super) fn new(half_size: Vec2, View { rays, lighting, .. }: &View) -> Self {
        let eye = rays.eye;
        let edges = |axis: usize| match half_size[axis] {
            _ if eye.z <= 0.0 => [HalfPlane::NOTHING; 2],
            f32::INFINITY => [HalfPlane::new(rays, -Vec3A::Z), HalfPlane::NOTHING],
            half => {
                [-half, half].map(|edge| HalfPlane::new(rays, (Vec3A::AXES[axis] * eye.z).with_z(edge - eye[axis])))
            }
        };
        let (inverse_depth, brightness) = (rays.dot(Vec3A::Z / -eye.z), lighting.on_face(Vec3A::Z));
        Self { edges: [edges(0), edges(1)], inverse_depth, brightness }
    }

    #[inline(always)]
    pub(super) fn patch<S: Simd>(&self, tile: Tile<S>) -> Option<Patch<S>> {
        let [x, y] = &self.edges;
        let coverage = (x[0].coverage(tile) - x[1].coverage(tile)).min(y[0].coverage(tile) - y[1].coverage(tile));
        if !coverage.is_positive().any() {
            return None;
        }
        let depth = Depth::of_plane(self.inverse_depth, tile);
        Some(Patch { coverage, depth, brightness: coverage.splat(self.brightness) })
    }
}

pub(super) struct Cuboid {
    /// For each axis, the edges along it that can be seen: two of the silhouette, and between them that of the nearest
    /// corner. Each half-plane holds the next. The faces between them are those of the axis before and of the one after.
    edges: [[HalfPlane; 3]; 3],
    /// Of the face on each axis that is turned to the eye.
    inverse_depths: [Linear; 3],
    brightness: Vec3A,
}

impl Cuboid {
    #[inline(always)]
    pub(super) fn new(half_size: Vec3A, View { rays, lighting, .. }: &View) -> Self {
        // Mirrored so that the nearest corner is the positive one.
        let (brightness, rays) = (lighting.on_box(rays.eye), rays.scaled(rays.eye.signum()));
        let near = half_size - rays.eye;
        let (far, is_seen) = (-half_size - rays.eye, near.cmplt(Vec3A::ZERO));
        let is_seen = [is_seen.test(0), is_seen.test(1), is_seen.test(2)];

        // Each element of a vector here is for the edge along one axis. A face that is not seen has no width.
        let corners = [
            (Vec3A::select(near.zxy().cmplt(Vec3A::ZERO), far.yzx(), near.yzx()), near.zxy()),
            (near.yzx(), near.zxy()),
            (near.yzx(), Vec3A::select(near.yzx().cmplt(Vec3A::ZERO), far.zxy(), near.zxy())),
        ];
        let mut edges = [[HalfPlane::NOTHING; 3]; 3];
        for (index, (after, before)) in corners.into_iter().enumerate() {
            let across = |step: Vec3A| after * step.zxy() - before * step.yzx();
            let (dx, dy, centre) = (across(rays.right), across(rays.down), across(rays.forward));
            let to_pixels = (dx * dx + dy * dy + 1e-30).sqrt().recip();
            let (dx, dy, centre) = (dx * to_pixels, dy * to_pixels, centre * to_pixels + 0.5);
            for (axis, edges) in edges.iter_mut().enumerate() {
                edges[index] = HalfPlane(Linear { dx: dx[axis], dy: dy[axis], centre: centre[axis] });
            }
        }
        // With one face in sight, the edges that lead away from it are hidden.
        for (axis, edges) in edges.iter_mut().enumerate() {
            if is_seen[axis] && !is_seen[(axis + 1) % 3] && !is_seen[(axis + 2) % 3] {
                *edges = [HalfPlane::EVERYTHING, HalfPlane::NOTHING, HalfPlane::NOTHING];
            }
        }
        let per_metre = near.min(Vec3A::splat(-1e-9)).recip();
        let (dx, dy, centre) = (rays.right * per_metre, rays.down * per_metre, rays.forward * per_metre);
        let face = |axis: usize| Linear { dx: dx[axis], dy: dy[axis], centre: centre[axis] };
        Self { edges, inverse_depths: [face(0), face(1), face(2)], brightness }
    }

    #[inline(always)]
    pub(super) fn patch<S: Simd>(&self, tile: Tile<S>) -> Option<Patch<S>> {
        let [x, y, z] = &self.edges;
        let (x0, y0, z0) = (x[0].coverage(tile), y[0].coverage(tile), z[0].coverage(tile));
        let (x2, y2, z2) = (x[2].coverage(tile), y[2].coverage(tile), z[2].coverage(tile));
        let coverage = (x0 - x2).min(y0 - y2).min(z0 - z2);
        if !coverage.is_positive().any() {
            return None;
        }
        let (x1, y1, z1, zero) = (x[1].coverage(tile), y[1].coverage(tile), z[1].coverage(tile), x0.splat(0.0));
        let face_x = (y0 - y1).min(z1 - z2).max(zero);
        let face_y = (z0 - z1).min(x1 - x2).max(zero);
        let face_z = (x0 - x1).min(y1 - y2).max(zero);
        let faces = face_x + face_y + face_z;
        let lit = face_x.mul_add(zero.splat(self.brightness.x), face_y * self.brightness.y);
        let brightness = face_z.mul_add(zero.splat(self.brightness.z), lit) / faces;

        // The depth is that of the face which covers most.
        let [depth_x, depth_y, depth_z] = self.inverse_depths;
        let side = Depth::of_plane(depth_x, tile).or(face_x.greater_than(face_y), Depth::of_plane(depth_y, tile));
        let depth = side.or(face_x.max(face_y).greater_than(face_z), Depth::of_plane(depth_z, tile));
        Some(Patch { coverage: faces.is_positive().keep(coverage), depth, brightness })
    }
}
