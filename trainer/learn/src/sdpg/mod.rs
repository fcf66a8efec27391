//! SDPG, the stochastic decoupled policy gradient of You et al. (2026).
//!
//! Only a few nominal environments are rendered and shown to the actor. Each leads physics-only copies, which replay
//! its actions with noise. The copies' returns say which way each action should move, and the actor is regressed
//! towards that. No gradient passes through the physics or the renderer.

mod actor;
mod critic;
mod estimator;
mod policy;
mod rewards;
mod rollout;
mod targets;

use std::borrow::Cow;
use std::collections::VecDeque;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use saccade_nn::{Optimiser, ParamSpecs, Parameters};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::actor::SdpgActor;
use self::critic::Critic;
use self::estimator::{Estimator, Example};
use self::policy::Policy;
use self::rollout::{Rollout, RolloutOptions};
use crate::config::SdpgConfig;
use crate::context::Context;
use crate::env::{Spaces, VecEnv};
use crate::learner::{Learner, Named};
use crate::memory;
use crate::networks::Actor;
use crate::tensor_file::{Table, TensorFile};

pub(crate) struct Sdpg {
    config: SdpgConfig,
    iterations: u64,
    policy: Policy,
    critic: Critic,
    estimator: Option<Estimator>,
}

#[derive(Serialize, Deserialize)]
struct State<'a> {
    iterations: u64,
    examples: Cow<'a, VecDeque<Example>>,
}

impl Sdpg {
    pub(crate) fn new(
        env: &dyn VecEnv,
        config: &SdpgConfig,
        rng: &mut Pcg32,
    ) -> Result<(Actor, Parameters, Self), InputError> {
        let (spaces, mut specs) = (env.spaces(), ParamSpecs::default());
        let described = SdpgActor::new(&mut specs, &spaces, config)?;
        check_memory(&spaces, &described, &specs, config)?;
        let policy = Policy::new(&described, &specs, &spaces, &config.actor);
        let estimator = described
            .estimator
            .zip(env.batch())
            .map(|(own, batch)| Estimator::new(own, &specs, batch.task(), &config.estimator));
        let parameters = Parameters::new(specs, rng);
        let critic = Critic::new(spaces.privileged_len, &config.critic, rng);
        Ok((described.actor, parameters, Self { config: config.clone(), iterations: 0, policy, critic, estimator }))
    }
}

impl Learner for Sdpg {
    fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        rollout::stagger(context, &self.config.rollout)
    }

    fn iterate(&mut self, context: &mut Context, progress: f64) -> Result<(), InputError> {
        let (config, Self { iterations, policy, critic, estimator, .. }) = (&self.config.at(progress), self);
        let lr_scale = config.schedule.scale(*iterations, progress);
        policy.schedule_noise(&mut context.parameters, &config.actor, progress);
        if let Some(batch) = context.env.batch_mut() {
            batch.set_terrain_difficulty(config.rollout.terrain_difficulty(progress));
        }
        let sees_estimate = context.actor.estimator.is_some();
        context.report.used_stand_in = sees_estimate && progress < config.estimator.stand_in;
        let options = RolloutOptions {
            examples: if estimator.is_some() { config.estimator.examples } else { 0 },
            stand_in_noise: context.report.used_stand_in.then_some(config.estimator.stand_in_noise as f32),
        };

        let (mut rng, normaliser, world) =
            (Pcg32::from_rng(&mut context.rng), context.normaliser.clone(), context.world.clone());
        let mut train_estimator = |parameters: &mut Parameters| {
            estimator.as_mut()?.update(parameters, &normaliser, lr_scale, &mut rng, &world)
        };
        let mut train_policy = |context: &mut Context| {
            let mut rollout = Rollout::collect(context, policy, &config.rollout, options)?;
            update(context, (policy, critic), &mut rollout, config, lr_scale);
            Ok::<_, InputError>(rollout)
        };
        // An estimator that shares no weights with the policy's loss trains a copy meanwhile, which keeps the cores busy.
        let (rollout, estimator_loss) = if sees_estimate {
            let mut copy = context.parameters.clone();
            let results = world.join(|| train_policy(context), || train_estimator(&mut copy));
            estimator
                .iter()
                .for_each(|estimator| context.parameters.polyak_update(&copy, &estimator.optimiser.trained, 1.0));
            results
        } else {
            (train_policy(context), train_estimator(&mut context.parameters))
        };
        let (rollout, report) = (rollout?, &mut context.report);

        *iterations += 1;
        context.normaliser.update_obs(&rollout.privileged, &world);
        if let Some(estimator) = estimator {
            estimator.store(rollout.examples, &world);
            report.render_time = estimator.take_render_time();
        }
        (report.noise_std, report.estimator_loss) =
            (world.mean(rollout.nominal.mean_std(), context.part.share()), estimator_loss);
        report.metrics = vec![
            ("train/actor_loss", report.actor_loss),
            ("train/critic_loss", report.critic_loss),
            ("train/std", report.noise_std),
            ("train/ent_coef", policy.temperature.value()),
            ("train/learning_rate", config.actor.learning_rate * lr_scale),
        ];
        report.metrics.extend(estimator_loss.map(|loss| ("train/estimator_loss", loss)));
        Ok(())
    }

    fn parameters(&self) -> Named<&Parameters> {
        let Self { policy, critic, estimator, .. } = self;
        let mut named = vec![
            ("temperature", &policy.temperature.log),
            ("critic", &critic.parameters),
            ("target_critic", &critic.target),
            ("optimiser.policy", &policy.optimiser.state),
            ("optimiser.temperature", &policy.temperature.optimiser.state),
            ("optimiser.critic", &critic.optimiser.state),
        ];
        named.extend(estimator.iter().map(|estimator| ("optimiser.estimator", &estimator.optimiser.state)));
        named
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        let Self { policy, critic, estimator, .. } = self;
        let mut named = vec![
            ("temperature", &mut policy.temperature.log),
            ("critic", &mut critic.parameters),
            ("target_critic", &mut critic.target),
            ("optimiser.policy", &mut policy.optimiser.state),
            ("optimiser.temperature", &mut policy.temperature.optimiser.state),
            ("optimiser.critic", &mut critic.optimiser.state),
        ];
        named.extend(estimator.iter_mut().map(|estimator| ("optimiser.estimator", &mut estimator.optimiser.state)));
        named
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        let of_estimator = self.estimator.iter_mut().map(|estimator| &mut estimator.optimiser);
        of_estimator.chain([&mut self.policy.optimiser, &mut self.critic.optimiser]).collect()
    }

    fn save(&self) -> (serde_json::Result<String>, Vec<Table<'_>>) {
        let examples = self.estimator.as_ref().map(|estimator| Cow::Borrowed(estimator.examples())).unwrap_or_default();
        (serde_json::to_string(&State { iterations: self.iterations, examples }), Vec::new())
    }

    fn load(&mut self, _: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError> {
        let State { iterations, examples } = serde_json::from_str(json).map_err(|error| file.damaged(error))?;
        self.iterations = iterations;
        let fits = self.estimator.as_mut().is_none_or(|estimator| estimator.restore(examples.into_owned()));
        if fits { Ok(()) } else { Err(file.damaged("its estimator's examples do not fit its task")) }
    }
}

