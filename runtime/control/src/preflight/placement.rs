//! Whether the robot file has each camera where the policy was trained to find it.

use saccade_contract::{PolicyCamera, Pose, RobotCamera};

use crate::{Finding, Level};

/// The pose error that any policy is assumed to tolerate, in metres and in radians, as no pose is measured better.
const MIN_TOLERANCE: [f64; 2] = [0.005, 0.0175];

/// None for a policy from another trainer that does not say where its camera was.
pub(super) fn finding(camera: &RobotCamera, trained: &PolicyCamera) -> Option<Finding> {
    let name = &camera.name;
    if trained.parent.is_none() && trained.pose == Pose::IDENTITY {
        return None;
    }
    let remedy =
        "train for this robot with `saccade-lab train --robot ROBOT.toml`, or move the camera and calibrate again";
    if camera.parent != trained.parent {
        let [here, there] = [&camera.parent, &trained.parent].map(|body| body.as_deref().unwrap_or("the world"));
        let message = format!("camera `{name}` is fixed to {here}, and in training it was fixed to {there}");
        return Some(Finding::new("camera_pose", Level::Error, message, remedy));
    }
    // Training randomises each axis independently.
    let [shift, turn] =
        trained.pose.displacement_to(&camera.pose).map(|part| part.map(f64::abs).into_iter().fold(0.0, f64::max));
    let [max_shift, max_turn] =
        [trained.position_spread.max(MIN_TOLERANCE[0]), trained.angle_spread.max(MIN_TOLERANCE[1])];
    let is_inside = shift <= max_shift && turn <= max_turn;
    let message = format!(
        "camera `{name}` is {} the trained range: {:.0} mm and {:.1}° from its middle, and the range is {:.0} mm and {:.1}°",
        if is_inside { "inside" } else { "outside" },
        shift * 1e3,
        turn.to_degrees(),
        max_shift * 1e3,
        max_turn.to_degrees()
    );
    Some(Finding::new("camera_pose", if is_inside { Level::Good } else { Level::Error }, message, remedy))
}
