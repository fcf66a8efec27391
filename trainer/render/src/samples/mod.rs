//! Point sampling: one or four rays to a pixel, with a depth buffer.

mod draw;
mod shapes;

use bytemuck::{Zeroable, cast_slice_mut};
use glam::Vec3A;

use crate::lanes::{Lanes, Simd, Vectors, unpack};
use crate::tile::{MAX_SIDE, Tile};

/// Rows are padded to this many samples, a multiple of every vector's width.
const ROW_ALIGNMENT: usize = 16;

/// Positions within a pixel, from its centre.
pub(crate) type Offsets = &'static [[f32; 2]];
pub(crate) const CENTRE: Offsets = &[[0.0, 0.0]];
pub(crate) const ROTATED_GRID: Offsets = &[[-0.125, -0.375], [0.375, -0.125], [-0.375, 0.125], [0.125, 0.375]];

/// An image's samples. Those of a pixel lie side by side in its row, and there are enough for whole tiles.
pub(crate) struct Samples {
    width: usize,
    height: usize,
    offsets: Offsets,
    stride: usize,
    /// For each sample of a row: pixels right of the image's centre, and below the row's top edge.
    x: Vec<f32>,
    y: Vec<f32>,
    /// Along the optical axis, in metres.
    depth: Vec<f32>,
    /// Red, green and blue bytes in ten bits each, so that four samples add up without carrying over.
    colour: Vec<u32>,
    /// A mesh's vertices in screen space.
    projected: Vec<Vec3A>,
}

impl Samples {
    pub(crate) fn new(width: usize, height: usize, offsets: Offsets) -> Self {
        let count = offsets.len();
        let stride = (width * count).next_multiple_of(ROW_ALIGNMENT);
        let x_of = |sample: usize| (sample / count) as f32 + 0.5 + offsets[sample % count][0] - width as f32 / 2.0;
        let (x, y) = (0..stride).map(|sample| (x_of(sample), 0.5 + offsets[sample % count][1])).unzip();
        Self { width, height, offsets, stride, x, y, depth: Vec::new(), colour: Vec::new(), projected: Vec::new() }
    }

    /// Makes every sample see nothing. Unless `is_shaded`, the colours do not matter.
    #[inline(always)]
    pub(crate) fn clear(&mut self, is_shaded: bool) {
        let len = self.stride * self.height.next_multiple_of(MAX_SIDE);
        self.depth.clear();
        self.depth.resize(len, f32::INFINITY);
        if is_shaded {
            self.colour.clear();
        }
        self.colour.resize(len, 0);
    }

    /// For each pixel, the depth of its nearest sample, or infinity where nothing was seen.
    pub(crate) fn depths(&self) -> impl Iterator<Item = f32> {
        let rows = self.depth.chunks_exact(self.stride).take(self.height);
        let pixels = rows.flat_map(|row| row.chunks_exact(self.offsets.len()).take(self.width));
        pixels.map(|samples| samples.iter().copied().fold(f32::INFINITY, f32::min))
    }

    /// For each pixel of a tile, the fraction of its samples that saw nothing, and the mean colour with those black.
    #[inline(always)]
    pub(crate) fn resolve<S: Simd>(&self, tile: Tile<S>) -> (Lanes<S>, Vectors<S>) {
        let (misses, sums) = if self.offsets.len() == 1 { self.sum::<S, 1>(tile) } else { self.sum::<S, 4>(tile) };
        let (simd, weight) = (tile.x.simd, (self.offsets.len() as f32).recip());
        (unpack(simd, misses).x * weight, unpack(simd, sums) * weight)
    }

    #[inline(always)]
    fn sum<S: Simd, const COUNT: usize>(&self, tile: Tile<S>) -> (S::u32s, S::u32s) {
        let (mut misses, mut sums, width) = ([S::u32s::zeroed()], [S::u32s::zeroed()], Tile::<S>::WIDTH);
        for row in 0..Tile::<S>::HEIGHT {
            let first = (tile.row + row) * self.stride + tile.column * COUNT;
            let (depth, colour) = (&self.depth[first..][..width * COUNT], &self.colour[first..][..width * COUNT]);
            for index in 0..width * COUNT {
                let lane = row * width + index / COUNT;
                cast_slice_mut::<_, u32>(&mut misses)[lane] += u32::from(depth[index] == f32::INFINITY);
                cast_slice_mut::<_, u32>(&mut sums)[lane] += colour[index];
            }
        }
        (misses[0], sums[0])
    }
}
