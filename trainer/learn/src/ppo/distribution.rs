//! The policy's distribution for one observation, from its parameters.

use std::f32::consts::TAU;

use crate::env::Actions;

/// Each method adds `weight` times its gradient for the parameters to `grad`.
#[derive(Clone, Copy)]
pub(super) enum Distribution<'a> {
    /// The means, and then the log standard deviations.
    Gaussian(&'a [f32]),
    /// Log probabilities.
    Categorical(&'a [f32]),
}

impl<'a> Distribution<'a> {
    pub(super) fn new(parameters: &'a [f32], actions: &Actions) -> Self {
        if matches!(actions, Actions::Discrete(_)) { Self::Categorical(parameters) } else { Self::Gaussian(parameters) }
    }

    pub(super) fn log_prob(self, action: &[f32], weight: f32, grad: &mut [f32]) -> f32 {
        match self {
            Self::Gaussian(parameters) => over_axes(parameters, weight, grad, |axis, mean, log_std| {
                let precision = (-log_std).exp();
                let z = (action[axis] - mean) * precision;
                let squared = z * z;
                [-(squared + TAU.ln()) / 2.0 - log_std, z * precision, squared - 1.0]
            }),
            Self::Categorical(logs) => {
                grad[action[0] as usize] += weight;
                logs[action[0] as usize]
            }
        }
    }

    pub(super) fn entropy(self, weight: f32, grad: &mut [f32]) -> f32 {
        match self {
            Self::Gaussian(parameters) => {
                over_axes(parameters, weight, grad, |_, _, log_std| [log_std + (TAU.ln() + 1.0) / 2.0, 0.0, 1.0])
            }
            Self::Categorical(logs) => {
                over_actions(logs, weight, grad, |_, log| [-log.exp() * log, -log.exp() * (log + 1.0)])
            }
        }
    }

    /// KL(old ‖ this).
    pub(super) fn kl_from(self, old: &[f32], weight: f32, grad: &mut [f32]) -> f32 {
        match self {
            Self::Gaussian(parameters) => over_axes(parameters, weight, grad, |axis, mean, log_std| {
                let (shift, old_log_std) = (mean - old[axis], old[old.len() / 2 + axis]);
                let variance = (2.0 * log_std).exp();
                let spread = ((2.0 * old_log_std).exp() + shift * shift) / variance;
                [log_std - old_log_std + (spread - 1.0) / 2.0, shift / variance, 1.0 - spread]
            }),
            Self::Categorical(logs) => over_actions(logs, weight, grad, |action, log| {
                [old[action].exp() * (old[action] - log), -old[action].exp()]
            }),
        }
    }
}

/// `term` gives an axis's term of the sum, and its derivatives by the mean and by the log standard deviation.
fn over_axes(parameters: &[f32], weight: f32, grad: &mut [f32], term: impl Fn(usize, f32, f32) -> [f32; 3]) -> f32 {
    let axes = parameters.len() / 2;
    let add = |axis: usize| {
        let [value, by_mean, by_log_std] = term(axis, parameters[axis], parameters[axes + axis]);
        grad[axis] += weight * by_mean;
        grad[axes + axis] += weight * by_log_std;
        value
    };
    (0..axes).map(add).sum()
}

/// `term` gives an action's term of the sum, and its derivative by the log probability.
fn over_actions(logs: &[f32], weight: f32, grad: &mut [f32], term: impl Fn(usize, f32) -> [f32; 2]) -> f32 {
    let add = |action: usize| {
        let [value, by_log] = term(action, logs[action]);
        grad[action] += weight * by_log;
        value
    };
    (0..logs.len()).map(add).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_quantity_has_its_textbook_value() {
        let (grad, ln) = (&mut [0.0; 2], f32::ln);
        let (wide, uneven) =
            (Distribution::Gaussian(&[1.0, ln(2.0)]), Distribution::Categorical(&[ln(0.25), ln(0.75)]));
        for (got, wanted) in [
            (wide.log_prob(&[3.0], 0.0, grad), ln(0.120_985_36)),
            (wide.entropy(0.0, grad), 2.112_086),
            (wide.kl_from(&[0.0, 0.0], 0.0, grad), ln(2.0) + 2.0 / 8.0 - 0.5),
            (uneven.log_prob(&[1.0], 0.0, grad), ln(0.75)),
            (uneven.entropy(0.0, grad), 0.562_335),
            (uneven.kl_from(&[ln(0.5); 2], 0.0, grad), 0.5 * ln(4.0 / 3.0)),
        ] {
            assert!((got - wanted).abs() < 1e-5, "{got} is not {wanted}");
        }
    }
}
