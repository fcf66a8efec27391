//! A model's actuators, and which of them are position servos.

use std::f64::consts::PI;

use mujoco_rs::prelude::*;

use super::{Model, Object, addresses};

/// A `ctrlrange` that is within this many radians of its joint's range is that range, rounded.
const ROUNDING: f64 = 1e-4;

/// The hinge or slide that a position actuator drives.
#[derive(Clone, Copy, Debug)]
pub struct JointAddress {
    /// Its index among the model's joints.
    pub joint: usize,
    /// Its index in `qpos`.
    pub qpos: usize,
    /// Its index in `qvel`.
    pub dof: usize,
    /// The angles that it can both reach and be commanded to.
    pub range: [f64; 2],
    /// Its motion for each radian of its servo. A slide is taken to cross its range in half a turn.
    pub transmission: f64,
}

impl Model {
    fields!([f64; 2]: actuator_ctrlrange, actuator_forcerange);
    fields!(bool: actuator_forcelimited);
    fields!(optional_index: actuator_actadr);

    /// A position actuator's stiffness.
    pub fn kp(&self, actuator: usize) -> f64 {
        self.mj.actuator_gainprm()[actuator][0]
    }

    /// A position actuator's damping.
    pub fn kv(&self, actuator: usize) -> f64 {
        -self.mj.actuator_biasprm()[actuator][2]
    }

    /// Whether an actuator's control has a range, and has the actuator's own index.
    pub fn has_bounded_control(&self, actuator: usize) -> bool {
        self.mj.actuator_ctrladr()[actuator] as usize == actuator && self.mj.actuator_ctrllimited()[actuator]
    }

    /// Lets controls go beyond their `ctrlrange`.
    pub fn disable_ctrl_clamping(&mut self) {
        self.mj.opt_mut().disableflags |= MjtDisableBit::mjDSBL_CLAMPCTRL as i32;
    }

    /// Whether it pulls one joint towards its control.
    pub fn is_position_actuator(&self, actuator: usize) -> bool {
        let mj = &self.mj;
        mj.actuator_trntype()[actuator] == MjtTrn::mjTRN_JOINT
            && mj.actuator_ctrladr()[actuator] as usize == actuator
            && self.kp(actuator) > 0.0
            && mj.actuator_gear()[actuator][0] != 0.0
            && mj.actuator_biasprm()[actuator][1] == -self.kp(actuator)
    }

    /// None unless it is a position actuator on a named hinge or slide, and one of the two has a range.
    pub fn servo_joint(&self, actuator: usize) -> Option<JointAddress> {
        let (mj, joint) = (&self.mj, self.mj.actuator_trnid()[actuator][0] as usize);
        let is_servo = self.is_position_actuator(actuator)
            && self.is_scalar_joint(joint)
            && (mj.jnt_limited()[joint] || mj.actuator_ctrllimited()[actuator])
            && self.name(Object::Joint, joint).is_some();
        let range = is_servo.then(|| self.commandable_range(actuator, joint))?;
        let transmission = if self.is_slide(joint) { (range[1] - range[0]) / PI } else { 1.0 };
        Some(JointAddress { joint, qpos: self.jnt_qposadr(joint), dof: self.jnt_dofadr(joint), range, transmission })
    }

