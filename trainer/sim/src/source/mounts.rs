//! Puts a robot's cameras into a scene that lacks them, or that has them on another body.

use mujoco_rs::prelude::{MjModel, MjtObjBase};
use roxmltree::Node;
use saccade_contract::RobotCamera;
use saccade_support::{InputError, document};

use super::Source;
use super::xml::{self, Changes};
use crate::describe;
use crate::task::TaskSpec;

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
    pub(crate) fn compile_mounted(&self, spec: &TaskSpec, origin: &str) -> Result<(Mounted, MjModel), InputError> {
        let model = self.compile(&self.scene, origin)?;
        let is_there = |camera: &RobotCamera| {
            let index = model.name_to_id(MjtObjBase::mjOBJ_CAMERA, &camera.name);
            index.is_some_and(|index| describe::body_name(&model, model.cam_bodyid()[index] as usize) == camera.parent)
        };
        let used = spec.observation.cameras.iter().filter_map(|view| self.measurements.camera(&view.camera.name));
        let missing: Vec<&RobotCamera> = used.filter(|camera| !is_there(camera)).collect();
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
    let (scene, mut changes) = (xml::parse(mjcf, origin)?, Changes::default());
    let all = |tag: &'static str| scene.descendants().filter(move |node| node.has_tag_name(tag));
    let named = |tag, name: &str| all(tag).find(|node: &Node| node.attribute("name") == Some(name));
    if let Some(own) = named("camera", name) {
        changes.set(own, "name", &format!("saccade_replaced_{name}"));
    }
    let element = format!(r#"<camera name="{}" mode="fixed" fovy="{FOV_DEGREES}"/>"#, xml::escaped(name));
    let Some(parent) = parent else {
        return Ok(xml::append_sections(&changes.apply(mjcf), &format!("<worldbody>{element}</worldbody>")));
    };
    let body = named("body", parent).ok_or_else(|| {
        let nearest = document::suggest(parent, all("body").filter_map(|body| body.attribute("name")));
        let cause = format!("has no body `{parent}`, on which the robot file has the camera `{name}`");
        InputError::new(origin, cause, format!("correct that camera's `parent` ({nearest})"))
    })?;
    changes.add_inside(body, &element);
    Ok(changes.apply(mjcf))
}
