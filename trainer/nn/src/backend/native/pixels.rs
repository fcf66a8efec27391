//! Turns a camera's bytes into floats, a few rows at a time so that they stay in the first-level cache.

use std::ops::Range;

use super::convolution::Layout;
use crate::kernels::vectorised;
use crate::layer::FrameGains;

/// Floats in a band, unless one row of windows needs more.
const BAND: usize = 4096;

/// Stacks of frames, each of which has packed rows.
pub(super) struct Pixels {
    pub(super) bytes: Vec<u8>,
    pub(super) frames: usize,
    /// A frame's rows, columns and channels.
    pub(super) shape: [usize; 3],
    pub(super) gains: FrameGains,
}

impl Pixels {
    pub(super) fn count(&self) -> usize {
        self.bytes.len() / (self.frames * self.shape.iter().product::<usize>())
    }

    /// The layout of a band for a first convolution, and the rows of its output that one band gives.
    pub(super) fn band(&self, kernel_rows: usize, stride: usize, padding: usize) -> (Layout, usize) {
        let [rows, columns, channels] = self.shape;
        let row = (columns + 2 * padding) * channels;
        let output_rows = (rows + 2 * padding - kernel_rows) / stride + 1;
        let most = (BAND / (self.frames * row)).saturating_sub(kernel_rows) / stride + 1;
        let each = output_rows.div_ceil(output_rows.div_ceil(most));
        let frame = ((each - 1) * stride + kernel_rows) * row;
        let layout = Layout { shape: self.shape, frames: self.frames, padding, pixel: channels, row, frame };
        (layout, each)
    }

    /// Fills `band` with one image's rows from `top`, which counts the padding. The padding at the sides is left alone.
    pub(super) fn load(&self, image: usize, top: usize, layout: &Layout, band: &mut [f32]) {
        let ([rows, columns, channels], padding) = (self.shape, layout.padding);
        let (row_len, bottom) = (columns * channels, top + layout.frame / layout.row);
        let inside = padding.clamp(top, bottom)..(padding + rows).clamp(top, bottom);
        for (frame, band) in band.chunks_exact_mut(layout.frame).take(self.frames).enumerate() {
            band[..(inside.start - top) * layout.row].fill(0.0);
            band[(inside.end - top) * layout.row..].fill(0.0);
            // Without padding, the rows are one run on both sides.
            let run = if padding == 0 { inside.len() } else { 1 };
            for row in inside.clone().step_by(run.max(1)) {
                let start = ((image * self.frames + frame) * rows + row - padding) * row_len;
                let floats = &mut band[(row - top) * layout.row + padding * channels..];
                self.convert(frame, start..start + run * row_len, floats);
            }
        }
    }

    fn convert(&self, frame: usize, span: Range<usize>, floats: &mut [f32]) {
        let (FrameGains { image, difference }, bytes) = (self.gains, &self.bytes[span.clone()]);
        if difference > 0.0 && frame + 1 < self.frames {
            let (next, scale) = (&self.bytes[span.start + self.shape.iter().product::<usize>()..], difference / 255.0);
            vectorised(
                #[inline(always)]
                move || {
                    for ((float, &byte), &next) in floats.iter_mut().zip(bytes).zip(next) {
                        *float = (i32::from(next) - i32::from(byte)) as f32 * scale as f32;
                    }
                },
            );
        } else {
            let [scale, shift] = [image / 255.0, -0.5 * image].map(|value| value as f32);
            vectorised(
                #[inline(always)]
                move || {
                    for (float, &byte) in floats.iter_mut().zip(bytes) {
                        *float = f32::from(byte).mul_add(scale, shift);
                    }
                },
            );
        }
    }
}
