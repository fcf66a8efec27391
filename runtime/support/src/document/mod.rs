//! Typed, versioned TOML and JSON documents, and YAML, with errors that name the place and suggest the nearest key.

mod case;

use std::fmt::Display;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use self::case::AnyCase;
pub use self::case::any_case;
use crate::InputError;

/// Real files are a few kilobytes. Parsed, a byte of nested keys can take up a kilobyte.
const MAX_TOML_BYTES: usize = 256 << 10;
/// RL Zoo's largest file is a fiftieth of this, and a calibration that lists every corner a tenth.
const MAX_YAML_BYTES: usize = 1 << 20;
const MAX_YAML_DEPTH: usize = 32;
const MAX_YAML_VALUES: usize = 250_000;
/// No saccade file has a use for a larger number, and the product of two of these still fits an `f32`.
const MAX_MAGNITUDE: f64 = 1e15;
const CORRECT_IT: &str = "correct it; text goes in straight quotes, and numbers go without and take a decimal point";
const SPELL_ALIKE: &str = "spell it alike throughout";

type KeyCase = fn(&str) -> String;

/// Parses YAML of at most 1 MiB and 32 levels, with its merge keys applied. Gives the cause of a refusal.
pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.len() > MAX_YAML_BYTES {
        return Err(format!("is over the limit of {} MiB", MAX_YAML_BYTES >> 20));
    }
    let options = serde_saphyr::options! {
        // Its other limits keep aliases from multiplying a small file. One anchor may well serve every entry.
        budget: serde_saphyr::budget! {
            max_depth: MAX_YAML_DEPTH,
            max_nodes: MAX_YAML_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        // As in PyYAML.
        duplicate_keys: serde_saphyr::options::DuplicateKeyPolicy::LastWins,
        // Or else `y` and `no` would not be text.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match error.to_string() {
        // Its scanner, its reader and its aliases each report a limit as another kind of error.
        cause if cause.contains("budget breached") || cause.contains("limit exceeded") => {
            format!("is nested more than {MAX_YAML_DEPTH} deep, or comes to over {MAX_YAML_VALUES} values")
        }
        cause => format!("is not valid YAML: {cause}"),
    })
}

/// Parses a TOML document whose `format` key must be between 1 and `newest`.
///
/// Keys and enums match in any letter case. Otherwise it is read as [`parse_keeping_case`] reads it.
pub fn parse_toml<T: DeserializeOwned>(text: &str, origin: impl Display, newest: u32) -> Result<T, InputError> {
    let table = lowercase_keys(parse_keeping_case(text, &origin)?, &origin)?;
    check_format(table.get("format").and_then(Value::as_integer), newest, &origin)?;
    serde_path_to_error::deserialize(AnyCase::new(table.into())).map_err(|error| {
        let (cause, remedy) = explain(error.inner().message());
        let subject = offset_of(error.path(), text).map_or_else(|| origin.to_string(), |at| line_at(at, text, &origin));
        InputError::new(subject, cause, remedy)
    })
}

/// Parses TOML in which no key is a user's own name, such as a layer of settings. Every key comes back in lower case.
pub fn parse_table(text: &str, origin: impl Display) -> Result<Table, InputError> {
    normalise(parse_raw(text, &origin)?, "", str::to_lowercase, &origin)
}

/// Parses TOML of at most 256 KiB, with no type in mind. Refuses `nan`, `inf` and anything beyond ±1e15.
///
/// Keys and strings are trimmed, and whole numbers come back as integers, which serve as either type.
pub fn parse_keeping_case(text: &str, origin: impl Display) -> Result<Table, InputError> {
    normalise(parse_raw(text, &origin)?, "", str::to_owned, &origin)
}

/// Puts the table's own keys in lower case, and none beneath them.
pub fn lowercase_keys(table: Table, origin: impl Display) -> Result<Table, InputError> {
    let mut lowercase = Table::new();
    for (key, value) in table {
        if lowercase.insert(key.to_lowercase(), value).is_some() {
            return Err(InputError::new(origin, spelled_twice(&key.to_lowercase()), SPELL_ALIKE));
        }
    }
    Ok(lowercase)
}

