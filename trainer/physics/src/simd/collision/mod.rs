//! Collision detection that gives MuJoCo's contacts, in every lane at once.
//!
//! The pairs of geoms that may collide are listed once, in groups that share their bodies and contact parameters. Each
//! step culls groups and then pairs by their bounding boxes, and runs a pair's collider if any lane is left. The lanes
//! that a test culled stay masked out, so a neighbour that passes it changes nothing.

mod box_box;
mod capsule_box;
mod convex;
mod height_field;
mod mixing;
mod pairs;
mod plane;
mod prism;
mod ray;
mod round;
mod segment;
mod shape;
mod slots;
#[cfg(test)]
mod tests;

use saccade_simd::{Lanes, Simd, Vec3, vectorize};

use self::convex::Convex;
use self::height_field::{HeightField, Patch};
use self::pairs::{Collider, Pair, Pairs};
use self::prism::Prisms;
use self::shape::{Aabb, Shape};
use self::slots::Contacts;
use super::contact::{ContactGroup, ContactSlot, Frame, Geom};
use super::mjmodel::is_fixed;
use super::unsupported::Unsupported;
use crate::{F32x16, GeomType, Model, ModelParams, Object};

/// The candidate pairs of a model, and the scratch for finding their contacts.
#[derive(Clone)]
pub(super) struct Collision<S: Simd> {
    simd: S,
    pairs: Pairs,
    /// The bodies that have geoms to place. The world comes first, with those that only rays can hit as well.
    fixed: Vec<Body>,
    moving: Vec<Body>,
    /// Each geom, from the origin of its body's frame.
    shapes: Vec<Shape<S>>,
    geom_bounds: Vec<Aabb<S>>,
    body_bounds: Vec<Aabb<S>>,
    terrain: Terrain<S>,
    /// Only for a model with pairs that need it.
    convex: Option<Convex>,
}

#[derive(Clone)]
struct Body {
    index: usize,
    geoms: Vec<BodyGeom>,
}

#[derive(Clone)]
struct BodyGeom {
    index: usize,
    size: [f32; 3],
    /// Half of the widest margin among its pairs, which pads its bounding box. None if it is in no pair.
    padding: Option<f32>,
}

#[derive(Clone)]
struct Terrain<S: Simd> {
    /// The height field of each geom that is one.
    fields: Vec<Option<HeightField>>,
    patch: Patch<S>,
    prisms: Prisms<S>,
}

impl<S: Simd> Collision<S> {
    pub(super) fn new(simd: S, model: &Model) -> Result<Self, Unsupported> {
        let (pairs, geoms, bodies) = (Pairs::new(model)?, model.count(Object::Geom), model.count(Object::Body));
        let padding = pairs.padding(geoms);
        let body = |index: usize| {
            let placed = model.body_geoms(index).filter(|&geom| index == 0 || padding[geom].is_some());
            let size = |geom: usize| model.geom_size()[geom].map(|length| length as f32);
            let geoms = placed.map(|index| BodyGeom { index, size: size(index), padding: padding[index] }).collect();
            Body { index, geoms }
        };
        let placed = (0..bodies).map(body).filter(|body| body.index == 0 || !body.geoms.is_empty());
        let (fixed, moving) = placed.partition(|body| is_fixed(model, body.index));
        let fields =
            (0..geoms).map(|geom| HeightField::of(model, geom, Lanes::<S>::COUNT)).collect::<Result<_, _>>()?;
        Ok(Self {
            simd,
            fixed,
            moving,
            shapes: (0..geoms).map(|geom| Shape::new(simd, model.geom_type(geom))).collect(),
            geom_bounds: vec![Aabb::empty(simd); geoms],
            body_bounds: vec![Aabb::empty(simd); bodies],
            terrain: Terrain { fields, patch: Patch::new(simd), prisms: Prisms::default() },
            convex: pairs.needs_convex().then(|| Convex::new(model)),
            pairs,
        })
    }

    /// What [`ContactSlot::group`] indexes.
    pub(super) fn groups(&self) -> &[ContactGroup] {
        &self.pairs.groups
    }

    /// Takes new parameters. Of `frames`, only those of fixed bodies are read.
    pub(super) fn load(
        &mut self,
        geoms: &[Geom<S>],
        frames: &[Frame<S>],
        params: &ModelParams<F32x16>,
        first_lane: usize,
    ) {
        self.terrain.fields.iter_mut().flatten().for_each(|field| field.load(params, first_lane));
        self.place(true, geoms, frames);
    }

    /// Replaces `slots` with every lane's contacts.
    pub(super) fn detect(&mut self, geoms: &[Geom<S>], frames: &[Frame<S>], slots: &mut Vec<ContactSlot<S>>) {
        slots.clear();
        self.place(false, geoms, frames);
        vectorize!(self.simd, self.collide_groups(geoms, frames, slots));
    }

