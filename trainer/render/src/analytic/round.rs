//! Curved shapes. Across one pixel the rays are taken to be parallel, and the shape is shaded where the middle one of
//! those that hit it does.

use glam::{Vec3A, Vec3Swizzles};

use super::Patch;
use super::fragment::Depth;
use crate::lanes::{Lanes, LanesExt, Simd, Vectors, VectorsExt};
use crate::tile::{Linear, Tile};
use crate::view::{Lighting, Rays, View};

/// How far a ray moves along the unit vector `direction` from one side of a pixel to the other, at this depth.
#[inline(always)]
fn pixel_width<S: Simd>(rays: &Rays, direction: Vectors<S>, depth: Lanes<S>) -> Lanes<S> {
    let (right, down) = (direction.dot_with(rays.right), direction.dot_with(rays.down));
    let squared = right.mul_add(right, down.mul_add(down, depth.splat(1e-12)));
    squared * squared.inverse_sqrt_estimate() * depth
}

/// Where a pixel and a shape overlap, along one direction.
#[derive(Clone, Copy)]
struct Overlap<S: Simd> {
    low: Lanes<S>,
    high: Lanes<S>,
}

impl<S: Simd> Overlap<S> {
    /// Of a pixel about `offset` with a shape about zero.
    #[inline(always)]
    fn new(offset: Lanes<S>, pixel_width: Lanes<S>, half_size: Lanes<S>) -> Self {
        let half = pixel_width * 0.5;
        Self { low: (offset - half).max(-half_size), high: (offset + half).min(half_size) }
    }

    /// Negative if there is none.
    #[inline(always)]
    fn width(self) -> Lanes<S> {
        self.high - self.low
    }

    #[inline(always)]
    fn middle(self) -> Lanes<S> {
        (self.low + self.high) * 0.5
    }

    /// The squared radius at which the middle ray has the mean depth and normal of all that hit a round shape.
    #[inline(always)]
    fn mean_radius_squared(self, radius: f32) -> Lanes<S> {
        (self.width() * self.width()).scale_add(-1.0 / 12.0, radius * radius)
    }
}

/// The tangent plane with this `normal`, which a ray meets at `depth` if it is moved `shift` along the normal.
#[inline(always)]
fn tangent<S: Simd>(rays: &Rays, ray: Vectors<S>, normal: Vectors<S>, depth: Lanes<S>, shift: Lanes<S>) -> Depth<S> {
    let facing = normal.dot(ray).min(depth.splat(-1e-4));
    let scale = 1.0 / (facing * depth);
    let inverse = scale * facing;
    Depth {
        inverse: (shift * scale).neg_mul_add(inverse, inverse),
        dx: normal.dot_with(rays.right) * scale,
        dy: normal.dot_with(rays.down) * scale,
    }
}

/// The first root of `a t² + 2 b t + c`, or where there is none its least point.
#[inline(always)]
fn first_root<S: Simd>(a: Lanes<S>, inverse_a: Lanes<S>, b: Lanes<S>, c: Lanes<S>) -> Lanes<S> {
    -(b + a.neg_mul_add(c, b * b).max(a.splat(0.0)).sqrt()) * inverse_a
}

/// A capsule, a sphere, or an ellipsoid in the space that makes it a sphere.
pub(super) struct Capsule {
    rays: Rays,
    radius: f32,
    half_length: f32,
    /// An ellipsoid's scale into that space.
    stretch: Option<Vec3A>,
    lighting: Lighting,
}

impl Capsule {
    pub(super) fn new(radius: f32, half_length: f32, view: &View) -> Self {
        let axis = Vec3A::Z * view.rays.eye.z.clamp(-half_length, half_length);
        // Nothing is seen of it from inside.
        let radius = if view.rays.eye.distance_squared(axis) > radius * radius { radius } else { 0.0 };
        Self { rays: view.rays, radius, half_length, stretch: None, lighting: view.lighting }
    }

