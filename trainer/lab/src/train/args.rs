//! The flags that `train` and `tune` share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use saccade_contract::{Binding, Robot};
use saccade_learn::{Agent, AgentSettings, Algorithm, Device, recording};
use saccade_sim::{Measurements, ObservationKind, Task};
use saccade_support::InputError;
use saccade_support::escape::shell_path;
use serde_json::json;

use super::{init, real};
use crate::output::say;
use crate::runs::{checkpoint_in, policy_at};
use crate::task_choice::{Meshes, task_for, task_of};

#[derive(clap::Args, Clone, Default)]
pub(crate) struct TrainArgs {
    /// A built-in task (see `saccade-lab tasks`) or the path of a task file [default with --init: that policy's]
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    meshes: Meshes,
    /// Train for this robot: with its cameras, within its limits, and about its measured servos and delays
    #[arg(long, value_name = "ROBOT.toml")]
    robot: Option<PathBuf>,
    /// A photo of the robot's desk, to take the table's place in half of the episodes
    #[arg(long, value_name = "FILE")]
    photo: Option<PathBuf>,
    /// One of sdpg, ppo, ppo-kl, sac, sac-n, tqc, droq, crossq, td3, ddpg, drqv2, rlpd, dqn and distillation [default: sdpg]
    #[arg(long, value_name = "NAME")]
    algo: Option<Algorithm>,
    /// Experience for half of each batch of an off-policy algorithm: from `eval --save`, a D4RL-style .npz, or a recording or a folder of them
    #[arg(long, value_name = "FILE")]
    dataset: Option<PathBuf>,
    /// What the policy is given [default: the task's own, which is pixels if it has a robot]
    #[arg(long, value_parser = observation_kind())]
    obs: Option<ObservationKind>,
    /// The cameras to look through, such as front,wrist [default: those of --robot, or else the task's]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    cameras: Vec<String>,
    /// Start from the weights of this policy file, run folder or shipped policy, with its network and observations
    #[arg(long, value_name = "POLICY.onnx|RUN_DIR")]
    init: Option<PathBuf>,
    /// Adapt that policy to these recordings of it: to their frames, and to how their desk and object look
    #[arg(long, value_name = "RUN.rrd", num_args = 1.., requires = "init")]
    real: Vec<PathBuf>,
    /// Where the networks run
    #[arg(long, value_enum, default_value_t)]
    device: DeviceKind,
    /// The same seed and --steps give the same policy [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Stop after this many control steps, over all environments
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Stop after this long [default: the task's own, unless --steps is given]
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// The built-in settings to start from: `tuned`, SDPG's `authors` and `finetune`, or `plain` for the others [default: tuned, or with --init finetune]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Settings that replace the built-in ones: a TOML file, or an RL Zoo YAML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, which overrides --config; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

fn observation_kind() -> impl TypedValueParser<Value = ObservationKind> {
    let kind = |name: String| if name == "pixels" { ObservationKind::Pixels } else { ObservationKind::State };
    PossibleValuesParser::new(["pixels", "state"]).map(kind)
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum DeviceKind {
    #[default]
    Cpu,
    Cuda,
}

impl TrainArgs {
    pub(super) fn timed(task: &str, minutes: f64, seed: u64) -> Self {
        Self { task: Some(task.to_owned()), minutes: Some(minutes), seed: Some(seed), ..Self::default() }
    }

    pub(crate) fn algorithm(&self) -> Algorithm {
        self.algo.unwrap_or(Algorithm::Sdpg)
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub(crate) fn device(&self) -> Result<Device, InputError> {
        match self.device {
            DeviceKind::Cpu => Ok(Device::CPU),
            DeviceKind::Cuda => Device::cuda(),
        }
    }

    /// With more `key=value` settings, which override --config and are overridden by --set.
    pub(crate) fn with(&self, settings: Vec<String>) -> Self {
        Self { overrides: [settings, self.overrides.clone()].concat(), ..self.clone() }
    }

    pub(super) fn with_seed(&self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self.clone() }
    }

    /// The flags that say what is learned, for a command that the user can paste. Settings are left out.
    pub(crate) fn flags(&self) -> String {
        let files =
            [("meshes", &self.meshes.folder), ("robot", &self.robot), ("photo", &self.photo), ("init", &self.init)];
        let file = |(flag, path): (&str, &Option<PathBuf>)| Some(format!(" --{flag} {}", shell_path(path.as_ref()?)));
        let recordings = self.real.iter().map(|path| format!(" --real {}", shell_path(path)));
        let files: String = files.into_iter().filter_map(file).chain(recordings).collect();
        let files = files + if self.meshes.collisions { " --collisions" } else { "" };
        format!("--task {} --algo {}{files}", shell_path(self.task.as_deref().unwrap_or_default()), self.algorithm())
    }

    /// What a study is of, such as "ppo on hopper".
    pub(crate) fn subject(&self) -> Result<String, InputError> {
        Ok(format!("{} on {}", self.algorithm(), self.chosen_task()?.name()))
    }

    /// Whether --set gives this key.
    pub(crate) fn fixes(&self, key: &str) -> bool {
        self.overrides.iter().any(|setting| setting.split('=').next().is_some_and(|set| set.trim() == key))
    }

    pub(crate) fn new_agent(&self) -> Result<Agent, InputError> {
        let robot = self.robot.as_deref().map(Robot::load).transpose()?;
        let task = Arc::new(self.adapted(self.chosen_task()?, robot.as_ref().map(Measurements::of))?);
        let recordings = real::read(&self.real)?;
        let labelled = real::label(&recordings, &task)?;
        let task = real::with_appearance(task, &labelled, self.photo.is_some())?;
        task.check_env()?;
        let mut agent = Agent::new(task.clone(), self.settings(self.algorithm(), &task)?, self.seed())?;
        self.apply_budget(&mut agent)?;
        self.init.iter().try_for_each(|policy| init::load_weights(&mut agent, &policy_at(policy)?))?;
        if !recordings.is_empty() {
            real::add_examples(&mut agent, &labelled)?;
        }
        if let Some((robot, path)) = robot.as_ref().zip(self.robot.as_ref()) {
            // A policy that could not run on this robot is not worth the minutes.
            Binding::new(task_of(&agent).contract(), robot, path.display())?;
            robot.to_check.iter().for_each(|what| say!("warning: {} has yet to check {what}", path.display()));
        }
        task_of(&agent).check_feasible()?;
        task_of(&agent).notes().iter().for_each(|note| say!("note: {note}"));
        Ok(agent)
    }

    /// If there is no such task, whatever else its Zoo entry would need is said too.
    pub(crate) fn chosen_task(&self) -> Result<Task, InputError> {
        if let Some(policy) = self.init.as_deref().filter(|_| self.task.is_none() || !self.real.is_empty()) {
            return task_for(&policy_at(policy)?, self.task.as_deref());
        }
        let name = self.task.as_deref().unwrap_or_default();
        Task::load(name).inspect_err(|_| {
            let zoo_file = self.config.as_deref().filter(|file| AgentSettings::is_zoo_file(file));
            if let (Some(algorithm), Some(file)) = (self.algo, zoo_file) {
                AgentSettings::from_zoo(algorithm, file, name).err().iter().for_each(|error| say!("error: {error}"));
            }
        })
    }

    /// The task with the meshes, measurements and photo that the flags give.
    fn adapted(&self, task: Task, robot: Option<Measurements>) -> Result<Task, InputError> {
        let mut task = self.meshes.apply(task)?;
        if let Some(robot) = robot {
            task = task.fitted_to(&robot)?;
        }
        self.photo.iter().try_fold(task, |task, photo| task.with_desk_photo(photo))
    }

    /// The command that began a run also resumes it, but anything that would make it another run is refused.
    pub(super) fn resume(&self, folder: &Path) -> Result<Agent, InputError> {
        let mut agent = Agent::load(&checkpoint_in(folder))?;
        let began = task_of(&agent).clone();
        let robot = self.robot.as_deref().map(Robot::load).transpose()?;
        let robot = robot.map(|robot| Measurements::of(&robot).in_format_of(began.measurements()));
        // A built-in task may have changed with the program. The run keeps the one that it began with.
        let is_own = |name: &str| name == began.name() && Task::built_in_names().any(|known| known == name);
        let named = self.task.as_deref().filter(|name| !is_own(name) && self.real.is_empty());
        let task = named.map_or_else(|| began.with_observation(began.observation_config()), Task::load)?;
        let task = self.adapted(task, robot)?.with_observation(began.observation_config())?;
        let cameras = began.contract().cameras.iter().map(|camera| &camera.name);
        let has_settings =
            self.preset.is_some() || self.config.is_some() || !self.overrides.is_empty() || self.dataset.is_some();
        let algorithm = agent.settings().algorithm();
        let is_same_algorithm = self.algo.is_none_or(|asked| asked == algorithm);
        let has_other_settings = is_same_algorithm
            && has_settings
            && !self.settings(algorithm, &began)?.same_apart_from_budget(agent.settings());
        let differences = [
            (!is_same_algorithm, "--algo"),
            (task.to_json() != began.to_json(), "--task, --meshes, --robot or --photo"),
            (self.seed.is_some_and(|seed| seed != agent.seed()), "--seed"),
            (self.obs.is_some_and(|obs| obs != began.observation_kind()), "--obs"),
            (!self.cameras.is_empty() && !cameras.eq(&self.cameras), "--cameras"),
            (has_other_settings, "--preset, --config, --dataset and --set"),
        ];
        if let Some((_, flag)) = differences.into_iter().find(|&(differs, _)| differs) {
            let remedy = format!("leave out {flag} to go on as it began, or train anew in another folder");
            return Err(InputError::new(folder.display(), format!("this run began with another {flag}"), remedy));
        }
        self.apply_budget(&mut agent)?;
        if agent.progress() >= 1.0 {
            say!("This run has spent its budget. To train further, give a larger --minutes or --steps.");
        }
        Ok(agent)
    }

    fn apply_budget(&self, agent: &mut Agent) -> Result<(), InputError> {
        if self.minutes.is_some() || self.steps.is_some() { agent.set_budget(self.minutes, self.steps) } else { Ok(()) }
    }

    pub(crate) fn settings(&self, algorithm: Algorithm, task: &Task) -> Result<AgentSettings, InputError> {
        // Flags that stand for settings. JSON writes these values as TOML does.
        let kind = self.obs.map(|obs| format!("observation.kind={}", json!(obs)));
        let cameras = (!self.cameras.is_empty()).then(|| format!("observation.cameras={}", json!(self.cameras)));
        let dataset = self.dataset.as_ref().map(|file| format!("dataset={}", json!(file.to_string_lossy())));
        let sparse =
            self.dataset.as_deref().is_some_and(recording::is_named_by).then(|| "sparse_reward=true".to_owned());
        let init = self.init.as_deref().map(policy_at).transpose()?;
        let inherited = init.iter().flat_map(|file| init::architecture(file, algorithm, self.robot.is_some()));
        let overrides = Vec::from_iter(
            inherited.chain(sparse).chain(self.overrides.clone()).chain(kind).chain(cameras).chain(dataset),
        );
        let preset = self.preset.as_deref().or(init.filter(|_| algorithm == Algorithm::Sdpg).map(|_| "finetune"));
        AgentSettings::for_task(algorithm, task, preset, self.config.as_deref(), &overrides)
    }
}
