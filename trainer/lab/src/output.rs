//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use saccade_support::console;
use serde::Serialize;

/// A command's result, for people as its `Display` and for programs as JSON.
pub(crate) trait Report: Serialize + Display {
    fn print(&self, json: bool) -> Result<()> {
        console::answer(json, self, self.to_string().split('\n'))
    }
}

impl<T: Serialize + Display> Report for T {}

/// A child process has failed, and has said why on standard error.
#[derive(Debug, thiserror::Error)]
#[error("a child process ended with status {status}")]
pub(crate) struct AlreadyReported {
    pub(crate) status: u8,
    /// What `--json` still owes its reader. None if a result has been printed.
    pub(crate) answer: Option<serde_json::Value>,
}

/// `eprintln!`, except that a closed terminal does not end a training run.
macro_rules! say {
    ($($format:tt)+) => { saccade_support::console::note(format_args!($($format)+)) };
}
pub(crate) use say;

/// Whether a file's name ends in this, in either case.
pub(crate) fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}
