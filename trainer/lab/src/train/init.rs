//! `train --init`: what a run takes from the policy that it starts from.

use saccade_contract::PolicyFile;
use saccade_learn::{Agent, Algorithm};
use saccade_support::InputError;

use crate::output::say;
use crate::provenance::Provenance;

/// The settings that decide the shapes and meaning of a policy's weights, in any algorithm.
const ARCHITECTURE: [&str; 25] = [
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
    "projection",
    "batch_norm",
    "batch_norm_actor",
    "use_sde",
];

/// Those that decide how states are scaled. They carry over between algorithms, but SDPG's actor has no such choice.
const NORMALISATION: [&str; 2] = ["norm_obs", "clip_obs"];

/// The policy's, as `key=value`: its architecture only if `algorithm` trained it. A robot file brings its own cameras.
pub(super) fn architecture(file: &PolicyFile, algorithm: Algorithm, has_robot: bool) -> Vec<String> {
    let Some(provenance) = Provenance::of(file) else { return Vec::new() };
    let mut keys: Vec<&str> = Vec::new();
    if provenance.algorithm == algorithm.name() {
        keys.extend(ARCHITECTURE);
    }
    if !matches!(algorithm, Algorithm::Sdpg | Algorithm::Distillation) {
        keys.extend(NORMALISATION);
    }
    let setting = |key: &&str| {
        let value = provenance.settings.pointer(&format!("/{}", key.replace('.', "/")))?;
        Some(format!("{key}={}", toml::Value::try_from(value).ok()?))
    };
    keys.iter().filter(|&&key| !(has_robot && key == "observation.cameras")).filter_map(setting).collect()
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
