//! The state estimator: supervised training of the encoder, from images and joint readings to the task's `estimate`.
//!
//! It stores states and not images, and renders each with new domain randomisation whenever it is used. So the encoder
//! never sees an image twice, and the store is small enough to go in a checkpoint.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, IMAGE_SHARD, Mode, Network, Optimiser, ParamId, ParamSpecs, Parameters};
use saccade_sim::{Batch, Env, Images, SceneState, Task};
use serde::{Deserialize, Serialize};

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
    pub(super) fn of(env: &Env) -> Self {
        Self { scene: env.scene_state(), state: env.policy_state().to_vec(), truth: env.estimate().to_vec() }
    }
}

pub(super) struct Estimator {
    config: EstimatorConfig,
    network: Network,
    pub(super) optimiser: Optimiser,
    /// It has no environments, so that the estimator can render while the groups are being stepped.
    renderer: Batch,
    /// The most recent, oldest first.
    examples: VecDeque<Example>,
}

impl Estimator {
    pub(super) fn new(
        (network, trained): (Network, Range<ParamId>),
        specs: &ParamSpecs,
        task: &Arc<Task>,
        config: &EstimatorConfig,
    ) -> Self {
        let (optimiser, renderer) =
            (Optimiser::new(config.optimiser, ADAM, specs, trained), Batch::new(task.clone(), 0, 0));
        Self { config: config.clone(), network, optimiser, renderer, examples: VecDeque::new() }
    }

    pub(super) fn examples(&self) -> &VecDeque<Example> {
        &self.examples
    }

    /// Takes those of a checkpoint. False if they are not of its task.
    pub(super) fn restore(&mut self, examples: VecDeque<Example>) -> bool {
        let task = self.renderer.task();
        self.examples = examples;
        self.examples.iter().all(|Example { scene, state, truth }| {
            scene.fits(task) && (state.len(), truth.len()) == (task.contract().state_len(), task.estimate_len())
        })
    }

    /// Adds every rank's, in the order of their indices.
    pub(super) fn store(&mut self, examples: Vec<(usize, Example)>, world: &ProcessGroup) {
        let mut examples = world.gather(examples);
        examples.sort_by_key(|&(index, _)| index);
        self.examples.extend(examples.into_iter().map(|(_, example)| example));
        self.examples.drain(..self.examples.len().saturating_sub(self.config.memory));
    }

    pub(super) fn take_render_time(&self) -> Duration {
        self.renderer.take_timings().rendering
    }

    /// Trains its part of the actor's `parameters`. Gives the mean loss, if it took any steps.
    pub(super) fn update(
        &mut self,
        parameters: &mut Parameters,
        normaliser: &VecNormalize,
        lr_scale: f64,
        rng: &mut Pcg32,
        world: &ProcessGroup,
    ) -> Option<f64> {
        let (Self { config, network, optimiser, renderer, examples }, mut mean_loss) = (self, None);
        let (part, task, mut images) = (world.part(config.batch), renderer.task(), Images::default());
        for _ in (0..config.steps).filter(|_| !examples.is_empty()) {
            let batch = Vec::from_iter((0..config.batch).map(|_| &examples[rng.random_range(0..examples.len())]));
            let scenes = Vec::from_iter(batch.iter().map(|example| (&example.scene, Some(rng.random()))));
            renderer.render_states(part.of(&scenes), &mut images);
            let mut states = Vec::from_iter(part.of(&batch).iter().flat_map(|example| &example.state).copied());
            let truths = Vec::from_iter(part.of(&batch).iter().flat_map(|example| &example.truth).copied());
            normaliser.normalise_obs(&mut states, task.contract().state_len());
            let obs = Obs { len: part.len(), images: std::mem::take(&mut images.rgb), states, ..Obs::default() };

            let (beta, weight) = (config.huber_width as f32, (task.estimate_len() as f32).recip());
            let backward = |rows: &[usize], gradient: &mut Gradient| {
                let pass = network.forward(parameters, obs.inputs(rows), Mode::training(gradient));
                let (loss, grad_output) = losses::smooth_l1(&pass.outputs[0], &obs.rows(&truths, rows), beta, weight);
                pass.backward(&[&grad_output], gradient);
                loss
            };
            let rows = (&Vec::from_iter(0..obs.len)[..], part.share());
            let (gradient, loss) = world.mean_gradient(parameters, &optimiser.trained, rows, IMAGE_SHARD, backward);
            optimiser.step(parameters, gradient, config.learning_rate * lr_scale);
            *mean_loss.get_or_insert(0.0) += loss / config.steps as f64;
        }
        mean_loss
    }
}
