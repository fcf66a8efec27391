//! The gradients of the critics' and the actor's losses, for one shard of a batch.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Input, Mode, ParamId, Parameters, gather};

use super::loss;
use super::model::{ACTIONS, FEATURES, Model};
use crate::config::{ActorCriticConfig, ActorKind, Consensus};
use crate::context::Context;
use crate::env::Obs;
use crate::networks::{Gaussian, normals};
use crate::off_policy::buffer::Sample;
use crate::off_policy::exploration;

/// Its random numbers are drawn beforehand, so that they do not depend on the threads.
pub(super) struct Update<'a> {
    model: &'a Model,
    pub(super) sample: &'a Sample,
    pub(super) config: &'a ActorCriticConfig,
    /// For each row or, under gSDE, one for all.
    pub(super) noise: Vec<f32>,
    dropout_seed: u64,
    pub(super) ent_coef: f32,
}

/// Sums over a shard's rows.
#[derive(Default)]
pub(super) struct LossStats {
    pub(super) loss: f64,
    pub(super) entropy: f64,
    /// The encoder's, for each row.
    pub(super) features: Vec<f32>,
    pub(super) running_statistics: Vec<(ParamId, Vec<f32>)>,
}

impl<'a> Update<'a> {
    /// With no entropy bonus.
    pub(super) fn new(
        context: &mut Context,
        model: &'a Model,
        sample: &'a Sample,
        config: &'a ActorCriticConfig,
        progress: f64,
    ) -> Self {
        let draws = if context.actor.uses_sde() { 1 } else { sample.obs.len };
        let mut noise = normals(draws * context.actor.noise_len, &mut context.rng);
        let std = match config.actor {
            ActorKind::Stochastic => None,
            ActorKind::Deterministic => Some(config.target_policy_noise),
            ActorKind::Scheduled => Some(exploration::scheduled_std(config, progress)),
        };
        if let Some(std) = std {
            let limit = config.target_noise_clip as f32;
            noise.iter_mut().for_each(|value| *value = (*value * std as f32).clamp(-limit, limit));
        }
        Self { model, sample, config, noise, dropout_seed: context.rng.random(), ent_coef: 0.0 }
    }

