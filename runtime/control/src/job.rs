//! What is to be run: a policy, a robot and a plan.

use std::fmt::Display;
use std::time::Duration;

use saccade_contract::{ActionMapping, Binding, Contract, Intrinsics, PolicyCamera, Pose, Robot, RobotCamera};
use saccade_link::Config;
use saccade_support::InputError;

const SLOWEST: f64 = 0.01;
/// What a robot is checked for when there is no policy to say.
const TYPICAL_PERIOD: f64 = 0.05;
/// In radians per second. The controller enforces it.
const TOUR_SPEED: f64 = 0.8;

/// How to run. By default a run goes at full speed until it is interrupted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunOptions {
    /// Stop this long after arming.
    pub duration: Option<Duration>,
    /// Stop after this many episodes.
    pub episodes: Option<u64>,
    /// The still time at the start pose before each episode.
    pub pause: Duration,
    /// From 0.01 to 1. The policy's steps, the move to the start and the speed limits are all slowed by this.
    pub speed: f64,
    /// Wait for [`crate::Controls::confirm`] before the move to the start, and before each step.
    pub step_by_step: bool,
    /// Run the policy on what the robot senses, but never arm it.
    pub dry_run: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { duration: None, episodes: None, pause: Duration::ZERO, speed: 1.0, step_by_step: false, dry_run: false }
    }
}

/// A policy, a robot and a plan that have been checked against each other.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) contract: Contract,
    pub(crate) robot: Robot,
    pub(crate) binding: Binding,
    pub(crate) plan: RunOptions,
    pub(crate) period: Duration,
    pub(crate) link: Config,
}

impl Job {
    /// Errors name `subject`, which should name the policy and the robot file.
    pub fn new(contract: Contract, robot: Robot, plan: RunOptions, subject: impl Display) -> Result<Self, InputError> {
        let fail = |cause: String, remedy: &str| InputError::new(&subject, cause, remedy);
        contract.check().map_err(|cause| fail(cause, "export the policy again"))?;
        let binding = Binding::new(&contract, &robot, &subject)?;

        let period = Duration::from_secs_f64(contract.control_period);
        let joints = robot.joints.iter().map(|joint| (joint.name.as_str(), joint.limits()));
        let provision =
            robot.provision().map_err(|cause| fail(cause, "correct `servos` in the robot file (see docs/robot.md)"))?;
        let link = Config::new(joints, provision.calibration_hash(), period)
            .map_err(|error| fail(error.to_string(), "use a policy with a shorter control period"))?;
        if plan.episodes.is_some() && contract.episode_steps.is_none() {
            return Err(fail("the policy has no episodes to count".to_owned(), "limit the run by time instead"));
        }
        if !(SLOWEST..=1.0).contains(&plan.speed) {
            return Err(InputError::new(
                "the speed",
                format!("is {}", plan.speed),
                format!("keep it between {SLOWEST} and 1"),
            ));
        }
        Ok(Self { contract, robot, binding, plan, period, link })
    }

    /// For [`crate::check`] on a robot alone: all its joints, and the middle of each camera's picture.
    pub fn without_policy(robot: Robot, subject: impl Display) -> Result<Self, InputError> {
        let mut contract = all_joints(&robot);
        let middle = |RobotCamera { name, intrinsics: lens, .. }: &RobotCamera| {
            let quarter = (f64::from(lens.width) / lens.fx).min(f64::from(lens.height) / lens.fy) / 4.0;
            PolicyCamera::new(name, Intrinsics::pinhole(32, 32, 2.0 * quarter.atan()), Pose::IDENTITY)
        };
        contract.cameras = robot.cameras.iter().map(middle).collect();
        Self::new(contract, robot, RunOptions::default(), subject)
    }

    /// For [`crate::run_trajectory`]: all the robot's joints, held to a low speed, and no cameras.
    pub fn for_trajectory(robot: Robot, plan: RunOptions, subject: impl Display) -> Result<Self, InputError> {
        let mut contract = all_joints(&robot);
        contract.joints.iter_mut().for_each(|joint| joint.max_speed = joint.max_speed.min(TOUR_SPEED));
        Self::new(contract, robot, plan, subject)
    }

    /// Fixes the handshake's nonce, which is otherwise random, so that a test repeats exactly.
    pub fn with_nonce(self, nonce: u64) -> Self {
        Self { link: self.link.with_nonce(nonce), ..self }
    }

    /// How long a setpoint, a joint reading or an image stays usable.
    pub(crate) fn expiry(&self) -> Duration {
        self.link.expiry()
    }

    /// The robot's cameras that the policy looks through, in the order in which [`crate::Devices`] takes them.
    pub fn cameras(&self) -> impl Iterator<Item = &RobotCamera> {
        self.binding.cameras.iter().map(|&(index, _)| &self.robot.cameras[index])
    }
}

fn all_joints(robot: &Robot) -> Contract {
    let mut contract = Contract::new(TYPICAL_PERIOD, ActionMapping::JointDelta { max_step: vec![1.0], max_lead: 1.0 });
    (contract.robot, contract.joints) = (Some(robot.model.clone()), robot.joints.clone());
    contract.start_pose = robot.joints.iter().map(|joint| joint.range[0]).collect();
    contract
}
