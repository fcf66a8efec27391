//! Checks how a task's actions reach its scene: through a robot's servos, or straight to the actuators.

use mujoco_rs::prelude::*;
use saccade_contract::{ActionMapping, Contract, Joint};

use super::Drive;
use super::spec::{ActionSpec, TaskSpec};
use super::values::{Mistake, Names};

/// The robot's joints are those that the scene's actuators drive. A task with no robot has none.
pub(super) fn drives(spec: &TaskSpec, model: &MjModel) -> Result<Vec<Drive>, Mistake> {
    if spec.robot.is_none() {
        return Ok(Vec::new());
    }
    let not_a_servo = |actuator: usize| {
        let remedy = "make it a <position> actuator on a named hinge joint that has a range";
        (format!("the scene's actuator number {} is not a servo", actuator + 1), remedy.to_owned())
    };
    (0..model.actuator_trnid().len())
        .map(|actuator| servo_drive(model, actuator).ok_or(not_a_servo(actuator)))
        .collect()
}

/// None unless the actuator is one that a servo could stand for.
pub(crate) fn servo_drive(model: &MjModel, actuator: usize) -> Option<Drive> {
    let joint = model.actuator_trnid()[actuator][0] as usize;
    let stiffness = model.actuator_gainprm()[actuator][0];
    let is_servo = model.actuator_trntype()[actuator] == MjtTrn::mjTRN_JOINT
        && model.actuator_ctrladr()[actuator] as usize == actuator
        && stiffness > 0.0
        && model.actuator_biasprm()[actuator][1] == -stiffness
        && model.jnt_type()[joint] == MjtJoint::mjJNT_HINGE
        && model.jnt_limited()[joint]
        && model.id_to_name(MjtObjBase::mjOBJ_JOINT, joint).is_some();
    is_servo.then(|| Drive {
        joint,
        position: model.jnt_qposadr()[joint] as usize,
        velocity: model.jnt_dofadr()[joint] as usize,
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
            let joint = |index: usize| {
                let range = model.jnt_range()[drives[index].joint];
                Joint::new(&names.joints[index], range, speed[index], acceleration[index])
            };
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
