//! A simulated robot behind a real serial port and camera stream.
//!
//! The robot program opens the twin's pseudo-terminal and MJPEG stream as it would open hardware. The twin is
//! deliberately not the training simulator's mirror: it draws with MuJoCo's OpenGL renderer, through a lens and JPEG,
//! in a room that training never shows, and its servos are not the nominal ones. Success here is evidence that a
//! policy transfers, but it is still simulated.

mod assembly;
mod audit;
mod camera;
mod camera_fault;
mod description;
mod episode;
mod fault;
mod firmware;
mod lens;
mod miscalibration;
mod noise;
mod options;
mod person;
mod preset;
mod qemu;
mod rig;
mod room;
mod sensor;
mod serial;
mod servo;
mod servo_bus;
mod stream;
mod twin;

pub use fault::Fault;
pub use miscalibration::Comparison;
pub use options::{Firmware, Options};
pub use person::Operator;
pub use preset::Preset;
pub use rig::{Damage, GroundTruth};
pub use twin::Twin;
