//! Moves that another thread chooses, one at a time, under the same checks and stops as a policy's run.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::Duration;

use saccade_link::Transport;

use super::Runner;
use crate::{Actor, Callback, Clock, Controls, Devices, Job, Report, Stop, StopReason};

/// One move of a [`run_trajectory`]. Angles are in the robot's order, and are kept within its ranges.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Waypoint {
    /// Slowly, in a straight line. A step-by-step plan waits for confirmation first.
    Interpolated(Vec<f64>),
    /// As fast as the tour's speed limit allows, with the next leg this long after.
    Step(Vec<f64>, Duration),
}

/// What a [`run_trajectory`] tells whoever guides it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TrajectoryEvent {
    /// Each of the controller's reports, once the robot is armed.
    Reading {
        /// When the controller took it.
        captured: Duration,
        /// Measured angles.
        position: Vec<f64>,
        /// The targets that the controller was applying.
        target: Vec<f64>,
    },
    /// The last leg's setpoints have all been sent.
    WaypointDone,
}

/// What a [`run_trajectory`] works with. The first four are as in [`Devices`].
#[expect(missing_docs, reason = "they are described there")]
pub struct TrajectoryDevices<'a> {
    pub clock: &'a dyn Clock,
    pub transport: &'a mut dyn Transport,
    pub callback: &'a mut dyn Callback,
    pub controls: &'a Controls,
    /// The robot holds still while there is none, and the tour ends when this closes.
    pub waypoints: Receiver<Waypoint>,
    /// Closes when the tour ends, for whatever reason.
    pub events: Sender<TrajectoryEvent>,
}

/// Arms the robot of a [`Job::for_trajectory`], and makes each move that it is sent.
pub fn run_trajectory(job: &Job, guide: TrajectoryDevices) -> Report {
    let TrajectoryDevices { clock, transport, callback, controls, waypoints: legs, events: news } = guide;
    let devices = Devices { clock, transport, cameras: &[], actor: &mut NoPolicy, callback, controls };
    let mut runner = Runner::new(job, devices);
    let Err(stop) = runner.follow(&legs, news);
    runner.controller.news = None;
    runner.part(stop)
}

struct NoPolicy;

impl Actor for NoPolicy {
    fn act(&mut self, _: &[Vec<u8>], _: &[f32], _: &mut [f32]) -> Result<(), String> {
        Err("a tour has no policy".to_owned())
    }
}

impl Runner<'_> {
    fn follow(&mut self, legs: &Receiver<Waypoint>, news: Sender<TrajectoryEvent>) -> Result<Infallible, Stop> {
        self.get_ready(&[], false)?;
        self.controller.news = Some(news.clone());
        loop {
            let next = Cell::new(None);
            self.stream(|_, _| match legs.try_recv() {
                Err(TryRecvError::Empty) => false,
                leg => {
                    next.set(leg.ok());
                    true
                }
            })?;
            match next.take() {
                Some(Waypoint::Interpolated(to)) => {
                    self.glide_to(self.within_range(&to), self.job.plan.step_by_step)?
                }
                Some(Waypoint::Step(to, lasting)) => {
                    self.wait_for_person(self.job.plan.step_by_step)?;
                    self.goal = self.within_range(&to);
                    let controls = self.controls;
                    self.stream(|elapsed, _| elapsed >= lasting || controls.is_paused())?;
                }
                None => return Err(Stop::new(StopReason::Episodes, "the moves are done")),
            }
            // A guide that has left is noticed at the next leg.
            let _ = news.send(TrajectoryEvent::WaypointDone);
        }
    }

    /// A joint with no usable angle stays where it is.
    fn within_range(&self, angles: &[f64]) -> Vec<f64> {
        let joints = self.job.binding.limits.iter().zip(&self.goal).enumerate();
        let limited = joints.map(|(index, (joint, &now))| match angles.get(index) {
            Some(angle) if angle.is_finite() => angle.clamp(joint.range[0], joint.range[1]),
            _ => now,
        });
        limited.collect()
    }
}
