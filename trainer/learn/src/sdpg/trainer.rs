use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::actor::Actor;
use super::critic::Critic;
use super::estimator::{Estimator, Memory};
use super::policy::Policy;
use super::rewards::{self, RewardScale};
use super::rollout::{Errand, Groups, Rollout};
use super::targets;
use crate::export::{self, Export, Subject};
use crate::memory;
use crate::nn::{Blueprint, Device, Normaliser};
use crate::progress::{self, History, Iteration};
use crate::settings::Settings;
use crate::team::{self, Peers, Team};

/// One SDPG training run. With the same seed and the same calls, it gives the same policy on any number of threads.
pub struct Trainer {
    pub(super) settings: Settings,
    pub(super) counters: Counters,
    pub(super) rng: Pcg32,
    pub(super) groups: Groups,
    pub(super) memory: Memory,
    pub(super) normaliser: Normaliser,
    pub(super) rewards: RewardScale,
    pub(super) history: History,
    pub(super) policy: Policy,
    pub(super) estimator: Option<Estimator>,
    pub(super) critic: Critic,
    pub(super) peers: Peers,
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
        let mut blueprint = Blueprint::default();
        let actor = Actor::describe(&mut blueprint, &task, &settings);
        let actor = blueprint.accept(actor, task.name())?;
        check_memory(&task, (&actor, &blueprint), &settings)?;
        let mut rng = Pcg32::seed_from_u64(seed);
        let policy = Policy::new(actor, blueprint, settings.actor.optimiser, &mut rng);
        let critic = Critic::new(task.privileged_len(), &settings.critic, &mut rng);
        let normaliser = Normaliser::new(task.privileged_len());
        let batch = Batch::new(task.clone(), settings.rollout.groups * (settings.rollout.copies + 1), rng.random());
        Ok(Self {
            counters: Counters { seed, iterations: 0, env_steps: 0, seconds: 0.0 },
            groups: Groups::new(batch, settings.rollout),
            memory: Memory::new(settings.estimator.memory),
            estimator: Estimator::new(&policy, &task, &settings.estimator),
            rewards: RewardScale::new(settings.rollout.groups),
            history: History::default(),
            peers: Peers::default(),
            settings,
            rng,
            normaliser,
            policy,
            critic,
        })
    }

    /// Divides the groups among a team, each member of which has made or loaded the same trainer and calls this once.
    ///
    /// From then on they must all call [`Trainer::iterate`] and [`Trainer::save`] together, and count the same time.
    pub fn join(&mut self, team: Arc<dyn Team>) -> Result<(), InputError> {
        assert!(self.peers.is_alone(), "it is in a team already");
        self.peers = Peers::dividing(team, self.settings.rollout.groups, "rollout.groups")?;
        let part = self.peers.part(self.settings.rollout.groups);
        self.rewards.keep(&part);
        self.groups.keep(part);
        self.groups.watched.clear();
        self.tensors().into_iter().for_each(|(_, tensor)| self.peers.follow_first(tensor));
        Ok(())
    }

    /// A hash of every weight and optimiser moment, by which a team's members can be compared.
    pub fn fingerprint(&self) -> u64 {
        team::fingerprint(&self.tensors())
    }

    /// Moves the networks. The physics and the drawing stay on the CPU.
    pub fn move_to(&mut self, device: Device) {
        self.policy.move_to(device.0);
        self.critic.move_to(device.0);
        self.estimator.iter_mut().for_each(|estimator| estimator.optimiser.move_to(device.0));
    }

    /// Has each [`Iteration`] bring back these groups' nominal environments. It changes nothing that is learned.
    pub fn watch(&mut self, groups: &[usize]) -> Result<(), InputError> {
        self.groups.watched = progress::watchable(groups, self.groups.part.len())?;
        Ok(())
    }

    /// Rolls out one horizon and learns from it, at the learning rate for [`Trainer::progress`].
    pub fn iterate(&mut self) -> Iteration {
        let progress = self.progress();
        let rate_share = self.settings.schedule.share(self.counters.iterations, progress);
        let Self { settings, rng, groups, memory, rewards, policy, estimator, critic, peers, .. } = self;
        let settings = &settings.at(progress);
        policy.schedule_noise(&settings.actor, progress);
        groups.batch.set_terrain_difficulty(settings.rollout.terrain_share(progress));
        let sees_estimate = policy.actor.head_sees_estimate;
        let used_stand_in = sees_estimate && progress < settings.estimator.stand_in;
        let errand = Errand {
            examples: if estimator.is_some() { settings.estimator.examples } else { 0 },
            stand_in_noise: used_stand_in.then_some(settings.estimator.stand_in_noise as f32),
        };

        let mut estimator_rng = Pcg32::from_rng(rng);
        let mut teach = |weights| {
            estimator.as_mut()?.update(weights, memory, &settings.estimator, rate_share, &mut estimator_rng, peers)
        };
        // An estimator that shares no weights with the head learns in a copy, and fills the gaps that the rest leaves
        // on the cores.
        let mut draft = if sees_estimate { policy.weights.duplicate() } else { policy.weights.share() };
        let mut practise = || {
            let mut rollout = groups.roll_out(policy, errand, rng);
            rewards.apply(&mut rollout.steps, settings, peers);
            let losses = improve((policy, critic), &mut rollout, settings, rate_share, rng, peers);
            (rollout, losses)
        };
        let ((rollout, [actor_loss, critic_loss]), estimator_loss) =
            if sees_estimate { peers.both(practise, || teach(&mut draft)) } else { (practise(), teach(&mut draft)) };
        if let Some(learned) = policy.actor.estimator_parameters.as_ref().filter(|_| sees_estimate) {
            policy.weights.span(learned).copy_(&draft.span(learned));
        }

        let noise_std = peers.mean(rollout.nominal.mean_std(), groups.part.share());
        let mut figures = vec![
            ("train/actor_loss", actor_loss),
            ("train/critic_loss", critic_loss),
            ("train/std", noise_std),
            ("train/ent_coef", policy.temperature()),
            ("train/learning_rate", settings.actor.learning_rate * rate_share),
        ];
        figures.extend(estimator_loss.map(|loss| ("train/estimator_loss", loss)));

        self.normalise(&rollout.privileged);
        self.memory.remember(rollout.examples, &self.peers);
        self.counters.iterations += 1;
        self.counters.env_steps += (rollout.steps.len() / self.groups.part.len() * self.groups.part.whole) as u64;

        let (effort, threads) = (self.groups.batch.take_timings(), rayon::current_num_threads() as u32);
        let for_estimator = self.estimator.as_ref().map(|estimator| estimator.studio.take_timings().rendering);
        let mut iteration = Iteration {
            episodes: rollout.episodes,
            actor_loss,
            critic_loss,
            estimator_loss,
            figures,
            noise_std,
            diverged: rollout.diverged,
            physics_time: effort.physics / threads,
            render_time: (effort.rendering + for_estimator.unwrap_or_default()) / threads,
            used_stand_in,
            watched: rollout.watched,
        };
        self.peers.pool_episodes(&mut iteration);
        self.history.add(&iteration, self.counters.seconds, self.counters.env_steps);
        iteration
    }

    fn normalise(&mut self, observations: &[f32]) {
        let Self { normaliser, policy, critic, peers, .. } = self;
        normaliser.update(observations, peers);
        normaliser.write_to(&mut policy.weights, policy.actor.standardise);
        normaliser.write_to(&mut critic.weights, critic.standardise);
        normaliser.write_to(&mut critic.target, critic.standardise);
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
        export::policy(&self.policy.actor, &self.policy.weights, Subject::Task(self.task()), record, path)
    }
}

