//! `saccade-lab train`.

mod args;
mod init;
mod logger;
mod progress;
mod real;
mod runner;
mod track;
mod view;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use saccade_learn::Agent;
use saccade_support::escape::shell_path;
use serde::Serialize;

pub(crate) use self::args::TrainArgs;
use self::logger::Logger;
use self::runner::{EvalCallback, Runner};
use self::track::Tracking;
use self::view::TrainingView;
use crate::cluster::Cluster;
use crate::interrupt::Interrupt;
use crate::output::say;
use crate::runs::{DEFAULT_ROOT, Intervals, RunFolder, RunRecord};
use crate::stages::Stages;
use crate::study::TrialChoice;
use crate::task_choice::task_of;
use crate::view::{FORMS, View};

#[derive(clap::Args, Default)]
#[command(mut_arg("task", |task| task.required_unless_present_any(["resume", "init"])))]
pub(crate) struct Args {
    #[command(flatten)]
    training: TrainArgs,
    /// The run folder [default: runs/ALGORITHM/TASK_N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where numbered run folders go [default: runs]
    #[arg(long, visible_alias = "log-folder", value_name = "DIR", conflicts_with = "out")]
    runs: Option<PathBuf>,
    /// Train one run for each of these seeds, one after another. With --out, each is in `seed_N` inside that folder
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["seed", "resume", "view"])]
    pub(crate) seeds: Vec<u64>,
    /// Resume the run in --out. --steps and --minutes then count from that run's start
    #[arg(long, requires = "out")]
    resume: bool,
    /// Watch in Rerun: in a viewer on this machine, in the one at an address, or later from a file
    #[arg(long, value_name = FORMS, num_args = 0..=1, default_missing_value = "")]
    view: Option<View>,
    /// Which environments to watch, counting from 0. For SDPG, which groups
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0", requires = "view")]
    view_envs: Vec<usize>,
    #[command(flatten, next_help_heading = "Evaluation and checkpoints")]
    intervals: Intervals,
    #[command(flatten, next_help_heading = "Tracking")]
    tracking: Tracking,
    #[command(flatten, next_help_heading = "Settings from `tune`")]
    trial: TrialChoice,
}

impl Args {
    pub(crate) fn timed(task: &str, minutes: f64, seed: u64, out: Option<PathBuf>) -> Self {
        Self { training: TrainArgs::timed(task, minutes, seed), out, ..Self::default() }
    }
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
    #[serde(skip_serializing_if = "Stages::is_empty")]
    stages: Stages,
    /// The mean return in the last policy's evaluation, and in the best's.
    pub(crate) eval_return: Option<f64>,
    best_return: Option<f64>,
    diverged: u64,
    skipped_updates: u64,
    physics_seconds: f64,
    render_seconds: f64,
    peak_memory_mb: Option<f64>,
    /// Of each rank's weights.
    fingerprints: Vec<String>,
}

impl Display for Trained {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Trained for {} steps in {:.0} s.", self.env_steps, self.seconds)?;
        if !self.stages.is_empty() {
            writeln!(out, "{}", self.stages.summary())?;
        }
        if self.diverged > 0 {
            writeln!(out, "{} simulations diverged, and their episodes were ended.", self.diverged)?;
        }
        if self.skipped_updates > 0 {
            writeln!(out, "{} updates were skipped, because their gradient was not finite.", self.skipped_updates)?;
        }
        if let Some((last, best)) = self.eval_return.zip(self.best_return) {
            writeln!(out, "Its last evaluation returned {last:.1}, and its best {best:.1}.")?;
        }
        write!(out, "The policy is {}", self.policy.display())
    }
}

/// The runs of `--seeds`.
#[derive(Serialize)]
pub(crate) struct Runs {
    runs: Vec<Trained>,
}

