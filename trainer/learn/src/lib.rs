//! Networks, SDPG, checkpoints, saved episodes and ONNX export.
//!
//! A [`Trainer`] owns no clock and no files: its caller says how far through the budget it is, and decides when to
//! take a checkpoint or export a policy.

mod checkpoint;
mod export;
mod nn;
mod sdpg;
mod settings;
mod tensor_file;
mod trajectory;

pub use export::Export;
pub use nn::Device;
pub use sdpg::{CurvePoint, EpisodeResult, History, Iteration, Trainer};
pub use settings::Settings;
pub use trajectory::Trajectory;
