use std::fmt::Display;

use saccade_support::InputError;
use saccade_support::document::suggest;

use crate::{Contract, Joint, PolicyCamera, Resampler, Robot};

/// A policy's joints and cameras, matched by name to a robot's.
#[derive(Clone, Debug)]
pub struct Binding {
    /// For each of the policy's joints, its index in [`Robot::joints`].
    pub joints: Vec<usize>,
    /// For each of them, its [`Robot::transmission`].
    pub transmissions: Vec<f64>,
    /// The robot's joints, in its order, with the tighter of its own and the policy's limits.
    pub limits: Vec<Joint>,
    /// For the same joints, the lower of the robot's and the policy's torque limits, as fractions of the maximum.
    pub max_torque: Vec<f64>,
    /// For each of the policy's cameras, its index in [`Robot::cameras`] and the resampler from its frames to the view.
    pub cameras: Vec<(usize, Resampler)>,
}

impl Binding {
    /// Matches `contract` to `robot`, or says why the policy cannot run there. `subject` names the two files.
    pub fn new(contract: &Contract, robot: &Robot, subject: impl Display) -> Result<Self, InputError> {
        let capabilities = robot.link.capabilities();
        if let Some(term) = contract.observation.iter().find(|term| !capabilities.supplies(term)) {
            let cause = format!("the policy observes `{}`, which this robot cannot supply", term.label());
            return Err(InputError::new(subject, cause, "train a policy that does without it"));
        }
        if contract.robot.as_ref() != Some(&robot.model) {
            let trained_for = contract.robot.as_ref().map_or("no robot".to_owned(), |model| format!("`{model}`"));
            let cause = format!("the policy was trained for {trained_for}, but this robot is `{}`", robot.model);
            let remedy = "use a policy trained for this robot, or the robot file that goes with the policy";
            return Err(InputError::new(subject, cause, remedy));
        }
        if contract.stiffness.is_empty() == capabilities.pd_control {
            let (cause, remedy) = match capabilities.pd_control {
                true => {
                    ("the policy has no PD gains, which this robot's motors need", "give it `stiffness` and `damping`")
                }
                false => {
                    ("the policy sets PD gains, and this robot's servos take only positions", "use another policy")
                }
            };
            return Err(InputError::new(subject, cause, remedy));
        }
        let mut limits = robot.joints.clone();
        let transmissions: Vec<f64> = contract.joints.iter().map(|joint| robot.transmission(&joint.name)).collect();
        let joints: Vec<usize> = (contract.joints.iter().zip(&contract.start_pose).zip(&transmissions))
            .map(|((joint, start), ratio)| bind_joint(&joint.scaled(1.0 / ratio), start / ratio, &mut limits, &subject))
            .collect::<Result<_, _>>()?;
        let own_cap = |joint: &Joint| robot.servo(&joint.name).map_or(1.0, |servo| servo.max_torque);
        let mut max_torque: Vec<f64> = limits.iter().map(own_cap).collect();
        for (trained, &own) in joints.iter().enumerate() {
            max_torque[own] = max_torque[own].min(contract.trained_torque(trained));
        }
        let cameras = contract.cameras.iter().map(|camera| bind_camera(camera, robot, &subject));
        Ok(Self { joints, transmissions, limits, max_torque, cameras: cameras.collect::<Result<_, _>>()? })
    }
}

fn bind_joint(trained: &Joint, start: f64, limits: &mut [Joint], subject: impl Display) -> Result<usize, InputError> {
    let name = &trained.name;
    let Some(index) = limits.iter().position(|joint| &joint.name == name) else {
        let cause = format!("the policy drives the joint `{name}`, which the robot file does not have");
        let nearest = suggest(name, limits.iter().map(|joint| &joint.name));
        return Err(InputError::new(subject, cause, format!("give the joint that name in the robot file ({nearest})")));
    };
    let [low, high] = limits[index].range;
    if !(low..=high).contains(&start) {
        let cause = format!("the policy starts `{name}` at {start} rad, outside the robot's range [{low}, {high}]");
        return Err(InputError::new(subject, cause, "check that joint's range in the robot file"));
    }
    limits[index].tighten(trained);
    Ok(index)
}

fn bind_camera(trained: &PolicyCamera, robot: &Robot, subject: impl Display) -> Result<(usize, Resampler), InputError> {
    let name = &trained.name;
    let has_depth = robot.cameras.iter().any(|camera| &camera.name == name && camera.has_depth());
    if trained.max_depth.is_some() && !has_depth {
        let cause = format!("the policy sees depth through `{name}`, and this robot has no such depth camera");
        let remedy = "add one with format = \"z16\" to the robot file, or train with observation.depth = false";
        return Err(InputError::new(subject, cause, remedy));
    }
    if trained.max_depth.is_none() && has_depth {
        let cause = format!("the policy sees colour through `{name}`, which is a depth camera on this robot");
        return Err(InputError::new(subject, cause, "train it with observation.depth = true"));
    }
    let Some(index) = robot.cameras.iter().position(|camera| &camera.name == name) else {
        let cause = format!("the policy uses the camera `{name}`, which the robot file does not have");
        return Err(InputError::new(subject, cause, "add a camera of that name to the robot file"));
    };
    let Some(resampler) = Resampler::new(&robot.cameras[index].intrinsics, &trained.view) else {
        let [across, down] = trained.view.field_of_view().map(f64::to_degrees);
        let cause = format!("the camera `{name}` does not cover the {across:.0}° by {down:.0}° that the policy sees");
        let remedy = "check its intrinsics in the robot file, use a wider lens, or train with a narrower view";
        return Err(InputError::new(subject, cause, remedy));
    };
    Ok((index, resampler))
}
