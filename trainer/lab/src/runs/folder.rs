//! Where a training run keeps its files.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use saccade_contract::InputError;
use saccade_contract::escape::shell_path;

pub(crate) const DEFAULT_ROOT: &str = "runs";
pub(super) const KEPT: &str = "checkpoints";

pub(crate) fn checkpoint_in(folder: &Path) -> PathBuf {
    folder.join("checkpoint.safetensors")
}

pub(crate) fn policy_in(folder: &Path) -> PathBuf {
    folder.join("policy.onnx")
}

/// Like each of [`kept_in`], it holds a checkpoint and a policy, so it will do wherever a run folder does.
pub(crate) fn best_in(folder: &Path) -> PathBuf {
    folder.join("best")
}

pub(crate) fn kept_in(folder: &Path, env_steps: u64) -> PathBuf {
    folder.join(KEPT).join(env_steps.to_string())
}

/// The policy that a command's argument means: a policy file, or the one in a run folder.
pub(crate) fn policy_of(path: &Path) -> PathBuf {
    if path.is_dir() { policy_in(path) } else { path.to_owned() }
}

/// Any name as one harmless part of a path.
pub(crate) fn folder_name(name: &str) -> String {
    const MAX_LETTERS: usize = 60;
    name.chars()
        .take(MAX_LETTERS)
        .map(|letter| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' })
        .collect()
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

    /// A folder that holds no earlier run.
    pub(crate) fn create(path: &Path) -> Result<Self, InputError> {
        fs::create_dir_all(path).map_err(|error| unusable(path, &error))?;
        let folder = Self::open(path)?;
        if [checkpoint_in(path), policy_in(path), folder.settings()].iter().any(|file| file.exists()) {
            return Err(InputError::new(
                path.display(),
                "already holds a run",
                "add --resume to go on with it, or choose another folder with --out",
            ));
        }
        Ok(folder)
    }

    pub(crate) fn open(path: &Path) -> Result<Self, InputError> {
        if !path.is_dir() {
            return Err(InputError::new(path.display(), "is not a run folder", "check the path"));
        }
        let lock = File::open(path).map_err(|error| unusable(path, &error))?;
        // Some network file systems cannot lock a folder at all, which is no reason not to train.
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            let remedy = "wait for it, or choose another folder with --out";
            return Err(InputError::new(path.display(), "is in use by another training run", remedy));
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub(crate) fn settings(&self) -> PathBuf {
        self.path.join("settings.toml")
    }

    pub(crate) fn resume_command(&self) -> String {
        format!("saccade-lab train --resume --out {}", shell_path(&self.path))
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
