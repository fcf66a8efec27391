//! PPO's settings.

use saccade_support::InputError;
use serde::Deserialize;

use super::common::CommonConfig;
use super::limits::{self, count, fraction, non_negative};
use super::values::Schedule;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct PpoConfig {
    #[serde(skip)]
    pub(crate) common: CommonConfig,
    pub(crate) n_steps: usize,
    pub(crate) n_epochs: usize,
    pub(crate) gae_lambda: f64,
    pub(crate) clip_range: Schedule,
    pub(crate) clip_range_vf: Schedule,
    pub(crate) ent_coef: f64,
    pub(crate) vf_coef: f64,
    pub(crate) normalize_advantage: bool,
    pub(crate) target_kl: f64,
    pub(crate) stop_kl: f64,
    pub(crate) beta: f64,
    pub(crate) d_target: f64,
    pub(crate) d_target_ratio: f64,
    pub(crate) var: f64,
    pub(crate) ortho_init: bool,
}

impl PpoConfig {
    pub(super) fn check(&self, origin: &str) -> Result<(), InputError> {
        self.common.check(origin)?;
        let limits = [
            count("n_steps", self.n_steps, 1, 1 << 22),
            count("n_epochs", self.n_epochs, 1, 1024),
            fraction("gae_lambda", self.gae_lambda),
            non_negative("clip_range", self.clip_range.at(0.0)),
            non_negative("clip_range_vf", self.clip_range_vf.at(0.0)),
            non_negative("ent_coef", self.ent_coef),
            non_negative("vf_coef", self.vf_coef),
            non_negative("target_kl", self.target_kl),
            non_negative("stop_kl", self.stop_kl),
            non_negative("beta", self.beta),
            non_negative("d_target", self.d_target),
            ("d_target_ratio", self.d_target_ratio, 1.0..=1e6),
            non_negative("var", self.var),
        ];
        let conflict =
            (self.var > 0.0 && self.common.use_sde, "a fixed var rules out use_sde", "set var=0 or use_sde=false");
        limits::check(&limits, &[conflict], origin)
    }
}
