//! The value function, which takes privileged observations and is never exported.

use std::f64::consts::SQRT_2;

use rand::seq::SliceRandom;
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Input, Mode, Network, Optimiser, ParamSpecs, Parameters, VECTOR_SHARD, gather};

use crate::config::sdpg::{ADAM, CriticConfig, SdpgConfig};
use crate::distributed::ProcessGroup;
use crate::losses;
use crate::networks::{Builder, Initialiser};
use crate::normalise::VecNormalize;

pub(super) struct Critic {
    network: Network,
    inputs: usize,
    pub(super) parameters: Parameters,
    pub(super) target: Parameters,
    pub(super) optimiser: Optimiser,
}

impl Critic {
    pub(super) fn new(inputs: usize, config: &CriticConfig, rng: &mut Pcg32) -> Self {
        let mut specs = ParamSpecs::default();
        let mut builder = Builder::new(&mut specs, "value", Initialiser::ORTHOGONAL);
        let (mut layers, width) = builder.elu_mlp(inputs, &config.hidden);
        layers.push(builder.named("output").output(width, 1, SQRT_2));
        let network = Network::new(|network| {
            let privileged = network.input(inputs);
            [network.apply(&layers, privileged)]
        });
        let optimiser = Optimiser::new(config.optimiser, ADAM, &specs, 0..specs.len());
        let parameters = Parameters::new(specs, rng);
        Self { network, inputs, target: parameters.clone(), parameters, optimiser }
    }

    /// The target network's value of each row, on the calling thread.
    pub(super) fn target_values(&self, normalised: Vec<f32>) -> Vec<f32> {
        let [values] = self.network.infer(&self.target, vec![Input::Floats(normalised)]);
        values
    }

    /// Gives the mean loss. There is a row for each step and environment.
    pub(super) fn update(
        &mut self,
        privileged: &[f32],
        normaliser: &VecNormalize,
        returns: &[f32],
        SdpgConfig { rollout, critic: config, .. }: &SdpgConfig,
        rng: &mut Pcg32,
        world: &ProcessGroup,
    ) -> f64 {
        let Self { network, inputs, parameters, target, optimiser } = self;
        let (members, shard) = (rollout.copies + 1, world.shard(VECTOR_SHARD));
        let part = world.part(rollout.groups).times(members);
        let mut order =
            Vec::from_iter((0..part.whole * rollout.horizon).step_by(if config.nominal_only { members } else { 1 }));
        let (samples, mut losses) = (if config.samples == 0 { order.len() } else { config.samples }, Vec::new());
        for _ in 0..config.epochs {
            for minibatch in order.partial_shuffle(rng, samples).0.chunks(config.minibatch) {
                let backward = |rows: &[usize], gradient: &mut Gradient| {
                    let mut input = gather(privileged, *inputs, rows);
                    normaliser.normalise_obs(&mut input, *inputs);
                    let pass = network.forward(parameters, vec![Input::Floats(input)], Mode::training(gradient));
                    let (loss, grad_output) = losses::mse(&pass.outputs[0], &gather(returns, 1, rows), 1.0);
                    pass.backward(&[&grad_output], gradient);
                    loss
                };
                let (rows, share) = part.cells(minibatch);
                let (gradient, loss) =
                    world.mean_gradient(parameters, &optimiser.trained, &rows, share, shard, backward);
                optimiser.step(parameters, gradient, config.learning_rate);
                losses.push(loss);
            }
        }
        target.polyak_update(parameters, &optimiser.trained, 1.0 - config.target_keep);
        losses.iter().sum::<f64>() / losses.len() as f64
    }
}
