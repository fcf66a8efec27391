//! What any checkpoint says of itself, without its tensors being read.

use std::path::Path;

use saccade_support::InputError;
use serde::Deserialize;

use crate::{Agent, agent, checkpoint};

/// How far a checkpoint's run had come, and on what.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Synopsis {
    /// Control steps so far.
    pub env_steps: u64,
    /// As [`saccade_sim::Task::to_json`] gives it. None for a program's own environment.
    pub task: Option<String>,
}

/// The fields that are wanted, wherever in its header either kind has them.
#[derive(Deserialize)]
struct Part {
    env_steps: Option<u64>,
    task: Option<String>,
    sdpg: Option<Box<Part>>,
    counters: Option<Box<Part>>,
    arena: Option<Box<Part>>,
}

impl Synopsis {
    /// Reads the header of what [`crate::Trainer::save`] or [`Agent::save`] wrote.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let kind = if Agent::wrote(path) { &agent::CHECKPOINT } else { &checkpoint::CHECKPOINT };
        let mut header: Part = kind.read_header(path)?;
        let run = header.sdpg.take().map_or(header, |sdpg| *sdpg);
        let env_steps = run.counters.map_or(run.env_steps, |counters| counters.env_steps).unwrap_or(0);
        Ok(Self { env_steps, task: run.arena.map_or(run.task, |arena| arena.task) })
    }
}
