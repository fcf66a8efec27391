//! A [`RobotLink`] to a Unitree Go2, through the guardian process that holds its supervisor.

use std::time::Duration;

use saccade_contract::{Capabilities, Imu};
use saccade_protocol::{Clamped, ServoHealth, State};
use saccade_unitree::{Channel, Command, Fault, Limits, MAX_TORQUE, Mode, MotorTarget, SportMode, Telemetry, Wish};

use super::{Legs, PacketLoss, PdCommand, Posture, RobotLink, RobotState, StopOutcome, StopReport};
use crate::clock::TICK;
use crate::{Clock, Finding, Job, Level, Stop, StopReason};

/// Discovery takes under a second.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Before it is armed, a guardian or its robot may be silent for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// A run starts only with this much more charge than would end it, in percent.
const BATTERY_RESERVE: f64 = 5.0;
/// Another program's commands must stop within this long of the robot's own controller's stopping.
const REFUSAL_DELAY: Duration = Duration::from_millis(500);

/// Twelve motors under PD control, and an IMU.
pub struct Go2Link<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    channel: &'a mut dyn Channel,
    telemetry: Telemetry,
    /// When the guardian last reported, or else when it was started.
    heard: Duration,
    started: Duration,
    /// It is repeated, with when it was last sent. A policy's targets never are.
    wish: Option<(Wish, Duration)>,
    /// Since when a fault has kept it from arming.
    blocked: Option<Duration>,
    is_stopped: bool,
}

impl<'a> Go2Link<'a> {
    /// What the supervisor is to enforce for `job`.
    pub fn limits(job: &Job) -> Limits {
        let safety = job.robot.safety.unwrap_or_default();
        Limits {
            ranges: std::array::from_fn(|joint| job.binding.limits[joint].range.map(|end| end as f32)),
            max_torque: std::array::from_fn(|joint| job.binding.max_torque[joint].min(safety.max_torque) as f32),
            max_gains: [safety.max_stiffness as f32, safety.max_damping as f32],
            max_tilt: safety.max_tilt as f32,
            max_temperature: safety.max_temperature as f32,
            min_battery: safety.min_battery as f32,
            remote_timeout: safety.remote.then(|| Duration::from_secs_f64(safety.remote_timeout)),
        }
    }

    /// The `channel` leads to a supervisor that has the job's [`limits`](Self::limits).
    pub fn new(job: &'a Job, channel: &'a mut dyn Channel, clock: &'a dyn Clock) -> Self {
        let (telemetry, wish, blocked) = Default::default();
        Self {
            job,
            clock,
            channel,
            telemetry,
            heard: clock.now(),
            started: clock.now(),
            wish,
            blocked,
            is_stopped: false,
        }
    }

    fn is_armed(&self) -> bool {
        self.telemetry.mode != Mode::Listening
    }

    fn command(&mut self, wish: Wish) -> Result<(), Stop> {
        Ok(self.channel.send(&Command { basis: self.telemetry.captured.unwrap_or_default(), wish })?)
    }

    /// Sends a wish if it is new or due.
    fn keep_wishing(&mut self, wish: Wish) -> Result<(), Stop> {
        let now = self.clock.now();
        if self.is_stopped {
            return Err(Stop::new(StopReason::Refused, "this run has been stopped"));
        }
        if self.wish.is_none_or(|(last, sent)| last != wish || now - sent >= TICK) {
            self.wish = Some((wish, now));
            self.command(wish)?;
        }
        Ok(())
    }

    fn read(&self, state: &mut RobotState) {
        let Telemetry { mode, motors, fault, volts, battery, remote, .. } = self.telemetry;
        state.servos.resize(
            motors.len(),
            ServoHealth {
                answering: true,
                missed_polls: 0,
                faults: Default::default(),
                temperature: None,
                voltage: None,
                load: None,
            },
        );
        for (index, motor) in motors.iter().enumerate() {
            [state.position[index], state.velocity[index], state.target[index]] =
                [motor.position, motor.velocity, motor.target].map(f64::from);
            state.clamped[index] |= if motor.is_clamped { Clamped::POSITION } else { Clamped::default() };
            let health = &mut state.servos[index];
            (health.answering, health.temperature, health.voltage) =
                (true, Some(motor.temperature), Some((volts * 1e3) as u16));
            health.load = Some((100.0 * motor.torque / MAX_TORQUE[index % 3]) as i8);
        }
        state.supervisor = match mode {
            Mode::Passive if fault.is_some() => State::Fault,
            Mode::Listening | Mode::Passive => State::Disarmed,
            _ => State::Active,
        };
        let (orientation, angular_velocity) = (self.telemetry.orientation, self.telemetry.angular_velocity);
        state.imu =
            Some(Imu { orientation: orientation.map(f64::from), angular_velocity: angular_velocity.map(f64::from) });
        state.legs =
            Some(Legs { mode, foot_force: self.telemetry.foot_force.map(f64::from), battery: battery.into(), remote });
        state.captured = Some(self.heard);
    }

