//! Builds settings from layers: an algorithm's defaults, a preset's entries for the task, a file, and single overrides.

use std::path::Path;

use saccade_sim::{ObservationKind, Task};
use saccade_support::{InputError, document, files};
use serde::Deserialize;
use toml::{Table, Value};

use super::sdpg::Sees;
use super::{AgentSettings, Config, FORMAT, PolicyKind, SdpgConfig, spelling, zoo};
use crate::algorithm::{Algorithm, Family};

const BUILT_IN: &str = "the built-in settings";
const DEFAULTS: &str = include_str!("../../../../models/settings/agents.toml");
const SDPG_DEFAULTS: &str = include_str!("../../../../models/settings/sdpg.toml");
/// Each by its name. The first is the default.
const PRESETS: [(&str, Option<&str>); 2] =
    [("tuned", Some(include_str!("../../../../models/settings/agents-tuned.toml"))), ("plain", None)];
const SDPG_PRESETS: [(&str, Option<&str>); 3] = [
    ("tuned", Some(include_str!("../../../../models/settings/sdpg-tuned.toml"))),
    ("authors", Some(include_str!("../../../../models/settings/sdpg-authors.toml"))),
    (
        "finetune",
        Some(concat!(
            include_str!("../../../../models/settings/sdpg-tuned.toml"),
            include_str!("../../../../models/settings/sdpg-finetune.toml")
        )),
    ),
];

/// A table of settings, and what to call it in an error.
pub(super) type Layer = (Table, String);

/// Its entries apply in order, each to the runs that it matches.
#[derive(Deserialize)]
struct Preset {
    entry: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    when: When,
    #[serde(flatten)]
    settings: Table,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    family: Option<Vec<Family>>,
    algo: Option<Vec<Algorithm>>,
    policy: Option<PolicyKind>,
    obs: Option<ObservationKind>,
    /// One of these, or any task that extends one.
    #[serde(default)]
    task: Vec<String>,
    robot: Option<bool>,
    /// Whether it has a robot that is not fixed to the world.
    legged: Option<bool>,
}

/// What decides which entries apply.
#[derive(Clone, Copy)]
struct Query<'a> {
    algorithm: Algorithm,
    task: Option<&'a Task>,
    policy: PolicyKind,
    obs: ObservationKind,
}

impl<'a> Query<'a> {
    fn new(algorithm: Algorithm, task: Option<&'a Task>) -> Self {
        let obs = task.map_or(ObservationKind::State, Task::observation_kind);
        Self { algorithm, task, policy: PolicyKind::Mlp, obs }
    }

    fn matches(self, when: &When) -> bool {
        when.family.as_ref().is_none_or(|families| families.contains(&self.algorithm.family()))
            && when.algo.as_ref().is_none_or(|algorithms| algorithms.contains(&self.algorithm))
            && when.policy.is_none_or(|policy| policy == self.policy)
            && when.obs.is_none_or(|obs| obs == self.obs)
            && (when.task.is_empty()
                || when.task.iter().any(|name| self.task.is_some_and(|task| task.is_or_extends(name))))
            && when.legged.is_none_or(|legged| legged == self.task.is_some_and(Task::has_free_robot))
            && when.robot.is_none_or(|robot| robot == self.task.is_some_and(|task| task.contract().robot.is_some()))
    }

    fn entries(self, preset: &str) -> Result<Vec<Layer>, InputError> {
        let Preset { entry: entries } = document::parse_toml(preset, BUILT_IN, FORMAT)?;
        let matching = entries.into_iter().filter(|entry| self.matches(&entry.when));
        Ok(matching.map(|entry| (entry.settings, BUILT_IN.to_owned())).collect())
    }

