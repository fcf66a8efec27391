//! Which policy a command means: a file, a shipped one, or a run's last, best or earlier one.

use std::path::{Path, PathBuf};

use saccade_contract::PolicyFile;
use saccade_learn::{Agent, Algorithm, CheckpointInfo};
use saccade_sim::Task;
use saccade_support::InputError;

use super::folder::{KEPT, folders_in, task_and_number};
use super::{DEFAULT_ROOT, RunRecord, best_in, checkpoint_in, folder_name, kept_in, policy_in};
use crate::output::say;
use crate::provenance::Provenance;
use crate::shipped;
use crate::task_choice::{Meshes, task_for};

#[derive(clap::Args)]
pub(crate) struct PolicyChoice {
    /// A policy file, a run folder, or a name from `saccade-lab policies` [default: the latest run]
    #[arg(value_name = "RUN_DIR|POLICY.onnx")]
    policy: Option<PathBuf>,
    /// A task to use in place of the policy's own. With no policy, the task whose run is wanted
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    meshes: Meshes,
    /// The algorithm whose run is wanted
    #[arg(long, value_name = "NAME", conflicts_with = "policy")]
    algo: Option<Algorithm>,
    /// The run's number; 0 for the latest
    #[arg(long, visible_alias = "exp-id", value_name = "N", default_value_t = 0, conflicts_with = "policy")]
    run: u32,
    /// Where numbered runs are [default: runs]
    #[arg(long, visible_alias = "log-folder", value_name = "DIR", conflicts_with = "policy")]
    runs: Option<PathBuf>,
    /// The run's policy with the best evaluation, in place of its last
    #[arg(long, visible_alias = "load-best")]
    best: bool,
    /// The one that `train --save-freq` kept at this step, or the last that it kept
    #[arg(long, visible_alias = "load-checkpoint", value_name = "STEPS|last", conflicts_with = "best")]
    checkpoint: Option<String>,
}

impl PolicyChoice {
    /// The policy, and the task to run it in.
    pub(crate) fn load(&self) -> Result<(PolicyFile, Task), InputError> {
        let file = match &self.policy {
            Some(path) if path.is_dir() => self.policy_of_run(path)?,
            Some(path) if self.best || self.checkpoint.is_some() => {
                let remedy = "give the run's folder, or leave out --best and --checkpoint";
                return Err(InputError::new(path.display(), "is not a run folder", remedy));
            }
            Some(path) => policy_at(path)?,
            None => self.policy_of_run(&self.numbered_run()?)?,
        };
        let task = task_for(&file, self.task.as_deref().filter(|_| self.policy.is_some()))?;
        Ok((file, self.meshes.apply(task)?))
    }

    fn policy_of_run(&self, run: &Path) -> Result<PolicyFile, InputError> {
        let folder = match &self.checkpoint {
            Some(steps) => kept_at(run, steps)?,
            None if self.best && !best_in(run).exists() => {
                return Err(InputError::new(run.display(), "has had no evaluation", "leave out --best"));
            }
            None if self.best => best_in(run),
            None => run.to_owned(),
        };
        newest_policy(&folder)
    }

    fn numbered_run(&self) -> Result<PathBuf, InputError> {
        let root = self.runs.as_deref().unwrap_or(DEFAULT_ROOT.as_ref());
        let task = self.task.as_deref().map(Task::load).transpose()?.map(|task| folder_name(task.name()));
        let is_wanted = |(name, number): (&str, u32)| {
            task.as_ref().is_none_or(|task| task == name) && [0, number].contains(&self.run)
        };
        let parents = self.algo.map_or_else(|| folders_in(root), |algorithm| vec![root.join(algorithm.to_string())]);
        let mut runs: Vec<PathBuf> = parents.iter().flat_map(|parent| folders_in(parent)).collect();
        runs.retain(|run| task_and_number(run).is_some_and(is_wanted) && checkpoint_in(run).exists());
        if let ([first, second, ..], 1..) = (&runs[..], self.run) {
            let cause = format!("could be {} or {}", first.display(), second.display());
            return Err(InputError::new(format!("--run {}", self.run), cause, "add --algo and --task"));
        }
        // Microseconds, and then the number for runs that do not say when they started.
        let age = |run: &PathBuf| {
            let started = RunRecord::read(run).ok().flatten().map(|record| (record.started * 1e6) as u64);
            (started, task_and_number(run).map(|(_, number)| number))
        };
        let remedy = "name a policy file or a run folder, or train one with `saccade-lab train`";
        runs.into_iter().max_by_key(age).ok_or_else(|| InputError::new(root.display(), "holds no such run", remedy))
    }
}

/// A policy file, a run's newest policy, or a shipped one.
pub(crate) fn policy_at(path: &Path) -> Result<PolicyFile, InputError> {
    if path.is_dir() {
        return newest_policy(path);
    }
    shipped::named(path).filter(|_| !path.exists()).unwrap_or_else(|| PolicyFile::load(path))
}

/// A run's policy file, unless its checkpoint has come further.
fn newest_policy(run: &Path) -> Result<PolicyFile, InputError> {
    let (policy, checkpoint) = (policy_in(run), checkpoint_in(run));
    if policy.exists() || !checkpoint.exists() {
        let file = PolicyFile::load(&policy)?;
        let both = Provenance::of(&file).zip(CheckpointInfo::read(&checkpoint).ok());
        if both.is_none_or(|(exported, saved)| exported.env_steps >= saved.env_steps) {
            return Ok(file);
        }
    }
    say!("{} has not ended, so its last checkpoint is used.", run.display());
    Ok(Agent::load(&checkpoint)?.export(&checkpoint)?.file)
}

fn kept_at(run: &Path, wanted: &str) -> Result<PathBuf, InputError> {
    let steps_of = |folder: &PathBuf| folder.file_name()?.to_str()?.parse::<u64>().ok();
    let mut kept: Vec<u64> = folders_in(&run.join(KEPT)).iter().filter_map(steps_of).collect();
    kept.sort_unstable();
    let found = kept.iter().rfind(|steps| wanted.eq_ignore_ascii_case("last") || wanted.parse() == Ok(**steps));
    found.map(|&steps| kept_in(run, steps)).ok_or_else(|| {
        let listed: Vec<String> = kept.iter().map(u64::to_string).collect();
        let remedy =
            if kept.is_empty() { "train with --save-freq".to_owned() } else { format!("use {}", listed.join(", ")) };
        InputError::new(run.display(), format!("has no checkpoint `{wanted}`"), remedy)
    })
}
