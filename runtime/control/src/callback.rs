//! What the loop reports while it runs.

use std::time::Duration;

use saccade_camera::Frame;
use saccade_contract::PolicyState;

use crate::{Finding, RobotState};

/// Called on the control thread, so it must never wait.
pub trait Callback {
    /// The run has reached a new stage.
    fn event(&mut self, time: Duration, event: Event);
    /// A control period's setpoint has been sent to an armed robot, or in a dry run has not.
    fn step(&mut self, _step: &Step) {}
    /// A check before arming found something wrong.
    fn finding(&mut self, _finding: &Finding) {}
}

/// A stage of a run. Episodes count from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The controller follows setpoints from now on.
    Armed,
    /// The move to this episode's start pose has finished, and the pause begins.
    AtStart(u64),
    /// This episode's first policy step begins.
    EpisodeStart(u64),
    /// One control period has passed since this episode's last setpoint.
    EpisodeEnd(u64),
    /// The robot stays where it is until the pause ends.
    Paused,
    /// The pause has ended.
    Resumed,
    /// A step-by-step run waits for [`crate::Controls::confirm`].
    AwaitingConfirmation,
    /// A robot with legs begins to stand up.
    StandingUp,
    /// It has lain down after this episode, and is passive.
    AtRest(u64),
    /// Whether this episode succeeded, and who says so. The operator's last word counts.
    Outcome(u64, bool, Judge),
}

/// Where an episode's outcome comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judge {
    /// The gripper's width, load and height.
    Gripper,
    /// A key.
    Operator,
}

/// One control period. Angles are in radians, in the robot's order.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// When its work began.
    pub began: Duration,
    /// When its setpoint had been written.
    pub sent: Duration,
    /// The episode under way or being prepared.
    pub episode: u64,
    /// The reading that it used, with the limits that applied since the last step.
    pub robot: &'a RobotState,
    /// The setpoint.
    pub goal: &'a [f64],
    /// For each of the policy's cameras, the frame in use. All are present once the robot is armed.
    pub frames: &'a [Option<Frame>],
    /// The images made from those frames.
    pub images: &'a [Vec<u8>],
    /// None whenever the policy is not driving.
    pub decision: Option<Decision<'a>>,
}

/// One step of the policy, in the contract's order.
#[derive(Clone, Copy, Debug)]
pub struct Decision<'a> {
    /// Counts the episode's steps, from zero.
    pub step: u64,
    /// The goal that the action moved.
    pub previous_goal: &'a [f64],
    /// A recurrent policy's hidden state before the step.
    pub previous_hidden: &'a [f32],
    /// What was left of an action chunk before the step.
    pub previous_queue: &'a [f32],
    /// The user's commands.
    pub commands: &'a [f64],
    /// The network's inputs and output.
    pub policy: &'a PolicyState,
    /// Time spent decoding and resampling.
    pub image_time: Duration,
    /// Time spent in the network.
    pub inference_time: Duration,
}