    /// The defaults, overlaid by `layers`. Also names those that the user gave.
    fn merged(self, layers: impl IntoIterator<Item = Layer>) -> Result<(AgentSettings, String), InputError> {
        let is_sdpg = self.algorithm.family() == Family::Sdpg;
        let mut table = match is_sdpg {
            true => document::parse_table(SDPG_DEFAULTS, BUILT_IN)?,
            false => self.entries(DEFAULTS)?.into_iter().fold(Table::new(), |table, (layer, _)| overlaid(table, layer)),
        };
        table.remove("format");
        if self.algorithm == Algorithm::Distillation {
            table.insert("teacher".to_owned(), "".into());
        }
        let (mut settings, mut origin) = (AgentSettings::typed(self.algorithm, table, BUILT_IN)?, BUILT_IN.to_owned());
        for (mut layer, name) in layers {
            if let Some(format) = layer.remove("format") {
                document::check_format(format.as_integer(), FORMAT, &name)?;
            }
            let layer = if is_sdpg { layer } else { spelling::canonical(layer, &name)? };
            if let Some(key) = layer.keys().find(|key| !settings.table.contains_key(*key)) {
                let cause = format!("`{key}` is not a setting of {}", self.algorithm);
                return Err(InputError::new(name, cause, document::suggest(key, settings.table.keys())));
            }
            // Typed after each layer, so that a mistake is blamed on the layer that made it.
            settings = AgentSettings::typed(self.algorithm, overlaid(settings.table, layer), &name)?;
            origin = if origin == BUILT_IN { name } else { format!("{origin}, {name}") };
        }
        Ok((settings, origin))
    }

    fn resolve(self, preset: Option<&str>, users: Vec<Layer>) -> Result<AgentSettings, InputError> {
        // The user's own layers have a say in which entries apply.
        let asked = self.merged(users.clone())?.0;
        let policy = asked.config.common().map_or(self.policy, |common| common.policy);
        let query = Self { policy, obs: asked.observation.kind.unwrap_or(self.obs), ..self };
        // TOML cannot unset a key, so under a run's whole settings a preset would add the optional ones that it lacked.
        let is_whole = users.iter().any(|(layer, _)| document::from_table::<SdpgConfig>(layer.clone(), "").is_ok());
        let mut layers = preset.filter(|_| !is_whole).map_or(Ok(Vec::new()), |preset| query.entries(preset))?;
        layers.extend(users.iter().cloned());
        let (mut settings, mut origin) = query.merged(layers.clone())?;
        if matches!(&settings.config, Config::Sdpg(config) if config.actor.sees == Sees::Features) {
            layers.extend(end_to_end(&users, self.task.is_some_and(Task::has_limiter)));
            (settings, origin) = query.merged(layers)?;
        }
        settings.checked(&origin)
    }
}

impl AgentSettings {
    /// The algorithm's defaults, overlaid by each `key=value` of `overrides`.
    pub fn new(algorithm: Algorithm, overrides: &[&str]) -> Result<Self, InputError> {
        Query::new(algorithm, None).resolve(None, users_layers(None, overrides)?)
    }

    /// The algorithm's defaults, overlaid by an RL Zoo file's entry for the environment `id`.
    pub fn from_zoo(algorithm: Algorithm, file: &Path, id: &str) -> Result<Self, InputError> {
        Query::new(algorithm, None).resolve(None, vec![zoo::entry(algorithm, file, id)?])
    }

