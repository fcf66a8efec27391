use std::fmt;

use saccade_support::InputError;
use serde::Serialize;

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Which check, as `docs/checking.md` lists them.
    pub check: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What was found.
    pub message: String,
    /// What to do about it, unless all is well.
    pub remedy: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All is well.
    Good,
    /// The policy may do badly.
    Warning,
    /// The robot will not be armed.
    Error,
}

impl Finding {
    /// A check that passed.
    pub fn good(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, level: Level::Good, message: message.into(), remedy: None }
    }

    /// A file or device that cannot be used at all.
    pub fn unusable(check: &'static str, error: &InputError) -> Self {
        Self::new(check, Level::Error, error.problem(), error.remedy())
    }

    pub(crate) fn new(check: &'static str, level: Level, message: impl Into<String>, remedy: &str) -> Self {
        Self { check, level, message: message.into(), remedy: (level != Level::Good).then(|| remedy.to_owned()) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let level = match self.level {
            Level::Good => "ok",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        write!(out, "{level}: {}", self.message)?;
        self.remedy.iter().try_for_each(|remedy| write!(out, "\n  remedy: {remedy}"))
    }
}
