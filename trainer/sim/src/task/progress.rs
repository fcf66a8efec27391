//! How far along x something has come, and how fast over the last step.

use serde::{Deserialize, Serialize};

use super::values::{Mistake, Named, Names};
use crate::physics::Physics;

/// What is watched.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Runner {
    Joint(Named),
    Body(Named),
    /// Of a body and all that hangs from it.
    CentreOfMass(Named),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) place: f64,
    pub(crate) speed: f64,
}

impl Runner {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Joint(joint) => names.resolve_coordinates([joint]),
            Self::Body(body) | Self::CentreOfMass(body) => body.resolve("body", &names.bodies),
        }
    }

    /// As Gymnasium does, this reads bodies as MuJoCo's last step left them, which is one time step behind.
    pub(crate) fn place(&self, physics: &Physics) -> f64 {
        match self {
            Self::Joint(joint) => physics.coordinate(joint.index),
            Self::Body(body) => physics.data.xpos()[body.index][0],
            Self::CentreOfMass(body) => physics.data.subtree_com()[body.index][0],
        }
    }
}
