use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::Task;
use saccade_support::InputError;

use super::algorithm::Family;
use super::arena::{self, Arena};
use super::average::Average;
use super::core::Core;
use super::network::Brain;
use super::normalisation::Normalisation;
use super::off_policy::{self, OffPolicy};
use super::ppo::{self, Ppo};
use super::{Actions, AgentSettings, Environment};
use crate::export::{self, Acts, Export, Subject};
use crate::memory;
use crate::nn::{Blueprint, Device, Torch, Weights, to_vec};
use crate::progress::{self, History, Iteration};
use crate::team::{self, Peers, Team};

pub(super) enum Method {
    Ppo(Box<Ppo>),
    OffPolicy(Box<OffPolicy>),
}

/// One run of a standard algorithm. The same seed and the same calls give the same policy on any number of threads.
pub struct Agent {
    pub(super) settings: AgentSettings,
    pub(super) core: Core,
    pub(super) method: Method,
    pub(super) average: Option<Average>,
    pub(super) history: History,
    pub(super) seed: u64,
    pub(super) seconds: f64,
}

impl Agent {
    /// An untrained policy on the CPU, with its environments ready. The settings may change what it is given.
    pub fn new(task: Arc<Task>, settings: AgentSettings, seed: u64) -> Result<Self, InputError> {
        let senses = &settings.values.observation;
        let task = if senses.is_default() { task } else { Arc::new(task.with_observation(senses)?) };
        Self::assemble(|count, seed| Ok(Arena::of_task(task, count, seed)), settings, seed)?.started()
    }

