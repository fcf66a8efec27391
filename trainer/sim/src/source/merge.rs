//! How a task file changes those that it extends: whole keys, additions to lists, terms by name, and parameters.

use std::collections::BTreeMap;

use saccade_support::document::{get_any_case, suggest};
use toml::{Table, Value};

use crate::values::{SpecError, invalid};

/// Before a list's name, this adds to the list that is inherited.
const MORE: &str = "more_";
/// Tables that keep the inherited keys which they do not set.
const MERGED: [&str; 6] = ["robot", "points", "observation", "measures", "parameters", "grasp"];
/// Lists whose entries may have a `name` only to be referred to by.
const TERM_LISTS: [&str; 10] = [
    "reward",
    "success",
    "terminate",
    "place",
    "dynamics",
    "looks",
    "terrain",
    "observation.sensed",
    "observation.privileged",
    "observation.estimate",
];
/// Other lists whose entries can be changed by name.
const NAMED_LISTS: [&str; 4] = ["stages", "commands", "observation.policy", "observation.cameras"];
/// As TOML. A file could otherwise multiply its size by thousands.
const MAX_PARAMETER_BYTES: usize = 1024;

/// An entry of a list, and where it was last written or changed.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) layer: usize,
    /// Its dotted path in that file.
    pub(super) path: String,
}

#[derive(Default)]
pub(super) struct Merged {
    table: Table,
    /// By each list's dotted path.
    pub(super) entries: BTreeMap<String, Vec<Entry>>,
}

impl Merged {
    /// Puts a file on top of those so far.
    pub(super) fn overlay(&mut self, own: Table, layer: usize) -> Result<(), SpecError> {
        overlay(&mut self.table, own, "", layer, &mut self.entries)
    }

    /// With no names or parameters left in it.
    pub(super) fn into_table(mut self) -> Result<Table, SpecError> {
        let parameters = match self.table.remove("parameters") {
            Some(Value::Table(parameters)) => parameters,
            Some(_) => return invalid("`parameters`: it is not a table", "write it as [parameters]"),
            None => Table::new(),
        };
        if let Some((name, _)) = parameters.iter().find(|(_, value)| value.to_string().len() > MAX_PARAMETER_BYTES) {
            return invalid(format!("`parameters.{name}`: it is over {MAX_PARAMETER_BYTES} bytes long"), "split it");
        }
        if !parameters.is_empty() {
            self.table.iter_mut().try_for_each(|(_, value)| substitute(value, &parameters))?;
        }
        for path in TERM_LISTS {
            let list = match path.split_once('.') {
                Some((table, key)) => self.table.get_mut(table).and_then(|table| table.get_mut(key)),
                None => self.table.get_mut(path),
            };
            for term in list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_table_mut) {
                term.retain(|key, _| !key.eq_ignore_ascii_case("name"));
            }
        }
        Ok(self.table)
    }
}

