//! How far along x something has come, and how fast over the last step.

use saccade_physics::{Data, Model};
use serde::{Deserialize, Serialize};

use crate::values::{Named, Names, SpecError};

/// Whose progress is measured.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ForwardProgress {
    Joint(Named),
    Body(Named),
    /// Of a body and its subtree.
    CentreOfMass(Named),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    #[serde(rename = "place")]
    pub(crate) position: f64,
    pub(crate) speed: f64,
}

impl ForwardProgress {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Joint(joint) => names.coordinates.resolve([joint]),
            Self::Body(body) | Self::CentreOfMass(body) => names.bodies.resolve([body]),
        }
    }

    /// As Gymnasium does, this reads bodies as MuJoCo's last step left them, which is one time step behind.
    pub(crate) fn position(&self, model: &Model, data: &Data) -> f64 {
        match self {
            Self::Joint(joint) => model.displacement(joint.index, &data.qpos),
            Self::Body(body) => data.lagged_xpos[body.index][0],
            Self::CentreOfMass(body) => data.subtree_com[body.index][0],
        }
    }
}
