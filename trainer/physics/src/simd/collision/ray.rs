//! Where a ray meets a geom, as `mju_rayGeom` and `mj_rayHfield` find it.

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::height_field::HeightField;
use super::segment::{TINY, reciprocal};
use super::shape::Shape;
use crate::GeomType;

/// The distance from `origin` straight down to a geom's surface, from outside or inside, or infinity.
#[inline(always)]
pub(super) fn down<S: Simd>(origin: Vec3<S>, shape: &Shape<S>, field: Option<&HeightField>) -> Lanes<S> {
    let direction = -shape.axes.transpose().columns[2];
    let ray = Ray { origin: shape.axes.transpose_mul(origin - shape.position), direction };
    let (size, zero, miss) = (shape.size, origin.x.splat(0.0), origin.x.splat(f32::INFINITY));
    let (radius, half_length) = (shape.radius(), shape.half_length());
    let per_radius = 1.0 / radius.max(radius.splat(TINY));
    let sphere = Vec3 { x: per_radius, y: per_radius, z: per_radius };
    match (shape.kind, field) {
        (_, Some(field)) => ray.height_field(field),
        (GeomType::Plane, _) => {
            let distance = -ray.origin.z * reciprocal(direction.z);
            let point = direction.mul_add(distance, ray.origin).abs();
            // A half size of zero is infinite.
            let is_beyond = (size.x.is_positive() & point.x.greater_than(size.x))
                | (size.y.is_positive() & point.y.greater_than(size.y));
            (direction.z.is_negative() & distance.at_least(zero) & !is_beyond).select(distance, miss)
        }
        (GeomType::Sphere, _) => ray.quadric(sphere).first_hit(),
        (GeomType::Ellipsoid, _) => ray.quadric(Vec3 { x: per_radius, y: 1.0 / size.y, z: 1.0 / size.z }).first_hit(),
        (GeomType::Cylinder | GeomType::Capsule, _) => {
            let mut span = ray.quadric(Vec3 { z: zero, ..sphere }).within(slab(ray.origin.z, direction.z, half_length));
            if shape.kind == GeomType::Capsule {
                for end in [half_length, -half_length] {
                    span = span.joined(ray.lowered(end).quadric(sphere));
                }
            }
            span.first_hit()
        }
        (GeomType::Box, _) => ray.cuboid(size).first_hit(),
        (GeomType::HeightField | GeomType::Mesh | GeomType::Sdf, _) => miss,
    }
}

/// In a geom's frame.
#[derive(Clone, Copy)]
struct Ray<S: Simd> {
    origin: Vec3<S>,
    direction: Vec3<S>,
}

/// The distances between which a ray's line is in a convex solid. It misses if it would leave before it enters.
#[derive(Clone, Copy)]
struct Span<S: Simd> {
    enters: Lanes<S>,
    leaves: Lanes<S>,
}

impl<S: Simd> Span<S> {
    #[inline(always)]
    fn hits(self) -> Mask<S> {
        self.enters.at_most(self.leaves)
    }

    #[inline(always)]
    fn within(self, other: Self) -> Self {
        Self { enters: self.enters.max(other.enters), leaves: self.leaves.min(other.leaves) }
    }

    /// For two parts of one convex solid.
    #[inline(always)]
    fn joined(self, other: Self) -> Self {
        let (own, theirs, far) = (self.hits(), other.hits(), self.enters.splat(f32::INFINITY));
        Self {
            enters: own.select(self.enters, far).min(theirs.select(other.enters, far)),
            leaves: own.select(self.leaves, -far).max(theirs.select(other.leaves, -far)),
        }
    }

    #[inline(always)]
    fn first_hit(self) -> Lanes<S> {
        let distance = self.enters.is_negative().select(self.leaves, self.enters);
        (self.hits() & !distance.is_negative()).select(distance, distance.splat(f32::INFINITY))
    }
}

/// Where one coordinate is within `half` of zero.
#[inline(always)]
fn slab<S: Simd>(origin: Lanes<S>, direction: Lanes<S>, half: Lanes<S>) -> Span<S> {
    let rate = reciprocal(direction);
    let (one, other) = ((-half - origin) * rate, (half - origin) * rate);
    Span { enters: one.min(other), leaves: one.max(other) }
}

