//! The `ost.txt` of ROS's calibrator, which is also the INI form of a `camera_info` file.

use serde_json::{Map, Value};

use super::tree::to_key;

/// A tree with each camera under its section's name, keyed as in ROS's YAML. None if the text is of another format.
pub(super) fn parse(text: &str) -> Option<Value> {
    // Each line of words is a key, and the lines of numbers beneath it are its value.
    let mut sections: Vec<(String, Vec<(String, String)>)> = Vec::new();
    for line in text.lines().map(|line| to_key(line.split(['#', ';']).next().unwrap_or_default())) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((to_key(name), Vec::new()));
        } else if let Some((_, entries)) = sections.last_mut() {
            match entries.last_mut() {
                _ if line.starts_with(char::is_alphabetic) => {
                    entries.push((line.split_whitespace().collect::<Vec<_>>().join("_"), String::new()));
                }
                Some((_, numbers)) => numbers.extend([" ", &line]),
                None => {}
            }
        }
    }
    let (mut cameras, mut size) = (Map::new(), Vec::new());
    for (name, entries) in sections {
        if entries.iter().any(|(key, _)| key == "camera_matrix") {
            cameras.insert(name, size.iter().cloned().chain(entries).collect());
        } else if name == "image" {
            size = entries;
        }
    }
    (!cameras.is_empty()).then(|| cameras.into())
}
