//! Environments that a program brings along.

use saccade_sim::Outcome;
use serde::{Deserialize, Serialize};

/// A world to learn in that is not a task. It ends its own episodes, by a time limit if by nothing else.
pub trait Environment: Send {
    /// Numbers in an observation.
    fn observation_len(&self) -> usize;

    /// What it can be asked to do.
    fn actions(&self) -> Actions;

    /// Starts an episode and gives its first observation. Draw whatever is random in the episode from `seed`.
    fn reset(&mut self, seed: u64) -> Vec<f32>;

    /// A continuous action is within its ranges. A discrete one is one number, that of the choice.
    fn step(&mut self, action: &[f32]) -> Step;
}

/// An environment's action space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actions {
    /// The least and the greatest value of each number.
    Continuous(Vec<[f32; 2]>),
    /// One of so many choices, counted from 0.
    Discrete(usize),
}

impl Actions {
    /// Numbers in an action.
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
        let unscale_action =
            |(value, &[low, high]): (&f32, &[f32; 2])| (low + (value + 1.0) * (high - low) / 2.0).clamp(low, high);
        action.iter().zip(ranges).map(unscale_action).collect()
    }

    /// The reverse of [`Actions::unscale_action`], for a table of actions. What is out of range is clipped.
    pub(crate) fn scale_action(&self, actions: &[f32]) -> Vec<f32> {
        let Self::Continuous(ranges) = self else { return actions.to_vec() };
        let scale_action =
            |(value, [low, high]): (&f32, &[f32; 2])| ((2.0 * value - low - high) / (high - low)).clamp(-1.0, 1.0);
        actions.iter().zip(ranges.iter().cycle()).map(scale_action).collect()
    }
}

/// What one step of an [`Environment`] brought.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// Where it led.
    pub observation: Vec<f32>,
    /// What it earned.
    pub reward: f32,
    /// A time limit is [`Outcome::Truncated`], after which the value of what would have followed still counts.
    pub outcome: Outcome,
}

impl Step {
    /// A step with these parts.
    pub fn new(observation: Vec<f32>, reward: f32, outcome: Outcome) -> Self {
        Self { observation, reward, outcome }
    }
}
