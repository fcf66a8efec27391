//! Finds the file, the line and the term that an error is about.

use std::ops::Range;

use saccade_support::InputError;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::layers::{Layer, MORE};
use crate::values::SpecError;

type Node<'a> = Spanned<DeValue<'a>>;

/// In the first of `layers` that has what the cause speaks of.
pub(super) fn locate(layers: &[Layer], (cause, remedy): SpecError) -> InputError {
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
