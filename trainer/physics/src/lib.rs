//! Compiled MJCF models, and the back ends that simulate them. No other crate calls MuJoCo.
//!
//! MuJoCo compiles the [`Model`] for every back end. An environment is a [`State`] and its [`ModelParams`], which a
//! [`Physics`] loads, steps, reads into [`Data`] and saves. Arrays keep the names and layouts of `mjModel` and `mjData`.

#[cfg(test)]
mod conformance;
mod data;
mod model;
mod mujoco;
mod opengl;
mod params;
mod physics;

pub use data::{Contact, Data, Outputs, State};
pub use model::{GeomType, JointAddress, MeshData, Model, Object};
pub use mujoco::Mujoco;
pub use opengl::OpenGlRenderer;
pub use params::ModelParams;
pub use physics::{DIVERGED_SPEED, Diverged, Physics};
