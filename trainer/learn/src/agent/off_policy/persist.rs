//! What a checkpoint holds of the off-policy loop.

use saccade_nn::Parameters;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::buffer::Buffer;
use super::exploration::ActionNoise;
use super::{OffPolicy, Tallies, Updater};
use crate::agent::core::Context;
use crate::agent::settings::Config;
use crate::tensor_file::{Table, TensorFile};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLoop {
    tallies: Tallies,
    explorer: ActionNoise,
    /// How many slots each ring has had written.
    buffer: Option<Vec<usize>>,
    dataset: Option<Vec<usize>>,
}

impl OffPolicy {
    /// The dataset is always kept, so that a run resumes wherever its folder is moved.
    pub(crate) fn save(&self, settings: &Config) -> (SavedLoop, Vec<Table<'_>>) {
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
    pub(crate) fn restore(
        &mut self,
        saved: SavedLoop,
        file: &TensorFile,
        core: &mut Context,
        settings: &Config,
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

    pub(crate) fn tensors(&self) -> Vec<(&'static str, &Parameters)> {
        match &self.updater {
            Updater::Dqn(dqn) => vec![("target", &self.target), ("optimiser.policy", &dqn.optimiser.state)],
            Updater::ActorCritic(networks) => vec![
                ("target", &self.target),
                ("temperature", &networks.temperature.log),
                ("optimiser.policy", &networks.actor_optimiser.state),
                ("optimiser.critics", &networks.critic_optimiser.state),
                ("optimiser.temperature", &networks.temperature.optimiser.state),
            ],
        }
    }

    pub(crate) fn tensors_mut(&mut self) -> Vec<(&'static str, &mut Parameters)> {
        match &mut self.updater {
            Updater::Dqn(dqn) => vec![("target", &mut self.target), ("optimiser.policy", &mut dqn.optimiser.state)],
            Updater::ActorCritic(networks) => vec![
                ("target", &mut self.target),
                ("temperature", &mut networks.temperature.log),
                ("optimiser.policy", &mut networks.actor_optimiser.state),
                ("optimiser.critics", &mut networks.critic_optimiser.state),
                ("optimiser.temperature", &mut networks.temperature.optimiser.state),
            ],
        }
    }
}