/// `prefix` is empty at the top, and otherwise the table's name and a dot.
fn overlay(
    base: &mut Table,
    own: Table,
    prefix: &str,
    layer: usize,
    entries: &mut BTreeMap<String, Vec<Entry>>,
) -> Result<(), SpecError> {
    let listed = |list: &[Value], path: &str| {
        let entry = |(index, value)| Entry { name: name_of(value), layer, path: format!("{path}[{index}]") };
        Vec::from_iter(list.iter().enumerate().map(entry))
    };
    let (additions, replacements): (Vec<_>, Vec<_>) = own.into_iter().partition(|(key, _)| key.starts_with(MORE));
    for (key, value) in replacements {
        let path = format!("{prefix}{key}");
        let is_named = TERM_LISTS.contains(&path.as_str()) || NAMED_LISTS.contains(&path.as_str());
        match value {
            // An inherited boolean is set and not removed, because its default may be true.
            Value::Boolean(false) if base.get(&key).is_some_and(|inherited| !inherited.is_bool()) => {
                base.remove(&key);
                entries.remove(&path);
            }
            Value::Table(own) if MERGED.contains(&path.as_str()) => {
                let mut inherited =
                    if let Some(Value::Table(table)) = base.remove(&key) { table } else { Table::new() };
                overlay(&mut inherited, own, &format!("{key}."), layer, entries)?;
                base.insert(key, inherited.into());
            }
            Value::Table(changes) if is_named => {
                let mut list = if let Some(Value::Array(list)) = base.remove(&key) { list } else { Vec::new() };
                let entries = entries.entry(path.clone()).or_default();
                for (name, change) in changes {
                    let entry = Entry { path: format!("{path}.{name}"), name, layer };
                    let at = |(cause, remedy)| (format!("`{}`: {cause}", entry.path), remedy);
                    let changed = change_entry(&mut list, entries, &entry.name, change).map_err(at)?;
                    changed.into_iter().zip([entry]).for_each(|(index, entry)| entries.insert(index, entry));
                }
                base.insert(key, list.into());
            }
            value => {
                entries.insert(path.clone(), listed(value.as_array().map_or(&[], Vec::as_slice), &path));
                base.insert(key, value);
            }
        }
    }
    for (key, value) in additions {
        let list = &key[MORE.len()..];
        let (Value::Array(inherited), Value::Array(more)) = (base.entry(list).or_insert(Value::Array(vec![])), value)
        else {
            return invalid(format!("`{key}` can only add a list to a list"), format!("leave out `{MORE}`"));
        };
        entries.entry(format!("{prefix}{list}")).or_default().extend(listed(&more, &format!("{prefix}{key}")));
        inherited.extend(more);
    }
    Ok(())
}

/// Takes the entry out of `entries`, and gives its index in `list` unless it is removed from that too.
fn change_entry(
    list: &mut Vec<Value>,
    entries: &mut Vec<Entry>,
    name: &str,
    change: Value,
) -> Result<Option<usize>, SpecError> {
    let found = Vec::from_iter((0..entries.len()).filter(|&index| entries[index].name.eq_ignore_ascii_case(name)));
    let is_whole = change.as_table().is_some_and(|term| get_any_case(term, "term").is_some());
    let index = match found[..] {
        [index] => index,
        [] if is_whole => {
            list.push(change);
            return Ok(Some(list.len() - 1));
        }
        [] => {
            let known = suggest(name, entries.iter().map(|entry| &entry.name));
            return invalid("nothing inherited has that name", format!("give a new one its `term`; or else {known}"));
        }
        _ => return invalid("several inherited terms have that name", "give each its own `name`, or replace the list"),
    };
    entries.remove(index);
    match (&mut list[index], change) {
        (_, Value::Boolean(false)) => {
            list.remove(index);
            return Ok(None);
        }
        (inherited, change) if is_whole => *inherited = change,
        (Value::Table(inherited), Value::Table(keys)) => {
            for (key, value) in keys {
                inherited.retain(|other, _| !other.eq_ignore_ascii_case(&key));
                inherited.extend((value != Value::Boolean(false)).then_some((key, value)));
            }
        }
        _ => return invalid("it cannot be changed in this way", "give keys to change, a whole term, or `false`"),
    }
    Ok(Some(index))
}

/// Its `name`, or else what it is or is about.
fn name_of(entry: &Value) -> String {
    let text = |key: &str| get_any_case(entry.as_table()?, key)?.as_str();
    let other = || text("body").or(text("camera")).or(entry.as_str().and_then(|text| text.strip_prefix('$')));
    let name = text("name").map(str::to_owned).or(text("term").map(str::to_lowercase));
    name.unwrap_or_else(|| other().unwrap_or_default().to_owned())
}

fn substitute(value: &mut Value, parameters: &Table) -> Result<(), SpecError> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| substitute(item, parameters)),
        Value::Table(table) => table.iter_mut().try_for_each(|(_, item)| substitute(item, parameters)),
        Value::String(text) if text.starts_with('$') && !text.contains([' ', '.', '/']) => {
            let missing = || (format!("there is no parameter `{text}`"), suggest(&text[1..], parameters.keys()));
            *value = parameters.get(&text[1..]).ok_or_else(missing)?.clone();
            Ok(())
        }
        _ => Ok(()),
    }
}
