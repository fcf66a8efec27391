//! A sphere against each solid, and a capsule against a capsule.

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::segment::TINY;
use super::shape::Shape;
use super::slots::Contacts;

/// Centres nearer than this, in metres, differ only by rounding. The axes of capsules that cross in a plane do.
const COINCIDENT: f32 = 1e-6;
/// The squared sine of the angle within which MuJoCo takes capsules as parallel, and gives two contacts.
const PARALLEL: f32 = 1e-8;

#[inline(always)]
pub(super) fn sphere_sphere<S: Simd>(a: &Shape<S>, b: &Shape<S>, contacts: &mut Contacts<S>) {
    spheres_at(contacts.near, a, b, [a.position, b.position], contacts);
}

#[inline(always)]
pub(super) fn sphere_capsule<S: Simd>(sphere: &Shape<S>, capsule: &Shape<S>, contacts: &mut Contacts<S>) {
    let centres = [sphere.position, capsule.segment().nearest_to(sphere.position)];
    spheres_at(contacts.near, sphere, capsule, centres, contacts);
}

#[inline(always)]
pub(super) fn capsule_capsule<S: Simd>(a: &Shape<S>, b: &Shape<S>, contacts: &mut Contacts<S>) {
    let (first, second, one) = (a.segment(), b.segment(), a.radius().splat(1.0));
    let parallel = contacts.near & a.axis().cross(b.axis()).length_squared().at_most(one.splat(PARALLEL));
    let start = parallel.select(-one, first.approach(&second));
    spheres_at(contacts.near, a, b, first.nearest_from(start, &second), contacts);
    if parallel.any() {
        spheres_at(parallel, a, b, first.nearest_from(one, &second), contacts);
    }
}

/// The contact of two spheres that have the shapes' radii.
#[inline(always)]
fn spheres_at<S: Simd>(lanes: Mask<S>, a: &Shape<S>, b: &Shape<S>, centres: [Vec3<S>; 2], contacts: &mut Contacts<S>) {
    let (offset, reach) = (centres[1] - centres[0], a.radius() + b.radius() + contacts.margin);
    let squared = offset.length_squared();
    let lanes = lanes & squared.less_than(reach * reach);
    if !lanes.any() {
        return;
    }
    let length = squared.sqrt();
    let mut normal = offset * (1.0 / length.max(length.splat(COINCIDENT)));
    let coincident = lanes & length.less_than(length.splat(COINCIDENT));
    if coincident.any() {
        let across = a.axis().cross(b.axis());
        let is_parallel = across.length_squared().at_most(length.splat(TINY));
        let instead = is_parallel.select_vec3(Vec3::splat(lanes.simd, [1.0, 0.0, 0.0]), across.normalize());
        normal = coincident.select_vec3(instead, normal);
    }
    contacts.add_sphere(lanes, centres[0], a.radius(), length - b.radius(), normal);
}

/// In the half plane through the axis and the sphere's centre, a cylinder is a rectangle.
#[inline(always)]
pub(super) fn sphere_cylinder<S: Simd>(sphere: &Shape<S>, cylinder: &Shape<S>, contacts: &mut Contacts<S>) {
    let Vec3 { x, y, z } = cylinder.axes.transpose_mul(sphere.position - cylinder.position);
    let (zero, one) = (x.splat(0.0), x.splat(1.0));
    let radial = x.mul_add(x, y * y);
    let is_on_axis = radial.at_most(x.splat(TINY));
    let outward = is_on_axis.select_vec3(Vec3 { x: one, y: zero, z: zero }, Vec3 { x, y, z: zero }.normalize());
    let beyond =
        Vec3 { x: radial.sqrt() - cylinder.radius(), y: x.splat(f32::MIN), z: z.abs() - cylinder.half_length() };
    let (clearance, away) = signed_distance(beyond);
    let normal = cylinder.axes * -Vec3 { z: away.z * z.sign(), ..outward * away.x };
    contacts.add_sphere(contacts.near, sphere.position, sphere.radius(), clearance, normal);
}

#[inline(always)]
pub(super) fn sphere_box<S: Simd>(sphere: &Shape<S>, cuboid: &Shape<S>, contacts: &mut Contacts<S>) {
    let local = cuboid.axes.transpose_mul(sphere.position - cuboid.position);
    sphere_at_box(contacts.near, sphere.position, local, sphere.radius(), cuboid, contacts);
}

/// The contact of a sphere whose `centre` is at `local` in the box's frame.
#[inline(always)]
pub(super) fn sphere_at_box<S: Simd>(
    lanes: Mask<S>,
    centre: Vec3<S>,
    local: Vec3<S>,
    radius: Lanes<S>,
    cuboid: &Shape<S>,
    contacts: &mut Contacts<S>,
) {
    let (clearance, away) = signed_distance(local.abs() - cuboid.size);
    contacts.add_sphere(lanes, centre, radius, clearance, cuboid.axes * (away * (-local).sign()));
}

/// A point's signed distance from a box, and the direction in which that grows, from how far beyond each of three
/// faces it is.
#[inline(always)]
fn signed_distance<S: Simd>(beyond: Vec3<S>) -> (Lanes<S>, Vec3<S>) {
    let outside = beyond.max(Vec3::zero(beyond.x.simd));
    let (squared, greatest, one) =
        (outside.length_squared(), beyond.x.max(beyond.y).max(beyond.z), beyond.x.splat(1.0));
    let is_inside = squared.at_most(one.splat(TINY));
    let length = squared.max(one.splat(TINY)).sqrt();
    let is_x = beyond.x.equals(greatest);
    let is_y = beyond.y.equals(greatest) & !is_x;
    let face = Vec3 { x: is_x.keep(one), y: is_y.keep(one), z: (!(is_x | is_y)).keep(one) };
    (is_inside.select(greatest, length), is_inside.select_vec3(face, outside * (1.0 / length)))
}
