//! From the policy's output to the joints' goals.

use serde::{Deserialize, Serialize};

use super::observation::{broadcast, one_or_many};
use crate::validation::require;
use crate::{Contract, Readings};

/// How the policy's output becomes a command. A list holds one value for all joints, or one per joint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum ActionMapping {
    /// Moves each joint's goal from where the last step left it. The output is clipped to ±1.
    JointDelta {
        /// The change for an output of 1, in radians.
        #[serde(deserialize_with = "one_or_many")]
        max_step: Vec<f64>,
        /// How far a goal may be from the measured angle, in radians. This bounds the force on an obstacle.
        #[serde(deserialize_with = "one_or_many")]
        max_lead: Vec<f64>,
    },
    /// Sets each joint's goal to offset + scale × output.
    JointPosition {
        /// In radians.
        #[serde(deserialize_with = "one_or_many")]
        offset: Vec<f64>,
        /// In radians.
        #[serde(deserialize_with = "one_or_many")]
        scale: Vec<f64>,
        /// Outputs are clipped to ± this before scaling.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        clip: Option<f64>,
    },
    /// For a policy with no robot: each output, clipped to ±1, spans the range of one simulated actuator.
    Direct {
        /// Their names, in the output's order.
        actuators: Vec<String>,
    },
    /// For a policy with no robot: the one output is the index of a discrete action.
    Discrete {
        /// The simulated actuators' names.
        actuators: Vec<String>,
        /// For each choice, where it sets each actuator in its range, from −1 to 1.
        choices: Vec<Vec<f64>>,
    },
}

impl ActionMapping {
    /// The size of a discrete action space.
    pub fn choices(&self) -> Option<usize> {
        if let Self::Discrete { choices, .. } = self { Some(choices.len()) } else { None }
    }
}

/// The policy gave NaN or infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the policy's output is not a finite number")]
pub struct NonFiniteAction;

impl Contract {
    /// The size of the output.
    pub fn action_len(&self) -> usize {
        match &self.action {
            ActionMapping::Direct { actuators } => actuators.len(),
            ActionMapping::Discrete { .. } => 1,
            _ => self.joints.len(),
        }
    }

    /// Turns the last step's `goal` into this step's, within the joints' ranges. On an error `goal` is unchanged.
    pub fn advance_goal(&self, action: &[f32], readings: Readings, goal: &mut [f64]) -> Result<(), NonFiniteAction> {
        if !action.iter().all(|value| value.is_finite()) {
            return Err(NonFiniteAction);
        }
        for (index, (goal, joint)) in goal.iter_mut().zip(&self.joints).enumerate() {
            let output = f64::from(action[index]);
            let wanted = match &self.action {
                ActionMapping::JointDelta { max_step, max_lead } => {
                    let moved = *goal + output.clamp(-1.0, 1.0) * broadcast(max_step, index, 0.0);
                    let (position, lead) = (readings.position[index], broadcast(max_lead, index, 0.0));
                    moved.max(position - lead).min(position + lead)
                }
                ActionMapping::JointPosition { offset, scale, clip } => {
                    let limit = clip.unwrap_or(f64::INFINITY);
                    broadcast(offset, index, 0.0) + broadcast(scale, index, 0.0) * output.clamp(-limit, limit)
                }
                ActionMapping::Direct { .. } | ActionMapping::Discrete { .. } => *goal,
            };
            *goal = wanted.clamp(joint.range[0], joint.range[1]);
        }
        Ok(())
    }

    pub(crate) fn check_action(&self) -> Result<(), String> {
        let joints = self.joints.len();
        require!(self.action_len() > 0, "it has no joints or actuators");
        let check_len = |key: &str, values: &[f64]| {
            let count = values.len();
            require!([1, joints].contains(&count), "the action's {key} has {count} values for {joints} joints");
            Ok(())
        };
        match &self.action {
            ActionMapping::JointDelta { max_step, max_lead } => {
                let all_positive = max_step.iter().chain(max_lead).all(|&radians| radians > 0.0);
                require!(all_positive, "max_step and max_lead must be positive");
                check_len("max_step", max_step).and(check_len("max_lead", max_lead))?;
            }
            ActionMapping::JointPosition { offset, scale, clip } => {
                require!(clip.is_none_or(|limit| limit > 0.0), "the action's clip must be positive");
                check_len("offset", offset).and(check_len("scale", scale))?;
            }
            ActionMapping::Direct { .. } => {
                require!(joints == 0 && self.robot.is_none(), "a direct action cannot drive a robot's joints");
            }
            ActionMapping::Discrete { actuators, choices } => {
                require!(joints == 0 && self.robot.is_none(), "a discrete action cannot drive a robot's joints");
                require!(choices.len() >= 2, "a discrete action needs at least two choices");
                let count = actuators.len();
                let fits = |choice: &Vec<f64>| choice.len() == count;
                require!(choices.iter().all(fits), "each choice needs a value for each of {count} actuators");
            }
        }
        Ok(())
    }
}
