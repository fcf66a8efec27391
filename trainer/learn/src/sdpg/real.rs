//! Frames of a real robot whose true state is known, which the estimator learns from beside the rendered ones.

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_sim::Task;
use saccade_support::InputError;

use crate::dataset::RealExample;
use crate::env::Obs;
use crate::tensor_file::{NamedTensor, TensorFile, Values, floats};

/// The share of each of the estimator's batches that they take. They are few, and their labels are rough.
pub(super) const SHARE: f64 = 0.125;
/// So that the few are not learned by heart, each channel's gain varies by this share, and each byte by this much.
const GAIN_SPREAD: f32 = 0.15;
const NOISE: f32 = 6.0;

/// Tables with a row for each.
#[derive(Default)]
pub(super) struct RealExamples {
    obs: Obs,
    truths: Vec<f32>,
}

impl RealExamples {
    pub(super) fn is_empty(&self) -> bool {
        self.obs.len == 0
    }

    /// False if they are not of `task`.
    pub(super) fn add(&mut self, examples: &[RealExample], task: &Task) -> bool {
        for RealExample { images, state, truth } in examples {
            self.obs.append(&Obs { images: images.clone(), ..Obs::of_state(state) });
            self.truths.extend(truth);
        }
        self.fits(task)
    }

    /// Overwrites one row of a batch with the example that `rng` chooses.
    pub(super) fn replace(&self, row: usize, obs: &mut Obs, truths: &mut [f32], rng: &mut Pcg32) {
        let chosen = [rng.random_range(0..self.obs.len)];
        let (example, truth) = (self.obs.select(&chosen), self.obs.rows(&self.truths, &chosen));
        obs.states[row * example.states.len()..][..example.states.len()].copy_from_slice(&example.states);
        truths[row * truth.len()..][..truth.len()].copy_from_slice(&truth);
        let brightness = 1.0 + rng.random_range(-GAIN_SPREAD..GAIN_SPREAD);
        let gains = [(); 3].map(|()| brightness + rng.random_range(-GAIN_SPREAD..GAIN_SPREAD) / 3.0);
        for (images, image) in obs.images.iter_mut().zip(&example.images) {
            for ((byte, &real), gain) in images[row * image.len()..].iter_mut().zip(image).zip(gains.iter().cycle()) {
                *byte = (f32::from(real) * gain + rng.random_range(-NOISE..NOISE)) as u8;
            }
        }
    }

    pub(super) fn tensors(&self) -> Vec<NamedTensor<'_>> {
        let images = self
            .obs
            .images
            .iter()
            .enumerate()
            .map(|(camera, it)| (format!("images.{camera}"), it.len(), Values::Bytes(it)));
        let tables = [("states", &self.obs.states), ("truths", &self.truths)]
            .map(|(name, it)| (name.to_owned(), it.len(), Values::Floats(it)));
        let named = |(name, len, values)| (format!("real.{name}"), vec![self.obs.len, len / self.obs.len], values);
        images.chain(tables).filter(|_| !self.is_empty()).map(named).collect()
    }

    pub(super) fn restore(file: &TensorFile, task: &Task) -> Result<Self, InputError> {
        let tensors = file.tensors()?;
        let Ok(states) = tensors.tensor("real.states") else { return Ok(Self::default()) };
        let bytes = |name: &str| tensors.tensor(&format!("real.{name}")).map(|it| it.data()).unwrap_or_default();
        let images =
            (0..task.contract().cameras.len()).map(|camera| bytes(&format!("images.{camera}")).to_vec()).collect();
        let len = states.shape().first().copied().unwrap_or_default();
        let obs = Obs { len, images, states: floats(states.data()).collect(), ..Obs::default() };
        let restored = Self { obs, truths: floats(bytes("truths")).collect() };
        if restored.fits(task) { Ok(restored) } else { Err(file.damaged("its real frames do not fit its task")) }
    }

    fn fits(&self, task: &Task) -> bool {
        let (Obs { len, images, states, .. }, contract) = (&self.obs, task.contract());
        images.iter().map(Vec::len).eq(contract.cameras.iter().map(|camera| len.saturating_mul(camera.input_len())))
            && [states.len(), self.truths.len()]
                == [contract.state_len(), task.estimate_len()].map(|width| len.saturating_mul(width))
    }
}
