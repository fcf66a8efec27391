//! The files that a built-in robot's maker publishes, which a user may have.

use std::path::{Path, PathBuf};

use saccade_support::{InputError, document};
use serde::Deserialize;

const FORMAT: u32 = 1;
const BUILT_IN: [(&str, &str); 1] = [("so101", include_str!("../../../../models/robots/so101-meshes.toml"))];

/// Where the maker's meshes and collision shapes belong on a built-in robot.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct MakerModel {
    /// The maker's MJCF file.
    pub file: String,
    /// Those of one body are consecutive.
    pub parts: Vec<MakerPart>,
    /// Likewise.
    pub collisions: Vec<MakerCollisions>,
}

/// A visual mesh.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MakerPart {
    /// Our model's body that carries it.
    pub body: String,
    /// An STL file, in metres.
    pub file: String,
    /// Our model's material for it.
    pub material: String,
    /// In that body's frame.
    pub pos: [f64; 3],
    /// As MJCF has it: w first, and of any length.
    pub quat: [f64; 4],
    /// The camera that it is a bracket for.
    pub holds: Option<String>,
}

/// The collision geoms of one of the maker's bodies.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MakerCollisions {
    /// The maker's body.
    pub from: String,
    /// The MJCF classes of the geoms.
    pub classes: Vec<String>,
    /// Our model's body, which has the same frame.
    pub body: String,
    /// The name by which tasks refer to them.
    pub name: String,
}

impl MakerModel {
    /// That of a kind of robot, such as `so101`, if it is built in.
    pub fn of(model: &str) -> Option<Self> {
        let (name, text) = BUILT_IN.iter().find(|(name, _)| *name == model)?;
        Some(document::parse_toml(text, name, FORMAT).expect("a test reads it"))
    }

    /// One of the maker's files, in `folder` or in its `assets`.
    pub fn find(folder: &Path, file: &str) -> Result<PathBuf, InputError> {
        let places = [folder.join(file), folder.join("assets").join(file)];
        places.iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
            let remedy = "give --meshes the folder of the maker's files (see docs/scenes.md)";
            InputError::new(places[0].display(), "there is no such file", remedy)
        })
    }
}
