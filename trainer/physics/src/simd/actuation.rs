//! Actuators whose force is affine in their length and velocity, such as motors and position servos.

use mujoco_rs::mujoco_c::mjMINVAL;
use mujoco_rs::prelude::*;
use saccade_simd::{Lanes, Mask, Quat, Simd, Vec3, vectorize};

use super::coordinate::{Coordinate, OuterProduct};
use super::mjmodel::{is_enabled, single};
use super::sparse::Sparsity;
use super::state::{MAX_VALUE, Variables, add_scaled};
use super::window::Window;
use crate::{F32x16, Model, Object};

const UNLIMITED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

pub(super) struct Actuation<S: Simd> {
    simd: S,
    /// Those that are enabled.
    actuators: Vec<Actuator>,
    ctrl_ranges: Vec<[f32; 2]>,
    /// The degrees of freedom with an `actuatorfrcrange`.
    joint_ranges: Vec<(usize, [f32; 2])>,
    ctrl: Vec<Lanes<S>>,
    /// How much each actuator's force falls with its velocity.
    damping: Vec<Lanes<S>>,
    pub(super) act_dot: Vec<Lanes<S>>,
    pub(super) actuator_force: Vec<Lanes<S>>,
    pub(super) qfrc_actuator: Vec<Lanes<S>>,
}

struct Actuator {
    index: usize,
    moment: Coordinate,
    length: Length,
    /// None if the force does not depend on the velocity.
    moment_squared: Option<OuterProduct>,
    activation: Option<Activation>,
    /// The constant, and the factors on length and velocity.
    gain: [f32; 3],
    bias: [f32; 3],
    force_range: Option<[f32; 2]>,
}

enum Length {
    /// That of the moment's coordinate.
    Linear,
    /// A ball joint's rotation vector, along the gear.
    Ball { qpos: usize, gear: [f32; 3] },
    /// As for a free joint.
    Zero,
}

struct Activation {
    address: usize,
    /// `act_dot` is `(ctrl - leak * act) * rate`.
    leak: f32,
    rate: f32,
    /// What a timestep multiplies `act_dot` by.
    step: f32,
    range: [f32; 2],
    is_early: bool,
}

impl<S: Simd> Actuation<S> {
    pub(super) fn new(simd: S, model: &Model, sparsity: &Sparsity) -> Self {
        let (mj, count, zeros) = (&model.mj, model.count(Object::Actuator), |count| vec![Lanes::zero(simd); count]);
        let is_on = is_enabled(model, MjtDisableBit::mjDSBL_ACTUATION);
        let is_in_enabled_group = |actuator: &usize| {
            let group = mj.actuator_group()[*actuator];
            !(0..=30).contains(&group) || mj.opt().disableactuator & (1 << group) == 0
        };
        let enabled = (0..count).filter(|_| is_on).filter(is_in_enabled_group);
        let clamps = is_enabled(model, MjtDisableBit::mjDSBL_CLAMPCTRL);
        let ctrl_range = |ctrl| range(clamps && mj.actuator_ctrllimited()[ctrl], mj.actuator_ctrlrange()[ctrl]);
        let limited = (0..model.count(Object::Joint)).filter(|&joint| is_on && mj.jnt_actfrclimited()[joint]);
        Self {
            simd,
            actuators: enabled.map(|actuator| Actuator::new(model, actuator, sparsity)).collect(),
            ctrl_ranges: (0..count).map(ctrl_range).collect(),
            joint_ranges: limited.map(|joint| (model.jnt_dofadr(joint), single(mj.jnt_actfrcrange()[joint]))).collect(),
            ctrl: zeros(count),
            damping: zeros(count),
            act_dot: zeros(mj.na() as usize),
            actuator_force: zeros(count),
            qfrc_actuator: zeros(model.nv()),
        }
    }

    pub(super) fn has_damping(&self) -> bool {
        self.actuators.iter().any(|actuator| actuator.moment_squared.is_some())
    }

    /// Missing controls are zero. As in MuJoCo, one that is not a sound number zeroes all of its lane's.
    pub(super) fn set_controls(&mut self, window: Window<S>, controls: &[F32x16]) {
        vectorize!(self.simd, {
            let mut is_sound = Mask::new(self.simd, true);
            for (index, (ctrl, &[low, high])) in self.ctrl.iter_mut().zip(&self.ctrl_ranges).enumerate() {
                let given = if index < controls.len() { window.get(&controls[index]) } else { ctrl.splat(0.0) };
                *ctrl = given.clamp(low, high);
                is_sound &= given.equals(given) & ctrl.abs().at_most(ctrl.splat(MAX_VALUE));
            }
            for ctrl in &mut self.ctrl {
                is_sound.retain(ctrl);
            }
        });
    }

