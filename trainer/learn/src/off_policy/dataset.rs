//! Fills a buffer from an offline dataset.

use std::path::Path;

use saccade_sim::{Images, Outcome};
use saccade_support::InputError;

use super::buffer::Buffer;
use crate::config::OffPolicyConfig;
use crate::context::Context;
use crate::dataset::{Episode, d4rl, recording, trajectories};
use crate::env::{Obs, Shards};
use crate::memory;

/// Its states join the normaliser's statistics, so that both halves of a batch are in their range.
pub(super) fn load(context: &mut Context, config: &OffPolicyConfig) -> Result<Buffer, InputError> {
    let (path, spaces) = (Path::new(&config.dataset), &context.spaces);
    let is_npz = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
    let episodes = match (is_npz, config.sparse_reward) {
        (true, _) => d4rl::read(path, spaces),
        (false, true) if recording::is_named_by(path) => recording::read(path, &spaces.contract, &spaces.name),
        (false, false) if recording::is_named_by(path) => {
            Err(InputError::new(path.display(), "holds outcomes, and not the task's rewards", "set sparse_reward=true"))
        }
        (false, _) => read_trajectories(path, context),
    }?;
    let mut buffer = Buffer::new(spaces, 1, episodes.iter().map(|episode| episode.rewards.len() + 1).sum(), config);
    memory::require(buffer.bytes(), &config.dataset, "keep fewer steps in it")?;
    let (state_len, renderer) = (
        context.actor.state_len,
        context.env.shards().map(Shards::first).filter(|_| !spaces.contract.cameras.is_empty()),
    );
    for episode in &episodes {
        let obs_after = |steps: usize| {
            let mut images = Images::default();
            if let Some((renderer, scene)) = renderer.zip(episode.scene_state(steps)) {
                renderer.render_states(&[(&scene, Some(episode.visual_seed()))], &mut images);
            }
            Obs {
                images: episode.images.get(steps).cloned().unwrap_or(images.rgb),
                ..Obs::of_state(&episode.observations[steps * state_len..][..state_len])
            }
        };
        context.normaliser.update_obs(&episode.observations, &context.world);
        buffer.begin(0, &obs_after(0), &buffer.bootstrap_mask(&mut context.rng));
        let steps = episode.actions.chunks(spaces.actions.len()).zip(&episode.rewards);
        for (step, (action, &reward)) in steps.enumerate() {
            let is_last = step + 1 == episode.rewards.len();
            let is_terminal = is_last && (episode.terminated || config.sparse_reward);
            let reward =
                if config.sparse_reward { f32::from(is_last && episode.success() == Some(true)) } else { reward };
            let outcome = if is_terminal { Outcome::Terminated } else { Outcome::Running };
            buffer.push(0, action, reward, outcome, &obs_after(step + 1));
        }
    }
    let no_steps = || InputError::new(path.display(), "holds no whole step", "save longer episodes");
    buffer.has_steps().then_some(buffer).ok_or_else(no_steps)
}

/// Refuses those of a policy with other observations or actions, and those that this task cannot render.
fn read_trajectories(path: &Path, Context { env, spaces, .. }: &Context) -> Result<Vec<Episode>, InputError> {
    let (task, episodes) = trajectories::read(path)?;
    let renderer = env.shards().map(Shards::first).filter(|_| !spaces.contract.cameras.is_empty());
    let can_be_rendered = |episode: &Episode| {
        renderer.is_none_or(|renderer| episode.scene_state(0).is_some_and(|first| first.fits(renderer.task())))
    };
    let bodies = (!episodes.iter().all(can_be_rendered)).then_some("bodies");
    let Some(part) = task.contract().difference(&spaces.contract).or(bodies) else { return Ok(episodes) };
    let cause = format!("its {part}, from `{}`, are not those of `{}`", task.name(), spaces.name);
    Err(InputError::new(path.display(), cause, "save episodes of a policy for this task, with the same observations"))
}
