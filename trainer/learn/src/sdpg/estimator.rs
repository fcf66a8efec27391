//! Supervised training of the encoder: from images and joint readings to the task's `estimate` terms.
//!
//! The memory holds poses rather than pictures, and each is drawn in a new look whenever it is used. So the encoder
//! never sees a picture twice, and the memory is small enough to go in a checkpoint.

use std::collections::VecDeque;
use std::slice;
use std::sync::Arc;

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Env, Images, SceneState, Task};
use serde::{Deserialize, Serialize};
use tch::Reduction;

use super::actor::Actor;
use super::policy::Policy;
use crate::nn::{self, IMAGE_SHARD, Optimiser, Weights};
use crate::settings::EstimatorSettings;
use crate::team::Peers;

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

    pub(super) fn remember(&mut self, examples: Vec<(usize, Example)>, peers: &Peers) {
        let mut examples = peers.joined(examples);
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
    actor: Actor,
    pub(super) optimiser: Optimiser,
    /// It only draws, so that the estimator can learn while the groups are being stepped.
    pub(super) studio: Batch,
    images: Images,
}

impl Estimator {
    /// None if the actor has no estimator.
    pub(super) fn new(policy: &Policy, task: &Arc<Task>, settings: &EstimatorSettings) -> Option<Self> {
        let trained = policy.actor.estimator_parameters.clone()?;
        Some(Self {
            actor: policy.actor.clone(),
            optimiser: Optimiser::new(settings.optimiser, &policy.weights, trained),
            studio: Batch::new(task.clone(), 0, 0),
            images: Images::default(),
        })
    }

    /// Trains its part of the actor's `weights`. Gives the mean loss, if it took any steps.
    pub(super) fn update(
        &mut self,
        weights: &mut Weights,
        memory: &Memory,
        settings: &EstimatorSettings,
        rate_share: f64,
        rng: &mut Pcg32,
        peers: &Peers,
    ) -> Option<f64> {
        let mut mean_loss = None;
        let part = peers.part(settings.batch);
        let rows: Vec<usize> = (0..part.len()).collect();
        for _ in (0..settings.steps).filter(|_| !memory.examples.is_empty()) {
            let examples: Vec<&Example> =
                (0..settings.batch).map(|_| &memory.examples[rng.random_range(0..memory.examples.len())]).collect();
            let moments: Vec<_> = examples.iter().map(|example| (&example.moment, Some(rng.random()))).collect();
            let examples = part.of(&examples);
            self.studio.render_states(part.of(&moments), &mut self.images);

            let states: Vec<f32> = examples.iter().flat_map(|example| &example.state).copied().collect();
            let truths: Vec<f32> = examples.iter().flat_map(|example| &example.truth).copied().collect();
            let (actor, images) = (&self.actor, &self.images.rgb);
            let (mut loss, gradient) =
                nn::gradient(weights, &self.optimiser.trained, &rows, IMAGE_SHARD, |torch, rows| {
                    let images = torch.images(images, &actor.image_shapes, rows);
                    let estimate = actor.estimate(torch, &images, &torch.rows(&states, actor.state_len, rows));
                    let truth = torch.rows(&truths, truths.len() / part.len(), rows);
                    let estimate = estimate.expect("it is only made for an actor that has one");
                    estimate.smooth_l1_loss(&truth, Reduction::Mean, settings.huber_width)
                });
            let gradient = peers.mean_gradient(gradient, slice::from_mut(&mut loss), part.share());
            self.optimiser.step(weights, gradient, settings.learning_rate * rate_share);
            *mean_loss.get_or_insert(0.0) += loss / settings.steps as f64;
        }
        mean_loss
    }
}
