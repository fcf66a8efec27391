//! `saccade-lab tune`: Optuna samples hyperparameters and prunes, and each trial is an ordinary run.

mod space;

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use saccade_support::escape::{shell_path, shell_word};
use saccade_support::{InputError, files};
use serde::Serialize;
use serde_json::{Value, json};

use self::space::Space;

use crate::escape::{csv_of, redact_passwords};
use crate::interrupt::Interrupt;
use crate::output::say;
use crate::runs::{DEFAULT_ROOT, Evaluation, Intervals, RunFolder, folder_name};
use crate::study::{self, DEFAULT_STORAGE, STORAGE_FORMS, State, Study, Trial};
use crate::train::{self, TrainArgs};

/// This many consecutive failures have a cause that no hyperparameter will fix.
const MAX_FAILURES: u32 = 5;
/// Those of `trials.csv`, before the settings.
const COLUMNS: [&str; 4] = ["number", "state", "value", "run_dir"];

#[derive(clap::Args)]
#[command(mut_arg("task", |task| task.required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    training: TrainArgs,
    #[command(flatten, next_help_heading = "The study")]
    study: StudyArgs,
}

#[derive(clap::Args)]
struct StudyArgs {
    /// A journal file, an SQLite file or a database's URL. Processes that give the same one and name share a study
    #[arg(long, value_name = STORAGE_FORMS, default_value = DEFAULT_STORAGE)]
    storage: String,
    /// The study to create or join [default: ALGORITHM-TASK]
    #[arg(long, value_name = "NAME")]
    study_name: Option<String>,
    /// A search space to use in place of the built-in one. A setting given with --set is not searched
    #[arg(long, value_name = "FILE.toml")]
    space: Option<PathBuf>,
    /// How many trials this process runs
    #[arg(long, visible_alias = "n-trials", value_name = "N", default_value_t = 50)]
    trials: u32,
    /// Stop once the study has this many, over all processes, not counting failed ones
    #[arg(long, value_name = "N")]
    max_total_trials: Option<usize>,
    /// Optuna's sampler
    #[arg(long, value_enum, default_value_t)]
    sampler: Sampler,
    /// Optuna's pruner
    #[arg(long, value_enum, default_value_t)]
    pruner: Pruner,
    /// Initial trials that are sampled at random, and that the median pruner does not prune
    #[arg(long, visible_alias = "n-startup-trials", value_name = "N", default_value_t = 10)]
    startup_trials: u32,
    /// Evaluations in each trial, evenly over its budget. The last is its score
    #[arg(long, visible_alias = "n-evaluations", value_name = "N", default_value_t = 6)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    evaluations: u32,
    /// Episodes in each evaluation
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    eval_episodes: u32,
    /// The folder for the trials' runs and their table [default: runs/studies/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
enum Sampler {
    #[default]
    Tpe,
    Random,
    Cmaes,
}

#[derive(Clone, Copy, Default, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
enum Pruner {
    #[default]
    Median,
    Halving,
    Hyperband,
    None,
}

/// The counts are the whole study's.
#[derive(Serialize)]
pub(crate) struct StudyReport {
    study_name: String,
    complete: usize,
    pruned: usize,
    failed: usize,
    running: usize,
    best: Option<Trial>,
    table: PathBuf,
    train_command: String,
    interrupted: bool,
}

impl Display for StudyReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { study_name, complete, pruned, failed, running, .. } = self;
        write!(out, "{study_name}: {complete} trials complete, {pruned} pruned, {failed} failed ")?;
        write!(out, "and {running} running. They are listed in {}", self.table.display())?;
        let Some(Trial { number, value: Some(value), params, .. }) = &self.best else { return Ok(()) };
        writeln!(out, "\nThe best is trial {number}, which returned {value:.1}:")?;
        params.iter().try_for_each(|(name, value)| writeln!(out, "  {name} = {}", as_text(value)))?;
        write!(out, "To train with its settings: {}", self.train_command)
    }
}

