//! Typed, versioned TOML and JSON documents, and YAML, with errors that name the place and suggest the nearest key.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::de::{DeTable, DeValue};

use crate::{InputError, spelling};

/// Real files are a few kilobytes. Parsed, a byte of nested keys can take up a kilobyte.
const MAX_TOML_BYTES: usize = 256 << 10;
/// RL Zoo's largest file is a fiftieth of this, and a calibration that lists every corner a tenth.
const MAX_YAML_BYTES: usize = 1 << 20;
const MAX_YAML_DEPTH: usize = 32;
const MAX_YAML_VALUES: usize = 250_000;

/// Parses YAML of at most 1 MiB and 32 levels, with its merge keys applied. Gives the cause of a refusal.
pub fn parse_yaml(text: &str) -> Result<serde_json::Value, String> {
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

/// Parses TOML of at most 256 KiB, with no type in mind. Refuses `nan`, `inf` and anything beyond ±1e15.
///
/// Stray spaces go, keys and fixed choices come back in lower case, and whole numbers as integers.
pub fn parse_table(text: &str, origin: impl Display) -> Result<toml::Table, InputError> {
    if text.len() > MAX_TOML_BYTES {
        let cause = format!("is {} KiB, and the limit is {}", text.len() >> 10, MAX_TOML_BYTES >> 10);
        return Err(InputError::new(origin, cause, "check that this is the file you meant"));
    }
    let root = DeTable::parse(text).map_err(|error| located(&error, text, &origin))?;
    if let Some(at) = root.get_ref().values().find_map(|value| decimal_commas(value.get_ref(), text)) {
        let remedy = "write decimal points, or else a space after every comma";
        return Err(InputError::new(line_at(at, text, &origin), "this list seems to have decimal commas", remedy));
    }
    let table = toml::Table::deserialize(root.into_deserializer()).map_err(|error| located(&error, text, &origin))?;
    spelling::plain(table).map_err(|(cause, remedy)| InputError::new(origin, cause, remedy))
}

/// Parses a TOML document whose `format` key must be between 1 and `newest`.
pub fn parse_toml<T: DeserializeOwned>(text: &str, origin: impl Display, newest: u32) -> Result<T, InputError> {
    let table = parse_table(text, &origin)?;
    check_format(table.get("format").and_then(toml::Value::as_integer), newest, &origin)?;
    serde_path_to_error::deserialize(table).map_err(|error| match toml::from_str::<T>(text) {
        // Only the text has lines, but read strictly it may stop at something that is no mistake.
        Err(in_text) if in_text.message() == error.inner().message() => located(&in_text, text, &origin),
        _ => by_key(&error, origin),
    })
}

/// Gives a merged table its type. It has no lines left, so errors name the dotted key.
pub fn from_table<T: DeserializeOwned>(table: toml::Table, origin: impl Display) -> Result<T, InputError> {
    serde_path_to_error::deserialize(table).map_err(|error| by_key(&error, origin))
}

/// Parses a JSON object that saccade wrote, whose `format` key must be between 1 and `newest`.
pub fn parse_json<T: DeserializeOwned>(text: &str, origin: impl Display, newest: u32) -> Result<T, InputError> {
    let damaged = |error: serde_json::Error| {
        InputError::new(&origin, format!("is damaged: {error}"), "copy it again from where it was made")
    };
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
    match found {
        Some(format) if format > i64::from(newest) => Err(InputError::new(
            origin,
            format!("has format {format}, from a newer saccade; this one reads up to format {newest}"),
            "update saccade",
        )),
        Some(1..) => Ok(()),
        _ => Err(InputError::new(
            origin,
            "does not state its format version as a number",
            format!("check that this is the file you meant; if so, start it with `format = {newest}`"),
        )),
    }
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

fn by_key(error: &serde_path_to_error::Error<toml::de::Error>, origin: impl Display) -> InputError {
    let (cause, remedy) = explain(error.inner().message());
    InputError::new(origin, format!("`{}`: {cause}", error.path()), remedy)
}

fn located(error: &toml::de::Error, text: &str, origin: &impl Display) -> InputError {
    let (cause, remedy) = explain(error.message());
    let subject = error.span().map_or_else(|| origin.to_string(), |span| line_at(span.start, text, origin));
    InputError::new(subject, cause, remedy)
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
    let unknown = [("unknown field", "key"), ("unknown variant", "name")]
        .into_iter()
        .find_map(|(prefix, kind)| message.starts_with(prefix).then_some(kind));
    match (unknown, quoted.next()) {
        (Some(kind), Some(name)) => (format!("unknown {kind} `{name}`"), suggest(name, quoted)),
        (None, Some(name)) if message.starts_with("missing field") => {
            (format!("`{name}` is missing"), "add it".to_owned())
        }
        _ => (
            message.to_owned(),
            "correct it; text goes in straight quotes, and numbers go without and take a decimal point".to_owned(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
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
        assert_eq!(
            error_of("format = 1\nlerning_rate = 2"),
            "sample.toml, line 2 (lerning_rate = 2): unknown key `lerning_rate`\n  remedy: did you mean `learning_rate`?"
        );
    }

    #[test]
    fn a_mistake_is_named_even_after_a_harmless_respelling() {
        assert!(error_of("FORMAT = 1.0\nlerning_rate = 2").contains("unknown key `lerning_rate`"));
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
