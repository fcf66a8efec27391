//! What an environment observes and accepts.

use saccade_contract::Contract;
use saccade_sim::Task;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub(crate) struct Spaces {
    /// What errors call the environment.
    pub(crate) name: String,
    pub(crate) contract: Contract,
    pub(crate) actions: Actions,
    pub(crate) privileged_len: usize,
    /// Of what SDPG's state estimator would estimate.
    pub(crate) estimate_len: usize,
}

impl Spaces {
    pub(crate) fn of_task(task: &Task) -> Self {
        let ranges =
            || Actions::Continuous(task.action_ranges().iter().map(|range| range.map(|end| end as f32)).collect());
        Self {
            name: task.name().to_owned(),
            contract: task.contract().clone(),
            actions: task.contract().action.choices().map_or_else(ranges, Actions::Discrete),
            privileged_len: task.privileged_len(),
            estimate_len: task.estimate_len(),
        }
    }
}

/// An environment's action space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actions {
    /// The low and high bound of each element.
    Continuous(Vec<[f32; 2]>),
    /// One of this many actions, counted from 0.
    Discrete(usize),
}

impl Actions {
    /// Elements in an action.
    pub(crate) fn len(&self) -> usize {
        if let Self::Continuous(ranges) = self { ranges.len() } else { 1 }
    }

    /// Outputs of a policy's last layer.
    pub(crate) fn outputs(&self) -> usize {
        if let Self::Discrete(choices) = self { *choices } else { self.len() }
    }

    /// From between −1 and 1 to the ranges' own units.
    pub(crate) fn unscale_action(&self, action: &[f32]) -> Vec<f32> {
        let Self::Continuous(ranges) = self else { return action.to_vec() };
        let unscale =
            |(value, &[low, high]): (&f32, &[f32; 2])| (low + (value + 1.0) * (high - low) / 2.0).clamp(low, high);
        action.iter().zip(ranges).map(unscale).collect()
    }

    /// The reverse of [`Actions::unscale_action`], for a table of actions. What is out of range is clipped.
    pub(crate) fn scale_action(&self, actions: &[f32]) -> Vec<f32> {
        let Self::Continuous(ranges) = self else { return actions.to_vec() };
        let scale =
            |(value, [low, high]): (&f32, &[f32; 2])| ((2.0 * value - low - high) / (high - low)).clamp(-1.0, 1.0);
        actions.iter().zip(ranges.iter().cycle()).map(scale).collect()
    }
}
