//! A built-in robot's meshes, which its owner may have from its maker.

use std::path::Path;
use std::sync::Arc;

use saccade_contract::{MakerModel, MakerPart, Pose, Robot};
use saccade_support::{InputError, files};

/// The largest of the SO-101's is a tenth of this.
const MAX_BYTES: u64 = 32 << 20;
const PLASTIC: [u8; 3] = [242, 199, 41];
const SERVO: [u8; 3] = [26, 26, 28];

/// An STL file on one of a robot's bodies.
#[derive(Clone, Debug, PartialEq)]
pub struct BodyMesh {
    pub(crate) body: String,
    pub(crate) pose: Pose,
    pub(crate) colour: [u8; 3],
    pub(crate) stl: Arc<[u8]>,
}

impl BodyMesh {
    /// Every one that the robot has a body for, and no bracket for a camera that it lacks.
    pub fn read_all(robot: &Robot, folder: &Path) -> Result<Vec<Self>, InputError> {
        let unknown = || InputError::new(&robot.model, "is not a robot whose meshes are known", "leave out --meshes");
        let is_present = |part: &MakerPart| {
            robot.bodies.iter().any(|body| body.name == part.body)
                && part.holds.iter().all(|held| robot.cameras.iter().any(|camera| &camera.name == held))
        };
        let read = |MakerPart { body, file, material, pos, quat, .. }: MakerPart| {
            let stl = files::read_bytes(&MakerModel::find(folder, &file)?, MAX_BYTES)?.into();
            let colour = if material == "servo" { SERVO } else { PLASTIC };
            Ok(Self { body, pose: Pose { position: pos, orientation: quat }, colour, stl })
        };
        MakerModel::of(&robot.model).ok_or_else(unknown)?.parts.into_iter().filter(is_present).map(read).collect()
    }
}
