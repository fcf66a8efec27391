//! A task's two texts, gathered from the built-in files, from disk or from a policy file.

use std::path::{Component, Path, PathBuf};

use saccade_contract::{InputError, document, files};
use serde::{Deserialize, Serialize};

use super::Senses;
use super::spec::{self, TaskSpec};

const FORMAT: u32 = 1;
const MAX_INCLUDES: usize = 64;

macro_rules! embedded {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../../../../models/", $path)))),+]
    };
}
const BUILT_IN: &[(&str, &str)] = embedded![
    "robots/so101.xml",
    "scenes/so101-cube.xml",
    "scenes/planar.xml",
    "scenes/hopper.xml",
    "scenes/walker.xml",
    "tasks/so101-reach.toml",
    "tasks/so101-lift.toml",
    "tasks/hopper.toml",
    "tasks/walker.toml",
];

/// Self-contained, so that a policy file or a checkpoint can carry it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    pub(super) format: u32,
    /// The task file.
    pub(super) definition: String,
    /// Its scene, with every included file pasted in.
    pub(super) scene: String,
    #[serde(default, skip_serializing_if = "Senses::is_default")]
    pub(super) senses: Senses,
}

pub(super) fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().filter_map(|(path, _)| path.strip_prefix("tasks/")?.strip_suffix(".toml"))
}

type Reader = fn(&Path) -> Result<String, InputError>;

impl Source {
    pub(super) fn find(name_or_path: &str) -> Result<Self, InputError> {
        let path = Path::new(name_or_path);
        if built_in_names().any(|name| name == name_or_path) {
            Self::gather(Path::new(&format!("tasks/{name_or_path}.toml")), read_built_in)
        } else if path.is_file() || path.extension().is_some() || path.components().count() > 1 {
            Self::gather(path, files::read_text)
        } else {
            let remedy = document::suggest(name_or_path, built_in_names());
            Err(InputError::new(name_or_path, "is neither a built-in task nor a task file", remedy))
        }
    }

    pub(super) fn from_json(json: &str, origin: &str) -> Result<Self, InputError> {
        document::parse_json(json, origin, FORMAT)
    }

    fn gather(path: &Path, read: Reader) -> Result<Self, InputError> {
        let definition = read(path)?;
        let spec: TaskSpec = document::parse_toml(&definition, path.display(), spec::FORMAT)?;
        let scene = paste_includes(&beside(path, &spec.scene), read)?;
        Ok(Self { format: FORMAT, definition, scene, senses: Senses::default() })
    }
}

fn beside(file: &Path, relative: &str) -> PathBuf {
    // Windows writes its paths with backslashes.
    file.parent().unwrap_or(Path::new("")).join(relative.replace('\\', "/"))
}

fn read_built_in(path: &Path) -> Result<String, InputError> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    let found = BUILT_IN.iter().find(|(name, _)| Path::new(name) == plain);
    found
        .map(|(_, text)| (*text).to_owned())
        .ok_or_else(|| InputError::new(path.display(), "is not built in", "add it"))
}

/// Does what MuJoCo's `<include>` does: puts the children of the file's root element in the tag's place. As in
/// MuJoCo, paths are relative to the main file.
fn paste_includes(main: &Path, read: Reader) -> Result<String, InputError> {
    let mut text = read(main)?;
    for _ in 0..=MAX_INCLUDES {
        let document = parse_xml(&text, main)?;
        let Some(include) = document.descendants().find(|node| node.has_tag_name("include")) else { return Ok(text) };
        let path = beside(main, include.attribute("file").unwrap_or_default());
        let included = read(&path)?;
        let children: String = (parse_xml(&included, &path)?.root_element().children())
            .map(|child| if child.is_element() { &included[child.range()] } else { "\n" })
            .collect();
        let tag = include.range();
        text.replace_range(tag, &children);
    }
    let cause = format!("includes more than {MAX_INCLUDES} files, or includes itself");
    Err(InputError::new(main.display(), cause, "check its <include> tags"))
}

fn parse_xml<'a>(text: &'a str, path: &Path) -> Result<roxmltree::Document<'a>, InputError> {
    roxmltree::Document::parse(text)
        .map_err(|error| InputError::new(path.display(), format!("is not valid XML: {error}"), "correct it there"))
}
