//! The names of a graph's inputs and outputs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::PolicyCamera;

/// The name of the graph's input for joint readings: `f32`, batch by [`crate::Contract::state_len`].
pub const STATE_INPUT: &str = "state";
/// The name of the graph's output: `f32`, batch by [`crate::Contract::action_len`].
pub const ACTION_OUTPUT: &str = "action";
/// The name of a recurrent graph's further input: `f32`, batch by [`crate::Contract::hidden_size`].
pub const HIDDEN_INPUT: &str = "hidden";
/// The name of the output that is that input at the next step.
pub const HIDDEN_OUTPUT: &str = "next_hidden";

/// The name of the output that holds a state estimate, which [`crate::Contract::estimate`] describes.
pub const ESTIMATE_OUTPUT: &str = "estimate";

/// The tensors of a graph that saccade did not write. `wrap` works out any that are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tensors {
    /// The input that takes the observation terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The output that holds the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// Inputs by camera.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, String>,
    /// What black and white are, to an image input of floats. Only `wrap` reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_range: Option<[f64; 2]>,
    /// Inputs, each with the output that it is given at the next step. A policy file has at most one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub recurrent: BTreeMap<String, String>,
}

impl Tensors {
    /// The name of a policy file's state input.
    pub fn state_input(&self) -> &str {
        self.state.as_deref().unwrap_or(STATE_INPUT)
    }

    /// The name of its action output.
    pub fn action_output(&self) -> &str {
        self.action.as_deref().unwrap_or(ACTION_OUTPUT)
    }

    /// The name of its input for a camera.
    pub fn image_input(&self, camera: &PolicyCamera) -> String {
        self.images.get(&camera.name).cloned().unwrap_or_else(|| camera.input_name())
    }

    /// The names of its hidden state's input and output.
    pub fn hidden(&self) -> [&str; 2] {
        self.recurrent.first_key_value().map_or([HIDDEN_INPUT, HIDDEN_OUTPUT], |(input, output)| [input, output])
    }
}
