//! A task file on top of those that it extends, and the file, line and term that an error is about.

use std::ops::Range;

use saccade_support::{InputError, document};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{FORMAT, TaskSpec};
use crate::values::{SpecError, invalid};

const MAX_LAYERS: usize = 16;
/// Before a list's name, this adds to the list that is inherited.
const MORE: &str = "more_";
/// Tables that keep the inherited keys which they do not set.
const MERGED: [&str; 4] = ["robot", "points", "observation", "measures"];

type Node<'a> = Spanned<DeValue<'a>>;

/// The task's own file first.
#[derive(Default)]
pub(crate) struct Layers(pub(super) Vec<Layer>);

pub(super) struct Layer {
    origin: String,
    pub(super) text: String,
    table: toml::Table,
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

/// In the first of `layers` that has what the cause speaks of.
fn locate(layers: &[Layer], (cause, remedy): SpecError) -> InputError {
    let (cause, layers) = within_addition(layers, &cause).unwrap_or((cause, layers));
    let found = layers.iter().find_map(|layer| Some((layer, find(&layer.text, &cause)?)));
    let Some((Layer { origin, text, .. }, (span, cause))) = found else {
        return InputError::new(&layers[0].origin, cause, remedy);
    };
    let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
    InputError::new(format!("{origin}, line {line}"), cause, remedy)
}

/// If `cause` is about an entry that a `more_` list added: the cause with that entry's own path, and its file first.
fn within_addition<'a>(layers: &'a [Layer], cause: &str) -> Option<(String, &'a [Layer])> {
    let (list, rest) = cause.strip_prefix('`')?.split_once('[').filter(|(list, _)| !list.contains('`'))?;
    let (index, rest) = rest.split_once(']')?;
    let (table, key) = list.rsplit_once('.').map_or((None, list), |(table, key)| (Some(table), key));
    let len = |layer: &Layer, key: &str| {
        let holder = table.map_or(Some(&layer.table), |table| layer.table.get(table)?.as_table());
        Some(holder?.get(key)?.as_array()?.len())
    };
    let first = layers.iter().position(|layer| len(layer, key).is_some());
    let mut index =
        index.parse::<usize>().ok()?.checked_sub(first.and_then(|at| len(&layers[at], key)).unwrap_or(0))?;
    let more = format!("{MORE}{key}");
    for at in (0..first.map_or(layers.len(), |at| at + 1)).rev() {
        match index.checked_sub(len(&layers[at], &more).unwrap_or(0)) {
            Some(later) => index = later,
            None => return Some((format!("`{}{more}[{index}]{rest}", &list[..list.len() - key.len()]), &layers[at..])),
        }
    }
    None
}

/// The place in `text` that `cause` is about, and the cause reworded to name the term that is there.
fn find(text: &str, cause: &str) -> Option<(Range<usize>, String)> {
    let root = DeTable::parse(text).ok()?;
    let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
    let quoted = |words: &str| words.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let Some((path, rest)) = cause.strip_prefix('`').and_then(|cause| cause.split_once("`: ")) else {
        return Some((quoted(cause).iter().find_map(|word| mention(&root, word))?.0, cause.to_owned()));
    };

    let (mut node, mut term) = (&root, None);
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let index = step.parse::<usize>().ok().filter(|_| node.get_ref().is_array());
        node = index.map_or_else(|| node.get_ref().get(step), |index| node.get_ref().get(index))?;
        term = term_of(node).or(term);
    }
    let mentioned = quoted(rest).iter().find_map(|word| mention(node, word));
    let (span, inner_term) = mentioned.unwrap_or((node.span(), None));
    let list = path.split('[').next().unwrap_or(path);
    let subject = inner_term.or(term).map_or(format!("`{list}`"), |term| format!("the term `{term}` in `{list}`"));
    Some((span, format!("{subject}: {rest}")))
}

fn term_of<'a>(node: &'a Node) -> Option<&'a str> {
    node.get_ref().get("term")?.get_ref().as_str()
}

/// A key or a text within `node` that is `word`, with the innermost term around it.
fn mention<'a>(node: &'a Node, word: &str) -> Option<(Range<usize>, Option<&'a str>)> {
    let (span, term) = match node.get_ref() {
        DeValue::String(text) if text == word => (node.span(), None),
        DeValue::Array(items) => items.iter().find_map(|item| mention(item, word))?,
        DeValue::Table(table) => table.iter().find_map(|(key, value)| match key.get_ref().as_ref() {
            name if name == word => Some((key.span(), None)),
            _ => mention(value, word),
        })?,
        _ => return None,
    };
    Some((span, term.or(term_of(node))))
}
