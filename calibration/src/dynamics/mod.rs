//! System identification: the servos' step responses, and the cameras' latency.

mod fit;
mod joint;
mod latency;

use std::fmt::Display;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Actuator, Robot};
use saccade_support::InputError;

pub use self::fit::{JointFit, ServoFit, fit_servos};
pub use self::latency::{Video, camera_delay};
use crate::CollisionChecker;

/// The largest step from the mid pose, in radians.
const AMPLITUDE: f64 = 0.16;
/// The number of steps in the fitted and in the held-out sequence.
const STEPS: [usize; 2] = [9, 4];

/// One report from the controller. Angles are in the robot's order.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// Seconds, on the clock that stamps the frames.
    pub time: f64,
    /// Measured angles.
    pub position: Vec<f64>,
    /// Commanded angles.
    pub target: Vec<f64>,
}

/// A sequence of small steps of one joint, and the samples measured during it.
#[derive(Clone, Debug)]
pub struct StepResponse {
    /// The joint's index.
    pub joint: usize,
    /// Whether it is kept out of the fit.
    pub is_held_out: bool,
    /// Each setpoint, and how long it lasts.
    pub steps: Vec<(Vec<f64>, Duration)>,
    /// The servo's own acceleration limit, in rad/s². The caller reads it from the servo.
    pub max_acceleration: f64,
    /// Filled by the caller while it makes the steps.
    pub samples: Vec<Sample>,
}

impl StepResponse {
    /// For every bus servo, around [`CollisionChecker::mid_pose`]. Errors name `subject`.
    pub fn all(robot: &Robot, subject: impl Display) -> Result<Vec<Self>, InputError> {
        let fail = |cause: String, remedy: &str| Err(InputError::new(&subject, cause, remedy));
        let (checker, mut rng, mut all) = (CollisionChecker::new(robot), Pcg32::seed_from_u64(0), Vec::new());
        for (index, joint) in robot.joints.iter().enumerate() {
            let servo = robot.servo(&joint.name);
            let Some(servo) = servo.filter(|servo| matches!(servo.actuator, Actuator::Feetech { .. })) else {
                continue;
            };
            if servo.mechanics.is_none() || robot.bodies.iter().all(|body| body.inertial.is_none()) {
                let remedy = "copy `mechanics` and `inertial` from a new file by `saccade devices --write`";
                return fail(format!("does not say what `{}` has to move", joint.name), remedy);
            }
            let amplitude = AMPLITUDE.min((joint.range[1] - joint.range[0]) / 4.0).min(servo.max_tracking_error * 0.55);
            let at = |fraction: f64| {
                let mut pose = checker.mid_pose();
                pose[index] += fraction * amplitude;
                pose
            };
            if !checker.is_free(&at(1.0)) || !checker.is_free(&at(-1.0)) {
                return fail(format!("leaves `{}` no room around its middle", joint.name), "move the cameras away");
            }
            for (count, is_held_out) in STEPS.into_iter().zip([false, true]) {
                // Random sizes and durations separate delay from damping, and small steps reveal backlash.
                let mut step = |number: usize| {
                    let size = if number % 4 == 3 { 0.0 } else { rng.random_range(0.35..1.0) };
                    let side = if number.is_multiple_of(2) { 1.0 } else { -1.0 };
                    (at(side * size), Duration::from_millis(rng.random_range(250..600)))
                };
                let mut steps: Vec<_> = (0..count).map(&mut step).collect();
                steps.push((at(0.0), Duration::from_millis(700)));
                let max_acceleration = f64::INFINITY;
                all.push(Self { joint: index, is_held_out, steps, max_acceleration, samples: Vec::new() });
            }
        }
        if all.is_empty() {
            return fail("has no servo that reports its position".to_owned(), "train with a wide range of gains");
        }
        Ok(all)
    }

    /// The joint's measured or target angle, interpolated at `time`.
    fn at(&self, time: f64, of: impl Fn(&Sample) -> &[f64]) -> f64 {
        let next = self.samples.partition_point(|sample| sample.time <= time).clamp(1, self.samples.len() - 1);
        let (before, after) = (&self.samples[next - 1], &self.samples[next]);
        let fraction = ((time - before.time) / (after.time - before.time).max(1e-9)).clamp(0.0, 1.0);
        of(before)[self.joint] * (1.0 - fraction) + of(after)[self.joint] * fraction
    }
}
