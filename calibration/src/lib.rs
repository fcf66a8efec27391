//! Calibrates a robot's camera intrinsics, joint zeros, camera poses and servo dynamics, and converts other programs'
//! calibration files.
//!
//! Nothing here opens a device. Callers supply images and readings, and make the moves that are requested.

mod alignment;
mod builtin;
mod collision;
mod coverage;
mod detect;
mod direction;
mod dynamics;
mod edges;
mod exchange;
mod gray_image;
mod hand_eye;
mod intrinsics;
mod pnp;
mod print;
mod reference;
mod solve;
mod target;
mod tracking;
mod zero;

pub use builtin::{builtin_robot, full_range_joints};
pub use collision::CollisionChecker;
pub use coverage::Coverage;
pub use detect::Detection;
pub use direction::Movement;
pub use dynamics::{JointFit, Sample, ServoFit, StepResponse, Video, camera_delay, fit_servos};
pub use edges::Edges;
pub use exchange::{Calibration, ImportOptions, Imported, LerobotUnits, lerobot_files, to_lerobot, to_ros};
pub use gray_image::GrayImage;
pub use hand_eye::{CameraFit, HandEye, Overlay, PoseFit, board_pose};
pub use intrinsics::{IntrinsicsFit, MAX_VIEWS, fit_intrinsics};
pub use print::to_pdf;
pub use reference::{CameraMotion, Reference, ReferenceCheck};
pub use target::Target;
pub use tracking::{TimedEdges, Tracking, TrackingFit, ZeroError};
pub use zero::{JointZero, RangeOfMotion};
