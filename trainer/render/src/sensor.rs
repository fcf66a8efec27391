//! From colours to bytes, with the sensor's noise.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use glam::Vec3A;

use crate::lanes::{Lanes, Simd, Vectors, pack, saturate, unpack};
use crate::tile::{MAX_SIDE, Tile};
use crate::webcam::MARGIN;
use crate::{Scene, Webcam};

/// Collects an image's tiles, and writes it out as rows of pixels.
pub(crate) struct Sensor<'a, S: Simd> {
    width: usize,
    height: usize,
    stride: usize,
    /// A pixel in each 32 bits, with a margin all round. The second is for what a webcam makes of the first.
    frames: &'a mut [Vec<u32>; 2],
    webcam: Option<Webcam>,
    /// From ten random bits to the width of the noise.
    noise_scale: f32,
    /// For each lane of the first tile.
    noise_seeds: S::u32s,
}

impl<'a, S: Simd> Sensor<'a, S> {
    #[inline(always)]
    pub(crate) fn new(
        first: Tile<S>,
        [width, height]: [usize; 2],
        scene: &Scene,
        frames: &'a mut [Vec<u32>; 2],
    ) -> Self {
        let [stride, rows] = [width, height].map(|side| side.next_multiple_of(MAX_SIDE) + 2 * MARGIN);
        // With room for registers that run past the last pixel.
        frames.iter_mut().for_each(|frame| frame.resize(stride * rows + 2 * S::U32_LANES, 0));
        let mut noise_seeds = [S::u32s::zeroed()];
        for (lane, seed) in cast_slice_mut::<_, u32>(&mut noise_seeds).iter_mut().enumerate() {
            let (column, row) = first.pixel(lane);
            *seed = scene.noise_seed.wrapping_add((row * width + column) as u32);
        }
        // The noise is uniform, so its width is √12 standard deviations.
        let noise_scale = scene.noise * 255.0 * 12_f32.sqrt() / 1024.0;
        Self { width, height, stride, frames, webcam: scene.webcam, noise_scale, noise_seeds: noise_seeds[0] }
    }

    #[inline(always)]
    pub(crate) fn expose(&mut self, tile: Tile<S>, mut colour: Vectors<S>) {
        let simd = tile.x.simd;
        if self.noise_scale > 0.0 {
            let seeds = simd.add_u32s(self.noise_seeds, simd.splat_u32s((tile.row * self.width + tile.column) as u32));
            let centred = unpack(simd, hash(simd, seeds)) - Vectors::splat(simd, [511.5; 3]);
            colour = saturate(centred.mul_add(Lanes::new(simd, self.noise_scale), colour));
        }
        let packed = [pack(colour.max(Vectors::zero(simd)), if self.webcam.is_some() { 10 } else { 8 })];
        let width = Tile::<S>::WIDTH;
        for row in 0..Tile::<S>::HEIGHT {
            let first = self.index(tile.column, tile.row + row);
            self.frames[0][first..][..width].copy_from_slice(&cast_slice(&packed)[row * width..][..width]);
        }
    }

    #[inline(always)]
    fn index(&self, column: usize, row: usize) -> usize {
        (row + MARGIN) * self.stride + column + MARGIN
    }

    /// Repeats the outermost pixels throughout the margin.
    #[inline(always)]
    fn fill_margin(&mut self) {
        let (frame, stride) = (&mut self.frames[0], self.stride);
        for row in frame.chunks_exact_mut(stride).skip(MARGIN).take(self.height) {
            let (first, last) = (row[MARGIN], row[MARGIN + self.width - 1]);
            row[..MARGIN].fill(first);
            row[MARGIN + self.width..].fill(last);
        }
        let bottom = MARGIN + self.height - 1;
        for (from, to) in (0..MARGIN).flat_map(|row| [(MARGIN, row), (bottom, bottom + 1 + row)]) {
            frame.copy_within(from * stride..(from + 1) * stride, to * stride);
        }
    }

    /// Of one pixel in each tile, as a webcam meters.
    fn mean(&self) -> Vec3A {
        let (mut sum, mut count) = (Vec3A::ZERO, 0.0);
        for row in (0..self.height).step_by(MAX_SIDE) {
            for pixel in self.frames[0][self.index(0, row)..][..self.width].iter().step_by(MAX_SIDE) {
                (sum, count) =
                    (sum + Vec3A::from([0, 10, 20].map(|shift| (pixel >> shift & 1023) as f32)), count + 1.0);
            }
        }
        sum / count
    }

    #[inline(always)]
    pub(crate) fn read_out(&mut self, simd: S, rgb: &mut [u8]) {
        if let Some(webcam) = self.webcam {
            self.fill_margin();
            let gains = webcam.gains(self.mean());
            let [exposed, developed] = &mut *self.frames;
            webcam.develop(simd, exposed, self.stride, gains, developed);
        }
        let frame = &self.frames[usize::from(self.webcam.is_some())][self.index(0, 0)..];
        for (rgb, pixels) in rgb.chunks_exact_mut(3 * self.width).zip(frame.chunks(self.stride)) {
            let (whole, rest) = rgb.as_chunks_mut::<12>();
            for (bytes, &[a, b, c, d]) in whole.iter_mut().zip(pixels.as_chunks().0) {
                *bytes = bytemuck::cast([a | b << 24, b >> 8 | c << 16, c >> 16 | d << 8].map(u32::to_le));
            }
            for (bytes, pixel) in rest.chunks_exact_mut(3).zip(&pixels[4 * whole.len()..]) {
                bytes.copy_from_slice(&pixel.to_le_bytes()[..3]);
            }
        }
    }
}

/// A multiply-and-shift hash: neighbouring inputs give unrelated outputs.
#[inline(always)]
fn hash<S: Simd>(simd: S, mut bits: S::u32s) -> S::u32s {
    for (factor, shift) in [(0x9e37_79b1, 15), (0x85eb_ca77, 13), (0xc2b2_ae3d, 16)] {
        bits = simd.mul_u32s(bits, simd.splat_u32s(factor));
        bits = simd.xor_u32s(bits, simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(shift)));
    }
    bits
}