/// The value of a key, however the table spells it.
pub fn get_any_case<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    table.iter().find_map(|(typed, value)| typed.eq_ignore_ascii_case(key).then_some(value))
}

/// Gives a merged table its type, as [`parse_toml`] does. It has no lines left, so errors name the dotted key.
pub fn from_table<T: DeserializeOwned>(table: Table, origin: impl Display) -> Result<T, InputError> {
    serde_path_to_error::deserialize(AnyCase::new(table.into())).map_err(|error| {
        let (cause, remedy) = explain(error.inner().message());
        InputError::new(origin, format!("`{}`: {cause}", error.path()), remedy)
    })
}

/// Parses a JSON object that saccade wrote, whose `format` key must be between 1 and `newest`.
pub fn parse_json<T: DeserializeOwned>(text: &str, origin: impl Display, newest: u32) -> Result<T, InputError> {
    let remedy = "copy it again from where it was made";
    let damaged = |error: serde_json::Error| InputError::new(&origin, format!("is damaged: {error}"), remedy);
    let value: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    check_format(value.get("format").and_then(serde_json::Value::as_i64), newest, &origin)?;
    serde_json::from_value(value).map_err(damaged)
}

/// The remedy for a name that is not among `known`.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|known| known.as_ref().to_owned()).collect();
    let likeness = |known: &String| strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.7 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "remove it".to_owned(),
    }
}

/// Refuses a format version that is missing, or newer than `newest`.
pub fn check_format(found: Option<i64>, newest: u32, origin: &impl Display) -> Result<(), InputError> {
    let Some(format @ 1..) = found else {
        let remedy = format!("check that this is the file you meant; if so, start it with `format = {newest}`");
        return Err(InputError::new(origin, "does not state its format version as a number", remedy));
    };
    if format > i64::from(newest) {
        let cause = format!("has format {format}, from a newer saccade; this one reads up to format {newest}");
        return Err(InputError::new(origin, cause, "update saccade"));
    }
    Ok(())
}

fn parse_raw(text: &str, origin: &impl Display) -> Result<Table, InputError> {
    if text.len() > MAX_TOML_BYTES {
        let cause = format!("is {} KiB, and the limit is {}", text.len() >> 10, MAX_TOML_BYTES >> 10);
        return Err(InputError::new(origin, cause, "check that this is the file you meant"));
    }
    let invalid = |error: toml::de::Error| {
        let subject = error.span().map_or_else(|| origin.to_string(), |span| line_at(span.start, text, origin));
        InputError::new(subject, error.message(), CORRECT_IT)
    };
    let root = DeTable::parse(text).map_err(invalid)?;
    if let Some(at) = root.get_ref().values().find_map(|value| decimal_commas(value.get_ref(), text)) {
        let remedy = "write decimal points, or else a space after every comma";
        return Err(InputError::new(line_at(at, text, origin), "this list seems to have decimal commas", remedy));
    }
    Table::deserialize(root.into_deserializer()).map_err(invalid)
}

/// `prefix` is the table's dotted path, with a dot after each key.
fn normalise(table: Table, prefix: &str, case: KeyCase, origin: &dyn Display) -> Result<Table, InputError> {
    let mut normal = Table::new();
    for (key, mut value) in table {
        let key = case(key.trim());
        let path = format!("{prefix}{key}");
        normalise_value(&mut value, &path, case, origin)?;
        if normal.insert(key, value).is_some() {
            return Err(InputError::new(origin, spelled_twice(&path), SPELL_ALIKE));
        }
    }
    Ok(normal)
}

