//! The actor's weights, and its regression towards the ascent directions.

use std::slice;

use rand::seq::SliceRandom;
use rand_pcg::Pcg32;
use tch::{Kind, Reduction, Tensor};

use super::actor::Actor;
use super::rollout::{Nominal, Rollout};
use super::targets;
use crate::nn::{self, Blueprint, IMAGE_SHARD, Optimiser, Torch, VECTOR_SHARD, Weights};
use crate::settings::{ActorSettings, Method, Noise, Settings};
use crate::team::Peers;

const LOG_STD_RANGE: [f64; 2] = [-5.0, 2.0];
const FIRST_TEMPERATURE: f64 = 0.01;
const TEMPERATURE_RATE: f64 = 1e-3;
/// Smaller than a training shard, so that even a few groups keep several threads busy.
const DECISION_SHARD: usize = 16;

pub(super) struct Policy {
    pub(super) actor: Actor,
    pub(super) weights: Weights,
    pub(super) optimiser: Optimiser,
    /// The logarithm of the entropy bonus's weight, which steers σ towards its target.
    pub(super) temperature: Weights,
    pub(super) temperature_optimiser: Optimiser,
}

impl Policy {
    pub(super) fn new(actor: Actor, blueprint: Blueprint, method: Method, rng: &mut Pcg32) -> Self {
        let weights = Weights::new(blueprint, rng);
        let mut temperature = Blueprint::default();
        temperature.constant("log", 1, FIRST_TEMPERATURE.ln());
        let temperature = Weights::new(temperature, rng);
        Self {
            optimiser: Optimiser::new(method, &weights, actor.policy_parameters.clone()),
            temperature_optimiser: Optimiser::new(Method::Adam, &temperature, 0..1),
            actor,
            weights,
            temperature,
        }
    }

    /// The temperature stays, because only the CPU reads it.
    pub(super) fn move_to(&mut self, device: tch::Device) {
        self.weights = self.weights.on(device);
        self.optimiser.move_to(device);
    }

    /// The weight of the entropy bonus.
    pub(super) fn temperature(&self) -> f64 {
        self.temperature.flat.double_value(&[0]).exp()
    }

    /// Moves fixed noise along a straight line in its logarithm, if the settings give that an end.
    pub(super) fn schedule_noise(&mut self, settings: &ActorSettings, progress: f64) {
        if let (Noise::Fixed, Some(last)) = (settings.noise, settings.final_log_std) {
            let first = settings.initial_log_std;
            let _ = self.weights.get(self.actor.log_std).fill_(first + (last - first) * progress.min(1.0));
        }
    }

    /// For `count` observations: what the head was given, and its mean and log deviation, cut off.
    pub(super) fn decide(&self, view: View, states: &[f32], count: usize) -> [Vec<f32>; 3] {
        let actor = &self.actor;
        let shard = if matches!(view, View::Images([_, ..])) { DECISION_SHARD } else { VECTOR_SHARD };
        nn::predict(&self.weights, count, shard, |torch, rows| {
            let state = torch.rows(states, actor.state_len, rows);
            let perceived = match view {
                View::Images(images) => actor.perceive(torch, &torch.images(images, &actor.image_shapes, rows), &state),
                View::StandIn(values) => actor.suppose(torch, &torch.rows(values, values.len() / count, rows), &state),
            };
            let [mean, log_std] = cut_off(actor.distribution(torch, &perceived));
            [perceived, mean, log_std]
        })
    }

