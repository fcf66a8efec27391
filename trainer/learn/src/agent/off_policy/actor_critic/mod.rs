//! The updates of SAC, TQC, DroQ, CrossQ, TD3, DDPG, DrQ-v2 and RLPD, which differ only in their settings.

mod loss;
mod model;
mod update;

use std::ops::Range;

use rand::seq::SliceRandom;
use saccade_nn::{AdamConfig, Gradient, Optimiser, OptimiserKind, ParamId, ParamSpecs, Parameters};
use saccade_support::InputError;

use self::model::Model;
use self::update::{LossStats, Update};
use super::buffer::Sample;
use crate::agent::arena::Arena;
use crate::agent::core::Context;
use crate::agent::settings::{ActorKind, Config};
use crate::networks::{Actor, Temperature};

pub(super) struct ActorCritic {
    model: Model,
    /// It trains the encoder too.
    pub(super) critic_optimiser: Optimiser,
    pub(super) actor_optimiser: Optimiser,
    pub(super) temperature: Temperature,
}

impl ActorCritic {
    pub(super) fn new(specs: &mut ParamSpecs, arena: &Arena, config: &Config) -> Result<(Actor, Self), InputError> {
        let (actor, model) = Model::new(specs, arena, config)?;
        crate::memory::check_size(specs, arena.name())?;
        let [critic_optimiser, actor_optimiser] = [&model.trained_by_critics, &actor.trained]
            .map(|trained| Optimiser::new(OptimiserKind::Adam, config.adam(), specs, trained.clone()));
        let temperature = Temperature::new(config.ent_coef.first, AdamConfig::default());
        Ok((actor, Self { model, critic_optimiser, actor_optimiser, temperature }))
    }

    /// The parameters whose target copies are used.
    pub(super) fn targets(&self, config: &Config) -> Range<ParamId> {
        let of_actor = &self.actor_optimiser.trained;
        0..if config.actor == ActorKind::Deterministic { of_actor.end } else { of_actor.start }
    }

    /// Gives the loss, and the encoder's features of `sample.obs` for the actor's update to use again.
    pub(super) fn update_critics(
        &mut self,
        context: &mut Context,
        target: &Parameters,
        sample: &Sample,
        config: &Config,
        progress: f64,
    ) -> (f64, Vec<f32>) {
        let mut update = Update::new(context, &self.model, sample, config, progress);
        let (mut target_critics, sampled) = (Vec::from_iter(0..config.n_critics), config.num_sampled_critic_targets);
        if (1..config.n_critics).contains(&sampled) {
            target_critics = target_critics.partial_shuffle(&mut context.rng, sampled).0.to_vec();
        }
        update.ent_coef = if config.backup_entropy { self.temperature.value() as f32 } else { 0.0 };
        let rate =
            if config.qf_learning_rate > 0.0 { config.qf_learning_rate } else { config.learning_rate.at(progress) };
        let (stats, _) = step(context, &mut self.critic_optimiser, rate, config, |context, rows, gradient| {
            let target = if config.target_networks { target } else { &context.parameters };
            update.critics_backward(context, (target, &target_critics), rows, gradient)
        });
        (stats.loss, stats.features)
    }

    /// Also updates the temperature. Gives the loss. `features` may be empty.
    pub(super) fn update_actor(
        &mut self,
        context: &mut Context,
        sample: &Sample,
        features: &[f32],
        config: &Config,
        progress: f64,
    ) -> f64 {
        let mut update = Update::new(context, &self.model, sample, config, progress);
        if config.actor == ActorKind::Deterministic {
            update.noise.fill(0.0);
        }
        update.ent_coef = self.temperature.value() as f32;
        let rate = config.learning_rate.at(progress);
        let (stats, is_finite) = step(context, &mut self.actor_optimiser, rate, config, |context, rows, gradient| {
            update.actor_backward(context, features, rows, gradient)
        });
        if is_finite && config.actor == ActorKind::Stochastic && config.ent_coef.is_learned {
            let excess = stats.entropy - config.target_entropy.for_actions(context.actor.outputs);
            self.temperature.step(excess, config.learning_rate.at(0.0));
        }
        stats.loss
    }
}

/// One optimiser step on a batch. Gives the batch's means, and whether the gradient was finite.
fn step(
    context: &mut Context,
    optimiser: &mut Optimiser,
    learning_rate: f64,
    config: &Config,
    backward: impl Fn(&Context, &[usize], &mut Gradient) -> LossStats + Sync,
) -> (LossStats, bool) {
    // Batch statistics need the whole batch on one thread.
    let (rows, shard) =
        (Vec::from_iter(0..config.batch_size), if config.batch_norm { config.batch_size } else { context.shard() });
    let (gradient, shards) =
        saccade_nn::mean_gradient(&context.parameters, &optimiser.trained, &rows, shard, |rows, gradient| {
            backward(context, rows, gradient)
        });
    let (is_finite, mut means) =
        (optimiser.step(&mut context.parameters, gradient, learning_rate), LossStats::default());
    for LossStats { loss, entropy, features, running_statistics } in shards {
        means.loss += loss / rows.len() as f64;
        means.entropy += entropy / rows.len() as f64;
        means.features.extend(features);
        for (id, values) in running_statistics.into_iter().filter(|_| is_finite) {
            context.parameters.get_mut(id).copy_from_slice(&values);
        }
    }
    (means, is_finite)
}
