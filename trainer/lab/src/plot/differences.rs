//! The differences between runs of one algorithm and task, so that only seeds are pooled.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use saccade_learn::CheckpointInfo;
use saccade_support::{InputError, document, files};

use crate::runs::{Evaluations, checkpoint_in, settings_in};

/// Everything that defines a run, apart from its seed.
pub(super) struct RunConfig {
    folder: PathBuf,
    /// By dotted key.
    settings: BTreeMap<String, String>,
    /// A hash of the task, with its scene and measurements. None if the checkpoint has been deleted.
    task: Option<u64>,
    /// Whether its last evaluation came before the end of its budget, and so is no final score.
    is_unfinished: bool,
}

impl RunConfig {
    pub(super) fn of(run: &Path) -> Result<Self, InputError> {
        let (file, mut settings) = (settings_in(run), BTreeMap::new());
        if file.exists() {
            flatten("", document::parse_table(&files::read_text(&file)?, file.display())?, &mut settings);
        }
        settings.remove("format");
        let task = CheckpointInfo::read(&checkpoint_in(run)).ok().and_then(|info| info.task);
        let task = task.map(|task| BuildHasherDefault::<DefaultHasher>::default().hash_one(task));
        let is_unfinished = Evaluations::read(run)?.all.last().is_some_and(|last| {
            let reached = [("budget.steps", last.env_steps as f64), ("budget.minutes", last.seconds / 60.0)];
            let is_short = |(key, spent): (&str, f64)| Some(spent < settings.get(key)?.parse::<f64>().ok()?);
            reached.into_iter().filter_map(is_short).reduce(|first, second| first && second) == Some(true)
        });
        Ok(Self { folder: run.to_owned(), settings, task, is_unfinished })
    }

    /// The settings in which it differs from any of `peers`, its task if theirs differ, and whether it is unfinished.
    pub(super) fn differences(&self, peers: &[&Self]) -> Vec<String> {
        let differs =
            |(key, value): &(&String, &String)| peers.iter().any(|peer| peer.settings.get(*key) != Some(value));
        let mut found: Vec<_> =
            self.settings.iter().filter(differs).map(|(key, value)| format!("{key}={value}")).collect();
        // The observation settings are part of the task's hash too.
        let observation = |run: &Self| -> Vec<_> {
            run.settings.clone().into_iter().filter(|(key, _)| key.starts_with("observation.")).collect()
        };
        let comparable = || peers.iter().filter(|peer| peer.task.is_some() && observation(peer) == observation(self));
        if comparable().any(|peer| peer.task != self.task) {
            let first = comparable().find(|peer| peer.task == self.task);
            found.extend(first.map(|first| format!("task of {}", first.folder.display())));
        }
        if self.is_unfinished && peers.iter().any(|peer| !peer.is_unfinished) {
            found.push("unfinished".to_owned());
        }
        found
    }
}

fn flatten(prefix: &str, table: toml::Table, flat: &mut BTreeMap<String, String>) {
    for (key, value) in table {
        match value {
            toml::Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner, flat),
            toml::Value::String(text) => drop(flat.insert(format!("{prefix}{key}"), text)),
            other => drop(flat.insert(format!("{prefix}{key}"), other.to_string())),
        }
    }
}
