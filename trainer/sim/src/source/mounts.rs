//! Puts a robot's cameras into a scene that lacks them, or that has them on another body.

use roxmltree::Node;
use saccade_contract::RobotCamera;
use saccade_physics::Model;
use saccade_support::{InputError, document};

use super::measurements::camera_index;
use super::xml::{self, Edits};
use super::{Source, TaskSpec};

/// A wide lens's. The camera's own lens narrows it.
const FOV_DEGREES: f64 = 75.0;

/// A scene with every camera that the policy looks through.
pub(crate) struct Mounted {
    pub(crate) mjcf: String,
    /// The names of those that had to be put in.
    pub(crate) cameras: Vec<String>,
}

impl Source {
    /// The cameras are left at their bodies' origins, for the measurements to move. Errors name `origin`.
    pub(crate) fn compile_mounted(&self, spec: &TaskSpec, origin: &str) -> Result<(Mounted, Model), InputError> {
        let model = self.compile(&self.scene, origin)?;
        let used = spec.observation.cameras.iter().filter_map(|view| self.measurements.camera(&view.camera.name));
        let missing: Vec<&RobotCamera> = used.filter(|camera| camera_index(&model, camera).is_none()).collect();
        let mjcf = missing.iter().try_fold(self.scene.clone(), |mjcf, camera| mount(&mjcf, camera, origin))?;
        let model = if missing.is_empty() { model } else { self.compile(&mjcf, origin)? };
        Ok((Mounted { mjcf, cameras: missing.iter().map(|camera| camera.name.clone()).collect() }, model))
    }
}

fn mount(mjcf: &str, RobotCamera { name, parent, .. }: &RobotCamera, origin: &str) -> Result<String, InputError> {
    if name.contains(char::is_control) {
        let cause = format!("the robot file's camera {name:?} has a control character in its name");
        return Err(InputError::new(origin, cause, "rename it"));
    }
    let (scene, mut edits) = (xml::parse(mjcf, origin)?, Edits::default());
    let all = |tag: &'static str| scene.descendants().filter(move |node| node.has_tag_name(tag));
    let named = |tag, name: &str| all(tag).find(|node: &Node| node.attribute("name") == Some(name));
    if let Some(own) = named("camera", name) {
        edits.set(own, "name", &format!("saccade_replaced_{name}"));
    }
    let element = format!(r#"<camera name="{}" mode="fixed" fovy="{FOV_DEGREES}"/>"#, xml::escaped(name));
    let Some(parent) = parent else {
        return Ok(xml::append_sections(&edits.apply(mjcf), &format!("<worldbody>{element}</worldbody>")));
    };
    let body = named("body", parent).ok_or_else(|| {
        let nearest = document::suggest(parent, all("body").filter_map(|body| body.attribute("name")));
        let cause = format!("has no body `{parent}`, on which the robot file has the camera `{name}`");
        InputError::new(origin, cause, format!("correct that camera's `parent` ({nearest})"))
    })?;
    edits.add_inside(body, &element);
    Ok(edits.apply(mjcf))
}
