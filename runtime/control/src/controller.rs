//! The robot's microcontroller as the loop sees it: radians in and out, and every failure a [`Stop`].

use std::io;
use std::sync::mpsc::Sender;
use std::time::Duration;

use saccade_contract::{from_microradians, to_microradians};
use saccade_link::{Command, CommandError, Connection, LinkError, Session, Stamped, Transport};
use saccade_protocol::{Clamped, FULL_TORQUE, McuTime, PerJoint, State};

use crate::losses::Tally;
use crate::{Clock, Job, PacketLoss, Stop, StopOutcome, StopReason, TrajectoryEvent};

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
}

pub(crate) struct Controller<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    transport: &'a mut dyn Transport,
    session: Session,
    stage: Stage,
    started: Duration,
    tally: Tally,
    /// The time of the telemetry that the fields below came from.
    basis: McuTime,
    pub(crate) state: State,
    pub(crate) position: Vec<f64>,
    pub(crate) target: Vec<f64>,
    pub(crate) velocity: Vec<f64>,
    /// Gathered from every poll until its user clears it.
    pub(crate) clamped: Vec<Clamped>,
    /// Is told of each new telemetry.
    pub(crate) news: Option<Sender<TrajectoryEvent>>,
}

impl<'a> Controller<'a> {
    pub(crate) fn new(job: &'a Job, clock: &'a dyn Clock, transport: &'a mut dyn Transport) -> Self {
        let (started, joints) = (clock.now(), job.robot.joints.len());
        Self {
            job,
            clock,
            transport,
            session: Session::new(job.link.clone(), started),
            stage: Stage::Connecting,
            started,
            tally: Tally::default(),
            basis: McuTime::default(),
            state: State::Disarmed,
            position: vec![0.0; joints],
            target: vec![0.0; joints],
            velocity: vec![0.0; joints],
            clamped: vec![Clamped::default(); joints],
            news: None,
        }
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn request_servos(&mut self) {
        self.session.request_servos();
    }

    /// Waits up to `timeout` for news. Once armed, any state but Active is an error.
    pub(crate) fn poll(&mut self, timeout: Duration) -> Result<(), Stop> {
        self.exchange(timeout)?;
        self.session.health().into_iter().for_each(|health| self.tally.add(health));
        self.session.check(self.clock.now())?;
        if let Some(Stamped { captured, value: telemetry }) = self.session.telemetry() {
            let is_new = telemetry.time != self.basis;
            (self.basis, self.state) = (telemetry.time, telemetry.status.state);
            for (index, joint) in telemetry.joints.iter().enumerate().take(self.position.len()) {
                [self.position[index], self.target[index]] = [joint.position, joint.target].map(from_microradians);
                self.velocity[index] = f64::from(joint.velocity) / 1e3;
                self.clamped[index] |= joint.clamped;
            }
            if let Some(news) = self.news.as_ref().filter(|_| is_new) {
                let _ = news.send(TrajectoryEvent::Reading {
                    captured,
                    position: self.position.clone(),
                    target: self.target.clone(),
                });
            }
        }
        if self.stage == Stage::Armed && self.state != State::Active {
            let reason = if self.state.is_latched() { StopReason::ControllerFault } else { StopReason::ControllerHeld };
            return Err(Stop::new(reason, self.session.explain_status()));
        }
        Ok(())
    }

    /// Call between polls until it gives true: the controller matches the robot file, and can be asked to arm.
    pub(crate) fn prepare(&mut self) -> Result<bool, Stop> {
        let now = self.clock.now();
        if self.session.check(now)? == Connection::Connecting {
            return Ok(false);
        }
        match self.state {
            _ if self.job.plan.dry_run => return Ok(true),
            State::Disarmed | State::Hold => {}
            State::Relax if now - self.started < RELAX_TIMEOUT => return Ok(false),
            // A latch is for a person to release, so it is never cleared from here.
            state if state.is_latched() => {
                return Err(Stop::new(StopReason::ControllerFault, self.session.explain_status()));
            }
            _ => return Err(Stop::new(StopReason::Refused, self.session.explain_status())),
        }
        let mut limits = self.session.hard_limits().unwrap_or_default();
        let binding = &self.job.binding;
        for ((limits, joint), share) in limits.iter_mut().zip(&binding.limits).zip(&binding.max_torque) {
            limits.max_torque = limits.max_torque.min((share * f64::from(FULL_TORQUE)).round() as u16);
            limits.motion = joint.limits();
            limits.motion.max_speed = (f64::from(limits.motion.max_speed) * self.job.plan.speed).ceil() as u32;
        }
        self.session.tighten(&limits)?;
        self.stage = Stage::Prepared;
        Ok(true)
    }

    /// Call between polls until it gives true: the controller is following setpoints, from where the robot stands.
    pub(crate) fn arm(&mut self) -> Result<bool, Stop> {
        let now = self.clock.now();
        if self.stage == Stage::Prepared {
            // It is still holding if the last run ended moments ago.
            self.session.command(now, if self.state == State::Hold { Command::Resume } else { Command::Arm })?;
            self.stage = Stage::Arming;
        }
        if self.session.outcome(now).transpose()?.is_some() {
            self.stage = Stage::Armed;
        }
        self.send_present_pose()?;
        Ok(self.stage == Stage::Armed)
    }

    pub(crate) fn send_present_pose(&mut self) -> Result<(), Stop> {
        if self.stage != Stage::Connecting {
            self.session.send_present_pose()?;
        }
        Ok(self.session.flush(self.transport, self.clock.now())?)
    }

    /// Writes a setpoint that was computed from the readings of the last poll, unless this is a dry run.
    pub(crate) fn send(&mut self, goal: &[f64]) -> Result<(), Stop> {
        if self.stage != Stage::Armed {
            return Ok(());
        }
        let targets: PerJoint<i32> = goal.iter().map(|&angle| to_microradians(angle)).collect();
        self.session.send_setpoint(self.basis, &targets)?;
        Ok(self.session.flush(self.transport, self.clock.now())?)
    }

    /// Asks the controller to hold, or to latch a stop. It waits for an answer no longer than the last setpoint lasts.
    pub(crate) fn part(&mut self, reason: StopReason) -> StopOutcome {
        let command = if reason == StopReason::EmergencyStop { Command::Stop } else { Command::Pause };
        if command == Command::Pause && matches!(self.stage, Stage::Connecting | Stage::Prepared) {
            return StopOutcome::NeverArmed;
        }
        let give_up = self.clock.now() + self.job.expiry();
        match self.session.command(self.clock.now(), command) {
            Ok(()) => {}
            Err(CommandError::Link(LinkError::Restarted(_))) => return StopOutcome::Stopped,
            Err(_) => return StopOutcome::Unconfirmed,
        }
        while self.session.outcome(self.clock.now()) != Some(Ok(())) {
            let left = give_up.saturating_sub(self.clock.now());
            if self.exchange(left).is_err() || left.is_zero() {
                return StopOutcome::Unconfirmed;
            }
        }
        match self.session.status() {
            Some(status) if status.state == State::Hold => StopOutcome::Holding,
            Some(status) if self.stage != Stage::Armed && !status.powered => StopOutcome::NeverArmed,
            _ => StopOutcome::Stopped,
        }
    }

    /// What led up to a stop that was the controller's own doing. It waits for them no longer than a setpoint lasts.
    pub(crate) fn events_behind(&mut self, reason: StopReason) -> Vec<String> {
        let its_doing = matches!(reason, StopReason::ControllerFault | StopReason::ControllerHeld);
        if !its_doing || self.session.request_events().is_err() {
            return Vec::new();
        }
        let give_up = self.clock.now() + self.job.expiry();
        while self.session.events().is_none() {
            let left = give_up.saturating_sub(self.clock.now());
            if self.exchange(left).is_err() || left.is_zero() {
                break;
            }
        }
        let mut events = self.session.explain_events().unwrap_or_default();
        events.split_off(events.len().saturating_sub(EVENTS_SHOWN))
    }

    pub(crate) fn losses(&self) -> PacketLoss {
        self.tally.losses(self.session.counters(), &self.job.robot.joints)
    }

    fn exchange(&mut self, timeout: Duration) -> io::Result<()> {
        self.session.exchange(self.transport, timeout, || self.clock.now())
    }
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
