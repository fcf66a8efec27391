use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Device, ParamSpecs, Parameters};
use saccade_sim::Task;
use saccade_support::InputError;

use super::algorithm::Family;
use super::arena::{self, Arena};
use super::average::Average;
use super::core::Context;
use super::off_policy::OffPolicy;
use super::ppo::Ppo;
use super::{Actions, AgentSettings, Environment};
use crate::distributed::{self, Communicator, ProcessGroup};
use crate::export::{self, Export, Subject};
use crate::memory;
use crate::normalise::VecNormalize;
use crate::obs::Obs;
use crate::progress::{self, History, Iteration};

pub(super) enum Method {
    Ppo(Box<Ppo>),
    OffPolicy(Box<OffPolicy>),
}

/// One run of a standard algorithm. The same seed and the same calls give the same policy on any number of threads.
pub struct Agent {
    pub(super) settings: AgentSettings,
    pub(super) core: Context,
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
        let mut specs = ParamSpecs::default();
        let (actor, method) = if algorithm.family() == Family::Ppo {
            Ppo::new(&mut specs, &arena, values).map(|(actor, ppo)| (actor, Method::Ppo(Box::new(ppo))))?
        } else {
            OffPolicy::new(&mut specs, &arena, values)
                .map(|(actor, learner)| (actor, Method::OffPolicy(Box::new(learner))))?
        };
        // An environment's images before and after a step, and an off-policy batch's likewise.
        let images = 2 * (values.n_envs + values.batch_size) as u64 * memory::of_images(&arena.contract);
        let bytes = images + memory::of_networks(&specs, &arena.contract, &actor.encoder, values.batch_size);
        let remedy = "use smaller images, fewer frames or --threads, or a smaller batch_size";
        memory::require(bytes, &format!("training {}", arena.name()), remedy)?;
        let (mut normaliser, group) =
            (VecNormalize::new(arena.contract.state_len(), values.n_envs, values.normalise()), ProcessGroup::default());
        normaliser.update_obs(&arena.current.states, &group);
        let core = Context {
            parameters: Parameters::new(specs, &mut rng),
            arena,
            actor,
            normaliser,
            rng,
            env_steps: 0,
            group,
        };
        let mut method = method;
        if let Method::OffPolicy(off_policy) = &mut method {
            off_policy.target = core.parameters.clone();
        }
        let average = Average::new(&core.parameters, values);
        Ok(Self { settings, core, method, average, history: History::default(), seed, seconds: 0.0 })
    }

    fn started(mut self) -> Result<Self, InputError> {
        if let Method::OffPolicy(off_policy) = &mut self.method {
            off_policy.start(&mut self.core, &self.settings.values)?;
        }
        self.core.fold();
        self.average = Average::new(&self.core.parameters, &self.settings.values);
        Ok(self)
    }

    /// Divides PPO's environments among a team. See [`crate::Trainer::join`].
    pub fn join(&mut self, team: Arc<dyn Communicator>) -> Result<(), InputError> {
        assert!(self.core.group.is_alone(), "it is in a team already");
        if !matches!(self.method, Method::Ppo(_)) {
            let remedy = "use sdpg or ppo, or start one process";
            return Err(InputError::new(self.settings.algorithm(), "cannot be divided among ranks", remedy));
        }
        let group = ProcessGroup::dividing(team, self.core.arena.len(), "n_envs")?;
        self.core.arena.keep(group.part(self.core.arena.len()))?;
        self.core.normaliser.keep(&self.core.arena.part);
        self.tensors_mut().into_iter().for_each(|(_, parameters)| group.broadcast(parameters));
        self.core.group = group;
        Ok(())
    }

    /// A hash of every weight and optimiser moment, by which a team's members can be compared.
    pub fn fingerprint(&self) -> u64 {
        distributed::fingerprint(&self.tensors())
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
        self.core.group.pool_episodes(&mut report);
        if let Some(average) = &mut self.average {
            average.add(&self.core.parameters, &report.episodes, [steps_before, self.core.env_steps], values);
        }
        self.history.add(&report, self.seconds, self.core.env_steps);
        Ok(report)
    }

    /// The policy's own best action, with no exploration: in the actions' ranges, or the number of a choice.
    ///
    /// A policy with cameras is run from its [`Agent::export`], by `saccade_infer::Policy`.
    pub fn predict(&self, observation: &[f32]) -> Result<Vec<f32>, InputError> {
        let Context { arena, actor, .. } = &self.core;
        if !arena.contract.cameras.is_empty() {
            return Err(InputError::new(
                arena.name(),
                "its policy needs images",
                "export it, and run it with saccade_infer::Policy",
            ));
        }
        let obs = Obs::of_state(&arena::checked(observation.to_vec(), arena.contract.state_len())?);
        let [action] = actor.exported().infer(self.deployed(), obs.all_inputs());
        Ok(arena.actions.unscale_action(&action))
    }

    /// Moves the networks. The environments stay on the CPU.
    pub fn move_to(&mut self, device: Device) {
        self.tensors_mut().into_iter().for_each(|(_, parameters)| parameters.set_device(device));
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
        export::policy(&self.core.actor.exported(), self.deployed(), subject, record, path)
    }

    fn deployed(&self) -> &Parameters {
        self.average.as_ref().map_or(&self.core.parameters, |average| &average.deployed)
    }
}
