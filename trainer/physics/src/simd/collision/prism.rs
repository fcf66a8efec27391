//! A sphere or a capsule on a height field.
//!
//! MuJoCo makes a prism of each triangle, down to the base, and gives one contact for each prism within reach. Those
//! that may be are first packed into slots, so that the exact test runs only as often as the fullest lane needs.

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::convex::MAX_CONTACTS;
use super::height_field::{HeightField, Patch};
use super::segment::{NEARER, Segment, TINY, reciprocal};
use super::shape::Shape;
use super::slots::{Contacts, Slot, pack};
use crate::GeomType;

/// In metres. MuJoCo takes an axis that is this near a prism as inside it.
const TOUCHING: f32 = 1e-6;

/// In the field's axes, from the solid's centre.
#[derive(Clone, Copy)]
struct Prism<S: Simd> {
    mask: Mask<S>,
    /// The top's vertex with the right angle.
    corner: Vec3<S>,
    /// From there to the vertex along x, and to that along y. The z is the rise.
    legs: [Vec3<S>; 2],
}

/// The nearest points of a prism and a sphere's centre or a capsule's axis.
#[derive(Clone, Copy)]
struct Nearest<S: Simd> {
    /// Negative inside the prism.
    distance: Lanes<S>,
    on_axis: Vec3<S>,
    /// Out of the prism.
    normal: Vec3<S>,
}

#[derive(Clone)]
pub(super) struct Prisms<S: Simd> {
    candidates: Vec<Prism<S>>,
    nearest: Vec<Nearest<S>>,
}

impl<S: Simd> Default for Prisms<S> {
    fn default() -> Self {
        Self { candidates: Vec::new(), nearest: Vec::new() }
    }
}

impl<S: Simd> Prisms<S> {
    /// Gives the lanes that it leaves to MuJoCo, where a capsule's axis is in the ground or a solid is at the base.
    #[inline(always)]
    pub(super) fn collide(
        &mut self,
        field: &HeightField,
        patch: &Patch<S>,
        ground: &Shape<S>,
        solid: &Shape<S>,
        contacts: &mut Contacts<S>,
    ) -> Mask<S> {
        let (zero, is_capsule) = (Vec3::zero(contacts.near.simd), solid.kind == GeomType::Capsule);
        let half = if is_capsule { ground.axes.transpose_mul(solid.segment().half) } else { zero };
        let (reach, bottom) = (solid.radius() + contacts.pair.reach as f32, patch.corner.z - field.base);
        self.find_candidates(field, patch, half, reach, contacts.near);

        let mut too_deep = contacts.near & (-half.z.abs()).at_most(bottom);
        self.nearest.clear();
        for prism in &self.candidates {
            self.nearest.push(if is_capsule {
                let nearest = prism.nearest_to_axis(half, bottom);
                too_deep |= prism.mask & nearest.distance.at_most(reach.splat(TOUCHING));
                nearest
            } else {
                prism.nearest_to_centre(bottom)
            });
        }
        let mut count = reach.splat(0.0);
        for (prism, nearest) in self.candidates.iter().zip(&self.nearest) {
            let has_room = count.less_than(count.splat(MAX_CONTACTS as f32));
            let lanes = prism.mask & !too_deep & nearest.distance.less_than(reach) & has_room;
            count += lanes.keep(count.splat(1.0));
            let midway = nearest.normal.mul_add((nearest.distance + solid.radius()) * -0.5, nearest.on_axis);
            let position = ground.axes.mul_add(midway, solid.position);
            contacts.add(lanes, nearest.distance - solid.radius(), position, ground.axes * nearest.normal);
        }
        too_deep
    }