pub(crate) fn run(Args { training, study: args }: &Args) -> Result<StudyReport> {
    let task = training.chosen_task()?;
    // Report an error in the flags as such, before the space or a trial can be blamed.
    training.device().and_then(|_| training.new_agent())?;
    let space = Space::load(args.space.as_deref(), training.algorithm(), |key| training.fixes(key))?;
    space.validate(|setting| training.with(vec![setting]).check_settings(&task))?;
    let name = args.study_name.clone().unwrap_or_else(|| format!("{}-{}", training.algorithm(), task.name()));
    let folder = args.out.clone().unwrap_or_else(|| Path::new(DEFAULT_ROOT).join("studies").join(folder_name(&name)));
    let mut study = Study::open(&args.storage, &name, &training.subject()?, true)?;

    let (interrupt, mut failures) = (Interrupt::watch()?, 0);
    for _ in 0..args.trials {
        let counted = study.trials()?.iter().filter(|trial| trial.state != State::Fail).count();
        if interrupt.happened() || args.max_total_trials.is_some_and(|most| counted >= most) {
            break;
        }
        let (number, settings) = ask(args, &mut study, &space, training.seed())?;
        say!("Trial {number}: {}", settings.join(" "));
        let ended = run_trial(args, &mut study, (number, &folder), &training.with(settings), &interrupt);
        let (state, value) = *ended.as_ref().unwrap_or(&(State::Fail, None));
        study.bridge.call::<()>("tell", json!({ "state": state, "value": value }))?;
        failures = if ended.is_err() { failures + 1 } else { 0 };
        match (ended, value) {
            (Err(error), _) if failures == MAX_FAILURES => {
                return Err(error.context(format!("{failures} trials in a row failed")));
            }
            (Err(error), _) => say!("Trial {number} failed: {error:#}"),
            (_, Some(value)) => say!("Trial {number} returned {value:.1}."),
            (_, None) => say!("Trial {number} was {}.", if state == State::Pruned { "pruned" } else { "stopped" }),
        }
    }

    let (trials, table) = (study.trials()?, folder.join("trials.csv"));
    // An earlier table of trials can be made again from its study.
    let is_of_trials = files::read_text(&table).is_ok_and(|old| old.replace('"', "").starts_with(&COLUMNS.join(",")));
    let write = if is_of_trials { files::write_atomic } else { files::write_with_backup };
    write(&table, &tabulate(&trials)?)?;
    let count = |state: State| trials.iter().filter(|trial| trial.state == state).count();
    let storage = shell_path(redact_passwords(&args.storage));
    Ok(StudyReport {
        train_command: format!(
            "saccade-lab train {} --storage {storage} --study-name={}",
            training.flags(),
            shell_word(&name)
        ),
        study_name: name,
        complete: count(State::Complete),
        pruned: count(State::Pruned),
        failed: count(State::Fail),
        running: count(State::Running),
        best: study::best(&trials).cloned(),
        table,
        interrupted: interrupt.happened(),
    })
}

/// Begins a trial, and returns its number and its `key=value` settings.
fn ask(args: &StudyArgs, study: &mut Study, space: &Space, seed: u64) -> Result<(u64, Vec<String>), InputError> {
    let request = json!({
        "space": space.for_optuna(),
        "sampler": args.sampler,
        "pruner": args.pruner,
        "startup_trials": args.startup_trials,
        "evaluations": args.evaluations,
        "seed": seed,
    });
    let (number, sampled) = study.bridge.call("ask", request)?;
    Ok((number, space.settings(&sampled)))
}

/// Returns its final state, and its score if it has one.
fn run_trial(
    args: &StudyArgs,
    study: &mut Study,
    (number, parent): (u64, &Path),
    training: &TrainArgs,
    interrupt: &Interrupt,
) -> Result<(State, Option<f64>)> {
    let mut agent = training.new_agent()?;
    agent.move_to(training.device()?);
    let folder = RunFolder::create(&parent.join(format!("trial_{number}")))?;
    let settings = agent.settings().table().clone().into_iter().filter(|(key, _)| key != "budget");
    let settings: Vec<String> = settings.map(|(key, value)| format!("{key}={value}")).collect();
    study.bridge.call::<()>("annotate", json!({ "settings": settings, "run_dir": folder.path.to_string_lossy() }))?;

    // Reports are numbered by the fraction of the budget, so that trials with different iteration lengths compare.
    let mut on_evaluation = |evaluation: &Evaluation, progress: f64| {
        let step = (progress.min(1.0) * f64::from(args.evaluations)) as u32;
        let is_pruned: bool =
            study.bridge.call("report", json!({ "step": step, "value": evaluation.mean_return() }))?;
        Ok(!is_pruned)
    };
    let intervals = Intervals::evenly(args.evaluations, args.eval_episodes);
    let trained = train::run_trial(agent, (number, folder), intervals, interrupt, &mut on_evaluation)?;
    Ok(match trained.eval_return {
        Some(value) if !trained.interrupted => (State::Complete, Some(value)),
        _ if interrupt.happened() => (State::Fail, None),
        _ => (State::Pruned, None),
    })
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn tabulate(trials: &[Trial]) -> Result<Vec<u8>> {
    let names: BTreeSet<&String> = trials.iter().flat_map(|trial| trial.params.keys()).collect();
    let header = COLUMNS.map(str::to_owned).into_iter().chain(names.iter().map(|&name| name.clone()));
    let row = |Trial { number, state, value, run_dir, params, .. }: &Trial| {
        let params = names.iter().map(|&name| json!(params.get(name)));
        let cells = [json!(number), json!(state), json!(value), json!(run_dir)].into_iter().chain(params);
        cells.map(|cell| as_text(&cell)).collect()
    };
    csv_of([header.collect()].into_iter().chain(trials.iter().map(row)))
}