impl<S: Simd> Ray<S> {
    /// The same ray, moved down by `z`.
    #[inline(always)]
    fn lowered(self, z: Lanes<S>) -> Self {
        Self { origin: Vec3 { z: self.origin.z - z, ..self.origin }, ..self }
    }

    #[inline(always)]
    fn cuboid(self, size: Vec3<S>) -> Span<S> {
        let (Self { origin, direction }, Vec3 { x, y, z }) = (self, size);
        slab(origin.x, direction.x, x).within(slab(origin.y, direction.y, y)).within(slab(origin.z, direction.z, z))
    }

    /// Where the point, times `scale`, is in the unit sphere.
    #[inline(always)]
    fn quadric(self, scale: Vec3<S>) -> Span<S> {
        let (origin, direction) = (self.origin * scale, self.direction * scale);
        let per_speed = reciprocal(direction.length_squared());
        let nearest = -origin.dot(direction) * per_speed;
        let room = 1.0 - direction.mul_add(nearest, origin).length_squared();
        let half = room.is_negative().select(room.splat(f32::NEG_INFINITY), (room.abs() * per_speed).sqrt());
        Span { enters: nearest - half, leaves: nearest + half }
    }

    /// The ray's height over the surface is linear between the lines of the grid and its diagonals, so it is followed
    /// from each to the next until it changes sign. Over a level field, that takes one step.
    #[inline(always)]
    fn height_field(self, field: &HeightField) -> Lanes<S> {
        let (simd, [x, y], [top, base]) = (self.origin.x.simd, field.half_size, [field.top / 2.0, field.base / 2.0]);
        let zero = Lanes::zero(simd);
        let mut distance = self.lowered(zero - base).cuboid(Vec3::splat(simd, [x, y, base])).first_hit();
        // It reaches a little beyond the extreme heights, so that rounding cannot hide a crossing there.
        let span = self.lowered(zero + top).cuboid(Vec3::splat(simd, [x, y, top * 1.01 + 1e-3]));
        let mut t = span.enters.max(zero);
        let mut going = t.at_most(span.leaves);
        t = going.keep(t);

        let per_cell = Vec3::splat(simd, [field.spacing[0].recip() as f32, field.spacing[1].recip() as f32, 1.0]);
        let grid = Self {
            origin: (self.origin + Vec3::splat(simd, [x, y, 0.0])) * per_cell,
            direction: self.direction * per_cell,
        };
        let (start, rates) = (grid.direction.mul_add(t, grid.origin), grid.direction);
        let mut lines = [(start.x, rates.x), (start.y, rates.y), (start.x - start.y, rates.x - rates.y)];
        for line in &mut lines {
            let (ahead, period) = (line.0 * line.1.sign(), reciprocal(line.1.abs()));
            *line = ((ahead.floor() + 1.0 - ahead).mul_add(period, t), period);
        }
        let mut above = start.z - field.height(start.x, start.y);
        let hits_side = going & span.enters.is_positive() & above.is_negative() & start.z.is_positive();
        distance = hits_side.select(distance.min(t), distance);
        going &= !hits_side;
        // No line crosses more than this many.
        for _ in 0..2 * (field.cells[0] + field.cells[1] + 2) {
            let next = going.keep(lines[0].0.min(lines[1].0).min(lines[2].0).min(span.leaves));
            let point = grid.direction.mul_add(next, grid.origin);
            let then = point.z - field.height(point.x, point.y);
            let crosses = going & (above * then).at_most(zero);
            let leaves_side = going & next.equals(span.leaves) & then.is_negative() & point.z.is_positive();
            let hit = crosses.select((next - t).mul_add(above * reciprocal(above - then), t), next);
            distance = (crosses | leaves_side).select(distance.min(hit), distance);
            going &= !crosses & next.less_than(span.leaves);
            if !going.any() {
                break;
            }
            for (crossing, period) in &mut lines {
                *crossing += crossing.at_most(next).keep(*period);
            }
            (t, above) = (next, then);
        }
        distance
    }
}
