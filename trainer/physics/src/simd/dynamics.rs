//! The mass matrix and the bias forces, by the composite rigid body and recursive Newton-Euler algorithms.

use mujoco_rs::prelude::{MjtDisableBit, MjtJoint};
use saccade_simd::{Lanes, Simd, Vec3, vectorize};

use super::kinematics::Kinematics;
use super::mjmodel::{is_enabled, single};
use super::multibody::Multibody;
use super::spatial::{Inertia, Spatial};
use crate::Model;

/// All are about the origin of the body's tree.
#[derive(Clone, Copy)]
pub(super) struct BodyDynamics<S: Simd> {
    pub(super) velocity: Spatial<S>,
    /// What it would be with no joint accelerating, if the world accelerated upwards in place of gravity.
    acceleration: Spatial<S>,
    /// What gives its subtree that acceleration.
    force: Spatial<S>,
    /// That of its subtree.
    pub(super) inertia: Inertia<S>,
}

pub(super) struct Dynamics<S: Simd> {
    simd: S,
    armature: Vec<f32>,
    /// For each body, the part of gravity that `gravcomp` takes away.
    compensation: Vec<Option<[f32; 3]>>,
    pub(super) bodies: Vec<BodyDynamics<S>>,
    pub(super) mass_matrix: Vec<Lanes<S>>,
    /// `mjData.qfrc_smooth`, once the passive and actuator forces have been added.
    pub(super) force: Vec<Lanes<S>>,
}

impl<S: Simd> Dynamics<S> {
    pub(super) fn new(simd: S, model: &Model, multibody: &Multibody) -> Self {
        let gravity = if is_enabled(model, MjtDisableBit::mjDSBL_GRAVITY) { model.mj.opt().gravity } else { [0.0; 3] };
        // MuJoCo counts it among the passive forces, which it skips altogether with both of these disabled.
        let is_passive =
            is_enabled(model, MjtDisableBit::mjDSBL_SPRING) || is_enabled(model, MjtDisableBit::mjDSBL_DAMPER);
        let compensation = |&share: &f64| (is_passive && share != 0.0).then(|| single(gravity.map(|g| g * share)));
        let zero = Spatial::zero(simd);
        let acceleration = Spatial::translation(Vec3::splat(simd, single(gravity.map(|g| -g))));
        let fixed = BodyDynamics { velocity: zero, acceleration, force: zero, inertia: Inertia::zero(simd) };
        Self {
            simd,
            armature: model.dof_armature().iter().map(|&armature| armature as f32).collect(),
            compensation: model.mj.body_gravcomp().iter().map(compensation).collect(),
            bodies: vec![fixed; multibody.bodies.len()],
            mass_matrix: vec![Lanes::zero(simd); multibody.sparsity.entries()],
            force: vec![Lanes::zero(simd); model.nv()],
        }
    }

    pub(super) fn update(
        &mut self,
        multibody: &Multibody,
        kinematics: &Kinematics<S>,
        qvel: &[Lanes<S>],
        mass_scale: &[Lanes<S>],
    ) {
        vectorize!(self.simd, self.outwards(multibody, kinematics, qvel, mass_scale));
        vectorize!(self.simd, self.inwards(multibody, &kinematics.cdof));
    }

    #[inline(always)]
    fn outwards(
        &mut self,
        multibody: &Multibody,
        kinematics: &Kinematics<S>,
        qvel: &[Lanes<S>],
        mass_scale: &[Lanes<S>],
    ) {
        let (simd, bodies, cdof) = (self.simd, &mut self.bodies[..], &kinematics.cdof[..]);
        for &index in &multibody.moving {
            let (body, frame) = (&multibody.bodies[index], &kinematics.frames[index]);
            let BodyDynamics { mut velocity, mut acceleration, .. } = bodies[body.parent];
            for joint in &multibody.joints[body.joints.clone()] {
                let dofs = match joint.kind {
                    MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE => joint.dof..joint.dof + 1,
                    MjtJoint::mjJNT_BALL => joint.dof..joint.dof + 3,
                    MjtJoint::mjJNT_FREE => {
                        velocity.linear = Vec3::from_slice(&qvel[joint.dof..]);
                        joint.dof + 3..joint.dof + 6
                    }
                };
                let mut relative = cdof[dofs.start].scaled(qvel[dofs.start]);
                for dof in dofs.start + 1..dofs.end {
                    relative += cdof[dof].scaled(qvel[dof]);
                }
                acceleration = velocity.cross_motion_add(&relative, acceleration);
                velocity += relative;
            }
            let (inertia, mut felt) = (body.inertia(mass_scale[index], frame, body.centre(simd, frame)), acceleration);
            if let Some(compensation) = self.compensation[index] {
                felt.linear += Vec3::splat(simd, compensation);
            }
            let force = velocity.cross_force_add(&(inertia * velocity), inertia * felt);
            bodies[index] = BodyDynamics { velocity, acceleration, force, inertia };
        }
    }

    #[inline(always)]
    fn inwards(&mut self, multibody: &Multibody, cdof: &[Spatial<S>]) {
        let (bodies, matrix, sparsity) = (&mut self.bodies[..], &mut self.mass_matrix[..], &multibody.sparsity);
        for &index in multibody.moving.iter().rev() {
            let (body, BodyDynamics { force, inertia, .. }) = (&multibody.bodies[index], bodies[index]);
            for dof in body.dofs.clone() {
                self.force[dof] = -cdof[dof].dot(&force);
                let momentum = inertia * cdof[dof];
                for (entry, &ancestor) in matrix[sparsity.row(dof)].iter_mut().zip(sparsity.columns(dof)) {
                    *entry = momentum.dot(&cdof[ancestor]);
                }
                matrix[sparsity.diagonal(dof)] += self.armature[dof];
            }
            if !body.is_root {
                bodies[body.parent].force += force;
                bodies[body.parent].inertia += inertia;
            }
        }
    }
}
