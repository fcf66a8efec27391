//! One training run, whatever its algorithm.

mod average;
mod checkpoint;
mod init;
mod migration;
mod workers;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Device, Parameters};
use saccade_sim::{Batch, PhysicsBackend, Task};
use saccade_support::InputError;

use self::average::Average;
pub use self::checkpoint::CheckpointInfo;
use crate::algorithm::Family;
use crate::config::{AgentSettings, Config};
use crate::context::Context;
use crate::distributed::{Communicator, ProcessGroup};
use crate::env::{self, Actions, CustomVecEnv, Environment, Groups, Obs, Shards, VecEnv};
use crate::export::{self, Export};
use crate::history::{History, Iteration};
use crate::learner::{Learner, Named};
use crate::networks::EncoderSpeed;
use crate::normalise::VecNormalize;
use crate::off_policy::OffPolicy;
use crate::ppo::Ppo;
use crate::sdpg::{Distillation, Sdpg};

/// An optimiser that skips this many steps in a row will not recover.
const MAX_SKIPPED_IN_A_ROW: u64 = 100;

/// One training run. On the CPU, the same seed and calls give the same policy on any number of threads.
///
/// ```no_run
/// # use std::sync::Arc;
/// # use saccade_learn::{Agent, AgentSettings, Algorithm};
/// # use saccade_sim::Task;
/// let settings = AgentSettings::new(Algorithm::Sac, &["learning_rate=0.001"])?;
/// let mut agent = Agent::new(Arc::new(Task::load("Pendulum-v1")?), settings, 0)?;
/// agent.learn(20_000)?;
/// let torque = agent.predict(&[1.0, 0.0, 0.0])?;
/// agent.save("pendulum.safetensors".as_ref())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Agent {
    settings: AgentSettings,
    context: Context,
    learner: Box<dyn Learner>,
    average: Option<Average>,
    history: History,
    seed: u64,
    seconds: f64,
}

impl Agent {
    /// An untrained policy on the CPU, with its environments ready. The settings may change what it observes.
    pub fn new(task: Arc<Task>, settings: AgentSettings, seed: u64) -> Result<Self, InputError> {
        let observation = &settings.observation;
        let task = if observation.is_default() { task } else { Arc::new(task.with_observation(observation)?) };
        let make_env = |count, seed, physics| Ok(Shards::new(Batch::with_backend(task, count, seed, physics)));
        Self::build(make_env, settings, seed)?.started()
    }

