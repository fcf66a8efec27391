//! The updates of SAC, TQC, DroQ, CrossQ, TD3, DDPG, DrQ-v2 and RLPD, which differ only in their settings.

mod critics;
mod general;
mod plain;
mod targets;
mod update;

use std::ops::Range;

use rand::seq::SliceRandom;
use tch::Tensor;

use self::critics::Critics;
use self::plain::Plain;
use self::update::{Sums, Update};
use super::buffer::Sample;
use crate::agent::arena::Arena;
use crate::agent::core::Core;
use crate::agent::network::{Builder, Eyes, Initialiser, Output, Policy};
use crate::agent::settings::{ActorKind, Values};
use crate::nn::{Blueprint, Optimiser, ParameterId, Tuning, Weights};

const FOR_TEMPERATURE: Tuning = Tuning { momentum_decay: 0.9, epsilon: 1e-8, max_norm: 0.0, weight_decay: 0.0 };

/// The networks beyond the policy, before they have weights.
pub(in crate::agent) struct Plan {
    critics: Critics,
    of_actor: Range<ParameterId>,
}

pub(super) struct ActorCritic {
    critics: Critics,
    /// The quicker way to the gradients, if these networks allow it.
    plain: Option<Plain>,
    /// It trains the encoders too.
    pub(super) critic_optimiser: Optimiser,
    pub(super) actor_optimiser: Optimiser,
    /// The logarithm of the entropy bonus's weight.
    pub(super) temperature: Weights,
    pub(super) temperature_optimiser: Optimiser,
}

/// None if the convolutions do not fit.
pub(super) fn describe(blueprint: &mut Blueprint, arena: &Arena, settings: &Values) -> Option<(Eyes, Policy, Plan)> {
    // Each as in the library that its published results come from.
    let (output, initialiser) = match settings.actor {
        ActorKind::Stochastic => (Output::SquashedGaussian, Initialiser::LECUN),
        ActorKind::Deterministic => (Output::Squashed, Initialiser::Uniform),
        ActorKind::Scheduled => (Output::Squashed, Initialiser::LECUN),
    };
    let eyes =
        Eyes::describe(&mut Builder::new(blueprint, "encoder", settings, Initialiser::ORTHOGONAL), &arena.contract)?;
    let critics = Critics::describe(
        Builder::new(blueprint, "critics", settings, initialiser),
        &eyes,
        arena.actions.len(),
        settings,
    );
    let start = blueprint.next_id();
    let policy = Policy::describe(
        &mut Builder::new(blueprint, "policy", settings, initialiser),
        &eyes,
        arena.actions.len(),
        output,
    );
    let of_actor = start..policy.trained_end;
    Some((eyes, policy, Plan { critics, of_actor }))
}

impl ActorCritic {
    pub(super) fn new(plan: Plan, core: &mut Core, settings: &Values) -> Self {
        let mut temperature = Blueprint::default();
        temperature.constant("log", 1, settings.ent_coef.first.max(f64::MIN_POSITIVE).ln());
        let temperature = Weights::new(temperature, &mut core.rng);
        Self {
            critic_optimiser: Optimiser::adam(&core.weights, 0..plan.critics.trained_end, settings.tuning()),
            actor_optimiser: Optimiser::adam(&core.weights, plan.of_actor, settings.tuning()),
            temperature_optimiser: Optimiser::adam(&temperature, 0..1, FOR_TEMPERATURE),
            plain: Plain::new(core, &plan.critics, settings),
            critics: plan.critics,
            temperature,
        }
    }

    /// The parameters whose target copies are used.
    pub(super) fn followed(&self, settings: &Values) -> Range<ParameterId> {
        let of_actor = &self.actor_optimiser.trained;
        0..if settings.actor == ActorKind::Deterministic { of_actor.end } else { of_actor.start }
    }

    pub(super) fn entropy_weight(&self) -> f32 {
        self.temperature.flat.double_value(&[0]).exp() as f32
    }

    /// Gives the loss, and the encoders' features of `sample.seen` for the actor's update to use again.
    pub(super) fn update_critics(
        &mut self,
        core: &mut Core,
        target: &Weights,
        sample: &Sample,
        settings: &Values,
        progress: f64,
    ) -> (f64, Vec<f32>) {
        let mut update = Update::new(core, sample, &self.critic_optimiser, settings, progress);
        if (1..settings.n_critics).contains(&settings.num_sampled_critic_targets) {
            update.judges =
                update.judges.partial_shuffle(&mut core.rng, settings.num_sampled_critic_targets).0.to_vec();
        }
        update.entropy_weight = if settings.backup_entropy { self.entropy_weight() } else { 0.0 };
        let target = if settings.target_networks { target } else { &core.weights };
        let (gradient, shards) = match self.plain_on_cpu(core) {
            Some(plain) => plain.critics_gradient(core, target, &update),
            None => general::critics_gradient(core, &self.critics, target, &update),
        };
        let rate = if settings.qf_learning_rate > 0.0 {
            settings.qf_learning_rate
        } else {
            settings.learning_rate.at(progress)
        };
        let is_sound = self.critic_optimiser.step(&mut core.weights, gradient, rate);
        let Sums { loss, features, .. } = update.means(shards, is_sound.then_some(&mut core.weights));
        (loss, features)
    }

    /// Also steers the temperature. Gives the loss. `features` may be empty.
    pub(super) fn update_actor(
        &mut self,
        core: &mut Core,
        sample: &Sample,
        features: &[f32],
        settings: &Values,
        progress: f64,
    ) -> f64 {
        let mut update = Update::new(core, sample, &self.actor_optimiser, settings, progress);
        if settings.actor == ActorKind::Deterministic {
            update.noise.fill(0.0);
        }
        update.entropy_weight = self.entropy_weight();
        let (gradient, shards) = match self.plain_on_cpu(core) {
            Some(plain) => plain.actors_gradient(core, &update),
            None => general::actors_gradient(core, &self.critics, features, &update),
        };
        let is_sound = self.actor_optimiser.step(&mut core.weights, gradient, settings.learning_rate.at(progress));
        let Sums { loss, entropy, .. } = update.means(shards, is_sound.then_some(&mut core.weights));
        if is_sound && settings.actor == ActorKind::Stochastic && settings.ent_coef.is_learned {
            let excess = entropy - settings.target_entropy.for_actions(core.arena.actions.len());
            self.temperature_optimiser.step(
                &mut self.temperature,
                Tensor::from_slice(&[excess as f32]),
                settings.learning_rate.at(0.0),
            );
        }
        loss
    }

    fn plain_on_cpu(&self, core: &Core) -> Option<&Plain> {
        self.plain.as_ref().filter(|_| core.weights.flat.device() == tch::Device::Cpu)
    }
}
