//! What a checkpoint holds of the off-policy loop.

use saccade_support::InputError;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::buffer::Buffer;
use super::exploration::Explorer;
use super::{OffPolicy, Tallies, Updater};
use crate::agent::core::Core;
use crate::agent::settings::Values;
use crate::tensor_file::{Table, TensorFile};

#[derive(Serialize, Deserialize)]
pub(in crate::agent) struct SavedLoop {
    tallies: Tallies,
    explorer: Explorer,
    /// How many slots each ring has had written.
    buffer: Option<Vec<usize>>,
    dataset: Option<Vec<usize>>,
}

impl OffPolicy {
    /// The dataset is always kept, so that a run resumes wherever its folder is moved.
    pub(in crate::agent) fn save(&self, settings: &Values) -> (SavedLoop, Vec<Table<'_>>) {
        let (buffer, dataset) = (Some(&self.buffer).filter(|_| settings.save_replay_buffer), self.dataset.as_ref());
        let saved = SavedLoop {
            tallies: self.tallies.clone(),
            explorer: self.explorer.clone(),
            buffer: buffer.map(Buffer::lengths),
            dataset: dataset.map(Buffer::lengths),
        };
        let tables = [buffer.map(|buffer| buffer.tables("buffer")), dataset.map(|dataset| dataset.tables("dataset"))];
        (saved, tables.into_iter().flatten().flatten().collect())
    }

    /// Without its buffer, a run collects `learning_starts` steps with its policy before it learns again.
    pub(in crate::agent) fn restore(
        &mut self,
        saved: SavedLoop,
        file: &TensorFile,
        core: &mut Core,
        settings: &Values,
    ) -> Result<(), InputError> {
        (self.tallies, self.explorer) = (saved.tallies, saved.explorer);
        match &saved.buffer {
            Some(lengths) => self.buffer.restore(file, "buffer", lengths)?,
            None => self.tallies.stored = 0,
        }
        if let Some(lengths) = &saved.dataset {
            let slots = lengths.first().map_or(0, |&slots| slots.min(u32::MAX as usize));
            let dataset = self.dataset.insert(Buffer::new(&core.arena.contract, 1, slots, settings));
            dataset.restore(file, "dataset", lengths)?;
            if !dataset.has_steps() {
                return Err(file.damaged("its dataset is empty"));
            }
        }
        if saved.buffer.is_none() || core.arena.task().is_none() {
            self.begin_episodes(core);
        }
        Ok(())
    }

    /// Writing to the tensors restores them.
    pub(in crate::agent) fn tensors(&self) -> Vec<(String, Tensor)> {
        let mut tensors = self.target.named("target");
        match &self.updater {
            Updater::Dqn(optimiser) => tensors.extend(optimiser.state("policy")),
            Updater::ActorCritic(networks) => {
                tensors.extend(networks.temperature.named("temperature"));
                tensors.extend(networks.actor_optimiser.state("policy"));
                tensors.extend(networks.critic_optimiser.state("critics"));
                tensors.extend(networks.temperature_optimiser.state("temperature"));
            }
        }
        tensors
    }
}
