//! Builds settings from layers: an algorithm's defaults, a task's tuned entries, a file, and single overrides.

use std::path::Path;

use saccade_sim::{ObservationKind, Task};
use saccade_support::{InputError, document};
use serde::Deserialize;

use super::{AgentSettings, Config, FORMAT, PolicyKind, spelling, zoo};
use crate::agent::Algorithm;
use crate::agent::algorithm::Family;
use crate::settings::layers::{BUILT_IN, Layer, Preset, lay_over, users_layers};

const DEFAULTS: &str = include_str!("../../../../../models/settings/agents.toml");
const TUNED: &str = include_str!("../../../../../models/settings/agents-tuned.toml");
const PRESETS: [&str; 2] = ["tuned", "plain"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    family: Option<Vec<Family>>,
    algo: Option<Vec<Algorithm>>,
    policy: Option<PolicyKind>,
    obs: Option<ObservationKind>,
    /// It, or any task that extends it.
    task: Option<String>,
    /// Only these very tasks.
    name: Option<Vec<String>>,
    robot: Option<bool>,
}

/// What decides which entries apply.
#[derive(Clone, Copy)]
struct Run<'a> {
    algorithm: Algorithm,
    task: Option<&'a Task>,
    policy: PolicyKind,
    obs: ObservationKind,
}

impl<'a> Run<'a> {
    fn new(algorithm: Algorithm, task: Option<&'a Task>) -> Self {
        Self {
            algorithm,
            task,
            policy: PolicyKind::Plain,
            obs: task.map_or(ObservationKind::State, Task::observation_kind),
        }
    }

    fn matches(self, when: &When) -> bool {
        let task_is = |test: &dyn Fn(&Task) -> bool| self.task.is_some_and(test);
        when.family.as_ref().is_none_or(|families| families.contains(&self.algorithm.family()))
            && when.algo.as_ref().is_none_or(|algorithms| algorithms.contains(&self.algorithm))
            && when.policy.is_none_or(|policy| policy == self.policy)
            && when.obs.is_none_or(|obs| obs == self.obs)
            && when.task.as_ref().is_none_or(|name| task_is(&|task| task.is_or_extends(name)))
            && when.name.as_ref().is_none_or(|names| task_is(&|task| names.iter().any(|name| name == task.name())))
            && when.robot.is_none_or(|robot| robot == task_is(&|task| task.contract().robot.is_some()))
    }

    fn entries(self, preset: &str) -> Result<Vec<Layer>, InputError> {
        let Preset::<When> { entry: entries } = document::parse_toml(preset, BUILT_IN, FORMAT)?;
        let matching = entries.into_iter().filter(|entry| self.matches(&entry.when));
        Ok(matching.map(|entry| (entry.settings, BUILT_IN.to_owned())).collect())
    }

    /// The defaults, overlaid by `layers`. Also names those that the user gave.
    fn merged(self, layers: impl IntoIterator<Item = Layer>) -> Result<(AgentSettings, String), InputError> {
        let mut table = toml::Table::new();
        self.entries(DEFAULTS)?.into_iter().for_each(|(layer, _)| lay_over(&mut table, layer));
        let (mut values, mut origin) = (document::from_table::<Config>(table.clone(), BUILT_IN)?, BUILT_IN.to_owned());
        for (mut layer, name) in layers {
            if let Some(format) = layer.remove("format") {
                document::check_format(format.as_integer(), FORMAT, &name)?;
            }
            let layer = spelling::plain(layer, &name)?;
            if let Some(key) = layer.keys().find(|key| !table.contains_key(*key)) {
                let cause = format!("`{key}` is not a setting of {}", self.algorithm);
                return Err(InputError::new(name, cause, document::suggest(key, table.keys())));
            }
            lay_over(&mut table, layer);
            // Typed after each layer, so that a mistake is blamed on the layer that made it.
            values = document::from_table(table.clone(), &name)?;
            origin = if origin == BUILT_IN { name } else { format!("{origin}, {name}") };
        }
        Ok((AgentSettings { algorithm: self.algorithm, table, values }, origin))
    }

    fn settings(self, is_tuned: bool, users: Vec<Layer>) -> Result<AgentSettings, InputError> {
        let asked = self.merged(users.clone())?.0.values;
        let run = Self { policy: asked.policy, obs: asked.observation.kind.unwrap_or(self.obs), ..self };
        let tuned = if is_tuned { run.entries(TUNED)? } else { Vec::new() };
        let (settings, origin) = run.merged(tuned.into_iter().chain(users))?;
        settings.values.check(self.algorithm, &origin)?;
        Ok(settings)
    }
}

impl AgentSettings {
    /// The algorithm's defaults, overlaid by each `key=value` of `overrides`.
    pub fn new(algorithm: Algorithm, overrides: &[&str]) -> Result<Self, InputError> {
        let overrides: Vec<String> = overrides.iter().map(|&text| text.to_owned()).collect();
        Run::new(algorithm, None).settings(false, users_layers(None, &overrides)?)
    }

    /// The algorithm's defaults, overlaid by an RL Zoo file's entry for the environment `id`.
    pub fn from_zoo(algorithm: Algorithm, file: &Path, id: &str) -> Result<Self, InputError> {
        Run::new(algorithm, None).settings(false, vec![zoo::entry(file, id)?])
    }

    /// Whether a settings file is RL Zoo's YAML, going by its ending.
    pub fn is_zoo_file(file: &Path) -> bool {
        file.extension().is_some_and(|ending| ["yml", "yaml"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
    }

    /// The defaults, overlaid by a preset's entries for `task`, then by the file `config` and then by `overrides`.
    ///
    /// `config` is TOML or, by its ending, RL Zoo's YAML. The preset is `tuned` or `plain`, which adds nothing. The
    /// default is `tuned`, except under a Zoo file, whose entries were written against the plain defaults.
    pub fn for_task(
        algorithm: Algorithm,
        task: &Task,
        preset: Option<&str>,
        config: Option<&Path>,
        overrides: &[String],
    ) -> Result<Self, InputError> {
        if let Some(name) = preset.filter(|name| !PRESETS.contains(name)) {
            return Err(InputError::new(
                name,
                format!("is not a preset of {algorithm}"),
                document::suggest(name, PRESETS),
            ));
        }
        let of_zoo =
            config.filter(|file| Self::is_zoo_file(file)).map(|file| zoo::entry(file, task.name())).transpose()?;
        let is_tuned = preset.map_or(of_zoo.is_none(), |name| name == PRESETS[0]);
        let others = users_layers(config.filter(|_| of_zoo.is_none()), overrides)?;
        Run::new(algorithm, Some(task)).settings(is_tuned, of_zoo.into_iter().chain(others).collect())
    }

    /// As a checkpoint kept them.
    pub(crate) fn stored(algorithm: Algorithm, table: toml::Table, origin: String) -> Result<Self, InputError> {
        Run::new(algorithm, None).settings(false, vec![(table, origin)])
    }
}
