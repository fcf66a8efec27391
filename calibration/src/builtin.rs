//! The built-in robot description.

use saccade_contract::{Joint, Robot};

/// The nominal SO-101, with every camera that it may have. Its zeros, intrinsics and camera poses are placeholders.
pub fn builtin_robot() -> Robot {
    Robot::from_toml(include_str!("../../models/robots/so101.toml"), "the built-in robot").expect("a test reads it")
}

/// The robot's joints with their full ranges between the hard stops, where known. A range that the robot file narrows,
/// as for a cable, must not shift the zero that a sweep finds.
pub fn full_range_joints(robot: &Robot) -> Vec<Joint> {
    let builtin = builtin_robot();
    let modelled = if builtin.model == robot.model { &builtin.joints[..] } else { &[] };
    let whole = |joint: &Joint| modelled.iter().find(|it| it.name == joint.name).unwrap_or(joint).clone();
    robot.joints.iter().map(whole).collect()
}