    /// Whether a settings file is RL Zoo's YAML, going by its extension.
    pub fn is_zoo_file(file: &Path) -> bool {
        file.extension().is_some_and(|ending| ["yml", "yaml"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
    }

    /// The defaults, overlaid by a preset's entries for `task`, then by the file `config` and then by `overrides`.
    ///
    /// `config` is TOML or, by its extension, RL Zoo's YAML. The default preset is `tuned`, except under a Zoo file,
    /// whose entries were written against the plain defaults.
    pub fn for_task(
        algorithm: Algorithm,
        task: &Task,
        preset: Option<&str>,
        config: Option<&Path>,
        overrides: &[String],
    ) -> Result<Self, InputError> {
        let presets = if algorithm.family() == Family::Sdpg { &SDPG_PRESETS[..] } else { &PRESETS[..] };
        let zoo_file = config.filter(|file| Self::is_zoo_file(file));
        let of_zoo = zoo_file.map(|file| zoo::entry(algorithm, file, task.name())).transpose()?;
        let name = preset.unwrap_or(if of_zoo.is_some() { "plain" } else { presets[0].0 });
        let Some((_, preset)) = presets.iter().copied().find(|&(known, _)| known == name) else {
            let remedy = document::suggest(name, presets.iter().map(|(name, _)| name));
            return Err(InputError::new(name, format!("is not a preset of {algorithm}"), remedy));
        };
        let others = users_layers(config.filter(|_| of_zoo.is_none()), overrides)?;
        Query::new(algorithm, Some(task)).resolve(preset, of_zoo.into_iter().chain(others).collect())
    }

    /// As a checkpoint kept them.
    pub(crate) fn stored(algorithm: Algorithm, json: serde_json::Value, origin: &str) -> Result<Self, InputError> {
        let Some(Value::Table(mut table)) = zoo::to_toml(json) else {
            return Err(InputError::new(origin, "holds no settings", "copy it again from where it was made"));
        };
        table.remove("format");
        match algorithm.family() {
            // Not over the defaults, which might set a key that the run left out.
            Family::Sdpg => Self::typed(algorithm, table, origin)?.checked(origin),
            _ => Query::new(algorithm, None).resolve(None, vec![(table, origin.to_owned())]),
        }
    }
}

/// For an actor that sees features, a layer that turns the estimator off. An arm's is detached instead, to show what a
/// real run saw. None if the user gave `estimator.steps`, other than among settings for an actor that sees the estimate.
fn end_to_end(users: &[Layer], is_arm: bool) -> Option<Layer> {
    let mut sees = None;
    let is_supervised = users.iter().any(|(layer, _)| {
        let value = |table: &str, key: &str| layer.get(table)?.get(key);
        sees = value("actor", "sees").and_then(Value::as_str).or(sees);
        value("estimator", "steps").is_some() && !sees.is_some_and(|sees| sees.eq_ignore_ascii_case("estimate"))
    });
    let layer = match is_arm {
        true => toml::toml! { estimator = { detached = true, steps = 1, batch = 32 } },
        false => toml::toml! { estimator.steps = 0 },
    };
    (!is_supervised).then(|| (layer, BUILT_IN.to_owned()))
}

fn users_layers(config: Option<&Path>, overrides: &[impl AsRef<str>]) -> Result<Vec<Layer>, InputError> {
    let read = |path: &Path| {
        Ok((document::parse_table(&files::read_text(path)?, path.display())?, path.display().to_string()))
    };
    config.map(read).into_iter().chain(overrides.iter().map(|assignment| parse_override(assignment.as_ref()))).collect()
}

fn parse_override(assignment: &str) -> Result<Layer, InputError> {
    let origin = format!("--set {assignment}");
    let Some((key, value)) = assignment.split_once('=') else {
        return Err(InputError::new(origin, "has no `=`", "write it as dotted.key=value"));
    };
    // A shell strips quotes, so anything that is not a TOML value is taken as text.
    let value = value.trim().parse::<Value>().unwrap_or_else(|_| value.trim().into());
    Ok((document::parse_table(&format!("{key} = {value}"), &origin)?, origin))
}

fn overlaid(mut base: Table, layer: Table) -> Table {
    // A budget in steps replaces one in minutes, and the other way round.
    if layer.contains_key("budget") {
        base.remove("budget");
    }
    let sources = [base, layer].map(|table| config::File::from_str(&table.to_string(), config::FileFormat::Toml));
    let merged = config::Config::builder().add_source(Vec::from(sources)).build();
    merged.and_then(config::Config::try_deserialize).expect("both were TOML tables")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layered(file: Option<&Path>, overrides: &[&str]) -> Result<AgentSettings, InputError> {
        Query::new(Algorithm::Sdpg, None).resolve(None, users_layers(file, overrides)?)
    }

    fn for_task(task: &str, preset: &str, file: Option<&Path>, overrides: &str) -> Result<AgentSettings, InputError> {
        let overrides = Vec::from_iter(overrides.split_whitespace().map(String::from));
        AgentSettings::for_task(Algorithm::Sdpg, &Task::load(task).unwrap(), Some(preset), file, &overrides)
    }

    fn sdpg(settings: &AgentSettings) -> &SdpgConfig {
        let Config::Sdpg(config) = &settings.config else { panic!() };
        config
    }

    #[test]
    fn overrides_outrank_the_file_which_outranks_the_built_in_settings() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mine.toml");
        std::fs::write(&path, "\u{feff}[rollout]\r\ngroups = 5\r\ncopies = 4\r\n[budget]\r\nsteps = 1000\r\n").unwrap();
        let overrides = ["rollout.copies=2", "actor.sees = features"];
        let settings = layered(Some(&path), &overrides).unwrap();
        let SdpgConfig { rollout, actor, critic, .. } = sdpg(&settings);
        assert_eq!((rollout.groups, rollout.copies, actor.sees), (5, 2, Sees::Features));
        assert_eq!(*critic, sdpg(&layered(None, &[]).unwrap()).critic);
        assert_eq!(settings.budget.spent(1e9, 250), 0.25, "the built-in minutes no longer count");

        std::fs::write(&path, settings.to_toml()).unwrap();
        assert_eq!(layered(Some(&path), &[]).unwrap(), settings);
    }

    #[test]
    fn an_actor_that_sees_features_has_a_supervised_encoder_only_if_the_user_asks() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.toml");
        let steps = |config: Option<&Path>, overrides: &str| {
            let settings = for_task("so101-lift", "tuned", config, overrides).unwrap();
            std::fs::write(&path, settings.to_toml()).unwrap();
            let estimator = &sdpg(&settings).estimator;
            if estimator.detached { 0 } else { estimator.steps }
        };
        assert_eq!(steps(None, "actor.sees=features"), 0);
        assert_eq!(steps(None, "estimator.steps=5 actor.sees=features"), 5);
        assert_eq!(steps(Some(&path), ""), 5);
        assert_eq!(steps(None, ""), 2);
        assert_eq!(steps(Some(&path), "actor.sees=features"), 0);
        for preset in ["tuned", "authors"] {
            let steps = |overrides| sdpg(&for_task("hopper", preset, None, overrides).unwrap()).estimator.steps;
            assert_eq!(["observation.kind=pixels", "observation.kind=pixels actor.sees=estimate"].map(steps), [0, 2]);
        }
    }

