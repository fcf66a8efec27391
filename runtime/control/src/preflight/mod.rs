//! Checks of a robot, its cameras and its policy that need no motion.

mod cameras;
mod timing;
mod training;

use std::time::Duration;

use self::cameras::CameraCheck;
use crate::clock::TICK;
use crate::{Actor, Clock, Finding, FrameSource, Job, Level, RobotLink, RobotState, Stop, StopReason};

/// How long cameras and servos are monitored.
const DURATION: Duration = Duration::from_millis(500);
/// How much longer a link gets to identify its hardware: servos, and a Go2's own controller.
const IDENTIFY_TIMEOUT: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(4)];

/// Makes the checks that [`crate::run`] makes before arming, on whichever devices are there. It sends no setpoint.
///
/// `cameras` has an entry for each of [`Job::cameras`].
pub fn check<'a>(
    job: &'a Job,
    clock: &'a dyn Clock,
    link: Option<&mut dyn RobotLink>,
    cameras: &[Option<&'a dyn FrameSource>],
    actor: Option<&mut dyn Actor>,
) -> Vec<Finding> {
    let mut preflight = Preflight::new(job, cameras, clock);
    let mut findings = Vec::new();
    if let Some(link) = link {
        let mut state = RobotState::new(job.robot.joints.len());
        let Stop { reason, cause } = loop {
            if state.captured.is_some() && preflight.advance(link) {
                return preflight.findings(Some((link, &state)), actor);
            }
            if let Err(stop) = link.poll(TICK, &mut state) {
                break stop;
            }
        };
        findings = match reason {
            StopReason::Refused => link.findings(),
            _ => vec![Finding::new("controller", Level::Error, cause, reason.remedy().unwrap_or_default())],
        };
    }
    clock.sleep((preflight.started + DURATION).saturating_sub(clock.now()));
    [findings, preflight.findings(None, actor)].concat()
}

/// Monitors the cameras and the robot while its owner polls the link.
pub(crate) struct Preflight<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    cameras: Vec<CameraCheck<'a>>,
    started: Duration,
    connected: Option<Duration>,
}

impl<'a> Preflight<'a> {
    pub(crate) fn new(job: &'a Job, cameras: &[Option<&'a dyn FrameSource>], clock: &'a dyn Clock) -> Self {
        let cameras = (0..).zip(cameras).filter_map(|(index, &source)| Some(CameraCheck::new(job, index, source?)));
        Self { job, clock, cameras: cameras.collect(), started: clock.now(), connected: None }
    }

    /// Call between polls of a connected link, until it returns true.
    pub(crate) fn advance(&mut self, link: &mut dyn RobotLink) -> bool {
        let (now, timeout) = (self.clock.now(), IDENTIFY_TIMEOUT[usize::from(self.job.robot.has_legs())]);
        now - *self.connected.get_or_insert(now) >= if link.identify() { DURATION } else { DURATION + timeout }
    }

    pub(crate) fn findings(
        self,
        robot: Option<(&dyn RobotLink, &RobotState)>,
        actor: Option<&mut dyn Actor>,
    ) -> Vec<Finding> {
        let Self { job, clock, cameras, .. } = self;
        let (link, angles) = robot.map(|(link, state)| (link, &state.position[..])).unzip();
        let unchecked = job.robot.to_check.iter().map(|what| {
            let remedy = "check it, and then take it out of `to_check` in the robot file";
            Finding::new("robot_file", Level::Error, format!("not checked yet: {what}"), remedy)
        });
        let mut findings: Vec<Finding> = unchecked.chain(training::limits(job)).collect();
        findings.extend(link.into_iter().flat_map(RobotLink::findings));
        let placements = job.cameras().zip(&job.contract.cameras);
        findings.extend(placements.filter_map(|(own, trained)| training::camera_pose(own, trained)));
        let timings: Vec<_> =
            cameras.into_iter().filter_map(|camera| camera.finish(clock, angles, &mut findings)).collect();
        let (compute, speed) = actor.map(|actor| timing::measure_step(job, clock, actor, &timings)).unzip();
        findings.extend(speed);
        let round_trip = link.and_then(RobotLink::round_trip);
        findings.extend(round_trip.map(|round_trip| timing::latency(job, round_trip, compute, &timings)));
        findings
    }
}
