//! The actor's loss, and its gradient through time.

use saccade_nn::{Gradient, Mode, Parameters};

use super::policy::{Nominal, Policy, clipped};
use crate::config::sdpg::{ActorConfig, Noise};
use crate::losses;
use crate::networks::{Actor, Gaussian};

pub(super) struct Regression<'a> {
    pub(super) policy: &'a Policy,
    pub(super) actor: &'a Actor,
    pub(super) parameters: &'a Parameters,
    pub(super) nominal: &'a Nominal,
    /// For the means and the log standard deviations.
    pub(super) targets: &'a [Vec<f32>; 2],
    pub(super) config: &'a ActorConfig,
}

impl Regression<'_> {
    /// Of the mean loss over `steps` steps and the actions, summed over the sequences that start at `first_rows`. Gives
    /// that sum.
    pub(super) fn add_gradient(&self, first_rows: &[usize], steps: usize, gradient: &mut Gradient) -> f64 {
        let Self { policy, actor, parameters, nominal: nominal @ Nominal { obs, .. }, .. } = *self;
        let (mut hidden, mut passes) = (obs.rows(&nominal.hidden, first_rows), Vec::new());
        for step in 0..steps {
            let rows = Vec::from_iter(first_rows.iter().map(|first| first + step * obs.len / steps));
            let inputs = nominal.inputs(&rows, hidden);
            let mode = Mode { input_gradient: (step > 0).then_some(inputs.len() - 1), ..Mode::training(gradient) };
            let pass = policy.network.forward(parameters, inputs, mode);
            hidden = self.within_episodes(pass.outputs[2].clone(), &rows);
            passes.push((rows, pass));
        }
        let (mut sum, mut grad_hidden, weight) = (0.0, Vec::new(), ((steps * actor.outputs) as f32).recip());
        for (rows, pass) in passes.into_iter().rev() {
            let gaussian = Gaussian::new(actor, parameters, &pass.outputs);
            let targets = self.targets.each_ref().map(|table| obs.rows(table, &rows));
            let (loss, [grad_mean, grad_log_std]) = self.loss(&gaussian, &targets, weight);
            let grad_second = gaussian.backward(grad_log_std, gradient);
            grad_hidden =
                pass.backward(&[&grad_mean, &grad_second, &self.within_episodes(grad_hidden, &rows)], gradient);
            sum += loss;
        }
        sum
    }

    /// Zeroes the hidden state, or its gradient, in the rows at which an episode ended.
    fn within_episodes(&self, mut table: Vec<f32>, rows: &[usize]) -> Vec<f32> {
        let width = self.actor.hidden_size();
        for (values, row) in table.chunks_exact_mut(width.max(1)).zip(rows) {
            if self.nominal.next_hidden[row * width..][..width].iter().all(|&value| value == 0.0) {
                values.fill(0.0);
            }
        }
        table
    }

    /// `weight` times the sum over the rows and the actions, and its gradient for the mean and the log deviation.
    fn loss(&self, gaussian: &Gaussian, targets: &[Vec<f32>; 2], weight: f32) -> (f64, [Vec<f32>; 2]) {
        let (Self { policy, config, .. }, mut sum, mut grads) = (self, 0.0, [Vec::new(), Vec::new()]);
        let entropy_weights = [0.0, policy.temperature.value() as f32 * weight];
        let heads = if config.noise == Noise::Fixed { 1 } else { 2 };
        for (head, outputs) in [&gaussian.mean, &gaussian.log_std].into_iter().enumerate().take(heads) {
            // A prediction that is not clipped keeps its gradient when it saturates.
            let predicted = if config.clamp_in_loss { clipped(outputs, policy.ranges[head]) } else { outputs.clone() };
            let (loss, mut grad) = losses::mse(&predicted, &targets[head], weight);
            sum += loss - f64::from(entropy_weights[head] * predicted.iter().sum::<f32>());
            for (grad, (predicted, output)) in grad.iter_mut().zip(predicted.iter().zip(outputs)) {
                *grad = if (predicted - output).abs() > 0.0 { 0.0 } else { *grad - entropy_weights[head] };
            }
            grads[head] = grad;
        }
        (sum, grads)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;
    use saccade_sim::Task;

    use super::*;
    use crate::config::Config;
    use crate::env::{Obs, Spaces};
    use crate::networks::normals;
    use crate::sdpg::actor::SdpgActor;
    use crate::{AgentSettings, Algorithm};

    #[test]
    fn the_gradient_through_time_matches_finite_differences_and_stops_where_an_episode_ends() {
        let overrides = ["actor.rnn_hidden_dim=3", "actor.hidden=[]", "actor.noise=fixed", "actor.output_scale=0.5"];
        let Config::Sdpg(config) = AgentSettings::new(Algorithm::Sdpg, &overrides).unwrap().config else { panic!() };
        let (task, mut rng) = (Task::load("Pendulum-v1").unwrap(), Pcg32::seed_from_u64(0));
        let layers = SdpgActor::new(&task, &config).unwrap();
        let policy = Policy::new(&layers, &Spaces::of_task(&task), &config);
        let (actor, mut parameters) = layers.initialised(&mut rng);
        // Two groups for four steps. The second group's episode ends at the second step.
        let (mut nominal, mut hidden) = (Nominal::default(), normals(6, &mut rng));
        for index in 0..4 {
            let obs = Obs { len: 2, states: normals(6, &mut rng), ..Obs::default() };
            let mut step = policy.act(&actor, &parameters, obs, &hidden, None);
            (index == 1).then(|| step.forget(1));
            hidden.clone_from(&step.next_hidden);
            nominal.append(&step);
        }
        let differentiate = |parameters: &Parameters, targets: &[Vec<f32>; 2]| {
            let (mut gradient, config) = (Gradient::zeros(parameters, &actor.trained), &config.actor);
            let regression =
                Regression { policy: &policy, actor: &actor, parameters, nominal: &nominal, targets, config };
            (regression.add_gradient(&[0, 1], 4, &mut gradient), gradient)
        };
        assert!(differentiate(&parameters, &[nominal.means.clone(), Vec::new()]).0 < 1e-10, "it replays the rollout");
        let targets = [normals(8, &mut rng), Vec::new()];
        let mut gradient = differentiate(&parameters, &targets).1;
        for id in actor.trained.clone() {
            for (index, got) in gradient.get_mut(id).unwrap().iter().enumerate() {
                let [above, below, _] = [1e-2, -2e-2, 1e-2].map(|change| {
                    parameters.get_mut(id)[index] += change;
                    differentiate(&parameters, &targets).0 as f32
                });
                assert!((got - (above - below) / 2e-2).abs() < 1e-3, "{}: {got}", parameters.specs()[id].name);
            }
        }
    }
}