    pub(super) fn ellipsoid(half_size: Vec3A, view: &View) -> Self {
        let (stretch, is_sphere) = (half_size.x / half_size, half_size == half_size.xxx());
        let stretched = View { rays: view.rays.scaled(stretch), area: view.area.clone(), ..*view };
        Self { stretch: (!is_sphere).then_some(stretch), ..Self::new(half_size.x, 0.0, &stretched) }
    }

    #[inline(always)]
    pub(super) fn patch<S: Simd>(&self, tile: Tile<S>) -> Option<Patch<S>> {
        let Self { ref rays, radius, half_length, .. } = *self;
        let (ray, eye) = (rays.directions(tile), Vectors::splat(tile.x.simd, rays.eye.into()));
        let across_squared = ray.x.mul_add(ray.x, ray.y.mul_add(ray.y, tile.x.splat(1e-12)));
        let squared = ray.z.mul_add(ray.z, across_squared);
        let (inverse_across_squared, inverse_squared) = (1.0 / across_squared, 1.0 / squared);

        // The point of the axis that the ray passes closest to.
        let passing = eye.x.mul_add(ray.x, eye.y * ray.y) * inverse_across_squared;
        let nearest_z = passing.neg_mul_add(ray.z, eye.z).clamp(-half_length, half_length);
        let from_nearest = Vectors { z: eye.z - nearest_z, ..eye };
        let closest = -from_nearest.dot(ray) * inverse_squared;
        let miss = ray.mul_add(closest, from_nearest);
        let miss_squared = miss.dot_add(miss, closest.splat(1e-20));
        let inverse_miss = miss_squared.inverse_sqrt();
        let (distance, outward) = (miss_squared * inverse_miss, miss * inverse_miss);

        let width = pixel_width(rays, outward, closest);
        let overlap = Overlap::new(distance, width, distance.splat(radius));
        let is_covered = overlap.width().is_positive() & closest.is_positive();
        if !is_covered.any() {
            return None;
        }

        // The middle ray meets an endless cylinder, and then the sphere that fits the capsule there.
        let (start, radius_squared) = (outward * overlap.middle(), overlap.mean_radius_squared(radius));
        let along = start.x.mul_add(ray.x, start.y * ray.y);
        let outside = start.x.mul_add(start.x, start.y.mul_add(start.y, -radius_squared));
        let to_wall = first_root(across_squared, inverse_across_squared, along, outside);
        let start_z = start.z + nearest_z;
        let start = Vectors { z: start_z - to_wall.mul_add(ray.z, start_z).clamp(-half_length, half_length), ..start };
        let (along, outside) = (start.z.mul_add(ray.z, along), start.z.mul_add(start.z, outside));
        let to_surface = first_root(squared, inverse_squared, along, outside);
        let normal = ray.mul_add(to_surface, start) * radius.recip();

        let shift = (overlap.middle() - distance) * normal.dot(outward);
        let depth = tangent(rays, ray, normal, closest + to_surface, shift);
        let brightness = match self.stretch {
            None => self.lighting.on_surface(normal),
            Some(stretch) => self.lighting.on_surface_facing(normal.scaled(stretch)),
        };
        Some(Patch { coverage: is_covered.keep((overlap.width() / width).min(width.splat(1.0))), depth, brightness })
    }
}

pub(super) struct Cylinder {
    /// Mirrored so that the eye is nearer to the positive end.
    rays: Rays,
    radius: f32,
    half_length: f32,
    /// The least and greatest of all its points.
    depths: [f32; 2],
    cap_inverse_depth: Linear,
    cap_brightness: f32,
    lighting: Lighting,
}

