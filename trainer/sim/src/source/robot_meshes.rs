//! Draws a built-in robot with its maker's meshes, in place of the primitives that stand in for them.

use std::fmt::Write;
use std::path::Path;

use saccade_support::{InputError, document};
use serde::Deserialize;

use super::location::Location;
use super::measurements::BRACKET;
use super::xml::{self, Edits};
use super::{MESH_TOLERANCE, Source, TaskSpec};

const FORMAT: u32 = 1;
const MESH_PREFIX: &str = "saccade_part_";

/// `robots/MODEL-meshes.toml`.
#[derive(Deserialize)]
struct Parts {
    part: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    body: String,
    file: String,
    material: String,
    pos: [f64; 3],
    quat: [f64; 4],
    /// The camera that it is a bracket for.
    holds: Option<String>,
}

/// The source with the meshes in `folder` added. They have no mass and touch nothing, so its physics stays the same.
pub(crate) fn with_meshes(original: &Source, spec: &TaskSpec, folder: &Path) -> Result<Source, InputError> {
    let (Source { scene, .. }, mut source) = (original, original.clone());
    if scene.contains(MESH_PREFIX) {
        return Ok(source);
    }
    let refuse = |cause: String| InputError::new(&spec.name, cause, "leave out --meshes; a scene can name its own");
    let model = spec.robot.as_ref().map_or("", |robot| &robot.model);
    let list = Location::BuiltIn(format!("robots/{model}-meshes.toml").into());
    let text = list.read_text().map_err(|_| refuse("has no built-in robot whose meshes are known".to_owned()))?;
    let Parts { part: parts } = document::parse_toml(&text, &list, FORMAT)?;

    let document = xml::parse(scene, &spec.scene)?;
    let (mut edits, mut meshes) = (Edits::default(), String::new());
    for parts in parts.chunk_by(|one, next| one.body == next.body) {
        let name = parts[0].body.as_str();
        let body =
            document.descendants().find(|node| node.has_tag_name("body") && node.attribute("name") == Some(name));
        let body = body.ok_or_else(|| refuse(format!("its scene has no body `{name}` to put a mesh on")))?;
        body.children().filter(|child| child.has_tag_name("geom")).for_each(|geom| edits.set(geom, "group", "3"));

        let mut geoms = String::new();
        for (index, part) in parts.iter().enumerate() {
            let Part { file, material, pos: [x, y, z], quat: [w, i, j, k], holds, .. } = part;
            let places = [folder.join(file), folder.join("assets").join(file)];
            let path = places.iter().find(|path| path.is_file()).ok_or_else(|| {
                let remedy = "give --meshes the folder of the maker's STL files (see docs/scenes.md)";
                InputError::new(places[0].display(), "there is no such file", remedy)
            })?;
            let embedded = source.assets.embed(path, spec.mesh_tolerance.or(Some(MESH_TOLERANCE)))?;
            let mesh = format!("{MESH_PREFIX}{name}_{index}");
            let _ = write!(meshes, r#"<mesh name="{mesh}" file="{embedded}"/>"#);
            let named = holds.as_ref().map_or(String::new(), |camera| format!(r#"name="{BRACKET}{camera}""#));
            let _ = write!(
                geoms,
                r#"<geom {named} type="mesh" mesh="{mesh}" material="{material}" pos="{x} {y} {z}" quat="{w} {i} {j} {k}"
                   group="2" mass="0" contype="0" conaffinity="0"/>"#
            );
        }
        edits.add_inside(body, &geoms);
    }
    source.scene = xml::append_sections(&edits.apply(scene), &format!("<asset>{meshes}</asset>"));
    Ok(source)
}
