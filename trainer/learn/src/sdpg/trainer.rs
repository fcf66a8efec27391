use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Device, ParamSpecs, Parameters};
use saccade_sim::{Batch, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::critic::Critic;
use super::estimator::{Estimator, Memory};
use super::policy::Policy;
use super::rewards;
use super::rollout::{Groups, Rollout, RolloutOptions};
use super::targets;
use crate::distributed::{self, Communicator, ProcessGroup};
use crate::export::{self, Export, Subject};
use crate::memory;
use crate::networks::Actor;
use crate::normalise::VecNormalize;
use crate::progress::{self, History, Iteration};
use crate::settings::Settings;

/// One SDPG training run. With the same seed and the same calls, it gives the same policy on any number of threads.
pub struct Trainer {
    pub(super) settings: Settings,
    pub(super) counters: Counters,
    pub(super) rng: Pcg32,
    pub(super) groups: Groups,
    pub(super) memory: Memory,
    pub(super) normaliser: VecNormalize,
    pub(super) history: History,
    pub(super) actor: Actor,
    pub(super) parameters: Parameters,
    pub(super) policy: Policy,
    pub(super) estimator: Option<Estimator>,
    pub(super) critic: Critic,
    pub(super) group: ProcessGroup,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Counters {
    pub(super) seed: u64,
    iterations: u64,
    env_steps: u64,
    seconds: f64,
}

impl Trainer {
    /// An untrained policy on the CPU, with its environments ready. The settings may change what it is given.
    pub fn new(task: Arc<Task>, settings: Settings, seed: u64) -> Result<Self, InputError> {
        let task = if settings.observation.is_default() {
            task
        } else {
            Arc::new(task.with_observation(&settings.observation)?)
        };
        if task.contract().action.choices().is_some() {
            return Err(InputError::new(
                task.name(),
                "has discrete actions, which SDPG cannot learn",
                "use ppo or dqn",
            ));
        }
        let mut specs = ParamSpecs::default();
        let (actor, policy) = Policy::new(&mut specs, &task, &settings)?;
        check_memory(&task, (&actor, &policy, &specs), &settings)?;
        let mut rng = Pcg32::seed_from_u64(seed);
        let batch = Batch::new(task.clone(), settings.rollout.groups * (settings.rollout.copies + 1), rng.random());
        let parameters = Parameters::new(specs, &mut rng);
        let critic = Critic::new(task.privileged_len(), &settings.critic, &mut rng);
        let normaliser = VecNormalize::new(task.privileged_len(), settings.rollout.groups, settings.normalise());
        Ok(Self {
            counters: Counters { seed, iterations: 0, env_steps: 0, seconds: 0.0 },
            groups: Groups::new(batch, settings.rollout),
            memory: Memory::new(settings.estimator.memory),
            estimator: Estimator::new(&policy, parameters.specs(), &task, &settings.estimator),
            history: History::default(),
            group: ProcessGroup::default(),
            settings,
            rng,
            normaliser,
            actor,
            parameters,
            policy,
            critic,
        })
    }

    /// Divides the groups among a team, each member of which has made or loaded the same trainer and calls this once.
    ///
    /// From then on they must all call [`Trainer::iterate`] and [`Trainer::save`] together, and count the same time.
    pub fn join(&mut self, team: Arc<dyn Communicator>) -> Result<(), InputError> {
        assert!(self.group.is_alone(), "it is in a team already");
        self.group = ProcessGroup::dividing(team, self.settings.rollout.groups, "rollout.groups")?;
        let part = self.group.part(self.settings.rollout.groups);
        self.normaliser.keep(&part);
        self.groups.keep(part);
        self.groups.watched.clear();
        let group = self.group.clone();
        self.tensors_mut().into_iter().for_each(|(_, parameters)| group.broadcast(parameters));
        Ok(())
    }

    /// A hash of every weight and optimiser moment, by which a team's members can be compared.
    pub fn fingerprint(&self) -> u64 {
        distributed::fingerprint(&self.tensors())
    }

    /// Moves the networks. The physics and the drawing stay on the CPU.
    pub fn move_to(&mut self, device: Device) {
        self.tensors_mut().into_iter().for_each(|(_, parameters)| parameters.set_device(device));
    }

    /// Has each [`Iteration`] bring back these groups' nominal environments. It changes nothing that is learned.
    pub fn watch(&mut self, groups: &[usize]) -> Result<(), InputError> {
        self.groups.watched = progress::watchable(groups, self.groups.part.len())?;
        Ok(())
    }

    /// Rolls out one horizon and learns from it, at the learning rate for [`Trainer::progress`].
    pub fn iterate(&mut self) -> Iteration {
        let progress = self.progress();
        let lr_scale = self.settings.schedule.share(self.counters.iterations, progress);
        let Self {
            settings, rng, groups, memory, actor, parameters, normaliser, policy, estimator, critic, group, ..
        } = self;
        let settings = &settings.at(progress);
        policy.schedule_noise(parameters, &settings.actor, progress);
        groups.batch.set_terrain_difficulty(settings.rollout.terrain_share(progress));
        let sees_estimate = actor.estimator.is_some();
        let used_stand_in = sees_estimate && progress < settings.estimator.stand_in;
        let options = RolloutOptions {
            examples: if estimator.is_some() { settings.estimator.examples } else { 0 },
            stand_in_noise: used_stand_in.then_some(settings.estimator.stand_in_noise as f32),
        };

        let mut estimator_rng = Pcg32::from_rng(rng);
        let statistics = normaliser.clone();
        let mut teach = |parameters: &mut Parameters| {
            estimator.as_mut()?.update(
                parameters,
                (memory, &statistics),
                &settings.estimator,
                lr_scale,
                &mut estimator_rng,
                group,
            )
        };
        let mut practise = |parameters: &mut Parameters| {
            let mut rollout = groups.roll_out((policy, actor, parameters, normaliser), options, rng);
            rewards::scale(&mut rollout.steps, normaliser, settings, group);
            let losses = improve(
                (policy, critic),
                (actor, parameters, normaliser),
                &mut rollout,
                settings,
                lr_scale,
                rng,
                group,
            );
            (rollout, losses)
        };
        // An estimator that shares no weights with the head learns in a copy, and fills the gaps that the rest leaves
        // on the cores.
        let ((rollout, [actor_loss, critic_loss]), estimator_loss) = if sees_estimate {
            let mut copy = parameters.clone();
            let both = group.both(|| practise(parameters), || teach(&mut copy));
            estimator.iter().for_each(|estimator| parameters.polyak_update(&copy, &estimator.optimiser.trained, 1.0));
            both
        } else {
            (practise(parameters), teach(parameters))
        };

        let noise_std = group.mean(rollout.nominal.mean_std(), groups.part.share());
        let mut metrics = vec![
            ("train/actor_loss", actor_loss),
            ("train/critic_loss", critic_loss),
            ("train/std", noise_std),
            ("train/ent_coef", policy.temperature.value()),
            ("train/learning_rate", settings.actor.learning_rate * lr_scale),
        ];
        metrics.extend(estimator_loss.map(|loss| ("train/estimator_loss", loss)));

        self.normalise(&rollout.privileged);
        self.memory.remember(rollout.examples, &self.group);
        self.counters.iterations += 1;
        self.counters.env_steps += (rollout.steps.len() / self.groups.part.len() * self.groups.part.whole) as u64;

        let (effort, threads) = (self.groups.batch.take_timings(), rayon::current_num_threads() as u32);
        let for_estimator = self.estimator.as_ref().map(|estimator| estimator.studio.take_timings().rendering);
        let mut iteration = Iteration {
            episodes: rollout.episodes,
            actor_loss,
            critic_loss,
            estimator_loss,
            metrics,
            noise_std,
            diverged: rollout.diverged,
            physics_time: effort.physics / threads,
            render_time: (effort.rendering + for_estimator.unwrap_or_default()) / threads,
            used_stand_in,
            watched: rollout.watched,
        };
        self.group.pool_episodes(&mut iteration);
        self.history.add(&iteration, self.counters.seconds, self.counters.env_steps);
        iteration
    }

    fn normalise(&mut self, observations: &[f32]) {
        self.normaliser.update_obs(observations, &self.group);
        self.actor.set_scaling(&mut self.parameters, self.normaliser.obs_scaling(), &crate::Actions::Discrete(0));
    }

    /// How the run has gone, from its start.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Counts time against the budget.
    pub fn add_time(&mut self, time: Duration) {
        self.counters.seconds += time.as_secs_f64();
    }

    /// The share of the budget that has been spent; 1 or more when training should end.
    pub fn progress(&self) -> f64 {
        self.settings.progress(self.counters.seconds, self.counters.env_steps)
    }

    /// Control steps so far, over nominal environments and copies alike.
    pub fn env_steps(&self) -> u64 {
        self.counters.env_steps
    }

    /// The time counted so far.
    pub fn seconds(&self) -> f64 {
        self.counters.seconds
    }

    /// The seed it started from.
    pub fn seed(&self) -> u64 {
        self.counters.seed
    }

    /// The task being learned.
    pub fn task(&self) -> &Arc<Task> {
        self.groups.batch.task()
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Replaces the budget, which counts from the start of the run. See [`Settings::set_budget`].
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        self.settings.set_budget(minutes, steps)
    }

    /// The policy as it is now, as an ONNX file that ONNX Runtime has been seen to agree with. Errors name `path`.
    pub fn export(&self, path: &Path) -> Result<Export, InputError> {
        let Counters { seed, env_steps, seconds, .. } = self.counters;
        let record = export::training_record("sdpg", seed, env_steps, seconds, &self.settings);
        export::policy(&self.actor.exported(), &self.parameters, Subject::Task(self.task()), record, path)
    }
}

/// Updates the actor and the critic from a rollout, and gives their losses.
fn improve(
    (policy, critic): (&mut Policy, &mut Critic),
    (actor, parameters, normaliser): (&Actor, &mut Parameters, &VecNormalize),
    rollout: &mut Rollout,
    settings: &Settings,
    lr_scale: f64,
    rng: &mut Pcg32,
    group: &ProcessGroup,
) -> [f64; 2] {
    let (mut privileged, width) = (rollout.privileged.clone(), rollout.privileged.len() / rollout.steps.len());
    normaliser.normalise_obs(&mut privileged, width);
    normaliser.normalise_obs(&mut rollout.next_privileged, width);
    let values = critic.target_values(&rollout.next_privileged);
    for ((step, value), &terminal) in rollout.steps.iter_mut().zip(values).zip(&rollout.terminal) {
        step.next_value = if terminal { 0.0 } else { value };
    }
    let (members, Settings { returns, .. }) = (settings.rollout.copies + 1, settings);
    let environments = rollout.steps.len() / settings.rollout.horizon;
    let mut actor_returns = targets::returns(&rollout.steps, environments, returns.gamma, returns.actor_lambda());
    if !returns.causal {
        targets::spread_over_segments(&mut actor_returns, &rollout.steps, environments, members);
    }
    if settings.critic.entropy {
        rewards::add_entropy(&mut rollout.steps, &rollout.nominal.log_stds, members, policy.temperature.value());
    }
    let critic_returns = targets::returns(&rollout.steps, environments, returns.gamma, returns.lambda);

    // The two share no weights, so each fills the gaps that the other leaves on the cores.
    let mut critic_rng = Pcg32::from_rng(rng);
    let examples = (&privileged[..], &critic_returns[..]);
    let losses = group.both(
        || {
            policy.update(
                (actor, parameters),
                (&rollout.nominal, &rollout.noise, &actor_returns),
                settings,
                lr_scale,
                rng,
                group,
            )
        },
        || critic.update(examples, settings, lr_scale, &mut critic_rng, group),
    );
    losses.into()
}

fn check_memory(
    task: &Task,
    (actor, policy, specs): (&Actor, &Policy, &ParamSpecs),
    settings: &Settings,
) -> Result<(), InputError> {
    let (Settings { rollout, estimator, .. }, contract) = (settings, task.contract());
    let nominal_steps = rollout.groups * rollout.horizon;
    let (pictures, batch) = match (actor.estimator.is_some(), &policy.estimator) {
        (true, _) => (rollout.groups, estimator.batch),
        (false, Some(_)) => (nominal_steps, estimator.batch.max(nominal_steps / settings.actor.minibatches)),
        (false, None) => (nominal_steps, nominal_steps / settings.actor.minibatches),
    };
    let numbers = nominal_steps * (rollout.copies + 1) * (2 * task.privileged_len() + contract.action_len() + 8);
    // A table that grows may for a moment need twice its size.
    let of_rollout = 2 * (pictures as u64 * memory::of_images(contract) + 4 * numbers as u64);
    memory::require(
        of_rollout + memory::of_networks(specs, contract, &actor.encoder, batch),
        &format!("training {}", task.name()),
        "use smaller images, fewer frames, groups or --threads, or a smaller estimator.batch",
    )
}
