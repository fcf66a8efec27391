//! The robot whose description is part of the program.

use std::collections::HashMap;

use saccade_contract::{Joint, Robot};

use crate::Movement;

/// The SO-101 as its model has it, with each camera that it may have. The zeros, lenses and poses are guesses.
pub fn builtin_robot() -> Robot {
    Robot::from_toml(include_str!("../../models/robots/so101.toml"), "the built-in robot").expect("a test reads it")
}

/// The robot's joints with their ranges from stop to stop, as far as those are known. Its file may have narrowed a
/// range, as for a cable, and that must not move the zero that a sweep gives.
pub fn whole_joints(robot: &Robot) -> Vec<Joint> {
    let builtin = builtin_robot();
    let modelled = if builtin.model == robot.model { &builtin.joints[..] } else { &[] };
    let whole = |joint: &Joint| modelled.iter().find(|it| it.name == joint.name).unwrap_or(joint).clone();
    robot.joints.iter().map(whole).collect()
}

/// None for any other robot.
pub(crate) fn movements(robot: &Robot, joint: &str) -> Option<[Movement; 2]> {
    let mut all: HashMap<String, [Movement; 2]> =
        toml::from_str(include_str!("../../models/robots/so101-movements.toml")).expect("a test reads it");
    all.remove(joint).filter(|_| robot.model == builtin_robot().model)
}
