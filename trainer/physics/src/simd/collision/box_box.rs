//! A box against a box.
//!
//! Of fifteen axes, the one that separates them most is the normal. If it is across two edges, their nearest points
//! make one contact. If it is a face's, the opposing face of the other box is clipped to that face, and each vertex of
//! what is left makes one.

use saccade_simd::{Lanes, Mask, Mat3, Simd, Vec3};

use super::segment::{Segment, reciprocal};
use super::shape::Shape;
use super::slots::Contacts;

/// The squared sine of the angle within which two edges are parallel, and span no axis.
const PARALLEL: f32 = 1e-12;
/// Edges whose axis has at least this cosine with the best face's must beat that face by [`FACE_PREFERENCE`].
const ALIGNED: f32 = 0.99;
/// A fraction of the face's separation.
const FACE_PREFERENCE: f32 = 0.05;
/// Clipping is to a face that is larger by this factor, so that rounding does not cut the corners of an equal one.
const SLACK: f32 = 1.0 + 1e-6;

#[inline(always)]
pub(super) fn collide<S: Simd>(a: &Shape<S>, b: &Shape<S>, contacts: &mut Contacts<S>) {
    let (offset, rotation) = (b.position - a.position, a.axes.transpose() * b.axes);
    let local = a.axes.transpose_mul(offset);
    let of_a = local.abs() - a.size - b.extents(rotation);
    let of_b = b.axes.transpose_mul(offset).abs() - b.size - a.extents(rotation.transpose());
    let ((separation_a, face_a), (separation_b, face_b)) = (greatest(of_a), greatest(of_b));
    let face_separation = separation_a.max(separation_b);
    contacts.near = contacts.within_margin(face_separation);
    if !contacts.near.any() {
        return;
    }
    let (edge_separation, edges) = best_edges(local, rotation, a.size, b.size);
    contacts.near = contacts.within_margin(edge_separation);
    if !contacts.near.any() {
        return;
    }

    let is_b = separation_b.greater_than(separation_a);
    let reference = turned(&select(is_b, b, a), is_b.select(face_b, face_a));
    let mut by_edges = contacts.near & edge_separation.greater_than(face_separation);
    if by_edges.any() {
        let (a, b) = (turned(a, edges[0]), turned(b, edges[1]));
        let normal = a.axis().cross(b.axis()).normalize();
        let is_aligned = normal.dot(reference.axis()).abs().greater_than(offset.x.splat(ALIGNED));
        by_edges &=
            !(is_aligned & edge_separation.less_than(face_separation + face_separation.abs() * FACE_PREFERENCE));
        if by_edges.any() {
            let normal = normal * normal.dot(offset).sign();
            let [on_a, on_b] = edge_towards(&a, normal).nearest(&edge_towards(&b, -normal));
            contacts.add(by_edges, (on_b - on_a).dot(normal), (on_a + on_b) * 0.5, normal);
        }
    }
    contacts.near &= !by_edges;
    if contacts.near.any() {
        clip_faces(reference, &select(is_b, a, b), is_b, contacts);
    }
}

/// The greatest coordinate, and the index of the first that has it.
#[inline(always)]
fn greatest<S: Simd>(Vec3 { x, y, z }: Vec3<S>) -> (Lanes<S>, Lanes<S>) {
    let index = z.greater_than(x.max(y)).select(x.splat(2.0), y.greater_than(x).keep(x.splat(1.0)));
    (x.max(y).max(z), index)
}

/// The greatest separation across an edge of each box, and which axes those are along. All is in the first's frame.
#[inline(always)]
fn best_edges<S: Simd>(offset: Vec3<S>, axes: Mat3<S>, size_a: Vec3<S>, size_b: Vec3<S>) -> (Lanes<S>, [Lanes<S>; 2]) {
    let [x, y, z] = axes.columns;
    let (axes, offset) = ([x.to_array(), y.to_array(), z.to_array()], offset.to_array());
    let (size_a, size_b) = (size_a.to_array(), size_b.to_array());
    // Signed squares keep the order, and save eight square roots.
    let (mut best, mut edges) = (x.x.splat(f32::MIN), [x.x.splat(0.0); 2]);
    for (i, u, v) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
        for (j, others) in [(0, [1, 2]), (1, [2, 0]), (2, [0, 1])] {
            // The axis has only these two coordinates, and is not normalised.
            let (along_u, along_v) = (-axes[j][v], axes[j][u]);
            let mut separation = along_u.mul_add(offset[u], along_v * offset[v]).abs();
            separation = along_u.abs().neg_mul_add(size_a[u], along_v.abs().neg_mul_add(size_a[v], separation));
            for k in others {
                separation = along_u.mul_add(axes[k][u], along_v * axes[k][v]).abs().neg_mul_add(size_b[k], separation);
            }
            let squared = along_u.mul_add(along_u, along_v * along_v);
            let signed_square = separation * separation.abs() / squared.max(best.splat(PARALLEL));
            let is_better = squared.greater_than(best.splat(PARALLEL)) & signed_square.greater_than(best);
            best = is_better.select(signed_square, best);
            edges =
                [is_better.select(best.splat(i as f32), edges[0]), is_better.select(best.splat(j as f32), edges[1])];
        }
    }
    (best.abs().sqrt() * best.sign(), edges)
}

