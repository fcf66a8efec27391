//! The arrays of `mjData` that a task may observe as they are.

use saccade_physics::{Data, Model, Object};
use saccade_support::document::any_case;
use serde::Deserialize;

use crate::values::OrOne;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FieldTerm {
    #[serde(deserialize_with = "any_case")]
    pub(crate) field: Field,
    #[serde(default)]
    pub(super) skip: usize,
    pub(super) clip: Option<f64>,
    pub(super) scale: OrOne,
}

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
    pub(super) fn describe(self, model: &Model) -> (&'static str, usize) {
        let (bodies, dofs) = (model.count(Object::Body), model.nv());
        match self {
            Self::Qpos => ("qpos", model.nq()),
            Self::Qvel => ("qvel", dofs),
            Self::QfrcActuator => ("qfrc_actuator", dofs),
            Self::Cinert => ("cinert", 10 * bodies),
            Self::Cvel => ("cvel", 6 * bodies),
            Self::CfrcExt => ("cfrc_ext", 6 * bodies),
        }
    }

    pub(super) fn read(self, data: &Data) -> &[f64] {
        match self {
            Self::Qpos => &data.qpos,
            Self::Qvel => &data.qvel,
            Self::QfrcActuator => &data.qfrc_actuator,
            Self::Cinert => data.cinert.as_flattened(),
            Self::Cvel => data.cvel.as_flattened(),
            Self::CfrcExt => data.cfrc_ext.as_flattened(),
        }
    }
}
