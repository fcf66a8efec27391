//! From a contact to the rows of its constraint, and from their forces back to the contact's.

use mujoco_rs::mujoco_c::mjMINVAL;
use mujoco_rs::prelude::MjtCone;
use saccade_simd::{Lanes, Simd, Vec3};

use super::blocks::Blocks;
use super::cost::{Cone, Cost, EllipticCone, Huber, Pyramid};
use super::impedance::Softness;
use crate::Model;
use crate::simd::contact::{ContactGroup, ContactSlot};
use crate::simd::kinematics::Kinematics;
use crate::simd::multibody::Multibody;
use crate::simd::spatial::Spatial;
use crate::simd::state::Variables;

/// A pyramid's regulariser vanishes with its friction, and would leave the Hessian singular in single precision. At
/// this factor on it, the contact is already rigid to about one part in 10⁴.
const MIN_PYRAMID_FACTOR: f32 = 1e-3;

/// A [`ContactGroup`], prepared for the solver.
pub(super) struct Group {
    bodies: [usize; 2],
    pub(super) condim: usize,
    /// The degrees of freedom that move one body and not the other, in order, each with whether it is the first body's.
    pub(super) dofs: Vec<(usize, bool)>,
    /// The last degree of freedom of each body, if they are on different branches.
    pub(super) tips: Option<[usize; 2]>,
    is_elliptic: bool,
    inverse_impratio: f32,
    torsional_friction: f32,
    rolling_friction: f32,
    margin: f32,
    softness: Softness,
}

/// What every contact of a step is computed from.
#[derive(Clone, Copy)]
pub(super) struct Step<'a, S: Simd> {
    pub(super) kinematics: &'a Kinematics<S>,
    pub(super) state: &'a Variables<S>,
}

impl Group {
    pub(super) fn new(model: &Model, multibody: &Multibody, group: &ContactGroup) -> Self {
        let [first, second] = group.bodies.map(|body| multibody.chain(body));
        let shared = first.iter().zip(second).take_while(|(one, other)| one == other).count();
        let (first, second) = (&first[shared..], &second[shared..]);
        let mut dofs =
            Vec::from_iter(first.iter().map(|&dof| (dof, true)).chain(second.iter().map(|&dof| (dof, false))));
        dofs.sort_unstable();
        let invweight = group.bodies.iter().map(|&body| model.mj.body_invweight0()[body][0]).sum();
        Self {
            bodies: group.bodies,
            condim: group.condim,
            dofs,
            tips: first.last().zip(second.last()).map(|(&one, &other)| [one, other]),
            is_elliptic: model.mj.opt().cone == MjtCone::mjCONE_ELLIPTIC as i32,
            inverse_impratio: (1.0 / model.mj.opt().impratio.max(mjMINVAL)) as f32,
            torsional_friction: group.torsional_friction as f32,
            rolling_friction: group.rolling_friction as f32,
            margin: group.margin as f32,
            softness: Softness::new(model, group.solref, group.solimp, invweight),
        }
    }

    /// The contact with harmless values in the lanes where it does not push. None if it pushes in no lane.
    #[inline(always)]
    pub(super) fn active<S: Simd>(&self, slot: &ContactSlot<S>) -> Option<ContactSlot<S>> {
        let (mask, zero) = (slot.mask & (slot.distance - self.margin).is_negative(), Vec3::zero(slot.mask.simd));
        if self.dofs.is_empty() || !mask.any() {
            return None;
        }
        Some(ContactSlot {
            mask,
            distance: mask.select(slot.distance, zero.x.splat(self.margin)),
            position: mask.select_vec3(slot.position, zero),
            normal: mask.select_vec3(slot.normal, zero),
            tangent: mask.select_vec3(slot.tangent, zero),
            friction: mask.select(slot.friction, zero.x.splat(1.0)),
            ..*slot
        })
    }

    #[inline(always)]
    pub(super) fn push_frictionless<S: Simd>(
        &self,
        step: Step<S>,
        (index, slot): (usize, &ContactSlot<S>),
        blocks: &mut Blocks<S, Huber<S>, 1>,
    ) {
        self.push_columns(step.kinematics, slot, &[slot.normal], blocks);
        let impedance = self.softness.at(slot.distance - self.margin);
        let cost = Huber { weight: slot.mask.keep(1.0 / impedance.regulariser), bounds: Huber::<S>::ONE_SIDED };
        blocks.push(cost, self.softness.damping, impedance.offset, step.state, Some(index));
    }

