//! An Optuna study, and the trials in it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use saccade_support::InputError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bridge::Bridge;
use crate::escape::redact_passwords;
use crate::output::has_extension;

pub(crate) const DEFAULT_STORAGE: &str = "runs/studies.log";
pub(crate) const STORAGE_FORMS: &str = "FILE.log|FILE.db|URL";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Running,
    Complete,
    Pruned,
    Fail,
    Waiting,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) number: u64,
    pub(crate) state: State,
    pub(crate) value: Option<f64>,
    /// The sampled parameters.
    pub(crate) params: BTreeMap<String, Value>,
    /// Every setting that it ran with, apart from its budget, as `key=value`.
    #[serde(skip_serializing)]
    settings: Vec<String>,
    pub(crate) run_dir: Option<String>,
}

pub(crate) fn best(trials: &[Trial]) -> Option<&Trial> {
    let scored =
        trials.iter().filter_map(|trial| Some((trial.value.filter(|_| trial.state == State::Complete)?, trial)));
    // The earliest of equals, as Optuna has it.
    scored.rev().max_by(|(first, _), (second, _)| first.total_cmp(second)).map(|(_, trial)| trial)
}

pub(crate) struct Study {
    pub(crate) bridge: Bridge,
}

impl Study {
    /// Refuses a study with another `subject`, its algorithm and task, whose trials would mislead the sampler.
    pub(crate) fn open(storage: &str, name: &str, subject: &str, create: bool) -> Result<Self, InputError> {
        let address = address_of(storage, create)?;
        let mut bridge = Bridge::start(storage, "check --storage, and keep to one search space in a study")?;
        let arguments = json!({ "storage": address, "name": name, "create": create, "subject": subject });
        let (cause, remedy) = match bridge.call::<Option<String>>("open_study", arguments)? {
            Some(found) if found == subject => return Ok(Self { bridge }),
            Some(found) => {
                (format!("the study `{name}` is of {found}, not {subject}"), "use those, or another --study-name")
            }
            None => (format!("holds no study `{name}`"), "check --study-name"),
        };
        Err(InputError::new(redact_passwords(storage), cause, remedy))
    }

    pub(crate) fn trials(&mut self) -> Result<Vec<Trial>, InputError> {
        self.bridge.call("trials", json!({}))
    }
}

/// What Optuna should open: a database's URL, or a journal's path.
fn address_of(storage: &str, create: bool) -> Result<String, InputError> {
    let path = Path::new(storage);
    let address = match storage {
        url if url.contains("://") => return Ok(url.to_owned()),
        journal if has_extension(path, "log") => journal.to_owned(),
        // In a URL, these two would name another file.
        database if has_extension(path, "db") => {
            format!("sqlite:///{}", database.replace('%', "%25").replace('?', "%3F"))
        }
        _ => return Err(InputError::new(storage, "is not a place for studies", format!("give {STORAGE_FORMS}"))),
    };
    if !create && !path.exists() {
        return Err(InputError::new(storage, "there is no such file", "give the --storage that `tune` had"));
    }
    if has_extension(path, "log") && holds_no_journal(path) {
        return Err(InputError::new(storage, "holds something other than Optuna's journal", "choose another name"));
    }
    let unusable = |error| InputError::new(storage, format!("its folder cannot be made: {error}"), "check the path");
    path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(unusable).map(|()| address)
}

/// Optuna would add its records to any file before reading it.
fn holds_no_journal(path: &Path) -> bool {
    const FIRST_KEY: &[u8] = br#"{"op_code""#;
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(FIRST_KEY.len() as u64).read_to_end(&mut start)).is_ok()
        && !FIRST_KEY.starts_with(&start)
}

/// `train`'s flags for taking a trial's settings.
#[derive(clap::Args, Default)]
pub(crate) struct TrialChoice {
    /// Take the settings of this study's best trial, apart from its budget. --set outranks them
    #[arg(long, value_name = "NAME", requires = "task")]
    study_name: Option<String>,
    /// Where the study is [default: runs/studies.log]
    #[arg(long, value_name = STORAGE_FORMS, requires = "study_name")]
    storage: Option<String>,
    /// Take this trial's in place of the best's
    #[arg(long, value_name = "N", requires = "study_name")]
    trial_id: Option<u64>,
}

impl TrialChoice {
    /// As `key=value`. Empty if no study is named.
    pub(crate) fn settings(
        &self,
        subject: impl FnOnce() -> Result<String, InputError>,
    ) -> Result<Vec<String>, InputError> {
        let Some(name) = &self.study_name else { return Ok(Vec::new()) };
        let storage = self.storage.as_deref().unwrap_or(DEFAULT_STORAGE);
        let trials = Study::open(storage, name, &subject()?, false)?.trials()?;
        let numbered = |number| trials.iter().find(|trial| trial.number == number);
        let (chosen, cause) = match self.trial_id {
            Some(number) => (numbered(number), format!("has no trial {number} that ran")),
            None => (best(&trials), "has no complete trial".to_owned()),
        };
        let missing =
            || InputError::new(format!("the study `{name}`"), cause, "run more trials with `saccade-lab tune`");
        Ok(chosen.filter(|trial| !trial.settings.is_empty()).ok_or_else(missing)?.settings.clone())
    }
}
