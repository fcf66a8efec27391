//! Search spaces: which settings a study varies, and over what.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;
use saccade_learn::Algorithm;
use saccade_support::{InputError, document, files};
use serde::Deserialize;
use serde_json::{Value, json};

const FORMAT: u32 = 1;
const BUILT_IN: &str = include_str!("../../../../models/settings/search-spaces.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SpaceFile {
    #[serde(rename = "format")]
    _format: u32,
    entry: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Empty for any.
    #[serde(default)]
    algo: Vec<String>,
    settings: BTreeMap<String, Dimension>,
}

/// Exactly one of the first four is given.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Dimension {
    range: Option<[f64; 2]>,
    whole: Option<[u32; 2]>,
    choices: Vec<toml::Value>,
    same_as: Option<String>,
    log: bool,
    /// The setting is 1 minus the sampled value, which suits a discount factor.
    one_minus: bool,
}

impl Dimension {
    fn bounds(&self) -> Option<[f64; 2]> {
        self.range.or(self.whole.map(|bounds| bounds.map(f64::from)))
    }

    /// The name of Optuna's parameter.
    fn name(&self, key: &str) -> String {
        if self.one_minus { format!("one_minus_{key}") } else { key.to_owned() }
    }

    /// Optuna stores only plain values, so a list or a table goes as its TOML.
    fn plain_choices(&self) -> Vec<Value> {
        let plain = |choice: &toml::Value| {
            if choice.is_array() || choice.is_table() { json!(choice.to_string()) } else { json!(choice) }
        };
        self.choices.iter().map(plain).collect()
    }

    fn setting(&self, key: &str, sampled: &Value) -> String {
        match (sampled, sampled.as_f64().filter(|_| self.one_minus)) {
            (_, Some(number)) => format!("{key}={}", json!(1.0 - number)),
            (Value::String(text), _) => format!("{key}={text}"),
            _ => format!("{key}={sampled}"),
        }
    }

    fn error(&self, all: &BTreeMap<String, Self>) -> Option<(&'static str, &'static str)> {
        let forms = [self.range.is_some(), self.whole.is_some(), !self.choices.is_empty(), self.same_as.is_some()];
        let is_dangling = |other: &String| all.get(other).is_none_or(|other| other.same_as.is_some());
        match self.bounds() {
            _ if forms.into_iter().filter(|&given| given).count() != 1 => {
                Some(("does not have exactly one form", "give it `range`, `whole`, `choices` or `same_as`"))
            }
            Some([low, high]) if low > high => Some(("has its ends the wrong way round", "put the lower one first")),
            Some([low, _]) if self.log && low <= 0.0 => Some(("is logarithmic and reaches 0", "start it above 0")),
            _ if self.same_as.as_ref().is_some_and(is_dangling) => {
                Some(("follows a setting that is not searched", "name one that has a range or choices"))
            }
            _ => None,
        }
    }
}

pub(super) struct Space {
    dimensions: BTreeMap<String, Dimension>,
    origin: String,
}

impl Space {
    /// From `file` or the built-in one. A setting that `is_fixed` is left out, with those that follow it.
    pub(super) fn load(
        file: Option<&Path>,
        algorithm: Algorithm,
        is_fixed: impl Fn(&str) -> bool,
    ) -> Result<Self, InputError> {
        let origin = file.map_or_else(|| "the built-in search space".to_owned(), |file| file.display().to_string());
        let text = file.map_or_else(|| Ok(BUILT_IN.to_owned()), files::read_text)?;
        let mut dimensions = BTreeMap::new();
        for Entry { algo, settings } in document::parse_toml::<SpaceFile>(&text, &origin, FORMAT)?.entry {
            let parse = |name: &String| {
                name.parse().map_err(|remedy| InputError::new(&origin, format!("`{name}` is not an algorithm"), remedy))
            };
            let algorithms: Vec<Algorithm> = algo.iter().map(parse).collect::<Result<_, _>>()?;
            if algorithms.is_empty() || algorithms.contains(&algorithm) {
                dimensions.extend(settings.into_iter().map(|(key, dimension)| (key.to_lowercase(), dimension)));
            }
        }
        let invalid = dimensions.iter().find_map(|(key, dimension)| Some((key, dimension.error(&dimensions)?)));
        if let Some((key, (cause, remedy))) = invalid {
            return Err(InputError::new(origin, format!("`{key}` {cause}"), remedy));
        }
        dimensions.retain(|key, dimension| !is_fixed(key) && !dimension.same_as.as_deref().is_some_and(&is_fixed));
        if dimensions.is_empty() {
            let cause = format!("leaves nothing to search for {algorithm}");
            return Err(InputError::new(origin, cause, "add an [[entry]] for it"));
        }
        Ok(Self { dimensions, origin })
    }

