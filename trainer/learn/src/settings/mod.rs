//! Training settings. `models/settings/sdpg.toml` holds the defaults, and `docs/training.md` explains them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use saccade_contract::{InputError, document, files};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const BUILT_IN: &str = include_str!("../../../models/settings/sdpg.toml");

/// Everything that shapes a training run, apart from its task and seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    format: u32,
    budget: Budget,
    pub(crate) rollout: RolloutSettings,
    pub(crate) returns: ReturnSettings,
    pub(crate) encoder: EncoderSettings,
    pub(crate) estimator: EstimatorSettings,
    pub(crate) actor: ActorSettings,
    pub(crate) critic: CriticSettings,
    pub(crate) schedule: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Budget {
    minutes: Option<f64>,
    steps: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RolloutSettings {
    pub(crate) groups: usize,
    pub(crate) copies: usize,
    pub(crate) horizon: usize,
    pub(crate) mirrored_noise: bool,
    pub(crate) noise_hold: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReturnSettings {
    pub(crate) gamma: f64,
    pub(crate) lambda: f64,
    pub(crate) actor_trace: bool,
    pub(crate) normalise: bool,
    pub(crate) top_k: usize,
}

impl ReturnSettings {
    /// Without its trace, the actor's returns lean on the critic only where a segment ends.
    pub(crate) fn actor_lambda(&self) -> f64 {
        if self.actor_trace { self.lambda } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EncoderSettings {
    pub(crate) convolutions: Vec<Convolution>,
    pub(crate) features: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Convolution {
    pub(crate) channels: usize,
    pub(crate) kernel: usize,
    pub(crate) stride: usize,
    pub(crate) padding: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EstimatorSettings {
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: Method,
    pub(crate) learning_rate: f64,
    pub(crate) steps: usize,
    pub(crate) batch: usize,
    pub(crate) memory: usize,
    pub(crate) huber_width: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActorSettings {
    pub(crate) sees: Sees,
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: Method,
    pub(crate) learning_rate: f64,
    pub(crate) epochs: usize,
    pub(crate) minibatches: usize,
    pub(crate) output_scale: f64,
    pub(crate) initial_log_std: f64,
    pub(crate) target_std: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    Adam,
    Muon,
}

/// What the policy head gets from the cameras.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sees {
    /// Only the estimator's output. The encoder learns from the estimator alone.
    Estimate,
    /// The encoder's features, through which the policy's gradient flows.
    Features,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CriticSettings {
    pub(crate) hidden: Vec<usize>,
    pub(crate) optimiser: Method,
    pub(crate) learning_rate: f64,
    pub(crate) epochs: usize,
    pub(crate) minibatch: usize,
    pub(crate) target_keep: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Schedule {
    warmup: u64,
    final_share: f64,
}

impl Schedule {
    /// What the learning rates are multiplied by: a linear warm-up, then half a cosine over the budget.
    pub(crate) fn share(&self, iteration: u64, progress: f64) -> f64 {
        let warm = ((iteration + 1) as f64 / self.warmup.max(1) as f64).min(1.0);
        let cosine = (1.0 + (progress.clamp(0.0, 1.0) * std::f64::consts::PI).cos()) / 2.0;
        warm * (self.final_share + (1.0 - self.final_share) * cosine)
    }
}

impl Settings {
    /// The built-in settings, overlaid by the file `config` and then by each `dotted.key=value` of `overrides`.
    pub fn layered(config: Option<&Path>, overrides: &[String]) -> Result<Self, InputError> {
        let mut table = document::parse_table(BUILT_IN, "the built-in settings")?;
        // Typed after each layer, so that a mistake is blamed on the layer that made it.
        let mut origin = "the built-in settings".to_owned();
        let mut settings = Self::typed(&table, &origin)?;
        let file = config.map(|path| Ok((document::parse_table(&files::read_text(path)?, path.display())?, path)));
        let file = file.transpose()?.map(|(layer, path)| Ok((layer, path.display().to_string())));
        for layer in file.into_iter().chain(overrides.iter().map(|assignment| parse_override(assignment))) {
            let (layer, name) = layer?;
            // A budget in steps replaces one in minutes, and the other way round.
            if layer.contains_key("budget") {
                table.remove("budget");
            }
            overlay(&mut table, layer);
            settings = Self::typed(&table, &name)?;
            origin = if origin.starts_with("the built-in") { name } else { format!("{origin}, {name}") };
        }
        settings.check(origin)?;
        Ok(settings)
    }

    /// Replaces the budget. Training ends at whichever limit comes first.
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        self.budget = Budget { minutes, steps };
        self.check("--minutes or --steps")
    }

    /// Whether the two describe the same run, however long it is to last.
    pub fn same_apart_from_budget(&self, other: &Self) -> bool {
        *self == Self { budget: self.budget, ..other.clone() }
    }

    /// The share of the budget that has been spent; 1 or more when training should end.
    pub(crate) fn progress(&self, seconds: f64, env_steps: u64) -> f64 {
        let of_time = self.budget.minutes.map_or(0.0, |minutes| seconds / (60.0 * minutes));
        of_time.max(self.budget.steps.map_or(0.0, |steps| env_steps as f64 / steps as f64))
    }

    /// A file that `--config` reads back to the same settings.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings hold only numbers, names and lists of them")
    }

    fn typed(table: &toml::Table, origin: &str) -> Result<Self, InputError> {
        document::check_format(table.get("format").and_then(toml::Value::as_integer), FORMAT, &origin)?;
        document::from_table(table.clone(), origin)
    }

    pub(crate) fn check(&self, origin: impl Display) -> Result<(), InputError> {
        let Self { budget, rollout, returns, encoder, estimator, actor, critic, schedule, .. } = self;
        let count = |key, value: usize, least: u32, most: u32| (key, value as f64, f64::from(least)..=f64::from(most));
        let environments = rollout.groups.saturating_mul(rollout.copies.saturating_add(1));
        let mut limits: Vec<(&str, f64, RangeInclusive<f64>)> = vec![
            ("budget.minutes", budget.minutes.unwrap_or(1.0), 0.001..=1e6),
            ("budget.steps", budget.steps.unwrap_or(1) as f64, 1.0..=1e15),
            count("rollout.groups", rollout.groups, 1, 4096),
            count("rollout.copies", rollout.copies, 1, 1023),
            count("rollout.horizon", rollout.horizon, 1, 1024),
            count("groups × (copies + 1)", environments, 2, 65_536),
            count("groups × (copies + 1) × horizon", environments.saturating_mul(rollout.horizon), 2, 1 << 22),
            count("rollout.noise_hold", rollout.noise_hold, 1, 1024),
            ("returns.gamma", returns.gamma, 0.0..=1.0),
            ("returns.lambda", returns.lambda, 0.0..=1.0),
            ("returns.top_k", returns.top_k as f64, 0.0..=rollout.copies as f64 + 1.0),
            count("the length of encoder.convolutions", encoder.convolutions.len(), 1, 16),
            count("encoder.features", encoder.features, 2, 4096),
            ("estimator.learning_rate", estimator.learning_rate, 0.0..=1.0),
            ("estimator.huber_width", estimator.huber_width, 0.0..=1e6),
            count("estimator.steps", estimator.steps, 0, 1024),
            count("estimator.batch", estimator.batch, 1, 8192),
            count("estimator.memory", estimator.memory, 1, 131_072),
            ("actor.learning_rate", actor.learning_rate, 0.0..=1.0),
            count("actor.epochs", actor.epochs, 1, 1024),
            count("actor.minibatches", actor.minibatches, 1, 1024),
            ("actor.output_scale", actor.output_scale, 0.0..=100.0),
            ("actor.initial_log_std", actor.initial_log_std, -5.0..=2.0),
            ("actor.target_std", actor.target_std, 0.0..=10.0),
            ("critic.learning_rate", critic.learning_rate, 0.0..=1.0),
            count("critic.epochs", critic.epochs, 1, 1024),
            count("critic.minibatch", critic.minibatch, 1, 1 << 22),
            ("critic.target_keep", critic.target_keep, 0.0..=1.0),
            ("schedule.final_share", schedule.final_share, 0.0..=1.0),
        ];
        for layer in &encoder.convolutions {
            limits.push(count("a convolution's channels", layer.channels, 1, 512));
            limits.push(count("a convolution's kernel", layer.kernel, 1, 16));
            limits.push(count("a convolution's stride", layer.stride, 1, 16));
            limits.push(count("a convolution's padding", layer.padding, 0, 16));
        }
        for hidden in [&estimator.hidden, &actor.hidden, &critic.hidden] {
            limits.push(count("the number of hidden layers", hidden.len(), 0, 16));
            limits.extend(hidden.iter().map(|&width| count("a hidden layer's width", width, 2, 4096)));
        }
        if let Some((key, value, range)) = limits.into_iter().find(|(_, value, range)| !range.contains(value)) {
            let remedy = format!("keep it between {} and {}", range.start(), range.end());
            return Err(InputError::new(origin, format!("{key} is {value}"), remedy));
        }
        if budget.minutes.is_none() && budget.steps.is_none() {
            return Err(InputError::new(origin, "the budget is empty", "give budget.minutes or budget.steps"));
        }
        Ok(())
    }
}

fn parse_override(assignment: &str) -> Result<(toml::Table, String), InputError> {
    let origin = format!("--set {assignment}");
    let Some((key, value)) = assignment.split_once('=') else {
        return Err(InputError::new(origin, "has no `=`", "write it as dotted.key=value"));
    };
    // A shell strips quotes, so anything that is not a TOML value is taken as text.
    let value = value.trim().parse::<toml::Value>().unwrap_or_else(|_| value.trim().into());
    Ok((document::parse_table(&format!("{key} = {value}"), &origin)?, origin))
}

fn overlay(base: &mut toml::Table, layer: toml::Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(layer)) => overlay(base, layer),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(overrides: &[&str]) -> Result<Settings, String> {
        let overrides: Vec<String> = overrides.iter().map(|&text| text.to_owned()).collect();
        Settings::layered(None, &overrides).map_err(|error| error.to_string())
    }

    #[test]
    fn overrides_outrank_the_file_which_outranks_the_built_in_settings() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mine.toml");
        std::fs::write(&path, "\u{feff}[rollout]\r\ngroups = 5\r\ncopies = 4\r\n[budget]\r\nsteps = 1000\r\n").unwrap();
        let overrides = ["rollout.copies=2".to_owned(), "actor.sees = features".to_owned()];
        let settings = Settings::layered(Some(&path), &overrides).unwrap();
        assert_eq!((settings.rollout.groups, settings.rollout.copies, settings.actor.sees), (5, 2, Sees::Features));
        assert_eq!(settings.critic, with(&[]).unwrap().critic);
        assert_eq!(settings.progress(1e9, 250), 0.25, "the built-in minutes no longer count");

        std::fs::write(&path, settings.to_toml()).unwrap();
        assert_eq!(Settings::layered(Some(&path), &[]).unwrap(), settings);
    }

    #[test]
    fn mistakes_name_the_layer_the_key_and_the_remedy() {
        for (assignment, expected) in [
            ("actor.learning_rat=1e-3", "did you mean `learning_rate`?"),
            ("acter.epochs=1", "did you mean `actor`?"),
            ("actor.sees=feature", "did you mean `features`?"),
            ("actor.learning_rate=0,001", "`actor.learning_rate`"),
            ("returns.gamma=1.5", "keep it between 0 and 1"),
            ("returns.gamma=nan", "not a finite number"),
            ("rollout.groups=9000000000000000000", "keep it between 1 and 4096"),
            ("format=2", "from a newer saccade"),
            ("rollout.groups", "dotted.key=value"),
        ] {
            let message = with(&[assignment]).unwrap_err();
            assert!(message.starts_with(&format!("--set {assignment}")) && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn the_learning_rate_warms_up_and_then_falls_to_its_final_share() {
        let schedule = Schedule { warmup: 4, final_share: 0.2 };
        let shares = [(0, 0.0), (3, 0.0), (50, 0.5), (99, 1.3)].map(|(step, progress)| schedule.share(step, progress));
        assert!(shares.iter().zip([0.25, 1.0, 0.6, 0.2]).all(|(got, wanted)| (got - wanted).abs() < 1e-12));
    }
}
