//! Picks one environment's entry from an RL Zoo YAML file.

use std::path::Path;

use saccade_support::{InputError, document, files};
use serde_json::Value as Yaml;

use super::layers::Layer;
use crate::algorithm::{Algorithm, Family};

/// Arguments of Stable-Baselines3's algorithms that `train` takes as flags, or that do not change what is learned.
const IGNORED: [&str; 4] = ["device", "verbose", "tensorboard_log", "stats_window_size"];

/// As in the Zoo, `default` serves an id that has no entry, and is never merged into one.
pub(super) fn entry(algorithm: Algorithm, file: &Path, id: &str) -> Result<Layer, InputError> {
    let refuse = |cause: String, remedy: &str| InputError::new(file.display(), cause, remedy);
    if matches!(algorithm, Algorithm::Sdpg | Algorithm::Distillation) {
        let remedy = "name the algorithm that it is for with --algo, or give a TOML file";
        return Err(refuse(format!("is an RL Zoo file, and the algorithm is {algorithm}"), remedy));
    }
    let tree: serde_json::Value =
        document::parse_yaml(&files::read_text(file)?).map_err(|cause| refuse(cause, "correct it there"))?;
    let Some(toml::Value::Table(entries)) = to_toml(saved_run(&tree, id).unwrap_or(tree)) else {
        let remedy = "give a file such as the Zoo's hyperparams/ppo.yml";
        return Err(refuse("does not map environments to settings".to_owned(), remedy));
    };
    let named = |wanted: &str| entries.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
    let Some((name, entry)) = named(id).or(named("default")) else {
        let remedy = document::suggest(id, entries.keys());
        return Err(refuse(format!("has no entry for `{id}`, and no `default`"), &remedy));
    };
    let no_settings = || refuse(format!("its entry `{name}` holds no settings"), "indent them beneath it");
    // In Stable-Baselines3, PPO's `target_kl` stops the updates early. Ours is SBX's, which adapts the rate.
    let is_stop_kl = |key: &str| algorithm.family() == Family::Ppo && key.trim().eq_ignore_ascii_case("target_kl");
    let entry = entry.as_table().ok_or_else(no_settings)?.clone().into_iter();
    let entry = entry.filter(|(key, _)| !IGNORED.iter().any(|ignored| key.trim().eq_ignore_ascii_case(ignored)));
    let entry = entry.map(|(key, value)| (if is_stop_kl(&key) { "stop_kl".to_owned() } else { key }, value));
    Ok((entry.collect(), format!("{}, entry {name}", file.display())))
}

/// A run's `config.yml`, as a file whose only entry is for `id`. PyYAML writes its `OrderedDict` as a call with one
/// argument, a list of pairs. The tag that names the call is never looked at.
fn saved_run(tree: &Yaml, id: &str) -> Option<Yaml> {
    let pair = |pair: &Yaml| match pair.as_array()?.as_slice() {
        [Yaml::String(key), value] => Some((key.clone(), value.clone())),
        _ => None,
    };
    let [Yaml::Array(pairs)] = tree.as_array()?.as_slice() else { return None };
    let settings: serde_json::Map<_, _> = pairs.iter().map(pair).collect::<Option<_>>()?;
    Some(serde_json::json!({ id: settings }))
}

/// None for null, so that a key which is null keeps its default.
pub(super) fn to_toml(yaml: Yaml) -> Option<toml::Value> {
    Some(match yaml {
        Yaml::Null => return None,
        Yaml::Bool(truth) => truth.into(),
        Yaml::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Yaml::String(text) => text.into(),
        Yaml::Array(items) => toml::Value::Array(items.into_iter().filter_map(to_toml).collect()),
        Yaml::Object(pairs) => {
            let pair = |(key, value): (String, Yaml)| Some((key, to_toml(value)?));
            toml::Value::Table(pairs.into_iter().filter_map(pair).collect())
        }
    })
}