    /// The distance straight down to the nearest geom of the world body, leaving out meshes, or infinity.
    pub(super) fn ray_down(&self, origin: Vec3<S>) -> Lanes<S> {
        vectorize!(self.simd, {
            let mut nearest = Lanes::new(self.simd, f32::INFINITY);
            for &BodyGeom { index, .. } in &self.fixed[0].geoms {
                nearest = nearest.min(ray::down(origin, &self.shapes[index], self.terrain.fields[index].as_ref()));
            }
            nearest
        })
    }

    /// Computes the shapes and bounding boxes of the fixed bodies, or of the others.
    fn place(&mut self, fixed: bool, geoms: &[Geom<S>], frames: &[Frame<S>]) {
        vectorize!(self.simd, {
            for body in if fixed { &self.fixed } else { &self.moving } {
                let (frame, mut body_bounds) = (&frames[body.index], Aabb::empty(self.simd));
                for &BodyGeom { index, size, padding } in &body.geoms {
                    let (geom, shape) = (&geoms[index], &mut self.shapes[index]);
                    (shape.position, shape.axes) = (geom.position(frame), geom.rotation(frame));
                    shape.size = Vec3::splat(self.simd, size) * geom.scale;
                    let Some(padding) = padding else { continue };
                    let bounds = match &self.terrain.fields[index] {
                        Some(field) => field.bounding_box(shape).bounds(frame.origin, padding),
                        None => shape.bounds(frame.origin, padding),
                    };
                    (self.geom_bounds[index], body_bounds) = (bounds, body_bounds.union(&bounds));
                }
                self.body_bounds[body.index] = body_bounds;
            }
        });
    }

    #[inline(always)]
    fn collide_groups(&mut self, geoms: &[Geom<S>], frames: &[Frame<S>], slots: &mut Vec<ContactSlot<S>>) {
        for (index, (group, pairs)) in self.pairs.groups.iter().zip(&self.pairs.members).enumerate() {
            let [first, second] = group.bodies;
            if !self.body_bounds[first].overlaps(&self.body_bounds[second]).any() {
                continue;
            }
            let first_slot = slots.len();
            for pair in pairs {
                let [a, b] = pair.geoms;
                // A body's box holds its geoms' boxes, so this also leaves out the lanes that failed the test above.
                let near = self.geom_bounds[a].overlaps(&self.geom_bounds[b]);
                if !near.any() {
                    continue;
                }
                let mut shapes = [self.shapes[a], self.shapes[b]];
                let shift = frames[first].origin - frames[second].origin;
                let [a, b] = &mut shapes;
                if pair.is_reversed {
                    b.position += shift
                } else {
                    a.position += shift
                }
                let (margin, friction) =
                    (Lanes::new(self.simd, group.margin as f32), pair.friction.mix(pair.geoms, geoms));
                let contacts = &mut Contacts { slots, first_slot, group: index, pair, near, margin, friction };
                collide(pair, a, b, &mut self.terrain, &mut self.convex, contacts);
            }
        }
    }
}

/// The narrow phase.
#[inline(always)]
fn collide<S: Simd>(
    pair: &Pair,
    a: &Shape<S>,
    b: &Shape<S>,
    terrain: &mut Terrain<S>,
    convex: &mut Option<Convex>,
    contacts: &mut Contacts<S>,
) {
    match pair.collider {
        Collider::PlaneSphere => plane::sphere(a, b, contacts),
        Collider::PlaneCapsule => plane::capsule(a, b, contacts),
        Collider::PlaneCylinder => plane::cylinder(a, b, contacts),
        Collider::PlaneBox => plane::cuboid(a, b, contacts),
        Collider::SphereSphere => round::sphere_sphere(a, b, contacts),
        Collider::SphereCapsule => round::sphere_capsule(a, b, contacts),
        Collider::SphereCylinder => round::sphere_cylinder(a, b, contacts),
        Collider::SphereBox => round::sphere_box(a, b, contacts),
        Collider::CapsuleCapsule => round::capsule_capsule(a, b, contacts),
        Collider::CapsuleBox => capsule_box::collide(a, b, contacts),
        Collider::BoxBox => box_box::collide(a, b, contacts),
        Collider::Convex => {
            contacts.near &= convex::may_touch(a, b, contacts.margin);
            convex.as_mut().expect("the model has such a pair").collide(a, b, None, contacts);
        }
        Collider::HeightField => {
            let field = terrain.fields[pair.geoms[0]].as_ref().expect("the first geom is a height field");
            contacts.near = terrain.patch.gather(field, a, b, pair.reach as f32, contacts.near);
            if contacts.near.any() && matches!(b.kind, GeomType::Sphere | GeomType::Capsule) {
                contacts.near = terrain.prisms.collide(field, &terrain.patch, a, b, contacts);
            }
            convex.as_mut().expect("the model has such a pair").collide(a, b, Some((field, &terrain.patch)), contacts);
        }
    }
}
