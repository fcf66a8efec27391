//! What a checkpoint of a trainer holds.

use std::path::Path;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_nn::Parameters;
use saccade_sim::{Snapshot, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::estimator::Memory;
use super::normaliser::Normaliser;
use super::rewards::RewardScale;
use super::trainer::{Counters, Trainer};
use crate::checkpoint;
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
            environments: self.group.joined(vec![self.groups.batch.snapshot()]).into_iter().collect(),
            running_totals: self.group.joined(self.groups.running_totals.clone()),
            memory: self.memory.clone(),
            normaliser: self.normaliser.clone(),
            rewards: Some(self.rewards.joined(&self.group)),
            history: self.history.clone(),
        };
        if self.group.is_first() { checkpoint::save(path, &saved, &self.tensors()) } else { Ok(()) }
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
        checkpoint::restore(&file, trainer.tensors_mut())?;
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

    pub(super) fn tensors(&self) -> Vec<(&'static str, &Parameters)> {
        let Self { parameters, policy, critic, estimator, .. } = self;
        let mut sets = vec![
            ("actor", parameters),
            ("temperature", &policy.temperature.log),
            ("critic", &critic.parameters),
            ("target_critic", &critic.target),
            ("optimiser.policy", &policy.optimiser.state),
            ("optimiser.temperature", &policy.temperature.optimiser.state),
            ("optimiser.critic", &critic.optimiser.state),
        ];
        sets.extend(estimator.as_ref().map(|estimator| ("optimiser.estimator", &estimator.optimiser.state)));
        sets
    }

    pub(super) fn tensors_mut(&mut self) -> Vec<(&'static str, &mut Parameters)> {
        let Self { parameters, policy, critic, estimator, .. } = self;
        let mut sets = vec![
            ("actor", parameters),
            ("temperature", &mut policy.temperature.log),
            ("critic", &mut critic.parameters),
            ("target_critic", &mut critic.target),
            ("optimiser.policy", &mut policy.optimiser.state),
            ("optimiser.temperature", &mut policy.temperature.optimiser.state),
            ("optimiser.critic", &mut critic.optimiser.state),
        ];
        sets.extend(estimator.as_mut().map(|estimator| ("optimiser.estimator", &mut estimator.optimiser.state)));
        sets
    }
}
