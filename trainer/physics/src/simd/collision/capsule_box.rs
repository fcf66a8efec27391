//! A capsule against a box, as two spheres on its axis.
//!
//! The first is nearest to the box. The second is as far along the axis as still lies over the face or edge that the
//! capsule leans towards, so that it can rest there.

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::round::sphere_at_box;
use super::segment::{NEARER, Segment, TINY};
use super::shape::Shape;
use super::slots::Contacts;

/// The nearest that the capsule's axis comes to the box.
struct Nearest<S: Simd> {
    distance_squared: Lanes<S>,
    /// Along the capsule, from −1 to 1.
    t: Lanes<S>,
    /// On the box. A coordinate is exactly a half size where the point is on that face.
    point: Vec3<S>,
    /// Whether it is on an edge or a corner, and not under an end of the capsule.
    is_on_edge: Mask<S>,
}

#[inline(always)]
pub(super) fn collide<S: Simd>(capsule: &Shape<S>, cuboid: &Shape<S>, contacts: &mut Contacts<S>) {
    let world = capsule.segment();
    let centre = cuboid.axes.transpose_mul(world.centre - cuboid.position);
    let axis = Segment { centre, half: cuboid.axes.transpose_mul(world.half) };
    let beyond = centre.abs() - axis.half.abs() - cuboid.size;
    contacts.near = contacts.within_margin(beyond.x.max(beyond.y).max(beyond.z) - capsule.radius());
    if !contacts.near.any() {
        return;
    }
    let mut nearest = nearest_end(&axis, cuboid.size);
    nearest.try_edges::<0, 1, 2>(&axis, cuboid.size);
    nearest.try_edges::<1, 0, 2>(&axis, cuboid.size);
    nearest.try_edges::<2, 0, 1>(&axis, cuboid.size);
    for (lanes, t) in [(contacts.near, nearest.t), nearest.second(&axis, cuboid.size)] {
        sphere_at_box(lanes, world.at(t), axis.at(t), capsule.radius(), cuboid, contacts);
    }
}

/// The nearer end among those that are over a face or inside the box.
#[inline(always)]
fn nearest_end<S: Simd>(axis: &Segment<S>, size: Vec3<S>) -> Nearest<S> {
    let far = size.x.splat(f32::MAX);
    let mut nearest =
        Nearest { distance_squared: far, t: far.splat(0.0), point: size, is_on_edge: Mask::new(far.simd, false) };
    for t in [far.splat(-1.0), far.splat(1.0)] {
        let end = axis.at(t);
        let point = end.max(-size).min(size);
        let gap = (end - point).abs();
        let [x, y, z] = [gap.x.is_positive(), gap.y.is_positive(), gap.z.is_positive()];
        let distance_squared = gap.length_squared();
        let is_nearer = !((x & y) | (y & z) | (z & x)) & distance_squared.less_than(nearest.distance_squared);
        nearest.replace(is_nearer, distance_squared, t, point);
    }
    nearest
}

impl<S: Simd> Nearest<S> {
    #[inline(always)]
    fn replace(&mut self, lanes: Mask<S>, distance_squared: Lanes<S>, t: Lanes<S>, point: Vec3<S>) {
        self.distance_squared = lanes.select(distance_squared, self.distance_squared);
        self.t = lanes.select(t, self.t);
        self.point = lanes.select_vec3(point, self.point);
    }

    /// Tries the four edges along the box's axis `E`, whose other axes are `U` and `V`.
    #[inline(always)]
    fn try_edges<const E: usize, const U: usize, const V: usize>(&mut self, axis: &Segment<S>, size: Vec3<S>) {
        let (centre, half, size) = (axis.centre.to_array(), axis.half.to_array(), size.to_array());
        let across = half[U].mul_add(half[U], half[V] * half[V]);
        let is_skew = (across * size[E] * size[E]).at_least(across.splat(1e-15));
        let (per_across, per_length) = (1.0 / across.max(across.splat(TINY)), 1.0 / axis.half.length_squared());
        for [u, v] in [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]] {
            let mut point = size;
            (point[U], point[V]) = (size[U] * u, size[V] * v);
            let towards = (point[U] - centre[U]).mul_add(half[U], (point[V] - centre[V]) * half[V]);
            // Where the two lines are nearest, and then with each held to its segment in turn.
            let t = towards * per_across;
            let of_line = half[E].mul_add(t, centre[E]);
            let (is_past_corner, corner) = (of_line.abs().greater_than(size[E]), size[E] * of_line.sign());
            let t =
                is_past_corner.select((corner - centre[E]).mul_add(half[E], towards) * per_length, t).clamp(-1.0, 1.0);
            let on_axis = axis.at(t);
            point[E] = on_axis.to_array()[E].max(-size[E]).min(size[E]);
            let distance_squared = (Vec3::from_slice(&point) - on_axis).length_squared();
            // MuJoCo goes on from the corner that the line passed, even if the capsule ends before it.
            point[E] = (is_past_corner & point[E].abs().less_than(size[E])).select(corner, point[E]);
            let is_nearer = is_skew & distance_squared.less_than(self.distance_squared * NEARER);
            self.replace(is_nearer, distance_squared, t, Vec3::from_slice(&point));
            self.is_on_edge |= is_nearer;
        }
    }

    /// The lanes that have a second sphere, and where it is along the capsule.
    #[inline(always)]
    fn second(&self, axis: &Segment<S>, size: Vec3<S>) -> (Mask<S>, Lanes<S>) {
        let (point, half, size) = (self.point.to_array(), axis.half.to_array(), size.to_array());
        // For each face that the point is on: 1 if the axis points into the box there, and −1 if out of it.
        let mut inward = point;
        for k in 0..3 {
            inward[k] = point[k].abs().equals(size[k]).keep(point[k].sign() * (-half[k]).sign());
        }
        // A capsule that points straight at an edge or a corner leans towards no face.
        let [x, y, z] = inward;
        let leans = x.max(y).max(z).is_positive() & x.min(y).min(z).is_negative();
        let exists = (self.is_on_edge & leans) | (!self.is_on_edge & self.distance_squared.is_positive());
        let direction = self.is_on_edge.select(Vec3 { x, y, z }.dot(axis.half * axis.half).sign(), -self.t);
        let mut travel = 1.0 - direction * self.t;
        for k in 0..3 {
            let velocity = half[k] * direction;
            let to_far_side = (size[k] - point[k] * velocity.sign()) / velocity.abs().max(velocity.splat(TINY));
            let stays_over = inward[k].equals(travel.splat(0.0)) | (self.is_on_edge & inward[k].equals(direction));
            travel = (stays_over & velocity.abs().is_positive()).select(travel.min(to_far_side), travel);
        }
        (exists, direction.mul_add(travel, self.t))
    }
}
