//! System identification of each servo's gain, damping and backlash, and of their common command delay.

use std::fmt::Display;

use saccade_contract::{Response, Robot};
use saccade_support::InputError;

use super::StepResponse;
use super::joint::JointModel;
use crate::solve::{minimise, root_mean_square};

const MAX_DELAY: f64 = 0.25;
/// A joint that moves less than this, in radians, is jammed or has no power.
const MIN_TRAVEL: f64 = 0.02;
/// A fit is rejected if its held-out error exceeds this fraction of the motion.
const MAX_RELATIVE_ERROR: f64 = 0.35;
/// Each joint's initial parameters. The torque limit starts low, because one that is never reached has no gradient.
const INITIAL: [f64; 4] = [0.0, 0.0, 0.005, -0.4];

/// One servo's measured response.
#[derive(Clone, Debug)]
pub struct JointFit {
    /// The joint's name.
    pub name: String,
    /// The fitted parameters.
    pub response: Response,
    /// The RMS error on held-out motion, in radians.
    pub held_out_error: f64,
    /// The same for the nominal model, with no delay.
    pub model_error: f64,
}

/// The result of [`fit_servos`].
#[derive(Clone, Debug)]
pub struct ServoFit {
    /// One for each joint that was stepped.
    pub joints: Vec<JointFit>,
    /// Seconds from the controller's applying a target to the servos' acting on it.
    pub command_delay: f64,
}

impl ServoFit {
    /// Writes the fit into `robot`.
    pub fn apply(&self, robot: &mut Robot) {
        robot.link.command_delay = Some(self.command_delay);
        for servo in &mut robot.servos {
            let fit = self.joints.iter().find(|fit| fit.name == servo.joint);
            servo.response = fit.map(|fit| fit.response).or(servo.response);
        }
    }
}

/// The parameters are the logarithms of gain and damping relative to the nominal model, and then the backlash.
fn response_of(model: &JointModel, parameters: &[f64]) -> Response {
    let [gain, damping] = [0, 1].map(|index| parameters[index].clamp(-6.0, 6.0).exp());
    let model_damping = model.mechanics.damping.max(0.005 * model.mechanics.gain);
    Response { gain: model.mechanics.gain * gain, damping: model_damping * damping, backlash: parameters[2].abs() }
}

/// The fourth parameter is the logarithm of the torque limit's scale. On a low supply a torque-limited gripper
/// saturates, which would otherwise be fitted as damping.
fn residuals(model: &JointModel, parameters: &[f64], delay: f64) -> Vec<f64> {
    let mut residuals = model.residuals(response_of(model, parameters), parameters[3].clamp(-2.0, 2.0).exp(), delay);
    // A weak prior, for a torque limit that is never reached.
    residuals.push(1e-4 * (parameters[3] - INITIAL[3]));
    residuals
}

/// Fits the step responses of [`StepResponse::all`], once they hold their samples. Errors name `subject`.
pub fn fit_servos(robot: &Robot, tests: &[StepResponse], subject: impl Display) -> Result<ServoFit, InputError> {
    let fail = |test: &StepResponse, what: String| {
        let remedy = "check that the joint turns freely and has power, and that the base is clamped";
        InputError::new(&subject, format!("`{}` {what}", robot.joints[test.joint].name), remedy)
    };
    let model = |test| {
        let model = JointModel::new(robot, test).filter(|model| position_std(model.test) > MIN_TRAVEL / 2.0);
        model.ok_or_else(|| fail(test, "hardly moved".to_owned()))
    };
    let models = tests.iter().map(model).collect::<Result<Vec<_>, _>>()?;
    let (held_out, fitted): (Vec<_>, Vec<_>) = models.iter().partition(|model| model.test.is_held_out);

    let joint_residuals = |all: &[f64]| {
        let own = fitted.iter().zip(all[1..].chunks(INITIAL.len()));
        own.flat_map(|(model, own)| residuals(model, own, all[0])).collect::<Vec<_>>()
    };
    // Delay and damping both add lag, so there can be several local minima.
    let with_delay = |delay: f64| {
        let alone = |model: &&JointModel| minimise(&INITIAL, &|own| residuals(model, own, delay));
        let all: Vec<f64> = [delay].into_iter().chain(fitted.iter().flat_map(alone)).collect();
        (root_mean_square(joint_residuals(&all)), all)
    };
    let starts = (0..=10).map(|step| with_delay(MAX_DELAY * f64::from(step) / 10.0));
    let start = starts.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default().1;
    let best = minimise(&start, &joint_residuals);

    let mut joints = Vec::new();
    for ((model, own), held_out) in fitted.iter().zip(best[1..].chunks(INITIAL.len())).zip(held_out) {
        let (response, nominal) = (response_of(model, own), model.mechanics);
        let held_out_error = root_mean_square(residuals(held_out, own, best[0]));
        if held_out_error > MAX_RELATIVE_ERROR * position_std(held_out.test) {
            let miss = held_out_error.to_degrees();
            return Err(fail(model.test, format!("does not move as a servo would: the best fit misses by {miss:.1}°")));
        }
        let as_modelled = Response { gain: nominal.gain, damping: nominal.damping, backlash: 0.0 };
        let (name, model_error) =
            (&robot.joints[model.test.joint].name, root_mean_square(held_out.residuals(as_modelled, 1.0, 0.0)));
        joints.push(JointFit { name: name.clone(), response, held_out_error, model_error });
    }
    Ok(ServoFit { joints, command_delay: best[0].max(0.0) })
}

/// The standard deviation of the joint's measured angle.
fn position_std(StepResponse { joint, samples, .. }: &StepResponse) -> f64 {
    let mean = samples.iter().map(|sample| sample.position[*joint]).sum::<f64>() / samples.len() as f64;
    root_mean_square(samples.iter().map(|sample| sample.position[*joint] - mean))
}