    /// Keeps the prisms whose top, extended, is within reach of the part of the axis that is within reach of the cell.
    #[inline(always)]
    fn find_candidates(
        &mut self,
        field: &HeightField,
        patch: &Patch<S>,
        half: Vec3<S>,
        reach: Lanes<S>,
        near: Mask<S>,
    ) {
        self.candidates.clear();
        let ([columns, rows], zero) = (patch.most_cells, reach.splat(0.0));
        let (width, depth) = (reach.splat(field.spacing[0] as f32), reach.splat(field.spacing[1] as f32));
        let (per_width, per_depth, top) = (1.0 / width, 1.0 / depth, reach.splat(field.top));
        let rate = [reciprocal(half.x), reciprocal(half.y)];
        let span = [(width * 0.5 + reach) * rate[0].abs(), (depth * 0.5 + reach) * rate[1].abs()];
        for row in 0..rows {
            let y = depth.mul_add(zero.splat(row as f32), patch.corner.y);
            let in_row = near & patch.cells[1].greater_than(zero.splat(row as f32));
            let at_y = (y + depth * 0.5) * rate[1];
            let (row_enters, row_leaves) =
                ((at_y - span[1]).max(zero.splat(-1.0)), (at_y + span[1]).min(zero.splat(1.0)));
            for column in 0..columns {
                let x = width.mul_add(zero.splat(column as f32), patch.corner.x);
                let at_x = (x + width * 0.5) * rate[0];
                let (enters, leaves) = ((at_x - span[0]).max(row_enters), (at_x + span[0]).min(row_leaves));
                let lanes = in_row & patch.cells[0].greater_than(zero.splat(column as f32)) & enters.at_most(leaves);
                if !lanes.any() {
                    continue;
                }
                let heights = &patch.heights[row * (columns + 1) + column..];
                let (first, last) = (heights[0], heights[columns + 2]);
                let (next_row, next_column) = (heights[columns + 1], heights[1]);
                // The corner's place and height, the way that the legs run, and the heights at their ends.
                for (x, y, height, way, ends) in
                    [(x, y + depth, next_row, 1.0, [last, first]), (x + width, y, next_column, -1.0, [first, last])]
                {
                    let corner = Vec3 { x, y, z: height.mul_add(top, patch.corner.z) };
                    let rise = [(ends[0] - height) * top, (ends[1] - height) * top];
                    let up = Vec3 { x: rise[0] * per_width * -way, y: rise[1] * per_depth * way, z: zero.splat(1.0) };
                    let climb = half.dot(up);
                    let above = ((climb * enters).min(climb * leaves) - corner.dot(up)).max(zero);
                    let mask = lanes & (above * above).less_than(reach * reach * up.length_squared());
                    if mask.any() {
                        let legs = [
                            Vec3 { x: width * way, y: zero, z: rise[0] },
                            Vec3 { x: zero, y: depth * -way, z: rise[1] },
                        ];
                        pack(&mut self.candidates, 0, Prism { mask, corner, legs });
                    }
                }
            }
        }
    }
}

impl<S: Simd> Slot<S> for Prism<S> {
    #[inline(always)]
    fn mask(&mut self) -> &mut Mask<S> {
        &mut self.mask
    }

    #[inline(always)]
    fn copy(&mut self, lanes: Mask<S>, from: &Self) {
        self.corner = lanes.select_vec3(from.corner, self.corner);
        self.legs = [lanes.select_vec3(from.legs[0], self.legs[0]), lanes.select_vec3(from.legs[1], self.legs[1])];
    }
}

/// A plane, with the prism behind it.
#[derive(Clone, Copy)]
struct Face<S: Simd> {
    normal: Vec3<S>,
    /// The origin's signed distance from it.
    distance: Lanes<S>,
}

impl<S: Simd> Prism<S> {
    /// Those of its top, clockwise from above.
    #[inline(always)]
    fn vertices(&self) -> [Vec3<S>; 3] {
        [self.corner, self.corner + self.legs[0], self.corner + self.legs[1]]
    }

    /// Its top and its three walls.
    #[inline(always)]
    fn faces(&self) -> [Face<S>; 4] {
        let ([along_x, along_y], zero) = (self.legs, self.corner.x.splat(0.0));
        let top = along_y.cross(along_x).normalize();
        let behind_x = Vec3 { x: -along_x.x.sign(), y: zero, z: zero };
        let behind_y = Vec3 { x: zero, y: -along_y.y.sign(), z: zero };
        let diagonal = Vec3 { x: -along_y.y, y: -along_x.x, z: zero }.normalize();
        [
            Face { normal: top, distance: -top.dot(self.corner) },
            Face { normal: behind_x, distance: -behind_x.dot(self.corner) },
            Face { normal: behind_y, distance: -behind_y.dot(self.corner) },
            Face { normal: diagonal, distance: -diagonal.dot(self.corner + along_x) },
        ]
    }

    /// The three of its top, and the three that go down to `bottom`.
    #[inline(always)]
    fn edges(&self, bottom: Lanes<S>) -> [Segment<S>; 6] {
        let [a, b, c] = self.vertices();
        [
            Segment::between(a, b),
            Segment::between(b, c),
            Segment::between(c, a),
            Segment::between(a, Vec3 { z: bottom, ..a }),
            Segment::between(b, Vec3 { z: bottom, ..b }),
            Segment::between(c, Vec3 { z: bottom, ..c }),
        ]
    }