fn normalise_value(value: &mut Value, path: &str, case: KeyCase, origin: &dyn Display) -> Result<(), InputError> {
    match value {
        Value::Float(number) if !(-MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(number) => {
            let cause = format!("`{path}` is not a finite number within ±1e15");
            return Err(InputError::new(origin, cause, "give it one"));
        }
        Value::Float(number) if number.fract() == 0.0 => *value = Value::Integer(*number as i64),
        Value::String(text) => *text = text.trim().to_owned(),
        Value::Array(items) => items.iter_mut().try_for_each(|item| normalise_value(item, path, case, origin))?,
        Value::Table(table) => *table = normalise(std::mem::take(table), &format!("{path}."), case, origin)?,
        _ => {}
    }
    Ok(())
}

fn spelled_twice(key: &str) -> String {
    format!("`{key}` is spelled in two ways")
}

/// Where a list such as `[-0,15, 0,2]` starts. It is valid TOML, of four numbers, so only its spacing gives it away.
fn decimal_commas(value: &DeValue, text: &str) -> Option<usize> {
    match value {
        DeValue::Table(table) => table.values().find_map(|value| decimal_commas(value.get_ref(), text)),
        DeValue::Array(items) if items.iter().all(|item| item.get_ref().is_integer()) => {
            let is_tight = |at: usize| &text[items[at - 1].span().end..items[at].span().start] == ",";
            let tight = (1..items.len()).filter(|&at| is_tight(at)).count();
            let has_minus_zero = items.iter().any(|item| &text[item.span()] == "-0");
            (tight > 0 && (tight < items.len() - 1 || has_minus_zero)).then(|| items[0].span().start)
        }
        DeValue::Array(items) => items.iter().find_map(|item| decimal_commas(item.get_ref(), text)),
        _ => None,
    }
}

/// Where in `text` the deepest value on `path` starts. None for the document as a whole.
fn offset_of(path: &serde_path_to_error::Path, text: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let nodes = path.iter().scan(&root, |node, segment| {
        let child = match segment {
            Segment::Seq { index } => node.get(*index)?,
            Segment::Map { key } | Segment::Enum { variant: key } => {
                node.as_table()?.iter().find(|(typed, _)| typed.get_ref().trim().eq_ignore_ascii_case(key))?.1
            }
            Segment::Unknown => return None,
        };
        *node = child.get_ref();
        Some(child.span().start)
    });
    nodes.last()
}

/// Names and quotes the line that holds the byte `at`.
fn line_at(at: usize, text: &str, origin: &impl Display) -> String {
    let line = text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    let excerpt: String = text.lines().nth(line).unwrap_or_default().trim().chars().take(80).collect();
    format!("{origin}, line {} ({excerpt})", line + 1)
}

/// Splits serde's "unknown field `a`, expected one of `b`, `c`" into a cause and a suggestion.
fn explain(message: &str) -> (String, String) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let is = |kind: &str| message.starts_with(kind);
    match quoted.next() {
        Some(name) if is("unknown field") => (format!("unknown key `{name}`"), suggest(name, quoted)),
        Some(name) if is("unknown variant") => (format!("unknown name `{name}`"), suggest(name, quoted)),
        Some(name) if is("missing field") => (format!("`{name}` is missing"), "add it".to_owned()),
        Some(name) if is("duplicate field") => (spelled_twice(name), SPELL_ALIKE.to_owned()),
        _ => (message.to_owned(), CORRECT_IT.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        format: u32,
        learning_rate: f64,
    }

    fn error_of(text: &str) -> String {
        parse_toml::<Sample>(text, "sample.toml", 1).unwrap_err().to_string()
    }

    #[test]
    fn a_whole_number_serves_as_a_float() {
        let sample = parse_toml("format = 1\nlearning_rate = 2", "sample.toml", 1);
        assert_eq!(sample, Ok(Sample { format: 1, learning_rate: 2.0 }));
    }

    #[test]
    fn a_mistyped_key_names_the_line_and_the_nearest_key() {
        let problem = "sample.toml, line 2 (lerning_rate = 2): unknown key `lerning_rate`";
        assert_eq!(
            error_of("format = 1\nlerning_rate = 2"),
            format!("{problem}\n  remedy: did you mean `learning_rate`?")
        );
    }

    #[test]
    fn a_mistake_is_named_even_after_a_harmless_respelling() {
        let message = error_of("FORMAT = 1.0\nLerning_Rate = 2");
        assert!(message.contains("line 2") && message.contains("unknown key `lerning_rate`"), "{message}");
    }

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Scene {
        model: String,
        intrinsics: Option<Intrinsics>,
        reward: Vec<Term>,
        points: BTreeMap<String, Point>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Intrinsics {
        model: Lens,
        width: u32,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    enum Lens {
        KannalaBrandt,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "term", rename_all = "snake_case")]
    enum Term {
        Near {
            from: String,
            max_speed: BTreeMap<String, f64>,
        },
        Not {
            #[serde(deserialize_with = "any_case")]
            of: Box<Term>,
        },
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Point {
        Site(String),
    }

    #[test]
    fn keys_and_choices_lose_their_case_and_names_keep_theirs() {
        let typed = r#"
            Format = 1
            Model = " SO101 "
            INTRINSICS = { Model = "KANNALABRANDT", Width = 640.0 }
            Reward = [{ " Term" = "NOT ", OF = { TERM = "Near", From = "Tip", Max_Speed = { Term = 1e3 } } }]
            Points = { Tip = { SITE = "Tip" }, tip = { site = "Term" } }"#;
        let exact = r#"
            model = "SO101"
            intrinsics = { model = "KannalaBrandt", width = 640 }
            reward = [{ term = "not", of = { term = "near", from = "Tip", max_speed = { Term = 1000 } } }]
            points = { Tip = { site = "Tip" }, tip = { site = "Term" } }"#;
        assert_eq!(parse_toml::<Scene>(typed, "scene.toml", 1), Ok(toml::from_str(exact).unwrap()));
        assert_eq!(parse_table("A.' B' = ' C '", "settings.toml"), Ok("a.b = 'C'".parse().unwrap()));
    }

    #[test]
    fn one_key_in_two_spellings_is_ambiguous() {
        let untyped = parse_table("[link]\nbaud = 1\nBaud = 2", "a.toml").unwrap_err();
        assert_eq!(untyped.problem(), "a.toml: `link.baud` is spelled in two ways");
        let typed = parse_toml::<Scene>("format = 1\n[intrinsics]\nwidth = 1\nWidth = 2", "a.toml", 1).unwrap_err();
        assert_eq!(typed.problem(), "a.toml, line 2 ([intrinsics]): `width` is spelled in two ways");
        assert!(error_of("format = 1\nFormat = 1").contains("`format` is spelled in two ways"));
    }

    #[test]
    fn a_list_with_decimal_commas_is_not_read_as_whole_numbers() {
        for list in ["[0,15, 0,2]", "[-0,15]", "[{ b = [1, 0,5] }]"] {
            let message = error_of(&format!("format = 1\na = {list}"));
            assert!(message.contains("line 2") && message.contains("decimal commas"), "{message}");
        }
        assert!(parse_table("a = [[64,64], [64, 64], [], [0.5,1, 2]]", "sample.toml").is_ok());
    }

    #[test]
    fn the_format_is_checked_before_the_keys() {
        assert!(error_of("format = 2\nnew_key = 1").contains("from a newer saccade"));
        assert!(error_of("learning_rate = 1").contains("`format = 1`"));
        let newer = parse_json::<Sample>(r#"{"format": 2, "new_key": 1}"#, "sample", 1).unwrap_err();
        assert!(newer.to_string().contains("from a newer saccade"));
    }

    #[test]
    fn non_finite_numbers_and_deep_nesting_are_refused() {
        assert!(error_of("format = 1\n[a]\nb = [1.0, nan]").contains("`a.b` is not a finite number"));
        assert!(error_of(&format!("a = {}", "[".repeat(100_000))).contains("line 1"));
    }
}
