//! `saccade-lab train`.

mod cadence;
mod course;
mod problem;
mod progress;
mod scribe;
mod track;
mod watch;

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;
use saccade_support::InputError;
use serde::Serialize;

pub(crate) use self::cadence::Cadence;
use self::course::{Course, Judge};
pub(crate) use self::problem::Problem;
use self::scribe::Scribe;
use self::track::Tracking;
use self::watch::Watcher;
use crate::cluster::Cluster;
use crate::interrupt::Interrupt;
use crate::learner::Learner;
use crate::output::say;
use crate::runs::{DEFAULT_ROOT, RunFolder, RunRecord};
use crate::study::TrialChoice;
use crate::view::{self, View};

#[derive(clap::Args, Default)]
#[command(mut_arg("task", |task| task.required_unless_present("resume")))]
pub(crate) struct Args {
    #[command(flatten)]
    problem: Problem,
    /// The run folder [default: runs/ALGORITHM/TASK_N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where numbered run folders go [default: runs]
    #[arg(long, visible_alias = "log-folder", value_name = "DIR", conflicts_with = "out")]
    runs: Option<PathBuf>,
    /// Go on with the run in --out. --steps and --minutes then count from that run's start
    #[arg(long, requires = "out")]
    resume: bool,
    /// Watch in Rerun: in a viewer on this machine, in the one at an address, or later from a file
    #[arg(long, value_name = view::FORMS, num_args = 0..=1, default_missing_value = "")]
    view: Option<View>,
    /// Which environments to watch, counting from 0. For SDPG, which groups
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0", requires = "view")]
    view_envs: Vec<usize>,
    #[command(flatten, next_help_heading = "Evaluation and checkpoints")]
    cadence: Cadence,
    #[command(flatten, next_help_heading = "Tracking")]
    tracking: Tracking,
    #[command(flatten, next_help_heading = "Settings from `tune`")]
    trial: TrialChoice,
}

impl Args {
    pub(crate) fn timed(task: &str, minutes: f64, seed: u64, out: Option<PathBuf>) -> Self {
        Self { problem: Problem::timed(task, minutes, seed), out, ..Self::default() }
    }
}

#[derive(Serialize)]
pub(crate) struct Trained {
    pub(crate) run_dir: PathBuf,
    pub(crate) policy: PathBuf,
    #[serde(skip)]
    resume_command: String,
    env_steps: u64,
    seconds: f64,
    pub(crate) interrupted: bool,
    /// Over the last training episodes.
    success_rate: Option<f64>,
    mean_return: Option<f64>,
    /// The mean return in the last policy's evaluation, and in the best's.
    pub(crate) eval_return: Option<f64>,
    best_return: Option<f64>,
    diverged: u64,
    physics_seconds: f64,
    render_seconds: f64,
    peak_memory_mb: Option<f64>,
    /// Of each rank's weights.
    fingerprints: Vec<String>,
}

impl Display for Trained {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Trained for {} steps in {:.0} s.", self.env_steps, self.seconds)?;
        if self.diverged > 0 {
            writeln!(out, "{} simulations diverged, and their episodes were ended.", self.diverged)?;
        }
        if let Some((last, best)) = self.eval_return.zip(self.best_return) {
            writeln!(out, "Its last evaluation returned {last:.1}, and its best {best:.1}.")?;
        }
        write!(out, "The policy is {}", self.policy.display())
    }
}

/// Only the first of several ranks has a result.
pub(crate) fn run(args: &Args, cluster: &Cluster) -> Result<Option<Trained>> {
    let device = args.problem.device()?;
    let resumed = args.out.as_deref().filter(|_| args.resume);
    let locked = resumed.filter(|_| cluster.is_first()).map(RunFolder::open).transpose()?;
    let problem = args.problem.with(args.trial.settings(|| args.problem.subject())?);
    let (mut learner, cadence) = match resumed {
        Some(folder) => {
            let earlier = RunRecord::read(folder)?.map(|record| record.cadence);
            (problem.resume(folder)?, args.cadence.or(earlier.unwrap_or_default()))
        }
        None => (problem.begin()?, args.cadence),
    };
    // A failure here costs a second, and after training it would cost the run.
    learner.export("the export check before training".as_ref())?;
    cluster.team.iter().try_for_each(|team| learner.join(team.clone()))?;
    learner.move_to(device);
    let scribe = cluster.is_first().then(|| open_folder(args, &mut learner, locked, cadence, cluster)).transpose()?;
    let trained = Course { learner, cluster, cadence, scribe }.run(&Interrupt::watch()?, &mut |_, _| Ok(true))?;
    if let Some(stopped) = trained.as_ref().filter(|trained| trained.interrupted) {
        say!("Stopped and saved. To go on: {}", stopped.resume_command);
    }
    Ok(trained)
}

fn open_folder(
    args: &Args,
    learner: &mut Learner,
    resumed: Option<RunFolder>,
    cadence: Cadence,
    cluster: &Cluster,
) -> Result<Scribe, InputError> {
    let venue = args.view.as_ref().map(View::target).transpose()?;
    learner.watch(if venue.is_some() { &args.view_envs } else { &[] })?;
    let root = args.runs.as_deref().unwrap_or(DEFAULT_ROOT.as_ref());
    let folder = match (resumed, &args.out) {
        (Some(folder), _) => folder,
        (None, Some(out)) => RunFolder::create(out)?,
        (None, None) => RunFolder::numbered(root, &learner.method().to_string(), learner.task().name())?,
    };
    let mut record = RunRecord::continued(&folder.path, learner)?;
    (record.cadence, record.ranks) = (cadence, cluster.size());
    let tracker = args.tracking.start(&folder.path, &mut record, learner)?;
    let watcher = venue.map(|venue| Watcher::open(&venue, learner, &args.view_envs)).transpose()?;
    Scribe::open(folder, &record, learner, tracker, watcher)
}

/// Trains one trial of a study, for as long as `judge` lets it.
pub(crate) fn run_trial(
    learner: Learner,
    (number, folder): (u64, RunFolder),
    cadence: Cadence,
    interrupt: &Interrupt,
    judge: Judge,
) -> Result<Trained> {
    let mut record = RunRecord::continued(&folder.path, &learner)?;
    (record.cadence, record.trial) = (cadence, Some(number));
    let scribe = Some(Scribe::open(folder, &record, &learner, None, None)?);
    let trained = Course { learner, cluster: &Cluster::default(), cadence, scribe }.run(interrupt, judge)?;
    Ok(trained.expect("it had a scribe"))
}
