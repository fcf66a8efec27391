//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use saccade_support::{InputError, console};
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

/// A result that needs no type of its own.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Summary {
    pub(crate) json: serde_json::Value,
    #[serde(skip)]
    pub(crate) text: String,
}

impl Display for Summary {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

/// Refuses an output's name unless it has one of `extensions`. `kind` is such as "a video".
pub(crate) fn check_extension(path: &Path, kind: &str, extensions: &[&str]) -> Result<(), InputError> {
    let remedy = format!("end it in .{}", extensions.join(" or ."));
    let is_valid = extensions.iter().any(|extension| has_extension(path, extension));
    is_valid.then_some(()).ok_or_else(|| InputError::new(path.display(), format!("is not a name for {kind}"), remedy))
}

/// Ignores letter case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
