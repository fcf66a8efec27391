//! `saccade-lab train`.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use saccade_contract::{Binding, InputError, Robot, files};
use saccade_infer::peak_memory_mb;
use saccade_learn::{AgentSettings, Device};
use saccade_sim::{Measurements, ObservationKind, Task};
use serde::Serialize;

use crate::interrupt::Interrupt;
use crate::learner::{Learner, Method, Recipe};
use crate::output::say;
use crate::progress::{Progress, curve_csv};
use crate::run_folder::RunFolder;
use crate::task_choice::Meshes;
use crate::view::{self, View};
use crate::watch::Watcher;

const CHECKPOINT_SECONDS: u64 = 30;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// A built-in task (see `saccade-lab tasks`) or the path of a task file
    #[arg(long, required_unless_present = "resume")]
    task: Option<String>,
    #[command(flatten)]
    meshes: Meshes,
    /// Centre the cameras, servos and delays on what this robot file has measured
    #[arg(long, value_name = "ROBOT.toml")]
    robot: Option<PathBuf>,
    /// A photo of the robot's desk, to take the table's place in half of the episodes
    #[arg(long, value_name = "FILE")]
    photo: Option<PathBuf>,
    /// One of sdpg, ppo, ppo-kl, sac, sac-n, tqc, droq, crossq, td3, ddpg, drqv2, rlpd and dqn [default: sdpg]
    #[arg(long, value_name = "NAME")]
    algo: Option<Method>,
    /// Experience for half of each batch of an off-policy algorithm: from `eval --save`, or a D4RL-style .npz
    #[arg(long, value_name = "FILE")]
    dataset: Option<PathBuf>,
    /// What the policy is given [default: the task's own, which is pixels if it has a robot]
    #[arg(long, value_enum)]
    obs: Option<Observations>,
    /// The scene's cameras to look through, such as front,wrist [default: those that the task lists]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    cameras: Vec<String>,
    /// Where the networks run
    #[arg(long, value_enum, default_value_t)]
    device: Processor,
    /// The same seed and --steps give the same policy [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Stop after this many control steps, over all environments
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Stop after this long [default: the task's own, unless --steps is given]
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// The run folder [default: runs/ALGORITHM/TASK_N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on with the run in --out. --steps and --minutes then count from that run's start
    #[arg(long, requires = "out")]
    resume: bool,
    /// How often to save a checkpoint [default: 30]
    #[arg(long, value_name = "S")]
    checkpoint_seconds: Option<u64>,
    /// The built-in settings to start from: `tuned`, SDPG's `authors`, or `plain` for the others [default: tuned]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Settings that replace the built-in ones: a TOML file, or an RL Zoo YAML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, which outranks --config; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Watch in Rerun: in a viewer on this machine, in the one at an address, or later from a file
    #[arg(long, value_name = view::FORMS, num_args = 0..=1, default_missing_value = "")]
    view: Option<View>,
    /// Which environments to watch, counting from 0. For SDPG, which groups
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0", requires = "view")]
    view_envs: Vec<usize>,
}

