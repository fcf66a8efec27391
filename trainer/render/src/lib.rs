//! The training renderer: a ray caster for small images, vectorised with the widest instructions that the CPU has.
//!
//! A [`Framebuffer`] renders a [`Scene`] through a [`Camera`], one tile of pixels to a register. `analytic` finds how
//! much of each pixel a primitive covers from a single ray. `samples` casts several, for depth images and for scenes
//! with meshes or materials. Either way the backdrop fills what is left, and the sensor adds noise and rounds to bytes.
//! Patterns, procedural textures, shadows and the webcam's processing work with both.
//!
//! Code that uses `Lanes` must inline into the function that `pulp` compiles for each instruction set.

mod analytic;
mod backdrop;
mod bounds;
mod framebuffer;
mod lanes;
mod mesh;
mod pattern;
mod procedural;
mod samples;
mod scene;
mod sensor;
mod shadows;
mod texture;
mod tile;
mod view;
mod webcam;

pub use framebuffer::{Framebuffer, Sampling};
pub use mesh::Mesh;
pub use pattern::Pattern;
pub use procedural::{ProceduralTexture, TextureFamily};
pub use scene::{Backdrop, Camera, Geom, Lamp, Light, Scene, Shape};
pub use texture::{Material, Primitive, Texture, UvMapping};
pub use webcam::Webcam;
