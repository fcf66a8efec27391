//! Where a training run keeps its files.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use saccade_contract::InputError;

use crate::output::quoted;

const CHECKPOINT: &str = "checkpoint.safetensors";
const POLICY: &str = "policy.onnx";

pub(crate) fn checkpoint_in(folder: &Path) -> PathBuf {
    folder.join(CHECKPOINT)
}

/// The policy that a command's argument means: a policy file, or the one in a run folder.
pub(crate) fn policy_of(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(POLICY) } else { path.to_owned() }
}

/// A run folder that no other training process is writing to.
pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// The first free `runs/ALGORITHM/TASK_N`.
    pub(crate) fn numbered(algorithm: &str, task: &str) -> Result<Self, InputError> {
        let parent = &Path::new("runs").join(algorithm);
        let task = task.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_");
        fs::create_dir_all(parent).map_err(|error| unusable(parent, &error))?;
        let mut number = 1;
        loop {
            let path = parent.join(format!("{task}_{number}"));
            match fs::create_dir(&path) {
                Ok(()) => return Self::open(&path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(unusable(&path, &error)),
            }
        }
    }

    /// A folder that holds no earlier run.
    pub(crate) fn create(path: &Path) -> Result<Self, InputError> {
        fs::create_dir_all(path).map_err(|error| unusable(path, &error))?;
        let folder = Self::open(path)?;
        if [folder.checkpoint(), folder.policy(), folder.settings()].iter().any(|file| file.exists()) {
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

    pub(crate) fn checkpoint(&self) -> PathBuf {
        checkpoint_in(&self.path)
    }

    pub(crate) fn policy(&self) -> PathBuf {
        self.path.join(POLICY)
    }

    pub(crate) fn settings(&self) -> PathBuf {
        self.path.join("settings.toml")
    }

    pub(crate) fn curve(&self) -> PathBuf {
        self.path.join("curve.csv")
    }

    pub(crate) fn resume_command(&self) -> String {
        format!("saccade-lab train --resume --out {}", quoted(self.path.display()))
    }
}

fn unusable(path: &Path, error: &std::io::Error) -> InputError {
    let remedy = "choose a folder that you can write to with --out";
    InputError::new(path.display(), format!("cannot be used as a run folder: {error}"), remedy)
}
