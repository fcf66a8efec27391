//! The training renderer: a ray caster for small images, vectorised with the widest instructions that the CPU has.
//!
//! A [`Framebuffer`] renders a [`Scene`] through a [`Camera`], to colour and depth. Each geom is tested only against
//! the rays inside its bounding rectangle, several rays at a time. A mesh's triangles are each drawn in the same way.

mod bounds;
mod framebuffer;
mod lanes;
mod mesh;
mod scene;
mod shapes;
mod texture;

pub use framebuffer::{Framebuffer, Sampling};
pub use mesh::Mesh;
pub use scene::{Camera, Geom, Light, Pattern, Scene, Shape};
pub use texture::{Backdrop, Material, Primitive, Texture, UvMapping};
