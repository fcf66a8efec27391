//! Checks how a task's actions reach its scene: through a robot's servos, or straight to the actuators.

use mujoco_rs::prelude::*;
use saccade_contract::{ActionMapping, Contract, Joint};

use super::Drive;
use super::spec::{ActionSpec, TaskSpec};
use super::values::{Mistake, Names};
use crate::physics;

/// A `ctrlrange` that is within this many radians of its joint's range is that range, rounded.
const ROUNDING: f64 = 1e-4;

/// The robot's joints are those that the scene's actuators drive. A task with no robot has none.
pub(super) fn drives(spec: &TaskSpec, model: &mut MjModel) -> Result<Vec<Drive>, Mistake> {
    if spec.robot.is_none() {
        return Ok(Vec::new());
    }
    let not_a_servo = |actuator: usize| {
        let remedy = "make it a <position> actuator on a named hinge joint that has a range";
        (format!("the scene's actuator number {} is not a servo", actuator + 1), remedy.to_owned())
    };
    (0..model.actuator_trnid().len())
        .map(|actuator| {
            let drive = servo_drive(model, actuator).ok_or(not_a_servo(actuator))?;
            check_attributes(model, actuator)?;
            refer_to_joint(model, actuator, drive.joint);
            Ok(drive)
        })
        .collect()
}

/// Refuses what would make a position actuator do something other than follow its target.
fn check_attributes(model: &MjModel, actuator: usize) -> Result<(), Mistake> {
    let dynamics = model.actuator_dyntype()[actuator];
    let is_filter = matches!(dynamics, MjtDyn::mjDYN_NONE | MjtDyn::mjDYN_FILTER | MjtDyn::mjDYN_FILTEREXACT);
    let position = "make it a <position> actuator";
    let misfits = [
        (!is_filter, "dyntype", position),
        (model.actuator_gaintype()[actuator] != MjtGain::mjGAIN_FIXED, "gaintype", position),
        (model.actuator_biastype()[actuator] != MjtBias::mjBIAS_AFFINE, "biastype", position),
        (model.actuator_biasprm()[actuator][0] != 0.0, "biasprm", position),
        (model.actuator_actlimited()[actuator], "actrange", "give it a ctrlrange instead"),
        (model.actuator_delay()[actuator] > 0.0, "delay", "give the task a `command_delay` term instead"),
    ];
    match misfits.into_iter().find(|&(applies, ..)| applies) {
        None => Ok(()),
        Some((_, attribute, remedy)) => Err((
            format!("the {attribute} of the scene's actuator number {} is not a servo's", actuator + 1),
            remedy.into(),
        )),
    }
}

/// Rewrites a servo as its joint feels it: with no gear, so that its control is an angle, and with one limit of torque.
fn refer_to_joint(model: &mut MjModel, actuator: usize, joint: usize) {
    let gear = std::mem::replace(&mut model.actuator_gear_mut()[actuator][0], 1.0);
    let squared = gear * gear;
    physics::set_stiffness(model, actuator, model.actuator_gainprm()[actuator][0] * squared);
    model.actuator_biasprm_mut()[actuator][2] *= squared;
    model.actuator_damping_mut()[actuator] *= squared;
    model.actuator_dampingpoly_mut()[actuator].iter_mut().for_each(|damping| *damping *= squared);
    model.actuator_armature_mut()[actuator] *= squared;
    model.actuator_ctrlrange_mut()[actuator] = scaled(model.actuator_ctrlrange()[actuator], 1.0 / gear);

    let own = model.actuator_forcelimited()[actuator].then(|| scaled(model.actuator_forcerange()[actuator], gear));
    let of_joint = model.jnt_actfrclimited()[joint].then(|| model.jnt_actfrcrange()[joint]);
    let limit = own.into_iter().chain(of_joint).reduce(|one, other| [one[0].max(other[0]), one[1].min(other[1])]);
    model.actuator_forcelimited_mut()[actuator] = limit.is_some();
    model.actuator_forcerange_mut()[actuator] = limit.unwrap_or_default();
}