impl Cylinder {
    pub(super) fn new(radius: f32, half_length: f32, View { rays, lighting, to_camera, .. }: &View) -> Self {
        let cap_brightness = lighting.on_box(rays.eye).z;
        let rays = rays.scaled(Vec3A::ONE.with_z(rays.eye.z.signum()));
        let is_inside = rays.eye.z < half_length && rays.eye.xy().length() < radius;
        let (middle, tilt) = (to_camera.translation.z, to_camera.z_axis.z.abs());
        let reach = half_length * tilt + radius * (1.0 - tilt * tilt).max(0.0).sqrt();
        Self {
            rays,
            radius: if is_inside { 0.0 } else { radius },
            half_length,
            depths: [middle - reach, middle + reach],
            cap_inverse_depth: rays.dot(Vec3A::Z / (half_length - rays.eye.z).min(-1e-9)),
            cap_brightness,
            lighting: *lighting,
        }
    }

    /// Seen along a ray, a cylinder is a rectangle between two ellipses. This measures a pixel's overlap with that
    /// sideways, and then lengthways.
    #[inline(always)]
    pub(super) fn patch<S: Simd>(&self, tile: Tile<S>) -> Option<Patch<S>> {
        let Self { ref rays, radius, half_length, .. } = *self;
        let (ray, eye, zero) = (rays.directions(tile), rays.eye, tile.x.splat(0.0));
        let ray = Vectors { x: ray.x + 1e-12, ..ray };
        let across = ray.x.mul_add(ray.x, ray.y * ray.y).sqrt();
        let (inverse_across, inverse_length) = (1.0 / across, ray.length_squared().inverse_sqrt());
        let heading = Vectors { x: ray.x * inverse_across, y: ray.y * inverse_across, z: zero };
        let sideways = Vectors { x: -heading.y, y: heading.x, z: zero };
        let (offset, to_axis) = (sideways.dot_with(eye), -heading.dot_with(eye));

        // As close to the axis as the ray comes between the two ends.
        let per_metre = 1.0 / ray.z.is_negative().select(ray.z - 1e-12, ray.z + 1e-12);
        let (first, second) = (per_metre * (half_length - eye.z), per_metre * (-half_length - eye.z));
        let closest = (to_axis * inverse_across).max(first.min(second)).min(first.max(second));
        let passing = closest.clamp(self.depths[0], self.depths[1]);
        let width = pixel_width(rays, sideways, passing);
        let overlap = Overlap::new(offset, width, zero.splat(radius));
        let side_coverage = (overlap.width() / width).min(zero.splat(1.0));

        let (middle, sine, cosine) = (overlap.middle(), across * inverse_length, -ray.z * inverse_length);
        let half_chord = middle.neg_mul_add(middle, overlap.mean_radius_squared(radius)).max(zero.splat(1e-18)).sqrt();
        let lengthways = Vectors { z: sine, ..heading * cosine };
        let (end, rim) = (sine * half_length, half_chord * cosine.abs());
        // Where the rim slants across a pixel, the ends are blurred further.
        let (slant, height) = (cosine * middle * overlap.width() / half_chord, pixel_width(rays, lengthways, passing));
        let height = slant.mul_add(slant, height * height).sqrt();
        let span = Overlap::new(lengthways.dot_with(eye), height, end + rim);
        let is_covered = overlap.width().is_positive() & span.width().is_positive();
        let is_covered = is_covered & closest.is_positive() & passing.is_positive();
        if !is_covered.any() {
            return None;
        }

        let shows_cap = cosine.is_positive() & zero.splat(eye.z).greater_than(zero.splat(half_length));
        let on_cap = shows_cap.keep(((span.high - (end - rim)) / span.width()).clamp(0.0, 1.0));
        let normal = sideways.mul_add(middle, heading * -half_chord) * radius.recip();
        let on_wall = self.lighting.on_surface(normal);
        let shift = (middle - offset) * middle * radius.recip();
        let wall = tangent(rays, ray, normal, (to_axis - half_chord) * inverse_across, shift);
        Some(Patch {
            coverage: is_covered.keep(side_coverage * (span.width() / height).min(zero.splat(1.0))),
            depth: Depth::of_plane(self.cap_inverse_depth, tile).or(on_cap.greater_than(zero.splat(0.5)), wall),
            brightness: on_cap.mul_add(self.cap_brightness - on_wall, on_wall),
        })
    }
}
