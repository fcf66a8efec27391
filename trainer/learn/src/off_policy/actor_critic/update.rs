//! The gradients of the critics' and the actor's losses, for one shard of a batch.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Input, Mode, Optimiser, ParamId, Parameters, gather, mean_gradient};

use super::loss;
use super::model::{ACTIONS, FEATURES, Model};
use crate::config::{ActorCriticConfig, ActorKind, Consensus};
use crate::context::Context;
use crate::env::Obs;
use crate::networks::{Gaussian, normals};
use crate::off_policy::buffer::Sample;
use crate::off_policy::exploration;

/// One optimiser step of the critics or the actor.
pub(super) struct Update<'a> {
    pub(super) context: &'a Context,
    pub(super) model: &'a Model,
    pub(super) sample: &'a Sample,
    pub(super) config: &'a ActorCriticConfig,
    pub(super) draws: Draws,
    pub(super) ent_coef: f32,
}

/// An update's random numbers. They are drawn beforehand, so that they do not depend on the threads.
pub(super) struct Draws {
    /// For each row or, under gSDE, one for all.
    pub(super) noise: Vec<f32>,
    dropout_seed: u64,
}

/// Sums over a shard's rows, or means over a batch's.
#[derive(Default)]
pub(super) struct LossStats {
    pub(super) loss: f64,
    pub(super) entropy: f64,
    /// The encoder's, for each row.
    pub(super) features: Vec<f32>,
    running_statistics: Vec<(ParamId, Vec<f32>)>,
}

impl LossStats {
    pub(super) fn store_running_statistics(&self, parameters: &mut Parameters) {
        self.running_statistics.iter().for_each(|(id, values)| parameters.get_mut(*id).copy_from_slice(values));
    }
}

impl Draws {
    pub(super) fn new(context: &mut Context, sample: &Sample, config: &ActorCriticConfig) -> Self {
        let draws = if context.actor.uses_sde() { 1 } else { sample.obs.len };
        let mut noise = normals(draws * context.actor.noise_len, &mut context.rng);
        let std = match config.actor {
            ActorKind::Stochastic => None,
            ActorKind::Deterministic => Some(config.target_policy_noise),
            ActorKind::Scheduled => Some(exploration::scheduled_std(config, context.progress)),
        };
        if let Some(std) = std {
            let limit = config.target_noise_clip as f32;
            noise.iter_mut().for_each(|value| *value = (*value * std as f32).clamp(-limit, limit));
        }
        Self { noise, dropout_seed: context.rng.random() }
    }
}