fn scaled(range: [f64; 2], by: f64) -> [f64; 2] {
    let [one, other] = range.map(|end| end * by);
    [one.min(other), one.max(other)]
}

fn commandable_range(model: &MjModel, actuator: usize, joint: usize) -> [f64; 2] {
    let range @ [low, high] = model.jnt_range()[joint];
    if !model.actuator_ctrllimited()[actuator] {
        return range;
    }
    let [least, most] = scaled(model.actuator_ctrlrange()[actuator], 1.0 / model.actuator_gear()[actuator][0]);
    [if least > low + ROUNDING { least } else { low }, if most < high - ROUNDING { most } else { high }]
}

/// None unless the actuator is one that a servo could stand for.
pub(crate) fn servo_drive(model: &MjModel, actuator: usize) -> Option<Drive> {
    let joint = model.actuator_trnid()[actuator][0] as usize;
    let stiffness = model.actuator_gainprm()[actuator][0];
    let is_servo = model.actuator_trntype()[actuator] == MjtTrn::mjTRN_JOINT
        && model.actuator_ctrladr()[actuator] as usize == actuator
        && stiffness > 0.0
        && model.actuator_gear()[actuator][0] != 0.0
        && model.actuator_biasprm()[actuator][1] == -stiffness
        && model.jnt_type()[joint] == MjtJoint::mjJNT_HINGE
        && model.jnt_limited()[joint]
        && model.id_to_name(MjtObjBase::mjOBJ_JOINT, joint).is_some();
    is_servo.then(|| Drive {
        joint,
        position: model.jnt_qposadr()[joint] as usize,
        velocity: model.jnt_dofadr()[joint] as usize,
        range: commandable_range(model, actuator, joint),
    })
}

/// A contract with its robot, joints and action filled in.
pub(super) fn contract(spec: &TaskSpec, model: &MjModel, drives: &[Drive], names: &Names) -> Result<Contract, Mistake> {
    let period = 1.0 / spec.control_rate;
    match (&spec.action, &spec.robot) {
        (ActionSpec::JointDelta { max_step, max_lead }, Some(robot)) => {
            let max_step = max_step.expand("action.max_step", &names.joints)?;
            let speed = robot.max_speed.expand("robot.max_speed", &names.joints)?;
            let acceleration = robot.max_acceleration.expand("robot.max_acceleration", &names.joints)?;
            let joint =
                |index: usize| Joint::new(&names.joints[index], drives[index].range, speed[index], acceleration[index]);
            let mut contract = Contract::new(period, ActionMapping::JointDelta { max_step, max_lead: *max_lead });
            contract.robot = Some(robot.model.clone());
            contract.joints = (0..drives.len()).map(joint).collect();
            contract.start_pose = robot.start_pose.expand("robot.start_pose", &names.joints)?;
            Ok(contract)
        }
        (ActionSpec::Direct {}, None) => Ok(Contract::new(period, ActionMapping::Direct { actuators: motors(model)? })),
        (ActionSpec::Discrete { choices }, None) => {
            Ok(Contract::new(period, ActionMapping::Discrete { actuators: motors(model)?, choices: choices.clone() }))
        }
        _ => Err((
            "the action does not go with `robot`".to_owned(),
            "give a `joint_delta` action a [robot] table, and any other action none".to_owned(),
        )),
    }
}

fn motors(model: &MjModel) -> Result<Vec<String>, Mistake> {
    let motor = |actuator: usize| {
        if model.actuator_ctrladr()[actuator] as usize != actuator || !model.actuator_ctrllimited()[actuator] {
            let cause = format!("the scene's actuator number {} does not have one bounded control", actuator + 1);
            return Err((cause, "give it a ctrlrange".to_owned()));
        }
        let name = model.id_to_name(MjtObjBase::mjOBJ_ACTUATOR, actuator).filter(|name| !name.is_empty());
        Ok(name.map_or_else(|| format!("actuator_{}", actuator + 1), str::to_owned))
    };
    (0..model.actuator_trnid().len()).map(motor).collect()
}
