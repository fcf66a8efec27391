//! What is to be run: a policy, a robot and options.

use std::fmt::Display;
use std::time::Duration;

use saccade_contract::{ActionMapping, Binding, Contract, Intrinsics, PolicyCamera, Pose, Robot, RobotCamera};
use saccade_support::InputError;

const MIN_SPEED: f64 = 0.01;
/// The control period when there is no policy.
const DEFAULT_PERIOD: f64 = 0.05;
/// In radians per second. The controller enforces it.
const TRAJECTORY_SPEED: f64 = 0.8;
/// Half of the time for which a Go2's supervisor follows one action.
const MAX_LEGGED_PERIOD: f64 = 0.04;
/// Three frames of a depth camera.
const LEGGED_EXPIRY: Duration = Duration::from_millis(100);

/// How to run. By default a run goes at full speed until it is interrupted.
#[derive(Clone, Debug, PartialEq)]
pub struct RunOptions {
    /// Stop this long after arming.
    pub duration: Option<Duration>,
    /// Stop after this many episodes.
    pub episodes: Option<u64>,
    /// The still time at the start pose before each episode.
    pub pause: Duration,
    /// From 0.01 to 1. The policy's steps, the move to the start and the speed limits are all slowed by this.
    pub speed: f64,
    /// Wait for [`crate::Controls::confirm`] before the move to the start, and before each step. A robot with
    /// legs waits before it stands up, and before its policy starts.
    pub step_by_step: bool,
    /// Run the policy on what the robot senses, but never arm it.
    pub dry_run: bool,
    /// How long the last episode's outcome can still be marked.
    pub review: Duration,
}

impl Default for RunOptions {
    fn default() -> Self {
        let (duration, episodes, pause, step_by_step, dry_run, review) = Default::default();
        Self { duration, episodes, pause, speed: 1.0, step_by_step, dry_run, review }
    }
}

/// A policy, a robot and options that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) contract: Contract,
    pub(crate) robot: Robot,
    pub(crate) binding: Binding,
    pub(crate) options: RunOptions,
    pub(crate) period: Duration,
    /// How long a setpoint, a joint reading or an image stays usable.
    pub(crate) expiry: Duration,
}

impl Job {
    /// Errors name `subject`, which should name the policy and the robot file.
    pub fn new(
        contract: Contract,
        robot: Robot,
        options: RunOptions,
        subject: impl Display,
    ) -> Result<Self, InputError> {
        let fail = |cause: String, remedy: &str| InputError::new(&subject, cause, remedy);
        contract.check().map_err(|cause| fail(cause, "export the policy again"))?;
        let binding = Binding::new(&contract, &robot, &subject)?;

        let period = Duration::from_secs_f64(contract.control_period);
        if robot.has_legs() && (options.speed != 1.0 || contract.control_period > MAX_LEGGED_PERIOD) {
            let cause = format!(
                "a robot with legs falls unless its policy runs at full speed, and at {} Hz or more",
                1.0 / MAX_LEGGED_PERIOD
            );
            return Err(fail(cause, "leave out --speed, or use another policy"));
        }
        if robot.has_legs() && contract.joints.len() != robot.joints.len() {
            return Err(fail("the policy leaves some of the legs' joints out".into(), "use one that drives them all"));
        }
        if robot.servos.is_empty() && !robot.has_legs() {
            return Err(fail("the robot has no `servos`".into(), "add one for each joint (see docs/robot.md)"));
        }
        let expiry = saccade_link::setpoint_expiry(period)
            .map_err(|error| fail(error.to_string(), "use a policy with a shorter control period"))?;
        let expiry = if robot.has_legs() { LEGGED_EXPIRY } else { expiry };
        if options.episodes.is_some() && contract.episode_steps.is_none() && !robot.has_legs() {
            return Err(fail("the policy has no episodes to count".to_owned(), "limit the run by time instead"));
        }
        if !(MIN_SPEED..=1.0).contains(&options.speed) {
            let remedy = format!("keep it between {MIN_SPEED} and 1");
            return Err(InputError::new("the speed", format!("is {}", options.speed), remedy));
        }
        Ok(Self { contract, robot, binding, options, period, expiry })
    }

    /// For [`crate::check`] on a robot alone: all its joints, and the centre of each camera's image.
    pub fn without_policy(robot: Robot, subject: impl Display) -> Result<Self, InputError> {
        let mut contract = all_joints(&robot);
        let centre = |camera @ RobotCamera { name, intrinsics: lens, .. }: &RobotCamera| {
            let quarter = (f64::from(lens.width) / lens.fx).min(f64::from(lens.height) / lens.fy) / 4.0;
            let centre = PolicyCamera::new(name, Intrinsics::pinhole(32, 32, 2.0 * quarter.atan()), Pose::IDENTITY);
            PolicyCamera { max_depth: camera.has_depth().then_some(4.0), ..centre }
        };
        contract.cameras = robot.cameras.iter().map(centre).collect();
        Self::new(contract, robot, RunOptions::default(), subject)
    }

    /// For [`crate::run_trajectory`]: all the robot's joints, held to a low speed, and no cameras.
    pub fn for_trajectory(robot: Robot, options: RunOptions, subject: impl Display) -> Result<Self, InputError> {
        let mut contract = all_joints(&robot);
        contract.joints.iter_mut().for_each(|joint| joint.max_speed = joint.max_speed.min(TRAJECTORY_SPEED));
        Self::new(contract, robot, options, subject)
    }

    /// Its robot.
    pub fn robot(&self) -> &Robot {
        &self.robot
    }

    /// The robot's cameras that the policy uses, in the order in which [`crate::run`] takes them.
    pub fn cameras(&self) -> impl Iterator<Item = &RobotCamera> {
        self.binding.cameras.iter().map(|&(index, _)| &self.robot.cameras[index])
    }
}

fn all_joints(robot: &Robot) -> Contract {
    let mut contract =
        Contract::new(DEFAULT_PERIOD, ActionMapping::JointDelta { max_step: vec![1.0], max_lead: vec![1.0] });
    (contract.robot, contract.joints) = (Some(robot.model.clone()), robot.joints.clone());
    if robot.has_legs() {
        (contract.control_period, contract.stiffness, contract.damping) = (MAX_LEGGED_PERIOD, vec![0.0], vec![0.0]);
    }
    contract.start_pose = robot.joints.iter().map(|joint| joint.range[0]).collect();
    contract
}