    /// For a sphere. From inside, the way out is through the nearest face.
    #[inline(always)]
    fn nearest_to_centre(&self, bottom: Lanes<S>) -> Nearest<S> {
        let (faces, centre) = (self.faces(), Vec3::zero(bottom.simd));
        let mut outside = Gap::new(bottom.simd);
        outside.try_faces(&faces, centre);
        for edge in &self.edges(bottom) {
            outside.try_points(centre, edge.nearest_to(centre));
        }
        let mut exit = Face { normal: Vec3::splat(bottom.simd, [0.0, 0.0, -1.0]), distance: bottom };
        for face in faces {
            exit.normal = face.distance.greater_than(exit.distance).select_vec3(face.normal, exit.normal);
            exit.distance = exit.distance.max(face.distance);
        }
        let (outside, is_inside) = (outside.nearest(), exit.distance.at_most(bottom.splat(TOUCHING)));
        let normal = is_inside.select_vec3(exit.normal, outside.normal);
        Nearest { distance: is_inside.select(exit.distance, outside.distance), on_axis: centre, normal }
    }

    /// For a capsule. The distance is zero if the axis passes through the prism.
    #[inline(always)]
    fn nearest_to_axis(&self, half: Vec3<S>, bottom: Lanes<S>) -> Nearest<S> {
        let (faces, axis) = (self.faces(), Segment { centre: Vec3::zero(bottom.simd), half });
        let mut gap = Gap::new(bottom.simd);
        for end in [half, -half] {
            gap.try_faces(&faces, end);
        }
        for edge in &self.edges(bottom) {
            let [on_axis, on_edge] = axis.nearest(edge);
            gap.try_points(on_axis, on_edge);
        }
        let (mut enters, mut leaves) = (bottom.splat(-1.0), bottom.splat(1.0));
        for face in faces {
            let rate = reciprocal(face.normal.dot(half));
            let (crossing, is_entering) = (-face.distance * rate, rate.is_negative());
            enters = is_entering.select(enters.max(crossing), enters);
            leaves = is_entering.select(leaves, leaves.min(crossing));
        }
        let nearest = gap.nearest();
        Nearest { distance: enters.greater_than(leaves).keep(nearest.distance), ..nearest }
    }
}

/// The shortest way found so far from a prism to an axis that is outside it.
struct Gap<S: Simd> {
    squared: Lanes<S>,
    on_axis: Vec3<S>,
    from_prism: Vec3<S>,
}

impl<S: Simd> Gap<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { squared: Lanes::new(simd, f32::MAX), on_axis: Vec3::zero(simd), from_prism: Vec3::zero(simd) }
    }

    #[inline(always)]
    fn try_way(&mut self, lanes: Mask<S>, on_axis: Vec3<S>, from_prism: Vec3<S>) {
        let squared = from_prism.length_squared();
        let is_nearer = lanes & squared.less_than(self.squared * NEARER);
        self.squared = is_nearer.select(squared, self.squared);
        self.on_axis = is_nearer.select_vec3(on_axis, self.on_axis);
        self.from_prism = is_nearer.select_vec3(from_prism, self.from_prism);
    }

    #[inline(always)]
    fn try_points(&mut self, on_axis: Vec3<S>, on_prism: Vec3<S>) {
        self.try_way(Mask::new(on_axis.x.simd, true), on_axis, on_axis - on_prism);
    }

    /// Tries each face that `point` is squarely in front of.
    #[inline(always)]
    fn try_faces(&mut self, faces: &[Face<S>; 4], point: Vec3<S>) {
        for index in 0..4 {
            let distance = faces[index].normal.dot_add(point, faces[index].distance);
            let (way, mut is_on_face) = (faces[index].normal * distance, distance.is_positive());
            for other in 1..4 {
                let other = &faces[(index + other) % 4];
                is_on_face &= other.normal.dot_add(point - way, other.distance).at_most(distance.splat(0.0));
            }
            self.try_way(is_on_face, point, way);
        }
    }

    #[inline(always)]
    fn nearest(&self) -> Nearest<S> {
        let distance = self.squared.max(self.squared.splat(TINY)).sqrt();
        Nearest { distance, on_axis: self.on_axis, normal: self.from_prism * (1.0 / distance) }
    }
}
