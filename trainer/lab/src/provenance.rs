//! What a policy file says of how it was trained.

use saccade_contract::PolicyFile;
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Provenance {
    pub(crate) algorithm: String,
    pub(crate) version: String,
    pub(crate) seed: u64,
    pub(crate) env_steps: u64,
    pub(crate) seconds: f64,
    pub(crate) settings: serde_json::Value,
}

impl Provenance {
    /// None for a policy from another trainer.
    pub(crate) fn of(file: &PolicyFile) -> Option<Self> {
        serde_json::from_str(file.metadata().training.as_ref()?).ok()
    }
}
