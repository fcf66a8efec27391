//! Runs the actor, and regresses it towards the ascent directions.

use rand::seq::SliceRandom;
use saccade_nn::{
    AdamConfig, Gradient, IMAGE_SHARD, Input, Mode, Network, Optimiser, ParamId, Parameters, VECTOR_SHARD,
};

use super::actor::SdpgActor;
use super::rollout::Rollout;
use super::targets;
use crate::config::sdpg::{ADAM, ActorConfig, Noise, SdpgConfig};
use crate::context::Context;
use crate::distributed::{Part, ProcessGroup};
use crate::env::{Obs, Spaces};
use crate::losses;
use crate::networks::{Actor, Gaussian, Temperature, mean_std};

const LOG_STD_RANGE: [f32; 2] = [-5.0, 2.0];
const INITIAL_TEMPERATURE: f64 = 0.01;
const TEMPERATURE_LEARNING_RATE: f64 = 1e-3;
/// Smaller than a training shard, so that even a few groups keep several threads busy.
const INFERENCE_SHARD: usize = 16;

/// What the actor was given and gave, with a row for each step and group.
#[derive(Default)]
pub(super) struct Nominal {
    /// Normalised. It has images only if the policy's gradient goes through the encoder.
    pub(super) obs: Obs,
    /// Empty unless the actor sees the estimate.
    pub(super) estimates: Vec<f32>,
    pub(super) means: Vec<f32>,
    pub(super) log_stds: Vec<f32>,
}

impl Nominal {
    pub(super) fn append(&mut self, step: &Self) {
        self.obs.append(&step.obs);
        self.estimates.extend(&step.estimates);
        self.means.extend(&step.means);
        self.log_stds.extend(&step.log_stds);
    }

    fn inputs(&self, rows: &[usize]) -> Vec<Input> {
        self.obs.inputs_with(&self.estimates, rows)
    }
}

pub(super) struct Policy {
    /// From [`Nominal::inputs`] to the actor's heads.
    network: Network,
    /// If the actor sees the estimate, the network that gives it.
    estimator: Option<Network>,
    log_std: ParamId,
    /// Of the mean, and of the log standard deviation.
    ranges: [[f32; 2]; 2],
    pub(super) optimiser: Optimiser,
    /// It steers σ towards its target.
    pub(super) temperature: Temperature,
}

impl Policy {
    pub(super) fn new(layers: &SdpgActor, spaces: &Spaces, config: &ActorConfig) -> Self {
        let SdpgActor { specs, actor, estimator, log_std } = layers;
        let estimator = actor.estimator.as_ref().and(estimator.clone()).map(|(network, _)| network);
        let from_estimate = |network: &mut Network| {
            let [state, estimate] = [actor.state_len, spaces.estimate_len].map(|width| network.input(width));
            actor.heads(network, estimate, state)
        };
        Self {
            network: if estimator.is_some() { Network::new(from_estimate) } else { actor.network() },
            estimator,
            log_std: *log_std,
            ranges: [[-config.max_mean as f32, config.max_mean as f32], LOG_STD_RANGE],
            optimiser: Optimiser::new(
                config.optimiser,
                AdamConfig { weight_decay: config.weight_decay, ..ADAM },
                specs,
                actor.trained.clone(),
            ),
            temperature: Temperature::new(INITIAL_TEMPERATURE, ADAM),
        }
    }

    /// Anneals fixed noise linearly in its logarithm, if the settings give that a final value.
    pub(super) fn schedule_noise(&self, parameters: &mut Parameters, config: &ActorConfig, progress: f64) {
        if let (Noise::Fixed, Some(last)) = (config.noise, config.final_log_std) {
            let first = config.initial_log_std;
            parameters.get_mut(self.log_std).fill((first + (last - first) * progress.min(1.0)) as f32);
        }
    }

    /// One step's rows. `stand_in` takes the place of the estimator's output, and then `obs` needs no images.
    pub(super) fn act(&self, actor: &Actor, parameters: &Parameters, obs: Obs, stand_in: Option<Vec<f32>>) -> Nominal {
        let mut step = Nominal { obs, ..Nominal::default() };
        if let Some(estimator) = &self.estimator {
            let estimate = |rows: &[usize]| estimator.infer(parameters, step.obs.inputs(rows));
            let estimated = || saccade_nn::predict(parameters, step.obs.len, INFERENCE_SHARD, estimate);
            [step.estimates] = stand_in.map_or_else(estimated, |values| [values]);
            step.obs.images.clear();
        }
        let shard = if step.obs.images.is_empty() { VECTOR_SHARD } else { INFERENCE_SHARD };
        [step.means, step.log_stds] = saccade_nn::predict(parameters, step.obs.len, shard, |rows| {
            let gaussian = Gaussian::new(actor, parameters, &self.network.infer::<2>(parameters, step.inputs(rows)));
            [clipped(&gaussian.mean, self.ranges[0]), clipped(&gaussian.log_std, self.ranges[1])]
        });
        step
    }

