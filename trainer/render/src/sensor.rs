//! From colours to bytes, with the sensor's noise.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use crate::Scene;
use crate::lanes::{Lanes, Simd, Vectors, pack, saturate, unpack};
use crate::tile::{MAX_SIDE, Tile};

/// Collects a row of tiles, and writes it out as rows of pixels.
pub(crate) struct Sensor<'a, S: Simd> {
    width: usize,
    /// For each row of a tile, red, green and blue bytes in 32 bits.
    pixels: &'a mut [u32],
    /// From ten random bits to the width of the noise.
    noise_scale: f32,
    /// For each lane of the first tile.
    noise_seeds: S::u32s,
}

impl<'a, S: Simd> Sensor<'a, S> {
    #[inline(always)]
    pub(crate) fn new(first: Tile<S>, width: usize, scene: &Scene, pixels: &'a mut Vec<u32>) -> Self {
        pixels.resize(width.next_multiple_of(MAX_SIDE) * MAX_SIDE, 0);
        let mut noise_seeds = [S::u32s::zeroed()];
        for (lane, seed) in cast_slice_mut::<_, u32>(&mut noise_seeds).iter_mut().enumerate() {
            let (column, row) = first.pixel(lane);
            *seed = scene.noise_seed.wrapping_add((row * width + column) as u32);
        }
        // The noise is uniform, so its width is √12 standard deviations.
        Self { width, pixels, noise_scale: scene.noise * 255.0 * 12_f32.sqrt() / 1024.0, noise_seeds: noise_seeds[0] }
    }

    #[inline(always)]
    pub(crate) fn expose(&mut self, tile: Tile<S>, mut colour: Vectors<S>) {
        let (simd, zero) = (tile.x.simd, tile.x.splat(0.0));
        if self.noise_scale > 0.0 {
            let seeds = simd.add_u32s(self.noise_seeds, simd.splat_u32s((tile.row * self.width + tile.column) as u32));
            let centred = unpack(simd, hash(simd, seeds)) - Vectors::splat(simd, [511.5; 3]);
            colour = saturate(centred.mul_add(Lanes::new(simd, self.noise_scale), colour));
        }
        let packed = [pack(Vectors { x: colour.x.max(zero), y: colour.y.max(zero), z: colour.z.max(zero) }, 8)];
        let (stride, width) = (self.pixels.len() / MAX_SIDE, Tile::<S>::WIDTH);
        for row in 0..Tile::<S>::HEIGHT {
            self.pixels[row * stride + tile.column..][..width]
                .copy_from_slice(&cast_slice(&packed)[row * width..][..width]);
        }
    }

    /// Writes the row of tiles to `rgb`, which may have fewer rows than a tile.
    #[inline(always)]
    pub(crate) fn read_out(&self, rgb: &mut [u8]) {
        for (rgb, pixels) in rgb.chunks_exact_mut(3 * self.width).zip(self.pixels.chunks(self.pixels.len() / MAX_SIDE))
        {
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