    /// Has `check` try each bound and each choice of every setting, so that a mistake costs no trial.
    pub(super) fn validate(&self, check: impl Fn(String) -> Result<(), InputError>) -> anyhow::Result<()> {
        for (key, own) in &self.dimensions {
            let source = self.source_of(key, own).1;
            let floats = source.range.iter().flatten().map(|bound| json!(bound));
            let integers = source.whole.iter().flatten().map(|bound| json!(bound));
            for value in floats.chain(integers).chain(source.plain_choices()) {
                check(source.setting(key, &value)).with_context(|| self.origin.clone())?;
            }
        }
        Ok(())
    }

    /// As the bridge's `Dimension`s.
    pub(super) fn for_optuna(&self) -> Vec<Value> {
        let describe = |(key, dimension): (&String, &Dimension)| {
            let [low, high] = dimension.bounds().unwrap_or_default();
            let (name, choices, whole) = (dimension.name(key), dimension.plain_choices(), dimension.whole.is_some());
            json!({ "name": name, "choices": choices, "low": low, "high": high, "log": dimension.log, "whole": whole })
        };
        self.dimensions.iter().filter(|(_, dimension)| dimension.same_as.is_none()).map(describe).collect()
    }

    /// Each `key=value` for the sampled parameters.
    pub(super) fn settings(&self, sampled: &Value) -> Vec<String> {
        let setting = |(key, own): (&String, &Dimension)| {
            let (source_key, source) = self.source_of(key, own);
            source.setting(key, &sampled[source.name(source_key)])
        };
        self.dimensions.iter().map(setting).collect()
    }

    /// The dimension that decides a setting's value, and its key.
    fn source_of<'a>(&'a self, key: &'a str, own: &'a Dimension) -> (&'a str, &'a Dimension) {
        own.same_as.as_ref().map_or((key, own), |other| (other, &self.dimensions[other]))
    }
}

#[cfg(test)]
mod tests {
    use saccade_learn::AgentSettings;
    use saccade_sim::Task;

    use super::*;

    fn space_of(settings: &str) -> Result<Space, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("format = 1\n[[entry]]\n[entry.settings]\n{settings}")).unwrap();
        Space::load(Some(file.path()), Algorithm::Sdpg, |key| key == "fixed")
    }

    #[test]
    fn every_algorithm_accepts_all_of_its_built_in_space() {
        let task = Task::load("hopper").unwrap();
        for algorithm in Algorithm::all() {
            let space = Space::load(None, algorithm, |_| false).unwrap();
            assert!(space.for_optuna().len() >= 5, "{algorithm}");
            let check = |setting| {
                let data = (algorithm.to_string() == "rlpd").then(|| "dataset=some.npz".to_owned());
                let overrides = Vec::from_iter(data.into_iter().chain([setting]));
                AgentSettings::for_task(algorithm, &task, None, None, &overrides).map(drop)
            };
            space.validate(check).unwrap();
        }
    }

    #[test]
    fn a_format_1_space_turns_drawn_values_into_settings() {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/space-1.toml");
        let space = Space::load(Some(&file), "sac".parse().unwrap(), |key| key == "tau").unwrap();
        let names: Vec<_> = space.for_optuna().iter().map(|dimension| dimension["name"].clone()).collect();
        assert_eq!(names, ["one_minus_gamma", "net_arch", "train_freq"]);
        let sampled = json!({ "one_minus_gamma": 0.25, "net_arch": "[8, 8]", "train_freq": 3 });
        assert_eq!(space.settings(&sampled), ["gamma=0.75", "gradient_steps=3", "net_arch=[8, 8]", "train_freq=3"]);
    }

    #[test]
    fn mistakes_name_the_setting() {
        for (settings, cause) in [
            ("a = { range = [2, 1] }", "`a` has its ends"),
            ("a = { whole = [0, 4], log = true }", "`a` is logarithmic"),
            ("a = { range = [0, 1], choices = [1] }", "`a` does not have"),
            ("a = { same_as = 'a' }", "`a` follows"),
            ("a = { rnage = [0, 1] }", "range"),
            ("fixed = { range = [0, 1] }", "nothing to search"),
        ] {
            let message = space_of(settings).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
