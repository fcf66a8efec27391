//! Follows waypoints that another thread sends, under the same checks and stops as a policy's run.

use std::convert::Infallible;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::Duration;

use super::{Devices, Runner};
use crate::{Job, Report, Stop, StopReason};

/// A joint position to move to, in the robot's order. It is clamped to the joints' ranges.
#[derive(Clone, Debug, PartialEq)]
pub enum Waypoint {
    /// Slowly, along a straight line in joint space.
    Interpolated(Vec<f64>),
    /// As a step input, under the trajectory's speed limit, and held for this long.
    Step(Vec<f64>, Duration),
}

/// What [`run_trajectory`] sends back.
#[derive(Clone, Debug, PartialEq)]
pub enum TrajectoryEvent {
    /// Each reading, once the robot is armed. The fields are those of [`crate::RobotState`].
    #[expect(missing_docs, reason = "they are described there")]
    Reading { captured: Duration, position: Vec<f64>, target: Vec<f64> },
    /// The last waypoint's setpoints have all been sent.
    WaypointDone,
}

/// Arms the robot of a [`Job::for_trajectory`], and moves it to each of `waypoints` until that channel closes. It
/// holds still while the channel is empty.
pub fn run_trajectory(
    job: &Job,
    devices: Devices,
    waypoints: Receiver<Waypoint>,
    events: Sender<TrajectoryEvent>,
) -> Report {
    let mut runner = Runner::new(job, devices, &[]);
    let Err(stop) = runner.follow(&waypoints, events);
    runner.finish(stop)
}

impl Runner<'_> {
    fn follow(&mut self, waypoints: &Receiver<Waypoint>, events: Sender<TrajectoryEvent>) -> Result<Infallible, Stop> {
        let (controls, step_by_step) = (self.controls, self.job.options.step_by_step);
        self.preflight(None)?;
        self.arm()?;
        self.subscriber = Some(events.clone());
        loop {
            let mut next = Err(TryRecvError::Empty);
            self.stream(|_, _| {
                next = waypoints.try_recv();
                next != Err(TryRecvError::Empty)
            })?;
            match next.map_err(|_| Stop::new(StopReason::Episodes, "the moves are done"))? {
                Waypoint::Interpolated(to) => self.move_to(self.within_range(&to), step_by_step)?,
                Waypoint::Step(to, duration) => {
                    self.wait_for_operator(step_by_step)?;
                    self.goal = self.within_range(&to);
                    self.stream(|elapsed, _| elapsed >= duration || controls.is_paused())?;
                }
            }
            // A client that has gone is noticed at the next waypoint.
            let _ = events.send(TrajectoryEvent::WaypointDone);
        }
    }

    pub(super) fn publish_reading(&self) {
        if let Some((subscriber, captured)) = self.subscriber.as_ref().zip(self.robot.captured) {
            let (position, target) = (self.robot.position.clone(), self.robot.target.clone());
            let _ = subscriber.send(TrajectoryEvent::Reading { captured, position, target });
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
