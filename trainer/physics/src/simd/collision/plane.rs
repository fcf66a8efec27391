//! A plane against each solid.

use saccade_simd::{Lanes, Simd, Vec3};

use super::segment::TINY;
use super::shape::Shape;
use super::slots::Contacts;

#[inline(always)]
pub(super) fn sphere<S: Simd>(plane: &Shape<S>, sphere: &Shape<S>, contacts: &mut Contacts<S>) {
    let normal = plane.axis();
    let lowest = normal * -sphere.radius();
    Solid::new(plane, sphere).add_point(lowest, Vec3::zero(normal.x.simd), contacts);
}

/// A sphere at each end. The axis sets the first tangent.
#[inline(always)]
pub(super) fn capsule<S: Simd>(plane: &Shape<S>, capsule: &Shape<S>, contacts: &mut Contacts<S>) {
    let (solid, lowest) = (Solid::new(plane, capsule), plane.axis() * -capsule.radius());
    for end in [1.0, -1.0] {
        let point = capsule.axis().mul_add(capsule.half_length() * end, lowest);
        solid.add_point(point, capsule.axis(), contacts);
    }
}

/// The lowest point of each rim, and two more that make an equilateral triangle on the lower one.
#[inline(always)]
pub(super) fn cylinder<S: Simd>(plane: &Shape<S>, cylinder: &Shape<S>, contacts: &mut Contacts<S>) {
    let (normal, axis) = (plane.axis(), cylinder.axis());
    let down_axis = axis * (-axis.dot(normal)).sign();
    let downhill = axis.cross(axis.cross(normal));
    let is_upright = downhill.length_squared().at_most(normal.x.splat(TINY));
    let rim = is_upright.select_vec3(cylinder.axes.columns[0], downhill.normalize()) * cylinder.radius();
    let (cap, sideways) = (down_axis * cylinder.half_length(), rim.cross(down_axis) * 0.75_f32.sqrt());
    let (solid, behind) = (Solid::new(plane, cylinder), cap - rim * 0.5);
    for point in [rim + cap, rim - cap, behind + sideways, behind - sideways] {
        solid.add_point(point, Vec3::zero(normal.x.simd), contacts);
    }
}

/// The lower end of each of a box's four diagonals.
#[inline(always)]
pub(super) fn cuboid<S: Simd>(plane: &Shape<S>, cuboid: &Shape<S>, contacts: &mut Contacts<S>) {
    let ([x, y, z], size, solid) = (cuboid.axes.columns, cuboid.size, Solid::new(plane, cuboid));
    let (x, y, z) = (x * size.x, y * size.y, z * size.z);
    for corner in [z + x + y, z - x + y, z + x - y, z - x - y] {
        let lower = corner * -corner.dot(solid.normal).sign();
        solid.add_point(lower, Vec3::zero(size.x.simd), contacts);
    }
}

/// Where a solid's centre is over a plane.
struct Solid<S: Simd> {
    centre: Vec3<S>,
    height: Lanes<S>,
    normal: Vec3<S>,
}

impl<S: Simd> Solid<S> {
    #[inline(always)]
    fn new(plane: &Shape<S>, solid: &Shape<S>) -> Self {
        let normal = plane.axis();
        Self { centre: solid.position, height: (solid.position - plane.position).dot(normal), normal }
    }

    /// Adds the contact of a point of its surface, given from its centre.
    #[inline(always)]
    fn add_point(&self, point: Vec3<S>, tangent: Vec3<S>, contacts: &mut Contacts<S>) {
        let distance = point.dot_add(self.normal, self.height);
        let position = self.normal.mul_add(distance * -0.5, self.centre + point);
        contacts.add_with_tangent(contacts.near, distance, position, self.normal, tangent);
    }
}
