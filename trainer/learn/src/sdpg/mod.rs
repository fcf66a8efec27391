//! SDPG, the stochastic decoupled policy gradient of You et al. (2026).
//!
//! Only a few nominal environments are drawn and shown to the actor. Each leads physics-only copies, which replay
//! its actions with noise. How the copies fare says which way each action should move, and the actor is regressed
//! towards that. No gradient passes through the physics or the renderer.

mod critic;
mod estimator;
mod persist;
mod policy;
mod rewards;
mod rollout;
mod targets;
mod trainer;

pub use trainer::Trainer;
