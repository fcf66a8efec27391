//! What a webcam does to a frame: motion blur, automatic exposure and white balance, a tone curve and compression.

use glam::{Vec2, Vec3A};

use crate::lanes::{Lanes, LanesExt, Simd, Vectors, VectorsExt, pack, saturate, unpack};

/// The pixels around a frame that blur may read.
pub(crate) const MARGIN: usize = 4;
/// Of red, green and blue in BT.601's luma.
const LUMA: Vec3A = Vec3A::new(0.299, 0.587, 0.114);
/// The automatic modes change no channel by more than this factor.
const MAX_GAIN: f32 = 4.0;

/// A webcam's processing of one frame.
#[derive(Clone, Copy, Debug)]
pub struct Webcam {
    /// The pixels by which the image moves during the exposure, at most 8 each way.
    pub motion: Vec2,
    /// The mean luma that automatic exposure aims for, from 0 to 1.
    pub brightness: f32,
    /// How much of the way it gets there, from 0 to 1.
    pub auto_exposure: f32,
    /// The same for a mean colour that is grey.
    pub auto_white_balance: f32,
    /// The exponent of the tone curve.
    pub gamma: f32,
    /// A factor on the chroma.
    pub saturation: f32,
    /// The levels of 255 to which chroma is quantised. Luma has a third of that step.
    pub quantisation: f32,
}

impl Webcam {
    /// From ten bits a channel in `exposed`, which has a margin, to eight at the same places of `developed`.
    #[inline(always)]
    pub(crate) fn develop<S: Simd>(
        &self,
        simd: S,
        exposed: &[u32],
        stride: usize,
        gains: Vec3A,
        developed: &mut [u32],
    ) {
        let first = MARGIN * stride + MARGIN;
        let taps = [-0.5, -0.5 / 3.0, 0.5 / 3.0, 0.5].map(|time| {
            let shift = (self.motion * time).round().clamp(Vec2::splat(-(MARGIN as f32)), Vec2::splat(MARGIN as f32));
            &exposed[first.wrapping_add_signed(shift.y as isize * stride as isize + shift.x as isize)..]
        });
        // Schlick's rational curve meets the power at 0, ½ and 1.
        let bias = self.gamma.exp2() - 1.0;
        let (chroma_step, gains) = (self.quantisation.max(0.01), gains / taps.len() as f32);
        let end = exposed.len() - first - S::U32_LANES;
        for (index, packed) in S::as_mut_simd_u32s(&mut developed[first..end]).0.iter_mut().enumerate() {
            let mut sum = simd.splat_u32s(0);
            for tap in taps {
                let pixels = &tap[index * S::U32_LANES..][..S::U32_LANES];
                sum = simd.add_u32s(sum, bytemuck::pod_read_unaligned(bytemuck::cast_slice(pixels)));
            }
            let Vectors { x, y, z } = saturate(unpack(simd, sum).scaled(gains));
            let toned = Vectors { x: tone(x, bias), y: tone(y, bias), z: tone(z, bias) };
            let luma = toned.dot_with(LUMA);
            let red = quantise((toned.x - luma) * self.saturation, chroma_step);
            let blue = quantise((toned.z - luma) * self.saturation, chroma_step);
            let green = red.mul_add(luma.splat(-LUMA.x / LUMA.y), blue * (-LUMA.z / LUMA.y));
            let luma = quantise(luma, chroma_step / 3.0);
            *packed =
                pack(saturate(Vectors { x: luma + red, y: luma + green, z: luma + blue }.max(Vectors::zero(simd))), 8);
        }
    }

    /// What the automatic modes do to each channel of a frame with this mean, from 0 to 255.
    pub(crate) fn gains(&self, mean: Vec3A) -> Vec3A {
        let mean = mean.max(Vec3A::ONE);
        let exposure = (self.brightness * 255.0 / mean.dot(LUMA)).powf(self.auto_exposure);
        let balance = (mean.dot(LUMA) / mean).powf(self.auto_white_balance);
        (exposure * balance).clamp(Vec3A::splat(1.0 / MAX_GAIN), Vec3A::splat(MAX_GAIN))
    }
}

#[inline(always)]
fn tone<S: Simd>(level: Lanes<S>, bias: f32) -> Lanes<S> {
    level / level.scale_add((1.0 - bias) / 255.0, bias)
}

#[inline(always)]
fn quantise<S: Simd>(level: Lanes<S>, step: f32) -> Lanes<S> {
    (level * step.recip()).round() * step
}
