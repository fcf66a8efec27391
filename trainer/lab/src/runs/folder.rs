//! Where a training run keeps its files.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use saccade_learn::{CurvePoint, History};
use saccade_support::escape::shell_path;
use saccade_support::{InputError, files};

use super::{evaluations, monitor, record};

pub(crate) const DEFAULT_ROOT: &str = "runs";
pub(super) const KEPT: &str = "checkpoints";

const BEST: &str = "best";
const CHECKPOINT: &str = "checkpoint.safetensors";
const CURVE: &str = "curve.csv";
const POLICY: &str = "policy.onnx";
const SETTINGS: &str = "settings.toml";
/// Only a run that has trained leaves these.
const RESULTS: [&str; 5] = [CHECKPOINT, POLICY, SETTINGS, BEST, KEPT];
const LOGS: [&str; 5] = [record::FILE, monitor::FILE, CURVE, evaluations::FILE, evaluations::ZOO_FILE];

pub(crate) fn checkpoint_in(folder: &Path) -> PathBuf {
    folder.join(CHECKPOINT)
}

pub(crate) fn policy_in(folder: &Path) -> PathBuf {
    folder.join(POLICY)
}

pub(crate) fn settings_in(folder: &Path) -> PathBuf {
    folder.join(SETTINGS)
}

/// Like each of [`kept_in`], it holds a checkpoint and a policy, so it can be read as a run folder.
pub(crate) fn best_in(folder: &Path) -> PathBuf {
    folder.join(BEST)
}

pub(crate) fn kept_in(folder: &Path, env_steps: u64) -> PathBuf {
    folder.join(KEPT).join(env_steps.to_string())
}

/// The run to which `path` belongs, or would once that run wrote it.
fn run_owning(path: &Path) -> Option<PathBuf> {
    // Links are followed as far as the path exists.
    let path = std::path::absolute(path).ok()?;
    let real =
        path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)))?;
    let (name, parent) = (real.file_name()?, real.parent()?);
    let run = match parent.file_name() {
        _ if RESULTS.iter().chain(&LOGS).any(|own| name == *own) => parent,
        Some(folder) if folder == KEPT => parent.parent()?,
        _ => return None,
    };
    [CHECKPOINT, record::FILE].iter().any(|sign| run.join(sign).exists()).then(|| run.to_owned())
}

/// Refuses an output path that a run would read as one of its own files.
pub(crate) fn check_outside_runs(output: &Path) -> Result<(), InputError> {
    let Some(run) = run_owning(output) else { return Ok(()) };
    Err(InputError::new(output.display(), format!("belongs to the run in {}", run.display()), "choose another name"))
}

/// Sanitises a name into one path component.
pub(crate) fn folder_name(name: &str) -> String {
    const MAX_LETTERS: usize = 60;
    let sanitise = |letter: char| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' };
    name.chars().take(MAX_LETTERS).map(sanitise).collect()
}

/// The task and number in `TASK_N`.
pub(super) fn task_and_number(folder: &Path) -> Option<(&str, u32)> {
    let (task, number) = folder.file_name()?.to_str()?.rsplit_once('_')?;
    Some((task, number.parse().ok()?))
}

/// In order of name. None if `parent` cannot be read.
pub(super) fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

