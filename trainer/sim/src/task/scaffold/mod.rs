//! Writes a first task file for a scene, from what the scene holds.

mod camera;
mod joints;
mod kinematics;
mod reach;
mod walk;
mod workspace;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use saccade_physics::{Model, Object};
use saccade_support::InputError;

use super::Task;
use crate::source::{Source, max_speeds};
use crate::values::quoted;

/// A task file that runs as it is, and is there to be edited.
#[non_exhaustive]
pub struct Scaffold {
    /// Its text.
    pub text: String,
    /// What was decided for its user.
    pub notes: Vec<String>,
}

/// A scene, and what has been decided about it so far.
struct Draft {
    name: String,
    model: Arc<Model>,
    /// The joints' velocity limits, if it is a URDF.
    urdf_speeds: Option<HashMap<String, f64>>,
    /// The scene's `home` keyframe, or else its first.
    key: Option<usize>,
    /// Entries of `scene_edits`.
    edits: Vec<String>,
    /// MJCF sections.
    additions: Vec<String>,
    notes: Vec<String>,
}

impl Task {
    /// A task named `name` for the MJCF or URDF file `scene`, to which it refers as `written_path`. A legged robot is
    /// to walk, and any other to reach.
    pub fn scaffold(name: &str, scene: &Path, written_path: &str) -> Result<Scaffold, InputError> {
        let source = Source::of_scene(scene)?;
        let model = Arc::new(source.compile(&source.scene, &scene.display().to_string())?);
        let key = model.id(Object::Key, "home").or(named(&model, Object::Key).next().map(|(key, _)| key));
        let urdf_speeds = max_speeds(&source.scene);
        let mut draft =
            Draft { name: quoted(name), model, urdf_speeds, key, edits: vec![], additions: vec![], notes: vec![] };
        let joints = match joints::find(&mut draft) {
            Ok(joints) => joints,
            Err(cause) if draft.model.count(Object::Actuator) > 0 => {
                draft
                    .notes
                    .push(format!("it has no robot, so it can be trained and evaluated, but not deployed: {cause}"));
                Vec::new()
            }
            Err(cause) => return Err(InputError::new(scene.display(), cause, "give it named hinges or slides")),
        };
        let (period, rest) = match walk::legs(&draft, &joints) {
            Some(legs) => (walk::PERIOD, walk::task(&mut draft, joints, &legs)),
            None => (reach::PERIOD, reach::task(&mut draft, joints)),
        };

        let Draft { name, model, edits, additions, notes, .. } = draft;
        let mut text = format!(
            "# docs/tasks.md lists every key and term. `saccade-lab tasks check` and `preview` show what an edit does.\n\
             format = 2\nname = {name}\nscene = {}\ncontrol_rate = {:.6}\n",
            quoted(written_path),
            1.0 / control_period(&model, period)
        );
        text.extend(
            key.and_then(|key| model.name(Object::Key, key)).map(|key| format!("keyframe = {}\n", quoted(key))),
        );
        if !additions.is_empty() {
            text += &format!("scene_additions = {}\n", quoted(&(additions.join("\n") + "\n")));
        }
        if !edits.is_empty() {
            text += &format!("scene_edits = {}\n", list(edits));
        }
        Ok(Scaffold { text: text + &rest, notes })
    }
}

impl Draft {
    /// Where the scene starts.
    fn qpos(&self) -> Vec<f64> {
        self.key.map_or(self.model.qpos0(), |key| self.model.key_qpos(key)).to_vec()
    }

    /// `name`, or with a number if the scene has something of that name.
    fn unused(&self, name: &str) -> String {
        let kinds = [Object::Body, Object::Geom, Object::Site, Object::Camera];
        let is_taken = |name: &str| {
            kinds.iter().flat_map(|&kind| named(&self.model, kind)).any(|(_, own)| own.split('/').next() == Some(name))
        };
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        names.find(|name| !is_taken(name)).unwrap_or_default()
    }

    /// Puts MJCF inside a named body.
    fn add_to_body(&mut self, body: &str, mjcf: &str) {
        self.edits.push(format!("{{ tag = \"body\", with.name = {}, add = {} }}", quoted(body), quoted(mjcf)));
    }

    /// The scene's first plane: its name if it has one, and its height.
    fn floor(&self) -> Option<(Option<&str>, f64)> {
        let model = &self.model;
        let plane =
            (0..model.count(Object::Geom)).find(|&geom| model.geom_type(geom) == saccade_physics::GeomType::Plane)?;
        let height = model.body_pose(model.geom_bodyid(plane)).apply(model.geom_pos()[plane])[2];
        Some((model.name(Object::Geom, plane), height))
    }
}

/// The whole number of timesteps that is nearest to `wanted`, in seconds.
fn control_period(model: &Model, wanted: f64) -> f64 {
    (wanted / model.timestep()).round().max(1.0) * model.timestep()
}

fn named(model: &Model, kind: Object) -> impl DoubleEndedIterator<Item = (usize, &str)> {
    (0..model.count(kind)).filter_map(move |index| Some((index, model.name(kind, index)?)))
}

/// A body, and then those above it, without the world.
fn ancestors(model: &Model, body: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(body), |&body| Some(model.body_parentid(body))).take_while(|&body| body > 0)
}

fn has_word(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.to_lowercase().contains(word))
}

/// A TOML array with a line for each entry.
fn list(entries: impl IntoIterator<Item = String>) -> String {
    format!("[\n{}]", entries.into_iter().map(|entry| format!("    {entry},\n")).collect::<String>())
}

/// To four significant digits, and at most six decimals.
fn short(value: f64) -> f64 {
    format!("{:.3e}", (value * 1e6).round() / 1e6).parse::<f64>().unwrap_or(value) + 0.0
}

/// For an MJCF attribute.
fn spaced(vector: glam::DVec3) -> String {
    vector.to_array().map(|part| short(part).to_string()).join(" ")
}
