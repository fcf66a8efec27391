//! A simulated robot behind a real serial port and camera stream.
//!
//! The robot program opens the twin's pseudo-terminal and MJPEG stream as it would open hardware. The twin is
//! deliberately not the training simulator's mirror: it draws with MuJoCo's OpenGL renderer, through a lens and JPEG,
//! in a room that training never shows, and its servos are not the nominal ones. Success here is evidence that a
//! policy transfers, but it is still simulated.

mod assembly;
mod board;
mod camera;
mod comparison;
mod description;
mod fault;
mod go2;
mod line;
mod miscalibration;
mod operator;
mod options;
mod rig;
mod room;
mod serial;
mod servo;
mod threads;
mod twin;

pub use camera::{Exposure, Viewfinder};
pub use comparison::Comparison;
pub use fault::Fault;
pub use go2::{Go2Rig, Go2Truth, Go2Twin};
pub use line::Damage;
pub use operator::Operator;
pub use options::{Firmware, Options};
pub use rig::{GroundTruth, Rig};
pub use room::Room;
pub use servo::Preset;
pub use twin::Twin;
