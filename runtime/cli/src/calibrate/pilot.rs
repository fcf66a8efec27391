//! Takes the robot from where it rests through a calibration's moves, and back.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::anyhow;
use saccade_calibrate::{Clearance, Sample};
use saccade_contract::{ControllerKind, Robot};
use saccade_control::{
    Callback, Clock, Controls, Devices, Event, Finding, Job, RunOptions, StopReason, SystemClock, TrajectoryEvent,
    Waypoint,
};
use saccade_support::InputError;

use crate::run::{self, keys, summary};
use crate::streams::Streams;
use crate::{Refused, console, port};

/// A joint counts as still while it stays within this many radians: two ticks.
const STILL: f64 = 0.0031;
const SETTLING_PATIENCE: f64 = 5.0;

#[derive(clap::Args)]
pub(super) struct Supervision {
    /// The robot's port, joints, servos and cameras. The result is saved in it
    #[arg(long, value_name = "ROBOT.toml")]
    pub(super) robot: PathBuf,
    /// Do not ask before the robot moves
    #[arg(long)]
    yes: bool,
}

/// The tour ended before its guide did, and its report says why.
#[derive(Debug, thiserror::Error)]
#[error("the robot stopped")]
struct Ended;

/// The guide's end of a tour.
pub(super) struct Pilot {
    legs: Sender<Waypoint>,
    news: Receiver<TrajectoryEvent>,
    clock: SystemClock,
    /// The newest.
    pub(super) sample: Sample,
    /// The last setpoint that was asked for.
    pub(super) goal: Vec<f64>,
    clearance: Clearance,
}

impl Pilot {
    /// Makes one move, and passes on each sample meanwhile.
    pub(super) fn go(
        &mut self,
        leg: Waypoint,
        mut each: impl FnMut(&Sample) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (Waypoint::Interpolated(to) | Waypoint::Step(to, _)) = &leg;
        self.goal.clone_from(to);
        self.legs.send(leg).map_err(|_| Ended)?;
        while self.listen()? {
            each(&self.sample)?;
        }
        Ok(())
    }

    /// Waits until no joint has moved for this many seconds.
    pub(super) fn settle(&mut self, seconds: f64) -> anyhow::Result<()> {
        let (began, mut since) = (self.clock.now().as_secs_f64(), self.sample.clone());
        while self.sample.time < began.max(since.time) + seconds {
            self.listen()?;
            if self.sample.position.iter().zip(&since.position).any(|(now, then)| (now - then).abs() > STILL) {
                since = self.sample.clone();
            }
            if self.sample.time > began + SETTLING_PATIENCE {
                return Err(
                    Refused("the robot does not come to rest; check that its base is clamped".to_owned()).into()
                );
            }
        }
        Ok(())
    }

    /// False at the end of a leg.
    fn listen(&mut self) -> Result<bool, Ended> {
        let TrajectoryEvent::Reading { captured, position, target } = self.news.recv().map_err(|_| Ended)? else {
            return Ok(false);
        };
        self.sample = Sample { time: captured.as_secs_f64(), position, target };
        Ok(true)
    }

    fn travel(&mut self, to: &[f64]) -> anyhow::Result<()> {
        let way = self.clearance.way(&self.goal, to).ok_or_else(|| {
            let cause = "has no clear way between its rest and the middle of its joints' ranges";
            InputError::new("the robot", cause, "fold it into its usual rest, and keep fixed cameras out of its reach")
        })?;
        way.into_iter().try_for_each(|pose| self.go(Waypoint::Interpolated(pose), |_| Ok(())))
    }

    /// A robot relaxes after a tour, so even one whose work has failed goes back to where it rested.
    fn round_trip<T>(mut self, work: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.listen()?;
        self.goal = self.sample.target.clone();
        let rest = self.goal.clone();
        self.travel(&self.clearance.middle())?;
        let outcome = work(&mut self);
        let returned =
            self.travel(&self.clearance.middle()).and_then(|()| self.travel(&rest)).and_then(|()| self.settle(0.3));
        match returned {
            Err(error) if error.is::<Ended>() => return Err(error),
            Err(error) => console::note(format_args!("warning: the robot stays where it is. {error}")),
            Ok(()) => {}
        }
        outcome
    }
}

