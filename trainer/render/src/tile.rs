//! The pixels that share a register, and functions of their position.

use glam::Vec2;

use crate::lanes::{Lanes, Simd};

/// The most pixels along either side of a tile.
pub(crate) const MAX_SIDE: usize = 4;

/// A rectangle of pixels, one for each lane, in rows.
#[derive(Clone, Copy)]
pub(crate) struct Tile<S: Simd> {
    /// Of its top-left pixel.
    pub(crate) column: usize,
    pub(crate) row: usize,
    /// How far each pixel's centre is right of and below the image's.
    pub(crate) x: Lanes<S>,
    pub(crate) y: Lanes<S>,
}

impl<S: Simd> Tile<S> {
    pub(crate) const WIDTH: usize = if S::F32_LANES < MAX_SIDE { S::F32_LANES } else { MAX_SIDE };
    pub(crate) const HEIGHT: usize = S::F32_LANES / Self::WIDTH;

    /// In the top-left corner of an image of this size.
    #[inline(always)]
    pub(crate) fn first(simd: S, size: Vec2) -> Self {
        let (mut x, mut y) = (Lanes::zero(simd), Lanes::zero(simd));
        for lane in 0..S::F32_LANES {
            x.as_slice_mut()[lane] = (lane % Self::WIDTH) as f32 + 0.5;
            y.as_slice_mut()[lane] = (lane / Self::WIDTH) as f32 + 0.5;
        }
        Self { column: 0, row: 0, x: x - size.x / 2.0, y: y - size.y / 2.0 }
    }

    #[inline(always)]
    pub(crate) fn right(self) -> Self {
        Self { column: self.column + Self::WIDTH, x: self.x + Self::WIDTH as f32, ..self }
    }

    #[inline(always)]
    pub(crate) fn below(self) -> Self {
        Self { row: self.row + Self::HEIGHT, y: self.y + Self::HEIGHT as f32, ..self }
    }

    /// The column and row of one lane's pixel.
    #[inline(always)]
    pub(crate) fn pixel(self, lane: usize) -> (usize, usize) {
        (self.column + lane % Self::WIDTH, self.row + lane / Self::WIDTH)
    }
}

/// A linear function of position in the image. A ray's direction is one, and so is a plane's inverse depth.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Linear {
    /// Its change for a pixel to the right, and for one down.
    pub(crate) dx: f32,
    pub(crate) dy: f32,
    pub(crate) centre: f32,
}

impl Linear {
    pub(crate) const fn constant(value: f32) -> Self {
        Self { dx: 0.0, dy: 0.0, centre: value }
    }

    #[inline(always)]
    pub(crate) fn at<S: Simd>(self, Tile { x, y, .. }: Tile<S>) -> Lanes<S> {
        x.mul_add(x.splat(self.dx), y.mul_add(x.splat(self.dy), x.splat(self.centre)))
    }
}
