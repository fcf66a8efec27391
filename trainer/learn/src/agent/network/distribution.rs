//! What a stochastic policy draws its actions from.

use std::f64::consts::{LN_2, TAU};

use tch::{Kind, Tensor};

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

fn sum(each: Tensor) -> Tensor {
    each.sum_dim_intlist(-1, false, None)
}

/// The log density of a Gaussian, so many deviations from its mean.
fn log_density(deviations: &Tensor, log_std: &Tensor) -> Tensor {
    -sum(deviations.square() * 0.5 + log_std + 0.5 * TAU.ln())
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

/// The tanh of a Gaussian's sample, and its log probability.
pub(in crate::agent) fn squashed(gaussian: &Distribution, noise: &Tensor) -> [Tensor; 2] {
    let Distribution::Gaussian { log_std, .. } = gaussian else { unreachable!("only a Gaussian is squashed") };
    let [sample, deviations] = gaussian.draw(noise);
    // log(1 − tanh² u), in a form that does not overflow.
    let log_slope = (LN_2 - &sample - (&sample * -2.0).softplus()) * 2.0;
    [sample.tanh(), log_density(&deviations, log_std) - sum(log_slope)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::to_vec;

    fn row(values: &[f32]) -> Tensor {
        Tensor::from_slice(values).view([1, -1])
    }

    fn gaussian(mean: &[f32], log_std: &[f32]) -> Distribution {
        Distribution::Gaussian { mean: row(mean), log_std: row(log_std), mixing: None }
    }

    fn assert_near(tensor: &Tensor, wanted: f32) {
        assert!(to_vec(tensor).iter().all(|got| (got - wanted).abs() < 1e-5), "{tensor:?} is not {wanted}");
    }

    #[test]
    fn a_squashed_gaussian_has_the_reference_values_and_sums_over_its_axes() {
        let [action, log_probability] = squashed(&gaussian(&[0.5], &[-1.0]), &row(&[1.0]));
        assert_near(&action, 0.700295);
        assert_near(&log_probability, 0.255217);
        assert_near(&squashed(&gaussian(&[0.5; 2], &[-1.0; 2]), &row(&[1.0; 2]))[1], 2.0 * 0.255217);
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
