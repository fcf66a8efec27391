//! Moves that another thread chooses, one at a time, under the same checks and stops as a policy's run.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::Duration;

use saccade_link::Transport;

use super::Runner;
use crate::{Actor, Clock, Controls, Devices, Job, Observer, Report, Stop, StopReason};

/// One move of a [`tour`]. Angles are in the robot's order, and are kept within its ranges.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Leg {
    /// Slowly, in a straight line. A step-by-step plan waits for confirmation first.
    Glide(Vec<f64>),
    /// As fast as the tour's speed limit allows, with the next leg this long after.
    Step(Vec<f64>, Duration),
}

/// What a [`tour`] tells whoever guides it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum News {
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
    LegDone,
}

/// What a [`tour`] works with. The first four are as in [`Devices`].
#[expect(missing_docs, reason = "they are described there")]
pub struct Guide<'a> {
    pub clock: &'a dyn Clock,
    pub transport: &'a mut dyn Transport,
    pub observer: &'a mut dyn Observer,
    pub controls: &'a Controls,
    /// The robot holds still while there is none, and the tour ends when this closes.
    pub legs: Receiver<Leg>,
    /// Closes when the tour ends, for whatever reason.
    pub news: Sender<News>,
}

/// Arms the robot of a [`Job::for_tour`], and makes each move that it is sent.
pub fn tour(job: &Job, guide: Guide) -> Report {
    let Guide { clock, transport, observer, controls, legs, news } = guide;
    let devices = Devices { clock, transport, cameras: &[], actor: &mut NoPolicy, observer, controls };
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
    fn follow(&mut self, legs: &Receiver<Leg>, news: Sender<News>) -> Result<Infallible, Stop> {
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
                Some(Leg::Glide(to)) => self.glide_to(self.within_range(&to), self.job.plan.step_by_step)?,
                Some(Leg::Step(to, lasting)) => {
                    self.wait_for_person(self.job.plan.step_by_step)?;
                    self.goal = self.within_range(&to);
                    let controls = self.controls;
                    self.stream(|elapsed, _| elapsed >= lasting || controls.is_paused())?;
                }
                None => return Err(Stop::new(StopReason::Episodes, "the moves are done")),
            }
            // A guide that has left is noticed at the next leg.
            let _ = news.send(News::LegDone);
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