/// Passes the loop's words to a thread that may wait for the terminal.
struct Narrator(Sender<String>);

impl Narrator {
    fn say(&self, message: impl Into<String>) {
        let _ = self.0.send(message.into());
    }
}

impl Callback for Narrator {
    fn event(&mut self, _: Duration, event: Event) {
        match event {
            Event::AwaitingConfirmation => self.say("press Enter for the next move"),
            Event::Paused => self.say("paused; space goes on"),
            _ => {}
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.say(finding.to_string());
    }
}

/// A tour that is about to begin.
pub(super) struct Outing<'a> {
    pub(super) supervision: &'a Supervision,
    pub(super) robot: Robot,
    /// What the robot is about to do, and what its owner should see to first.
    pub(super) notice: &'a str,
    pub(super) step_by_step: bool,
    pub(super) streams: &'a Streams,
    pub(super) clock: SystemClock,
}

impl Outing<'_> {
    /// Asks, arms, and runs `work` with the robot in the middle of its ranges. `work` has a thread of its own, so it may
    /// take its time.
    pub(super) fn run<T: Send>(self, work: impl FnOnce(&mut Pilot) -> anyhow::Result<T> + Send) -> anyhow::Result<T> {
        let (Self { supervision, robot, clock, .. }, mut plan) = (&self, RunOptions::default());
        plan.step_by_step = self.step_by_step;
        let job = Job::for_trajectory(robot.clone(), plan, supervision.robot.display())?;
        let port = port::open(robot, &supervision.robot)?;
        if robot.link.controller == ControllerKind::None {
            console::note(run::NO_BOARD);
        }
        console::note(self.notice);
        if !supervision.yes {
            console::prompt(
                "It knows nothing of what else is on the desk. Keep a hand near the power. Type yes to start:",
            );
            console::confirm("the calibration", "nothing moved")?;
        }
        let controls = Arc::new(Controls::default());
        let keyboard = keys::Keyboard::listen(&controls, self.step_by_step)?;
        if keyboard.is_terminal() {
            console::note(keys::help(&controls));
        }

        let ((legs_in, legs), (news, news_out), (say, words)) = (mpsc::channel(), mpsc::channel(), mpsc::channel());
        let sample = Sample { time: 0.0, position: Vec::new(), target: Vec::new() };
        let clearance = Clearance::new(robot);
        let pilot = Pilot { legs: legs_in, news: news_out, clock: *clock, sample, goal: Vec::new(), clearance };
        let drive = || -> anyhow::Result<_> {
            let mut narrator = Narrator(say);
            let (mut connection, _) = run::connect_real_time(port, robot)?;
            let link = &mut connection.link(&job, clock)?;
            let devices = Devices { clock, link, callback: &mut narrator, controls: &controls };
            let report = saccade_control::run_trajectory(&job, devices, legs, news);
            summary::stop_messages(&report, robot.link.controller).into_iter().for_each(|line| narrator.say(line));
            connection.close(|line| narrator.say(line));
            Ok(report.stop)
        };
        let (stop, outcome) = thread::scope(|scope| {
            scope.spawn(|| words.into_iter().for_each(console::note));
            let guide = scope.spawn(|| pilot.round_trip(work));
            let stop = self.streams.serve(&run::stop_signals(robot), || controls.interrupt(), drive);
            (stop, guide.join().unwrap_or_else(|_| Err(anyhow!("the calibration crashed"))))
        });
        match stop?? {
            stop if stop.reason == StopReason::Episodes => outcome,
            stop => Err(Refused(format!("{}, so {} is unchanged", stop.cause, supervision.robot.display())).into()),
        }
    }
}