    #[inline(always)]
    pub(super) fn push_cone<S: Simd, const N: usize>(
        &self,
        step: Step<S>,
        (index, slot): (usize, &ContactSlot<S>),
        blocks: &mut Blocks<S, Cone<S>, N>,
    ) {
        self.push_columns(step.kinematics, slot, self.axes(slot).first_chunk().expect("condim is at most 6"), blocks);
        let (impedance, squared) = (self.softness.at(slot.distance - self.margin), slot.friction * slot.friction);
        let mu_squared = squared * self.inverse_impratio;
        let cost = if self.is_elliptic {
            Cone::Elliptic(EllipticCone::new(slot.mask.keep(1.0 / impedance.regulariser), mu_squared))
        } else {
            let factor = (mu_squared * 2.0 * (squared + 1.0)).max(squared.splat(MIN_PYRAMID_FACTOR));
            Cone::Pyramidal(Pyramid { weight: slot.mask.keep(1.0 / (impedance.regulariser * factor)) })
        };
        blocks.push(cost, self.softness.damping, impedance.offset, step.state, Some(index));
    }

    /// The torque and force on the second body at the contact, from the forces in its rows.
    #[inline(always)]
    pub(super) fn wrench<S: Simd>(&self, slot: &ContactSlot<S>, forces: &[Lanes<S>; 6]) -> Spatial<S> {
        let (axes, mut wrench) = (self.axes(slot), Spatial::zero(slot.mask.simd));
        for row in 0..3 {
            wrench.linear = axes[row].mul_add(forces[row], wrench.linear);
            wrench.angular = axes[3 + row].mul_add(forces[3 + row], wrench.angular);
        }
        let zero = Vec3::zero(slot.mask.simd);
        Spatial {
            angular: slot.mask.select_vec3(wrench.angular, zero),
            linear: slot.mask.select_vec3(wrench.linear, zero),
        }
    }

    /// The directions of three rows of translation and three of rotation, each but the first times its friction.
    #[inline(always)]
    fn axes<S: Simd>(&self, slot: &ContactSlot<S>) -> [Vec3<S>; 6] {
        let (simd, normal) = (slot.mask.simd, slot.normal);
        // As in `mju_makeFrame`.
        let is_y_across = normal.y.abs().less_than(normal.y.splat(0.5));
        let default = is_y_across.select_vec3(Vec3::splat(simd, [0.0, 1.0, 0.0]), Vec3::splat(simd, [0.0, 0.0, 1.0]));
        let given = normal.mul_add(-normal.dot(slot.tangent), slot.tangent);
        let is_given = given.length_squared().greater_than(normal.y.splat(1e-12));
        let first = is_given.select_vec3(given, normal.mul_add(-normal.dot(default), default)).normalize();
        let (second, torsional, rolling) = (normal.cross(first), self.torsional_friction, self.rolling_friction);
        [normal, first * slot.friction, second * slot.friction, normal * torsional, first * rolling, second * rolling]
    }

    #[inline(always)]
    fn push_columns<S: Simd, const N: usize>(
        &self,
        kinematics: &Kinematics<S>,
        slot: &ContactSlot<S>,
        axes: &[Vec3<S>; N],
        blocks: &mut Blocks<S, impl Cost<S, N>, N>,
    ) {
        let [first, second] = self.bodies;
        let in_first = slot.position + (kinematics.frames[second].origin - kinematics.frames[first].origin);
        for &(dof, is_first) in &self.dofs {
            let motion = &kinematics.cdof[dof];
            let (linear, angular) = if is_first {
                (-motion.at(in_first), -motion.angular)
            } else {
                (motion.at(slot.position), motion.angular)
            };
            let mut column = [linear.x; N];
            for row in 0..N {
                column[row] = axes[row].dot(if row < 3 { linear } else { angular });
            }
            blocks.push_column(dof, column);
        }
    }
}
