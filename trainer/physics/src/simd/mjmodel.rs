//! Reading `mjModel`'s flags and arrays, in single precision.

use mujoco_rs::prelude::MjtDisableBit;
use saccade_contract::Pose;

use crate::Model;

pub(super) fn single<const N: usize>(values: [f64; N]) -> [f32; N] {
    values.map(|value| value as f32)
}

/// The axes of the frame with this orientation.
pub(super) fn axes_of(orientation: [f64; 4]) -> [[f64; 3]; 3] {
    let pose = Pose { position: [0.0; 3], orientation };
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|axis| pose.apply(axis))
}

/// Whether no joint moves a body.
pub(super) fn is_fixed(model: &Model, body: usize) -> bool {
    model.mj.body_treeid()[body] < 0
}

pub(super) fn is_enabled(model: &Model, flag: MjtDisableBit) -> bool {
    model.mj.opt().disableflags & flag as i32 == 0
}

/// The values that are not zero, with their indices.
pub(super) fn nonzero(values: &[f64]) -> impl Iterator<Item = (usize, f32)> {
    values.iter().enumerate().filter(|(_, value)| **value != 0.0).map(|(index, &value)| (index, value as f32))
}