    #[test]
    fn letter_case_counts_in_no_key_or_choice() {
        let folder = tempfile::tempdir().unwrap();
        let (path, settings) = (folder.path().join("mine.toml"), layered(None, &[]).unwrap());
        let shouted = settings.to_toml().to_uppercase().replace("TRUE", "true").replace("FALSE", "false");
        std::fs::write(&path, shouted).unwrap();
        assert_eq!(layered(Some(&path), &[]).unwrap(), settings);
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
            ("format=3", "from a newer saccade"),
            ("rollout.groups", "dotted.key=value"),
        ] {
            let message = layered(None, &[assignment]).unwrap_err().to_string();
            assert!(message.starts_with(&format!("--set {assignment}")) && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_preset_follows_the_task_and_what_its_policy_sees() {
        let authors = |task: &str, overrides: &str| for_task(task, "authors", None, overrides).unwrap();
        let (state, pixels) = (authors("hopper", ""), authors("hopper", "observation.kind=pixels"));
        let rollout = sdpg(&state).rollout;
        assert_eq!((rollout.groups, rollout.copies, rollout.horizon), (64, 63, 32));
        assert_eq!(sdpg(&pixels).estimator.steps, 0);
        assert_eq!([state.observation.size, pixels.observation.size], [None, Some(84)]);
        let lengths = [state, pixels, authors("walker", "")].map(|settings| sdpg(&settings).schedule.iterations);
        assert_eq!(lengths, [Some(10_000), Some(20_000), Some(20_000)]);

        let mistyped = for_task("hopper", "author", None, "");
        assert!(mistyped.unwrap_err().to_string().contains("did you mean `authors`?"));
    }
}
