//! Springs, dampers and the armature of tendons.

use mujoco_rs::prelude::MjtDisableBit;
use saccade_simd::{Lanes, Quat, Simd, vectorize};

use super::coordinate::{Coordinate, OuterProduct, Term};
use super::dynamics::Dynamics;
use super::mjmodel::{is_enabled, nonzero, single};
use super::sparse::Sparsity;
use super::state::{Variables, joint_layout};
use crate::Model;

#[derive(Default)]
pub(super) struct Passive {
    springs: Vec<Spring>,
    ball_springs: Vec<BallSpring>,
    joint_dampers: Vec<JointDamper>,
    tendon_dampers: Vec<(Coordinate, OuterProduct, f32)>,
    tendon_armatures: Vec<(OuterProduct, f32)>,
}

struct Spring {
    coordinate: Coordinate,
    stiffness: f32,
    /// The lengths between which it is slack.
    rest: [f32; 2],
}

/// On a ball joint, or on the orientation of a free one.
struct BallSpring {
    qpos: usize,
    dof: usize,
    stiffness: f32,
    rest: [f32; 4],
}

struct JointDamper {
    dof: usize,
    /// Its address in the mass matrix.
    diagonal: usize,
    damping: f32,
}

impl Passive {
    pub(super) fn new(model: &Model, sparsity: &Sparsity) -> Self {
        let (mj, mut passive) = (&model.mj, Self::default());
        let tendons =
            |values| nonzero(values).map(|(tendon, value)| (Coordinate::tendon(model, tendon), tendon, value));
        if is_enabled(model, MjtDisableBit::mjDSBL_SPRING) {
            nonzero(mj.jnt_stiffness()).for_each(|(joint, stiffness)| passive.add_spring(model, joint, stiffness));
            passive.springs.extend(tendons(mj.tendon_stiffness()).map(|(coordinate, tendon, stiffness)| Spring {
                coordinate,
                stiffness,
                rest: single(mj.tendon_lengthspring()[tendon]),
            }));
        }
        if is_enabled(model, MjtDisableBit::mjDSBL_DAMPER) {
            let damper = |(dof, damping)| JointDamper { dof, diagonal: sparsity.diagonal(dof), damping };
            passive.joint_dampers.extend(nonzero(model.dof_damping()).map(damper));
            for (coordinate, _, damping) in tendons(mj.tendon_damping()) {
                let product = coordinate.outer_product(sparsity);
                passive.tendon_dampers.push((coordinate, product, damping));
            }
        }
        for (coordinate, _, armature) in tendons(mj.tendon_armature()) {
            passive.tendon_armatures.push((coordinate.outer_product(sparsity), armature));
        }
        passive
    }

    fn add_spring(&mut self, model: &Model, joint: usize, stiffness: f32) {
        let (qpos, dof) = (model.jnt_qposadr(joint), model.jnt_dofadr(joint));
        let rest = |offset: usize| model.mj.qpos_spring()[qpos + offset] as f32;
        let (scalars, has_ball) = joint_layout(model.mj.jnt_type()[joint]);
        for offset in 0..scalars {
            let terms = vec![Term { qpos: qpos + offset, dof: dof + offset, coefficient: 1.0 }];
            self.springs.push(Spring { coordinate: Coordinate { terms }, stiffness, rest: [rest(offset); 2] });
        }
        if has_ball {
            let rest = std::array::from_fn(|offset| rest(scalars + offset));
            self.ball_springs.push(BallSpring { qpos: qpos + scalars, dof: dof + scalars, stiffness, rest });
        }
    }

    pub(super) fn has_joint_damping(&self) -> bool {
        !self.joint_dampers.is_empty()
    }

    pub(super) fn has_tendon_damping(&self) -> bool {
        !self.tendon_dampers.is_empty()
    }

    pub(super) fn apply<S: Simd>(&self, state: &Variables<S>, damping_scale: &Lanes<S>, dynamics: &mut Dynamics<S>) {
        let simd = damping_scale.simd;
        vectorize!(simd, {
            let (qpos, qvel, qfrc) = (&state.qpos[..], &state.qvel[..], &mut dynamics.force[..]);
            for Spring { coordinate, stiffness, rest: [low, high] } in &self.springs {
                let length = coordinate.length(simd, qpos);
                coordinate.apply((length.clamp(*low, *high) - length) * *stiffness, qfrc);
            }
            for spring in &self.ball_springs {
                let turn = Quat::splat(simd, spring.rest).conjugate() * Quat::from_slice(&qpos[spring.qpos..]);
                for (force, angle) in qfrc[spring.dof..].iter_mut().zip(turn.to_scaled_axis().to_array()) {
                    *force -= angle * spring.stiffness;
                }
            }
            for &JointDamper { dof, damping, .. } in &self.joint_dampers {
                qfrc[dof] = (*damping_scale * damping).neg_mul_add(qvel[dof], qfrc[dof]);
            }
            for (coordinate, _, damping) in &self.tendon_dampers {
                coordinate.apply(coordinate.velocity(simd, qvel) * -damping, qfrc);
            }
            for (product, armature) in &self.tendon_armatures {
                product.add_to(&mut dynamics.mass_matrix, Lanes::new(simd, *armature));
            }
        });
    }

    /// Adds the joints' damping, times `factor`, to a matrix like the mass matrix.
    #[inline(always)]
    pub(super) fn add_joint_damping<S: Simd>(&self, matrix: &mut [Lanes<S>], factor: Lanes<S>) {
        for &JointDamper { diagonal, damping, .. } in &self.joint_dampers {
            matrix[diagonal] += factor * damping;
        }
    }

    /// The same for the tendons'.
    #[inline(always)]
    pub(super) fn add_tendon_damping<S: Simd>(&self, matrix: &mut [Lanes<S>], factor: Lanes<S>) {
        for (_, product, damping) in &self.tendon_dampers {
            product.add_to(matrix, factor * *damping);
        }
    }
}
