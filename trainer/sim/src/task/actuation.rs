//! Checks how a task's actions reach its scene: through a robot's servos, or straight to the actuators.

use saccade_contract::{ActionMapping, Contract, Joint};
use saccade_physics::{JointAddress, Model, Object};

use crate::source::{ActionSpec, RobotSpec, TaskSpec};
use crate::values::{Names, PerJoint, SpecError, invalid};

/// The robot's joints are those that the scene's actuators drive. A task with no robot has none.
pub(super) fn addresses(spec: &TaskSpec, model: &mut Model) -> Result<Vec<JointAddress>, SpecError> {
    let actuators = if spec.robot.is_some() { model.count(Object::Actuator) } else { 0 };
    (0..actuators).map(|actuator| servo(model, actuator)).collect()
}

fn servo(model: &mut Model, actuator: usize) -> Result<JointAddress, SpecError> {
    let subject = format!("the scene's actuator number {}", actuator + 1);
    let Some(address) = model.servo_joint(actuator) else {
        let remedy = "list the robot's joints in `robot.actuators`, as `saccade-lab tasks new --scene` does";
        return invalid(format!("{subject} is not a servo"), remedy);
    };
    if let Some(attribute) = model.non_servo_attribute(actuator) {
        let remedy = match attribute {
            "actrange" => "give it a ctrlrange instead",
            "delay" => "give the task a `command_delay` term instead",
            _ => "make it a <position> actuator",
        };
        return invalid(format!("the {attribute} of {subject} is not a servo's"), remedy);
    }
    model.remove_gear(actuator, address.joint);
    Ok(address)
}

/// A contract with its robot, joints and action filled in.
pub(super) fn contract(spec: &TaskSpec, addresses: &[JointAddress], names: &Names) -> Result<Contract, SpecError> {
    let (period, model, joints) = (1.0 / spec.control_rate, names.model, &names.joints.names);
    let of_robot = |robot: &RobotSpec, action| {
        let speed = robot.max_speed.expand("robot.max_speed", joints)?;
        let acceleration = robot.max_acceleration.expand("robot.max_acceleration", joints)?;
        let joint =
            |index: usize| Joint::new(&joints[index], addresses[index].range, speed[index], acceleration[index]);
        let mut contract = Contract::new(period, action);
        contract.robot = Some(robot.model.clone());
        contract.joints = (0..addresses.len()).map(joint).collect();
        contract.start_pose = robot.start_pose.expand("robot.start_pose", joints)?;
        Ok(contract)
    };
    match (&spec.action, &spec.robot) {
        (ActionSpec::JointDelta { max_step, max_lead }, Some(robot)) => {
            let max_step = max_step.expand("action.max_step", joints)?;
            let max_lead = match max_lead {
                PerJoint::All(lead) => vec![*lead],
                by_name => by_name.expand("action.max_lead", joints)?,
            };
            of_robot(robot, ActionMapping::JointDelta { max_step, max_lead })
        }
        (ActionSpec::JointPosition { scale }, Some(robot)) => {
            let (offset, scale) =
                (robot.start_pose.expand("robot.start_pose", joints)?, scale.expand("action.scale", joints)?);
            of_robot(robot, ActionMapping::JointPosition { offset, scale, clip: Some(1.0) })
        }
        (ActionSpec::Direct {}, None) => Ok(Contract::new(period, ActionMapping::Direct { actuators: motors(model)? })),
        (ActionSpec::Discrete { choices }, None) => {
            Ok(Contract::new(period, ActionMapping::Discrete { actuators: motors(model)?, choices: choices.clone() }))
        }
        _ => invalid(
            "the action does not go with `robot`",
            "give a `joint_delta` or `joint_position` action a [robot] table, and any other action none",
        ),
    }
}

fn motors(model: &Model) -> Result<Vec<String>, SpecError> {
    let motor = |actuator: usize| {
        if !model.has_bounded_control(actuator) {
            let cause = format!("the scene's actuator number {} does not have one bounded control", actuator + 1);
            return invalid(cause, "give it a ctrlrange");
        }
        let name = model.name(Object::Actuator, actuator);
        Ok(name.map_or_else(|| format!("actuator_{}", actuator + 1), str::to_owned))
    };
    (0..model.count(Object::Actuator)).map(motor).collect()
}
