//! Where batches come from: the replay buffer, and any offline dataset.

use saccade_support::InputError;

use super::buffer::{Buffer, Sample};
use super::{augmentation, dataset};
use crate::config::OffPolicyConfig;
use crate::context::Context;
use crate::env::Spaces;
use crate::memory;
use crate::tensor_file::{NamedTensor, TensorFile};

/// Of replay buffer and dataset together. It keeps a checkpoint within what can be read back.
const MAX_SAVED_BYTES: u64 = 6 << 30;

/// Those of the buffer and of the dataset, for each that a checkpoint holds.
pub(super) type RingLengths = [Option<Vec<usize>>; 2];

pub(super) struct Replay {
    pub(super) config: OffPolicyConfig,
    pub(super) buffer: Buffer,
    dataset: Option<Buffer>,
}

impl Replay {
    /// With an empty buffer, and no dataset yet.
    pub(super) fn new(spaces: &Spaces, config: &OffPolicyConfig) -> Self {
        let buffer = Buffer::new(spaces, config.common.n_envs, config.buffer_size, config);
        Self { config: config.clone(), buffer, dataset: None }
    }

    /// Reads the dataset for a new run, unless that would not fit in memory.
    pub(super) fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        const BUFFER: &str = "the replay buffer";
        let (size, config) = (self.buffer.bytes(), &self.config);
        memory::require(size, BUFFER, "lower buffer_size")?;
        if !config.dataset.is_empty() {
            self.dataset = Some(dataset::load(context, config)?);
        }
        let saved = self.dataset.as_ref().map_or(0, Buffer::bytes) + if config.save_replay_buffer { size } else { 0 };
        let remedy = "lower buffer_size, use a smaller dataset, or set save_replay_buffer=false";
        // A checkpoint is put together in memory.
        memory::require(size + saved, "the replay buffer and a checkpoint", remedy)?;
        if saved > MAX_SAVED_BYTES {
            let cause = format!("would take a checkpoint over {} GiB", MAX_SAVED_BYTES >> 30);
            return Err(InputError::new(BUFFER, cause, remedy));
        }
        Ok(())
    }

    /// From an environment's present observation.
    pub(super) fn begin_episode(&mut self, context: &mut Context, env: usize) {
        let mask = self.buffer.bootstrap_mask(&mut context.rng);
        self.buffer.begin(env, context.obs(), &mask);
    }

    /// How many updates `steps` steps of each environment earn.
    pub(super) fn gradient_steps(&self, steps: usize) -> usize {
        usize::try_from(self.config.gradient_steps).unwrap_or(steps * self.config.common.n_envs)
    }

    /// A batch, augmented, and normalised by the statistics as they are now.
    pub(super) fn sample(&self, context: &mut Context) -> Sample {
        let (config, mut sample) = (&self.config, Sample::default());
        if let Some(dataset) = &self.dataset {
            let count = (config.common.batch_size as f64 * config.offline_ratio).round() as usize;
            dataset.sample_into(&mut sample, count, &mut context.rng);
        }
        let count = config.common.batch_size - sample.obs.len;
        self.buffer.sample_into(&mut sample, count, &mut context.rng);
        context.normaliser.normalise_rewards(&mut sample.rewards);
        for obs in [&mut sample.obs, &mut sample.next_obs] {
            *obs = context.normalised(std::mem::take(obs));
            for (images, camera) in obs.images.iter_mut().zip(&context.spaces.contract.cameras) {
                augmentation::random_shift(images, camera, config.image_shift, &mut context.rng);
            }
        }
        sample
    }

    /// The dataset is always saved, so that a run resumes wherever its folder is moved.
    pub(super) fn save(&self) -> (RingLengths, Vec<NamedTensor<'_>>) {
        let saved = [Some(&self.buffer).filter(|_| self.config.save_replay_buffer), self.dataset.as_ref()];
        let tensors =
            saved.into_iter().zip(["buffer", "dataset"]).filter_map(|(buffer, name)| Some(buffer?.tensors(name)));
        (saved.map(|buffer| buffer.map(Buffer::lengths)), tensors.flatten().collect())
    }

    pub(super) fn load(&mut self, spaces: &Spaces, lengths: &RingLengths, file: &TensorFile) -> Result<(), InputError> {
        let [buffer, dataset] = lengths;
        buffer.iter().try_for_each(|lengths| self.buffer.restore(file, "buffer", lengths))?;
        let Some(lengths) = dataset else { return Ok(()) };
        let slots = lengths.first().map_or(0, |&slots| slots.min(u32::MAX as usize));
        let dataset = self.dataset.insert(Buffer::new(spaces, 1, slots, &self.config));
        dataset.restore(file, "dataset", lengths)?;
        if dataset.has_steps() { Ok(()) } else { Err(file.damaged("its dataset is empty")) }
    }
}
