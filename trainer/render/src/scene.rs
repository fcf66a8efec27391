//! The renderer's input.
#![expect(missing_docs, reason = "only what a name does not say is documented")]

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3, Vec3A};

use crate::{Material, Mesh, Pattern, ProceduralTexture, Texture, Webcam};

/// Everything that one image shows.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub geoms: Vec<Geom>,
    pub light: Light,
    pub background: Vec3,
    /// Replaces the background colour.
    pub backdrop: Option<Backdrop>,
    /// The sensor's gain for each colour channel.
    pub exposure: Vec3,
    /// Standard deviation of the sensor's noise, as a fraction of full scale.
    pub noise: f32,
    pub noise_seed: u32,
    pub webcam: Option<Webcam>,
}

/// What is seen where there is no geom. A photo is cropped to the image's aspect ratio and magnified by `zoom`, and
/// `pan`, from 0 to 1, positions the crop. A procedural texture lies on the unit sphere, over the background colour.
#[derive(Clone, Debug)]
pub enum Backdrop {
    Skybox(Arc<Texture>),
    Procedural(ProceduralTexture),
    Photo { texture: Arc<Texture>, zoom: f32, pan: Vec2 },
}

/// A pinhole camera with square pixels.
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    /// From the optical frame (x right, y down, z forward) to the world.
    pub pose: Affine3A,
    /// In pixels.
    pub focal_length: f32,
    /// Pixels from the middle of the image to the optical axis.
    pub principal_point: Vec2,
}

#[derive(Clone, Debug)]
pub struct Geom {
    pub shape: Shape,
    /// From the shape's frame to the world.
    pub pose: Affine3A,
    pub colour: Vec3,
    pub pattern: Option<Pattern>,
    pub procedural: Option<ProceduralTexture>,
    pub material: Option<Material>,
}

impl Geom {
    /// With no texture.
    pub fn new(shape: Shape, pose: Affine3A, colour: Vec3) -> Self {
        Self { shape, pose, colour, pattern: None, procedural: None, material: None }
    }
}

/// A sphere is an ellipsoid, and a height field is a mesh. Cylinders and capsules lie along z. A plane is seen only
/// from above, and its half size may be infinite.
#[derive(Clone, Debug)]
pub enum Shape {
    Plane { half_size: Vec2 },
    Box { half_size: Vec3A },
    Ellipsoid { half_size: Vec3A },
    Cylinder { radius: f32, half_length: f32 },
    Capsule { radius: f32, half_length: f32 },
    Mesh(Arc<Mesh>),
}

impl Shape {
    /// The half size of its bounding box.
    pub(crate) fn half_bounds(&self) -> Vec3A {
        match *self {
            Self::Plane { half_size } => half_size.extend(0.0).into(),
            Self::Box { half_size } | Self::Ellipsoid { half_size } => half_size,
            Self::Cylinder { radius, half_length } => Vec3A::new(radius, radius, half_length),
            Self::Capsule { radius, half_length } => Vec3A::new(radius, radius, half_length + radius),
            Self::Mesh(ref mesh) => mesh.half_size,
        }
    }
}

/// White light: ambient, from two distant lamps, and along the camera's axis.
#[derive(Clone, Copy, Debug)]
pub struct Light {
    pub lamps: [Lamp; 2],
    pub ambient: f32,
    pub headlight: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Lamp {
    /// A unit vector towards it.
    pub towards: Vec3A,
    pub diffuse: f32,
    /// The width of a shadow's soft edge, in metres. None if it casts no shadows.
    pub penumbra: Option<f32>,
}

impl Lamp {
    pub const OFF: Self = Self { towards: Vec3A::Z, diffuse: 0.0, penumbra: None };
}

impl Default for Light {
    fn default() -> Self {
        Self { lamps: [Lamp { diffuse: 0.5, ..Lamp::OFF }, Lamp::OFF], ambient: 0.3, headlight: 0.3 }
    }
}
