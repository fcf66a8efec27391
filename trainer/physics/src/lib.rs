//! Compiled MJCF models, and the back ends that simulate them. No other crate calls MuJoCo.
//!
//! MuJoCo compiles the [`Model`] for every back end. An environment is a [`State`] and its [`ModelParams`], which a
//! [`Physics`] loads, steps, reads into [`Data`] and saves. Arrays keep the names and layouts of `mjModel` and `mjData`.
//! Their numbers are [`Real`]s, which hold one environment as an `f64`, or a block of sixteen as an [`F32x16`].

#[cfg(test)]
mod conformance;
mod data;
mod f32x16;
mod model;
mod mujoco;
mod opengl;
mod params;
mod physics;
mod real;
pub mod simd;

pub use data::{Contact, Data, Outputs, State};
pub use f32x16::{F32x16, Mask16};
pub use model::{Coupling, GeomType, JointAddress, MeshData, Model, Object};
pub use mujoco::Mujoco;
pub use opengl::OpenGlRenderer;
pub use params::ModelParams;
pub use physics::{DIVERGED_SPEED, Physics};
pub use real::{Mask, Real};
