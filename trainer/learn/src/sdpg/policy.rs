//! Runs the actor, and updates it towards the ascent directions.

use rand::seq::SliceRandom;
use saccade_nn::{AdamConfig, Gradient, IMAGE_SHARD, Input, Network, Optimiser, ParamId, Parameters, VECTOR_SHARD};
use saccade_support::InputError;

use super::actor::SdpgActor;
use super::regression::Regression;
use super::rollout::Rollout;
use super::targets;
use crate::config::sdpg::{ADAM, ActorConfig, Noise, SdpgConfig};
use crate::context::Context;
use crate::distributed::{Part, ProcessGroup};
use crate::env::{Obs, Spaces};
use crate::networks::{Actor, Gaussian, Temperature, mean_std};
use crate::tensor_file::TensorFile;

const LOG_STD_RANGE: [f32; 2] = [-5.0, 2.0];
const INITIAL_TEMPERATURE: f64 = 0.01;
const TEMPERATURE_LEARNING_RATE: f64 = 1e-3;
/// Smaller than a training shard, so that even a few groups keep several threads busy.
const INFERENCE_SHARD: usize = 16;
/// The fewest sequences that are worth a thread.
const SEQUENCE_SHARD: usize = 8;

/// What the actor was given and gave, with a row for each step and group.
#[derive(Default)]
pub(super) struct Nominal {
    /// Normalised. It has images only if the policy's gradient goes through the encoder.
    pub(super) obs: Obs,
    /// Empty unless the actor sees the estimate.
    pub(super) estimates: Vec<f32>,
    pub(super) means: Vec<f32>,
    pub(super) log_stds: Vec<f32>,
    /// A GRU's state before the step, and after it. Where an episode ends, [`Nominal::forget`] zeroes the second.
    pub(super) hidden: Vec<f32>,
    pub(super) next_hidden: Vec<f32>,
}

impl Nominal {
    pub(super) fn append(&mut self, step: &Self) {
        self.obs.append(&step.obs);
        self.estimates.extend(&step.estimates);
        self.means.extend(&step.means);
        self.log_stds.extend(&step.log_stds);
        self.hidden.extend(&step.hidden);
        self.next_hidden.extend(&step.next_hidden);
    }

    pub(super) fn forget(&mut self, row: usize) {
        let width = self.next_hidden.len() / self.obs.len;
        self.next_hidden[row * width..][..width].fill(0.0);
    }

    /// `hidden` has just these rows.
    pub(super) fn inputs(&self, rows: &[usize], hidden: Vec<f32>) -> Vec<Input> {
        let mut inputs =
            if self.estimates.is_empty() { self.obs.inputs(rows) } else { self.obs.inputs_with(&self.estimates, rows) };
        inputs.push(Input::Floats(hidden));
        inputs
    }
}

pub(super) struct Policy {
    /// From [`Nominal::inputs`] to the actor's heads.
    pub(super) network: Network,
    /// If the actor sees the estimate, the network that gives it.
    estimator: Option<Network>,
    log_std: ParamId,
    /// Of the mean, and of the log standard deviation.
    pub(super) ranges: [[f32; 2]; 2],
    pub(super) optimiser: Optimiser,
    /// It steers σ towards its target.
    pub(super) temperature: Temperature,
    /// A GRU's state between rollouts, for the groups of every rank.
    pub(super) hidden: Vec<f32>,
}

