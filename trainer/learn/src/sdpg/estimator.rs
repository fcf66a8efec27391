//! Supervised training of the encoder: from images and joint readings to the task's `estimate` terms.
//!
//! The memory holds poses rather than pictures, and each is drawn in a new look whenever it is used. So the encoder
//! never sees a picture twice, and the memory is small enough to go in a checkpoint.

use std::collections::VecDeque;
use std::slice;
use std::sync::Arc;

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, IMAGE_SHARD, Mode, Network, Optimiser, ParamSpecs, Parameters};
use saccade_sim::{Batch, Env, Images, SceneState, Task};
use serde::{Deserialize, Serialize};

use super::policy::Policy;
use crate::distributed::ProcessGroup;
use crate::losses;
use crate::normalise::VecNormalize;
use crate::obs::Obs;
use crate::settings::{ADAM, EstimatorSettings};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Example {
    moment: SceneState,
    state: Vec<f32>,
    truth: Vec<f32>,
}

impl Example {
    pub(super) fn of(env: &Env) -> Self {
        Self { moment: env.scene_state(), state: env.policy_state().to_vec(), truth: env.estimate().to_vec() }
    }
}

/// The most recent examples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    examples: VecDeque<Example>,
    capacity: usize,
}

impl Memory {
    pub(super) fn new(capacity: usize) -> Self {
        Self { examples: VecDeque::new(), capacity }
    }

    pub(super) fn remember(&mut self, examples: Vec<(usize, Example)>, group: &ProcessGroup) {
        let mut examples = group.gather(examples);
        examples.sort_by_key(|&(place, _)| place);
        self.examples.extend(examples.into_iter().map(|(_, example)| example));
        self.examples.drain(..self.examples.len().saturating_sub(self.capacity));
    }

    /// Whether a memory read from a file belongs to `task`.
    pub(super) fn fits(&self, task: &Task) -> bool {
        self.examples.iter().all(|Example { moment, state, truth }| {
            moment.fits(task) && (state.len(), truth.len()) == (task.contract().state_len(), task.estimate_len())
        })
    }
}

pub(super) struct Estimator {
    network: Network,
    pub(super) optimiser: Optimiser,
    /// It only draws, so that the estimator can learn while the groups are being steps.
    pub(super) studio: Batch,
}

impl Estimator {
    /// None if the actor has no estimator.
    pub(super) fn new(
        policy: &Policy,
        specs: &ParamSpecs,
        task: &Arc<Task>,
        settings: &EstimatorSettings,
    ) -> Option<Self> {
        let (network, trained) = policy.estimator.clone()?;
        Some(Self {
            network,
            optimiser: Optimiser::new(settings.optimiser, ADAM, specs, trained),
            studio: Batch::new(task.clone(), 0, 0),
        })
    }

    /// Trains its part of the actor's `parameters`. Gives the mean loss, if it took any steps.
    pub(super) fn update(
        &mut self,
        parameters: &mut Parameters,
        (memory, normaliser): (&Memory, &VecNormalize),
        settings: &EstimatorSettings,
        lr_scale: f64,
        rng: &mut Pcg32,
        group: &ProcessGroup,
    ) -> Option<f64> {
        let mut mean_loss = None;
        let part = group.part(settings.batch);
        let rows: Vec<usize> = (0..part.len()).collect();
        for _ in (0..settings.steps).filter(|_| !memory.examples.is_empty()) {
            let examples: Vec<&Example> =
                (0..settings.batch).map(|_| &memory.examples[rng.random_range(0..memory.examples.len())]).collect();
            let moments: Vec<_> = examples.iter().map(|example| (&example.moment, Some(rng.random()))).collect();
            let examples = part.of(&examples);
            let mut images = Images::default();
            self.studio.render_states(part.of(&moments), &mut images);

            let mut states: Vec<f32> = examples.iter().flat_map(|example| &example.state).copied().collect();
            let truths: Vec<f32> = examples.iter().flat_map(|example| &example.truth).copied().collect();
            let task = self.studio.task();
            normaliser.normalise_obs(&mut states, task.contract().state_len());
            let obs = Obs { len: rows.len(), images: images.rgb, states };
            let (beta, weight) = (settings.huber_width as f32, (task.estimate_len() as f32).recip());
            let backward = |rows: &[usize], gradient: &mut Gradient| {
                let pass = self.network.forward(parameters, obs.inputs(rows), Mode::training(gradient));
                let (loss, grad_output) = losses::smooth_l1(&pass.outputs[0], &obs.rows(&truths, rows), beta, weight);
                pass.backward(&[&grad_output], gradient);
                loss
            };
            let (mut gradient, sums) =
                saccade_nn::mean_gradient(parameters, &self.optimiser.trained, &rows, IMAGE_SHARD, backward);
            let mut loss = sums.iter().sum::<f64>() / rows.len().max(1) as f64;
            group.average_gradient(&mut gradient.values, slice::from_mut(&mut loss), part.share());
            self.optimiser.step(parameters, gradient, settings.learning_rate * lr_scale);
            *mean_loss.get_or_insert(0.0) += loss / settings.steps as f64;
        }
        mean_loss
    }
}
