//! SDPG and the standard algorithms, checkpoints, datasets and export.
//!
//! An [`Agent`] runs any [`Algorithm`]. It owns no clock: the caller says how much time has passed, and decides when to
//! save a checkpoint or export a policy.

mod agent;
mod algorithm;
mod config;
mod context;
mod dataset;
mod distributed;
mod env;
mod export;
mod history;
mod learner;
mod losses;
mod memory;
mod networks;
mod normalise;
mod off_policy;
mod ppo;
mod sdpg;
mod tensor_file;

pub use agent::{Agent, CheckpointInfo};
pub use algorithm::Algorithm;
pub use config::AgentSettings;
pub use dataset::{Episode, RealExample, recording, trajectories};
pub use distributed::Communicator;
pub use env::{Actions, Environment, Step};
pub use export::Export;
pub use history::{CurvePoint, EpisodeResult, History, Iteration};
pub use memory::require as require_memory;
pub use networks::EncoderSpeed;
pub use saccade_nn::Device;
pub use saccade_sim::Outcome;
