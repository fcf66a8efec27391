//! Builds settings from layers: the built-in base, a task's tuned entry or a preset, a file, and single overrides.

use std::path::Path;

use saccade_sim::{ObservationKind, Task};
use saccade_support::{InputError, document, files};
use serde::Deserialize;

use super::{FORMAT, Sees, Settings};

pub(crate) const BUILT_IN: &str = "the built-in settings";
const BASE: &str = include_str!("../../../../models/settings/sdpg.toml");
/// The first is the default.
const PRESETS: &[(&str, &str)] = &[
    ("tuned", include_str!("../../../../models/settings/sdpg-tuned.toml")),
    ("authors", include_str!("../../../../models/settings/sdpg-authors.toml")),
];

/// A table of settings, and what to call it in an error.
pub(crate) type Layer = (toml::Table, String);

/// A preset's entries apply in order, each to the runs that it matches.
#[derive(Deserialize)]
pub(crate) struct Preset<When: Default> {
    pub(crate) entry: Vec<Entry<When>>,
}

#[derive(Deserialize)]
pub(crate) struct Entry<When: Default> {
    #[serde(default)]
    pub(crate) when: When,
    #[serde(flatten)]
    pub(crate) settings: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    task: Option<String>,
    robot: Option<bool>,
    obs: Option<ObservationKind>,
}

impl When {
    fn matches(&self, task: &Task, kind: ObservationKind) -> bool {
        self.task.as_ref().is_none_or(|name| task.is_or_extends(name))
            && self.robot.is_none_or(|robot| robot == task.contract().robot.is_some())
            && self.obs.is_none_or(|obs| obs == kind)
    }
}

impl Settings {
    /// The built-in base, overlaid by the file `config` and then by each `dotted.key=value` of `overrides`.
    pub fn layered(config: Option<&Path>, overrides: &[String]) -> Result<Self, InputError> {
        Self::from_layers(users_layers(config, overrides)?)
    }

    /// As [`Settings::layered`], with a preset's entries for `task` on top of the base. The default preset is `tuned`.
    pub fn for_task(
        task: &Task,
        preset: Option<&str>,
        config: Option<&Path>,
        overrides: &[String],
    ) -> Result<Self, InputError> {
        let name = preset.unwrap_or(PRESETS[0].0);
        let Some((_, text)) = PRESETS.iter().find(|(known, _)| *known == name) else {
            return Err(InputError::new(name, "is not a preset", document::suggest(name, Self::preset_names())));
        };
        let Preset::<When> { entry: entries } = document::parse_toml(text, BUILT_IN, FORMAT)?;
        // What the user asks the policy to see decides which entries apply.
        let users = users_layers(config, overrides)?;
        let kind = Self::merged(users.clone())?.0.observation.kind.unwrap_or(task.observation_kind());
        let matching = entries.into_iter().filter(|entry| entry.when.matches(task, kind));
        Self::from_layers(matching.map(|entry| (entry.settings, BUILT_IN.to_owned())).chain(users))
    }

    /// The names that [`Settings::for_task`] knows.
    fn preset_names() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|&(name, _)| name)
    }

    fn from_layers(layers: impl IntoIterator<Item = Layer>) -> Result<Self, InputError> {
        let layers: Vec<Layer> = layers.into_iter().collect();
        let is_supervised = asks_for_supervision(&layers);
        let (mut settings, origin) = Self::merged(layers)?;
        if settings.actor.sees == Sees::Features && !is_supervised {
            settings.estimator.steps = 0;
        }
        settings.check(origin)?;
        Ok(settings)
    }

    /// Also names the layers that the user gave.
    fn merged(layers: impl IntoIterator<Item = Layer>) -> Result<(Self, String), InputError> {
        let mut table = document::parse_table(BASE, BUILT_IN)?;
        let (mut settings, mut origin) = (Self::typed(&table, BUILT_IN)?, BUILT_IN.to_owned());
        for (layer, name) in layers {
            lay_over(&mut table, layer);
            // Typed after each layer, so that a mistake is blamed on the layer that made it.
            settings = Self::typed(&table, &name)?;
            origin = if origin == BUILT_IN { name } else { format!("{origin}, {name}") };
        }
        Ok((settings, origin))
    }

    fn typed(table: &toml::Table, origin: &str) -> Result<Self, InputError> {
        document::check_format(table.get("format").and_then(toml::Value::as_integer), FORMAT, &origin)?;
        document::from_table(table.clone(), origin)
    }
}