    /// Why the robot's own controller cannot be replaced, and what to do about it.
    fn handover_failure(&self) -> Option<(&'static str, &'static str)> {
        Some(match self.telemetry.sport_mode {
            SportMode::Silent => (
                "the robot's motion switcher does not answer, so sport mode may be running",
                "restart the robot, and update its firmware",
            ),
            SportMode::StillStanding => {
                ("the robot did not lie down, so sport mode was left running", "lay it down with its remote")
            }
            SportMode::Stuck => ("the robot did not release sport mode", "restart the robot"),
            _ => return None,
        })
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        let reason = match fault {
            Fault::StaleState | Fault::HostLost => StopReason::LinkLost,
            Fault::LateAction | Fault::NonFiniteAction => StopReason::PolicyFailed,
            Fault::StopKey => StopReason::EmergencyStop,
            _ => StopReason::Damped,
        };
        Self::new(reason, fault.to_string())
    }
}

impl RobotLink for Go2Link<'_> {
    fn capabilities(&self) -> Capabilities {
        Capabilities { imu: true, pd_control: true }
    }

    fn poll(&mut self, timeout: Duration, state: &mut RobotState) -> Result<bool, Stop> {
        let (received, last) = (self.channel.receive(timeout)?, self.telemetry.captured);
        let now = self.clock.now();
        if let Some(telemetry) = received {
            (self.telemetry, self.heard) = (telemetry, now);
        }
        let Telemetry { captured, fault, damaged_states, .. } = self.telemetry;
        if captured.is_none() && now - self.started > CONNECT_TIMEOUT {
            let link = &self.job.robot.link;
            let damaged = if damaged_states > 0 { ", apart from damaged ones" } else { "" };
            let place = format!("`{}` in domain {}", link.interface.as_deref().unwrap_or_default(), link.domain);
            return Err(Stop::new(StopReason::NoRobot, format!("no state came from a Go2 on {place}{damaged}")));
        }
        if captured.is_some() && now - self.heard > if self.is_armed() { self.job.expiry } else { IDLE_TIMEOUT } {
            return Err(Stop::new(StopReason::LinkLost, "the guardian process has stalled"));
        }
        if captured != last {
            self.read(state);
        }
        if let Some(fault) = fault.filter(|_| self.is_armed() && !self.is_stopped) {
            return Err(fault.into());
        }
        // Until it is armed a fault only blocks arming, which a dry run never asks for.
        if !self.is_armed() && state.captured.is_some_and(|then| now - then > IDLE_TIMEOUT) {
            return Err(Fault::StaleState.into());
        }
        if let Some((wish, _)) = self.wish {
            self.keep_wishing(wish)?;
        }
        Ok(captured != last)
    }

    fn identify(&mut self) -> bool {
        self.telemetry.sport_mode != SportMode::Unknown
    }

    fn findings(&self) -> Vec<Finding> {
        let (Telemetry { fault, battery, motors, sport_mode, .. }, safety) =
            (self.telemetry, self.job.robot.safety.unwrap_or_default());
        let hottest = motors.iter().map(|motor| motor.temperature).max().unwrap_or_default();
        let mut findings = vec![match fault {
            Some(Fault::RemoteLost) => {
                let remedy = "switch it on; to do without its stop key, set safety.remote = false in the robot file";
                Finding::new("remote", Level::Error, Fault::RemoteLost.to_string(), remedy)
            }
            Some(fault) => Finding::new(
                "controller",
                Level::Error,
                fault.to_string(),
                StopReason::Damped.remedy().unwrap_or_default(),
            ),
            None if safety.min_battery > 0.0 && f64::from(battery) < safety.min_battery + BATTERY_RESERVE => {
                Finding::new("battery", Level::Error, Fault::LowBattery(battery).to_string(), "charge it")
            }
            None => Finding::good(
                "controller",
                format!("the battery is at {battery}%, and the hottest motor at {hottest} °C"),
            ),
        }];
        findings.push(match (self.handover_failure(), sport_mode) {
            (Some((cause, remedy)), _) => Finding::new("sport_mode", Level::Error, cause, remedy),
            (None, SportMode::Released) => Finding::good("sport_mode", "sport mode is not running"),
            (None, _) => {
                Finding::good("sport_mode", "sport mode is running; a run lays the robot down, and releases it")
            }
        });
        let gains = (0..self.job.contract.joints.len()).filter_map(|joint| self.job.contract.pd_gains(joint));
        let [kp, kd] = gains.fold([0.0, 0.0], |[kp, kd], own| [own[0].max(kp), own[1].max(kd)]);
        if kp > safety.max_stiffness || kd > safety.max_damping {
            let message =
                format!("the policy's gains reach kp {kp} and kd {kd}, which is more than the robot file allows");
            findings.push(Finding::new("gains", Level::Error, message, "check its `stiffness` and `damping`"));
        }
        findings
    }

    fn round_trip(&self) -> Option<Duration> {
        None
    }

    fn prepare(&mut self) -> Result<bool, Stop> {
        Ok(self.telemetry.captured.is_some())
    }

    fn arm(&mut self) -> Result<bool, Stop> {
        let now = self.clock.now();
        self.blocked = self.telemetry.fault.map(|_| self.blocked.unwrap_or(now));
        if let Some(fault) =
            self.telemetry.fault.filter(|_| self.blocked.is_some_and(|since| now - since > REFUSAL_DELAY))
        {
            return Err(fault.into());
        }
        if let Some((cause, remedy)) = self.handover_failure() {
            return Err(Stop::new(StopReason::Refused, format!("{cause}; {remedy}")));
        }
        self.keep_wishing(Wish::Arm).map(|()| self.is_armed())
    }

    fn assume(&mut self, posture: Posture) -> Result<bool, Stop> {
        let (wish, mode) = match posture {
            Posture::Standing(pose) => (Wish::Stand(std::array::from_fn(|joint| pose[joint] as f32)), Mode::Standing),
            Posture::Lying => (Wish::LieDown, Mode::Passive),
        };
        self.keep_wishing(wish).map(|()| self.telemetry.mode == mode)
    }

    fn send(&mut self, position: &[f64], pd: Option<&[PdCommand]>) -> Result<(), Stop> {
        let pd = pd.ok_or_else(|| Stop::new(StopReason::Refused, "these motors need PD gains"))?;
        if !self.is_armed() || self.is_stopped {
            return Ok(());
        }
        let target = |joint: usize| {
            let PdCommand { velocity, kp, kd, torque } = pd[joint];
            let [q, dq, tau, kp, kd] = [position[joint], velocity, torque, kp, kd].map(|value| value as f32);
            MotorTarget { q, dq, tau, kp, kd }
        };
        self.wish = None;
        self.command(Wish::Policy(std::array::from_fn(target)))
    }

    fn stop(&mut self, _: StopReason) -> StopReport {
        (self.is_stopped, self.wish) = (true, None);
        let (deadline, mut state) = (self.clock.now() + self.job.expiry, RobotState::new(self.job.robot.joints.len()));
        let mut is_reachable = self.command(Wish::Damp).is_ok();
        while is_reachable && self.is_armed() && self.telemetry.fault.is_none() && self.clock.now() < deadline {
            is_reachable = self.poll(TICK, &mut state).is_ok();
        }
        let outcome = match self.telemetry.fault {
            _ if !self.is_armed() => StopOutcome::NeverArmed,
            None | Some(Fault::StaleState) => StopOutcome::Unconfirmed,
            Some(_) => StopOutcome::Damped,
        };
        let losses = PacketLoss { from_controller: self.telemetry.damaged_states, ..PacketLoss::default() };
        StopReport { outcome, controller_events: Vec::new(), losses }
    }
}
