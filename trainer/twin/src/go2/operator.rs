//! Someone with the remote, who drives the robot along x through an episode and scores it.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, Pose};

/// On a flat floor the forward speed is drawn from this range, anew at this interval.
const SPEEDS: std::ops::Range<f64> = 0.3..1.0;
const INTERVAL: Duration = Duration::from_secs(5);
const SPEED_ON_STAIRS: f64 = 0.7;
/// In metres a second, on average.
const MAX_SPEED_ERROR: f64 = 0.2;
/// The robot has crossed once its middle is this many metres beyond the course, and it is let go at twice that.
const CLEAR_BY: f64 = 0.4;

pub(super) struct Operator {
    /// The greatest command each way, which a stick gives at its end: forward, and turning left and right.
    full_scale: [f64; 3],
    course_end: Option<f64>,
    seed: u64,
    /// While an episode runs, when it began.
    began: Option<Duration>,
    /// Forward and turning.
    command: [f64; 2],
    /// The sum of the speed's errors, and their number.
    errors: (f64, u32),
    farthest: f64,
}

impl Operator {
    pub(super) fn new(contract: &Contract, course_end: Option<f64>) -> Self {
        let range = |name: &str| contract.commands.iter().find(|it| it.name == name).map_or([-1.0, 1.0], |it| it.range);
        let (seed, began, command, errors, farthest) = Default::default();
        let full_scale = [range("forward")[1], range("turning")[1], -range("turning")[0]].map(|most| most.max(1e-3));
        Self { full_scale, course_end, seed, began, command, errors, farthest }
    }

    pub(super) fn begin(&mut self, now: Duration, seed: u64) {
        (self.seed, self.began, self.errors, self.farthest) = (seed, Some(now), (0.0, 0), 0.0);
    }

    pub(super) fn end(&mut self) {
        (self.began, self.command) = (None, [0.0; 2]);
    }

    /// `velocity` is in the base's frame.
    pub(super) fn watch(&mut self, now: Duration, base: &Pose, velocity: [f64; 3]) {
        let Some(began) = self.began else { return };
        let ([x, y, _], [ahead_x, ahead_y, _]) =
            (base.position, Pose { position: [0.0; 3], ..*base }.apply([1.0, 0.0, 0.0]));
        let interval = (now - began).div_duration_f64(INTERVAL) as u64;
        let forward = match self.course_end {
            None => Pcg32::seed_from_u64(self.seed ^ interval << 48).random_range(SPEEDS),
            Some(end) if self.farthest < end + 2.0 * CLEAR_BY => SPEED_ON_STAIRS,
            Some(_) => 0.0,
        };
        let turning =
            if forward > 0.0 { ((-0.3 * y).clamp(-0.25, 0.25) - ahead_y.atan2(ahead_x)).clamp(-0.5, 0.5) } else { 0.0 };
        (self.command, self.farthest) = ([forward, turning], self.farthest.max(x));
        self.errors = (self.errors.0 + (velocity[0] - forward).hypot(velocity[1]), self.errors.1 + 1);
    }

    /// The left stick's y, and the right stick's x.
    pub(super) fn sticks(&self) -> [f32; 2] {
        let ([forward, turning], [ahead, left, right]) = (self.command, self.full_scale);
        [forward / ahead, -turning / if turning > 0.0 { left } else { right }]
            .map(|stick| stick.clamp(-1.0, 1.0) as f32)
    }

    pub(super) fn speed_error(&self) -> Option<f64> {
        (self.errors.1 > 0).then(|| self.errors.0 / f64::from(self.errors.1))
    }

    /// Whether the robot crossed the course, or with none kept to the speed.
    pub(super) fn is_satisfied(&self) -> bool {
        match self.course_end {
            Some(end) => self.farthest > end + CLEAR_BY,
            None => self.speed_error().is_some_and(|error| error <= MAX_SPEED_ERROR),
        }
    }
}
