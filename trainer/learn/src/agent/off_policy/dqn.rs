//! Deep Q-learning (Mnih et al., 2015).

use saccade_nn::{Gradient, Mode, Network, Optimiser, OptimiserKind, ParamSpecs, Parameters};
use saccade_support::InputError;

use super::buffer::Sample;
use crate::agent::arena::Arena;
use crate::agent::core::Context;
use crate::agent::settings::Config;
use crate::losses;
use crate::networks::{Actor, Builder, Encoder, Head, Initialiser, Regularisation};

pub(super) struct Dqn {
    q_network: Network,
    pub(super) optimiser: Optimiser,
}

impl Dqn {
    /// The actor's outputs are the Q-values.
    pub(super) fn new(specs: &mut ParamSpecs, arena: &Arena, config: &Config) -> Result<(Actor, Self), InputError> {
        let encoder = Encoder::new(specs, &arena.contract.cameras, config, Initialiser::Uniform)?;
        let (builder, spaces) =
            (Builder::new(specs, "policy", Initialiser::Uniform), (arena.contract.state_len(), &arena.actions));
        let actor = Actor::new(builder, encoder, spaces, config, (Head::Discrete, 0, Regularisation::default()));
        crate::memory::check_size(specs, arena.name())?;
        let optimiser = Optimiser::new(OptimiserKind::Adam, config.adam(), specs, 0..actor.trained.end);
        let q_network = actor.network();
        Ok((actor, Self { q_network, optimiser }))
    }

    /// Gives the loss.
    pub(super) fn update(
        &mut self,
        context: &mut Context,
        target: &Parameters,
        sample: &Sample,
        learning_rate: f64,
    ) -> f64 {
        let (parameters, width) = (&context.parameters, context.actor.outputs);
        let backward = |rows: &[usize], gradient: &mut Gradient| {
            let [next_q, _] = self.q_network.infer(target, sample.next_obs.inputs(rows));
            let best = next_q.chunks(width).map(|next_q| next_q.iter().copied().fold(f32::NEG_INFINITY, f32::max));
            let targets = Vec::from_iter(rows.iter().zip(best).map(|(&row, best)| sample.td_target(row, best)));

            let pass = self.q_network.forward(parameters, sample.obs.inputs(rows), Mode::training(gradient));
            let taken = Vec::from_iter(
                rows.iter().enumerate().map(|(index, &row)| index * width + sample.actions[row] as usize),
            );
            let (loss, grad_taken) =
                losses::smooth_l1(&saccade_nn::gather(&pass.outputs[0], 1, &taken), &targets, 1.0, 1.0);
            let mut grad_output = vec![0.0; rows.len() * width];
            taken.into_iter().zip(grad_taken).for_each(|(index, grad)| grad_output[index] = grad);
            pass.backward(&[&grad_output], gradient);
            loss
        };
        let rows = Vec::from_iter(0..sample.obs.len);
        let (gradient, losses) =
            saccade_nn::mean_gradient(parameters, &self.optimiser.trained, &rows, context.shard(), backward);
        self.optimiser.step(&mut context.parameters, gradient, learning_rate);
        losses.iter().sum::<f64>() / rows.len() as f64
    }
}
