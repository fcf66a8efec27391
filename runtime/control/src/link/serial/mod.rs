//! A [`RobotLink`] over the firmware's serial protocol, to a board or to the guardian process.

mod servos;
mod settings;

use std::io;
use std::time::Duration;

use saccade_contract::{Capabilities, from_microradians, to_microradians};
use saccade_link::{Command, CommandError, Config, Connection, LinkError, Mismatch, Session, Stamped, Transport};
use saccade_protocol::{FULL_TORQUE, Health, MAX_JOINTS, McuTime, PerJoint, State};

use super::{PacketLoss, PdCommand, RobotLink, RobotState, StopOutcome, StopReport};
use crate::{Clock, Finding, Job, Level, Stop, StopReason};

/// Longer than the controller's torque ramp, which has to end before it can arm.
const RELAX_TIMEOUT: Duration = Duration::from_secs(10);
/// How many of the controller's last events go into a report.
const EVENTS_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Connecting,
    Prepared,
    Arming,
    Armed,
    Stopped,
}

/// Feetech and PWM servos, under position control. It carries at most 16 joints.
pub struct SerialLink<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    transport: &'a mut dyn Transport,
    session: Session,
    stage: Stage,
    started: Duration,
    /// The time of the newest reading, from which a setpoint's expiry counts.
    basis: Option<McuTime>,
    lost: LossCounter,
}

/// Totals of the controller's loss counters, which start at its boot and wrap around.
#[derive(Default)]
struct LossCounter {
    last: Option<Health>,
    frames: u64,
    replies: [u64; MAX_JOINTS],
}

impl LossCounter {
    fn add(&mut self, health: &Health) {
        let Some(last) = self.last.replace(health.clone()) else { return };
        self.frames += u64::from(health.lost_frames.wrapping_sub(last.lost_frames));
        for ((total, now), before) in self.replies.iter_mut().zip(&health.servos).zip(&last.servos) {
            *total += u64::from(now.missed_polls.wrapping_sub(before.missed_polls));
        }
    }
}

impl<'a> SerialLink<'a> {
    /// What the controller must match to run `job`, or why no controller can.
    pub fn config(job: &Job) -> Result<Config, String> {
        let joints = job.robot.joints.iter().map(|joint| (joint.name.as_str(), joint.limits()));
        Config::new(joints, job.robot.provision()?.calibration_hash(), job.period).map_err(|error| error.to_string())
    }

    /// Starts the handshake, given the job's [`config`](Self::config).
    pub fn new(job: &'a Job, config: Config, transport: &'a mut dyn Transport, clock: &'a dyn Clock) -> Self {
        let (session, started) = (Session::new(config, clock.now()), clock.now());
        let lost = LossCounter::default();
        Self { job, clock, transport, session, stage: Stage::Connecting, started, basis: None, lost }
    }

    fn exchange(&mut self, timeout: Duration) -> io::Result<()> {
        self.session.exchange(self.transport, timeout, || self.clock.now())
    }

    /// Exchanges until `is_done`, for no longer than a setpoint lasts. Returns whether it is done.
    fn wait_for(&mut self, is_done: impl Fn(&Session, Duration) -> bool) -> bool {
        let deadline = self.clock.now() + self.job.expiry;
        while !is_done(&self.session, self.clock.now()) {
            let left = deadline.saturating_sub(self.clock.now());
            if self.exchange(left).is_err() || left.is_zero() {
                return false;
            }
        }
        true
    }

    fn state(&self) -> State {
        self.session.status().map_or(State::Disarmed, |status| status.state)
    }

    /// A stop for the supervisor's present state.
    fn stop_for_state(&self, unless_latched: StopReason) -> Stop {
        let reason = if self.state().is_latched() { StopReason::ControllerFault } else { unless_latched };
        Stop::new(reason, self.session.explain_status())
    }

    /// Narrows the controller's hard limits to the job's.
    fn tighten_limits(&mut self) -> Result<(), CommandError> {
        let (mut limits, Job { binding, options, .. }) = (self.session.hard_limits().unwrap_or_default(), self.job);
        for ((limits, joint), torque) in limits.iter_mut().zip(&binding.limits).zip(&binding.max_torque) {
            limits.max_torque = limits.max_torque.min((torque * f64::from(FULL_TORQUE)).round() as u16);
            limits.motion = joint.limits();
            limits.motion.max_speed = (f64::from(limits.motion.max_speed) * options.speed).ceil() as u32;
        }
        self.session.tighten(&limits)
    }

    fn halt(&mut self, command: Command) -> StopOutcome {
        if command == Command::Pause && matches!(self.stage, Stage::Connecting | Stage::Prepared) {
            return StopOutcome::NeverArmed;
        }
        match self.session.command(self.clock.now(), command) {
            Ok(()) if self.wait_for(|session, now| session.outcome(now) == Some(Ok(()))) => {}
            Err(CommandError::Link(LinkError::Restarted(_))) => return StopOutcome::Stopped,
            _ => return StopOutcome::Unconfirmed,
        }
        match self.session.status() {
            Some(status) if status.state == State::Hold => StopOutcome::Holding,
            Some(status) if self.stage != Stage::Armed && !status.powered => StopOutcome::NeverArmed,
            _ => StopOutcome::Stopped,
        }
    }
}

