//! Batched MuJoCo physics, the batch renderer, tasks and randomisation.
//!
//! A [`Task`] is an MJCF scene and a TOML file of named terms. A [`Batch`] steps and draws many randomised copies of
//! it on rayon's threads, with results that do not depend on how many threads there are. A [`World`] is one copy
//! with no randomisation, for a simulated robot to be built on.

mod batch;
mod cards;
mod crop;
mod describe;
mod dynamics;
mod env;
mod equations;
mod feasible;
mod looks;
mod measurements;
mod moment;
mod opengl;
mod physics;
mod placement;
mod props;
mod render;
mod scaffold;
mod scenery;
mod servo;
mod source;
mod stage;
mod task;
mod terrain;
mod try_out;
mod worker;
mod world;

pub use batch::{Batch, Images, Snapshot};
pub use cards::{Card, CardFrame};
pub use env::{Env, Outcome, Transition};
pub use measurements::Measurements;
pub use moment::SceneState;
pub use opengl::{OpenGlCamera, OpenGlOptions};
pub use render::Sampling;
pub use task::{ObservationConfig, ObservationKind, Task};
pub use try_out::EnvCheck;
pub use worker::Timings;
pub use world::World;