#[inline(always)]
fn select<S: Simd>(lanes: Mask<S>, chosen: &Shape<S>, otherwise: &Shape<S>) -> Shape<S> {
    let mut columns = chosen.axes.columns;
    for (column, other) in columns.iter_mut().zip(otherwise.axes.columns) {
        *column = lanes.select_vec3(*column, other);
    }
    let position = lanes.select_vec3(chosen.position, otherwise.position);
    Shape { position, axes: Mat3 { columns }, size: lanes.select_vec3(chosen.size, otherwise.size), ..*chosen }
}

/// The same box, with its axes renamed in a cycle so that the one of this index is z.
#[inline(always)]
fn turned<S: Simd>(cuboid: &Shape<S>, index: Lanes<S>) -> Shape<S> {
    let ([x, y, z], size) = (cuboid.axes.columns, cuboid.size);
    let x_last = Shape { axes: Mat3 { columns: [y, z, x] }, size: Vec3 { x: size.y, y: size.z, z: size.x }, ..*cuboid };
    let y_last = Shape { axes: Mat3 { columns: [z, x, y] }, size: Vec3 { x: size.z, y: size.x, z: size.y }, ..*cuboid };
    select(index.equals(index.splat(0.0)), &x_last, &select(index.equals(index.splat(1.0)), &y_last, cuboid))
}

/// Of a box's edges along z, the farthest in a direction.
#[inline(always)]
fn edge_towards<S: Simd>(cuboid: &Shape<S>, direction: Vec3<S>) -> Segment<S> {
    let ([x, y, z], size) = (cuboid.axes.columns, cuboid.size);
    let centre =
        x.mul_add(size.x * x.dot(direction).sign(), y.mul_add(size.y * y.dot(direction).sign(), cuboid.position));
    Segment { centre, half: z * size.z }
}

/// Adds the vertices that the incident box's opposing face has over the reference box's face along z.
///
/// They are where each of its edges enters the reference face, where it leaves it, and the reference face's corners.
#[inline(always)]
fn clip_faces<S: Simd>(mut reference: Shape<S>, incident: &Shape<S>, is_second: Mask<S>, contacts: &mut Contacts<S>) {
    let (offset, size) = (incident.position - reference.position, reference.size);
    let up = reference.axis() * reference.axis().dot(offset).sign();
    reference.axes.columns[2] = up;
    let incident = turned(incident, greatest(incident.axes.transpose_mul(up).abs()).1);
    let ([u, v, w], to_local) = (incident.axes.columns, reference.axes.transpose());
    // The incident face's centre and half edges, with z as the height over the reference face.
    let mut centre = to_local * w.mul_add(incident.size.z * (-w.dot(up)).sign(), offset);
    centre.z -= size.z;
    let (u, v) = (to_local * u * incident.size.x, to_local * v * incident.size.y);

    let (zero, one, limit) = (size.x.splat(0.0), size.x.splat(1.0), size * SLACK);
    let face = Face { centre: up.mul_add(size.z, reference.position), axes: reference.axes, size, is_second };
    for (edge, side) in [(u, v), (v, -u)] {
        let rate = [reciprocal(edge.x), reciprocal(edge.y)];
        for sign in [1.0, -1.0] {
            // The edge is `middle + t * edge`, for t from −1 to 1, so that the four run round the face.
            let (middle, edge) = (centre + side * sign, edge * -sign);
            let (at_x, at_y) = (middle.x * rate[0] * sign, middle.y * rate[1] * sign);
            let (span_x, span_y) = (limit.x * rate[0].abs(), limit.y * rate[1].abs());
            let (enters, leaves) = ((at_x - span_x).max(at_y - span_y).max(-one), (at_x + span_x).min(at_y + span_y));
            let crosses = enters.less_than(leaves.min(one));
            face.add(crosses, edge.mul_add(enters, middle), contacts);
            // An edge that ends over the face leaves that vertex to the next.
            face.add(crosses & leaves.less_than(one), edge.mul_add(leaves, middle), contacts);
        }
    }
    let per_area = 1.0 / u.x.mul_add(v.y, -u.y * v.x);
    for [x, y] in [[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]] {
        let corner = Vec3 { x: limit.x * x, y: limit.y * y, z: zero };
        let (x, y) = (corner.x - centre.x, corner.y - centre.y);
        let (s, t) = (x.mul_add(v.y, -y * v.x) * per_area, y.mul_add(u.x, -x * u.y) * per_area);
        let height = s.mul_add(u.z, t.mul_add(v.z, centre.z));
        face.add(s.abs().max(t.abs()).less_than(one), Vec3 { z: height, ..corner }, contacts);
    }
}

/// The reference face, with z out of its box.
struct Face<S: Simd> {
    centre: Vec3<S>,
    axes: Mat3<S>,
    size: Vec3<S>,
    /// Whether it is the pair's second box's.
    is_second: Mask<S>,
}

impl<S: Simd> Face<S> {
    /// Adds the contact of a point of the incident face.
    #[inline(always)]
    fn add(&self, lanes: Mask<S>, point: Vec3<S>, contacts: &mut Contacts<S>) {
        if (lanes & contacts.within_margin(point.z)).any() {
            let midway = Vec3 { z: point.z * 0.5, ..point.max(-self.size).min(self.size) };
            let up = self.axes.columns[2];
            contacts.add(lanes, point.z, self.axes.mul_add(midway, self.centre), self.is_second.select_vec3(-up, up));
        }
    }
}
