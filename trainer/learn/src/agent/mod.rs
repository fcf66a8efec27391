//! The standard algorithms: PPO, one off-policy actor-critic with SAC and its relatives as settings, and DQN.

mod algorithm;
mod arena;
mod average;
mod core;
mod environment;
mod off_policy;
mod persist;
mod ppo;
mod run;
pub(crate) mod settings;

pub use algorithm::Algorithm;
pub use environment::{Actions, Environment, Step};
pub(crate) use persist::CHECKPOINT;
pub use run::Agent;
pub use settings::AgentSettings;
