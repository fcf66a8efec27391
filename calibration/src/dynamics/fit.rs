//! Each servo's gain, damping and play, and the delay that they share.

use std::fmt::Display;

use saccade_contract::{Response, Robot};
use saccade_support::InputError;

use super::Exercise;
use super::joint::Trial;
use crate::solve::{minimise, root_mean_square};

const MAX_DELAY: f64 = 0.25;
/// A joint that moves less than this, in radians, is jammed or has no power.
const MIN_TRAVEL: f64 = 0.02;
/// A fit is refused if it misses held-out motion by this share of that motion.
const MAX_MISS_SHARE: f64 = 0.35;
/// Where each joint's parameters start. A weak servo does, as the fit learns nothing of a limit that is never reached.
const START: [f64; 4] = [0.0, 0.0, 0.005, -0.4];

/// One servo's measured response.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JointFit {
    /// The joint's name.
    pub name: String,
    /// The answer.
    pub response: Response,
    /// The root mean square error of the answer on motion that it was not fitted to, in radians.
    pub held_out_error: f64,
    /// The same for the model's own figures, with no delay.
    pub model_error: f64,
}

/// The answer of [`fit_servos`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServoFit {
    /// Each one that was exercised.
    pub joints: Vec<JointFit>,
    /// Seconds from the controller's applying a target to the servos' acting on it.
    pub command_delay: f64,
}

impl ServoFit {
    /// Puts it into the robot that was exercised.
    pub fn apply(&self, robot: &mut Robot) {
        robot.link.command_delay = Some(self.command_delay);
        for servo in &mut robot.servos {
            let fit = self.joints.iter().find(|fit| fit.name == servo.joint);
            servo.response = fit.map(|fit| fit.response).or(servo.response);
        }
    }
}

/// Gain and damping as the logarithms of their shares of the model's, and then the backlash.
fn response_of(trial: &Trial, parameters: &[f64]) -> Response {
    let [gain, damping] = [0, 1].map(|index| parameters[index].clamp(-6.0, 6.0).exp());
    let model_damping = trial.mechanics.damping.max(0.005 * trial.mechanics.gain);
    Response { gain: trial.mechanics.gain * gain, damping: model_damping * damping, backlash: parameters[2].abs() }
}

/// The fourth parameter is the logarithm of the servo's strength. On a low supply a capped gripper runs out of torque,
/// which would otherwise pass for damping.
fn misses(trial: &Trial, parameters: &[f64], delay: f64) -> Vec<f64> {
    let mut misses = trial.misses(response_of(trial, parameters), parameters[3].clamp(-2.0, 2.0).exp(), delay);
    // This only keeps a strength that nothing shows where it is.
    misses.push(1e-4 * (parameters[3] - START[3]));
    misses
}

/// Takes the exercises of [`Exercise::all`], with their samples. Errors name `subject`.
pub fn fit_servos(robot: &Robot, exercises: &[Exercise], subject: impl Display) -> Result<ServoFit, InputError> {
    let fail = |exercise: &Exercise, what: String| {
        let remedy = "check that the joint turns freely and has power, and that the base is clamped";
        InputError::new(&subject, format!("`{}` {what}", robot.joints[exercise.joint].name), remedy)
    };
    let trial = |exercise| {
        let trial = Trial::new(robot, exercise).filter(|trial| spread(trial.exercise) > MIN_TRAVEL / 2.0);
        trial.ok_or_else(|| fail(exercise, "hardly moved".to_owned()))
    };
    let trials = exercises.iter().map(trial).collect::<Result<Vec<_>, _>>()?;
    let (held_out, fitted): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial.exercise.is_held_out);

    let residuals = |all: &[f64]| {
        let own = fitted.iter().zip(all[1..].chunks(START.len()));
        own.flat_map(|(trial, own)| misses(trial, own, all[0])).collect::<Vec<_>>()
    };
    // Delay and damping both make a joint late, so there can be several valleys.
    let with_delay = |delay: f64| {
        let alone = |trial: &&Trial| minimise(&START, &|own| misses(trial, own, delay));
        let all: Vec<f64> = [delay].into_iter().chain(fitted.iter().flat_map(alone)).collect();
        (root_mean_square(residuals(&all)), all)
    };
    let starts = (0..=10).map(|step| with_delay(MAX_DELAY * f64::from(step) / 10.0));
    let start = starts.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default().1;
    let best = minimise(&start, &residuals);

    let mut joints = Vec::new();
    for ((trial, own), held_out) in fitted.iter().zip(best[1..].chunks(START.len())).zip(held_out) {
        let (response, model) = (response_of(trial, own), trial.mechanics);
        let held_out_error = root_mean_square(misses(held_out, own, best[0]));
        if held_out_error > MAX_MISS_SHARE * spread(held_out.exercise) {
            let what =
                format!("does not move as a servo would: the best fit misses by {:.1}°", held_out_error.to_degrees());
            return Err(fail(trial.exercise, what));
        }
        let as_modelled = Response { gain: model.gain, damping: model.damping, backlash: 0.0 };
        let (name, model_error) =
            (&robot.joints[trial.exercise.joint].name, root_mean_square(held_out.misses(as_modelled, 1.0, 0.0)));
        joints.push(JointFit { name: name.clone(), response, held_out_error, model_error });
    }
    Ok(ServoFit { joints, command_delay: best[0].max(0.0) })
}

/// The standard deviation of the joint's measured angle.
fn spread(Exercise { joint, samples, .. }: &Exercise) -> f64 {
    let mean = samples.iter().map(|sample| sample.position[*joint]).sum::<f64>() / samples.len() as f64;
    root_mean_square(samples.iter().map(|sample| sample.position[*joint] - mean))
}
