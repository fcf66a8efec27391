//! A task file on top of those that it extends.

use saccade_support::{InputError, document};

use super::locate::locate;
use super::{FORMAT, TaskSpec};
use crate::values::{SpecError, invalid};

const MAX_LAYERS: usize = 16;
/// Before a list's name, this adds to the list that is inherited.
pub(super) const MORE: &str = "more_";
/// Tables that keep the inherited keys which they do not set.
const MERGED: [&str; 4] = ["robot", "points", "observation", "measures"];

/// The task's own file first.
#[derive(Default)]
pub(crate) struct Layers(Vec<Layer>);

pub(super) struct Layer {
    pub(super) origin: String,
    pub(super) text: String,
    pub(super) table: toml::Table,
}

impl Layers {
    /// Adds a file beneath the others, and says which it extends in turn.
    pub(super) fn push(&mut self, text: String, origin: String) -> Result<Option<String>, InputError> {
        if self.0.len() == MAX_LAYERS {
            let cause = format!("extends itself, or more than {MAX_LAYERS} files in a row");
            return Err(InputError::new(&self.0[0].origin, cause, "check each file's `extends`"));
        }
        // The keys that merging compares, apart from the user's names for points and measures.
        let mut table = document::lowercase_keys(document::parse_keeping_case(&text, &origin)?, &origin)?;
        for key in ["robot", "observation"] {
            if let Some(toml::Value::Table(inner)) = table.get_mut(key) {
                *inner = document::lowercase_keys(std::mem::take(inner), &origin)?;
            }
        }
        document::check_format(table.get("format").and_then(toml::Value::as_integer), FORMAT, &origin)?;
        let base = table.get("extends").and_then(toml::Value::as_str).map(str::to_owned);
        self.0.push(Layer { origin, text, table });
        Ok(base)
    }

    pub(super) fn into_texts(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|layer| layer.text)
    }

    /// Which file decides a top-level key.
    pub(super) fn holder(&self, key: &str) -> usize {
        self.0.iter().position(|layer| layer.table.contains_key(key)).unwrap_or(0)
    }

    /// The task's name, and then those of the tasks that it extends.
    pub(crate) fn names(&self) -> Vec<String> {
        self.0.iter().filter_map(|layer| layer.table.get("name")?.as_str().map(str::to_owned)).collect()
    }

    /// The `term` of each entry of a top-level list.
    pub(crate) fn term_names(&self, key: &str) -> Vec<String> {
        let merged = self.merged().unwrap_or_default();
        let entries = merged.get(key).and_then(toml::Value::as_array);
        let name =
            |entry: &toml::Value| Some(document::get_any_case(entry.as_table()?, "term")?.as_str()?.to_lowercase());
        entries.into_iter().flatten().filter_map(name).collect()
    }

    pub(crate) fn spec(&self) -> Result<TaskSpec, InputError> {
        let merged = self.merged()?;
        document::from_table(merged, "").map_err(|error| {
            let problem = error.problem();
            self.locate((problem.trim_start_matches(": ").trim_start_matches("`.`: ").into(), error.remedy().into()))
        })
    }

    fn merged(&self) -> Result<toml::Table, InputError> {
        let mut merged = toml::Table::new();
        for (index, layer) in self.0.iter().enumerate().rev() {
            overlay(&mut merged, layer.table.clone(), true).map_err(|error| locate(&self.0[index..], error))?;
        }
        Ok(merged)
    }

    /// Attributes an error to a key of the file that was added last.
    pub(super) fn locate_in_last(&self, key: &str, error: &InputError) -> InputError {
        locate(&self.0[self.0.len() - 1..], (format!("`{key}`: {}", error.problem()), error.remedy().to_owned()))
    }

    /// Names the file and the line. A cause that begins with a `dotted.path[2]` is looked for there.
    pub(crate) fn locate(&self, error: SpecError) -> InputError {
        locate(&self.0, error)
    }
}

/// A key replaces the one beneath it whole, unless it is one of [`MERGED`] or starts with [`MORE`].
fn overlay(base: &mut toml::Table, own: toml::Table, is_top: bool) -> Result<(), SpecError> {
    let (additions, replacements): (Vec<_>, Vec<_>) = own.into_iter().partition(|(key, _)| key.starts_with(MORE));
    for (key, value) in replacements {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(own)) if is_top && MERGED.contains(&key.as_str()) => {
                overlay(base, own, false)?;
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
    for (key, value) in additions {
        match (base.entry(&key[MORE.len()..]).or_insert(toml::Value::Array(Vec::new())), value) {
            (toml::Value::Array(list), toml::Value::Array(more)) => list.extend(more),
            _ => return invalid(format!("`{key}` can only add a list to a list"), format!("leave out `{MORE}`")),
        }
    }
    Ok(())
}
