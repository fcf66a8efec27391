//! Moves the robot from its rest pose through a calibration's trajectory, and back.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, bail};
use saccade_calibrate::{CollisionChecker, Sample};
use saccade_contract::{ControllerKind, Robot};
use saccade_control::{
    Callback, Clock, Controls, Devices, Event, Finding, Job, RunOptions, StopReason, SystemClock, TrajectoryEvent,
    Waypoint,
};
use saccade_support::{InputError, console};

use crate::run::{self, keys, summary};
use crate::streams::Streams;
use crate::{Refused, port};

/// A joint counts as still while it stays within this many radians: two ticks.
const STILL: f64 = 0.0031;
const SETTLE_TIMEOUT: f64 = 5.0;

#[derive(clap::Args)]
pub(crate) struct MotionArgs {
    /// The robot's port, joints, servos and cameras. The result is saved in it
    #[arg(long, value_name = "ROBOT.toml")]
    pub(super) robot: PathBuf,
    /// Do not ask before the robot moves
    #[arg(long)]
    yes: bool,
}

/// The control loop ended before its client did. Its report says why.
#[derive(Debug, thiserror::Error)]
#[error("the robot stopped")]
struct Stopped;

/// Sends waypoints to the control loop, and receives its joint readings.
pub(super) struct TrajectoryClient {
    waypoints: Sender<Waypoint>,
    events: Receiver<TrajectoryEvent>,
    clock: SystemClock,
    /// The newest reading.
    pub(super) sample: Sample,
    /// The last setpoint that was asked for.
    pub(super) goal: Vec<f64>,
    checker: CollisionChecker,
}

impl TrajectoryClient {
    /// Executes one waypoint, calling `each` with every sample on the way.
    pub(super) fn execute(
        &mut self,
        waypoint: Waypoint,
        mut each: impl FnMut(&Sample) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (Waypoint::Interpolated(to) | Waypoint::Step(to, _)) = &waypoint;
        self.goal.clone_from(to);
        self.waypoints.send(waypoint).map_err(|_| Stopped)?;
        while self.receive()? {
            each(&self.sample)?;
        }
        Ok(())
    }

    /// Waits until no joint has moved for this many seconds.
    pub(super) fn settle(&mut self, seconds: f64) -> anyhow::Result<()> {
        let (began, mut since) = (self.clock.now().as_secs_f64(), self.sample.clone());
        while self.sample.time < began.max(since.time) + seconds {
            self.receive()?;
            if self.sample.position.iter().zip(&since.position).any(|(now, then)| (now - then).abs() > STILL) {
                since = self.sample.clone();
            }
            if self.sample.time > began + SETTLE_TIMEOUT {
                bail!(Refused("the robot does not come to rest; check that its base is clamped".to_owned()));
            }
        }
        Ok(())
    }

    /// Receives one event. False when the waypoint is done.
    fn receive(&mut self) -> Result<bool, Stopped> {
        let TrajectoryEvent::Reading { captured, position, target } = self.events.recv().map_err(|_| Stopped)? else {
            return Ok(false);
        };
        self.sample = Sample { time: captured.as_secs_f64(), position, target };
        Ok(true)
    }

    fn move_to(&mut self, to: &[f64]) -> anyhow::Result<()> {
        let path = self.checker.plan_path(&self.goal, to).ok_or_else(|| {
            let cause = "has no collision-free path between its rest pose and the middle of its joints' ranges";
            InputError::new("the robot", cause, "fold it into its rest pose, and keep fixed cameras out of its reach")
        })?;
        path.into_iter().try_for_each(|pose| self.execute(Waypoint::Interpolated(pose), |_| Ok(())))
    }

