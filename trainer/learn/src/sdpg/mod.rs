//! SDPG, the stochastic decoupled policy gradient of You et al. (2026).
//!
//! Only a few nominal environments are rendered and shown to the actor. Each leads physics-only copies, which replay
//! its actions with noise. The copies' returns say which way each action should move, and the actor is regressed
//! towards that. No gradient passes through the physics or the renderer.

mod actor;
mod critic;
mod distillation;
mod estimator;
mod policy;
mod real;
mod regression;
mod rewards;
mod rollout;
mod shard;
mod targets;

use std::borrow::Cow;
use std::collections::VecDeque;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use saccade_nn::{Optimiser, Parameters};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::actor::SdpgActor;
use self::critic::Critic;
pub(crate) use self::distillation::Distillation;
use self::estimator::{Estimator, Example};
use self::policy::Policy;
use self::real::RealExamples;
use self::rollout::Rollout;
use crate::config::SdpgConfig;
use crate::context::Context;
use crate::dataset::RealExample;
use crate::env::{Spaces, VecEnv};
use crate::learner::{Built, Learner, Named};
use crate::memory;
use crate::networks::mean_std;
use crate::tensor_file::{NamedTensor, TensorFile};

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
    #[serde(default)]
    hidden: Cow<'a, [f32]>,
}

impl Sdpg {
    pub(crate) fn build(env: &dyn VecEnv, config: &SdpgConfig, rng: &mut Pcg32) -> Result<Built, InputError> {
        let (spaces, mut config) = (env.spaces(), config.clone());
        let Some(task) = env.task() else {
            let remedy = "describe it as a task, or use ppo or sac";
            return Err(InputError::new(spaces.name, "cannot be copied, which SDPG needs", remedy));
        };
        let layers = SdpgActor::new(task, &config)?;
        check_memory(&spaces, &layers, &config)?;
        let policy = Policy::new(&layers, &spaces, &config);
        let estimator = Estimator::new(&layers, task, &config.estimator);
        if estimator.is_none() {
            config.estimator.examples = 0;
        }
        let (actor, parameters) = layers.initialised(rng);
        let critic = Critic::new(spaces.privileged_len, &config.critic, rng);
        Ok((actor, parameters, Box::new(Self { config, iterations: 0, policy, critic, estimator })))
    }
}

