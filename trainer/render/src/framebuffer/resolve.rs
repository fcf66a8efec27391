//! Resolves a framebuffer's samples to pixels, with sensor noise. Plain integer loops, which the compiler vectorises.

use crate::{Framebuffer, Scene};

/// Sums are scaled to this many fractional bits before noise is added.
const FRACTION_BITS: u32 = 18;

#[inline(always)]
pub(super) fn image<const SAMPLES: usize>(framebuffer: &mut Framebuffer, scene: &Scene, rgb: &mut [u8]) {
    // Uniform noise from ten random bits, whose own standard deviation is 1024 / √12.
    let noise_scale = (scene.noise * 255.0 * 12_f32.sqrt() * (1 << (FRACTION_BITS - 10)) as f32) as i32;
    let sample_scale = (1 << FRACTION_BITS) / SAMPLES as i32;
    let rounding = (1 << (FRACTION_BITS - 1)) - noise_scale * 1023 / 2;

    let rows = framebuffer.colour.chunks_exact(framebuffer.stride).zip(rgb.chunks_exact_mut(framebuffer.width * 3));
    for (row, (samples, rgb)) in rows.enumerate() {
        let row_seed = scene.noise_seed.wrapping_add((row * framebuffer.width) as u32);
        let (samples, _) = samples.as_chunks::<SAMPLES>();
        for (column, (pixel, samples)) in framebuffer.row_of_pixels.iter_mut().zip(samples).enumerate() {
            let sum: u32 = samples.iter().sum();
            let random = hash(row_seed.wrapping_add(column as u32));
            *pixel = 0;
            for channel in 0..3 {
                let (sum, random) = ((sum >> (10 * channel)) & 1023, (random >> (10 * channel)) & 1023);
                let value = (sum as i32 * sample_scale + random as i32 * noise_scale + rounding) >> FRACTION_BITS;
                *pixel |= (value.clamp(0, 255) as u32) << (8 * channel);
            }
        }
        for (bytes, pixel) in rgb.as_chunks_mut::<3>().0.iter_mut().zip(&framebuffer.row_of_pixels) {
            let [red, green, blue, _] = pixel.to_le_bytes();
            *bytes = [red, green, blue];
        }
    }
}

/// A multiply-and-shift hash: neighbouring inputs give unrelated outputs.
#[inline(always)]
fn hash(mut bits: u32) -> u32 {
    bits = bits.wrapping_mul(0x9e37_79b1);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x85eb_ca77);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae3d);
    bits ^ (bits >> 16)
}
