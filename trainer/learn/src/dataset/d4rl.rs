//! Arrays with D4RL's names in an `.npz` file, with a row for each step.

use std::path::Path;

use saccade_support::InputError;
use saccade_support::npz::{Archive, Array};

use super::Episode;
use crate::env::{Actions, Spaces};
use crate::memory;

const MAX_BYTES: u64 = 4 << 30;

pub(crate) fn read(path: &Path, spaces: &Spaces) -> Result<Vec<Episode>, InputError> {
    const KEYS: &str = "give it observations, actions, rewards and terminals for this task, with a row for each step";
    let refuse = |cause: String| InputError::new(path.display(), cause, KEYS);
    if !spaces.contract.cameras.is_empty() {
        let remedy = "train from state, or on trajectories from `eval --save`";
        return Err(InputError::new(path.display(), "holds no images", remedy));
    }
    let (mut archive, mut steps) = (Archive::open(path, MAX_BYTES)?, None);
    let mut optional = |name: &str, width: usize| {
        let Some(size) = archive.size(name) else { return Ok(None) };
        // A byte may become a float.
        memory::require(size.saturating_mul(5), &path.display().to_string(), "keep fewer steps in it")?;
        let Array { rows, values } = archive.array(name, |value| value as f32)?;
        let (steps, columns) = (*steps.get_or_insert(rows), values.len() / rows);
        if (rows, columns) != (steps, width) {
            return Err(refuse(format!("`{name}` is {rows} by {columns}, and should be {steps} by {width}")));
        }
        let is_finite = values.iter().all(|value| value.is_finite());
        if is_finite { Ok(Some(values)) } else { Err(refuse(format!("`{name}` is not all finite"))) }
    };
    let mut required =
        |name: &str, width: usize| optional(name, width)?.ok_or_else(|| refuse(format!("has no array `{name}`")));
    let (state_len, action_len, outputs) =
        (spaces.contract.state_len(), spaces.actions.len(), spaces.actions.outputs());
    let (states, actions) = (required("observations", state_len)?, required("actions", action_len)?);
    let is_index = |action: &f32| action.fract() == 0.0 && (0.0..outputs as f32).contains(action);
    if matches!(spaces.actions, Actions::Discrete(_)) && !actions.iter().all(is_index) {
        return Err(refuse(format!("`actions` is not all whole numbers below {outputs}")));
    }
    let (rewards, terminals) = (required("rewards", 1)?, required("terminals", 1)?);
    let (timeouts, next_states) = (optional("timeouts", 1)?, optional("next_observations", state_len)?);

    let state = |step: usize| states.get(step * state_len..(step + 1) * state_len);
    let (mut episodes, mut episode) = (Vec::new(), Episode::default());
    for (step, action) in spaces.actions.scale_action(&actions).chunks(action_len).enumerate() {
        episode.terminated = terminals[step] != 0.0;
        let is_done = episode.terminated || timeouts.as_ref().is_some_and(|timeouts| timeouts[step] != 0.0);
        // Without `next_observations`, nothing says where a time limit left off. After a termination it does not matter.
        let next_state = match &next_states {
            Some(next_states) => Some(&next_states[step * state_len..][..state_len]),
            None if episode.terminated => state(step),
            None => state(step + 1).filter(|_| !is_done),
        };
        if episode.observations.is_empty() {
            episode.observations.extend(state(step).unwrap_or_default());
        }
        if let Some(next_state) = next_state {
            episode.observations.extend(next_state);
            episode.actions.extend(action);
            episode.rewards.push(rewards[step]);
        }
        if is_done || next_state.is_none() || next_state != state(step + 1) {
            episodes.push(std::mem::take(&mut episode));
        }
    }
    Ok(episodes)
}
