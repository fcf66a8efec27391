//! What can be learned of a robot without moving it, and what is wrong with it.

mod cameras;
mod limits;
mod placement;
mod servos;
mod settings;
mod timing;

use std::fmt;
use std::time::Duration;

use saccade_link::{Connection, LinkError, Mismatch, Transport};
use saccade_support::InputError;
use serde::Serialize;

use self::cameras::Watch;
use crate::controller::Controller;
use crate::runner::TICK;
use crate::{Actor, Clock, FrameSource, Job};

/// How long cameras and servos are watched.
const SURVEY_TIME: Duration = Duration::from_millis(500);
/// How much longer a controller gets to say what its servos are.
const PATIENCE: Duration = Duration::from_millis(500);

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Which check, as `docs/checking.md` lists them.
    pub check: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What was found.
    pub message: String,
    /// What to do about it, unless all is well.
    pub remedy: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All is well.
    Good,
    /// The policy may do badly.
    Warning,
    /// The robot will not be armed.
    Error,
}

impl Finding {
    /// A check that passed.
    pub fn good(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, level: Level::Good, message: message.into(), remedy: None }
    }

    /// A file or device that cannot be used at all.
    pub fn unusable(check: &'static str, error: &InputError) -> Self {
        Self::new(check, Level::Error, error.problem(), error.remedy())
    }

    pub(crate) fn new(
        check: &'static str,
        level: Level,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { check, level, message: message.into(), remedy: (level != Level::Good).then(|| remedy.into()) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let level = match self.level {
            Level::Good => "ok",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        write!(out, "{level}: {}", self.message)?;
        self.remedy.iter().try_for_each(|remedy| write!(out, "\n  remedy: {remedy}"))
    }
}

/// Makes the checks that [`crate::run`] makes before arming, on whichever parts are there. It sends no setpoint.
///
/// `cameras` has a place for each of [`Job::cameras`].
pub fn check<'a>(
    job: &'a Job,
    clock: &'a dyn Clock,
    transport: Option<&'a mut dyn Transport>,
    cameras: &[Option<&'a dyn FrameSource>],
    actor: Option<&mut dyn Actor>,
) -> Vec<Finding> {
    let mut survey = Survey::new(job, cameras.iter().copied(), clock);
    let mut controller = transport.map(|transport| Controller::new(job, clock, transport));
    let mut findings = Vec::new();
    while !survey.advance(controller.as_mut()) {
        match controller.as_mut().map(|controller| controller.poll(TICK)) {
            None => clock.sleep(TICK),
            Some(Ok(())) => {}
            Some(Err(stop)) => match controller.take().map(|lost| lost.session().check(clock.now())) {
                Some(Err(LinkError::Mismatch(mismatches))) => findings.extend(mismatches.iter().map(mismatch)),
                _ => {
                    let remedy = stop.reason.remedy().unwrap_or_default();
                    findings.push(Finding::new("controller", Level::Error, stop.cause, remedy));
                }
            },
        }
    }
    findings.extend(survey.findings(controller.as_ref(), actor));
    findings
}

fn mismatch(mismatch: &Mismatch) -> Finding {
    let (check, remedy) = match mismatch {
        Mismatch::Version { .. } | Mismatch::Schema { .. } => {
            ("firmware_version", "flash the image that was built with this saccade (see docs/boards.md)")
        }
        Mismatch::JointCount { .. } => ("joint_count", "use this robot's own file, or run `saccade provision`"),
        _ => ("provision", "if the robot file is right, run `saccade provision`"),
    };
    Finding::new(check, Level::Error, mismatch.to_string(), remedy)
}

/// Watches the cameras and the controller while its owner keeps the link served.
pub(crate) struct Survey<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    cameras: Vec<Watch<'a>>,
    started: Duration,
    connected: Option<Duration>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(
        job: &'a Job,
        cameras: impl Iterator<Item = Option<&'a dyn FrameSource>>,
        clock: &'a dyn Clock,
    ) -> Self {
        let cameras = cameras.enumerate().filter_map(|(index, source)| Some(Watch::new(job, index, source?))).collect();
        Self { job, clock, cameras, started: clock.now(), connected: None }
    }

    /// Call between polls until it gives true.
    pub(crate) fn advance(&mut self, controller: Option<&mut Controller>) -> bool {
        let now = self.clock.now();
        let Some(controller) = controller else { return now - self.started >= SURVEY_TIME };
        if controller.session().check(now) != Ok(Connection::Ready) {
            return false;
        }
        let watched = now - *self.connected.get_or_insert(now);
        let identified = servos::are_identified(self.job, controller.session());
        if !identified {
            controller.request_servos();
        }
        watched >= if identified { SURVEY_TIME } else { SURVEY_TIME + PATIENCE }
    }

    pub(crate) fn findings(&self, controller: Option<&Controller>, actor: Option<&mut dyn Actor>) -> Vec<Finding> {
        let Self { job, clock, .. } = *self;
        let unchecked = job.robot.to_check.iter().map(|what| {
            let remedy = "check it, and then take it out of `to_check` in the robot file";
            Finding::new("robot_file", Level::Error, format!("not checked yet: {what}"), remedy)
        });
        let mut findings: Vec<Finding> = unchecked.collect();
        findings.extend(limits::findings(job));
        findings.extend(controller.iter().flat_map(|controller| servos::findings(job, controller)));
        findings.extend(
            job.cameras().zip(&job.contract.cameras).filter_map(|(own, trained)| placement::finding(own, trained)),
        );
        let sights: Vec<_> = self.cameras.iter().filter_map(|camera| camera.look(clock, &mut findings)).collect();
        let round_trip = controller.and_then(|controller| controller.session().round_trip());
        let compute = actor.map(|actor| timing::measure_step(job, clock, actor, &sights, &mut findings));
        findings.extend(round_trip.map(|round_trip| timing::latency(job, round_trip, compute, &sights)));
        findings
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