impl Display for Runs {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.runs.iter().map(Trained::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// Ctrl-C stops the run that is under way, and leaves out those after it.
pub(crate) fn run_seeds(args: &Args, cluster: &Cluster) -> Result<Option<Runs>> {
    let (mut interrupt, mut runs) = (None, Vec::new());
    for &seed in &args.seeds {
        let out = args.out.as_ref().map(|out| out.join(format!("seed_{seed}")));
        runs.extend(run_one(args, &args.training.with_seed(seed), out.as_deref(), cluster, &mut interrupt)?);
        if cluster.any(interrupt.as_ref().is_some_and(Interrupt::happened)) {
            break;
        }
    }
    Ok(cluster.is_first().then_some(Runs { runs }))
}

/// Only the first of several ranks has a result.
pub(crate) fn run(args: &Args, cluster: &Cluster) -> Result<Option<Trained>> {
    run_one(args, &args.training, args.out.as_deref(), cluster, &mut None)
}

/// Signals are watched from the first run's start, before which there is nothing to save.
fn run_one(
    args: &Args,
    training: &TrainArgs,
    out: Option<&Path>,
    cluster: &Cluster,
    interrupt: &mut Option<Interrupt>,
) -> Result<Option<Trained>> {
    let device = training.device()?;
    let resumed = out.filter(|_| args.resume);
    let locked = resumed.filter(|_| cluster.is_first()).map(RunFolder::open).transpose()?;
    let training = training.with(args.trial.settings(|| training.subject())?);
    let (mut agent, intervals) = match resumed {
        Some(folder) => {
            let earlier = RunRecord::read(folder)?.map(|record| record.intervals);
            (training.resume(folder)?, args.intervals.or(earlier.unwrap_or_default()))
        }
        None => (training.new_agent()?, args.intervals),
    };
    // A failure here costs a second, and after training it would cost the run.
    agent.export("the export check before training".as_ref())?;
    cluster.communicator.iter().try_for_each(|communicator| agent.join(communicator.clone()))?;
    agent.move_to(device);
    let logger =
        cluster.is_first().then(|| open_folder(args, out, &mut agent, locked, intervals, cluster)).transpose()?;
    let watching = interrupt.take().map_or_else(Interrupt::watch, Ok)?;
    let trained = Runner { agent, cluster, intervals, logger }.run(interrupt.insert(watching), &mut |_, _| Ok(true))?;
    if let Some(stopped) = trained.as_ref().filter(|trained| trained.interrupted) {
        say!("Stopped and saved. To resume: saccade-lab train --resume --out {}", shell_path(&stopped.run_dir));
    }
    Ok(trained)
}

fn open_folder(
    args: &Args,
    out: Option<&Path>,
    agent: &mut Agent,
    resumed: Option<RunFolder>,
    intervals: Intervals,
    cluster: &Cluster,
) -> Result<Logger> {
    let target = args.view.as_ref().map(View::target).transpose()?;
    agent.watch(if target.is_some() { &args.view_envs } else { &[] })?;
    let root = args.runs.as_deref().unwrap_or(DEFAULT_ROOT.as_ref());
    let folder = match (resumed, out) {
        (Some(folder), _) => folder,
        (None, Some(out)) => RunFolder::create(out)?,
        (None, None) => RunFolder::numbered(root, &agent.settings().algorithm().to_string(), task_of(agent).name())?,
    };
    let mut record = RunRecord::continued(&folder.path, agent)?;
    (record.intervals, record.ranks) = (intervals, cluster.size());
    let tracker = args.tracking.start(&folder.path, &mut record, agent)?;
    let view = target.map(|target| TrainingView::open(&target, agent, &args.view_envs)).transpose()?;
    Ok(Logger::open(folder, &record, agent, tracker, view)?)
}

/// Trains one trial of a study, for as long as `on_evaluation` lets it.
pub(crate) fn run_trial(
    agent: Agent,
    (number, folder): (u64, RunFolder),
    intervals: Intervals,
    interrupt: &Interrupt,
    on_evaluation: EvalCallback,
) -> Result<Trained> {
    let mut record = RunRecord::continued(&folder.path, &agent)?;
    (record.intervals, record.trial) = (intervals, Some(number));
    let logger = Some(Logger::open(folder, &record, &agent, None, None)?);
    let trained = Runner { agent, cluster: &Cluster::default(), intervals, logger }.run(interrupt, on_evaluation)?;
    Ok(trained.expect("it had a logger"))
}
