//! An append-only file of whole records, which others can read during the run.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use saccade_support::InputError;

pub(super) struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    pub(super) fn open(path: PathBuf) -> Result<Self, InputError> {
        let file = File::options().create(true).append(true).open(&path).map_err(|error| unwritable(&path, &error))?;
        Ok(Self { path, file })
    }

    pub(super) fn append(&mut self, records: &[u8]) -> Result<(), InputError> {
        self.file.write_all(records).map_err(|error| unwritable(&self.path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> InputError {
    InputError::new(path.display(), format!("cannot be written: {error}"), "free some space, then use --resume")
}