    /// Gives the mean loss.
    pub(super) fn update(&mut self, context: &mut Context, rollout: &Rollout, config: &SdpgConfig) -> f64 {
        let Context { actor, parameters, rng, world, part, .. } = context;
        let (nominal, targets) = (&rollout.nominal, self.regression_targets(rollout, config, world, part));
        let shard = world.shard(if nominal.obs.images.is_empty() { VECTOR_SHARD } else { IMAGE_SHARD });
        let (mut order, mut losses) = (Vec::from_iter(0..part.whole * config.rollout.horizon), Vec::new());
        for _ in 0..config.actor.epochs {
            order.shuffle(rng);
            for minibatch in order.chunks(order.len().div_ceil(config.actor.minibatches)) {
                let backward = |rows: &[usize], gradient: &mut Gradient| {
                    let pass = self.network.forward(parameters, nominal.inputs(rows), Mode::training(gradient));
                    let gaussian = Gaussian::new(actor, parameters, &pass.outputs);
                    let targets = targets.each_ref().map(|table| nominal.obs.rows(table, rows));
                    let (loss, [grad_mean, grad_log_std]) = self.loss(&gaussian, &targets, &config.actor);
                    let grad_second = gaussian.backward(grad_log_std, gradient);
                    pass.backward(&[&grad_mean, &grad_second], gradient);
                    loss
                };
                let (rows, share) = part.cells(minibatch);
                let (gradient, loss) =
                    world.mean_gradient(parameters, &self.optimiser.trained, &rows, share, shard, backward);
                self.optimiser.step(parameters, gradient, config.actor.learning_rate);
                let log_std = parameters.get_mut(self.log_std);
                log_std.copy_from_slice(&clipped(log_std, LOG_STD_RANGE));
                losses.push(loss);
            }
        }
        if config.actor.noise != Noise::Fixed {
            let excess = world.mean(mean_std(&nominal.log_stds), part.share()) - config.actor.target_std;
            self.temperature.step(self.temperature.value() * excess, TEMPERATURE_LEARNING_RATE);
        }
        losses.iter().sum::<f64>() / losses.len() as f64
    }

    /// The means and log standard deviations that the actor should have had, for each step and group.
    fn regression_targets(
        &self,
        rollout: &Rollout,
        config: &SdpgConfig,
        world: &ProcessGroup,
        part: &Part,
    ) -> [Vec<f32>; 2] {
        let Rollout { nominal: Nominal { means, log_stds, .. }, noise, actor_returns: returns, .. } = rollout;
        let mean = |values: &[f32]| {
            world.mean(values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64, part.share()) as f32
        };
        let scales = targets::advantage_scales(returns, config.rollout.copies + 1, &config.returns, mean);
        let stds = Vec::from_iter(log_stds.iter().map(|log_std| log_std.exp()));
        let directions = targets::directions(returns, &scales, noise, &stds, config.returns.top_k);
        [(0, means, config.actor.step_size as f32), (1, log_stds, 1.0)].map(|(head, outputs, step_size)| {
            let [low, high] = self.ranges[head];
            let moved = outputs.iter().zip(&directions).map(|(output, direction)| output + step_size * direction[head]);
            moved.map(|target| target.clamp(low, high)).collect()
        })
    }

    /// The sum over the rows of the mean over the actions, and its gradient for the mean and the log deviation.
    fn loss(&self, gaussian: &Gaussian, targets: &[Vec<f32>; 2], config: &ActorConfig) -> (f64, [Vec<f32>; 2]) {
        let (mut sum, mut grads, weight) = (0.0, [Vec::new(), Vec::new()], (gaussian.actor.outputs as f32).recip());
        let entropy_weights = [0.0, self.temperature.value() as f32 * weight];
        let heads = if config.noise == Noise::Fixed { 1 } else { 2 };
        for (head, outputs) in [&gaussian.mean, &gaussian.log_std].into_iter().enumerate().take(heads) {
            // A prediction that is not clipped keeps its gradient when it saturates.
            let predicted = if config.clamp_in_loss { clipped(outputs, self.ranges[head]) } else { outputs.clone() };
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

fn clipped(values: &[f32], [low, high]: [f32; 2]) -> Vec<f32> {
    values.iter().map(|value| value.clamp(low, high)).collect()
}