/// Updates the actor and the critic from a rollout, and reports their losses.
fn update(
    context: &mut Context,
    (policy, critic): (&mut Policy, &mut Critic),
    rollout: &mut Rollout,
    config: &SdpgConfig,
    lr_scale: f64,
) {
    let Context { spaces, actor, parameters, normaliser, rng, world, report, .. } = context;
    rewards::scale(&mut rollout.steps, normaliser, config, world);
    let mut privileged = rollout.privileged.clone();
    normaliser.normalise_obs(&mut privileged, spaces.privileged_len);
    normaliser.normalise_obs(&mut rollout.next_privileged, spaces.privileged_len);
    let values = critic.target_values(&rollout.next_privileged);
    rollout
        .steps
        .iter_mut()
        .zip(values)
        .zip(&rollout.outcomes)
        .for_each(|((step, value), &outcome)| step.bootstrap(value, outcome));
    let (members, returns) = (config.rollout.copies + 1, &config.returns);
    let envs = rollout.steps.len() / config.rollout.horizon;
    let mut actor_returns = targets::returns(&rollout.steps, envs, returns.gamma, returns.actor_lambda());
    if !returns.causal {
        targets::spread_over_segments(&mut actor_returns, &rollout.steps, envs, members);
    }
    if config.critic.entropy {
        rewards::add_entropy(&mut rollout.steps, &rollout.nominal.log_stds, members, policy.temperature.value());
    }
    let critic_returns = targets::returns(&rollout.steps, envs, returns.gamma, returns.lambda);

    // The two share no weights, so each fills the gaps that the other leaves on the cores.
    let mut critic_rng = Pcg32::from_rng(rng);
    (report.actor_loss, report.critic_loss) = world.join(
        || {
            policy.update(
                (actor, parameters),
                (&rollout.nominal, &rollout.noise, &actor_returns),
                config,
                lr_scale,
                rng,
                world,
            )
        },
        || critic.update((&privileged, &critic_returns), config, lr_scale, &mut critic_rng, world),
    );
}

fn check_memory(
    spaces: &Spaces,
    described: &SdpgActor,
    specs: &ParamSpecs,
    config: &SdpgConfig,
) -> Result<(), InputError> {
    let SdpgConfig { rollout, estimator, .. } = config;
    let nominal_steps = rollout.groups * rollout.horizon;
    let (images, batch) = match (&described.actor.estimator, &described.estimator) {
        (Some(_), _) => (rollout.groups, estimator.batch),
        (None, Some(_)) => (nominal_steps, estimator.batch.max(nominal_steps / config.actor.minibatches)),
        (None, None) => (nominal_steps, nominal_steps / config.actor.minibatches),
    };
    let floats = nominal_steps * (rollout.copies + 1) * (2 * spaces.privileged_len + spaces.actions.len() + 8);
    // A table that grows may for a moment need twice its size.
    let of_rollout = 2 * (images as u64 * memory::of_images(&spaces.contract) + 4 * floats as u64);
    let remedy = "use smaller images, fewer frames, groups or --threads, or a smaller estimator.batch";
    memory::check_training(spaces, (specs, &described.actor.encoder), batch, of_rollout, remedy)
}