impl Policy {
    pub(super) fn new(
        layers: &SdpgActor,
        spaces: &Spaces,
        SdpgConfig { actor: config, rollout, .. }: &SdpgConfig,
    ) -> Self {
        let SdpgActor { specs, actor, estimator, log_std } = layers;
        let estimator = actor.estimator.as_ref().and(estimator.clone()).map(|(network, _)| network);
        let network = Network::new(|network| {
            let [features, state] = if estimator.is_some() {
                let [state, estimate] = [actor.state_len, spaces.estimate_len].map(|width| network.input(width));
                [estimate, state]
            } else {
                actor.encode(network, &[])
            };
            actor.recurrent_heads(network, features, state)
        });
        Self {
            network,
            hidden: vec![0.0; rollout.groups * actor.hidden_size()],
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

    pub(super) fn restore_hidden(&mut self, hidden: &[f32], file: &TensorFile) -> Result<(), InputError> {
        if hidden.len() != self.hidden.len() {
            return Err(file.damaged("its hidden state does not fit its actor"));
        }
        self.hidden.copy_from_slice(hidden);
        Ok(())
    }

    /// Anneals fixed noise linearly in its logarithm, if the settings give that a final value.
    pub(super) fn schedule_noise(&self, parameters: &mut Parameters, config: &ActorConfig, progress: f64) {
        if let (Noise::Fixed, Some(last)) = (config.noise, config.final_log_std) {
            let first = config.initial_log_std;
            parameters.get_mut(self.log_std).fill((first + (last - first) * progress.min(1.0)) as f32);
        }
    }

    /// One step's rows. `stand_in` takes the place of the estimator's output, and then `obs` needs no images.
    pub(super) fn act(
        &self,
        actor: &Actor,
        parameters: &Parameters,
        obs: Obs,
        hidden: &[f32],
        stand_in: Option<Vec<f32>>,
    ) -> Nominal {
        let mut step = Nominal { obs, hidden: hidden.to_vec(), ..Nominal::default() };
        if let Some(estimator) = &self.estimator {
            let estimate = |rows: &[usize]| estimator.infer(parameters, step.obs.inputs(rows));
            let estimated = || saccade_nn::predict(parameters, step.obs.len, INFERENCE_SHARD, estimate);
            [step.estimates] = stand_in.map_or_else(estimated, |values| [values]);
            step.obs.images.clear();
        }
        let shard = if step.obs.images.is_empty() { VECTOR_SHARD } else { INFERENCE_SHARD };
        [step.means, step.log_stds, step.next_hidden] = saccade_nn::predict(parameters, step.obs.len, shard, |rows| {
            let outputs = self.network.infer(parameters, step.inputs(rows, step.obs.rows(hidden, rows)));
            let (gaussian, [_, _, next_hidden]) = (Gaussian::new(actor, parameters, &outputs), outputs);
            [clipped(&gaussian.mean, self.ranges[0]), clipped(&gaussian.log_std, self.ranges[1]), next_hidden]
        });
        step
    }

    /// Gives the mean loss.
    pub(super) fn update(&mut self, context: &mut Context, rollout: &Rollout, config: &SdpgConfig) -> f64 {
        let targets = self.regression_targets(rollout, config, &context.world, &context.part);
        self.regress(context, &rollout.nominal, &targets, config)
    }

    /// Moves the means and the log standard deviations towards `targets`, and carries a GRU's state on. Gives the mean
    /// loss.
    pub(super) fn regress(
        &mut self,
        context: &mut Context,
        nominal: &Nominal,
        targets: &[Vec<f32>; 2],
        config: &SdpgConfig,
    ) -> f64 {
        let Context { actor, parameters, rng, world, part, .. } = context;
        let shard = if nominal.obs.images.is_empty() { VECTOR_SHARD } else { IMAGE_SHARD };
        // A GRU learns from each group's whole rollout, and any other actor from single steps.
        let steps = if actor.gru.is_some() { config.rollout.horizon } else { 1 };
        let shard = world.shard(shard.div_ceil(steps).max(SEQUENCE_SHARD));
        let (mut order, mut losses) = (Vec::from_iter(0..part.whole * config.rollout.horizon / steps), Vec::new());
        for _ in 0..config.actor.epochs {
            order.shuffle(rng);
            for minibatch in order.chunks(order.len().div_ceil(config.actor.minibatches)) {
                let regression =
                    Regression { policy: self, actor, parameters, nominal, targets, config: &config.actor };
                let backward = |rows: &[usize], gradient: &mut Gradient| regression.add_gradient(rows, steps, gradient);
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
        if actor.gru.is_some() {
            let last_step = nominal.next_hidden.len() - part.len() * actor.hidden_size();
            self.hidden = world.gather(nominal.next_hidden[last_step..].to_vec());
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
        let (step_size, kept) = (config.actor.step_size as f32, 1.0 - config.actor.mean_penalty as f32);
        [(0, means, step_size, kept), (1, log_stds, 1.0, 1.0)].map(|(head, outputs, step_size, kept)| {
            let [low, high] = self.ranges[head];
            let moved =
                outputs.iter().zip(&directions).map(|(output, direction)| kept * output + step_size * direction[head]);
            moved.map(|target| target.clamp(low, high)).collect()
        })
    }
}

pub(super) fn clipped(values: &[f32], [low, high]: [f32; 2]) -> Vec<f32> {
    values.iter().map(|value| value.clamp(low, high)).collect()
}
