//! What a checkpoint of an agent holds.

use std::path::Path;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_nn::Parameters;
use saccade_sim::Task;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::arena::{Arena, SavedArena};
use super::average::Returns;
use super::off_policy::SavedLoop;
use super::ppo::Adaptive;
use super::run::Method;
use super::{Actions, Agent, AgentSettings, Algorithm, Environment};
use crate::checkpoint;
use crate::normalise::VecNormalize;
use crate::progress::History;
use crate::tensor_file::{FileKind, TensorFile};

pub(crate) const CHECKPOINT: FileKind = FileKind {
    format: 1,
    header_key: "saccade.agent",
    max_bytes: 8 << 30,
    noun: "an agent's checkpoint",
    if_damaged: "copy it again from where it was made, or train anew",
    if_too_large: "train with fewer environments",
};

/// The part of a checkpoint that is not tensors.
#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    algorithm: Algorithm,
    settings: toml::Table,
    seed: u64,
    env_steps: u64,
    seconds: f64,
    rng: Pcg32,
    normalisation: VecNormalize,
    history: History,
    state_len: usize,
    actions: Actions,
    /// None for a program's own environment.
    arena: Option<SavedArena>,
    method: SavedMethod,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    average_returns: Option<Returns>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedMethod {
    Ppo(Adaptive),
    OffPolicy(SavedLoop),
}

impl Agent {
    /// Writes everything needed to go on. With a task and its replay buffer, it goes on as if it had never stopped.
    ///
    /// In a team the first member writes, for them all, a file that any number of processes can go on from.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let (method, mut tables) = match &self.method {
            Method::Ppo(ppo) => (SavedMethod::Ppo(ppo.adaptive), Vec::new()),
            Method::OffPolicy(off_policy) => {
                let (saved, tables) = off_policy.save(&self.settings.values);
                (SavedMethod::OffPolicy(saved), tables)
            }
        };
        tables.extend(checkpoint::tables(&self.tensors()));
        let saved = Saved {
            format: CHECKPOINT.format,
            algorithm: self.settings.algorithm(),
            settings: self.settings.table.clone(),
            seed: self.seed,
            env_steps: self.core.env_steps,
            seconds: self.seconds,
            rng: self.core.rng.clone(),
            normalisation: self.core.normaliser.gathered(&self.core.group),
            history: self.history.clone(),
            state_len: self.core.arena.contract.state_len(),
            actions: self.core.arena.actions.clone(),
            arena: self.core.arena.save(&self.core.group),
            method,
            average_returns: self.average.as_ref().and_then(|average| average.returns),
        };
        if self.core.group.is_first() { CHECKPOINT.write(path, &saved, &tables) } else { Ok(()) }
    }

    /// Whether [`Agent::save`] wrote this file, and not, say, [`crate::Trainer::save`].
    pub fn wrote(path: &Path) -> bool {
        CHECKPOINT.starts(path)
    }

    /// Reads what [`Agent::save`] wrote of a run on a task, onto the CPU.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let file = CHECKPOINT.read(path)?;
        let mut saved: Saved = file.header()?;
        let Some(stored) = saved.arena.take() else {
            return Err(InputError::new(
                path.display(),
                "is of a program's own environment",
                "open it with Agent::load_with",
            ));
        };
        let arena = |count, seed| {
            let task = Task::from_json(&stored.task, &path.display().to_string())?;
            let mut arena = Arena::of_task(Arc::new(task), count, seed);
            if arena.restore(stored) { Ok(arena) } else { Err(file.damaged("its environments do not fit its task")) }
        };
        Self::restore(&file, saved, arena, path)
    }

    /// As [`Agent::load`], for an environment of your own, in which new episodes begin.
    pub fn load_with<E: Environment + 'static>(path: &Path, make: impl FnMut() -> E) -> Result<Self, InputError> {
        let file = CHECKPOINT.read(path)?;
        let saved: Saved = file.header()?;
        // So that the episodes are not those of the run's start.
        let env_steps = saved.env_steps;
        Self::restore(&file, saved, |count, seed| Arena::of_own(make, count, seed ^ env_steps), path)
    }

    fn restore(
        file: &TensorFile,
        saved: Saved,
        arena: impl FnOnce(usize, u64) -> Result<Arena, InputError>,
        path: &Path,
    ) -> Result<Self, InputError> {
        let settings = AgentSettings::stored(saved.algorithm, saved.settings, path.display().to_string())?;
        let mut agent = Self::assemble(arena, settings, saved.seed)?;
        let Self { core, method, settings, .. } = &mut agent;
        if (saved.state_len, &saved.actions) != (core.arena.contract.state_len(), &core.arena.actions) {
            let cause = format!("is for {} observed numbers and the actions {:?}", saved.state_len, saved.actions);
            return Err(InputError::new(path.display(), cause, "give it the environment that it was trained in"));
        }
        let fits = core.normaliser.restore(saved.normalisation);
        (core.rng, core.env_steps) = (saved.rng, saved.env_steps);
        match (method, saved.method) {
            (Method::Ppo(ppo), SavedMethod::Ppo(adapted)) if fits => ppo.adaptive = adapted,
            (Method::OffPolicy(off_policy), SavedMethod::OffPolicy(saved)) if fits => {
                off_policy.restore(saved, file, core, &settings.values)?
            }
            _ => return Err(file.damaged("its state does not fit its settings")),
        }
        agent.average.iter_mut().for_each(|average| average.returns = saved.average_returns);
        checkpoint::restore(file, agent.tensors_mut())?;
        Ok(Self { history: saved.history, seconds: saved.seconds, ..agent })
    }

    /// Every weight and optimiser moment, by the prefix of their names.
    pub(super) fn tensors(&self) -> Vec<(&str, &Parameters)> {
        let mut tensors = vec![("networks", &self.core.parameters)];
        tensors.extend(
            self.average.iter().flat_map(|average| [("average", &average.running), ("deployed", &average.deployed)]),
        );
        match &self.method {
            Method::Ppo(ppo) => tensors.push(("optimiser.networks", &ppo.optimiser.state)),
            Method::OffPolicy(off_policy) => tensors.extend(off_policy.tensors()),
        }
        tensors
    }

    pub(super) fn tensors_mut(&mut self) -> Vec<(&str, &mut Parameters)> {
        let mut tensors = vec![("networks", &mut self.core.parameters)];
        tensors.extend(
            self.average
                .iter_mut()
                .flat_map(|average| [("average", &mut average.running), ("deployed", &mut average.deployed)]),
        );
        match &mut self.method {
            Method::Ppo(ppo) => tensors.push(("optimiser.networks", &mut ppo.optimiser.state)),
            Method::OffPolicy(off_policy) => tensors.extend(off_policy.tensors_mut()),
        }
        tensors
    }
}
