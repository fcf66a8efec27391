//! `train --init`: what a run takes from the policy that it starts from.

use saccade_contract::PolicyFile;
use saccade_learn::{Agent, Algorithm};
use saccade_support::InputError;

use crate::output::say;
use crate::provenance::Provenance;

/// The settings that decide the shapes and meaning of a policy's weights, in any algorithm.
const ARCHITECTURE: [&str; 21] = [
    "observation.kind",
    "observation.cameras",
    "observation.size",
    "observation.frames",
    "observation.depth",
    "observation.action_repeat",
    "encoder.convolutions",
    "encoder.features",
    "encoder.image_gain",
    "encoder.difference_gain",
    "estimator.hidden",
    "actor.sees",
    "actor.hidden",
    "actor.max_mean",
    "actor.rnn_hidden_dim",
    "actor.mirror",
    "policy",
    "net_arch",
    "activation_fn",
    "convolutions",
    "features_dim",
];

/// The policy's, as `key=value`, if `algorithm` trained it. A robot file brings its own cameras.
pub(super) fn architecture(file: &PolicyFile, algorithm: Algorithm, has_robot: bool) -> Vec<String> {
    let provenance = Provenance::of(file).filter(|provenance| provenance.algorithm == algorithm.name());
    let setting = |key: &&str| {
        let value = provenance.as_ref()?.settings.pointer(&format!("/{}", key.replace('.', "/")))?;
        Some(format!("{key}={}", toml::Value::try_from(value).ok()?))
    };
    ARCHITECTURE.iter().filter(|&&key| !(has_robot && key == "observation.cameras")).filter_map(setting).collect()
}

pub(super) fn load_weights(agent: &mut Agent, file: &PolicyFile) -> Result<(), InputError> {
    let fresh = agent.init_from(file)?;
    if !fresh.is_empty() {
        say!(
            "warning: {} has nothing that fits these, so they start anew: {}",
            file.path().display(),
            fresh.join(", ")
        );
    }
    Ok(())
}
