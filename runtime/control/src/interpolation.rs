//! Slow point-to-point moves, such as the one to the start pose.

use std::f64::consts::{FRAC_PI_2, PI};
use std::time::Duration;

use saccade_contract::Joint;

/// In radians per second.
const PEAK_SPEED: f64 = 0.6;
/// In radians per second squared. Without it a short move would be a jolt.
const PEAK_ACCELERATION: f64 = 3.0;

/// A straight line in joint space, with cosine time scaling.
pub(crate) struct Interpolation {
    from: Vec<f64>,
    to: Vec<f64>,
    duration: Duration,
}

impl Interpolation {
    pub(crate) fn new(from: Vec<f64>, to: Vec<f64>, limits: &[Joint]) -> Self {
        let seconds = (from.iter().zip(&to).zip(limits))
            .map(|((from, to), joint)| {
                let distance = (to - from).abs();
                let for_speed = FRAC_PI_2 * distance / joint.max_speed.min(PEAK_SPEED);
                for_speed.max(PI * (distance / 2.0 / joint.max_acceleration.min(PEAK_ACCELERATION)).sqrt())
            })
            .fold(0.0, f64::max);
        Self { from, to, duration: Duration::from_secs_f64(seconds) }
    }

    /// Sets `goal` for the time since the move began, and returns whether it has arrived.
    pub(crate) fn sample(&self, elapsed: Duration, goal: &mut [f64]) -> bool {
        if elapsed >= self.duration {
            goal.copy_from_slice(&self.to);
            return true;
        }
        let progress = (1.0 - (PI * elapsed.div_duration_f64(self.duration)).cos()) / 2.0;
        for ((goal, from), to) in goal.iter_mut().zip(&self.from).zip(&self.to) {
            *goal = from + progress * (to - from);
        }
        false
    }
}