/// Updates the actor and the critic from a rollout, and gives their losses.
fn improve(
    (policy, critic): (&mut Policy, &mut Critic),
    rollout: &mut Rollout,
    settings: &Settings,
    rate_share: f64,
    rng: &mut Pcg32,
    peers: &Peers,
) -> [f64; 2] {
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
        rewards::add_entropy(&mut rollout.steps, &rollout.nominal.log_stds, members, policy.temperature());
    }
    let critic_returns = targets::returns(&rollout.steps, environments, returns.gamma, returns.lambda);

    // The two share no weights, so each fills the gaps that the other leaves on the cores.
    let mut critic_rng = Pcg32::from_rng(rng);
    let examples = (&rollout.privileged[..], &critic_returns[..]);
    let losses = peers.both(
        || policy.update(rollout, &actor_returns, settings, rate_share, rng, peers),
        || critic.update(examples, settings, rate_share, &mut critic_rng, peers),
    );
    losses.into()
}

fn check_memory(task: &Task, (actor, blueprint): (&Actor, &Blueprint), settings: &Settings) -> Result<(), InputError> {
    let (Settings { rollout, estimator, encoder, .. }, contract) = (settings, task.contract());
    let nominal_steps = rollout.groups * rollout.horizon;
    let (pictures, batch) = match (actor.head_sees_estimate, &actor.estimator_parameters) {
        (true, _) => (rollout.groups, estimator.batch),
        (false, Some(_)) => (nominal_steps, estimator.batch.max(nominal_steps / settings.actor.minibatches)),
        (false, None) => (nominal_steps, nominal_steps / settings.actor.minibatches),
    };
    let numbers = nominal_steps * (rollout.copies + 1) * (2 * task.privileged_len() + contract.action_len() + 8);
    // A table that grows may for a moment need twice its size.
    let of_rollout = 2 * (pictures as u64 * memory::of_images(contract) + 4 * numbers as u64);
    memory::require(
        of_rollout + memory::of_networks(blueprint, contract, &encoder.convolutions, batch),
        &format!("training {}", task.name()),
        "use smaller images, fewer frames, groups or --threads, or a smaller estimator.batch",
    )
}
