//! What a policy is given, as tables with a row for each environment of a batch.

use saccade_sim::{Batch, Images};

pub(crate) fn policy_states(batch: &Batch) -> Vec<f32> {
    batch.envs().iter().flat_map(|env| env.policy_state()).copied().collect()
}

/// One table for each camera.
pub(crate) fn policy_images(batch: &Batch) -> Vec<Vec<u8>> {
    let mut images = Images::default();
    batch.render(&(0..batch.envs().len()).collect::<Vec<_>>(), &mut images);
    images.rgb
}
