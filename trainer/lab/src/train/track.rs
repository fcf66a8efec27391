//! `train --track`: the run's settings and curves at Weights & Biases.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use saccade_learn::Agent;
use saccade_support::InputError;
use serde_json::{Value, json};

use crate::bridge::Bridge;
use crate::output::say;
use crate::runs::RunRecord;

#[derive(clap::Args, Default)]
pub(crate) struct Tracking {
    /// Send the settings and curves to Weights & Biases. With WANDB_MODE=offline they stay in the run folder
    #[arg(long)]
    track: bool,
    /// The project there [default: saccade]
    #[arg(long, visible_alias = "wandb-project-name", value_name = "NAME", requires = "track")]
    wandb_project: Option<String>,
    /// The user or team that owns it [default: your own]
    #[arg(long, value_name = "NAME", requires = "track")]
    wandb_entity: Option<String>,
    /// A group for the run
    #[arg(long, value_name = "NAME", requires = "track")]
    wandb_group: Option<String>,
    /// Tags for the run
    #[arg(long, value_name = "TAGS", num_args = 1.., value_delimiter = ',', requires = "track")]
    wandb_tags: Vec<String>,
}

/// It sends from a thread of its own, so that a slow network never holds training up.
pub(super) struct Tracker {
    points: Sender<Value>,
    sending: JoinHandle<Result<(), InputError>>,
}

impl Tracking {
    /// None unless it was asked for.
    pub(super) fn start(&self, folder: &Path, record: &mut RunRecord, agent: &Agent) -> Result<Option<Tracker>> {
        if !self.track {
            return Ok(None);
        }
        let RunRecord { task, algorithm, seed, started, version, .. } = &*record;
        let mut config = json!(agent.settings().table());
        for (key, value) in [("env", json!(task)), ("algo", json!(algorithm)), ("seed", json!(seed))] {
            config[key] = value;
        }
        let run = json!({
            "folder": folder.to_string_lossy(),
            "name": format!("{task}__{algorithm}__{seed}__{started:.0}"),
            "project": self.wandb_project.as_deref().unwrap_or("saccade"),
            "entity": self.wandb_entity,
            "group": self.wandb_group,
            "tags": self.wandb_tags.iter().cloned().chain([format!("v{version}")]).collect::<Vec<_>>(),
            "config": config,
            "run_id": record.wandb_id,
        });
        let mut bridge =
            Bridge::start("Weights & Biases", "set WANDB_API_KEY or WANDB_MODE=offline, and check the --wandb flags")?;
        record.wandb_id = Some(bridge.call("start_tracking", run)?);
        let (points, queue) = mpsc::channel();
        let sending = thread::spawn(move || {
            queue.into_iter().try_for_each(|point| bridge.call("log", point))?;
            bridge.call("finish_tracking", json!({}))
        });
        Ok(Some(Tracker { points, sending }))
    }
}

impl Tracker {
    pub(super) fn log(&self, step: u64, metrics: &[(&str, f64)]) {
        let metrics: BTreeMap<_, _> = metrics.iter().copied().collect();
        let _ = self.points.send(json!({ "step": step, "metrics": metrics }));
    }

    /// Tracking that failed is worth a word, but the run is still good.
    pub(super) fn finish(self) {
        drop(self.points);
        if let Err(error) = self.sending.join().expect("it does not panic") {
            say!("warning: tracking is incomplete: {error}");
        }
    }
}