    /// Gives the mean loss. `returns` has one value for each step and environment.
    pub(super) fn update(
        &mut self,
        rollout: &Rollout,
        returns: &[f32],
        settings: &Settings,
        rate_share: f64,
        rng: &mut Pcg32,
        peers: &Peers,
    ) -> f64 {
        let count = returns.len() / (settings.rollout.copies + 1);
        let [mean_targets, log_std_targets] = regression_targets(rollout, returns, settings);
        let (axes, temperature) = (mean_targets.len() / count, self.temperature());
        let (actor, Nominal { images, states, perceived, .. }) = (&self.actor, &rollout.nominal);
        let learns_noise = settings.actor.noise != Noise::Fixed;
        let loss = |torch: &mut Torch, rows: &[usize]| {
            let perceived = if images.is_empty() {
                torch.rows(perceived, perceived.len() / count, rows)
            } else {
                let images = torch.images(images, &actor.image_shapes, rows);
                actor.perceive(torch, &images, &torch.rows(states, actor.state_len, rows))
            };
            // A prediction that is not cut off keeps its gradient when it saturates.
            let predicted = actor.distribution(torch, &perceived);
            let [mean, log_std] = if settings.actor.clamp_in_loss { cut_off(predicted) } else { predicted };
            let for_mean = mean.mse_loss(&torch.rows(&mean_targets, axes, rows), Reduction::Mean);
            if !learns_noise {
                return for_mean;
            }
            for_mean + log_std.mse_loss(&torch.rows(&log_std_targets, axes, rows), Reduction::Mean)
                - log_std.mean(Kind::Float) * temperature
        };

        let shard = peers.shard(if images.is_empty() { VECTOR_SHARD } else { IMAGE_SHARD });
        let part = peers.part(settings.rollout.groups);
        let mut order: Vec<usize> = (0..part.whole * settings.rollout.horizon).collect();
        let mut losses = Vec::new();
        for _ in 0..settings.actor.epochs {
            order.shuffle(rng);
            for rows in order.chunks(order.len().div_ceil(settings.actor.minibatches)) {
                let (rows, share) = part.cells(rows);
                let (mut loss, gradient) = nn::gradient(&self.weights, &self.optimiser.trained, &rows, shard, loss);
                let gradient = peers.mean_gradient(gradient, slice::from_mut(&mut loss), share);
                self.optimiser.step(&mut self.weights, gradient, settings.actor.learning_rate * rate_share);
                let _ = self.weights.get(actor.log_std).clamp_(LOG_STD_RANGE[0], LOG_STD_RANGE[1]);
                losses.push(loss);
            }
        }

        if learns_noise {
            let excess = peers.mean(rollout.nominal.mean_std(), part.share()) - settings.actor.target_std;
            let gradient = Tensor::from_slice(&[(temperature * excess) as f32]);
            self.temperature_optimiser.step(&mut self.temperature, gradient, TEMPERATURE_RATE);
        }
        losses.iter().sum::<f64>() / losses.len() as f64
    }
}

/// What a decision is based on, besides the state input.
#[derive(Clone, Copy)]
pub(super) enum View<'a> {
    Images(&'a [Vec<u8>]),
    /// Values that take the place of the estimator's output.
    StandIn(&'a [f32]),
}

fn cut_off([mean, log_std]: [Tensor; 2]) -> [Tensor; 2] {
    [mean.clamp(-Actor::MAX_MEAN, Actor::MAX_MEAN), log_std.clamp(LOG_STD_RANGE[0], LOG_STD_RANGE[1])]
}

/// The means and log deviations that the actor should have had, for each step and group.
fn regression_targets(rollout: &Rollout, returns: &[f32], settings: &Settings) -> [Vec<f32>; 2] {
    let Nominal { means, log_stds, .. } = &rollout.nominal;
    let (members, axes) = (settings.rollout.copies + 1, rollout.noise.len() / returns.len());
    let stds: Vec<f32> = log_stds.iter().map(|log_std| log_std.exp()).collect();
    let groups =
        returns.chunks_exact(members).zip(rollout.noise.chunks_exact(members * axes)).zip(stds.chunks_exact(axes));
    let directions =
        groups.flat_map(|((returns, noise), std)| targets::directions(returns, noise, std, &settings.returns));
    let (limit, [lowest, highest]) = (Actor::MAX_MEAN as f32, LOG_STD_RANGE.map(|bound| bound as f32));
    let (means, log_stds) = (directions.zip(means).zip(log_stds))
        .map(|(([for_mean, for_log_std], mean), log_std)| {
            ((mean + for_mean).clamp(-limit, limit), (log_std + for_log_std).clamp(lowest, highest))
        })
        .unzip();
    [means, log_stds]
}