    /// As [`Agent::new`], for an environment of your own. `make` is called `n_envs` times.
    pub fn with_environment<E: Environment + 'static>(
        make: impl FnMut() -> E,
        settings: AgentSettings,
        seed: u64,
    ) -> Result<Self, InputError> {
        Self::build(|count, seed, _| CustomVecEnv::new(make, count, seed), settings, seed)?.started()
    }

    /// `make_env` is given how many environments to make, their seed and their physics.
    fn build<V: VecEnv + 'static>(
        make_env: impl FnOnce(usize, u64, PhysicsBackend) -> Result<V, InputError>,
        settings: AgentSettings,
        seed: u64,
    ) -> Result<Self, InputError> {
        let (mut rng, [groups, group_size]) = (Pcg32::seed_from_u64(seed), settings.config.groups());
        let env = make_env(groups * group_size, rng.random(), settings.physics())?;
        let (mut spaces, algorithm) = (env.spaces(), settings.algorithm());
        let mismatch = match (algorithm.family(), &spaces.actions) {
            (Family::Sdpg | Family::ActorCritic, Actions::Discrete(_)) => Some(("discrete", "use ppo or dqn")),
            (Family::Dqn, Actions::Continuous(_)) => Some(("continuous", "use ppo, sac or one of its relatives")),
            _ => None,
        };
        if let Some((kind, remedy)) = mismatch {
            let cause = format!("has {kind} actions, which {algorithm} cannot learn");
            return Err(InputError::new(spaces.name, cause, remedy));
        }
        let (actor, parameters, learner) = match &settings.config {
            Config::Sdpg(config) if config.teacher.is_some() => Distillation::build(&env, config, &mut rng)?,
            Config::Sdpg(config) => Sdpg::build(&env, config, &mut rng)?,
            Config::Ppo(config) => Ppo::build(&spaces, config, &mut rng)?,
            Config::OffPolicy(config) => OffPolicy::build(&spaces, config, &mut rng)?,
        };
        spaces.contract.hidden_size = actor.hidden_size();
        let obs_groups = Groups { privileged: settings.config.has_privileged_critic(), ..Groups::POLICY };
        let obs_len = if obs_groups.privileged { spaces.privileged_len } else { actor.state_len };
        let context = Context {
            normaliser: VecNormalize::new(obs_len, groups, settings.config.normalise()),
            part: ProcessGroup::default().part(groups),
            episode_returns: vec![Some(0.0); groups],
            env: Box::new(env),
            env_steps: 0,
            progress: 0.0,
            world: ProcessGroup::default(),
            watched: Vec::new(),
            report: Iteration::default(),
            cached_obs: None,
            obs_groups,
            spaces,
            actor,
            parameters,
            rng,
            group_size,
        };
        Ok(Self { settings, context, learner, average: None, history: History::default(), seed, seconds: 0.0 })
    }

    fn started(mut self) -> Result<Self, InputError> {
        self.learner.start(&mut self.context)?;
        self.update_scaling();
        self.average = Average::new(&self.context.parameters, self.settings.config.weight_average());
        Ok(self)
    }

    /// Divides the environments among ranks, each of which has made or loaded the same agent and calls this once.
    ///
    /// From then on they must all call [`Agent::iterate`] and [`Agent::save`] together, and count the same time.
    pub fn join(&mut self, communicator: Arc<dyn Communicator>) -> Result<(), InputError> {
        let context = &mut self.context;
        assert!(context.world.is_alone(), "it has joined already");
        let refuse = |subject: &str, remedy| Err(InputError::new(subject, "cannot be divided among ranks", remedy));
        let key = match self.settings.config {
            Config::Sdpg(_) => "rollout.groups",
            Config::Ppo(_) => "n_envs",
            Config::OffPolicy(_) => {
                return refuse(self.settings.algorithm().name(), "use sdpg or ppo, or start one process");
            }
        };
        let Some(shards) = context.env.shards_mut() else {
            return refuse(&context.spaces.name, "describe it as a task");
        };
        let world = ProcessGroup::new(communicator, context.part.whole, key)?;
        context.part = world.part(context.part.whole);
        shards.keep(context.part.times(context.group_size).own);
        context.normaliser.keep(&context.part);
        context.episode_returns = context.part.of(&context.episode_returns).to_vec();
        (context.world, context.watched, context.cached_obs) = (world.clone(), Vec::new(), None);
        self.parameters_mut().into_iter().for_each(|(_, parameters)| world.broadcast(parameters));
        Ok(())
    }

    /// A hash of every weight and optimiser moment, by which ranks and runs can be compared.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.parameters().iter().for_each(|(_, values)| bytemuck::cast_slice::<f32, u32>(values).hash(&mut hasher));
        hasher.finish()
    }

    /// Trains for at least this many more steps. It replaces the budget, so schedules end where the call does.
    pub fn learn(&mut self, steps: u64) -> Result<(), InputError> {
        self.set_budget(None, Some(self.env_steps().saturating_add(steps)))?;
        while self.progress() < 1.0 {
            self.iterate()?;
        }
        Ok(())
    }

    /// Collects one rollout, or `train_freq` steps, and learns from it. Fails if gradients stay non-finite.
    pub fn iterate(&mut self) -> Result<Iteration, InputError> {
        let steps_before = self.env_steps();
        self.context.progress = self.progress();
        workers::keep_awake();
        self.learner.iterate(&mut self.context)?;
        for optimiser in self.learner.optimisers() {
            self.context.report.skipped_updates += std::mem::take(&mut optimiser.skipped);
            if optimiser.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW {
                let cause =
                    format!("{} updates in a row had a gradient that is not finite", optimiser.skipped_in_a_row);
                let remedy = "lower the learning rate, or scale the rewards and observations down";
                return Err(InputError::new(format!("training {}", self.context.spaces.name), cause, remedy));
            }
        }
        self.update_scaling();
        let Context { env, world, parameters, env_steps, report, .. } = &mut self.context;
        let mut report = std::mem::take(report);
        let threads = rayon::current_num_threads().min(env.len()) as u32;
        for (_, batch) in env.shards().into_iter().flat_map(Shards::iter) {
            let timings = batch.take_timings();
            report.physics_time += timings.physics;
            report.render_time += timings.rendering;
        }
        (report.physics_time, report.render_time) = (report.physics_time / threads, report.render_time / threads);
        report.episodes = world.gather(report.episodes);
        report.diverged = world.gather(vec![report.diverged]).into_iter().sum();
        if let Some(average) = &mut self.average {
            average.add(parameters, &report.episodes, steps_before..*env_steps);
        }
        self.history.add(&report, self.seconds, *env_steps);
        report.metrics.push(("train/skipped_updates", self.history.skipped_updates() as f64));
        Ok(report)
    }

    /// The deterministic action: within the actions' bounds, or the index of a discrete one.
    ///
    /// A policy with cameras or a GRU is run from its [`Agent::export`], by `saccade_infer::Policy`.
    pub fn predict(&self, observation: &[f32]) -> Result<Vec<f32>, InputError> {
        let Context { spaces, actor, .. } = &self.context;
        if !spaces.contract.cameras.is_empty() || actor.gru.is_some() {
            let remedy = "export it, and run it with saccade_infer::Policy";
            return Err(InputError::new(&spaces.name, "its policy needs images or a hidden state", remedy));
        }
        env::check_obs(observation, actor.state_len)?;
        let [action, _, _] = actor.exported().infer(self.deployed(), Obs::of_state(observation).all_inputs());
        Ok(spaces.actions.unscale_action(&action))
    }

    /// Moves the networks. The environments stay on the CPU.
    pub fn move_to(&mut self, device: Device) {
        self.parameters_mut().into_iter().for_each(|(_, parameters)| parameters.set_device(device));
    }

    /// Times the encoder on this thread for about `duration`. None without a camera.
    pub fn encoder_speed(&self, duration: Duration) -> Option<EncoderSpeed> {
        EncoderSpeed::measure(&self.context.actor.encoder, &self.context.parameters, duration)
    }

    /// Has each [`Iteration`] bring back these environments of a task, or for SDPG these groups' nominals. It changes
    /// nothing that is learned.
    pub fn watch(&mut self, environments: &[usize]) -> Result<(), InputError> {
        let count = self.context.part.len();
        if let Some(index) = environments.iter().find(|&&index| index >= count) {
            let remedy = format!("choose from 0 to {}", count - 1);
            return Err(InputError::new(format!("environment {index}"), "is not among this run's", remedy));
        }
        self.context.watched = environments.to_vec();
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
        self.settings.budget.spent(self.seconds, self.env_steps())
    }

    /// Steps so far, over all environments, SDPG's copies included.
    pub fn env_steps(&self) -> u64 {
        self.context.env_steps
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
        self.context.env.task()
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
        let training = serde_json::json!({
            "algorithm": self.settings.algorithm(),
            "version": env!("CARGO_PKG_VERSION"),
            "seed": self.seed,
            "env_steps": self.env_steps(),
            "seconds": self.seconds.round(),
            "settings": self.settings.table(),
        });
        export::policy(&self.context, self.deployed(), &training.to_string(), path)
    }

    fn deployed(&self) -> &Parameters {
        self.average.as_ref().map_or(&self.context.parameters, |average| &average.deployed)
    }

    fn update_scaling(&mut self) {
        let Context { actor, parameters, normaliser, spaces, .. } = &mut self.context;
        actor.set_scaling(parameters, normaliser.obs_scaling(), &spaces.actions);
    }

    /// What checkpoints call `context.parameters`.
    fn prefix(&self) -> &'static str {
        if self.settings.algorithm().family() == Family::Sdpg { "actor" } else { "networks" }
    }

    fn parameters(&self) -> Named<&Parameters> {
        let own = (self.prefix(), &self.context.parameters);
        let average = self.average.iter().flat_map(|own| [("average", &own.running), ("deployed", &own.deployed)]);
        [own].into_iter().chain(average).chain(self.learner.parameters()).collect()
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        let own = (self.prefix(), &mut self.context.parameters);
        let average =
            self.average.iter_mut().flat_map(|own| [("average", &mut own.running), ("deployed", &mut own.deployed)]);
        [own].into_iter().chain(average).chain(self.learner.parameters_mut()).collect()
    }
}
