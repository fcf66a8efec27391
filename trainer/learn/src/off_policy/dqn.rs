//! Deep Q-learning (Mnih et al., 2015).

use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Mode, Network, Optimiser, OptimiserKind, ParamSpecs, Parameters, gather, mean_gradient};
use saccade_support::InputError;

use super::Updater;
use super::buffer::Sample;
use super::replay::Replay;
use crate::config::{CommonConfig, DqnConfig, OffPolicyConfig};
use crate::context::Context;
use crate::env::Spaces;
use crate::learner::{Built, Named};
use crate::networks::{Actor, Builder, Encoder, Head, Initialiser};
use crate::{losses, memory};

pub(super) struct Dqn {
    q_network: Network,
    target: Parameters,
    target_update_interval: usize,
    optimiser: Optimiser,
}

impl Updater for Dqn {
    /// The target's interval counts steps, not updates.
    fn on_step(&mut self, context: &Context, config: &OffPolicyConfig) {
        let envs = context.env.len();
        if (context.env_steps / envs as u64).is_multiple_of((self.target_update_interval / envs).max(1) as u64) {
            self.target.polyak_update(&context.parameters, &self.optimiser.trained, config.tau);
        }
    }

    fn train(&mut self, context: &mut Context, replay: &Replay, steps: usize, updates: &mut u64) {
        for _ in 0..replay.gradient_steps(steps) {
            let sample = replay.sample(context);
            self.update(context, &sample, replay.config.common.learning_rate.at(context.progress));
            *updates += 1;
        }
        context.report.metrics.push(("train/loss", context.report.critic_loss));
    }

    fn target(&mut self) -> &mut Parameters {
        &mut self.target
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        vec![&mut self.optimiser]
    }

    fn parameters(&self) -> Named<&Parameters> {
        vec![("target", &self.target), ("optimiser.policy", &self.optimiser.state)]
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        vec![("target", &mut self.target), ("optimiser.policy", &mut self.optimiser.state)]
    }
}

impl Dqn {
    /// The actor's outputs are the Q-values.
    pub(super) fn build(
        spaces: &Spaces,
        common: &CommonConfig,
        &DqnConfig { target_update_interval, .. }: &DqnConfig,
        rng: &mut Pcg32,
    ) -> Result<Built<dyn Updater>, InputError> {
        let mut specs = ParamSpecs::default();
        let encoder = Encoder::new(&mut specs, &spaces.contract.cameras, common, Initialiser::Uniform)?;
        let builder = Builder::new(&mut specs, "policy", Initialiser::Uniform);
        let actor = Actor::new(builder, encoder, spaces, common, Head::Discrete, 0);
        memory::check(spaces, &specs, &actor, common)?;
        let optimiser = Optimiser::new(OptimiserKind::Adam, common.adam(), &specs, 0..actor.trained.end);
        let parameters = Parameters::new(specs, rng);
        let dqn = Self { q_network: actor.network(), target: parameters.clone(), target_update_interval, optimiser };
        Ok((actor, parameters, Box::new(dqn)))
    }

    /// Reports the loss.
    fn update(&mut self, context: &mut Context, sample: &Sample, learning_rate: f64) {
        let (parameters, width) = (&context.parameters, context.actor.outputs);
        let backward = |rows: &[usize], gradient: &mut Gradient| {
            let [next_q, _] = self.q_network.infer(&self.target, sample.next_obs.inputs(rows));
            let best = next_q.chunks(width).map(|next_q| next_q.iter().copied().fold(f32::NEG_INFINITY, f32::max));
            let targets = Vec::from_iter(rows.iter().zip(best).map(|(&row, best)| sample.td_target(row, best)));

            let pass = self.q_network.forward(parameters, sample.obs.inputs(rows), Mode::training(gradient));
            let taken = rows.iter().enumerate().map(|(index, &row)| index * width + sample.actions[row] as usize);
            let taken = Vec::from_iter(taken);
            let (loss, grad_taken) = losses::smooth_l1(&gather(&pass.outputs[0], 1, &taken), &targets, 1.0, 1.0);
            let mut grad_output = vec![0.0; rows.len() * width];
            taken.into_iter().zip(grad_taken).for_each(|(index, grad)| grad_output[index] = grad);
            pass.backward(&[&grad_output], gradient);
            loss
        };
        let rows = Vec::from_iter(0..sample.obs.len);
        let (gradient, losses) = mean_gradient(parameters, &self.optimiser.trained, &rows, context.shard(), backward);
        self.optimiser.step(&mut context.parameters, gradient, learning_rate);
        context.report.critic_loss = losses.iter().sum::<f64>() / rows.len() as f64;
    }
}