    /// Torque goes off afterwards, so the robot returns to its rest pose even if `work` fails.
    fn round_trip<T>(mut self, work: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.receive()?;
        self.goal = self.sample.target.clone();
        let rest = self.goal.clone();
        self.move_to(&self.checker.mid_pose())?;
        let outcome = work(&mut self);
        let returned =
            self.move_to(&self.checker.mid_pose()).and_then(|()| self.move_to(&rest)).and_then(|()| self.settle(0.3));
        match returned {
            Err(error) if error.is::<Stopped>() => return Err(error),
            Err(error) => console::note(format_args!("warning: the robot stays where it is. {error}")),
            Ok(()) => {}
        }
        outcome
    }
}

/// Forwards the control loop's messages to a thread that may block on the terminal.
struct ProgressPrinter(Sender<String>);

impl ProgressPrinter {
    fn print(&self, message: impl Into<String>) {
        let _ = self.0.send(message.into());
    }
}

impl Callback for ProgressPrinter {
    fn event(&mut self, _: Duration, event: Event) {
        match event {
            Event::AwaitingConfirmation => self.print("press Enter for the next move"),
            Event::Paused => self.print("paused; space goes on"),
            _ => {}
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.print(finding.to_string());
    }
}

impl MotionArgs {
    /// Shows `notice`, which says what the robot is about to do, asks for confirmation, arms, and runs `work` from
    /// the mid pose. `work` has its own thread, so it may block.
    pub(super) fn run<T: Send>(
        &self,
        robot: &Robot,
        notice: &str,
        step_by_step: bool,
        streams: &Streams,
        work: impl FnOnce(&mut TrajectoryClient) -> anyhow::Result<T> + Send,
    ) -> anyhow::Result<T> {
        let (options, clock) = (RunOptions { step_by_step, ..RunOptions::default() }, &streams.clock);
        let job = Job::for_trajectory(robot.clone(), options, self.robot.display())?;
        let port = port::Endpoint::Serial(port::open(robot, &self.robot)?);
        if robot.link.controller == ControllerKind::None {
            console::note(run::NO_BOARD);
        }
        console::note(notice);
        if !self.yes {
            let request =
                "It knows nothing of what else is on the desk. Keep a hand near the power. Type yes to start:";
            console::confirm(request, "the calibration", "nothing moved")?;
        }
        let controls = Arc::new(Controls::default());
        let keyboard = keys::Keyboard::listen(&controls, step_by_step)?;
        if keyboard.is_terminal() {
            console::note(keys::help(&controls));
        }

        let ((waypoints, waypoint_queue), (event_queue, events)) = (mpsc::channel(), mpsc::channel());
        let (print, messages) = mpsc::channel();
        let (sample, checker) = (Sample::default(), CollisionChecker::new(robot));
        let client = TrajectoryClient { waypoints, events, clock: *clock, sample, goal: Vec::new(), checker };
        let drive = || -> anyhow::Result<_> {
            let mut printer = ProgressPrinter(print);
            let (mut connection, _) = run::connect_real_time(port, &job)?;
            let report = {
                let link = &mut *connection.link(&job, clock)?;
                let devices = Devices { clock, link, callback: &mut printer, controls: &controls };
                saccade_control::run_trajectory(&job, devices, waypoint_queue, event_queue)
            };
            summary::stop_messages(&report, robot.link.controller).into_iter().for_each(|line| printer.print(line));
            connection.close(|line| printer.print(line));
            Ok(report.stop)
        };
        let (stop, outcome) = thread::scope(|scope| {
            scope.spawn(|| messages.into_iter().for_each(console::note));
            let worker = scope.spawn(|| client.round_trip(work));
            let stop = streams.serve(&run::stop_signals(robot), || controls.interrupt(), drive);
            (stop, worker.join().unwrap_or_else(|_| Err(anyhow!("the calibration crashed"))))
        });
        match stop?? {
            stop if stop.reason == StopReason::Episodes => outcome,
            stop => Err(Refused(format!("{}, so {} is unchanged", stop.cause, self.robot.display())).into()),
        }
    }
}
