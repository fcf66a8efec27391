//! The diagonal Gaussian that a stochastic actor's outputs describe, and its gradients.

use std::f32::consts::{LN_2, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Parameters};

use super::actor::{Actor, LogStd};

const SDE_EPSILON: f32 = 1e-6;

pub(crate) fn normals(count: usize, rng: &mut Pcg32) -> Vec<f32> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

pub(crate) fn mean_std(log_stds: &[f32]) -> f64 {
    log_stds.iter().map(|log_std| f64::from(log_std.exp())).sum::<f64>() / log_stds.len() as f64
}

/// For a batch. Where a method takes `normals`, it has [`Actor::noise_len`] for each row, or under gSDE may have
/// that many for all.
pub(crate) struct Gaussian<'a> {
    pub(crate) actor: &'a Actor,
    /// Rows × actions, as is `log_std`.
    pub(crate) mean: Vec<f32>,
    pub(crate) log_std: Vec<f32>,
    /// Under gSDE: the trunk's output, and for each weight from it to an action its standard deviation and the
    /// derivative of that by the parameter.
    latent: Vec<f32>,
    sde_std: Vec<[f32; 2]>,
}

impl<'a> Gaussian<'a> {
    /// `outputs` starts with those of [`Actor::heads`].
    pub(crate) fn new(actor: &'a Actor, parameters: &Parameters, outputs: &[Vec<f32>]) -> Self {
        let (mean, rows) = (outputs[0].clone(), outputs[0].len() / actor.outputs);
        let mut gaussian = Self { actor, mean, log_std: Vec::new(), latent: Vec::new(), sde_std: Vec::new() };
        gaussian.log_std = match actor.log_std {
            LogStd::None => unreachable!("the actor is not stochastic"),
            LogStd::Parameter(id) => parameters.get(id).repeat(rows),
            LogStd::Output(_, None) => outputs[1].clone(),
            LogStd::Output(_, Some(id)) => {
                outputs[1].iter().zip(parameters.get(id).iter().cycle()).map(|(output, base)| output + base).collect()
            }
            LogStd::Sde { id, use_expln } => {
                let std = |&log: &f32| {
                    if use_expln && log > 0.0 { [1.0 + log.ln_1p(), (1.0 + log).recip()] } else { [log.exp(); 2] }
                };
                (gaussian.latent, gaussian.sde_std) =
                    (outputs[1].clone(), parameters.get(id).iter().map(std).collect());
                let mut variance = vec![SDE_EPSILON; gaussian.mean.len()];
                gaussian.for_each_sde_weight(|[action, unit, weight]| {
                    variance[action] += (gaussian.latent[unit] * gaussian.sde_std[weight][0]).powi(2);
                });
                variance.into_iter().map(|variance| variance.ln() / 2.0).collect()
            }
        };
        gaussian
    }

    pub(crate) fn sample(&self, normals: &[f32]) -> Vec<f32> {
        self.noise(normals).iter().zip(&self.mean).map(|(noise, mean)| mean + noise).collect()
    }

    /// The tanh of a sample, and each row's log probability.
    pub(crate) fn squashed(&self, normals: &[f32]) -> [Vec<f32>; 2] {
        let (mut actions, mut log_probs) = (self.noise(normals), vec![0.0; self.mean.len() / self.actor.outputs]);
        for (index, action) in actions.iter_mut().enumerate() {
            let (sample, z) = (self.mean[index] + *action, *action / self.log_std[index].exp());
            // log(1 − tanh² x), in a form that does not overflow.
            let log_jacobian = 2.0 * (LN_2 - sample.abs() - (-2.0 * sample.abs()).exp().ln_1p());
            log_probs[index / self.actor.outputs] += -(z * z + TAU.ln()) / 2.0 - self.log_std[index] - log_jacobian;
            *action = sample.tanh();
        }
        [actions, log_probs]
    }

    /// From a loss's gradient for [`Gaussian::squashed`], whose log probabilities share one, to that for the outputs.
    pub(crate) fn squashed_backward(
        &self,
        normals: &[f32],
        grad_actions: &[f32],
        grad_log_prob: f32,
        gradient: &mut Gradient,
    ) -> [Vec<f32>; 2] {
        let [mut grad_mean, mut grad_noise, mut grad_log_std] = [(); 3].map(|()| Vec::with_capacity(self.mean.len()));
        for (index, noise) in self.noise(normals).into_iter().enumerate() {
            let (action, std) = ((self.mean[index] + noise).tanh(), self.log_std[index].exp());
            let (grad_sample, z) =
                (grad_actions[index] * (1.0 - action * action) + grad_log_prob * 2.0 * action, noise / std);
            grad_mean.push(grad_sample);
            if self.sde_std.is_empty() {
                grad_log_std.push(grad_sample * noise - grad_log_prob);
            } else {
                grad_noise.push(grad_sample - grad_log_prob * z / std);
                grad_log_std.push(grad_log_prob * (z * z - 1.0));
            }
        }
        [grad_mean, self.backward_with_noise(grad_log_std, &grad_noise, normals, gradient)]
    }

    /// From a loss's gradient for `log_std`, adds that for its parameter and gives that for the actor's second output.
    pub(crate) fn backward(&self, grad_log_std: Vec<f32>, gradient: &mut Gradient) -> Vec<f32> {
        self.backward_with_noise(grad_log_std, &[], &[], gradient)
    }

