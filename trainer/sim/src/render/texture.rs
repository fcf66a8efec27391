//! Images that are wrapped around solids, or shown behind them.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use glam::{Vec2, Vec3, Vec3A, Vec3Swizzles, Vec4};

/// An RGB image, with copies of it at half the size, a quarter, and so on.
#[derive(Debug)]
pub(crate) struct Texture {
    levels: Vec<Level>,
}

#[derive(Debug)]
struct Level {
    width: usize,
    height: usize,
    texels: Vec<[u8; 3]>,
}

impl Texture {
    /// From rows of at least one texel.
    pub(crate) fn new(width: usize, texels: Vec<[u8; 3]>) -> Self {
        let whole = Level { width, height: texels.len() / width, texels };
        Self { levels: std::iter::successors(Some(whole), Level::halved).collect() }
    }

    /// Texels across and down.
    pub(crate) fn size(&self) -> Vec2 {
        Vec2::new(self.levels[0].width as f32, self.levels[0].height as f32)
    }

    /// The colour, from 0 to 1, at a share of its width and height. It repeats. `blur` is in texels.
    #[inline(always)]
    pub(super) fn at(&self, place: Vec2, blur: f32) -> Vec3 {
        let level = &self.levels[((blur as u32).max(1).ilog2() as usize).min(self.levels.len() - 1)];
        let index = |share: f32, count: usize| (((share - share.floor()) * count as f32) as usize).min(count - 1);
        let texel = level.texels[index(place.y, level.height) * level.width + index(place.x, level.width)];
        Vec3::from(texel.map(f32::from)) * (1.0 / 255.0)
    }

    /// As a cube seen from its centre: the same square on every side, or six in a column in OpenGL's order.
    #[inline(always)]
    pub(super) fn towards(&self, direction: Vec3A, blur: f32) -> Vec3 {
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
        let place = Vec2::new(across, down) * (0.4999 / length.max_element()) + 0.5;
        let is_one_square = self.levels[0].width == self.levels[0].height;
        self.at(if is_one_square { place } else { place.with_y((side + place.y) / 6.0) }, blur)
    }
}

impl Level {
    fn halved(&self) -> Option<Self> {
        let (width, height) = (self.width / 2, self.height / 2);
        let mean = |index: usize| {
            let first = index / width * 2 * self.width + index % width * 2;
            let block = [0, 1, self.width, self.width + 1].map(|offset| self.texels[first + offset]);
            [0, 1, 2].map(|channel| ((block.iter().map(|texel| u16::from(texel[channel])).sum::<u16>() + 2) / 4) as u8)
        };
        (width.min(height) > 0).then(|| Self { width, height, texels: (0..width * height).map(mean).collect() })
    }
}

/// A texture on one solid.
#[derive(Clone, Debug)]
pub(crate) struct Paint {
    pub(crate) texture: Arc<Texture>,
    pub(crate) wrapping: Wrapping,
}

/// From a point in a solid's frame to a place in its texture.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wrapping {
    /// Each coordinate is a sum of the point's, and a constant.
    Flat([Vec4; 2]),
    /// The point, so scaled, is a direction from the cube's centre.
    Cube(Vec3A),
    /// Laid out over a primitive's surface. `to_unit` scales that to a half size of 1.
    Around { form: Form, to_unit: Vec3A, repeats: Vec2 },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Box,
    Ball,
    /// A capsule's ends are drawn as a cylinder's are.
    Rod,
}

impl Form {
    #[inline(always)]
    fn unfold(self, point: Vec3A) -> Vec2 {
        let flat = |across: f32, down: f32| Vec2::new(across, down) / 2.0 + 0.5;
        let longitude = || (point.y.atan2(point.x) / TAU).rem_euclid(1.0);
        let length = point.abs();
        match self {
            Self::Box if length.z >= length.x.max(length.y) => flat(point.x, -point.y),
            Self::Box => flat(if length.x > length.y { point.y } else { point.x }, -point.z),
            Self::Ball => Vec2::new(longitude(), point.z.clamp(-1.0, 1.0).acos() / PI),
            Self::Rod if length.z > point.xy().length() => flat(point.x, point.y),
            Self::Rod => Vec2::new(longitude(), (1.0 - point.z) / 2.0),
        }
    }
}

impl Wrapping {
    /// `span` is how far apart neighbouring rays are there, in metres.
    #[inline(always)]
    pub(super) fn colour(&self, texture: &Texture, point: Vec3A, span: f32) -> Vec3 {
        let width = texture.size().x;
        match *self {
            Self::Flat([across, down]) => {
                let (point, steepest) = (point.extend(1.0), across.truncate().abs().max_element());
                texture.at(Vec2::new(across.dot(point), down.dot(point)), span * steepest * width)
            }
            Self::Around { form, to_unit, repeats } => {
                let blur = span * to_unit.min_element() * repeats.min_element() * width / 2.0;
                texture.at(form.unfold(point * to_unit) * repeats, blur)
            }
            Self::Cube(scale) => {
                let direction = point * scale;
                texture.towards(direction, span * scale.min_element() * width / (2.0 * direction.abs().max_element()))
            }
        }
    }
}

/// What is seen where there is no solid.
#[derive(Clone, Debug)]
pub(crate) enum Backdrop {
    Sky(Arc<Texture>),
    /// The largest part of a photo that has the picture's shape, then magnified by `zoom`. `pan` says where it lies
    /// in the room that is left, from 0 to 1.
    Photo {
        texture: Arc<Texture>,
        zoom: f32,
        pan: Vec2,
    },
}
