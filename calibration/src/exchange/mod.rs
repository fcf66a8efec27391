//! Calibration files: saccade's own, and other programs'.

mod camera;
mod lerobot;
mod lerobot_units;
mod ost;
mod tree;

use std::path::Path;

use saccade_contract::{Intrinsics, Joint, Robot};
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::camera::to_ros;
pub use self::lerobot::{lerobot_files, to_lerobot};
pub use self::lerobot_units::LerobotUnits;
use crate::{JointZero, full_range_joints};

const FORMAT: u32 = 1;

/// A cause and its remedy.
type ImportError = (String, &'static str);

/// What a calibration file holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Calibration {
    /// A camera's intrinsics.
    Lens(Intrinsics),
    /// An arm's zeros.
    Joints(Vec<JointZero>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CalibrationFile {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    lens: Option<Intrinsics>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    joints: Vec<JointZero>,
}

impl Calibration {
    /// Writes saccade's own calibration file, with a backup of one that is there. [`Imported::read`] reads it.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let stored = match self.clone() {
            Self::Lens(lens) => CalibrationFile { format: FORMAT, lens: Some(lens), joints: Vec::new() },
            Self::Joints(joints) => CalibrationFile { format: FORMAT, lens: None, joints },
        };
        let text = toml::to_string(&stored).map_err(|error| InputError::new(path.display(), error, "measure again"))?;
        files::write_with_backup(path, text.as_bytes())
    }
}

/// What a file may not state itself.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Which of its cameras or arms, by the name that the file gives. Otherwise its first camera, or only arm.
    pub camera: Option<String>,
    /// The size of the images that it was made from.
    pub calibrated_at: Option<[u32; 2]>,
    /// Whether four distortion terms with no named model are a fisheye's.
    pub fisheye: bool,
    /// The joints that the arm must have. Otherwise the SO-101's.
    pub joints: Option<Vec<Joint>>,
    /// Those of them that are known to be reversed.
    reversed: Vec<String>,
}

impl ImportOptions {
    /// For a file that is to go into this robot.
    pub fn for_robot(robot: &Robot) -> Self {
        let reversed = JointZero::all_of(robot).into_iter().filter(|zero| zero.reversed).map(|zero| zero.name);
        Self { joints: Some(full_range_joints(robot)), reversed: reversed.collect(), ..Self::default() }
    }

    /// A sweep does not measure direction, so a joint that the robot has reversed stays reversed.
    fn keep_directions(&self, zeros: &mut [JointZero]) -> Result<(), ImportError> {
        for joint in self.joints.iter().flatten().filter(|joint| self.reversed.contains(&joint.name)) {
            for zero in zeros.iter_mut().filter(|zero| zero.name == joint.name) {
                *zero = zero.with_direction(joint, true).map_err(|cause| (cause, "measure that joint again"))?;
            }
        }
        Ok(())
    }
}

/// A calibration, and where it came from.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The file's kind, such as `ros`.
    pub format: &'static str,
    /// What it holds.
    pub calibration: Calibration,
    /// False for intrinsics whose file gives no image size. Their width and height are then meaningless.
    pub has_size: bool,
    /// What its user should know.
    pub notes: Vec<String>,
}

impl Imported {
    /// Recognises a text file by its contents, and a NumPy archive by its extension, and reads it.
    pub fn read(path: &Path, options: &ImportOptions) -> Result<Self, InputError> {
        let refuse = |(cause, remedy): ImportError| InputError::new(path.display(), cause, remedy);
        let read_tree = |tree: Value| {
            let unknown = ("is not a calibration that saccade knows".to_owned(), tree::KNOWN_FORMATS);
            lerobot::read(&tree, options).or_else(|| camera::read(&tree, options)).unwrap_or(Err(unknown))
        };
        if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npz")) {
            let imported = read_tree(tree::from_npz(path)?).map_err(refuse)?;
            return Ok(Self { format: "numpy", ..imported });
        }
        let text = files::read_text(path)?;
        let is_ours = text.lines().any(|line| line.split_once('=').is_some_and(|(key, _)| key.trim() == "format"));
        let imported = match is_ours {
            true => read_own(document::parse_toml(&text, path.display(), FORMAT)?, options),
            false => match ost::parse(&text) {
                Some(tree) => read_tree(tree).map(|imported| Self { format: "ros-ini", ..imported }),
                None => tree::parse(&text).and_then(read_tree),
            },
        };
        imported.map_err(refuse)
    }

    fn new(format: &'static str, calibration: Calibration) -> Self {
        let zeros = if let Calibration::Joints(zeros) = &calibration { &zeros[..] } else { &[] };
        let note =
            |zero: &JointZero| Some(format!("the zero of `{}` was not measured: {}", zero.name, zero.why_unswept()?));
        Self { format, notes: zeros.iter().filter_map(note).collect(), calibration, has_size: true }
    }
}

fn read_own(stored: CalibrationFile, options: &ImportOptions) -> Result<Imported, ImportError> {
    let calibration = match stored {
        CalibrationFile { lens: Some(lens), joints, .. } if joints.is_empty() => {
            lens.check().map(|()| Calibration::Lens(lens)).map_err(|cause| (cause, "correct it"))?
        }
        CalibrationFile { lens: None, mut joints, .. } if !joints.is_empty() => {
            lerobot::check_ids(&joints)?;
            let names: Vec<_> = joints.iter().map(|joint| joint.name.as_str()).collect();
            options.joints.iter().try_for_each(|wanted| lerobot::check_names(&names, wanted))?;
            options.keep_directions(&mut joints)?;
            Calibration::Joints(joints)
        }
        _ => return Err(("must hold either a `lens` or `joints`".to_owned(), "keep each in a file of its own")),
    };
    Ok(Imported::new("saccade", calibration))
}
