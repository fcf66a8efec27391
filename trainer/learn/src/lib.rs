//! Networks, SDPG and the standard algorithms, checkpoints, saved episodes and ONNX export.
//!
//! A [`Trainer`] runs SDPG and an [`Agent`] any other [`Algorithm`]. Neither owns a clock: the caller says how much
//! time has passed, and decides when to take a checkpoint or export a policy.

mod agent;
mod checkpoint;
mod distributed;
mod export;
mod losses;
mod memory;
mod networks;
mod normalise;
mod obs;
mod progress;
mod sdpg;
mod settings;
mod synopsis;
mod tensor_file;
mod trajectory;

pub use agent::{Actions, Agent, AgentSettings, Algorithm, Environment, Step};
pub use distributed::Communicator;
pub use export::Export;
pub use memory::require as require_memory;
pub use progress::{CurvePoint, EpisodeResult, History, Iteration};
pub use saccade_nn::Device;
pub use saccade_sim::Outcome;
pub use sdpg::Trainer;
pub use settings::Settings;
pub use synopsis::Synopsis;
pub use trajectory::Trajectory;
