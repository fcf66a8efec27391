//! The value function, which sees privileged state and never leaves the trainer.

use std::slice;

use rand::seq::SliceRandom;
use rand_pcg::Pcg32;
use tch::Reduction;

use crate::nn::{self, Blueprint, Graph, Layer, Optimiser, Standardise, VECTOR_SHARD, Weights};
use crate::settings::{CriticSettings, Settings};
use crate::team::Peers;

pub(super) struct Critic {
    layers: Vec<Layer>,
    inputs: usize,
    pub(super) standardise: Standardise,
    pub(super) weights: Weights,
    pub(super) target: Weights,
    pub(super) optimiser: Optimiser,
}

impl Critic {
    pub(super) fn new(inputs: usize, settings: &CriticSettings, rng: &mut Pcg32) -> Self {
        let mut blueprint = Blueprint::default();
        let standardise = blueprint.standardise("state", inputs);
        let first_trained = blueprint.next_id();
        let mut layers = standardise.layers().to_vec();
        layers.extend(blueprint.perceptron("value", inputs, &settings.hidden, 1, 1.0));
        let trained = first_trained..blueprint.next_id();
        let weights = Weights::new(blueprint, rng);
        Self {
            layers,
            inputs,
            standardise,
            target: weights.duplicate(),
            optimiser: Optimiser::new(settings.optimiser, &weights, trained),
            weights,
        }
    }

    /// The target network's value of each row.
    pub(super) fn target_values(&self, observations: &[f32]) -> Vec<f32> {
        let Self { layers, inputs, .. } = self;
        let [values] = nn::predict(&self.target, observations.len() / inputs, VECTOR_SHARD, |torch, rows| {
            [torch.layers(layers, &torch.rows(observations, *inputs, rows))]
        });
        values
    }

    pub(super) fn move_to(&mut self, device: tch::Device) {
        (self.weights, self.target) = (self.weights.on(device), self.target.on(device));
        self.optimiser.move_to(device);
    }

    /// Gives the mean loss. There is a row for each step and environment.
    pub(super) fn update(
        &mut self,
        (observations, returns): (&[f32], &[f32]),
        Settings { rollout, critic: settings, .. }: &Settings,
        rate_share: f64,
        rng: &mut Pcg32,
        peers: &Peers,
    ) -> f64 {
        let Self { layers, inputs, weights, target, optimiser, .. } = self;
        let (members, shard) = (rollout.copies + 1, peers.shard(VECTOR_SHARD));
        let part = peers.part(rollout.groups).times(members);
        let mut order: Vec<usize> =
            (0..part.whole * rollout.horizon).step_by(if settings.nominal_only { members } else { 1 }).collect();
        let learning_rate = settings.learning_rate * if settings.scheduled { rate_share } else { 1.0 };
        let mut losses = Vec::new();
        for _ in 0..settings.epochs {
            order.shuffle(rng);
            for rows in order.chunks(settings.minibatch) {
                let (rows, share) = part.cells(rows);
                let (mut loss, gradient) = nn::gradient(weights, &optimiser.trained, &rows, shard, |torch, rows| {
                    let values = torch.layers(layers, &torch.rows(observations, *inputs, rows));
                    values.mse_loss(&torch.rows(returns, 1, rows), Reduction::Mean)
                });
                let gradient = peers.mean_gradient(gradient, slice::from_mut(&mut loss), share);
                optimiser.step(weights, gradient, learning_rate);
                losses.push(loss);
            }
        }
        let _ = target.flat.lerp_(&weights.flat, 1.0 - settings.target_keep);
        losses.iter().sum::<f64>() / losses.len() as f64
    }
}
