//! `saccade-lab tune`: Optuna samples hyperparameters and prunes, and each trial is an ordinary run.

mod space;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use saccade_support::escape::{shell_path, shell_word};
use saccade_support::{InputError, files};
use serde_json::{Value, json};

use self::space::Space;
use crate::escape::{csv_of, redact_passwords};
use crate::interrupt::Interrupt;
use crate::output::{Summary, say};
use crate::runs::{DEFAULT_ROOT, Evaluation, Intervals, RunFolder, folder_name};
use crate::study::{self, DEFAULT_STORAGE, STORAGE_FORMS, State, Study, Trial};
use crate::train::{self, TrainArgs};

/// This many consecutive failures have a cause that no hyperparameter will fix.
const MAX_FAILURES: u32 = 5;
/// The columns of `trials.csv` that come before the sampled parameters.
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
    #[arg(long, value_parser = ["tpe", "random", "cmaes"], default_value = "tpe")]
    sampler: String,
    /// Optuna's pruner
    #[arg(long, value_parser = ["median", "halving", "hyperband", "none"], default_value = "median")]
    pruner: String,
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

pub(crate) fn run(Args { training, study: args }: &Args) -> Result<Summary> {
    let task = training.chosen_task()?;
    // Report an error in the flags as such, before the space or a trial can be blamed.
    training.device().and_then(|_| training.new_agent())?;
    let space = Space::load(args.space.as_deref(), training.algorithm(), |key| training.fixes(key))?;
    space.validate(|setting| training.with(vec![setting]).settings(training.algorithm(), &task).map(drop))?;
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
        let outcome = run_trial(args, &mut study, (number, &folder), &training.with(settings), &interrupt);
        let (state, value) = *outcome.as_ref().unwrap_or(&(State::Fail, None));
        study.bridge.call::<()>("tell", json!({ "state": state, "value": value }))?;
        failures = if outcome.is_err() { failures + 1 } else { 0 };
        match (outcome, value) {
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
    let is_trials_table =
        files::read_text(&table).is_ok_and(|old| old.replace('"', "").starts_with(&COLUMNS.join(",")));
    let write = if is_trials_table { files::write_atomic } else { files::write_with_backup };
    write(&table, &tabulate(&trials)?)?;

    // The counts are the whole study's.
    let count = |state: State| trials.iter().filter(|trial| trial.state == state).count();
    let [complete, pruned, failed, running] = [State::Complete, State::Pruned, State::Fail, State::Running].map(count);
    let (storage, flags) = (shell_path(redact_passwords(&args.storage)), training.flags());
    let train_command = format!("saccade-lab train {flags} --storage {storage} --study-name={}", shell_word(&name));
    let (best, table) = (study::best(&trials), table.to_string_lossy());
    let mut text = format!("{name}: {complete} trials complete, {pruned} pruned, {failed} failed ");
    write!(text, "and {running} running. They are listed in {table}")?;
    if let Some(Trial { number, value: Some(value), params, .. }) = best {
        writeln!(text, "\nThe best is trial {number}, which returned {value:.1}:")?;
        params.iter().try_for_each(|(name, value)| writeln!(text, "  {name} = {}", as_text(value)))?;
        write!(text, "To train with its settings: {train_command}")?;
    }
    let json = json!({
        "study_name": name, "complete": complete, "pruned": pruned, "failed": failed, "running": running,
        "best": best, "table": table, "train_command": train_command, "interrupted": interrupt.happened(),
    });
    Ok(Summary { json, text })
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
    verdict(trained.eval_return, trained.interrupted, interrupt.happened())
}

/// Only a signal or the pruner ends a trial early.
fn verdict(score: Option<f64>, ended_early: bool, is_signalled: bool) -> Result<(State, Option<f64>)> {
    Ok(match score {
        Some(value) if !ended_early => (State::Complete, Some(value)),
        _ if is_signalled => (State::Fail, None),
        _ if ended_early => (State::Pruned, None),
        _ => bail!("its last policy could not be evaluated"),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_trial_with_no_score_has_failed_and_was_not_pruned() {
        assert!(verdict(None, false, false).is_err());
        assert_eq!(verdict(Some(1.0), false, false).unwrap(), (State::Complete, Some(1.0)));
        assert_eq!(verdict(Some(1.0), true, false).unwrap(), (State::Pruned, None));
        assert_eq!(verdict(None, true, true).unwrap(), (State::Fail, None));
    }
}