impl Args {
    pub(crate) fn timed(task: &str, minutes: f64, seed: u64, out: Option<PathBuf>) -> Self {
        Self { task: Some(task.to_owned()), minutes: Some(minutes), seed: Some(seed), out, ..Self::default() }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Observations {
    Pixels,
    State,
}

impl Observations {
    fn kind(self) -> ObservationKind {
        match self {
            Self::Pixels => ObservationKind::Pixels,
            Self::State => ObservationKind::State,
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Processor {
    #[default]
    Cpu,
    Cuda,
}

#[derive(Serialize)]
pub(crate) struct Trained {
    pub(crate) run_dir: PathBuf,
    pub(crate) policy: PathBuf,
    env_steps: u64,
    seconds: f64,
    pub(crate) interrupted: bool,
    /// Over the last training episodes.
    success_rate: Option<f64>,
    mean_return: Option<f64>,
    diverged: u64,
    physics_seconds: f64,
    render_seconds: f64,
    peak_memory_mb: Option<f64>,
}

impl Display for Trained {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Trained for {} steps in {:.0} s.", self.env_steps, self.seconds)?;
        if self.diverged > 0 {
            writeln!(out, "{} simulations diverged, and their episodes were ended.", self.diverged)?;
        }
        write!(out, "The policy is {}", self.policy.display())
    }
}

pub(crate) fn run(args: &Args) -> Result<Trained> {
    let device = match args.device {
        Processor::Cpu => Device::CPU,
        Processor::Cuda => Device::cuda()?,
    };
    let resumed = args.out.as_deref().filter(|_| args.resume).map(RunFolder::open).transpose()?;
    let mut learner = match &resumed {
        Some(folder) => resume(args, folder)?,
        None => begin(args)?,
    };
    // A failure here costs a second, and after training it would cost the run.
    learner.export("the export check before training".as_ref())?;
    learner.move_to(device);
    let venue = args.view.as_ref().map(View::venue).transpose()?;
    learner.watch(if venue.is_some() { &args.view_envs } else { &[] })?;
    let folder = match (resumed, &args.out) {
        (Some(folder), _) => folder,
        (None, Some(out)) => RunFolder::create(out)?,
        (None, None) => RunFolder::numbered(&learner.method().to_string(), learner.task().name())?,
    };
    let watcher = venue.map(|venue| Watcher::open(&venue, &learner, &args.view_envs)).transpose()?;
    train(learner, folder, watcher, Duration::from_secs(args.checkpoint_seconds.unwrap_or(CHECKPOINT_SECONDS)))
}

fn train(
    mut learner: Learner,
    folder: RunFolder,
    mut watcher: Option<Watcher>,
    between_saves: Duration,
) -> Result<Trained> {
    let save = |learner: &Learner| {
        learner.save(&folder.checkpoint())?;
        files::write_atomic(&folder.curve(), curve_csv(learner.history()).as_bytes())
    };
    // The checkpoint first: a folder that has one can be resumed, whenever the process is killed.
    save(&learner)?;
    files::write_atomic(&folder.settings(), learner.settings_toml().as_bytes())?;

    let interrupt = Interrupt::watch()?;
    let (task, method) = (learner.task().name(), learner.method().to_string().to_uppercase());
    say!("Training {task} with {method} into {}. Ctrl-C saves and stops.", folder.path.display());
    let mut progress = Progress::new();
    let (mut counted, mut saved) = (Instant::now(), Instant::now());
    while learner.progress() < 1.0 && !interrupt.happened() {
        let iteration = learner.iterate()?;
        watcher.iter_mut().for_each(|watcher| watcher.show(&learner, &iteration));
        learner.add_time(std::mem::replace(&mut counted, Instant::now()).elapsed());
        if saved.elapsed() >= between_saves {
            save(&learner)?;
            saved = Instant::now();
        }
        progress.update(&learner, &iteration);
    }
    progress.finish();

    save(&learner)?;
    files::write_atomic(&folder.policy(), learner.export(&folder.policy())?.file.bytes())?;
    watcher.into_iter().for_each(Watcher::finish);
    let interrupted = learner.progress() < 1.0;
    if interrupted {
        say!("Stopped and saved. To go on: {}", folder.resume_command());
    }
    let history = learner.history();
    Ok(Trained {
        policy: folder.policy(),
        run_dir: folder.path,
        env_steps: learner.env_steps(),
        seconds: learner.seconds(),
        interrupted,
        success_rate: history.latest().success_rate,
        mean_return: history.latest().mean_return,
        diverged: history.diverged(),
        physics_seconds: progress.physics_time.as_secs_f64(),
        render_seconds: progress.render_time.as_secs_f64(),
        peak_memory_mb: peak_memory_mb(),
    })
}

fn begin(args: &Args) -> Result<Learner, InputError> {
    let robot = args.robot.as_deref().map(Robot::load).transpose()?;
    let task = Arc::new(setting_out(args, chosen_task(args)?, robot.as_ref())?);
    task.try_out()?;
    let mut learner = Learner::new(args.algo.unwrap_or_default(), task, &recipe(args), args.seed.unwrap_or(0))?;
    apply_budget(args, &mut learner)?;
    if let Some((robot, path)) = robot.as_ref().zip(args.robot.as_ref()) {
        // A policy that could not run on this robot is not worth the minutes.
        Binding::new(learner.task().contract(), robot, path.display())?;
        robot.to_check.iter().for_each(|what| say!("warning: {} has yet to check {what}", path.display()));
    }
    Ok(learner)
}

/// If there is no such task, whatever else its Zoo entry would need is said too.
fn chosen_task(args: &Args) -> Result<Task, InputError> {
    let name = args.task.as_deref().unwrap_or_default();
    Task::load(name).inspect_err(|_| {
        let zoo_file = args.config.as_deref().filter(|file| AgentSettings::is_zoo_file(file));
        if let (Some(Method::Standard(algorithm)), Some(file)) = (args.algo, zoo_file) {
            AgentSettings::from_zoo(algorithm, file, name).err().iter().for_each(|error| say!("error: {error}"));
        }
    })
}

/// The task with the meshes, measurements and photo that the flags give.
fn setting_out(args: &Args, task: Task, robot: Option<&Robot>) -> Result<Task, InputError> {
    let mut task = args.meshes.put_on(task)?;
    if let Some(robot) = robot {
        task = task.fitted_to(&Measurements::of(robot))?;
    }
    args.photo.iter().try_fold(task, |task, photo| task.with_desk_photo(photo))
}

/// The command that began a run also resumes it, but anything that would make it another run is refused.
fn resume(args: &Args, folder: &RunFolder) -> Result<Learner, InputError> {
    let mut learner = Learner::load(&folder.checkpoint())?;
    let began = learner.task().clone();
    let robot = args.robot.as_deref().map(Robot::load).transpose()?;
    let task = args.task.as_deref().map_or_else(|| began.sensing(began.senses()), Task::load)?;
    let task = setting_out(args, task, robot.as_ref())?.sensing(began.senses())?;
    let cameras = began.contract().cameras.iter().map(|camera| &camera.name);
    let has_settings =
        args.preset.is_some() || args.config.is_some() || !args.overrides.is_empty() || args.dataset.is_some();
    let is_same_method = args.algo.is_none_or(|method| method == learner.method());
    let differences = [
        (!is_same_method, "--algo"),
        (task.to_json() != began.to_json(), "--task, --meshes, --robot or --photo"),
        (args.seed.is_some_and(|seed| seed != learner.seed()), "--seed"),
        (args.obs.is_some_and(|obs| obs.kind() != began.observation_kind()), "--obs"),
        (!args.cameras.is_empty() && !cameras.eq(&args.cameras), "--cameras"),
        (is_same_method && has_settings && !learner.follows(&recipe(args))?, "--preset, --config, --dataset and --set"),
    ];
    if let Some((_, flag)) = differences.into_iter().find(|&(differs, _)| differs) {
        let remedy = format!("leave out {flag} to go on as it began, or train anew in another folder");
        return Err(InputError::new(folder.path.display(), format!("this run began with another {flag}"), remedy));
    }
    apply_budget(args, &mut learner)?;
    if learner.progress() >= 1.0 {
        say!("This run has spent its budget. To train further, give a larger --minutes or --steps.");
    }
    Ok(learner)
}

fn apply_budget(args: &Args, learner: &mut Learner) -> Result<(), InputError> {
    if args.minutes.is_some() || args.steps.is_some() { learner.set_budget(args.minutes, args.steps) } else { Ok(()) }
}

fn recipe(args: &Args) -> Recipe<'_> {
    // Flags that stand for settings. JSON writes these values as TOML does.
    let kind = args.obs.map(|obs| format!("observation.kind={}", serde_json::json!(obs.kind())));
    let cameras =
        (!args.cameras.is_empty()).then(|| format!("observation.cameras={}", serde_json::json!(args.cameras)));
    let dataset = args.dataset.as_ref().map(|file| format!("dataset={}", serde_json::json!(file.to_string_lossy())));
    let overrides = args.overrides.iter().cloned().chain(kind).chain(cameras).chain(dataset).collect();
    Recipe { preset: args.preset.as_deref(), config: args.config.as_deref(), overrides }
}