    /// As [`Agent::new`], for an environment of your own. `make` is called `n_envs` times.
    pub fn with_environment<E: Environment + 'static>(
        make: impl FnMut() -> E,
        settings: AgentSettings,
        seed: u64,
    ) -> Result<Self, InputError> {
        Self::assemble(|count, seed| Arena::of_own(make, count, seed), settings, seed)?.started()
    }

    /// `arena` is given how many environments to make, and their seed.
    pub(super) fn assemble(
        arena: impl FnOnce(usize, u64) -> Result<Arena, InputError>,
        settings: AgentSettings,
        seed: u64,
    ) -> Result<Self, InputError> {
        let (values, algorithm, mut rng) = (&settings.values, settings.algorithm(), Pcg32::seed_from_u64(seed));
        let arena = arena(values.n_envs, rng.random())?;
        let misfit = match (algorithm.family(), &arena.actions) {
            (Family::ActorCritic, Actions::Discrete(_)) => Some(("discrete", "use ppo or dqn")),
            (Family::Dqn, Actions::Continuous(_)) => Some(("continuous", "use ppo, sac or one of its relatives")),
            _ => None,
        };
        if let Some((kind, remedy)) = misfit {
            return Err(InputError::new(
                arena.name(),
                format!("has {kind} actions, which {algorithm} cannot learn"),
                remedy,
            ));
        }
        let check_memory = |blueprint: &Blueprint, arena: &Arena| {
            let (contract, what) = (&arena.contract, format!("training {}", arena.name()));
            // An environment's images before and after a step, and an off-policy batch's likewise.
            let images = 2 * (values.n_envs + values.batch_size) as u64 * memory::of_images(contract);
            let bytes = images + memory::of_networks(blueprint, contract, &values.convolutions, values.batch_size);
            memory::require(bytes, &what, "use smaller images, fewer frames or --threads, or a smaller batch_size")
        };
        let mut blueprint = Blueprint::default();
        let make_core = |mut blueprint: Blueprint, arena: Arena, eyes, policy| {
            let brain =
                Brain::new(&mut blueprint, eyes, policy, &arena.actions, values.norm_obs.then_some(values.clip_obs));
            let mut normalisation = Normalisation::new(arena.contract.state_len(), values);
            let peers = Peers::default();
            normalisation.note_states(&arena.current.states, &peers);
            Core { weights: Weights::new(blueprint, &mut rng), arena, brain, normalisation, rng, env_steps: 0, peers }
        };
        let (core, method) = if algorithm.family() == Family::Ppo {
            let described = ppo::describe(&mut blueprint, &arena, values);
            let (eyes, policy, plan) = blueprint.accept(described, arena.name())?;
            check_memory(&blueprint, &arena)?;
            let core = make_core(blueprint, arena, eyes, policy);
            let method = Method::Ppo(Box::new(Ppo::new(plan, &core.weights, &core.arena, values)?));
            (core, method)
        } else {
            let described = off_policy::describe(&mut blueprint, &arena, values);
            let (eyes, policy, plan) = blueprint.accept(described, arena.name())?;
            check_memory(&blueprint, &arena)?;
            let mut core = make_core(blueprint, arena, eyes, policy);
            let method = Method::OffPolicy(Box::new(OffPolicy::new(plan, &mut core, values)));
            (core, method)
        };
        let average = Average::new(&core.weights, values);
        Ok(Self { settings, core, method, average, history: History::default(), seed, seconds: 0.0 })
    }

    fn started(mut self) -> Result<Self, InputError> {
        if let Method::OffPolicy(off_policy) = &mut self.method {
            off_policy.start(&mut self.core, &self.settings.values)?;
        }
        self.core.fold();
        self.average = Average::new(&self.core.weights, &self.settings.values);
        Ok(self)
    }

    /// Divides PPO's environments among a team. See [`crate::Trainer::join`].
    pub fn join(&mut self, team: Arc<dyn Team>) -> Result<(), InputError> {
        assert!(self.core.peers.is_alone(), "it is in a team already");
        if !matches!(self.method, Method::Ppo(_)) {
            let remedy = "use sdpg or ppo, or start one process";
            return Err(InputError::new(self.settings.algorithm(), "cannot be divided among ranks", remedy));
        }
        let peers = Peers::dividing(team, self.core.arena.len(), "n_envs")?;
        self.core.arena.keep(peers.part(self.core.arena.len()))?;
        self.core.normalisation.keep(&self.core.arena.part);
        self.tensors().into_iter().for_each(|(_, tensor)| peers.follow_first(tensor));
        self.core.peers = peers;
        Ok(())
    }

    /// A hash of every weight and optimiser moment, by which a team's members can be compared.
    pub fn fingerprint(&self) -> u64 {
        team::fingerprint(&self.tensors())
    }

    /// Trains for at least this many more steps. It replaces the budget, so schedules end where the call does.
    pub fn learn(&mut self, steps: u64) -> Result<(), InputError> {
        self.set_budget(None, Some(self.env_steps().saturating_add(steps)))?;
        while self.progress() < 1.0 {
            self.iterate()?;
        }
        Ok(())
    }

    /// Collects one rollout, or `train_freq` steps, and learns from it. Only an [`Environment`] can make it fail.
    pub fn iterate(&mut self) -> Result<Iteration, InputError> {
        let (progress, values, mut report) = (self.progress(), &self.settings.values, Iteration::default());
        let steps_before = self.core.env_steps;
        match &mut self.method {
            Method::Ppo(ppo) => ppo.iterate(&mut self.core, values, progress, &mut report)?,
            Method::OffPolicy(off_policy) => off_policy.iterate(&mut self.core, values, progress, &mut report)?,
        }
        self.core.fold();
        if let Some(batch) = self.core.arena.batch() {
            let (effort, threads) = (batch.take_timings(), rayon::current_num_threads().min(batch.envs().len()) as u32);
            (report.physics_time, report.render_time) = (effort.physics / threads, effort.rendering / threads);
        }
        self.core.peers.pool_episodes(&mut report);
        if let Some(average) = &mut self.average {
            average.add(&self.core.weights, &report.episodes, [steps_before, self.core.env_steps], values);
        }
        self.history.add(&report, self.seconds, self.core.env_steps);
        Ok(report)
    }

    /// The policy's own best action, with no exploration: in the actions' ranges, or the number of a choice.
    ///
    /// A policy with cameras is run from its [`Agent::export`], by `saccade_infer::Policy`.
    pub fn predict(&self, observation: &[f32]) -> Result<Vec<f32>, InputError> {
        let (Core { arena, brain, .. }, mut torch) = (&self.core, Torch::frozen(self.deployed()));
        if !arena.contract.cameras.is_empty() {
            return Err(InputError::new(
                arena.name(),
                "its policy needs images",
                "export it, and run it with saccade_infer::Policy",
            ));
        }
        let state =
            torch.rows(&arena::checked(observation.to_vec(), arena.contract.state_len())?, observation.len(), &[0]);
        Ok(arena.actions.widen(&to_vec(&brain.act(&mut torch, &[], &state))))
    }

    /// Moves the networks. The environments stay on the CPU.
    pub fn move_to(&mut self, device: Device) {
        self.core.weights = self.core.weights.on(device.0);
        self.average.iter_mut().for_each(|average| average.move_to(device.0));
        match &mut self.method {
            Method::Ppo(ppo) => ppo.optimiser.move_to(device.0),
            Method::OffPolicy(off_policy) => off_policy.move_to(device.0),
        }
    }

    /// Has each [`Iteration`] bring back these environments of a task. It changes nothing that is learned.
    pub fn watch(&mut self, environments: &[usize]) -> Result<(), InputError> {
        self.core.arena.watched = progress::watchable(environments, self.core.arena.len())?;
        Ok(())
    }

    /// How the run has gone, from its start.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Counts time against the budget.
    pub fn add_time(&mut self, time: Duration) {
        self.seconds += time.as_secs_f64();
    }

    /// The share of the budget that has been spent; 1 or more when training should end.
    pub fn progress(&self) -> f64 {
        self.settings.values.budget.spent(self.seconds, self.core.env_steps)
    }

    /// Steps so far, over all environments.
    pub fn env_steps(&self) -> u64 {
        self.core.env_steps
    }

    /// The time counted so far.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The seed it started from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The task being learned, unless it is an [`Environment`].
    pub fn task(&self) -> Option<&Arc<Task>> {
        self.core.arena.task()
    }

    /// The settings in force.
    pub fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    /// Replaces the budget, which counts from the start of the run. See [`AgentSettings::set_budget`].
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        self.settings.set_budget(minutes, steps)
    }

    /// The policy as an ONNX file that ONNX Runtime has been seen to agree with. Errors name `path`.
    ///
    /// It normalises its own inputs. Its continuous actions are between −1 and 1.
    pub fn export(&self, path: &Path) -> Result<Export, InputError> {
        let record = export::training_record(
            self.settings.algorithm().name(),
            self.seed,
            self.env_steps(),
            self.seconds,
            &self.settings.table,
        );
        let subject = self.task().map_or(Subject::Own(&self.core.arena.contract), Subject::Task);
        export::policy(&self.core.brain, self.deployed(), subject, record, path)
    }

    fn deployed(&self) -> &Weights {
        self.average.as_ref().map_or(&self.core.weights, |average| &average.deployed)
    }
}
