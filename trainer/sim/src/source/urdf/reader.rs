//! Reads a URDF with `urdf-rs`, after taking out what simulators add and filling in what they let an author omit.

use std::fmt::Write;
use std::path::Path;

use roxmltree::{Document, Error, Node};
use saccade_support::InputError;
use saccade_support::escape::shell_path;
use urdf_rs::Robot;

use crate::source::xml::{self, escaped};

const MAX_LINKS: usize = 1024;
const MAX_PREFIXES: usize = 8;
/// The elements that are read: each one's children, and its attributes, with `=` before any default.
/// A child with `*` may be repeated, and one with `!` is made if it is missing.
const ELEMENTS: [(&str, &str, &str); 22] = [
    ("robot", "link* joint* material*", "name=robot version"),
    ("link", "inertial visual* collision*", "name"),
    ("inertial", "origin mass! inertia!", ""),
    ("mass", "", "value=0"),
    ("inertia", "", "ixx=0 ixy=0 ixz=0 iyy=0 iyz=0 izz=0"),
    ("visual", "origin geometry material", ""),
    ("collision", "origin geometry", ""),
    ("geometry", "box cylinder capsule sphere mesh", ""),
    ("box", "", "size"),
    ("cylinder", "", "radius length"),
    ("capsule", "", "radius length"),
    ("sphere", "", "radius"),
    ("mesh", "", "filename scale"),
    ("material", "color", "name="),
    ("color", "", "rgba"),
    ("joint", "origin parent child axis limit dynamics mimic", "name type"),
    ("origin", "", "xyz rpy quat_xyzw"),
    ("parent child", "", "link"),
    ("axis", "", "xyz"),
    ("limit", "", "lower upper effort velocity=0"),
    ("dynamics", "", "damping friction"),
    ("mimic", "", "joint multiplier offset"),
];
/// Those whose values are not numbers.
const NAMES: [&str; 4] = ["name", "link", "joint", "filename"];

pub(crate) fn is_urdf(text: &str) -> bool {
    Document::parse(&with_prefixes(text)).is_ok_and(|document| document.root_element().has_tag_name("robot"))
}

/// Gazebo's and Drake's extensions often use a prefix that the file does not declare.
fn with_prefixes(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_PREFIXES {
        let Err(Error::UnknownNamespace(prefix, _)) = Document::parse(&text) else { break };
        text = text.replace("<robot", &format!("<robot xmlns:{prefix}=\"{prefix}\""));
    }
    text
}

pub(super) fn read(text: &str, path: &Path) -> Result<Robot, InputError> {
    let refuse = |cause: String, remedy: &str| InputError::new(path.display(), cause, remedy);
    let text = with_prefixes(text);
    let document = xml::parse(&text, path.display())?;
    let (root, mut plain) = (document.root_element(), String::new());
    write_element("robot", Some(root), &mut plain);
    let is_macro = |node: Node| node.tag_name().namespace().is_some_and(|uri| uri.contains("xacro"));
    if root.descendants().skip(1).any(is_macro) || plain.contains("${") || plain.replace("$(find ", "").contains("$(") {
        let remedy =
            format!("expand it with `xacro {} -o robot.urdf`, from ROS or `pip install xacro`", shell_path(path));
        return Err(refuse("is a xacro file, whose macros saccade does not expand".to_owned(), &remedy));
    }
    if root.children().filter(|node| node.has_tag_name("link") || node.has_tag_name("joint")).count() > 2 * MAX_LINKS {
        return Err(refuse(format!("has over {MAX_LINKS} links"), "check that this is the file you meant"));
    }
    let invalid =
        |error| refuse(format!("is not a valid URDF: {error}"), "correct it; ROS's `check_urdf` may say where");
    urdf_rs::read_from_string(&plain).map_err(invalid)
}

fn write_element(tag: &str, node: Option<Node>, out: &mut String) {
    let Some((_, children, attributes)) = ELEMENTS.iter().find(|(tags, ..)| tags.split(' ').any(|own| own == tag))
    else {
        return;
    };
    let _ = write!(out, "<{tag}");
    for attribute in attributes.split_whitespace() {
        let (key, default) = attribute.split_once('=').map_or((attribute, None), |(key, default)| (key, Some(default)));
        let Some(value) =
            node.and_then(|node| node.attribute(key)).map(str::trim).filter(|value| !value.is_empty()).or(default)
        else {
            continue;
        };
        // PyBullet reads "1, 0, 0" and "1.5f".
        let plain = || {
            value
                .split_whitespace()
                .map(|word| word.trim_end_matches(','))
                .map(|word| word.strip_suffix('f').filter(|rest| rest.parse::<f64>().is_ok()).unwrap_or(word))
                .collect::<Vec<_>>()
                .join(" ")
                .to_lowercase()
        };
        let _ = write!(out, " {key}=\"{}\"", escaped(&if NAMES.contains(&key) { value.to_owned() } else { plain() }));
    }
    out.push('>');
    for child in children.split_whitespace() {
        let name = child.trim_end_matches(['*', '!']);
        let found: Vec<_> =
            node.iter().flat_map(Node::children).filter(|node| node.has_tag_name(name) && is_drawable(*node)).collect();
        found
            .iter()
            .take(if child.ends_with('*') { usize::MAX } else { 1 })
            .for_each(|&node| write_element(name, Some(node), out));
        if found.is_empty() && child.ends_with('!') {
            write_element(name, None, out);
        }
    }
    let _ = write!(out, "</{tag}>");
}

/// False for a visual or a collision with no shape that is read, such as PyBullet's plane.
fn is_drawable(node: Node) -> bool {
    let is_shape = |shape: Node| {
        ["box", "cylinder", "capsule", "sphere"].iter().any(|tag| shape.has_tag_name(*tag))
            || shape.has_tag_name("mesh") && shape.has_attribute("filename")
    };
    !(node.has_tag_name("visual") || node.has_tag_name("collision")) || node.descendants().any(is_shape)
}
