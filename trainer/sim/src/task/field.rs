//! The arrays of MuJoCo's own data that a task may observe as they are.

use mujoco_rs::prelude::MjModel;
use serde::Deserialize;

use crate::physics::Physics;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Field {
    Qpos,
    Qvel,
    QfrcActuator,
    Cinert,
    Cvel,
    CfrcExt,
}

impl Field {
    /// Its name, and how many numbers it has.
    pub(super) fn describe(self, model: &MjModel) -> (&'static str, usize) {
        let (bodies, dofs) = (model.body_pos().len(), model.dof_jntid().len());
        match self {
            Self::Qpos => ("qpos", model.qpos0().len()),
            Self::Qvel => ("qvel", dofs),
            Self::QfrcActuator => ("qfrc_actuator", dofs),
            Self::Cinert => ("cinert", 10 * bodies),
            Self::Cvel => ("cvel", 6 * bodies),
            Self::CfrcExt => ("cfrc_ext", 6 * bodies),
        }
    }

    pub(super) fn read(self, physics: &Physics) -> &[f64] {
        let data = &physics.data;
        match self {
            Self::Qpos => data.qpos(),
            Self::Qvel => data.qvel(),
            Self::QfrcActuator => data.qfrc_actuator(),
            Self::Cinert => data.cinert().as_flattened(),
            Self::Cvel => data.cvel().as_flattened(),
            Self::CfrcExt => data.cfrc_ext().as_flattened(),
        }
    }
}
