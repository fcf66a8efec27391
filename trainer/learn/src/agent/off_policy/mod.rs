//! The loop that the actor-critics and DQN share: collect into a buffer, then update from samples of it.

mod actor_critic;
mod buffer;
mod dataset;
mod dqn;
mod exploration;
mod npz;
mod persist;
mod shift;

use saccade_nn::{Network, ParamSpecs, Parameters};
use saccade_sim::Outcome;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::actor_critic::ActorCritic;
use self::buffer::{Buffer, Sample};
use self::dqn::Dqn;
use self::exploration::ActionNoise;
pub(super) use self::persist::SavedLoop;
use super::Actions;
use super::arena::Arena;
use super::core::Context;
use super::settings::{ActorKind, Config};
use crate::memory;
use crate::networks::Actor;
use crate::progress::Iteration;

/// Of replay buffer and dataset together. It keeps a checkpoint within what can be read back.
const MAX_SAVED_BYTES: u64 = 6 << 30;

enum Updater {
    ActorCritic(Box<ActorCritic>),
    Dqn(Box<Dqn>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tallies {
    /// Steps added to the buffer since it was last empty.
    stored: u64,
    updates: u64,
    resets: usize,
    /// The latest, which are only shown.
    #[serde(skip)]
    actor_loss: f64,
    #[serde(skip)]
    critic_loss: f64,
}

pub(super) struct OffPolicy {
    updater: Updater,
    policy: Network,
    pub(super) target: Parameters,
    buffer: Buffer,
    dataset: Option<Buffer>,
    explorer: ActionNoise,
    tallies: Tallies,
}

impl OffPolicy {
    /// With an empty buffer, and no dataset yet.
    pub(super) fn new(specs: &mut ParamSpecs, arena: &Arena, settings: &Config) -> Result<(Actor, Self), InputError> {
        let (actor, updater) = match arena.actions {
            Actions::Discrete(_) => {
                Dqn::new(specs, arena, settings).map(|(actor, dqn)| (actor, Updater::Dqn(dqn.into())))?
            }
            Actions::Continuous(_) => ActorCritic::new(specs, arena, settings)
                .map(|(actor, own)| (actor, Updater::ActorCritic(own.into())))?,
        };
        let learner = Self {
            updater,
            policy: actor.network(),
            target: Parameters::constant(&[], 0.0),
            buffer: Buffer::new(&arena.contract, arena.len(), settings.buffer_size, settings),
            dataset: None,
            explorer: ActionNoise::default(),
            tallies: Tallies::default(),
        };
        Ok((actor, learner))
    }

    /// Readies a new run, unless it would not fit in memory.
    pub(super) fn start(&mut self, core: &mut Context, settings: &Config) -> Result<(), InputError> {
        const BUFFER: &str = "the replay buffer";
        let size = self.buffer.bytes();
        memory::require(size, BUFFER, "lower buffer_size")?;
        if !settings.dataset.is_empty() {
            self.dataset = Some(dataset::load(core, settings)?);
        }
        let saved = self.dataset.as_ref().map_or(0, Buffer::bytes) + if settings.save_replay_buffer { size } else { 0 };
        let remedy = "lower buffer_size, use a smaller dataset, or set save_replay_buffer=false";
        // A checkpoint is put together in memory.
        memory::require(size + saved, "the replay buffer and a checkpoint", remedy)?;
        if saved > MAX_SAVED_BYTES {
            return Err(InputError::new(
                BUFFER,
                format!("would take a checkpoint over {} GiB", MAX_SAVED_BYTES >> 30),
                remedy,
            ));
        }
        self.begin_episodes(core);
        Ok(())
    }

    fn begin_episodes(&mut self, core: &mut Context) {
        (0..core.arena.len()).for_each(|env| self.buffer.begin(env, &core.arena.current, &mut core.rng));
    }

    /// One collection, and the updates that it earns.
    pub(super) fn iterate(
        &mut self,
        core: &mut Context,
        settings: &Config,
        progress: f64,
        report: &mut Iteration,
    ) -> Result<(), InputError> {
        let steps = self.collect(core, settings, progress, report)?;
        if self.tallies.stored > settings.learning_starts {
            self.reset_if_due(core, settings);
            let updates = usize::try_from(settings.gradient_steps).unwrap_or(steps * core.arena.len());
            if settings.critic_utd == 0 {
                (0..updates).for_each(|_| self.update(core, settings, progress));
            } else {
                (0..steps).for_each(|_| self.update_apart(core, settings, progress));
            }
        }
        (report.actor_loss, report.critic_loss) = (self.tallies.actor_loss, self.tallies.critic_loss);
        report.metrics = self.metrics(report, settings, progress);
        Ok(())
    }

    fn metrics(&self, report: &Iteration, settings: &Config, progress: f64) -> Vec<(&'static str, f64)> {
        let mut metrics = Vec::new();
        let has_learned = self.tallies.stored > settings.learning_starts;
        match &self.updater {
            Updater::Dqn(_) => {
                metrics.push(("rollout/exploration_rate", report.noise_std));
                metrics.extend(has_learned.then_some(("train/loss", report.critic_loss)));
            }
            Updater::ActorCritic(networks) if has_learned => {
                metrics.extend([("train/actor_loss", report.actor_loss), ("train/critic_loss", report.critic_loss)]);
                metrics.push(("train/std", report.noise_std));
                let is_soft = settings.actor == ActorKind::Stochastic;
                metrics.extend(is_soft.then(|| ("train/ent_coef", networks.temperature.value())));
            }
            Updater::ActorCritic(_) => {}
        }
        metrics.extend(has_learned.then(|| ("train/learning_rate", settings.learning_rate.at(progress))));
        metrics
    }

    /// Gives how many steps each environment took.
    fn collect(
        &mut self,
        core: &mut Context,
        settings: &Config,
        progress: f64,
        report: &mut Iteration,
    ) -> Result<usize, InputError> {
        let (envs, action_len, mut steps) = (core.arena.len(), core.arena.actions.len(), 0);
        while settings.train_freq.count > if settings.train_freq.of_episodes { report.episodes.len() } else { steps } {
            let (actions, noise) = self.explorer.act(core, &self.policy, steps, settings, progress);
            let stepped = core.step(&actions, settings.gamma, report)?;
            for (env, action) in actions.chunks_exact(action_len).enumerate() {
                self.buffer.push(env, action, stepped.rewards[env], stepped.outcomes[env], &stepped.next_obs);
                if stepped.outcomes[env] != Outcome::Running {
                    self.buffer.begin(env, &core.arena.current, &mut core.rng);
                    self.explorer.reset(env, action_len);
                }
            }
            (steps, report.noise_std) = (steps + 1, noise);
            self.tallies.stored += envs as u64;
            // DQN's target counts steps, not updates.
            let is_due =
                (core.env_steps / envs as u64).is_multiple_of((settings.target_update_interval / envs).max(1) as u64);
            if let (Updater::Dqn(dqn), true) = (&self.updater, is_due) {
                self.target.polyak_update(&core.parameters, &dqn.optimiser.trained, settings.tau);
            }
        }
        Ok(steps)
    }

    /// A fresh batch, normalised by the statistics as they are now.
    fn sample(&self, core: &mut Context, settings: &Config) -> Sample {
        let mut sample = Sample::default();
        if let Some(dataset) = &self.dataset {
            let count = (settings.batch_size as f64 * settings.offline_ratio).round() as usize;
            dataset.sample_into(&mut sample, count, settings, &mut core.rng);
        }
        let count = settings.batch_size - sample.rewards.len();
        self.buffer.sample_into(&mut sample, count, settings, &mut core.rng);
        core.normaliser.normalise_rewards(&mut sample.rewards);
        for obs in [&mut sample.obs, &mut sample.next_obs] {
            core.normaliser.normalise_obs(&mut obs.states, core.actor.state_len);
            for (images, camera) in
                obs.images.iter_mut().zip(&core.arena.contract.cameras).filter(|_| settings.image_shift > 0)
            {
                shift::shift_randomly(images, camera, settings.image_shift, &mut core.rng);
            }
        }
        sample
    }

    /// The critics, and on every `policy_delay`th time the actor too, from one batch.
    fn update(&mut self, core: &mut Context, settings: &Config, progress: f64) {
        let sample = self.sample(core, settings);
        let Self { updater, target, tallies, .. } = self;
        tallies.updates += 1;
        match updater {
            Updater::Dqn(dqn) => {
                tallies.critic_loss = dqn.update(core, target, &sample, settings.learning_rate.at(progress));
            }
            Updater::ActorCritic(networks) => {
                let (loss, features) = networks.update_critics(core, target, &sample, settings, progress);
                tallies.critic_loss = loss;
                let is_actors_turn = tallies.updates.is_multiple_of(settings.policy_delay as u64);
                if is_actors_turn {
                    tallies.actor_loss = networks.update_actor(core, &sample, &features, settings, progress);
                }
                if settings.target_networks && (is_actors_turn || settings.actor != ActorKind::Deterministic) {
                    target.polyak_update(&core.parameters, &networks.targets(settings), settings.tau);
                }
            }
        }
    }

    /// `critic_utd` updates of the critics and then `actor_utd` of the actor, each from a batch of its own.
    fn update_apart(&mut self, core: &mut Context, settings: &Config, progress: f64) {
        for turn in 0..settings.critic_utd + settings.actor_utd {
            let sample = self.sample(core, settings);
            let Updater::ActorCritic(networks) = &mut self.updater else { return };
            if turn < settings.critic_utd {
                self.tallies.critic_loss = networks.update_critics(core, &self.target, &sample, settings, progress).0;
                self.target.polyak_update(&core.parameters, &networks.targets(settings), settings.tau);
            } else {
                self.tallies.actor_loss = networks.update_actor(core, &sample, &[], settings, progress);
            }
        }
    }

    /// The buffer, the temperature and the running statistics stay.
    fn reset_if_due(&mut self, core: &mut Context, settings: &Config) {
        let due = settings.param_resets.partition_point(|&step| step <= core.env_steps);
        if std::mem::replace(&mut self.tallies.resets, due) < due {
            core.parameters.reset(&mut core.rng);
            self.target = core.parameters.clone();
            match &mut self.updater {
                Updater::Dqn(dqn) => dqn.optimiser.state.fill(0.0),
                Updater::ActorCritic(networks) => {
                    networks.actor_optimiser.state.fill(0.0);
                    networks.critic_optimiser.state.fill(0.0);
                }
            }
        }
    }
}