    /// The TD targets come from the members `target_critics` of `target`.
    pub(super) fn critics_backward(
        &self,
        context: &Context,
        (target, target_critics): (&Parameters, &[usize]),
        rows: &[usize],
        gradient: &mut Gradient,
    ) -> LossStats {
        let (Self { model, sample, config, .. }, parameters) = (self, &context.parameters);
        let (noise, mut rng) = self.noise_and_dropout(context, rows);
        let [next_features] = model.encoder.infer(parameters, sample.next_obs.inputs(rows));
        let of_actor = if config.actor == ActorKind::Deterministic { target } else { parameters };
        let heads: [_; 2] = model
            .actor
            .infer(of_actor, floats([next_features.clone(), sample.next_obs.rows(&sample.next_obs.states, rows)]));
        let ([next_actions, next_log_probs], _) = self.sample_actions(context, of_actor, &heads, &noise);
        let next_inputs = self.critic_inputs(next_features, (&sample.next_obs, rows), next_actions);

        let encoded = (!model.is_privileged)
            .then(|| model.encoder.forward(parameters, sample.obs.inputs(rows), Mode::training(gradient)));
        let features = encoded.as_ref().map(|encoded| encoded.outputs[0].clone()).unwrap_or_default();
        let mut inputs =
            self.critic_inputs(features.clone(), (&sample.obs, rows), sample.obs.rows(&sample.actions, rows));
        // CrossQ makes one pass, so that both halves are normalised by the same statistics.
        let is_joint = config.batch_norm && !config.target_networks;
        inputs.iter_mut().zip(&next_inputs).filter(|_| is_joint).for_each(|(input, next)| input.extend(next));
        let mode = Mode {
            input_gradient: Some(FEATURES),
            dropout: Some(&mut rng),
            batch_statistics: true,
            ..Mode::training(gradient)
        };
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
    pub(super) fn actor_backward(
        &self,
        context: &Context,
        features: &[f32],
        rows: &[usize],
        gradient: &mut Gradient,
    ) -> LossStats {
        let (Self { model, sample: Sample { obs, .. }, config, .. }, parameters) = (self, &context.parameters);
        let (noise, mut rng) = self.noise_and_dropout(context, rows);
        let encoded =
            features.is_empty().then(|| model.encoder.forward(parameters, obs.inputs(rows), Mode::training(gradient)));
        let features = encoded.as_ref().map_or_else(|| obs.rows(features, rows), |encoded| encoded.outputs[0].clone());
        let input_gradient = model.is_privileged.then_some(FEATURES);
        let mode = Mode { input_gradient, batch_statistics: true, ..Mode::training(gradient) };
        let mut pass = model.actor.forward(parameters, floats([features.clone(), obs.rows(&obs.states, rows)]), mode);
        let ([actions, log_probs], gaussian) = self.sample_actions(context, parameters, &pass.outputs, &noise);

        let members = (config.consensus == Consensus::First).then_some(&[0][..]);
        let mode = Mode { input_gradient: Some(ACTIONS), dropout: Some(&mut rng), members, ..Mode::default() };
        let critics =
            model.critics.forward(parameters, floats(self.critic_inputs(features, (obs, rows), actions)), mode);
        let (loss, grad_values) =
            loss::actor(&critics.outputs[0], [rows.len(), config.n_quantiles], config.consensus == Consensus::Min);
        let grad_actions = critics.backward(&[&grad_values], gradient);
        let [grad_output, grad_second] = match gaussian {
            Some(gaussian) => gaussian.squashed_backward(&noise, (&grad_actions, self.ent_coef), gradient),
            // The gradient passes the clipping of the noisy action as if it were not there.
            None => [
                grad_actions
                    .iter()
                    .zip(&pass.outputs[0])
                    .map(|(grad, output)| grad * (1.0 - output.tanh().powi(2)))
                    .collect(),
                Vec::new(),
            ],
        };
        let running_statistics = std::mem::take(&mut pass.running_statistics);
        let grad_features = pass.backward(&[&grad_output, &grad_second], gradient);
        encoded.map(|encoded| encoded.backward(&[&grad_features], gradient));
        let entropy = -log_probs.iter().sum::<f32>();
        LossStats {
            loss: (loss - self.ent_coef * entropy).into(),
            entropy: entropy.into(),
            running_statistics,
            ..LossStats::default()
        }
    }

    fn critic_inputs(&self, features: Vec<f32>, (obs, rows): (&Obs, &[usize]), actions: Vec<f32>) -> [Vec<f32>; 3] {
        [if self.model.is_privileged { Vec::new() } else { features }, obs.rows(obs.widest(), rows), actions]
    }

    fn noise_and_dropout(&self, context: &Context, rows: &[usize]) -> (Vec<f32>, Pcg32) {
        let noise = gather(&self.noise, context.actor.noise_len, if context.actor.uses_sde() { &[0] } else { rows });
        (noise, Pcg32::seed_from_u64(self.dropout_seed ^ rows[0] as u64))
    }

    /// Noisy actions and their log probabilities, which are zero unless there is a Gaussian.
    fn sample_actions<'c>(
        &self,
        context: &'c Context,
        parameters: &Parameters,
        heads: &[Vec<f32>],
        noise: &[f32],
    ) -> ([Vec<f32>; 2], Option<Gaussian<'c>>) {
        if self.config.actor == ActorKind::Stochastic {
            let gaussian = Gaussian::new(&context.actor, parameters, heads);
            return (gaussian.squashed(noise), Some(gaussian));
        }
        let actions = heads[0].iter().zip(noise).map(|(output, noise)| (output.tanh() + noise).clamp(-1.0, 1.0));
        ([actions.collect(), vec![0.0; noise.len() / context.actor.outputs]], None)
    }

    /// The sum of the critics' losses, and its gradient for `values`. A member's rows past `rows` have no loss.
    fn critics_loss(
        &self,
        rows: &[usize],
        values: &[f32],
        next_values: &[f32],
        next_log_probs: &[f32],
    ) -> (f64, Vec<f32>) {
        let (Self { sample, config, .. }, quantiles) = (self, self.config.n_quantiles);
        let (mut sum, mut grad_values, mut targets) = (0.0, vec![0.0; values.len()], Vec::new());
        for (index, &row) in rows.iter().enumerate() {
            targets.clear();
            next_values
                .chunks(rows.len() * quantiles)
                .for_each(|member| targets.extend(&member[index * quantiles..][..quantiles]));
            loss::truncate(&mut targets, quantiles, config.top_quantiles_to_drop_per_net);
            let bonus = -self.ent_coef * next_log_probs[index];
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
