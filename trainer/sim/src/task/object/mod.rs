//! Writes the part of a task file that puts a user's own object, and container, in a task that has a `[grasp]`.

mod container;
mod decomposition;
mod gripper;
mod options;
mod solid;
mod surface;

use std::fmt::Write;

use saccade_support::InputError;

use self::container::Container;
use self::gripper::Gripper;
pub use self::options::{Colour, ObjectOptions, ObjectShape};
use self::solid::Solid;
use super::Task;
use crate::source::{GraspSpec, escaped};
use crate::values::quoted;

/// In kg/m³, for an object whose mass is not given: wood, or printed plastic with infill.
const DENSITY: f64 = 600.0;
/// In metres: what the jaws can get around without scraping the table, and what a camera of 64 pixels still shows.
const MIN_SIZE: f64 = 0.005;
const MAX_LENGTH: f64 = 0.16;
/// Between the object and the fixed jaw as that comes down, in metres.
const CLEARANCE: f64 = 0.0074;
/// How much wider than the object the jaws are on their way to it, at best and at least, and as they squeeze it.
const OPENINGS: [(&str, f64); 3] = [("jaws_open", 0.043), ("jaws_clear", 0.029), ("jaws_closed", -0.01)];
/// The jaws need this much longer to turn to an object that they can only hold in one way, or to close on a wide one.
const WIDE: f64 = 0.032;
const MORE_SECONDS: f64 = 0.8;

/// The parts of a task file, each as lines of TOML.
#[derive(Default)]
struct Keys {
    top: String,
    scene_edits: String,
    parameters: String,
}

impl Keys {
    fn edit(&mut self, tag: &str, name: &str, change: &str) {
        let _ = writeln!(self.scene_edits, "    {{ tag = \"{tag}\", with.name = {}, {change} }},", quoted(name));
    }

    /// Gives the scene a body in place of the one that has its name, and the meshes that this needs.
    fn replace_body(&mut self, name: &str, height: f64, inside: &str, assets: &str) {
        let body = format!("<body name=\"{}\" pos=\"0.22 0 {height:.5}\">\n{inside}</body>", escaped(name));
        self.edit("body", name, &format!("replace = {}", quoted(&body)));
        if !assets.is_empty() {
            let assets = quoted(&format!("<asset>\n{assets}</asset>"));
            let _ = writeln!(self.scene_edits, "    {{ tag = \"mujoco\", add = {assets} }},");
        }
    }
}

impl Task {
    /// The keys with which a task file that extends this task gets these objects. Meshes keep the paths that `options`
    /// has for the file.
    pub fn object_keys(&self, options: &ObjectOptions) -> Result<String, InputError> {
        let refuse = |cause: &str, remedy: &str| Err(InputError::new(self.name(), cause, remedy));
        let Some(grasp) = &self.spec.grasp else {
            return refuse("has no object that can be exchanged", "use --like so101-lift or --like so101-place");
        };
        if grasp.container.is_none() && (options.container.is_some() || options.container_colour.is_some()) {
            return refuse("puts its object into nothing", "use --like so101-place");
        }
        let mut keys = Keys::default();
        let solid = match &options.shape {
            Some(shape) => self.exchange_object(grasp, shape, options, &mut keys)?,
            None => Solid::of_body(&self.model, &grasp.object).ok_or_else(|| missing(self, "body", &grasp.object))?,
        };
        if let Some(colour) = options.colour {
            keys.edit("geom", &grasp.object, &format!("set.rgba = \"{}\"", colour.rgba()));
            let _ = writeln!(keys.top, "looks.{} = {}", quoted_key(&grasp.object), colour.ranges());
        }
        if let Some(name) = &grasp.container {
            let container = match &options.container {
                Some(mesh) => Container::of_mesh(mesh, name, grasp.max_height, &mut keys)?,
                None => Container::of_body(&self.model, name).ok_or_else(|| missing(self, "hollow body", name))?,
            };
            if options.shape.is_some() || options.container.is_some() {
                container.receive(&solid, grasp, name, &mut keys)?;
            }
            if let Some(colour) = options.container_colour {
                keys.edit("material", name, &format!("set.rgba = \"{}\"", colour.rgba()));
                let _ = writeln!(keys.top, "looks.{} = {}", quoted_key(name), colour.ranges());
            }
        }
        let Keys { mut top, scene_edits, parameters } = keys;
        if !scene_edits.is_empty() {
            let _ = write!(top, "\nmore_scene_edits = [\n{scene_edits}]\n");
        }
        Ok(if parameters.is_empty() { top } else { format!("{top}\n[parameters]\n{parameters}") })
    }