    /// Adds the actuators' forces to `qfrc`. `scales` are the factors on each one's gain and force range.
    pub(super) fn apply(&mut self, state: &Variables<S>, scales: &[[Lanes<S>; 2]], qfrc: &mut [Lanes<S>]) {
        vectorize!(self.simd, {
            let (simd, total) = (self.simd, &mut self.qfrc_actuator[..]);
            total.fill(Lanes::zero(simd));
            for actuator in &self.actuators {
                let Actuator { index, gain, bias, .. } = *actuator;
                let (mut input, [gain_scale, range_scale]) = (self.ctrl[index], scales[index]);
                if let Some(activation) = &actuator.activation {
                    let act = state.act[activation.address];
                    let act_dot = (input - act * activation.leak) * activation.rate;
                    self.act_dot[activation.address] = act_dot;
                    input = if activation.is_early { activation.next(act, act_dot) } else { act };
                }
                let (length, velocity) =
                    (actuator.length(simd, &state.qpos), actuator.moment.velocity(simd, &state.qvel));
                let slope = input * gain[2] + bias[2];
                let elastic = (length * gain[1] + gain[0]).mul_add(input, length * bias[1]);
                let (mut force, mut damping) = (elastic.mul_add(gain_scale, slope * velocity + bias[0]), -slope);
                if let Some([low, high]) = actuator.force_range {
                    let (low, high) = (range_scale * low, range_scale * high);
                    damping = (low.less_than(force) & force.less_than(high)).keep(damping);
                    force = force.max(low).min(high);
                }
                (self.actuator_force[index], self.damping[index]) = (force, damping);
                actuator.moment.apply(force, total);
            }
            for &(dof, [low, high]) in &self.joint_ranges {
                total[dof] = total[dof].clamp(low, high);
            }
            add_scaled(qfrc, total, Lanes::new(simd, 1.0));
        });
    }

    /// Adds the actuators' damping, times `factor`, to a matrix like the mass matrix.
    #[inline(always)]
    pub(super) fn add_damping(&self, matrix: &mut [Lanes<S>], factor: Lanes<S>) {
        for actuator in &self.actuators {
            if let Some(product) = &actuator.moment_squared {
                product.add_to(matrix, self.damping[actuator.index] * factor);
            }
        }
    }

    /// Advances the activations by a timestep.
    #[inline(always)]
    pub(super) fn advance(&self, act: &mut [Lanes<S>], act_dot: &[Lanes<S>]) {
        for actuator in &self.actuators {
            if let Some(activation @ Activation { address, .. }) = &actuator.activation {
                act[*address] = activation.next(act[*address], act_dot[*address]);
            }
        }
    }
}

impl Actuator {
    fn new(model: &Model, index: usize, sparsity: &Sparsity) -> Self {
        let (mj, (moment, length)) = (&model.mj, transmission(model, index));
        let first_three = |values: &[f64]| single([values[0], values[1], values[2]]);
        let (mut gain, mut bias) =
            (first_three(&mj.actuator_gainprm()[index]), first_three(&mj.actuator_biasprm()[index]));
        if mj.actuator_gaintype()[index] == MjtGain::mjGAIN_FIXED {
            gain[1..].fill(0.0);
        }
        if mj.actuator_biastype()[index] == MjtBias::mjBIAS_NONE {
            bias.fill(0.0);
        }
        Self {
            index,
            moment_squared: (gain[2] != 0.0 || bias[2] != 0.0).then(|| moment.outer_product(sparsity)),
            moment,
            length,
            activation: model.actuator_actadr(index).map(|address| Activation::new(model, index, address)),
            gain,
            bias,
            force_range: model.actuator_forcelimited()[index].then(|| single(model.actuator_forcerange()[index])),
        }
    }

    #[inline(always)]
    fn length<S: Simd>(&self, simd: S, qpos: &[Lanes<S>]) -> Lanes<S> {
        match self.length {
            Length::Linear => self.moment.length(simd, qpos),
            Length::Ball { qpos: at, gear } => {
                Quat::from_slice(&qpos[at..]).to_scaled_axis().dot(Vec3::splat(simd, gear))
            }
            Length::Zero => Lanes::zero(simd),
        }
    }
}

fn transmission(model: &Model, actuator: usize) -> (Coordinate, Length) {
    let (target, gear) = (model.mj.actuator_trnid()[actuator][0] as usize, model.mj.actuator_gear()[actuator]);
    if model.mj.actuator_trntype()[actuator] == MjtTrn::mjTRN_TENDON {
        return (Coordinate::tendon(model, target).scaled(gear[0]), Length::Linear);
    }
    let (dofs, length) = match model.mj.jnt_type()[target] {
        MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE => (1, Length::Linear),
        MjtJoint::mjJNT_BALL => {
            (3, Length::Ball { qpos: model.jnt_qposadr(target), gear: single([gear[0], gear[1], gear[2]]) })
        }
        MjtJoint::mjJNT_FREE => (6, Length::Zero),
    };
    let term = |offset: usize| Coordinate::dof(model, model.jnt_dofadr(target) + offset).scaled(gear[offset]).terms;
    (Coordinate { terms: (0..dofs).flat_map(term).collect() }, length)
}

impl Activation {
    fn new(model: &Model, actuator: usize, address: usize) -> Self {
        let (mj, timestep) = (&model.mj, model.timestep());
        let time_constant = mj.actuator_dynprm()[actuator][0].max(mjMINVAL);
        let [leak, rate, step] = single(match mj.actuator_dyntype()[actuator] {
            MjtDyn::mjDYN_FILTER => [1.0, 1.0 / time_constant, timestep],
            MjtDyn::mjDYN_FILTEREXACT => {
                [1.0, 1.0 / time_constant, -time_constant * (-timestep / time_constant).exp_m1()]
            }
            _ => [0.0, 1.0, timestep],
        });
        let range = range(mj.actuator_actlimited()[actuator], mj.actuator_actrange()[actuator]);
        Self { address, leak, rate, step, range, is_early: mj.actuator_actearly()[actuator] }
    }

    #[inline(always)]
    fn next<S: Simd>(&self, act: Lanes<S>, act_dot: Lanes<S>) -> Lanes<S> {
        (act + act_dot * self.step).clamp(self.range[0], self.range[1])
    }
}

fn range(is_limited: bool, range: [f64; 2]) -> [f32; 2] {
    if is_limited { single(range) } else { UNLIMITED }
}
