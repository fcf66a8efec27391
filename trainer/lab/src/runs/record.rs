//! `run.json`: what a run is, and how it was started.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use saccade_learn::Agent;
use saccade_sim::ObservationKind;
use saccade_support::escape::shell_word;
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use super::Intervals;
use super::folder::folders_in;
use crate::escape::redact_passwords;
use crate::task_choice::task_of;

const FORMAT: u32 = 1;
pub(super) const FILE: &str = "run.json";
/// How far below a folder its runs are looked for. It also ends a loop of links.
const MAX_DEPTH: usize = 5;

pub(crate) fn unix_time() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunRecord {
    format: u32,
    pub(crate) version: String,
    pub(crate) algorithm: String,
    pub(crate) task: String,
    pub(crate) obs: ObservationKind,
    pub(crate) seed: u64,
    /// In Unix seconds.
    pub(crate) started: f64,
    /// The one that began it, and then each that resumed it.
    commands: Vec<String>,
    pub(crate) ranks: usize,
    #[serde(rename = "cadence")]
    pub(crate) intervals: Intervals,
    /// Its number, if it is a trial of a study.
    pub(crate) trial: Option<u64>,
    /// Its id at Weights & Biases, so that a resumed run goes on there too.
    pub(crate) wandb_id: Option<String>,
}

impl RunRecord {
    /// The folder's own if it has one, with this process's command added.
    pub(crate) fn continued(folder: &Path, agent: &Agent) -> Result<Self, InputError> {
        let mut record = Self::read(folder)?.unwrap_or_else(|| Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            algorithm: agent.settings().algorithm().to_string(),
            task: task_of(agent).name().to_owned(),
            obs: task_of(agent).observation_kind(),
            seed: agent.seed(),
            started: unix_time(),
            commands: Vec::new(),
            ranks: 1,
            intervals: Intervals::default(),
            trial: None,
            wandb_id: None,
        });
        let arguments = std::env::args_os().skip(1).map(|word| shell_word(redact_passwords(&word.to_string_lossy())));
        record.commands.push(["saccade-lab".to_owned()].into_iter().chain(arguments).collect::<Vec<_>>().join(" "));
        Ok(record)
    }

    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, InputError> {
        let path = folder.join(FILE);
        path.exists().then(|| document::parse_json(&files::read_text(&path)?, path.display(), FORMAT)).transpose()
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<(), InputError> {
        files::write_atomic(&folder.join(FILE), &serde_json::to_vec_pretty(self).expect("it is plain data"))
    }

    /// `root` itself if it is a run, or else the runs below it.
    pub(crate) fn all_under(root: &Path) -> Result<Vec<(PathBuf, Self)>, InputError> {
        let (mut runs, mut level) = (Vec::new(), vec![root.to_owned()]);
        for _ in 0..=MAX_DEPTH {
            for folder in std::mem::take(&mut level) {
                match Self::read(&folder)? {
                    Some(record) => runs.push((folder, record)),
                    None => level.extend(folders_in(&folder)),
                }
            }
        }
        Ok(runs)
    }
}
