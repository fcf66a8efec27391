//! A model's bodies and joints, in single precision.

use std::ops::Range;

use mujoco_rs::prelude::*;
use saccade_simd::{Lanes, Simd, Vec3};

use super::contact::Frame;
use super::mjmodel::{axes_of, is_fixed, single};
use super::sparse::Sparsity;
use super::spatial::{Inertia, Symmetric};
use crate::model::addresses;
use crate::{Model, Object};

pub(super) struct Multibody {
    pub(super) bodies: Vec<Body>,
    pub(super) joints: Vec<Joint>,
    /// The bodies that are not fixed to the world.
    pub(super) moving: Vec<usize>,
    /// That of the mass matrix.
    pub(super) sparsity: Sparsity,
}

pub(super) struct Body {
    pub(super) parent: usize,
    /// `mjModel.body_rootid`.
    pub(super) rootid: usize,
    pub(super) is_fixed: bool,
    /// Whether it moves and its parent does not.
    pub(super) is_root: bool,
    pub(super) joints: Range<usize>,
    pub(super) dofs: Range<usize>,
    mass: f32,
    ipos: [f32; 3],
    /// About the centre of mass, in the body's axes: the diagonal, and then xy, xz and yz.
    inertia: [[f32; 3]; 2],
}

pub(super) struct Joint {
    pub(super) kind: MjtJoint,
    pub(super) qpos: usize,
    pub(super) dof: usize,
    pub(super) axis: [f32; 3],
    /// None at the body's origin.
    pub(super) anchor: Option<[f32; 3]>,
    pub(super) qpos0: f32,
    /// Whether it is a slide with only slides between it and the world, so that it carries its tree's origin along.
    pub(super) carries_origin: bool,
}

impl Multibody {
    pub(super) fn new(model: &Model) -> Self {
        let bodies = Vec::from_iter((0..model.count(Object::Body)).map(|body| Body::new(model, body)));
        let parents = Vec::from_iter(model.mj.dof_parentid().iter().map(|&parent| usize::try_from(parent).ok()));
        Self {
            joints: (0..model.count(Object::Joint)).map(|joint| Joint::new(model, joint, &bodies)).collect(),
            moving: (0..bodies.len()).filter(|&body| !bodies[body].is_fixed).collect(),
            sparsity: Sparsity::new(&parents),
            bodies,
        }
    }

    /// The degrees of freedom that move a body, from the root.
    pub(super) fn chain(&self, body: usize) -> &[usize] {
        match &self.bodies[body] {
            Body { is_fixed: true, .. } => &[],
            Body { dofs, parent, .. } if dofs.is_empty() => self.chain(*parent),
            Body { dofs, .. } => self.sparsity.columns(dofs.end - 1),
        }
    }
}

impl Body {
    fn new(model: &Model, body: usize) -> Self {
        let (mj, parent) = (&model.mj, model.body_parentid(body));
        let (axes, principal) = (axes_of(mj.body_iquat()[body]), model.body_inertia()[body]);
        let entry = |(row, column): (usize, usize)| {
            axes.iter().zip(principal).map(|(axis, moment)| axis[row] * axis[column] * moment).sum::<f64>() as f32
        };
        Self {
            parent,
            rootid: model.body_rootid(body),
            is_fixed: is_fixed(model, body),
            is_root: !is_fixed(model, body) && is_fixed(model, parent),
            joints: addresses(mj.body_jntadr()[body], mj.body_jntnum()[body]),
            dofs: addresses(mj.body_dofadr()[body], mj.body_dofnum()[body]),
            mass: model.body_mass()[body] as f32,
            ipos: single(mj.body_ipos()[body]),
            inertia: [[(0, 0), (1, 1), (2, 2)].map(entry), [(0, 1), (0, 2), (1, 2)].map(entry)],
        }
    }

    #[inline(always)]
    pub(super) fn mass<S: Simd>(&self, scale: Lanes<S>) -> Lanes<S> {
        scale * self.mass
    }

    /// Its centre of mass, from its frame's origin.
    #[inline(always)]
    pub(super) fn centre<S: Simd>(&self, simd: S, frame: &Frame<S>) -> Vec3<S> {
        frame.rotation.mul_add(Vec3::splat(simd, self.ipos), frame.position)
    }

    /// Its inertia about the point from which its centre of mass is at `centre`.
    #[inline(always)]
    pub(super) fn inertia<S: Simd>(&self, scale: Lanes<S>, frame: &Frame<S>, centre: Vec3<S>) -> Inertia<S> {
        let [diagonal, products] = self.inertia;
        let local = Symmetric {
            diagonal: Vec3::splat(scale.simd, diagonal) * scale,
            products: Vec3::splat(scale.simd, products) * scale,
        };
        Inertia::new(self.mass(scale), centre, local, &frame.rotation)
    }
}

impl Joint {
    fn new(model: &Model, joint: usize, bodies: &[Body]) -> Self {
        let (kinds, body, anchor) = (model.mj.jnt_type(), &bodies[model.jnt_bodyid(joint)], model.jnt_pos()[joint]);
        Self {
            kind: kinds[joint],
            qpos: model.jnt_qposadr(joint),
            dof: model.jnt_dofadr(joint),
            axis: single(model.jnt_axis()[joint]),
            anchor: (anchor != [0.0; 3]).then(|| single(anchor)),
            qpos0: model.qpos0()[model.jnt_qposadr(joint)] as f32,
            carries_origin: body.is_root
                && kinds[body.joints.start..=joint].iter().all(|&kind| kind == MjtJoint::mjJNT_SLIDE),
        }
    }
}
