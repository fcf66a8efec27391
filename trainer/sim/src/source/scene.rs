//! Makes one text of a scene's files and of the changes that a task makes to it.

use std::collections::{BTreeMap, BTreeSet};

use roxmltree::{Document, Node};
use saccade_support::{InputError, document};
use serde::Deserialize;

use super::location::Location;
use super::servos::ServoSpec;
use super::xml::{self, Edits};
use super::{TaskSpec, urdf};
use crate::randomise::{DynamicsTerm, TerrainTerm};
use crate::values::{SpecError, invalid};

const MAX_INCLUDES: usize = 64;

/// Sets attributes of some elements, so that a maker's model can be used without editing its file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SceneEdit {
    tag: String,
    /// Attributes that an element must have.
    #[serde(default)]
    with: BTreeMap<String, String>,
    #[serde(default)]
    set: BTreeMap<String, String>,
    /// MJCF to put inside it.
    add: Option<String>,
    /// MJCF to take its place.
    replace: Option<String>,
}

/// A scene's files as one MJCF text.
pub(super) struct Expanded {
    pub(super) text: String,
    /// Every file that was read, as a path may be relative to any of them.
    pub(super) files: Vec<Location>,
    /// What was mended in a URDF.
    pub(super) notes: Vec<String>,
}

/// Does what MuJoCo's `<include>` does: puts the children of the file's root element in the tag's place.
pub(super) fn expand_includes(main: &Location) -> Result<Expanded, InputError> {
    let (mut files, mut notes) = (vec![main.clone()], Vec::new());
    let mut text = read_mjcf(main, None, &mut notes)?;
    for _ in 0..=MAX_INCLUDES {
        let document = xml::parse(&text, main)?;
        if !document.root_element().has_tag_name("mujoco") {
            let cause =
                format!("is neither MJCF nor URDF: it starts with <{}>", document.root_element().tag_name().name());
            return Err(InputError::new(main, cause, "give a <mujoco> or a <robot> file"));
        }
        let Some(include) = document.descendants().find(|node| node.has_tag_name("include")) else {
            return Ok(Expanded { text, files, notes });
        };
        let file = first_that_exists(&files, include.attribute("file").unwrap_or_default());
        if matches!(file, Location::Disk(_)) && !file.exists() {
            let cause = format!("there is no such file, and {main} includes it");
            return Err(InputError::new(file, cause, "put it there, or correct the <include>'s `file`"));
        }
        let included = read_mjcf(&file, Some(&document), &mut notes)?;
        let children: String = (xml::parse(&included, &file)?.root_element().children())
            .map(|child| if child.is_element() { &included[child.range()] } else { "\n" })
            .collect();
        text.replace_range(include.range(), &children);
        files.push(file);
    }
    let cause = format!("includes more than {MAX_INCLUDES} files, or includes itself");
    Err(InputError::new(main, cause, "check its <include> tags"))
}

/// A file's text, converted if it is a URDF. `host` is the scene that includes it.
fn read_mjcf(file: &Location, host: Option<&Document>, notes: &mut Vec<String>) -> Result<String, InputError> {
    let text = xml::strict(file.read_text()?);
    if urdf::is_urdf(&text) { urdf::to_mjcf(&text, file.path(), host, notes) } else { Ok(text) }
}

/// `relative` beside the first of `files` that it is found beside, or else where its owner would put it.
pub(super) fn first_that_exists(files: &[Location], relative: &str) -> Location {
    let mut candidates = files.iter().map(|file| file.beside(relative));
    candidates.find(Location::exists).unwrap_or_else(|| first_own(files).beside(relative))
}

/// The first of `files` that is the user's own, and so worth naming in an error, or else the very first.
pub(super) fn first_own(files: &[Location]) -> &Location {
    files.iter().find(|file| matches!(file, Location::Disk(_))).unwrap_or(&files[0])
}

