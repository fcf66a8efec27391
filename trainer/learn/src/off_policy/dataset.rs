//! Fills a buffer with earlier experience: trajectories that `eval` saved, or arrays with D4RL's names.

use std::path::Path;

use saccade_sim::{Images, Outcome};
use saccade_support::InputError;

use super::buffer::Buffer;
use crate::config::OffPolicyConfig;
use crate::context::Context;
use crate::dataset::Trajectory;
use crate::dataset::npz::{Archive, Array};
use crate::env::Actions;
use crate::env::Obs;
use crate::memory;

/// The states join the running statistics, so that both halves of a batch are in their range.
pub(super) fn load(context: &mut Context, config: &OffPolicyConfig) -> Result<Buffer, InputError> {
    let path = Path::new(&config.dataset);
    let is_npz = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npz"));
    let buffer = if is_npz { from_arrays(path, context, config) } else { from_trajectories(path, context, config) }?;
    if buffer.has_steps() {
        Ok(buffer)
    } else {
        Err(InputError::new(path.display(), "holds no whole step", "save longer episodes"))
    }
}

fn with_room(slots: usize, context: &Context, config: &OffPolicyConfig) -> Result<Buffer, InputError> {
    let buffer = Buffer::new(&context.spaces, 1, slots, config);
    memory::require(buffer.bytes(), &config.dataset, "keep fewer steps in it").map(|()| buffer)
}

fn from_trajectories(path: &Path, context: &mut Context, config: &OffPolicyConfig) -> Result<Buffer, InputError> {
    let (task, episodes) = Trajectory::load_all(path)?;
    let (state_len, action_len) = (context.spaces.contract.state_len(), context.spaces.contract.action_len());
    let studio = context.env.batch().filter(|_| !context.spaces.contract.cameras.is_empty());
    let can_be_drawn = |episode: &Trajectory| {
        studio.is_none_or(|studio| episode.scene_state(0).is_some_and(|first| first.fits(studio.task())))
    };
    if let Some(part) = task
        .contract()
        .difference(&context.spaces.contract)
        .or((!episodes.iter().all(can_be_drawn)).then_some("bodies"))
    {
        let cause = format!("its {part}, from `{}`, are not those of `{}`", task.name(), context.spaces.name);
        return Err(InputError::new(
            path.display(),
            cause,
            "save episodes of a policy for this task, which sees the same",
        ));
    }
    let mut buffer = with_room(episodes.iter().map(|episode| episode.rewards().len() + 1).sum(), context, config)?;
    for episode in &episodes {
        let seen_after = |steps: usize| {
            let mut images = Images::default();
            if let Some((studio, moment)) = studio.zip(episode.scene_state(steps)) {
                studio.render_states(&[(&moment, Some(episode.visual_seed()))], &mut images);
            }
            Obs {
                len: 1,
                states: episode.observations[steps * state_len..][..state_len].to_vec(),
                images: images.rgb,
                privileged: Vec::new(),
            }
        };
        context.normaliser.update_obs(&episode.observations, &context.world);
        buffer.begin(0, &seen_after(0), &buffer.bootstrap_mask(&mut context.rng));
        for (step, (action, &reward)) in episode.actions.chunks_exact(action_len).zip(episode.rewards()).enumerate() {
            let is_terminal = episode.terminated && step + 1 == episode.rewards().len();
            buffer.push(
                0,
                action,
                reward,
                if is_terminal { Outcome::Terminated } else { Outcome::Running },
                &seen_after(step + 1),
            );
        }
    }
    Ok(buffer)
}

/// A row for each step.
struct Arrays {
    states: Vec<f32>,
    next_states: Option<Vec<f32>>,
    actions: Vec<f32>,
    rewards: Vec<f32>,
    terminals: Vec<f32>,
    timeouts: Option<Vec<f32>>,
}

fn read_arrays(path: &Path, context: &Context) -> Result<Arrays, InputError> {
    const KEYS: &str = "give it observations, actions, rewards and terminals for this task, with a row for each step";
    let (spaces, refuse) = (&context.spaces, |cause: String| InputError::new(path.display(), cause, KEYS));
    if !spaces.contract.cameras.is_empty() {
        return Err(InputError::new(
            path.display(),
            "holds no images",
            "train from state, or on trajectories from `eval --save`",
        ));
    }
    let (mut archive, mut steps) = (Archive::open(path)?, None);
    let mut optional = |name: &str, width: usize| {
        let Some(Array { rows, values }) = archive.array(name)? else { return Ok(None) };
        let steps = *steps.get_or_insert(rows);
        if rows != steps || values.len() != steps * width {
            return Err(refuse(format!(
                "`{name}` is {rows} by {}, and should be {steps} by {width}",
                values.len() / rows
            )));
        }
        if values.iter().all(|value| value.is_finite()) {
            Ok(Some(values))
        } else {
            Err(refuse(format!("`{name}` is not all finite")))
        }
    };
    let mut required =
        |name: &str, width: usize| optional(name, width)?.ok_or_else(|| refuse(format!("has no array `{name}`")));
    let state_len = spaces.contract.state_len();
    let (states, actions) = (required("observations", state_len)?, required("actions", spaces.actions.len())?);
    let is_choice = |action: &f32| action.fract() == 0.0 && (0.0..spaces.actions.outputs() as f32).contains(action);
    if matches!(spaces.actions, Actions::Discrete(_)) && !actions.iter().all(is_choice) {
        return Err(refuse(format!("`actions` is not all whole numbers below {}", spaces.actions.outputs())));
    }
    Ok(Arrays {
        states,
        actions: spaces.actions.scale_action(&actions),
        rewards: required("rewards", 1)?,
        terminals: required("terminals", 1)?,
        timeouts: optional("timeouts", 1)?,
        next_states: optional("next_observations", state_len)?,
    })
}

fn from_arrays(path: &Path, context: &mut Context, config: &OffPolicyConfig) -> Result<Buffer, InputError> {
    let Arrays { states, next_states, actions, rewards, terminals, timeouts } = read_arrays(path, context)?;
    let state_len = context.spaces.contract.state_len();
    let row = |table: &[f32], step: usize| table.get(step * state_len..(step + 1) * state_len).map(Obs::of_state);
    let has_ended = |step: usize| terminals[step] != 0.0 || timeouts.as_ref().is_some_and(|flags| flags[step] != 0.0);
    // Without `next_observations`, nothing says where a time limit left off. After a termination it does not matter.
    let next_obs = |step: usize| match &next_states {
        Some(next_states) => row(next_states, step),
        None if terminals[step] != 0.0 => row(&states, step),
        None => row(&states, step + 1).filter(|_| !has_ended(step)),
    };
    let begins = |step: usize| step == 0 || has_ended(step - 1) || next_obs(step - 1) != row(&states, step);
    let mut buffer =
        with_room(rewards.len() + (0..rewards.len()).filter(|&step| begins(step)).count(), context, config)?;
    for (step, action) in actions.chunks_exact(context.spaces.actions.len()).enumerate() {
        if let Some(first) = row(&states, step).filter(|_| begins(step)) {
            buffer.begin(0, &first, &buffer.bootstrap_mask(&mut context.rng));
        }
        let outcome = if terminals[step] != 0.0 { Outcome::Terminated } else { Outcome::Running };
        next_obs(step).into_iter().for_each(|next_obs| buffer.push(0, action, rewards[step], outcome, &next_obs));
    }
    context.normaliser.update_obs(&states, &context.world);
    Ok(buffer)
}