    fn backward_with_noise(
        &self,
        grad_log_std: Vec<f32>,
        grad_noise: &[f32],
        normals: &[f32],
        gradient: &mut Gradient,
    ) -> Vec<f32> {
        match self.actor.log_std {
            LogStd::None | LogStd::Output(_, None) => grad_log_std,
            LogStd::Parameter(id) | LogStd::Output(_, Some(id)) => {
                if let Some(sums) = gradient.get_mut(id) {
                    grad_log_std.iter().enumerate().for_each(|(index, grad)| sums[index % self.actor.outputs] += grad);
                }
                grad_log_std
            }
            LogStd::Sde { id, .. } => {
                let (mut grad_latent, sums) =
                    (vec![0.0; self.latent.len()], gradient.get_mut(id).expect("it is trained"));
                let precision = Vec::from_iter(self.log_std.iter().map(|log_std| (-2.0 * log_std).exp()));
                self.for_each_sde_weight(|[action, unit, weight]| {
                    let (latent, [std, slope]) = (self.latent[unit], self.sde_std[weight]);
                    let through_noise =
                        grad_noise.get(action).map_or(0.0, |grad| grad * self.normal(normals, action, weight));
                    // Both the variance and the noise depend only on the product of the two.
                    let grad_product = grad_log_std[action] * latent * std * precision[action] + through_noise;
                    grad_latent[unit] += grad_product * std;
                    sums[weight] += grad_product * latent * slope;
                });
                grad_latent
            }
        }
    }

    /// A sample less the mean.
    fn noise(&self, normals: &[f32]) -> Vec<f32> {
        if self.sde_std.is_empty() {
            return self.log_std.iter().zip(normals).map(|(log_std, normal)| log_std.exp() * normal).collect();
        }
        let mut noise = vec![0.0; self.mean.len()];
        self.for_each_sde_weight(|[action, unit, weight]| {
            noise[action] += self.latent[unit] * self.sde_std[weight][0] * self.normal(normals, action, weight);
        });
        noise
    }

    fn normal(&self, normals: &[f32], action: usize, weight: usize) -> f32 {
        let is_shared = normals.len() == self.sde_std.len();
        normals[if is_shared { weight } else { action / self.actor.outputs * self.sde_std.len() + weight }]
    }

    /// Gives `visit` the indices into `mean`, `latent` and `sde_std`, for each row and weight.
    fn for_each_sde_weight(&self, mut visit: impl FnMut([usize; 3])) {
        let (actions, units) = (self.actor.outputs, self.sde_std.len() / self.actor.outputs);
        for row in 0..self.mean.len() / actions {
            for unit in 0..units {
                (0..actions)
                    .for_each(|action| visit([row * actions + action, row * units + unit, unit * actions + action]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_parameter(log_std: LogStd, outputs: usize, values: &[f32]) -> (Actor, Parameters) {
        let mut parameters = Parameters::constant(&[("log_std", values.len())], 0.0);
        parameters.copy_from_slice(values);
        (Actor { log_std, outputs, ..Actor::default() }, parameters)
    }

    #[test]
    fn a_squashed_gaussian_has_the_reference_values_and_sums_over_its_actions() {
        let (actor, parameters) = with_parameter(LogStd::Parameter(0), 2, &[-1.0; 2]);
        let [actions, log_probs] = Gaussian::new(&actor, &parameters, &[vec![0.5; 2]]).squashed(&[1.0; 2]);
        assert!((actions[0] - 0.700295).abs() < 1e-5 && (log_probs[0] / 2.0 - 0.255217).abs() < 1e-5, "{log_probs:?}");
    }

    #[test]
    fn the_gradients_of_a_squashed_sample_match_finite_differences() {
        let sde = |use_expln| LogStd::Sde { id: 0, use_expln };
        for (kind, log_std) in [LogStd::Output(Vec::new(), Some(0)), sde(false), sde(true)].into_iter().enumerate() {
            let differentiate = |[mean, second, parameter]: [f32; 3]| {
                let (actor, parameters) = with_parameter(log_std.clone(), 1, &[parameter]);
                let gaussian = Gaussian::new(&actor, &parameters, &[vec![mean], vec![second]]);
                let ([actions, log_probs], mut gradient) =
                    (gaussian.squashed(&[0.8]), Gradient::zeros(&parameters, &(0..1)));
                let grads = gaussian.squashed_backward(&[0.8], &[3.0], 2.0, &mut gradient);
                (3.0 * actions[0] + 2.0 * log_probs[0], [grads[0][0], grads[1][0], gradient.values[0]])
            };
            let values = [-0.9, -0.7, 0.4];
            for (index, grad) in differentiate(values).1.into_iter().enumerate() {
                let [below, above] = [-0.01, 0.01].map(|step| {
                    let mut values = values;
                    values[index] += step;
                    differentiate(values).0
                });
                assert!(((above - below) / 0.02 - grad).abs() < 2e-3, "{kind} {index}");
            }
        }
    }

    #[test]
    fn state_dependent_noise_is_the_latent_through_the_drawn_weights() {
        let (actor, parameters) = with_parameter(LogStd::Sde { id: 0, use_expln: false }, 1, &[-LN_2, LN_2]);
        let gaussian = Gaussian::new(&actor, &parameters, &[vec![0.0; 2], vec![1.0, 2.0, 3.0, 0.0]]);
        assert_eq!(gaussian.sample(&[2.0, 1.0]), [5.0, 3.0]);
        assert_eq!(gaussian.sample(&[2.0, 1.0, -2.0, 0.0]), [5.0, -3.0]);
    }
}
