//! All that a task is made of, gathered from the built-in files, from disk or from a policy file.

mod assets;
mod collada;
mod layers;
mod location;
mod maker_collisions;
mod measurements;
mod merge;
mod mesh;
mod mounts;
mod observation;
mod package;
mod photo;
mod robot_meshes;
mod scene;
mod servos;
mod spec;
mod urdf;
mod xml;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use saccade_physics::Model;
use saccade_render::Texture;
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use self::assets::Assets;
pub(crate) use self::layers::Layers;
use self::location::Location;
pub(crate) use self::location::built_in_tasks;
pub(crate) use self::maker_collisions::with_maker_collisions;
pub use self::measurements::Measurements;
pub(crate) use self::measurements::{DESK_PHOTO, bracket, move_camera, show_desk};
pub(crate) use self::mesh::read_triangles;
pub(crate) use self::mounts::Mounted;
pub use self::observation::{ObservationConfig, ObservationKind};
use self::package::Package;
pub(crate) use self::photo::square_photo;
pub(crate) use self::robot_meshes::with_meshes;
use self::scene::Expanded;
pub(crate) use self::servos::{GRAVITY, SLIDE_TRAVEL, ServoSpec, within_one_turn};
pub(crate) use self::spec::{ActionSpec, CameraSpec, GraspSpec, RobotSpec, TaskSpec};
pub(crate) use self::urdf::max_speeds;
pub(crate) use self::xml::{append_sections, escaped};
use crate::randomise::VisualTerm;
use crate::values::{SpecError, require_within};

/// Of a task file.
const FORMAT: u32 = 2;
/// Of a [`Source`], as policies and checkpoints embed it.
const EMBEDDED_FORMAT: u32 = 3;
/// The fraction of its size by which simplifying may change a mesh, unless the task says otherwise.
const MESH_TOLERANCE: f32 = 0.01;

/// Self-contained, so that a policy file or a checkpoint can carry it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    format: u32,
    /// The task file.
    definition: String,
    /// The one that it extends, the one which that extends, and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bases: Vec<String>,
    /// Its scene, with its includes expanded and the task's edits made.
    pub(crate) scene: String,
    /// The checksum of the package that holds every file of that scene, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    package: Option<String>,
    #[serde(default, skip_serializing_if = "Assets::is_empty")]
    assets: Assets,
    #[serde(rename = "senses", default, skip_serializing_if = "ObservationConfig::is_default")]
    pub(crate) observation: ObservationConfig,
    #[serde(default, skip_serializing_if = "Measurements::is_default")]
    pub(crate) measurements: Measurements,
    /// What was mended while its files were read.
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

impl Source {
    pub(crate) fn find(name_or_path: &str) -> Result<Self, InputError> {
        let (layers, locations) = read_layers(name_or_path)?;
        let spec = layers.spec()?;
        let mut source = Self { format: EMBEDDED_FORMAT, ..Self::default() };
        source.read_scene(&layers, &spec, &locations)?;
        for file in spec.looks.iter().flat_map(VisualTerm::photo_files) {
            source.assets.insert(photo::key(file), photo::downscaled(&scene::first_that_exists(&locations, file))?)?;
        }
        let mut texts = layers.0.into_iter().map(|layer| layer.text);
        (source.definition, source.bases) = (texts.next().unwrap_or_default(), texts.collect());
        Ok(source)
    }

    /// A task's description, and the megabytes of the package that its scene is in, without reading that scene.
    pub(crate) fn summary(name_or_path: &str) -> Result<(String, u32), InputError> {
        let spec = read_layers(name_or_path)?.0.spec()?;
        Ok((spec.description, Package::of_scene(&spec.scene).map_or(0, |(package, ..)| package.megabytes)))
    }

    /// `locations` are those of the task's files. With none, only the package that the scene is in is read.
    fn read_scene(&mut self, layers: &Layers, spec: &TaskSpec, locations: &[Location]) -> Result<(), InputError> {
        let tolerance = spec.mesh_tolerance.unwrap_or(MESH_TOLERANCE);
        require_within("mesh_tolerance", tolerance, 0.0, 0.25).map_err(|error| layers.locate(error))?;
        let packaged = Package::of_scene(&spec.scene);
        let folder = packaged.map(|(package, name, _)| package.install(name)).transpose()?;
        let outside =
            || layers.locate(("`scene`: it needs files from outside its package".into(), "copy the file again".into()));
        let main = match (packaged, &folder) {
            (Some((.., path)), Some(folder)) => {
                Location::Disk(files::confined(&folder.join(path), folder).ok_or_else(outside)?)
            }
            _ => locations.get(layers.holder("scene")).ok_or_else(outside)?.beside(&spec.scene),
        };
        let Expanded { text, files, notes } = scene::expand_includes(&main)?;
        let scene = scene::edit(&text, spec).map_err(|error| layers.locate(error))?;
        let beside = [files, locations.to_vec()].concat();
        let is_packaged = |file: &Path| folder.as_ref().is_some_and(|folder| files::confined(file, folder).is_some());
        let mut is_all_packaged = true;
        self.scene = self.assets.embed_all(&scene, &beside, tolerance, &mut |file| {
            is_all_packaged &= is_packaged(file);
            if is_all_packaged || !locations.is_empty() { Ok(()) } else { Err(outside()) }
        })?;
        self.package = packaged.filter(|_| is_all_packaged).map(|(package, ..)| package.sha256.clone());
        // What a built-in task's model needed is nothing that its user can act on.
        self.notes = if packaged.is_some() { Vec::new() } else { notes };
        Ok(())
    }

