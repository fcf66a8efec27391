//! Where the bodies are, and how each degree of freedom moves them.

use mujoco_rs::prelude::MjtJoint;
use saccade_simd::{Lanes, Mat3, Quat, Simd, Vec3, vectorize};

use super::contact::Frame;
use super::multibody::{Joint, Multibody};
use super::params::BodyPose;
use super::spatial::Spatial;

pub(super) struct Kinematics<S: Simd> {
    simd: S,
    pub(super) frames: Vec<Frame<S>>,
    /// The motion of each degree of freedom, about its tree's origin.
    pub(super) cdof: Vec<Spatial<S>>,
}

impl<S: Simd> Kinematics<S> {
    pub(super) fn new(simd: S, multibody: &Multibody) -> Self {
        let zero = Vec3::zero(simd);
        let world = Frame { origin: zero, position: zero, quat: Quat::identity(simd), rotation: Mat3::identity(simd) };
        let cdof = vec![Spatial::zero(simd); multibody.sparsity.parents().len()];
        Self { simd, frames: vec![world; multibody.bodies.len()], cdof }
    }

    pub(super) fn place_fixed_bodies(&mut self, multibody: &Multibody, poses: &[BodyPose<S>]) {
        vectorize!(self.simd, {
            for (index, (body, pose)) in multibody.bodies.iter().zip(poses).enumerate().skip(1) {
                if body.is_fixed {
                    let parent = &self.frames[body.parent];
                    let (position, quat) = pose.in_frame(parent);
                    self.frames[index] = Frame { origin: parent.origin, position, quat, rotation: quat.to_mat3() };
                }
            }
        });
    }

    pub(super) fn place_moving_bodies(&mut self, multibody: &Multibody, poses: &[BodyPose<S>], qpos: &[Lanes<S>]) {
        vectorize!(self.simd, {
            let (frames, cdof) = (&mut self.frames[..], &mut self.cdof[..]);
            for &index in &multibody.moving {
                let body = &multibody.bodies[index];
                let parent = &frames[body.parent];
                let (position, quat) = poses[index].in_frame(parent);
                let mut cursor = if body.is_root {
                    Cursor { origin: position, position: Vec3::zero(self.simd), quat }
                } else {
                    Cursor { origin: parent.origin, position, quat }
                };
                for joint in &multibody.joints[body.joints.clone()] {
                    cursor.cross(joint, &qpos[joint.qpos..], &mut cdof[joint.dof..]);
                }
                let Cursor { origin, position, quat } = cursor;
                frames[index] = Frame { origin, position, quat, rotation: quat.to_mat3() };
            }
        });
    }
}

/// A body's frame, on its way through the body's joints.
struct Cursor<S: Simd> {
    origin: Vec3<S>,
    position: Vec3<S>,
    quat: Quat<S>,
}

impl<S: Simd> Cursor<S> {
    /// `qpos` and `cdof` start at the joint's own.
    #[inline(always)]
    fn cross(&mut self, joint: &Joint, qpos: &[Lanes<S>], cdof: &mut [Spatial<S>]) {
        let simd = self.quat.w.simd;
        let axis = Vec3::splat(simd, joint.axis);
        match joint.kind {
            MjtJoint::mjJNT_FREE => {
                (self.origin, self.quat) = (Vec3::from_slice(qpos), Quat::from_slice(&qpos[3..]).normalize());
                for (index, axis) in self.quat.to_mat3().columns.into_iter().enumerate() {
                    cdof[index] = Spatial::translation(Mat3::identity(simd).columns[index]);
                    cdof[3 + index] = Spatial { angular: axis, linear: Vec3::zero(simd) };
                }
            }
            MjtJoint::mjJNT_SLIDE => {
                let (axis, distance) = (self.quat * axis, qpos[0] - joint.qpos0);
                if joint.carries_origin {
                    self.origin = axis.mul_add(distance, self.origin);
                } else {
                    self.position = axis.mul_add(distance, self.position);
                }
                cdof[0] = Spatial::translation(axis);
            }
            MjtJoint::mjJNT_HINGE => {
                let in_world = self.quat * axis;
                let anchor = self.turn(joint, Quat::from_axis_angle(axis, qpos[0] - joint.qpos0));
                cdof[0] = Spatial::rotation(in_world, anchor);
            }
            MjtJoint::mjJNT_BALL => {
                let anchor = self.turn(joint, Quat::from_slice(qpos).normalize());
                for (motion, axis) in cdof[..3].iter_mut().zip(self.quat.to_mat3().columns) {
                    *motion = Spatial::rotation(axis, anchor);
                }
            }
        }
    }

    /// Turns about the joint's anchor, and says where that is.
    #[inline(always)]
    fn turn(&mut self, joint: &Joint, rotation: Quat<S>) -> Vec3<S> {
        let before = self.quat;
        self.quat = before * rotation;
        let Some(local) = joint.anchor else { return self.position };
        let local = Vec3::splat(before.w.simd, local);
        let anchor = self.position + before * local;
        self.position = anchor - self.quat * local;
        anchor
    }
}