impl RobotLink for SerialLink<'_> {
    fn capabilities(&self) -> Capabilities {
        Capabilities { imu: false, pd_control: false }
    }

    fn poll(&mut self, timeout: Duration, state: &mut RobotState) -> Result<bool, Stop> {
        self.exchange(timeout)?;
        self.session.health().into_iter().for_each(|health| self.lost.add(health));
        let is_ready = self.session.check(self.clock.now())? == Connection::Ready;
        if self.stage == Stage::Armed && self.state() != State::Active {
            return Err(self.stop_for_state(StopReason::ControllerHeld));
        }
        let Some(Stamped { captured, value: telemetry }) = self.session.telemetry().filter(|_| is_ready) else {
            return Ok(false);
        };
        (state.captured, state.supervisor) = (Some(captured), telemetry.status.state);
        for (index, joint) in telemetry.joints.iter().enumerate() {
            [state.position[index], state.target[index]] = [joint.position, joint.target].map(from_microradians);
            state.velocity[index] = f64::from(joint.velocity) / 1e3;
            state.clamped[index] |= joint.clamped;
        }
        self.session.health().map_or(&[][..], |health| &health.servos).clone_into(&mut state.servos);
        Ok(self.basis.replace(telemetry.time) != Some(telemetry.time))
    }

    fn identify(&mut self) -> bool {
        let is_done = servos::are_identified(self.job, &self.session);
        if !is_done {
            self.session.request_servos();
        }
        is_done
    }

    fn findings(&self) -> Vec<Finding> {
        if let Err(LinkError::Mismatch(mismatches)) = self.session.check(self.clock.now()) {
            return mismatches.iter().map(mismatch_finding).collect();
        }
        let level = if self.state().is_latched() { Level::Error } else { Level::Good };
        let remedy = StopReason::ControllerFault.remedy().unwrap_or_default();
        let status = Finding::new("controller", level, self.session.explain_status(), remedy);
        [status].into_iter().chain(servos::findings(self.job, &self.session)).collect()
    }

    fn round_trip(&self) -> Option<Duration> {
        self.session.round_trip()
    }

    fn prepare(&mut self) -> Result<bool, Stop> {
        let now = self.clock.now();
        match (self.stage, self.state()) {
            (Stage::Stopped, _) => return Err(Stop::new(StopReason::Refused, "this run has been stopped")),
            // Arming needs half a second of setpoints at the present position.
            (Stage::Prepared | Stage::Arming | Stage::Armed, _) => {
                self.session.send_present_pose()?;
                self.session.flush(self.transport, now)?;
            }
            _ if self.session.check(now)? == Connection::Connecting => return Ok(false),
            (_, State::Relax) if now - self.started < RELAX_TIMEOUT => return Ok(false),
            (_, State::Disarmed | State::Hold) => {
                self.tighten_limits()?;
                self.stage = Stage::Prepared;
            }
            // A latch is for the operator to release, so it is never cleared from here.
            _ => return Err(self.stop_for_state(StopReason::Refused)),
        }
        Ok(true)
    }

    fn arm(&mut self) -> Result<bool, Stop> {
        let now = self.clock.now();
        if self.stage == Stage::Prepared {
            // It is still holding if the last run ended moments ago.
            self.session.command(now, if self.state() == State::Hold { Command::Resume } else { Command::Arm })?;
            self.stage = Stage::Arming;
        }
        if self.stage == Stage::Arming && self.session.outcome(now).transpose()?.is_some() {
            self.stage = Stage::Armed;
        }
        Ok(self.prepare()? && self.stage == Stage::Armed)
    }

    fn send(&mut self, position: &[f64], pd: Option<&[PdCommand]>) -> Result<(), Stop> {
        if pd.is_some() {
            return Err(Stop::new(StopReason::Refused, "these servos take only positions"));
        }
        let Some(basis) = self.basis.filter(|_| self.stage == Stage::Armed) else { return Ok(()) };
        let targets: PerJoint<i32> = position.iter().map(|&angle| to_microradians(angle)).collect();
        self.session.send_setpoint(basis, &targets)?;
        Ok(self.session.flush(self.transport, self.clock.now())?)
    }

    fn stop(&mut self, reason: StopReason) -> StopReport {
        let outcome = self.halt(if reason == StopReason::EmergencyStop { Command::Stop } else { Command::Pause });
        self.stage = Stage::Stopped;
        let mut events = Vec::new();
        if matches!(reason, StopReason::ControllerFault | StopReason::ControllerHeld)
            && self.session.request_events().is_ok()
        {
            self.wait_for(|session, _| session.events().is_some());
            events = self.session.explain_events().unwrap_or_default();
        }
        let names = self.job.robot.joints.iter().map(|joint| joint.name.clone());
        let (to_controller, from_controller) = (self.lost.frames, self.session.counters().lost_frames);
        let losses =
            PacketLoss { to_controller, from_controller, servo_replies: names.zip(self.lost.replies).collect() };
        StopReport { outcome, controller_events: events.split_off(events.len().saturating_sub(EVENTS_SHOWN)), losses }
    }
}

fn mismatch_finding(mismatch: &Mismatch) -> Finding {
    let (check, remedy) = match mismatch {
        Mismatch::Version { .. } | Mismatch::Schema { .. } => {
            ("firmware_version", "flash the image that was built with this saccade (see docs/boards.md)")
        }
        Mismatch::JointCount { .. } => ("joint_count", "use this robot's own file, or run `saccade provision`"),
        _ => ("provision", "if the robot file is right, run `saccade provision`"),
    };
    Finding::new(check, Level::Error, mismatch.to_string(), remedy)
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::new(StopReason::LinkLost, error.to_string())
    }
}

impl From<LinkError> for Stop {
    fn from(error: LinkError) -> Self {
        let reason = match error {
            LinkError::NoAnswer { .. } => StopReason::NoController,
            LinkError::Mismatch(_) => StopReason::Refused,
            LinkError::Restarted(_) => StopReason::ControllerReset,
            _ => StopReason::LinkLost,
        };
        Self::new(reason, error.to_string())
    }
}

impl From<CommandError> for Stop {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Link(error) => error.into(),
            other => Self::new(StopReason::Refused, other.to_string()),
        }
    }
}
