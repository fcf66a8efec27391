//! Plays episodes, always from the policy file, so that what is scored is what a robot would run.

use std::sync::Arc;

use anyhow::Result;
use saccade_contract::{PolicyFile, PolicyState};
use saccade_infer::Policy;
use saccade_learn::{Episode, require_memory};
use saccade_sim::{Batch, Images, Outcome, PhysicsBackend, SceneState, Task};
use saccade_twin::{Exposure, Room, Viewfinder};

/// The rendered image, its frame stack, ONNX Runtime's input, and two tensors of floats.
const BYTES_PER_IMAGE_BYTE: usize = 11;

/// How episodes are to be played.
pub(crate) struct Plan {
    pub(crate) episodes: usize,
    /// How many run side by side, at most.
    pub(crate) environments: usize,
    pub(crate) seed: u64,
    pub(crate) physics: PhysicsBackend,
    pub(crate) blank_images: bool,
    pub(crate) keep_trajectories: bool,
    /// How many of each episode's first steps go into [`EvalEpisode::observed`].
    pub(crate) observed_steps: usize,
    /// Drawn by OpenGL in place of the training renderer's images, and whether through a webcam.
    pub(crate) room: Option<(Room, bool)>,
}

pub(crate) struct EvalEpisode {
    pub(crate) total: f64,
    pub(crate) steps: u32,
    pub(crate) success: Option<bool>,
    pub(crate) stages: u8,
    pub(crate) outcome: Outcome,
    pub(crate) measures: Vec<f32>,
    pub(crate) trajectory: Option<Episode>,
    pub(crate) observed: Vec<Observed>,
}

/// One step, as a robot's recording would have it.
#[derive(Default)]
pub(crate) struct Observed {
    pub(crate) scene: SceneState,
    pub(crate) position: Vec<f64>,
    /// The policy's input from each camera.
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) estimate: Vec<f32>,
    pub(crate) goal: Vec<f64>,
}

impl Plan {
    pub(crate) fn new(episodes: usize, seed: u64) -> Self {
        let physics = PhysicsBackend::Mujoco;
        Self {
            episodes,
            environments: 100,
            seed,
            physics,
            blank_images: false,
            keep_trajectories: false,
            observed_steps: 0,
            room: None,
        }
    }

    pub(crate) fn play(&self, file: &PolicyFile, task: &Arc<Task>) -> Result<Vec<EvalEpisode>> {
        let mut policy = Policy::new(file)?;
        let count = self.episodes.min(self.environments);
        let images: usize = task.contract().cameras.iter().map(|camera| camera.input_len()).sum();
        let what = format!("playing {count} episodes side by side");
        require_memory((count * images * BYTES_PER_IMAGE_BYTE) as u64, &what, "play fewer episodes")?;
        let mut batch = Batch::with_backend(task.clone(), count, self.seed, self.physics);
        let mut episodes = self.wave(&mut policy, &mut batch, 0)?;
        while episodes.len() < self.episodes {
            batch.reset_where(|_| true);
            episodes.extend(self.wave(&mut policy, &mut batch, episodes.len() / count)?);
        }
        episodes.truncate(self.episodes);
        Ok(episodes)
    }

    /// Exactly one episode from each environment, so that short episodes are not over-represented.
    fn wave(&self, policy: &mut Policy, batch: &mut Batch, number: usize) -> Result<Vec<EvalEpisode>> {
        let (task, seed) = (&batch.task().clone(), self.seed.wrapping_add(number as u64));
        let views = self.room.iter().flat_map(|room| (0..task.contract().cameras.len()).map(move |view| (view, room)));
        let viewfinders = views.map(|(view, (room, is_webcam))| Viewfinder::new(task, view, room, seed, *is_webcam));
        let mut viewfinders = viewfinders.collect::<Result<Vec<_>, _>>()?;
        let mut exposures = vec![vec![Exposure::default(); batch.len()]; viewfinders.len()];
        let all: Vec<usize> = (0..batch.len()).collect();
        let begin = |env| {
            let trajectory = self.keep_trajectories.then(|| Episode::starting_at(env));
            let (outcome, measures) = (Outcome::Running, Vec::new());
            EvalEpisode {
                total: 0.0,
                steps: 0,
                success: None,
                stages: 0,
                outcome,
                measures,
                trajectory,
                observed: Vec::new(),
            }
        };
        let mut episodes: Vec<EvalEpisode> = batch.envs().iter().map(begin).collect();
        let mut states = vec![PolicyState::new(policy.contract()); all.len()];
        let mut images = Images::default();
        let is_running = |episode: &EvalEpisode| episode.outcome == Outcome::Running;
        while episodes.iter().any(is_running) {
            if viewfinders.is_empty() {
                batch.render(&all, &mut images);
            } else {
                let cameras = viewfinders.iter_mut().zip(&mut exposures);
                images.rgb =
                    cameras.map(|(camera, exposures)| inputs(camera, batch, exposures)).collect::<Result<_>>()?;
            }
            if self.blank_images {
                images.rgb.iter_mut().for_each(|camera| camera.fill(128));
            }
            for (index, state) in states.iter_mut().enumerate() {
                state.set_inputs(batch.policy_state(index), stacks(&images, index, all.len()));
            }
            policy.act(&mut states)?;
            let actions: Vec<f32> = states.iter().flat_map(|state| &state.action).copied().collect();
            let is_observed =
                |episode: &EvalEpisode| is_running(episode) && (episode.steps as usize) < self.observed_steps;
            for (index, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| is_observed(episode)) {
                let (env, estimate) = (batch.env(index), states[index].estimate.clone());
                let images = stacks(&images, index, all.len());
                let (images, position) = (images.map(<[u8]>::to_vec).collect(), env.joint_positions(task));
                episode.observed.push(Observed {
                    scene: env.scene_state(),
                    position,
                    images,
                    estimate,
                    goal: Vec::new(),
                });
            }
            let transitions = batch.step(&actions).to_vec();
            for (index, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| is_running(episode)) {
                let (transition, action) = (&transitions[index], &states[index].action);
                if let Some(observed) = episode.observed.get_mut(episode.steps as usize) {
                    observed.goal = batch.env(index).goal().to_vec();
                }
                episode.total += f64::from(transition.reward);
                (episode.steps, episode.success, episode.outcome) =
                    (transition.steps, transition.success, transition.outcome);
                episode.stages = transition.stages;
                batch.measures(index).clone_into(&mut episode.measures);
                episode.trajectory.iter_mut().for_each(|kept| kept.push(action, transition, &batch.env(index)));
            }
        }
        Ok(episodes)
    }
}

/// Each camera's frame stack, for one of `count` environments.
fn stacks(images: &Images, env: usize, count: usize) -> impl Iterator<Item = &[u8]> {
    images.rgb.iter().filter_map(move |camera| camera.chunks(camera.len() / count).nth(env))
}

/// One camera's, for each environment in turn.
fn inputs(camera: &mut Viewfinder, batch: &Batch, exposures: &mut [Exposure]) -> Result<Vec<u8>> {
    let mut inputs = Vec::new();
    for (env, exposure) in exposures.iter_mut().enumerate() {
        inputs.extend_from_slice(camera.input(&batch.scene_state(env), exposure)?);
    }
    Ok(inputs)
}
