//! What a stochastic policy draws its actions from.

use std::f32::consts::{LN_2, TAU};

use tch::{Kind, Tensor};

use crate::nn::{to_vec, with_slopes};

pub(in crate::agent) enum Distribution {
    Gaussian {
        mean: Tensor,
        log_std: Tensor,
        /// For state-dependent exploration: the last hidden layer, and the deviation of its weights onto the actions.
        mixing: Option<[Tensor; 2]>,
    },
    /// Of log probabilities.
    Categorical(Tensor),
}

impl Distribution {
    /// A Gaussian's sample, through which gradients flow, and how many deviations it is from the mean.
    ///
    /// `noise` has a row of unit normals for each row here. With mixing, one row of it may serve them all.
    pub(in crate::agent) fn draw(&self, noise: &Tensor) -> [Tensor; 2] {
        let Self::Gaussian { mean, log_std, mixing } = self else { unreachable!("choices are drawn from `columns`") };
        let Some([features, spread]) = mixing else { return [mean + log_std.exp() * noise, noise.shallow_clone()] };
        let weights = noise.view([-1, spread.size()[0], spread.size()[1]]) * spread;
        let offset = features.unsqueeze(1).matmul(&weights.squeeze_dim(0)).squeeze_dim(1);
        [mean + &offset, offset / log_std.exp()]
    }

    /// Over every row and axis of a Gaussian.
    pub(in crate::agent) fn mean_deviation(&self) -> f64 {
        let Self::Gaussian { log_std, .. } = self else { return 0.0 };
        log_std.exp().mean(Kind::Float).double_value(&[])
    }

    /// Side by side, these have a row for each: the means and then the log deviations, or the log probabilities.
    pub(in crate::agent) fn columns(self) -> Vec<Tensor> {
        match self {
            Self::Gaussian { mean, log_std, .. } => {
                let log_std = log_std.expand_as(&mean);
                vec![mean, log_std]
            }
            Self::Categorical(logs) => vec![logs],
        }
    }
}

/// Of the tanh of a `sample` that is so many `deviations` from a Gaussian's mean, along one axis.
pub(in crate::agent) fn squashed_log_density(sample: f32, deviations: f32, log_std: f32) -> f32 {
    // log(1 − tanh² u), in a form that does not overflow.
    let log_slope = 2.0 * (LN_2 - sample.abs() - (-2.0 * sample.abs()).exp().ln_1p());
    -(deviations * deviations + TAU.ln()) / 2.0 - log_std - log_slope
}

/// The tanh of a Gaussian's sample. Its log probability is worked out in a loop, where libtorch would need a score of
/// small operations and twice as many for their gradient.
pub(in crate::agent) struct Squashed {
    /// Gradients flow through them.
    pub(in crate::agent) actions: Tensor,
    pub(in crate::agent) log_probabilities: Vec<f32>,
    /// The samples, then how many deviations each is from its mean, and then the log deviations.
    parts: Tensor,
    /// The log probabilities' derivatives by those.
    slopes: Vec<f32>,
}

impl Squashed {
    pub(in crate::agent) fn new(gaussian: &Distribution, noise: &Tensor) -> Self {
        let Distribution::Gaussian { log_std, .. } = gaussian else { unreachable!("only a Gaussian is squashed") };
        let [sample, deviations] = gaussian.draw(noise);
        let (parts, axes) = (Tensor::cat(&[&sample, &deviations, log_std], 0), sample.size()[1] as usize);
        let numbers = to_vec(&parts);
        let count = numbers.len() / 3;
        let (mut log_probabilities, mut slopes) = (vec![0.0; count / axes], vec![-1.0; numbers.len()]);
        for at in 0..count {
            let [sample, deviations, log_std] = [0, 1, 2].map(|part| numbers[part * count + at]);
            log_probabilities[at / axes] += squashed_log_density(sample, deviations, log_std);
            (slopes[at], slopes[count + at]) = (2.0 * sample.tanh(), -deviations);
        }
        Self { actions: sample.tanh(), log_probabilities, parts, slopes }
    }

    /// Has the gradient of `weight` times the sum of the log probabilities.
    pub(in crate::agent) fn stand_in(&self, weight: f32) -> Tensor {
        with_slopes(&self.parts, &self.slopes.iter().map(|slope| slope * weight).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(values: &[f32]) -> Tensor {
        Tensor::from_slice(values).view([1, -1])
    }

    fn gaussian(mean: &[f32], log_std: &[f32]) -> Distribution {
        Distribution::Gaussian { mean: row(mean), log_std: row(log_std), mixing: None }
    }

    #[test]
    fn a_squashed_gaussian_has_the_reference_values_and_sums_over_its_axes() {
        let one = Squashed::new(&gaussian(&[0.5], &[-1.0]), &row(&[1.0]));
        let two = Squashed::new(&gaussian(&[0.5; 2], &[-1.0; 2]), &row(&[1.0; 2]));
        let got = [to_vec(&one.actions)[0], one.log_probabilities[0], two.log_probabilities[0] / 2.0];
        assert!(
            got.iter().zip([0.700295, 0.255217, 0.255217]).all(|(got, wanted)| (got - wanted).abs() < 1e-5),
            "{got:?}"
        );
    }

    #[test]
    fn the_stand_in_has_the_gradient_of_the_log_probability() {
        for is_mixed in [false, true] {
            let squashed = |numbers: &Tensor| {
                let [mean, log_std, spread] = [0, 1, 2].map(|at| numbers.narrow(1, at, 1));
                let mixing = is_mixed.then(|| [row(&[1.5]), spread]);
                Squashed::new(&Distribution::Gaussian { mean, log_std, mixing }, &row(&[0.8]))
            };
            let numbers = [-0.9, -0.3, 0.4];
            let leaf = row(&numbers).set_requires_grad(true);
            squashed(&leaf).stand_in(2.0).backward();
            for (at, slope) in to_vec(&leaf.grad()).into_iter().enumerate() {
                let nudged = |by: f32| {
                    let mut numbers = numbers;
                    numbers[at] += by;
                    2.0 * squashed(&row(&numbers)).log_probabilities[0]
                };
                assert!(((nudged(0.01) - nudged(-0.01)) / 0.02 - slope).abs() < 2e-3, "{is_mixed} {at}");
            }
        }
    }

    #[test]
    fn state_dependent_noise_is_the_features_through_the_drawn_weights() {
        let features = Tensor::from_slice(&[1_f32, 2.0, 3.0, 0.0]).view([2, 2]);
        let mixing = Some([features, row(&[0.5, 2.0]).tr()]);
        let mixed = Distribution::Gaussian { mean: row(&[0.0]), log_std: row(&[0.0]), mixing };
        assert_eq!(to_vec(&mixed.draw(&row(&[2.0, 1.0]))[0]), [5.0, 3.0]);
        assert_eq!(to_vec(&mixed.draw(&row(&[2.0, 1.0, -2.0, 0.0]).view([2, 2]))[0]), [5.0, -3.0]);
    }
}
