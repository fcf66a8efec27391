//! The state estimator: supervised training of the encoder, from images and joint readings to the task's `estimate`.
//!
//! It stores states and not images, and renders each with new domain randomisation whenever it is used. So the encoder
//! never sees an image twice, and the store is small enough to go in a checkpoint.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, IMAGE_SHARD, Mode, Network, Optimiser, Parameters};
use saccade_sim::{Batch, Images, SceneState, Task};
use serde::{Deserialize, Serialize};

use super::actor::SdpgActor;
use super::real::{self, RealExamples};
use crate::config::sdpg::{ADAM, EstimatorConfig};
use crate::distributed::ProcessGroup;
use crate::env::Obs;
use crate::losses;
use crate::normalise::VecNormalize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Example {
    #[serde(rename = "moment")]
    scene: SceneState,
    state: Vec<f32>,
    truth: Vec<f32>,
}

impl Example {
    pub(super) fn of(batch: &Batch, env: usize) -> Self {
        Self {
            scene: batch.scene_state(env),
            state: batch.policy_state(env).to_vec(),
            truth: batch.estimate(env).to_vec(),
        }
    }
}

pub(super) struct Estimator {
    network: Network,
    pub(super) optimiser: Optimiser,
    /// It has no environments, so that the estimator can render while the groups are being stepped.
    pub(super) renderer: Batch,
    /// The most recent, oldest first.
    pub(super) examples: VecDeque<Example>,
    pub(super) real: RealExamples,
}

impl Estimator {
    /// None if the actor has none.
    pub(super) fn new(layers: &SdpgActor, task: &Arc<Task>, config: &EstimatorConfig) -> Option<Self> {
        let (network, trained) = layers.estimator.clone()?;
        let optimiser = Optimiser::new(config.optimiser, ADAM, &layers.specs, trained);
        Some(Self {
            network,
            optimiser,
            renderer: Batch::new(task.clone(), 0, 0),
            examples: VecDeque::new(),
            real: RealExamples::default(),
        })
    }

    /// Takes those of a checkpoint. False if they are not of its task.
    pub(super) fn restore(&mut self, examples: VecDeque<Example>) -> bool {
        let task = self.renderer.task();
        self.examples = examples;
        self.examples.iter().all(|Example { scene, state, truth }| {
            scene.fits(task) && (state.len(), truth.len()) == (task.contract().state_len(), task.estimate_len())
        })
    }

    /// Adds every rank's, in the order of their indices, and keeps the latest `capacity`.
    pub(super) fn store(&mut self, examples: Vec<(usize, Example)>, capacity: usize, world: &ProcessGroup) {
        let mut examples = world.gather(examples);
        examples.sort_by_key(|&(index, _)| index);
        self.examples.extend(examples.into_iter().map(|(_, example)| example));
        self.examples.drain(..self.examples.len().saturating_sub(capacity));
    }

    /// Trains its part of the actor's `parameters`. Gives the mean loss, if it took any steps.
    pub(super) fn update(
        &mut self,
        parameters: &mut Parameters,
        normaliser: &VecNormalize,
        config: &EstimatorConfig,
        rng: &mut Pcg32,
        world: &ProcessGroup,
    ) -> Option<f64> {
        let (Self { network, optimiser, renderer, examples, real }, mut mean_loss) = (self, None);
        let (part, task, mut images) = (world.part(config.batch), renderer.task(), Images::default());
        for _ in (0..config.steps).filter(|_| !examples.is_empty()) {
            let batch = Vec::from_iter((0..config.batch).map(|_| &examples[rng.random_range(0..examples.len())]));
            let scenes = Vec::from_iter(batch.iter().map(|example| (&example.scene, Some(rng.random()))));
            renderer.render_states(part.of(&scenes), &mut images);
            let states = Vec::from_iter(part.of(&batch).iter().flat_map(|example| &example.state).copied());
            let mut truths = Vec::from_iter(part.of(&batch).iter().flat_map(|example| &example.truth).copied());
            let mut obs = Obs { len: part.len(), images: std::mem::take(&mut images.rgb), states, ..Obs::default() };
            // By each row's own seed, so that every number of ranks makes the same batch.
            for (row, (_, seed)) in part.of(&scenes).iter().enumerate().filter(|_| !real.is_empty()) {
                let mut rng = Pcg32::seed_from_u64(seed.unwrap_or_default());
                rng.random_bool(real::SHARE).then(|| real.replace(row, &mut obs, &mut truths, &mut rng));
            }
            normaliser.normalise_obs(&mut obs.states, task.contract().state_len());

            let (beta, weight) = (config.huber_width as f32, (task.estimate_len() as f32).recip());
            let backward = |rows: &[usize], gradient: &mut Gradient| {
                let pass = network.forward(parameters, obs.inputs(rows), Mode::training(gradient));
                let (loss, grad_output) = losses::smooth_l1(&pass.outputs[0], &obs.rows(&truths, rows), beta, weight);
                pass.backward(&[&grad_output], gradient);
                loss
            };
            let (trained, rows) = (&optimiser.trained, Vec::from_iter(0..obs.len));
            let (gradient, loss) = world.mean_gradient(parameters, trained, &rows, part.share(), IMAGE_SHARD, backward);
            optimiser.step(parameters, gradient, config.learning_rate);
            *mean_loss.get_or_insert(0.0) += loss / config.steps as f64;
        }
        mean_loss
    }
}
