//! The training renderer: a ray caster for small images, vectorised with the widest instructions that the CPU has.
//!
//! Each solid is tested only against the rays inside its bounding rectangle, several rays at a time, into a depth
//! buffer. A mesh's triangles are each drawn in the same way.

mod backdrop;
mod bounds;
mod canvas;
mod develop;
mod draw;
mod lanes;
mod mesh;
mod scene;
mod shapes;
mod texture;

pub(crate) use canvas::Canvas;
pub use canvas::Sampling;
pub(crate) use mesh::Mesh;
pub(crate) use scene::{Camera, Light, Pattern, Scene, Shape, Solid};
pub(crate) use texture::{Backdrop, Form, Paint, Texture, Wrapping};
