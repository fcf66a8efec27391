//! The updates of SAC, TQC, DroQ, CrossQ, TD3, DDPG, DrQ-v2 and RLPD, which differ only in their settings.

mod loss;
mod model;
mod update;

use rand::seq::SliceRandom;
use rand_pcg::Pcg32;
use saccade_nn::{AdamConfig, Optimiser, OptimiserKind, ParamSpecs, Parameters};
use saccade_support::InputError;

use self::model::Model;
use self::update::{Draws, Update};
use super::Updater;
use super::buffer::Sample;
use super::replay::Replay;
use crate::config::{ActorCriticConfig, ActorKind, CommonConfig, Schedule};
use crate::context::Context;
use crate::env::Spaces;
use crate::learner::{Built, Named};
use crate::memory;
use crate::networks::Temperature;

pub(super) struct ActorCritic {
    config: ActorCriticConfig,
    learning_rate: Schedule,
    model: Model,
    target: Parameters,
    critic_optimiser: Optimiser,
    actor_optimiser: Optimiser,
    temperature: Temperature,
    /// The latest, which may be from an earlier iteration.
    actor_loss: f64,
}

impl Updater for ActorCritic {
    fn train(&mut self, context: &mut Context, replay: &Replay, steps: usize, updates: &mut u64) {
        let ActorCriticConfig { actor, critic_utd, actor_utd, policy_delay, .. } = self.config;
        if critic_utd == 0 {
            // The critics, and after each `policy_delay` of their updates the actor, from one batch.
            for _ in 0..replay.gradient_steps(steps) {
                let sample = replay.sample(context);
                let features = self.update_critics(context, &sample);
                *updates += 1;
                let updates_actor = updates.is_multiple_of(policy_delay as u64);
                if updates_actor {
                    self.update_actor(context, &sample, &features);
                }
                if self.config.target_networks && (updates_actor || actor != ActorKind::Deterministic) {
                    self.update_target(context, replay.config.tau);
                }
            }
        }
        // Or else so many updates of the critics and then of the actor, each from a batch of its own.
        for turn in (0..steps).flat_map(|_| 0..critic_utd + actor_utd) {
            let sample = replay.sample(context);
            if turn < critic_utd {
                self.update_critics(context, &sample);
                self.update_target(context, replay.config.tau);
            } else {
                self.update_actor(context, &sample, &[]);
            }
        }
        let report = &mut context.report;
        report.actor_loss = self.actor_loss;
        report.metrics.extend([("train/actor_loss", report.actor_loss), ("train/critic_loss", report.critic_loss)]);
        report.metrics.push(("train/std", report.noise_std));
        report.metrics.extend((actor == ActorKind::Stochastic).then(|| ("train/ent_coef", self.temperature.value())));
    }

    fn target(&mut self) -> &mut Parameters {
        &mut self.target
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        vec![&mut self.actor_optimiser, &mut self.critic_optimiser]
    }

    fn parameters(&self) -> Named<&Parameters> {
        vec![
            ("target", &self.target),
            ("temperature", &self.temperature.log),
            ("optimiser.policy", &self.actor_optimiser.state),
            ("optimiser.critics", &self.critic_optimiser.state),
            ("optimiser.temperature", &self.temperature.optimiser.state),
        ]
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        vec![
            ("target", &mut self.target),
            ("temperature", &mut self.temperature.log),
            ("optimiser.policy", &mut self.actor_optimiser.state),
            ("optimiser.critics", &mut self.critic_optimiser.state),
            ("optimiser.temperature", &mut self.temperature.optimiser.state),
        ]
    }
}

impl ActorCritic {
    pub(super) fn build(
        spaces: &Spaces,
        common: &CommonConfig,
        config: &ActorCriticConfig,
        rng: &mut Pcg32,
    ) -> Result<Built<dyn Updater>, InputError> {
        let mut specs = ParamSpecs::default();
        let (actor, model) = Model::new(&mut specs, spaces, common, config)?;
        memory::check(spaces, &specs, &actor, common)?;
        let [critic_optimiser, actor_optimiser] = [&model.trained_by_critics, &actor.trained]
            .map(|trained| Optimiser::new(OptimiserKind::Adam, common.adam(), &specs, trained.clone()));
        let parameters = Parameters::new(specs, rng);
        let updater = Self {
            config: config.clone(),
            learning_rate: common.learning_rate,
            model,
            target: parameters.clone(),
            critic_optimiser,
            actor_optimiser,
            temperature: Temperature::new(config.ent_coef.initial, AdamConfig::default()),
            actor_loss: 0.0,
        };
        Ok((actor, parameters, Box::new(updater)))
    }

    /// Only a deterministic actor has a target copy. Its running statistics lie past its trained parameters.
    fn update_target(&mut self, context: &Context, tau: f64) {
        let is_deterministic = self.config.actor == ActorKind::Deterministic;
        let end = if is_deterministic { self.target.specs().len() } else { self.actor_optimiser.trained.start };
        self.target.polyak_update(&context.parameters, &(0..end), tau);
    }

    /// Gives the encoder's features of `sample.obs`, for the actor's update to use again.
    fn update_critics(&mut self, context: &mut Context, sample: &Sample) -> Vec<f32> {
        let (config, model, optimiser) = (&self.config, &self.model, &mut self.critic_optimiser);
        let draws = Draws::new(context, sample, config);
        let (mut target_critics, sampled) = (Vec::from_iter(0..config.n_critics), config.num_sampled_critic_targets);
        if (1..config.n_critics).contains(&sampled) {
            target_critics = target_critics.partial_shuffle(&mut context.rng, sampled).0.to_vec();
        }
        let ent_coef = if config.backup_entropy { self.temperature.value() as f32 } else { 0.0 };
        let target = if config.target_networks { &self.target } else { &context.parameters };
        let update = Update { context, model, sample, config, draws, ent_coef };
        let (gradient, stats) = update.mean_gradient(optimiser, |rows, gradient| {
            update.critics_backward(target, &target_critics, rows, gradient)
        });
        let shared_rate = self.learning_rate.at(context.progress);
        let rate = if config.qf_learning_rate > 0.0 { config.qf_learning_rate } else { shared_rate };
        if optimiser.step(&mut context.parameters, gradient, rate) {
            stats.store_running_statistics(&mut context.parameters);
        }
        context.report.critic_loss = stats.loss;
        stats.features
    }

    /// Also updates the temperature. `features` may be empty.
    fn update_actor(&mut self, context: &mut Context, sample: &Sample, features: &[f32]) {
        let (config, model, optimiser) = (&self.config, &self.model, &mut self.actor_optimiser);
        let mut draws = Draws::new(context, sample, config);
        if config.actor == ActorKind::Deterministic {
            draws.noise.fill(0.0);
        }
        let update = Update { context, model, sample, config, draws, ent_coef: self.temperature.value() as f32 };
        let (gradient, stats) =
            update.mean_gradient(optimiser, |rows, gradient| update.actor_backward(features, rows, gradient));
        self.actor_loss = stats.loss;
        if optimiser.step(&mut context.parameters, gradient, self.learning_rate.at(context.progress)) {
            stats.store_running_statistics(&mut context.parameters);
            if config.actor == ActorKind::Stochastic && config.ent_coef.is_learned {
                let excess = stats.entropy - config.target_entropy.for_actions(context.actor.outputs);
                self.temperature.step(excess, self.learning_rate.at(0.0));
            }
        }
    }
}
