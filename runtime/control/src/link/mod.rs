//! The control loop's interface to a robot: joint readings in, joint setpoints out.

mod go2;
mod serial;

use std::collections::BTreeMap;
use std::time::Duration;

use saccade_contract::{Capabilities, Imu};
use saccade_protocol::{Clamped, ServoHealth, State};
use saccade_unitree::{Mode, Remote};
use serde::Serialize;

pub use self::go2::Go2Link;
pub use self::serial::SerialLink;
use crate::{Finding, Stop, StopReason};

/// A robot behind a supervisor, for the length of one [`crate::Job`].
///
/// The supervisor, on a board or on the host, enforces the job's limits and holds or damps the robot when setpoints stop. Joints
/// are in the robot file's order, and units are SI. A method that returns `false` until it is done is called again
/// after each [`poll`](Self::poll). Those for arms pass `tests/control/links.rs`.
pub trait RobotLink {
    /// What it can sense and command, which is what the robot file says of it.
    fn capabilities(&self) -> Capabilities;

    /// Waits up to `timeout` for data, and returns whether `state` has a new reading. All of the loop's waiting happens
    /// here. Once armed, it is an error for the robot to stop following setpoints.
    fn poll(&mut self, timeout: Duration, state: &mut RobotState) -> Result<bool, Stop>;

    /// Queries the hardware for what [`Self::findings`] needs. True once it has all answered.
    fn identify(&mut self) -> bool;

    /// The preflight checks of its hardware, or why it refused to connect.
    fn findings(&self) -> Vec<Finding>;

    /// The latency to the supervisor and back, once measured.
    fn round_trip(&self) -> Option<Duration>;

    /// Does what arming needs without moving anything, so that it can overlap the preflight. True once it can arm.
    fn prepare(&mut self) -> Result<bool, Stop>;

    /// Enables the motors at the present position. True once the robot follows setpoints.
    fn arm(&mut self) -> Result<bool, Stop>;

    /// Has a robot with legs stand up or lie down. True once it has.
    fn assume(&mut self, _posture: Posture) -> Result<bool, Stop> {
        Err(Stop::new(StopReason::Refused, "this robot has no legs"))
    }

    /// Sends a setpoint that was computed from the newest reading, and expires with it. It does nothing unless armed.
    /// `pd` is an error without [`Capabilities::pd_control`].
    fn send(&mut self, position: &[f64], pd: Option<&[PdCommand]>) -> Result<(), Stop>;

    /// Holds an arm, or latches an emergency stop if that is the `reason`. Legs are damped. The link never arms afterwards.
    fn stop(&mut self, reason: StopReason) -> StopReport;
}

/// The robot's newest reading.
#[derive(Clone, Debug)]
pub struct RobotState {
    /// When it was taken, by the run's clock. None until the link is connected.
    pub captured: Option<Duration>,
    /// The supervisor's state.
    pub supervisor: State,
    /// Measured joint positions.
    pub position: Vec<f64>,
    /// Measured joint velocities.
    pub velocity: Vec<f64>,
    /// The targets being applied, after the limiter.
    pub target: Vec<f64>,
    /// The limits that have applied to each joint. They accumulate until the reader clears them.
    pub clamped: Vec<Clamped>,
    /// Each motor's temperature, voltage, load and faults.
    pub servos: Vec<ServoHealth>,
    /// Present with [`Capabilities::imu`].
    pub imu: Option<Imu>,
    /// Present for a robot that has them.
    pub legs: Option<Legs>,
}

/// What a robot with legs reports besides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Legs {
    /// Its supervisor's state.
    pub mode: Mode,
    /// For each leg, in its sensor's own unit.
    pub foot_force: [f64; 4],
    /// In percent.
    pub battery: f64,
    /// None while it is off.
    pub remote: Option<Remote>,
}

/// What a robot with legs does when no policy drives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Posture<'a> {
    /// In this pose.
    Standing(&'a [f64]),
    /// With passive motors.
    Lying,
}

impl RobotState {
    /// With no reading yet.
    pub fn new(joints: usize) -> Self {
        let [position, velocity, target] = [(); 3].map(|()| vec![0.0; joints]);
        let (clamped, servos) = (vec![Clamped::default(); joints], Vec::with_capacity(joints));
        Self {
            captured: None,
            supervisor: State::Disarmed,
            position,
            velocity,
            target,
            clamped,
            servos,
            imu: None,
            legs: None,
        }
    }
}

/// Makes a joint's torque `torque` + `kp` × (position − measured) + `kd` × (`velocity` − measured).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the formula defines them")]
pub struct PdCommand {
    pub velocity: f64,
    pub kp: f64,
    pub kd: f64,
    pub torque: f64,
}

/// How a link left its robot.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StopReport {
    /// What the supervisor last reported.
    #[serde(skip)]
    pub outcome: StopOutcome,
    /// If the supervisor stopped the robot by itself: its last few events, oldest first.
    pub controller_events: Vec<String>,
    /// Over the whole run.
    pub losses: PacketLoss,
}

/// The robot's state after a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopOutcome {
    /// This run never asked for motion.
    NeverArmed,
    /// It confirmed that it is holding. It relaxes once the host has been silent for long enough.
    Holding,
    /// It has stopped by itself, and is relaxing or about to.
    Stopped,
    /// It confirmed that its motors only damp.
    Damped,
    /// It did not answer. It holds by itself when the last setpoint expires.
    Unconfirmed,
}

/// Counts of lost or damaged packets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PacketLoss {
    /// Sent by the host.
    pub to_controller: u64,
    /// Sent to the host.
    pub from_controller: u64,
    /// By joint: replies on the servo bus.
    pub servo_replies: BTreeMap<String, u64>,
}
