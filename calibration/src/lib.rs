//! Measures a robot's lenses, joints, camera poses and servo dynamics, and reads other programs' measurements.
//!
//! Nothing here opens a device. Callers bring pictures and readings, and make the moves that are asked for.

mod builtin;
mod clearance;
mod coverage;
mod detect;
mod direction;
mod dynamics;
mod exchange;
mod lens;
mod picture;
mod plane;
mod pose;
mod print;
mod solve;
mod target;
mod zero;

pub use builtin::{builtin_robot, whole_joints};
pub use clearance::Clearance;
pub use coverage::Coverage;
pub use detect::Sighting;
pub use direction::Movement;
pub use dynamics::{Exercise, Film, JointFit, Sample, ServoFit, camera_delay, fit_servos};
pub use exchange::{Calibration, ImportOptions, Imported, lerobot_files, to_lerobot, to_ros};
pub use lens::{LensFit, MAX_VIEWS, fit_lens};
pub use picture::Picture;
pub use pose::{CameraFit, Overlay, PoseFit, Survey, board_pose};
pub use print::{Printout, printable};
pub use target::Target;
pub use zero::{JointZero, Travel};
