//! Picks one environment's entry from an RL Zoo YAML file.

use std::path::Path;

use saccade_contract::{InputError, document, files};
use yaml_serde::Value as Yaml;

use crate::settings::layers::Layer;

/// The Zoo's largest file is a fiftieth of this.
const MAX_BYTES: usize = 1 << 20;
/// The YAML parser's time grows with the square of the depth.
const MAX_DEPTH: i32 = 32;

/// As in the Zoo, `default` serves an id that has no entry, and is never merged into one.
pub(super) fn entry(file: &Path, id: &str) -> Result<Layer, InputError> {
    let refuse = |cause: String, remedy: &str| InputError::new(file.display(), cause, remedy);
    let text = files::read_text(file)?;
    let depths = text.bytes().scan(0, |depth, byte| {
        *depth = (*depth + i32::from(b"[{".contains(&byte)) - i32::from(b"]}".contains(&byte))).max(0);
        Some(*depth)
    });
    if text.len() > MAX_BYTES || depths.max() > Some(MAX_DEPTH) {
        return Err(refuse(
            format!("is over 1 MiB, or nested more than {MAX_DEPTH} deep"),
            "check that this is the file you meant",
        ));
    }
    let invalid = |error: yaml_serde::Error| refuse(format!("is not valid YAML: {error}"), "correct it there");
    let mut tree: Yaml = yaml_serde::from_str(&text).map_err(invalid)?;
    tree.apply_merge().map_err(invalid)?;
    let Some(toml::Value::Table(entries)) = to_toml(tree) else {
        return Err(refuse(
            "does not map environments to settings".to_owned(),
            "give a file such as the Zoo's hyperparams/ppo.yml",
        ));
    };
    let named = |wanted: &str| entries.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
    match named(id).or(named("default")) {
        Some((name, toml::Value::Table(entry))) => Ok((entry.clone(), format!("{}, entry {name}", file.display()))),
        Some((name, _)) => Err(refuse(format!("its entry `{name}` holds no settings"), "indent them beneath it")),
        None => {
            Err(refuse(format!("has no entry for `{id}`, and no `default`"), &document::suggest(id, entries.keys())))
        }
    }
}

/// None for null, so that a key which is null keeps its default.
fn to_toml(yaml: Yaml) -> Option<toml::Value> {
    Some(match yaml {
        Yaml::Null => return None,
        Yaml::Bool(truth) => truth.into(),
        Yaml::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Yaml::String(text) => text.into(),
        Yaml::Sequence(items) => toml::Value::Array(items.into_iter().filter_map(to_toml).collect()),
        Yaml::Mapping(pairs) => {
            let pair = |(key, value): (Yaml, Yaml)| Some((key.as_str()?.to_owned(), to_toml(value)?));
            toml::Value::Table(pairs.into_iter().filter_map(pair).collect())
        }
        Yaml::Tagged(tagged) => to_toml(tagged.value)?,
    })
}
