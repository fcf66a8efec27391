//! Textures, and how they are mapped onto geoms.
#![expect(missing_docs, reason = "only what a name does not say is documented")]

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use glam::{Vec2, Vec3, Vec3A, Vec3Swizzles, Vec4};

/// A mipmapped RGB image.
#[derive(Debug)]
pub struct Texture {
    levels: Vec<MipLevel>,
}

#[derive(Debug)]
struct MipLevel {
    width: usize,
    height: usize,
    texels: Vec<[u8; 3]>,
}

impl Texture {
    /// From rows of at least one texel.
    pub fn new(width: usize, texels: Vec<[u8; 3]>) -> Self {
        let whole = MipLevel { width, height: texels.len() / width, texels };
        Self { levels: std::iter::successors(Some(whole), MipLevel::downsampled).collect() }
    }

    /// Width and height in texels.
    pub fn size(&self) -> Vec2 {
        Vec2::new(self.levels[0].width as f32, self.levels[0].height as f32)
    }

    /// The colour, from 0 to 1, at `uv`, repeating. `footprint`, in texels, selects the mip level.
    #[inline(always)]
    pub(crate) fn sample(&self, uv: Vec2, footprint: f32) -> Vec3 {
        let level = &self.levels[((footprint as u32).max(1).ilog2() as usize).min(self.levels.len() - 1)];
        let index =
            |fraction: f32, count: usize| (((fraction - fraction.floor()) * count as f32) as usize).min(count - 1);
        let texel = level.texels[index(uv.y, level.height) * level.width + index(uv.x, level.width)];
        Vec3::from(texel.map(f32::from)) * (1.0 / 255.0)
    }

    /// As a cube map: the same square on every face, or six in a column in OpenGL's order.
    #[inline(always)]
    pub(crate) fn sample_cube(&self, direction: Vec3A, footprint: f32) -> Vec3 {
        let (Vec3 { x, y, z }, length) = (direction.into(), direction.abs());
        let (side, across, down) = if length.x >= length.y.max(length.z) {
            if x > 0.0 { (0.0, -z, -y) } else { (1.0, z, -y) }
        } else if length.y >= length.z {
            if y > 0.0 { (2.0, x, z) } else { (3.0, x, -z) }
        } else if z > 0.0 {
            (4.0, x, -y)
        } else {
            (5.0, -x, -y)
        };
        let uv = Vec2::new(across, down) * (0.4999 / length.max_element()) + 0.5;
        let is_one_square = self.levels[0].width == self.levels[0].height;
        self.sample(if is_one_square { uv } else { uv.with_y((side + uv.y) / 6.0) }, footprint)
    }
}

impl MipLevel {
    fn downsampled(&self) -> Option<Self> {
        let (width, height) = (self.width / 2, self.height / 2);
        let mean = |index: usize| {
            let first = index / width * 2 * self.width + index % width * 2;
            let block = [0, 1, self.width, self.width + 1].map(|offset| self.texels[first + offset]);
            [0, 1, 2].map(|channel| ((block.iter().map(|texel| u16::from(texel[channel])).sum::<u16>() + 2) / 4) as u8)
        };
        (width.min(height) > 0).then(|| Self { width, height, texels: (0..width * height).map(mean).collect() })
    }
}

/// A texture on one geom.
#[derive(Clone, Debug)]
pub struct Material {
    pub texture: Arc<Texture>,
    pub uv_mapping: UvMapping,
}

/// From a point in a geom's frame to texture coordinates.
#[derive(Clone, Copy, Debug)]
pub enum UvMapping {
    /// An affine function of the point.
    Planar([Vec4; 2]),
    /// The point, so scaled, is a direction into a cube map.
    Cube(Vec3A),
    /// Unwrapped over a primitive's surface. `to_unit` scales that to a half size of 1.
    Primitive { primitive: Primitive, to_unit: Vec3A, repeats: Vec2 },
}

#[derive(Clone, Copy, Debug)]
pub enum Primitive {
    Box,
    Sphere,
    /// A capsule's ends are drawn as a cylinder's are.
    Cylinder,
}

impl Primitive {
    #[inline(always)]
    fn uv(self, point: Vec3A) -> Vec2 {
        let flat = |across: f32, down: f32| Vec2::new(across, down) / 2.0 + 0.5;
        let longitude = || (point.y.atan2(point.x) / TAU).rem_euclid(1.0);
        let length = point.abs();
        match self {
            Self::Box if length.z >= length.x.max(length.y) => flat(point.x, -point.y),
            Self::Box => flat(if length.x > length.y { point.y } else { point.x }, -point.z),
            Self::Sphere => Vec2::new(longitude(), point.z.clamp(-1.0, 1.0).acos() / PI),
            Self::Cylinder if length.z > point.xy().length() => flat(point.x, point.y),
            Self::Cylinder => Vec2::new(longitude(), (1.0 - point.z) / 2.0),
        }
    }
}

impl UvMapping {
    /// `span` is how far apart neighbouring rays are there, in metres.
    #[inline(always)]
    pub(crate) fn colour(&self, texture: &Texture, point: Vec3A, span: f32) -> Vec3 {
        let width = texture.size().x;
        match *self {
            Self::Planar([across, down]) => {
                let (point, steepest) = (point.extend(1.0), across.truncate().abs().max_element());
                texture.sample(Vec2::new(across.dot(point), down.dot(point)), span * steepest * width)
            }
            Self::Primitive { primitive, to_unit, repeats } => {
                let footprint = span * to_unit.min_element() * repeats.min_element() * width / 2.0;
                texture.sample(primitive.uv(point * to_unit) * repeats, footprint)
            }
            Self::Cube(scale) => {
                let direction = point * scale;
                texture
                    .sample_cube(direction, span * scale.min_element() * width / (2.0 * direction.abs().max_element()))
            }
        }
    }
}
