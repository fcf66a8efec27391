use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::limits;

/// Training ends at whichever limit comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    pub(crate) minutes: Option<f64>,
    pub(crate) steps: Option<u64>,
}

impl Budget {
    /// The share that has been spent; 1 or more when training should end.
    pub(crate) fn spent(&self, seconds: f64, env_steps: u64) -> f64 {
        let of_time = self.minutes.map_or(0.0, |minutes| seconds / (60.0 * minutes));
        of_time.max(self.steps.map_or(0.0, |steps| env_steps as f64 / steps as f64))
    }

    pub(super) fn check(&self, origin: &str) -> Result<(), InputError> {
        if self.minutes.is_none() && self.steps.is_none() {
            return Err(InputError::new(origin, "the budget is empty", "give budget.minutes or budget.steps"));
        }
        let limits = [
            ("budget.minutes", self.minutes.unwrap_or(1.0), 0.001..=1e6),
            ("budget.steps", self.steps.unwrap_or(1) as f64, 1.0..=1e15),
        ];
        limits::check(&limits, &[], origin)
    }
}