/// A run folder that no other training process is writing to.
pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// `ROOT/ALGORITHM/TASK_N`, where N is one more than the largest so far.
    pub(crate) fn numbered(root: &Path, algorithm: &str, task: &str) -> Result<Self, InputError> {
        let (parent, task) = (&root.join(algorithm), folder_name(task));
        fs::create_dir_all(parent).map_err(|error| unusable(parent, &error))?;
        let earlier = folders_in(parent);
        let numbers = earlier.iter().filter_map(|folder| task_and_number(folder)).filter(|(name, _)| *name == task);
        let mut number = numbers.map(|(_, number)| u64::from(number)).max().unwrap_or(0);
        loop {
            number += 1;
            let path = parent.join(format!("{task}_{number}"));
            // Only one of several processes can create it.
            match fs::create_dir(&path) {
                Ok(()) => return Self::open(&path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(unusable(&path, &error)),
            }
        }
    }

    /// A folder without an earlier run. Logs of a run that never began, or of another program, are moved to backups.
    pub(crate) fn create(path: &Path) -> Result<Self, InputError> {
        check_outside_runs(path)?;
        fs::create_dir_all(path).map_err(|error| unusable(path, &error))?;
        let folder = Self::open(path)?;
        if let Some(found) = RESULTS.iter().find(|name| path.join(name).exists()) {
            let remedy = "add --resume to go on with it, or choose another folder with --out";
            return Err(InputError::new(path.display(), format!("already holds a run's {found}"), remedy));
        }
        LOGS.iter().try_for_each(|name| files::move_to_backup(&path.join(name)))?;
        Ok(folder)
    }

    pub(crate) fn open(path: &Path) -> Result<Self, InputError> {
        if !path.is_dir() {
            return Err(InputError::new(path.display(), "is not a run folder", "check the path"));
        }
        if let Some(run) = run_owning(path) {
            let cause = format!("is kept by the run in {}, and training would replace it", run.display());
            let remedy =
                format!("go on in a copy: cp -r {} NEW && saccade-lab train --resume --out NEW", shell_path(path));
            return Err(InputError::new(path.display(), cause, remedy));
        }
        let lock = File::open(path).map_err(|error| unusable(path, &error))?;
        // Some network file systems cannot lock a folder at all, which is no reason not to train.
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            let remedy = "wait for it, or choose another folder with --out";
            return Err(InputError::new(path.display(), "is in use by another training run", remedy));
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// A resumed run changes only its budget. Any other difference is the user's edit, and gets a backup.
    pub(crate) fn write_settings(&self, text: &str) -> Result<(), InputError> {
        let path = settings_in(&self.path);
        let without_budget = |text: &str| {
            let mut table: toml::Table = text.parse().ok()?;
            table.remove("budget");
            Some(table)
        };
        let is_unedited = files::read_text(&path).is_ok_and(|old| without_budget(&old) == without_budget(text));
        let write = if is_unedited { files::write_atomic } else { files::write_with_backup };
        write(&path, text.as_bytes())
    }

    /// The learning curve as a table. A value that does not exist is an empty cell.
    pub(crate) fn write_curve(&self, history: &History) -> Result<(), InputError> {
        let cell = |value: Option<f64>| value.map_or_else(String::new, |value| format!("{value:.4}"));
        let row = |point: &CurvePoint| {
            let CurvePoint { seconds, env_steps, episodes, .. } = point;
            let values = [point.mean_return, point.success_rate, Some(point.noise_std), point.estimator_loss].map(cell);
            format!("{seconds:.1},{env_steps},{episodes},{},{}\n", values.join(","), u8::from(point.used_stand_in))
        };
        let mut table =
            "seconds,env_steps,episodes,mean_return,success_rate,noise_std,estimator_loss,stand_in\n".to_owned();
        table.extend(history.curve().iter().map(row));
        files::write_atomic(&self.path.join(CURVE), table.as_bytes())
    }
}

fn unusable(path: &Path, error: &io::Error) -> InputError {
    let remedy = "choose a folder that you can write to with --out";
    InputError::new(path.display(), format!("cannot be used as a run folder: {error}"), remedy)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_runs_own_files_and_folders_are_known_by_any_path() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        for folder in ["run", "run/best"] {
            fs::create_dir(at(folder)).unwrap();
            fs::write(checkpoint_in(&at(folder)), "").unwrap();
        }
        std::os::unix::fs::symlink(at("run/best"), at("link")).unwrap();
        for own in
            ["run/monitor.csv", "run/best/", "link", "link/policy.onnx", "link/../curve.csv", "run/checkpoints/5"]
        {
            assert!(check_outside_runs(&at(own)).is_err(), "{own}");
        }
        for other in ["run", "run/scores.csv", "best", "monitor.csv", "checkpoints/5"] {
            assert_eq!(check_outside_runs(&at(other)), Ok(()));
        }
    }

    #[test]
    fn runs_started_together_get_their_own_numbers_above_the_largest() {
        let root = tempfile::tempdir().unwrap();
        for earlier in ["ppo/a_b_7", "ppo/a_b_2", "ppo/a_30", "sac/a_b_50"] {
            fs::create_dir_all(root.path().join(earlier)).unwrap();
        }
        let start = || RunFolder::numbered(root.path(), "ppo", "a/b").unwrap().path;
        let taken: BTreeSet<PathBuf> = std::thread::scope(|scope| {
            let starts: Vec<_> = (0..8).map(|_| scope.spawn(start)).collect();
            starts.into_iter().map(|start| start.join().unwrap()).collect()
        });
        assert_eq!(taken, (8..16).map(|number| root.path().join(format!("ppo/a_b_{number}"))).collect());
    }
}
