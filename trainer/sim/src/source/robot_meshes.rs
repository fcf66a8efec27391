//! Draws a built-in robot with its maker's meshes, in place of the primitives that stand in for them.

use std::fmt::Write;
use std::path::Path;

use saccade_contract::{MakerModel, MakerPart};
use saccade_support::InputError;

use super::measurements::BRACKET;
use super::xml::{self, Edits};
use super::{MESH_TOLERANCE, Source, TaskSpec};

const MESH_PREFIX: &str = "saccade_part_";

/// The source with the meshes in `folder` added. They have no mass and touch nothing, so its physics stays the same.
pub(crate) fn with_meshes(original: &Source, spec: &TaskSpec, folder: &Path) -> Result<Source, InputError> {
    let (Source { scene, .. }, mut source) = (original, original.clone());
    if scene.contains(MESH_PREFIX) {
        return Ok(source);
    }
    let refuse = |cause: String| InputError::new(&spec.name, cause, "leave out --meshes; a scene can name its own");
    let parts = maker_model(spec)?.parts;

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
            let MakerPart { file, material, pos: [x, y, z], quat: [w, i, j, k], holds, .. } = part;
            let embedded =
                source.assets.embed(&MakerModel::find(folder, file)?, spec.mesh_tolerance.or(Some(MESH_TOLERANCE)))?;
            let mesh = format!("{MESH_PREFIX}{name}_{index}");
            let _ = write!(meshes, r#"<mesh name="{mesh}" file="{embedded}"/>"#);
            let named = holds.as_ref().map_or(String::new(), |camera| format!(r#"name="{BRACKET}{camera}/mesh""#));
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

pub(super) fn maker_model(spec: &TaskSpec) -> Result<MakerModel, InputError> {
    spec.robot.as_ref().and_then(|robot| MakerModel::of(&robot.model)).ok_or_else(|| {
        let remedy = "leave out --meshes; a scene can name its own";
        InputError::new(&spec.name, "has no built-in robot whose meshes are known", remedy)
    })
}