pub(super) fn edit(scene: &str, spec: &TaskSpec) -> Result<String, SpecError> {
    let mut scene = scene.to_owned();
    if let Some(sections) = &spec.scene_additions {
        check_fragment(sections).map_err(|(cause, remedy)| (format!("`scene_additions`: {cause}"), remedy))?;
        scene = xml::append_sections(&scene, sections);
    }
    scene = apply_edits(scene, &spec.scene_edits, 0)?;
    if let Some(robot) = spec.robot.as_ref().filter(|robot| !robot.actuators.is_empty()) {
        scene = ServoSpec::replace_actuators(&robot.actuators, &scene)?;
    }
    for (index, term) in spec.dynamics.iter().enumerate() {
        if let DynamicsTerm::Clutter(clutter) = term {
            let items = clutter.mjcf().map_err(|(cause, remedy)| (format!("`dynamics[{index}]`: {cause}"), remedy))?;
            scene = xml::append_sections(&scene, &items);
        }
    }
    for (index, term) in spec.terrain.iter().enumerate() {
        if let TerrainTerm::Course(course) = term {
            let slabs = course.mjcf().map_err(|(cause, remedy)| (format!("`terrain[{index}]`: {cause}"), remedy))?;
            scene = xml::append_sections(&scene, &slabs);
        }
    }
    Ok(scene)
}

/// Those from `first` on.
pub(super) fn apply_edits(scene: String, edits: &[SceneEdit], first: usize) -> Result<String, SpecError> {
    edits.iter().enumerate().skip(first).try_fold(scene, |scene, (index, edit)| {
        edit.apply(&scene).map_err(|(cause, remedy)| (format!("`scene_edits[{index}]`: {cause}"), remedy))
    })
}

fn check_fragment(mjcf: &str) -> Result<(), SpecError> {
    let not_xml = |error| (format!("it is not valid XML: {error}, counting from its start"), "correct it".to_owned());
    let wrapped = format!("<a>{mjcf}</a>");
    if Document::parse(&wrapped).map_err(not_xml)?.descendants().any(|node| node.has_tag_name("include")) {
        return invalid("it has an <include>", "move that to the scene's own file");
    }
    Ok(())
}

impl SceneEdit {
    fn apply(&self, scene: &str) -> Result<String, SpecError> {
        self.add.iter().chain(&self.replace).try_for_each(|mjcf| check_fragment(mjcf))?;
        if self.replace.is_some() && (self.add.is_some() || !self.set.is_empty()) {
            return invalid("it has `replace`, and changes what that replaces", "take out `set` and `add`");
        }
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let is_plain = |key: &&String| key.starts_with(char::is_alphabetic) && key.chars().all(is_allowed);
        if let Some(key) = self.set.keys().find(|key| !is_plain(key)) {
            return invalid(format!("`{key}` cannot be an attribute"), "use the name that MJCF gives it");
        }
        let document = Document::parse(scene).map_err(|error| (error.to_string(), "correct the scene".to_owned()))?;
        let mut chosen: Vec<Node> =
            document.descendants().filter(|node| node.has_tag_name(self.tag.as_str())).collect();
        if chosen.is_empty() {
            let tags = document.descendants().filter(Node::is_element).map(|node| node.tag_name().name());
            let tags: BTreeSet<_> = tags.collect();
            return Err((format!("the scene has no `{}`", self.tag), document::suggest(&self.tag, tags)));
        }
        for (key, value) in &self.with {
            let values: Vec<&str> = chosen.iter().filter_map(|node| node.attribute(key.as_str())).collect();
            if !values.contains(&value.as_str()) {
                return Err((format!("no {} has the {key} `{value}`", self.tag), document::suggest(value, values)));
            }
            chosen.retain(|node| node.attribute(key.as_str()) == Some(value));
        }
        let mut edits = Edits::default();
        for &element in &chosen {
            let is_outermost = || element.ancestors().skip(1).all(|outer| !chosen.contains(&outer));
            self.replace.iter().filter(|_| is_outermost()).for_each(|mjcf| edits.replace(element, mjcf));
            self.set.iter().for_each(|(key, value)| edits.set(element, key, value));
            self.add.iter().for_each(|children| edits.add_inside(element, children));
        }
        Ok(edits.apply(scene))
    }
}