    /// The hinges and slides that an actuator drives, directly or by a fixed tendon, each with its gear ratio.
    /// Empty for any other transmission.
    pub fn actuated_joints(&self, actuator: usize) -> Vec<(usize, f64)> {
        let (mj, target) = (&self.mj, self.mj.actuator_trnid()[actuator][0] as usize);
        let gear = mj.actuator_gear()[actuator][0];
        match mj.actuator_trntype()[actuator] {
            MjtTrn::mjTRN_JOINT | MjtTrn::mjTRN_JOINTINPARENT if self.is_scalar_joint(target) => vec![(target, gear)],
            MjtTrn::mjTRN_TENDON => {
                let path = addresses(mj.tendon_adr()[target], mj.tendon_num()[target]);
                let joints = path.filter(|&wrap| mj.wrap_type()[wrap] == MjtWrap::mjWRAP_JOINT);
                joints.map(|wrap| (mj.wrap_objid()[wrap] as usize, gear * mj.wrap_prm()[wrap])).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The most force that an actuator gives, before its gear: by its `forcerange`, and a motor's by its `ctrlrange`.
    pub fn force_limit(&self, actuator: usize) -> Option<f64> {
        let (mj, largest) = (&self.mj, |[low, high]: [f64; 2]| low.abs().max(high.abs()));
        let is_motor = mj.actuator_biastype()[actuator] == MjtBias::mjBIAS_NONE && self.has_bounded_control(actuator);
        let of_control = is_motor.then(|| self.kp(actuator).abs() * largest(self.actuator_ctrlrange()[actuator]));
        let own = self.actuator_forcelimited()[actuator].then(|| largest(self.actuator_forcerange()[actuator]));
        own.into_iter().chain(of_control).reduce(f64::min)
    }

    /// The MJCF attribute, if any, that makes a position actuator do something other than follow its target.
    pub fn non_servo_attribute(&self, actuator: usize) -> Option<&'static str> {
        let (mj, dyntype) = (&self.mj, self.mj.actuator_dyntype()[actuator]);
        let attributes = [
            ("dyntype", !matches!(dyntype, MjtDyn::mjDYN_NONE | MjtDyn::mjDYN_FILTER | MjtDyn::mjDYN_FILTEREXACT)),
            ("gaintype", mj.actuator_gaintype()[actuator] != MjtGain::mjGAIN_FIXED),
            ("biastype", mj.actuator_biastype()[actuator] != MjtBias::mjBIAS_AFFINE),
            ("biasprm", mj.actuator_biasprm()[actuator][0] != 0.0),
            ("actrange", mj.actuator_actlimited()[actuator]),
            ("delay", mj.actuator_delay()[actuator] > 0.0),
        ];
        attributes.into_iter().find_map(|(name, is_wrong)| is_wrong.then_some(name))
    }

    /// Rewrites a servo in its joint's terms: with no gear, so that its control is an angle, and one torque limit.
    pub fn remove_gear(&mut self, actuator: usize, joint: usize) {
        let gear = std::mem::replace(&mut self.mj.actuator_gear_mut()[actuator][0], 1.0);
        let squared = gear * gear;
        self.set_gains(actuator, self.kp(actuator) * squared, self.kv(actuator) * squared);
        let mj = &mut self.mj;
        mj.actuator_damping_mut()[actuator] *= squared;
        mj.actuator_dampingpoly_mut()[actuator].iter_mut().for_each(|damping| *damping *= squared);
        mj.actuator_armature_mut()[actuator] *= squared;
        mj.actuator_ctrlrange_mut()[actuator] = scaled(mj.actuator_ctrlrange()[actuator], 1.0 / gear);

        let own = mj.actuator_forcelimited()[actuator].then(|| scaled(mj.actuator_forcerange()[actuator], gear));
        let of_joint = mj.jnt_actfrclimited()[joint].then(|| mj.jnt_actfrcrange()[joint]);
        let limit = own.into_iter().chain(of_joint).reduce(|one, other| [one[0].max(other[0]), one[1].min(other[1])]);
        mj.actuator_forcelimited_mut()[actuator] = limit.is_some();
        mj.actuator_forcerange_mut()[actuator] = limit.unwrap_or_default();
    }

    /// Sets a position actuator's stiffness and damping.
    pub fn set_gains(&mut self, actuator: usize, kp: f64, kv: f64) {
        assert!(self.mj.actuator_gaintype()[actuator] == MjtGain::mjGAIN_FIXED, "it is not a position actuator");
        // SAFETY: a fixed gain is a plain number; only other kinds keep indices there.
        let gains = unsafe { self.mj.actuator_gainprm_mut() };
        gains[actuator][0] = kp;
        self.mj.actuator_biasprm_mut()[actuator][1..3].copy_from_slice(&[-kp, -kv]);
    }

    /// Sets one degree of freedom's damping.
    pub fn set_damping(&mut self, dof: usize, damping: f64) {
        self.mj.dof_damping_mut()[dof] = damping;
    }

    /// The torque that each degree of freedom needs to hold `qpos` against gravity and springs.
    pub fn holding_torques(&self, qpos: &[f64]) -> Vec<f64> {
        let mut data = MjData::new(&self.mj);
        data.qpos_mut().copy_from_slice(qpos);
        data.forward();
        data.qfrc_bias().iter().zip(data.qfrc_passive()).map(|(bias, passive)| bias - passive).collect()
    }

    fn commandable_range(&self, actuator: usize, joint: usize) -> [f64; 2] {
        let range @ [low, high] = self.joint_range(joint).unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        if !self.mj.actuator_ctrllimited()[actuator] {
            return range;
        }
        let [least, most] = scaled(self.actuator_ctrlrange()[actuator], 1.0 / self.mj.actuator_gear()[actuator][0]);
        [if least > low + ROUNDING { least } else { low }, if most < high - ROUNDING { most } else { high }]
    }
}

fn scaled(range: [f64; 2], by: f64) -> [f64; 2] {
    let [one, other] = range.map(|end| end * by);
    [one.min(other), one.max(other)]
}
