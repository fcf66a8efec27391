//! Tasks, and batches of randomised environments that run them.
//!
//! A [`Task`] is an MJCF scene and a TOML file of named terms. A [`Batch`] steps and renders many randomised copies of
//! it on rayon's threads, with results that do not depend on how many threads there are. A [`World`] is one copy
//! with no randomisation, for a simulated robot to be built on.
//!
//! Each module uses only those before it: `values`, `randomise`, `terms`, `scene_builder`, `source`, `task`, `env`.

mod env;
mod randomise;
mod scene_builder;
mod source;
mod task;
mod terms;
mod values;

pub use env::{
    Batch, Card, CardFrame, Difficulty, Env, EnvCheck, Images, OpenGlCamera, OpenGlOptions, Outcome, Surface,
};
pub use env::{LeggedWorld, PhysicsBackend, SceneState, ServoResponse, Snapshot, Timings, Transition, World};
pub use saccade_render::Sampling;
pub use source::{Measurements, ObservationConfig, ObservationKind};
pub use task::{Colour, Mirror, ObjectOptions, ObjectShape, Ranges, Scaffold, Task};
