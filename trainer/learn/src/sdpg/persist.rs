//! What a checkpoint of a trainer holds.

use std::path::Path;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_sim::{Snapshot, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::estimator::Memory;
use super::rewards::RewardScale;
use super::trainer::{Counters, Trainer};
use crate::checkpoint;
use crate::nn::Normaliser;
use crate::progress::History;
use crate::settings::Settings;

/// The part of a checkpoint that is not tensors.
#[derive(Serialize, Deserialize)]
struct Saved {
    task: String,
    settings: Settings,
    counters: Counters,
    rng: Pcg32,
    environments: Snapshot,
    running_totals: Vec<Option<f64>>,
    memory: Memory,
    normaliser: Normaliser,
    rewards: Option<RewardScale>,
    #[serde(default)]
    history: History,
}

impl Trainer {
    /// Writes everything needed to go on exactly as if training had not stopped.
    ///
    /// In a team the first member writes, for them all, a file that any number of processes can go on from.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let saved = Saved {
            task: self.task().to_json(),
            settings: self.settings.clone(),
            counters: self.counters,
            rng: self.rng.clone(),
            environments: self.peers.joined(vec![self.groups.batch.snapshot()]).into_iter().collect(),
            running_totals: self.peers.joined(self.groups.running_totals.clone()),
            memory: self.memory.clone(),
            normaliser: self.normaliser.clone(),
            rewards: Some(self.rewards.joined(&self.peers)),
            history: self.history.clone(),
        };
        if self.peers.is_first() { checkpoint::save(path, &saved, &self.tensors()) } else { Ok(()) }
    }

    /// Reads what [`Trainer::save`] wrote, onto the CPU.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let (file, saved) = checkpoint::read::<Saved>(path)?;
        let task = Arc::new(Task::from_json(&saved.task, &path.display().to_string())?);
        saved.settings.check(path.display())?;
        let mut trainer = Self::new(task.clone(), saved.settings, saved.counters.seed)?;
        let fits = trainer.groups.batch.restore(saved.environments)
            && saved.running_totals.len() == trainer.groups.running_totals.len()
            && saved.memory.fits(&task)
            && saved.normaliser.len() == trainer.normaliser.len()
            && saved.rewards.as_ref().is_none_or(|rewards| rewards.fits(&trainer.rewards));
        if !fits {
            return Err(file.damaged("its environments do not fit its task"));
        }
        checkpoint::restore(&file, trainer.tensors())?;
        trainer.groups.running_totals = saved.running_totals;
        Ok(Self {
            counters: saved.counters,
            rng: saved.rng,
            memory: saved.memory,
            normaliser: saved.normaliser,
            rewards: saved.rewards.unwrap_or(trainer.rewards),
            history: saved.history,
            ..trainer
        })
    }

    /// Every weight and optimiser moment by name. Writing to the tensors restores them.
    pub(super) fn tensors(&self) -> Vec<(String, Tensor)> {
        let Self { policy, critic, .. } = self;
        let mut tensors = Vec::new();
        for (network, weights) in [
            ("actor", &policy.weights),
            ("temperature", &policy.temperature),
            ("critic", &critic.weights),
            ("target_critic", &critic.target),
        ] {
            tensors.extend(weights.named(network));
        }
        let optimisers = [
            ("policy", &policy.optimiser),
            ("temperature", &policy.temperature_optimiser),
            ("critic", &critic.optimiser),
        ];
        let estimator = self.estimator.as_ref().map(|estimator| ("estimator", &estimator.optimiser));
        for (owner, optimiser) in optimisers.into_iter().chain(estimator) {
            tensors.extend(optimiser.state(owner));
        }
        tensors
    }
}