impl Learner for Sdpg {
    fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        rollout::stagger(context, &self.config.rollout);
        Ok(())
    }

    fn iterate(&mut self, context: &mut Context) -> Result<(), InputError> {
        let (Self { config, iterations, policy, critic, estimator }, progress) = (self, context.progress);
        let config = &config.at(*iterations, progress);
        policy.schedule_noise(&mut context.parameters, &config.actor, progress);
        let sees_estimate = context.actor.estimator.is_some();
        context.report.used_stand_in = sees_estimate && progress < config.estimator.stand_in;

        let (mut rng, normaliser, world) =
            (Pcg32::from_rng(&mut context.rng), context.normaliser.clone(), context.world.clone());
        let mut train_estimator = |parameters: &mut Parameters| {
            estimator.as_mut()?.update(parameters, &normaliser, &config.estimator, &mut rng, &world)
        };
        let mut train_policy = |context: &mut Context| {
            let mut rollout = Rollout::collect(context, policy, critic, config);
            update(context, policy, critic, &mut rollout, config);
            rollout.explore(context, config);
            rollout
        };
        // An estimator that shares no weights with the policy's loss trains a copy meanwhile, which keeps the cores busy.
        let (rollout, estimator_loss) = if sees_estimate {
            let mut copy = context.parameters.clone();
            let results = world.join(|| train_policy(context), || train_estimator(&mut copy));
            if let Some(estimator) = estimator {
                context.parameters.polyak_update(&copy, &estimator.optimiser.trained, 1.0);
            }
            results
        } else {
            (train_policy(context), train_estimator(&mut context.parameters))
        };
        let report = &mut context.report;

        *iterations += 1;
        context.normaliser.update_obs(&rollout.privileged, &world);
        if let Some(symmetry) = &context.actor.symmetry {
            context
                .normaliser
                .update_obs(&symmetry.mirrored(&rollout.privileged, context.spaces.privileged_len), &world);
        }
        if let Some(estimator) = estimator {
            estimator.store(rollout.examples, config.estimator.memory, &world);
            report.render_time = estimator.renderer.take_timings().rendering;
        }
        report.noise_std = world.mean(mean_std(&rollout.nominal.log_stds), context.part.share());
        report.estimator_loss = estimator_loss;
        report.metrics = vec![
            ("train/actor_loss", report.actor_loss),
            ("train/critic_loss", report.critic_loss),
            ("train/std", report.noise_std),
            ("train/ent_coef", policy.temperature.value()),
            ("train/learning_rate", config.actor.learning_rate),
        ];
        report.metrics.extend(estimator_loss.map(|loss| ("train/estimator_loss", loss)));
        Ok(())
    }

    fn add_real_examples(&mut self, examples: &[RealExample]) -> bool {
        self.estimator.as_mut().is_some_and(|Estimator { real, renderer, .. }| real.add(examples, renderer.task()))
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

    fn save(&self) -> (serde_json::Result<String>, Vec<NamedTensor<'_>>) {
        let examples = self.estimator.as_ref().map(|estimator| Cow::Borrowed(&estimator.examples)).unwrap_or_default();
        let hidden = Cow::Borrowed(&self.policy.hidden[..]);
        (
            serde_json::to_string(&State { iterations: self.iterations, examples, hidden }),
            self.estimator.iter().flat_map(|it| it.real.tensors()).collect(),
        )
    }

    fn load(&mut self, _: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError> {
        let State { iterations, examples, hidden } = serde_json::from_str(json).map_err(|error| file.damaged(error))?;
        self.iterations = iterations;
        self.policy.restore_hidden(&hidden, file)?;
        if let Some(estimator) = &mut self.estimator {
            estimator.real = RealExamples::restore(file, estimator.renderer.task())?;
        }
        let fits = self.estimator.as_mut().is_none_or(|estimator| estimator.restore(examples.into_owned()));
        if fits { Ok(()) } else { Err(file.damaged("its estimator's examples do not fit its task")) }
    }
}

/// Updates the actor and the critic from a rollout, and reports their losses.
fn update(context: &mut Context, policy: &mut Policy, critic: &mut Critic, rollout: &mut Rollout, config: &SdpgConfig) {
    let Context { normaliser, rng, world, .. } = context;
    rewards::scale(&mut rollout.steps, normaliser, config, world);
    rollout.steps.iter_mut().zip(&rollout.transitions).for_each(|(step, last)| step.bootstrap(last.outcome));
    let (members, returns) = (config.rollout.copies + 1, &config.returns);
    let envs = rollout.steps.len() / config.rollout.horizon;
    rollout.actor_returns = targets::returns(&rollout.steps, envs, returns.gamma, returns.actor_lambda());
    if !returns.causal {
        targets::spread_over_segments(&mut rollout.actor_returns, &rollout.steps, envs, members);
    } else if returns.gae {
        targets::subtract_values(&mut rollout.actor_returns, &rollout.steps, envs, members);
    }
    if config.critic.entropy {
        rewards::add_entropy(&mut rollout.steps, &rollout.nominal.log_stds, members, policy.temperature.value());
    }
    let critic_returns = targets::returns(&rollout.steps, envs, returns.gamma, returns.lambda);

    // The two share no weights, so each fills the gaps that the other leaves on the cores.
    let (mut critic_rng, normaliser, world) = (Pcg32::from_rng(rng), normaliser.clone(), world.clone());
    (context.report.actor_loss, context.report.critic_loss) = world.join(
        || policy.update(context, rollout, config),
        || critic.update(&rollout.privileged, &normaliser, &critic_returns, config, &mut critic_rng, &world),
    );
}

fn check_memory(spaces: &Spaces, layers: &SdpgActor, config: &SdpgConfig) -> Result<(), InputError> {
    let SdpgConfig { rollout, estimator, .. } = config;
    let nominal_steps = rollout.groups * rollout.horizon;
    let (images, batch) = match (&layers.actor.estimator, &layers.estimator) {
        (Some(_), _) => (rollout.groups, estimator.batch),
        (None, Some(_)) => (nominal_steps, estimator.batch.max(nominal_steps / config.actor.minibatches)),
        (None, None) => (nominal_steps, nominal_steps / config.actor.minibatches),
    };
    let floats = nominal_steps * (rollout.copies + 1) * (2 * spaces.privileged_len + spaces.actions.len() + 8);
    // A table that grows may for a moment need twice its size.
    let of_rollout = 2 * (images as u64 * memory::of_images(&spaces.contract) + 4 * floats as u64);
    let remedy = "use smaller images, fewer frames, groups or --threads, or a smaller estimator.batch";
    let of_networks = memory::of_networks(spaces, &layers.specs, &layers.actor, batch)?;
    memory::require(of_rollout + of_networks, &format!("training {}", spaces.name), remedy)
}
