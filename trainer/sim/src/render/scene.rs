use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3, Vec3A};

use super::{Backdrop, Mesh, Paint};

/// Everything that one picture shows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scene {
    pub(crate) solids: Vec<Solid>,
    pub(crate) light: Light,
    pub(crate) background: Vec3,
    /// It takes the place of the background's colour.
    pub(crate) backdrop: Option<Backdrop>,
    /// The sensor's gain for each colour channel.
    pub(crate) exposure: Vec3,
    /// Standard deviation of the sensor's noise, as a share of full scale.
    pub(crate) noise: f32,
    pub(crate) noise_seed: u32,
}

/// A pinhole camera with square pixels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Camera {
    /// From the optical frame (x right, y down, z forward) to the world.
    pub(crate) pose: Affine3A,
    /// In pixels.
    pub(crate) focal_length: f32,
    /// Pixels from the middle of the picture to the optical axis.
    pub(crate) principal_point: Vec2,
}

#[derive(Clone, Debug)]
pub(crate) struct Solid {
    pub(crate) shape: Shape,
    /// From the shape's frame to the world.
    pub(crate) pose: Affine3A,
    pub(crate) colour: Vec3,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) paint: Option<Paint>,
}

/// A sphere is an ellipsoid, and a height field is a mesh. Cylinders and capsules lie along z.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Seen only from above. A half size may be infinite.
    Plane {
        half_size: Vec2,
    },
    Box {
        half_size: Vec3A,
    },
    Ellipsoid {
        half_size: Vec3A,
    },
    Cylinder {
        radius: f32,
        half_length: f32,
    },
    Capsule {
        radius: f32,
        half_length: f32,
    },
    Mesh(Arc<Mesh>),
}

impl Shape {
    /// Half the size of the box that holds it.
    pub(super) fn half_bounds(&self) -> Vec3A {
        match *self {
            Self::Plane { half_size } => half_size.extend(0.0).into(),
            Self::Box { half_size } | Self::Ellipsoid { half_size } => half_size,
            Self::Cylinder { radius, half_length } => Vec3A::new(radius, radius, half_length),
            Self::Capsule { radius, half_length } => Vec3A::new(radius, radius, half_length + radius),
            Self::Mesh(ref mesh) => mesh.half_size,
        }
    }
}

/// Two crossing waves in a shape's x and y, which between them make stripes, checks and blotches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    /// Cycles per metre along x and y, and a phase, for each wave.
    pub(crate) waves: [[f32; 3]; 2],
    /// How many cycles the second wave bends the first.
    pub(crate) warp: f32,
    /// From stripes at 0 to checks at 1.
    pub(crate) crossing: f32,
    /// From soft gradients at 1 to hard edges.
    pub(crate) sharpness: f32,
    /// The relative change of each colour channel at the pattern's extremes.
    pub(crate) contrast: [f32; 3],
}

/// White light: ambient, from one distant source, and along the camera's axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Light {
    /// A unit vector towards the source.
    pub(crate) towards: [f32; 3],
    pub(crate) ambient: f32,
    pub(crate) diffuse: f32,
    pub(crate) headlight: f32,
}

impl Default for Light {
    fn default() -> Self {
        Self { towards: [0.0, 0.0, 1.0], ambient: 0.3, diffuse: 0.5, headlight: 0.3 }
    }
}