/// Whether the user gave `estimator.steps`, other than among settings for an actor that sees the estimate.
fn asks_for_supervision(layers: &[Layer]) -> bool {
    let mut sees = None;
    layers.iter().filter(|(_, name)| name != BUILT_IN).any(|(layer, _)| {
        let value = |table: &str, key: &str| layer.get(table)?.get(key);
        sees = value("actor", "sees").and_then(toml::Value::as_str).or(sees);
        value("estimator", "steps").is_some() && !sees.is_some_and(|sees| sees.eq_ignore_ascii_case("estimate"))
    })
}

pub(crate) fn users_layers(config: Option<&Path>, overrides: &[String]) -> Result<Vec<Layer>, InputError> {
    let read = |path: &Path| {
        Ok((document::parse_table(&files::read_text(path)?, path.display())?, path.display().to_string()))
    };
    config.map(read).into_iter().chain(overrides.iter().map(|assignment| parse_override(assignment))).collect()
}

fn parse_override(assignment: &str) -> Result<Layer, InputError> {
    let origin = format!("--set {assignment}");
    let Some((key, value)) = assignment.split_once('=') else {
        return Err(InputError::new(origin, "has no `=`", "write it as dotted.key=value"));
    };
    // A shell strips quotes, so anything that is not a TOML value is taken as text.
    let value = value.trim().parse::<toml::Value>().unwrap_or_else(|_| value.trim().into());
    Ok((document::parse_table(&format!("{key} = {value}"), &origin)?, origin))
}

pub(crate) fn lay_over(table: &mut toml::Table, layer: toml::Table) {
    // A budget in steps replaces one in minutes, and the other way round.
    if layer.contains_key("budget") {
        table.remove("budget");
    }
    overlay(table, layer);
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
    fn an_actor_that_sees_features_has_an_estimator_only_if_the_user_asks() {
        let folder = tempfile::tempdir().unwrap();
        let (path, task) = (folder.path().join("settings.toml"), Task::load("so101-lift").unwrap());
        let steps = |config: Option<&Path>, overrides: &str| {
            let overrides: Vec<String> = overrides.split_whitespace().map(String::from).collect();
            let settings = Settings::for_task(&task, None, config, &overrides).unwrap();
            std::fs::write(&path, settings.to_toml()).unwrap();
            settings.estimator.steps
        };
        assert_eq!(steps(None, "actor.sees=features"), 0);
        assert_eq!(steps(None, "estimator.steps=3 actor.sees=features"), 3);
        assert_eq!(steps(Some(&path), ""), 3);
        assert_eq!(steps(None, ""), 2);
        assert_eq!(steps(Some(&path), "actor.sees=features"), 0);
    }

    #[test]
    fn letter_case_counts_in_no_key_or_choice() {
        let folder = tempfile::tempdir().unwrap();
        let (path, settings) = (folder.path().join("mine.toml"), with(&[]).unwrap());
        let shouted = settings.to_toml().to_uppercase().replace("TRUE", "true").replace("FALSE", "false");
        std::fs::write(&path, shouted).unwrap();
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
    fn a_preset_follows_the_task_and_what_its_policy_sees() {
        let authors = |task: &str, overrides: &[String]| {
            Settings::for_task(&Task::load(task).unwrap(), Some("authors"), None, overrides).unwrap()
        };
        let (state, pixels) = (authors("hopper", &[]), authors("hopper", &["observation.kind=pixels".to_owned()]));
        assert_eq!((state.rollout.groups, state.rollout.copies, state.rollout.horizon), (64, 63, 32));
        assert_eq!([state.observation.size, pixels.observation.size], [None, Some(84)]);
        let lengths = [state, pixels, authors("walker", &[])].map(|settings| settings.schedule.iterations);
        assert_eq!(lengths, [Some(10_000), Some(20_000), Some(20_000)]);

        let mistyped = Settings::for_task(&Task::load("hopper").unwrap(), Some("author"), None, &[]);
        assert!(mistyped.unwrap_err().to_string().contains("did you mean `authors`?"));
    }
}
