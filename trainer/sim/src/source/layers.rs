//! A task file on top of those that it extends, and the file, line and term that an error is about.

use std::ops::Range;

use saccade_support::{InputError, document};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::merge::Merged;
use super::{FORMAT, TaskSpec};
use crate::values::SpecError;

const MAX_LAYERS: usize = 16;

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
        for key in ["robot", "observation", "grasp"] {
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

    /// The name of each entry of a list.
    pub(crate) fn term_names(&self, list: &str) -> Vec<String> {
        let entries = self.merged().ok().and_then(|mut merged| merged.entries.remove(list));
        entries.into_iter().flatten().map(|entry| entry.name).collect()
    }

    pub(crate) fn spec(&self) -> Result<TaskSpec, InputError> {
        let merged = self.merged()?.into_table().map_err(|error| self.locate(error))?;
        document::from_table(merged, "").map_err(|error| {
            let problem = error.problem();
            self.locate((problem.trim_start_matches(": ").trim_start_matches("`.`: ").into(), error.remedy().into()))
        })
    }

    fn merged(&self) -> Result<Merged, InputError> {
        let mut merged = Merged::default();
        for (index, layer) in self.0.iter().enumerate().rev() {
            merged.overlay(layer.table.clone(), index).map_err(|error| locate(&self.0[index..], error))?;
        }
        Ok(merged)
    }

    /// Attributes an error to a key of the file that was added last.
    pub(super) fn locate_in_last(&self, key: &str, error: &InputError) -> InputError {
        locate(&self.0[self.0.len() - 1..], (format!("`{key}`: {}", error.problem()), error.remedy().to_owned()))
    }

    /// Names the file and the line. A cause that begins with a `dotted.path[2]` is looked for there.
    pub(crate) fn locate(&self, (cause, remedy): SpecError) -> InputError {
        let (cause, layer) = self.as_written(&cause).unwrap_or((cause, 0));
        locate(&self.0[layer..], (cause, remedy))
    }

    /// If `cause` is about an entry of a merged list: the cause with that entry's own path, and the file that has it.
    fn as_written(&self, cause: &str) -> Option<(String, usize)> {
        let (list, rest) = cause.strip_prefix('`')?.split_once('[')?;
        let ((index, rest), merged) = (rest.split_once(']')?, self.merged().ok()?);
        let entry = merged.entries.get(list)?.get(index.parse::<usize>().ok()?)?;
        Some((format!("`{}{rest}", entry.path), entry.layer))
    }
}

/// In the first of `layers` that has what the cause speaks of.
fn locate(layers: &[Layer], (cause, remedy): SpecError) -> InputError {
    let found = layers.iter().find_map(|layer| Some((layer, find(&layer.text, &cause)?)));
    let Some((Layer { origin, text, .. }, (span, cause))) = found else {
        return InputError::new(&layers[0].origin, cause, remedy);
    };
    let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
    InputError::new(format!("{origin}, line {line}"), cause, remedy)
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
