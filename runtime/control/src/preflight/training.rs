//! Where the robot file differs from the robot that the policy was trained on.

use saccade_contract::{PolicyCamera, Pose, RobotCamera};

use crate::{Finding, Job, Level};

/// Measured stops take a little off most joints' ranges. Less than this fraction of any limit is worth a warning.
const MIN_FRACTION: f64 = 0.9;
/// The pose error that any policy is assumed to tolerate, in metres and in radians, as no pose is measured better.
const MIN_TOLERANCE: [f64; 2] = [0.005, 0.0175];

/// For each joint whose limits are tighter than training's.
pub(super) fn limits(job: &Job) -> impl Iterator<Item = Finding> {
    let (contract, binding) = (&job.contract, &job.binding);
    (contract.joints.iter().zip(&binding.joints).enumerate()).filter_map(|(index, (trained, &own))| {
        let (trained, allowed, mut missed) =
            (trained.scaled(1.0 / binding.transmissions[index]), &binding.limits[own], Vec::new());
        let ([low, high], [least, most]) = (allowed.range, trained.range);
        if high - low < most - least - 0.01 {
            let text = format!("{low:.2} to {high:.2} rad of {least:.2} to {most:.2}");
            missed.push(((high - low) / (most - least), text));
        }
        // A policy that states no cap may have had any.
        let cap = if contract.max_torque.is_empty() { 0.0 } else { contract.trained_torque(index) };
        for (now, then, unit) in [
            (allowed.max_speed, trained.max_speed, " rad/s"),
            (allowed.max_acceleration, trained.max_acceleration, " rad/s²"),
            (binding.max_torque[own] * 100.0, cap * 100.0, "% torque"),
        ] {
            let [shown, trained] = [now, then].map(|value| (value * 100.0).round() / 100.0);
            missed.extend((now < then).then(|| (now / then, format!("{shown}{unit} of {trained}"))));
        }
        let (fractions, parts): (Vec<f64>, Vec<String>) = missed.into_iter().unzip();
        let level = if fractions.into_iter().reduce(f64::min)? < MIN_FRACTION { Level::Warning } else { Level::Good };
        let message =
            format!("`{}` is held to less than the policy was trained with: {}", trained.name, parts.join(", "));
        let remedy = "train within this robot's limits with `saccade-lab train --robot ROBOT.toml`";
        Some(Finding::new("policy_limits", level, message, remedy))
    })
}

/// None for a policy from another trainer that does not say where its camera was.
pub(super) fn camera_pose(camera: &RobotCamera, trained: &PolicyCamera) -> Option<Finding> {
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
    let (level, side) = if is_inside { (Level::Good, "inside") } else { (Level::Error, "outside") };
    let describe = |metres: f64, radians: f64| format!("{:.0} mm and {:.1}°", metres * 1e3, radians.to_degrees());
    let [error, range] = [describe(shift, turn), describe(max_shift, max_turn)];
    let message =
        format!("camera `{name}` is {side} the trained range: {error} from its middle, and the range is {range}");
    Some(Finding::new("camera_pose", level, message, remedy))
}