    /// The same task, with its object in another colour.
    pub fn with_object_colour(&self, colour: Colour) -> Result<Self, InputError> {
        self.extended(&self.object_keys(&ObjectOptions { colour: Some(colour), ..ObjectOptions::default() })?)
    }

    fn exchange_object(
        &self,
        grasp: &GraspSpec,
        shape: &ObjectShape,
        options: &ObjectOptions,
        keys: &mut Keys,
    ) -> Result<Solid, InputError> {
        let (gripper, solid) = (Gripper::of(self, grasp)?, Solid::new(shape, grasp)?);
        let grams = options.grams.unwrap_or((solid.volume * DENSITY * 1e3).clamp(1.0, grasp.max_grams.max(1.0)));
        if !(0.5..=grasp.max_grams).contains(&grams) {
            let cause = format!("weighs {grams} g, and the arm lifts from 0.5 to {} g", grasp.max_grams);
            return Err(InputError::new(shape, cause, "choose another object, or correct --grams"));
        }
        let body = self.model.id(saccade_physics::Object::Body, &grasp.object);
        let inherited =
            body.and_then(|body| self.model.body_geoms(body).next()).map(|geom| self.model.geom_colour(geom));
        let [red, green, blue, _] = inherited.ok_or_else(|| missing(self, "body", &grasp.object))?;
        let (geoms, assets) = solid.mjcf(&grasp.object, grams / 1e3, &format!("{red} {green} {blue} 1"));
        keys.replace_body(&grasp.object, solid.grasp_height, &format!("<freejoint/>\n{geoms}"), &assets);

        let site = gripper.site(solid.width / 2.0 + CLEARANCE, solid.depth(), solid.symmetry > 0);
        keys.edit(
            "site",
            &grasp.site,
            &format!("replace = {}", quoted(&format!("<site name=\"{}\" {site} group=\"3\"/>", escaped(&grasp.site)))),
        );
        for (name, more) in OPENINGS {
            let _ = writeln!(keys.parameters, "{name} = {:.2}", gripper.angle(solid.width + more));
        }
        // Any heading fits a round object, and the wrist would wander if none were preferred.
        let (heading, symmetry) = if solid.symmetry == 0 { ("world", 2) } else { (&*grasp.object, solid.symmetry) };
        let (heading, object) = (quoted(heading), quoted_key(&grasp.object));
        let _ = writeln!(keys.parameters, "to_bottom = [0, 0, {:.5}]", -solid.grasp_height);
        let _ = writeln!(keys.parameters, "heading = {heading}\nsymmetry = {symmetry}");
        let _ = writeln!(keys.parameters, "alignment = {}", if solid.symmetry == 2 { 1.0 } else { 0.4 });
        if solid.symmetry == 2 || solid.width > WIDE {
            let steps = self.spec.episode_steps + (MORE_SECONDS * self.spec.control_rate).round() as u32;
            let _ = writeln!(keys.top, "episode_steps = {steps}");
        }
        let _ = writeln!(keys.top, "place.{object}.yaw_degrees = [-180, 180]");
        // The first tries at a round or wide object all knock it, so with that penalty the policy may stop trying.
        if (solid.symmetry == 0 || solid.width > WIDE) && self.reward_names.iter().any(|name| name == "knock") {
            let _ = writeln!(keys.top, "reward.knock = false");
        }
        if self.source.layers(self.name())?.term_names("dynamics").iter().any(|name| name == "size") {
            let _ = writeln!(
                keys.top,
                "dynamics.size = {}",
                if solid.can_be_resized() { "{ scale = [0.94, 1.06] }" } else { "false" }
            );
        }
        Ok(solid)
    }
}

fn missing(task: &Task, kind: &str, name: &str) -> InputError {
    InputError::new(task.name(), format!("its scene has no {kind} `{name}`"), "correct its [grasp]")
}

fn quoted_key(name: &str) -> String {
    if name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        name.to_owned()
    } else {
        quoted(name)
    }
}

/// For an attribute, to a hundredth of a millimetre.
fn numbers(values: impl IntoIterator<Item = f64>) -> String {
    Vec::from_iter(values.into_iter().map(|value| ((value * 1e5).round() / 1e5 + 0.0).to_string())).join(" ")
}

fn pose_attributes(position: glam::DVec3, turn: glam::DQuat) -> String {
    format!(r#"pos="{}" quat="{}""#, numbers(position.to_array()), numbers([turn.w, turn.x, turn.y, turn.z]))
}
