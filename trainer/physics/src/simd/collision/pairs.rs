//! Which geoms may collide, and by which collider.

use std::collections::HashSet;

use mujoco_rs::prelude::*;

use super::mixing::{self, Friction};
use crate::simd::contact::ContactGroup;
use crate::simd::mjmodel::{is_enabled, is_fixed};
use crate::simd::unsupported::Unsupported;
use crate::{GeomType, Model, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Collider {
    PlaneSphere,
    PlaneCapsule,
    PlaneCylinder,
    PlaneBox,
    SphereSphere,
    SphereCapsule,
    SphereCylinder,
    SphereBox,
    CapsuleCapsule,
    CapsuleBox,
    BoxBox,
    /// A cylinder against a capsule, a cylinder or a box.
    Convex,
    HeightField,
}

#[derive(Clone, Debug)]
pub(super) struct Pair {
    /// In MuJoCo's order, which is by type.
    pub(super) geoms: [usize; 2],
    /// Whether the first geom is on the group's second body.
    pub(super) is_reversed: bool,
    pub(super) collider: Collider,
    pub(super) friction: Friction,
    /// The margin and the gap: the distance within which MuJoCo's collider reports contacts.
    pub(super) reach: f64,
}

/// Every pair that can make a force.
#[derive(Clone, Debug, Default)]
pub(super) struct Pairs {
    pub(super) groups: Vec<ContactGroup>,
    /// Each group's pairs.
    pub(super) members: Vec<Vec<Pair>>,
}

impl Pairs {
    pub(super) fn new(model: &Model) -> Result<Self, Unsupported> {
        let mut pairs = Self::default();
        if !is_enabled(model, MjtDisableBit::mjDSBL_CONSTRAINT) || !is_enabled(model, MjtDisableBit::mjDSBL_CONTACT) {
            return Ok(pairs);
        }
        let mut candidates = candidates(model);
        candidates.sort_by_key(|&(geoms, _)| bodies(model, geoms));
        for (mut geoms, explicit) in candidates {
            geoms.sort_by_key(|&geom| model.geom_type(geom) as usize);
            let Some(collider) = collider(model, geoms)? else { continue };
            let bodies = bodies(model, geoms);
            let (group, friction, gap) = match explicit {
                Some(pair) => mixing::explicit(model, pair, bodies)?,
                None => mixing::mixed(model, geoms, bodies)?,
            };
            let is_reversed = model.geom_bodyid(geoms[0]) == bodies[1];
            let pair = Pair { geoms, is_reversed, collider, friction, reach: group.margin + gap };
            pairs.insert(group, pair);
        }
        Ok(pairs)
    }

    /// Pairs must come in the order of their bodies.
    fn insert(&mut self, group: ContactGroup, pair: Pair) {
        let groups = self.groups.iter().zip(&mut self.members).rev();
        match groups.take_while(|(other, _)| other.bodies == group.bodies).find(|(other, _)| **other == group) {
            Some((_, members)) => members.push(pair),
            None => {
                self.groups.push(group);
                self.members.push(vec![pair]);
            }
        }
    }

    /// For each geom that is in a pair, half of its widest margin.
    pub(super) fn padding(&self, geoms: usize) -> Vec<Option<f32>> {
        let mut padding = vec![None::<f32>; geoms];
        for (group, members) in self.groups.iter().zip(&self.members) {
            for geom in members.iter().flat_map(|pair| pair.geoms) {
                padding[geom] = Some(padding[geom].unwrap_or(0.0).max(group.margin as f32 / 2.0));
            }
        }
        padding
    }

    /// Whether any pair may be left to MuJoCo's convex collider.
    pub(super) fn needs_convex(&self) -> bool {
        self.members.iter().flatten().any(|pair| matches!(pair.collider, Collider::Convex | Collider::HeightField))
    }
}

/// The geoms' bodies, with a fixed one first.
fn bodies(model: &Model, geoms: [usize; 2]) -> [usize; 2] {
    let mut bodies = geoms.map(|geom| model.geom_bodyid(geom));
    bodies.sort_by_key(|&body| (!is_fixed(model, body), body));
    bodies
}

/// The explicit pairs, with their indices, and the others that pass MuJoCo's filters.
fn candidates(model: &Model) -> Vec<([usize; 2], Option<usize>)> {
    let mj = &model.mj;
    let explicit = mj.pair_geom1().iter().zip(mj.pair_geom2()).map(|(&a, &b)| [a as usize, b as usize]);
    let replaced: HashSet<_> = explicit.clone().map(|[a, b]| [a.min(b), a.max(b)]).collect();
    let excluded: HashSet<_> = mj.exclude_signature().iter().map(|&signature| signature as u32 as usize).collect();
    let (contype, conaffinity) = (mj.geom_contype(), mj.geom_conaffinity());
    let weld = |geom: usize| model.body_weldid(model.geom_bodyid(geom));
    let filters_parents = is_enabled(model, MjtDisableBit::mjDSBL_FILTERPARENT);
    let is_child = |child: usize, parent: usize| parent != 0 && model.body_weldid(model.body_parentid(child)) == parent;
    let passes = |&[a, b]: &[usize; 2]| {
        (contype[a] & conaffinity[b] != 0 || contype[b] & conaffinity[a] != 0)
            && !(filters_parents && (is_child(weld(a), weld(b)) || is_child(weld(b), weld(a))))
            && !excluded.contains(&((model.geom_bodyid(a) << 16) + model.geom_bodyid(b)))
            && !replaced.contains(&[a, b])
    };
    let geoms = model.count(Object::Geom);
    let filtered = (0..geoms).flat_map(|a| (a + 1..geoms).map(move |b| [a, b])).filter(passes);
    let all =
        explicit.enumerate().map(|(index, geoms)| (geoms, Some(index))).chain(filtered.map(|geoms| (geoms, None)));
    all.filter(|&([a, b], _)| weld(a) != weld(b) && !(is_fixed(model, weld(a)) && is_fixed(model, weld(b)))).collect()
}

/// None for the pairs that MuJoCo never collides.
fn collider(model: &Model, geoms: [usize; 2]) -> Result<Option<Collider>, Unsupported> {
    use GeomType::*;
    let refuse = |what: &str| Err(Unsupported(format!("{what} that collides")));
    Ok(Some(match geoms.map(|geom| model.geom_type(geom)) {
        [Mesh, _] | [_, Mesh] => return refuse("a mesh geom"),
        [Ellipsoid, _] | [_, Ellipsoid] => return refuse("an ellipsoid geom"),
        [Sdf, _] | [_, Sdf] => return refuse("an SDF geom"),
        [_, Plane | HeightField] => return Ok(None),
        [HeightField, _] if !is_enabled(model, MjtDisableBit::mjDSBL_NATIVECCD) => {
            return Err(Unsupported("a height field with nativeccd disabled".into()));
        }
        [HeightField, _] => Collider::HeightField,
        [Plane, Sphere] => Collider::PlaneSphere,
        [Plane, Capsule] => Collider::PlaneCapsule,
        [Plane, Cylinder] => Collider::PlaneCylinder,
        [Plane, Box] => Collider::PlaneBox,
        [Sphere, Sphere] => Collider::SphereSphere,
        [Sphere, Capsule] => Collider::SphereCapsule,
        [Sphere, Cylinder] => Collider::SphereCylinder,
        [Sphere, Box] => Collider::SphereBox,
        [Capsule, Capsule] => Collider::CapsuleCapsule,
        [Capsule, Box] => Collider::CapsuleBox,
        [Box, Box] => Collider::BoxBox,
        [Capsule, Cylinder] | [Cylinder, Cylinder | Box] => Collider::Convex,
        [Capsule | Cylinder | Box, _] => unreachable!("the geoms are sorted by type"),
    }))
}