    /// A scene alone, for which there is no task yet.
    pub(crate) fn of_scene(path: &Path) -> Result<Self, InputError> {
        let Expanded { text, files, .. } = scene::expand_includes(&Location::Disk(path.to_owned()))?;
        let mut source = Self::default();
        source.scene = source.assets.embed_all(&text, &files, MESH_TOLERANCE, &mut |_| Ok(()))?;
        Ok(source)
    }

    /// Without a scene that its package gives back.
    pub(crate) fn to_json(&self) -> String {
        let mut stored = self.clone();
        if stored.package.is_some() {
            stored.scene.clear();
            stored.assets.0.retain(|name, _| name.starts_with(&photo::key("")));
        }
        serde_json::to_string(&stored).expect("strings and numbers always serialise")
    }

    pub(crate) fn from_json(json: &str, origin: &str) -> Result<Self, InputError> {
        let mut source = Self { format: EMBEDDED_FORMAT, ..document::parse_json(json, origin, EMBEDDED_FORMAT)? };
        if let Some(checksum) = source.package.take() {
            let layers = source.layers(origin)?;
            let spec = layers.spec()?;
            if Package::of_scene(&spec.scene).is_none_or(|(package, ..)| package.sha256 != checksum) {
                let cause =
                    format!("its robot model is in a package that this saccade does not know, of SHA-256 {checksum}");
                return Err(InputError::new(origin, cause, "update saccade"));
            }
            source.read_scene(&layers, &spec, &[])?;
        }
        Ok(source)
    }

    pub(crate) fn layers(&self, origin: &str) -> Result<Layers, InputError> {
        let (mut layers, mut origin) = (Layers::default(), origin.to_owned());
        for text in [&self.definition].into_iter().chain(&self.bases) {
            origin = layers.push(text.clone(), origin)?.unwrap_or_default();
        }
        Ok(layers)
    }

    /// The same beneath one more file, which has these `keys`. Errors name the task.
    pub(crate) fn extended(&self, name: &str, keys: &str) -> Result<Self, InputError> {
        let (mut source, quoted) = (self.clone(), toml::Value::from(name));
        let definition = format!("format = {FORMAT}\nextends = {quoted}\nname = {quoted}\n{keys}");
        source.bases.insert(0, std::mem::replace(&mut source.definition, definition));
        let (layers, made) = (source.layers(name)?, self.layers(name)?.spec()?.scene_edits.len());
        let edited = scene::apply_edits(self.scene.clone(), &layers.spec()?.scene_edits, made);
        Ok(Self { scene: edited.map_err(|error| layers.locate(error))?, ..source })
    }

    /// The same, carrying the photo in `file` under this name.
    pub(crate) fn with_photo(&self, name: &str, file: &Path) -> Result<Self, InputError> {
        let mut source = self.clone();
        source.assets.insert(photo::key(name), photo::downscaled(&Location::Disk(file.to_owned()))?).map(|()| source)
    }

    pub(crate) fn has_any_photo(&self) -> bool {
        self.assets.0.keys().any(|name| name.starts_with(&photo::key("")))
    }

    pub(crate) fn has_photo(&self, name: &str) -> bool {
        self.assets.0.contains_key(&photo::key(name))
    }

    /// Compiles `mjcf`, which is the scene or a variation of it. Errors name `origin`.
    pub(crate) fn compile(&self, mjcf: &str, origin: &str) -> Result<Model, InputError> {
        let compiled = self.assets.check_complete(mjcf).and_then(|()| Model::compile(mjcf, self.assets.files()));
        compiled.map_err(|cause| {
            let cause = cause.trim();
            let quoted = xml::quote_line(mjcf, cause).map_or_else(String::new, |line| format!("\n  at: {line}"));
            let remedy = "correct the scene; line numbers count included files as if they were pasted in";
            InputError::new(origin, format!("{cause}{quoted}"), remedy)
        })
    }

    /// Decodes the photos that `terms` show.
    pub(crate) fn photos(&self, terms: &[VisualTerm]) -> Result<HashMap<String, Arc<Texture>>, SpecError> {
        let decode = |file: &String| {
            let missing = || (format!("it does not carry the photo `{file}`"), "copy it again".to_owned());
            let texture = self.assets.0.get(&photo::key(file)).and_then(|jpeg| photo::texture(jpeg));
            Ok((file.clone(), Arc::new(texture.ok_or_else(missing)?)))
        };
        terms.iter().flat_map(VisualTerm::photo_files).map(decode).collect()
    }
}

/// A task's file and those that it extends.
fn read_layers(name_or_path: &str) -> Result<(Layers, Vec<Location>), InputError> {
    let mut locations = vec![Location::of_task(name_or_path, None)?];
    let mut layers = Layers::default();
    let mut origin = name_or_path.to_owned();
    while let Some(base) = layers.push(locations[locations.len() - 1].read_text()?, origin)? {
        let location = Location::of_task(&base, locations.last());
        locations.push(location.map_err(|error| layers.locate_in_last("extends", &error))?);
        origin = base;
    }
    Ok((layers, locations))
}
