//! PPO's actor and critic, which share an encoder unless the critic is privileged.

use saccade_nn::{Gradient, Layer, Mode, Network, Node, ParamSpecs};
use saccade_support::InputError;

use crate::config::PpoConfig;
use crate::context::Context;
use crate::env::{Actions, Obs, Spaces};
use crate::networks::{Actor, Builder, Encoder, Gaussian, Head, Initialiser};

pub(super) struct Model {
    /// Gives the actor's heads. A discrete actor's first is log probabilities.
    pub(super) policy: Network,
    /// Gives the same, and then the value.
    actor_critic: Network,
}

impl Model {
    pub(super) fn new(
        specs: &mut ParamSpecs,
        spaces: &Spaces,
        config: &PpoConfig,
    ) -> Result<(Actor, Self), InputError> {
        let initialiser = if config.ortho_init { Initialiser::ORTHOGONAL } else { Initialiser::Uniform };
        let is_privileged = config.common.privileged_critic;
        let encoder = Encoder::new(specs, &spaces.contract.cameras, &config.common, initialiser)?;
        let width =
            if is_privileged { spaces.privileged_len } else { encoder.features_len + spaces.contract.state_len() };
        let mut builder = Builder::new(specs, "value", initialiser);
        let (mut critic, width) = builder.mlp(width, &config.common.net_arch.qf, &config.common);
        critic.push(builder.output(width, 1, 1.0));
        let (head, to_log_probs) = match spaces.actions {
            Actions::Discrete(_) => (Head::Discrete, &[Layer::LogSoftmax][..]),
            Actions::Continuous(_) => (Head::Gaussian { fixed_variance: config.var }, &[][..]),
        };
        let builder = Builder::new(specs, "policy", initialiser);
        let actor = Actor::new(builder, encoder, spaces, &config.common, head, 0);
        let [policy, actor_critic] = [false, true].map(|has_critic| {
            Network::new(|network| {
                let [features, state] = actor.encode(network, &[]);
                let [output, second] = actor.heads(network, features, state);
                let critic_input = match (has_critic, is_privileged) {
                    (false, _) => Node::default(),
                    (true, false) => network.concat(&[features, state]),
                    (true, true) => network.input(spaces.privileged_len),
                };
                [network.apply(to_log_probs, output), second, network.apply(&critic, critic_input)]
            })
        });
        Ok((actor, Self { policy, actor_critic }))
    }

    /// For the first `count` observations, the distributions as [`super::Distribution`] takes them, and the values.
    pub(super) fn evaluate(&self, context: &Context, obs: &Obs, count: usize) -> [Vec<f32>; 2] {
        saccade_nn::predict(&context.parameters, count, context.shard(), |rows| {
            let outputs: [_; 3] = self.actor_critic.infer(&context.parameters, obs.inputs_with(&obs.privileged, rows));
            distributions_and_values(context, &outputs).0
        })
    }

    /// Adds the gradient of a loss. `grad_outputs` is given what [`Model::evaluate`] gives, and gives its gradient.
    pub(super) fn backward(
        &self,
        context: &Context,
        obs: &Obs,
        rows: &[usize],
        gradient: &mut Gradient,
        grad_outputs: impl FnOnce([Vec<f32>; 2]) -> [Vec<f32>; 2],
    ) {
        let pass = self.actor_critic.forward(
            &context.parameters,
            obs.inputs_with(&obs.privileged, rows),
            Mode::training(gradient),
        );
        let (outputs, gaussian) = distributions_and_values(context, &pass.outputs);
        let [mut grad_output, grad_values] = grad_outputs(outputs);
        if let Some(gaussian) = gaussian {
            let half = |first: usize| {
                grad_output.chunks(context.actor.outputs).skip(first).step_by(2).flatten().copied().collect()
            };
            // As in Stable-Baselines3, gSDE's variance does not train the trunk.
            gaussian.backward(half(1), gradient);
            grad_output = half(0);
        }
        pass.backward(&[&grad_output, &[], &grad_values], gradient);
    }
}

fn distributions_and_values<'a>(context: &'a Context, outputs: &[Vec<f32>]) -> ([Vec<f32>; 2], Option<Gaussian<'a>>) {
    if let Actions::Discrete(_) = context.spaces.actions {
        return ([outputs[0].clone(), outputs[2].clone()], None);
    }
    let (gaussian, width) = (Gaussian::new(&context.actor, &context.parameters, outputs), context.actor.outputs);
    let rows = gaussian.mean.chunks(width).zip(gaussian.log_std.chunks(width));
    let distributions = rows.flat_map(|(mean, log_std)| mean.iter().chain(log_std)).copied().collect();
    ([distributions, outputs[2].clone()], Some(gaussian))
}