impl Update<'_> {
    /// Over the batch, for the parameters that `optimiser` trains.
    pub(super) fn mean_gradient(
        &self,
        optimiser: &Optimiser,
        backward: impl Fn(&[usize], &mut Gradient) -> LossStats + Sync,
    ) -> (Gradient, LossStats) {
        let (context, rows) = (self.context, Vec::from_iter(0..self.sample.obs.len));
        // Batch statistics need the whole batch on one thread.
        let shard = if self.config.batch_norm { rows.len() } else { context.shard() };
        let (gradient, shards) = mean_gradient(&context.parameters, &optimiser.trained, &rows, shard, backward);
        let mut means = LossStats::default();
        for LossStats { loss, entropy, features, running_statistics } in shards {
            means.loss += loss / rows.len() as f64;
            means.entropy += entropy / rows.len() as f64;
            means.features.extend(features);
            means.running_statistics.extend(running_statistics);
        }
        (gradient, means)
    }

    /// The TD targets come from the members `target_critics` of `target`.
    pub(super) fn critics_backward(
        &self,
        target: &Parameters,
        target_critics: &[usize],
        rows: &[usize],
        gradient: &mut Gradient,
    ) -> LossStats {
        let (Self { model, sample, config, .. }, parameters) = (self, &self.context.parameters);
        let (noise, mut rng) = self.noise_and_dropout(rows);
        let [next_features] = model.encoder.infer(parameters, sample.next_obs.inputs(rows));
        let of_actor = if config.actor == ActorKind::Deterministic { target } else { parameters };
        let next_states = sample.next_obs.rows(&sample.next_obs.states, rows);
        let heads: [_; 2] = model.actor.infer(of_actor, floats([next_features.clone(), next_states]));
        let ([next_actions, next_log_probs], _) = self.act(of_actor, &heads, &noise);
        let next_inputs = self.critic_inputs(next_features, &sample.next_obs, rows, next_actions);

        let encoded = (!model.is_privileged)
            .then(|| model.encoder.forward(parameters, sample.obs.inputs(rows), Mode::training(gradient)));
        let features = encoded.as_ref().map(|encoded| encoded.outputs[0].clone()).unwrap_or_default();
        let mut inputs =
            self.critic_inputs(features.clone(), &sample.obs, rows, sample.obs.rows(&sample.actions, rows));
        // CrossQ makes one pass, so that both halves are normalised by the same statistics.
        let is_joint = config.batch_norm && !config.target_networks;
        inputs.iter_mut().zip(&next_inputs).filter(|_| is_joint).for_each(|(input, next)| input.extend(next));
        let (input_gradient, dropout) = (Some(FEATURES), Some(&mut rng));
        let mode = Mode { input_gradient, dropout, batch_statistics: true, ..Mode::training(gradient) };
        let mut pass = model.critics.forward(parameters, floats(inputs), mode);
        let values = &pass.outputs[0];
        let next_values = if is_joint {
            let second_halves = Vec::from_iter(target_critics.iter().map(|critic| 2 * critic + 1));
            gather(values, rows.len() * config.n_quantiles, &second_halves)
        } else {
            let members = Some(target_critics).filter(|members| members.len() < config.n_critics);
            let mode = Mode { dropout: Some(&mut rng), members, ..Mode::default() };
            model.critics.forward(target, floats(next_inputs), mode).outputs.remove(0)
        };

        let (loss, grad_values) = self.critics_loss(rows, values, &next_values, &next_log_probs);
        let running_statistics = std::mem::take(&mut pass.running_statistics);
        let grad_features = pass.backward(&[&grad_values], gradient);
        encoded.map(|encoded| encoded.backward(&[&grad_features[..features.len()]], gradient));
        LossStats { loss, features, running_statistics, ..LossStats::default() }
    }

    /// `features` are the encoder's for the whole batch, or else empty.
    pub(super) fn actor_backward(&self, features: &[f32], rows: &[usize], gradient: &mut Gradient) -> LossStats {
        let (Self { model, sample: Sample { obs, .. }, config, .. }, parameters) = (self, &self.context.parameters);
        let (noise, mut rng) = self.noise_and_dropout(rows);
        let encoded =
            features.is_empty().then(|| model.encoder.forward(parameters, obs.inputs(rows), Mode::training(gradient)));
        let features = encoded.as_ref().map_or_else(|| obs.rows(features, rows), |encoded| encoded.outputs[0].clone());
        let input_gradient = model.is_privileged.then_some(FEATURES);
        let mode = Mode { input_gradient, batch_statistics: true, ..Mode::training(gradient) };
        let mut pass = model.actor.forward(parameters, floats([features.clone(), obs.rows(&obs.states, rows)]), mode);
        let ([actions, log_probs], gaussian) = self.act(parameters, &pass.outputs, &noise);

        let members = (config.consensus == Consensus::First).then_some(&[0][..]);
        let mode = Mode { input_gradient: Some(ACTIONS), dropout: Some(&mut rng), members, ..Mode::default() };
        let critics = model.critics.forward(parameters, floats(self.critic_inputs(features, obs, rows, actions)), mode);
        let (loss, grad_values) =
            loss::actor(&critics.outputs[0], [rows.len(), config.n_quantiles], config.consensus == Consensus::Min);
        let grad_actions = critics.backward(&[&grad_values], gradient);
        let [grad_output, grad_second] = match gaussian {
            Some(gaussian) => gaussian.squashed_backward(&noise, &grad_actions, self.ent_coef, gradient),
            // The gradient passes the clipping of the noisy action as if it were not there.
            None => {
                let through_tanh = |(grad, output): (&f32, &f32)| grad * (1.0 - output.tanh().powi(2));
                [grad_actions.iter().zip(&pass.outputs[0]).map(through_tanh).collect(), Vec::new()]
            }
        };
        let running_statistics = std::mem::take(&mut pass.running_statistics);
        let grad_features = pass.backward(&[&grad_output, &grad_second], gradient);
        encoded.map(|encoded| encoded.backward(&[&grad_features], gradient));
        let entropy = -log_probs.iter().sum::<f32>();
        let loss = (loss - self.ent_coef * entropy).into();
        LossStats { loss, entropy: entropy.into(), features: Vec::new(), running_statistics }
    }

    fn critic_inputs(&self, features: Vec<f32>, obs: &Obs, rows: &[usize], actions: Vec<f32>) -> [Vec<f32>; 3] {
        [if self.model.is_privileged { Vec::new() } else { features }, obs.rows(obs.widest(), rows), actions]
    }

    fn noise_and_dropout(&self, rows: &[usize]) -> (Vec<f32>, Pcg32) {
        let actor = &self.context.actor;
        let noise = gather(&self.draws.noise, actor.noise_len, if actor.uses_sde() { &[0] } else { rows });
        (noise, Pcg32::seed_from_u64(self.draws.dropout_seed ^ rows[0] as u64))
    }

    /// Noisy actions and their log probabilities, which are zero unless there is a Gaussian.
    fn act(&self, parameters: &Parameters, heads: &[Vec<f32>], noise: &[f32]) -> ([Vec<f32>; 2], Option<Gaussian<'_>>) {
        if self.config.actor == ActorKind::Stochastic {
            let gaussian = Gaussian::new(&self.context.actor, parameters, heads);
            return (gaussian.squashed(noise), Some(gaussian));
        }
        let actions = heads[0].iter().zip(noise).map(|(output, noise)| (output.tanh() + noise).clamp(-1.0, 1.0));
        ([actions.collect(), vec![0.0; noise.len() / self.context.actor.outputs]], None)
    }

    /// The sum of the critics' losses, and its gradient for `values`. A member's rows past `rows` have no loss.
    /// `log_probs` are those of the next actions.
    fn critics_loss(&self, rows: &[usize], values: &[f32], next_values: &[f32], log_probs: &[f32]) -> (f64, Vec<f32>) {
        let (Self { sample, config, .. }, quantiles) = (self, self.config.n_quantiles);
        let (mut sum, mut grad_values, mut targets) = (0.0, vec![0.0; values.len()], Vec::new());
        for (index, &row) in rows.iter().enumerate() {
            targets.clear();
            next_values
                .chunks(rows.len() * quantiles)
                .for_each(|member| targets.extend(&member[index * quantiles..][..quantiles]));
            loss::truncate(&mut targets, quantiles, config.top_quantiles_to_drop_per_net);
            let bonus = -self.ent_coef * log_probs[index];
            targets.iter_mut().for_each(|value| *value = sample.td_target(row, *value + bonus));
            for member in 0..config.n_critics {
                let start = member * values.len() / config.n_critics + index * quantiles;
                let weight = sample.critic_weights.get(row * config.n_critics + member).unwrap_or(&1.0);
                let grad = &mut grad_values[start..][..quantiles];
                sum += f64::from(weight * loss::critic(&values[start..][..quantiles], &targets, grad));
                grad.iter_mut().for_each(|grad| *grad *= weight);
            }
        }
        (sum, grad_values)
    }
}

fn floats<const INPUTS: usize>(inputs: [Vec<f32>; INPUTS]) -> Vec<Input> {
    inputs.map(Input::Floats).into()
}
