//! Parses JSON, YAML, OpenCV's XML and NumPy's archives into one tree with lower-case keys.

use std::path::Path;

use roxmltree::{Document, Node};
use saccade_support::npz::Archive;
use saccade_support::{InputError, document};
use serde_json::Value;

use super::ImportError;

pub(super) const KNOWN_FORMATS: &str =
    "give a LeRobot calibration, or a camera file from ROS, OpenCV, Kalibr or RealSense";
const FIX_IT: &str = "correct it there, or copy it again from where it was made";
const MAX_DEPTH: usize = 32;
/// The largest known files, which list every corner of every image, are a tenth of this.
const MAX_BYTES: usize = 1 << 20;
/// An archive may hold the photos too. Only its small arrays are unpacked.
const MAX_ARCHIVE_BYTES: u64 = 64 << 20;
const MAX_ARRAY_BYTES: u64 = 4 << 10;
const MAX_ARRAYS: usize = 256;

pub(super) fn from_npz(path: &Path) -> Result<Value, InputError> {
    let mut archive = Archive::open(path, MAX_ARCHIVE_BYTES)?;
    let names = archive.names().into_iter().take(MAX_ARRAYS);
    // Arrays of Python objects, such as each view's `rvecs`, are passed over and never unpickled.
    let entry = |name: String| {
        archive.size(&name).filter(|&size| size <= MAX_ARRAY_BYTES)?;
        Some((to_key(&name), archive.array(&name, |number| number).ok()?.values))
    };
    Ok(names.filter_map(entry).collect())
}

pub(super) fn parse(text: &str) -> Result<Value, ImportError> {
    if text.len() > MAX_BYTES {
        return Err(("is over the limit of 1 MiB".to_owned(), KNOWN_FORMATS));
    }
    let invalid = |kind: &str, error: &dyn std::fmt::Display| (format!("is not valid {kind}: {error}"), FIX_IT);
    let text = text.trim();
    let tree = match text.chars().next() {
        Some('{') => serde_json::from_str(text).map_err(|error| invalid("JSON", &error))?,
        Some('<') => from_xml(Document::parse(text).map_err(|error| invalid("XML", &error))?.root_element(), 0)?,
        _ => document::parse_yaml(&first_yaml_document(text)).map_err(|cause| (cause, FIX_IT))?,
    };
    Ok(lower_keys(tree))
}

/// A name in the form of the tree's keys.
pub(super) fn to_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The numbers of a list, of a list of rows, of a matrix with `data`, or of a text. None if there is anything else.
pub(super) fn numbers(value: &Value) -> Option<Vec<f64>> {
    match value {
        Value::Number(number) => Some(vec![number.as_f64()?]),
        Value::String(text) => text.split_whitespace().map(|word| word.parse().ok()).collect(),
        Value::Array(items) => Some(items.iter().map(numbers).collect::<Option<Vec<_>>>()?.concat()),
        Value::Object(matrix) => numbers(matrix.get("data")?),
        _ => None,
    }
    .filter(|numbers: &Vec<f64>| numbers.iter().all(|number| number.is_finite()))
}

/// An integer, however it is written.
pub(super) fn integer(value: &Value) -> Option<i64> {
    match numbers(value)?[..] {
        [number] if number.fract() == 0.0 && number.abs() < 1e9 => Some(number as i64),
        _ => None,
    }
}

/// OpenCV's header and tags are not standard YAML, and a topic dump is many documents. Line numbers are kept.
fn first_yaml_document(text: &str) -> String {
    let (mut document, mut has_begun) = (String::new(), false);
    for line in text.lines() {
        match line.trim() {
            bare if bare.starts_with("---") && has_begun => break,
            bare if bare.is_empty() || bare.starts_with(['%', '#']) || bare.starts_with("---") => {}
            _ => {
                document += &line.replace("!!opencv-matrix", "").replace('\t', "  ");
                has_begun = true;
            }
        }
        document.push('\n');
    }
    document
}

fn from_xml(element: Node, depth: usize) -> Result<Value, ImportError> {
    if depth > MAX_DEPTH {
        return Err((format!("is nested more than {MAX_DEPTH} deep"), KNOWN_FORMATS));
    }
    let entry = |child: Node| Ok((child.tag_name().name().into(), from_xml(child, depth + 1)?));
    let named: serde_json::Map<_, _> =
        element.children().filter(Node::is_element).map(entry).collect::<Result<_, _>>()?;
    Ok(if named.is_empty() { element.text().unwrap_or_default().trim().into() } else { named.into() })
}

fn lower_keys(tree: Value) -> Value {
    let Value::Object(entries) = tree else { return tree };
    entries.into_iter().map(|(key, value)| (to_key(&key), lower_keys(value))).collect()
}
