//! Whether an episode ended with an object held in the air, as far as the gripper can tell.

use saccade_contract::Pose;

use crate::{Job, RobotState};

/// Jaws that hold something stay this far short of their target, in radians, or bear this load, in percent.
const MIN_SQUEEZE: f64 = 0.04;
const MIN_LOAD: u8 = 10;
/// Within this of its closed end, in radians, the jaws hold only each other.
const MIN_OPENING: f64 = 0.1;
/// Faster than this, in radians a second, they are still closing.
const MAX_SPEED: f64 = 0.4;
/// The jaws must end this many metres above their lowest.
const MIN_RISE: f64 = 0.035;
/// A grasp counts if it held in this many of the last eight steps. Empty jaws pause for a step or two as they reverse.
const MIN_HELD_STEPS: u32 = 5;

pub(crate) struct LiftJudge<'a> {
    job: &'a Job,
    joint: usize,
    /// The moving jaw, and its tip in its own frame.
    jaw: (usize, [f64; 3]),
    poses: Vec<Pose>,
    /// The tip's lowest height, and its last.
    heights: [f64; 2],
    /// A bit for each of the last steps.
    held: u8,
}

impl<'a> LiftJudge<'a> {
    /// None unless the policy lifts, and the robot file has the jaw's shapes.
    pub(crate) fn new(job: &'a Job) -> Option<Self> {
        let (robot, name) = (&job.robot, job.contract.lifts_with.as_ref()?);
        let joint = robot.joints.iter().position(|joint| &joint.name == name)?;
        let body =
            robot.bodies.iter().position(|body| body.hinge.iter().chain(&body.slide).any(|it| &it.joint == name))?;
        let reach = |[x, y, z]: &[f64; 3]| x.hypot(*y).hypot(*z);
        let tip = robot.bodies[body]
            .shapes
            .iter()
            .map(|shape| shape.pose.position)
            .max_by(|a, b| reach(a).total_cmp(&reach(b)))?;
        Some(Self { job, joint, jaw: (body, tip), poses: robot.body_poses(&[]), heights: [f64::INFINITY; 2], held: 0 })
    }

    pub(crate) fn observe(&mut self, robot: &RobotState) {
        let (joint, (body, tip)) = (self.joint, self.jaw);
        self.job.robot.body_poses_into(&robot.position, &mut self.poses);
        let height = self.poses[body].apply(tip)[2];
        self.heights = [self.heights[0].min(height), height];
        let squeeze = robot.position[joint] - robot.target[joint];
        let load = robot.servos.get(joint).and_then(|servo| servo.load).map_or(0, i8::unsigned_abs);
        let is_held = (squeeze > MIN_SQUEEZE || (squeeze > 0.0 && load >= MIN_LOAD))
            && robot.position[joint] > self.job.robot.joints[joint].range[0] + MIN_OPENING
            && robot.velocity[joint].abs() < MAX_SPEED;
        self.held = self.held << 1 | u8::from(is_held);
    }

    /// Ends the episode.
    pub(crate) fn take_verdict(&mut self) -> bool {
        let [lowest, last] = std::mem::replace(&mut self.heights, [f64::INFINITY; 2]);
        std::mem::take(&mut self.held).count_ones() >= MIN_HELD_STEPS && last - lowest > MIN_RISE
    }
}
