//! Gives a built-in robot's gripper the collision shapes of its maker's own MJCF model, in place of our boxes.

use std::fmt::Write;
use std::path::Path;

use roxmltree::{Document, Node};
use saccade_contract::{MakerCollisions, MakerModel};
use saccade_support::{InputError, files};

use super::robot_meshes::maker_model;
use super::xml::{self, Edits};
use super::{Source, TaskSpec};

const PREFIX: &str = "saccade_collision_";
/// What a geom keeps, from its own element or from its class.
const KEPT: [&str; 10] = ["type", "size", "pos", "quat", "euler", "condim", "friction", "solref", "solimp", "priority"];

pub(crate) fn with_maker_collisions(original: &Source, spec: &TaskSpec, folder: &Path) -> Result<Source, InputError> {
    let (mut source, model) = (original.clone(), maker_model(spec)?);
    if source.scene.contains(PREFIX) {
        return Ok(source);
    }
    let path = MakerModel::find(folder, &model.file)?;
    let text = xml::strict(files::read_text(&path)?);
    let (maker, scene) = (xml::parse(&text, path.display())?, xml::parse(&original.scene, &spec.scene)?);
    let (mut edits, mut meshes, mut count) = (Edits::default(), String::new(), 0);
    for bodies in model.collisions.chunk_by(|one, next| one.body == next.body) {
        let no_body =
            || InputError::new(&spec.name, format!("has no body `{}`", bodies[0].body), "leave out --collisions");
        let (body, mut geoms) = (element(&scene, "body", "name", &bodies[0].body).ok_or_else(no_body)?, String::new());
        body.children().filter(|child| child.has_tag_name("geom")).for_each(|geom| edits.set(geom, "contype", "0"));
        for MakerCollisions { from, classes, name, .. } in bodies {
            let is_chosen =
                |geom: &Node| geom.attribute("class").is_some_and(|class| classes.iter().any(|own| own == class));
            let chosen =
                Vec::from_iter(element(&maker, "body", "name", from).iter().flat_map(Node::children).filter(is_chosen));
            if chosen.is_empty() {
                let cause = format!("has no collision geoms on a body `{from}`");
                return Err(InputError::new(
                    path.display(),
                    cause,
                    "use MuJoCo Menagerie's model (see docs/scenes.md)",
                ));
            }
            for geom in chosen {
                let class = element(&maker, "default", "class", geom.attribute("class").unwrap_or_default());
                let defaults = class.and_then(|class| class.children().find(|child| child.has_tag_name("geom")));
                let value = |key: &str| geom.attribute(key).or(defaults.and_then(|defaults| defaults.attribute(key)));
                let kept = KEPT.iter().filter_map(|key| Some(format!(r#" {key}="{}""#, xml::escaped(value(key)?))));
                let mut attributes = String::from_iter(kept);
                if let Some(mesh) = geom.attribute("mesh") {
                    let file = source.assets.embed(&MakerModel::find(folder, &format!("{mesh}.stl"))?, Some(0.002))?;
                    let _ = write!(meshes, r#"<mesh name="{PREFIX}{count}" file="{file}" maxhullvert="64"/>"#);
                    let _ = write!(attributes, r#" mesh="{PREFIX}{count}""#);
                }
                let own = r#"group="3" mass="0" contype="1" conaffinity="0""#;
                let _ = write!(geoms, r#"<geom name="{name}/{PREFIX}{count}" {own}{attributes}/>"#);
                count += 1;
            }
        }
        edits.add_inside(body, &geoms);
    }
    source.scene = xml::append_sections(&edits.apply(&original.scene), &format!("<asset>{meshes}</asset>"));
    Ok(source)
}

fn element<'a>(document: &'a Document, tag: &str, key: &str, value: &str) -> Option<Node<'a, 'a>> {
    document.descendants().find(|node| node.has_tag_name(tag) && node.attribute(key) == Some(value))
}
