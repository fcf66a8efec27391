//! A camera's convolutions as one operation. A few images at a time go through all of them, and so stay in the cache.

use std::ops::Range;

use super::convolution::{Convolution, Run};
use super::pixels::Pixels;
use super::weights::Weights;
use crate::kernels::{Matrix, Scratch};
use crate::layer::Layer;
use crate::network::Operation;
use crate::parameters::Gradient;

/// About how many floats all the convolutions give for one chunk of images. With their gradients and the weights, these
/// fit a second-level cache.
const CHUNK: usize = 40_000;

/// [`Layer::Images`], one or more of [`Layer::Conv2d`] and [`Layer::Relu`], and [`Layer::Flatten`].
pub(super) struct Cnn {
    pixels: Pixels,
    convolutions: Vec<Convolution>,
    /// Rows of the first convolution's output that one band of pixels gives.
    band_rows: usize,
    /// Images in a chunk.
    chunk: usize,
    /// For each chunk, each convolution's output. They are kept only for a backward pass.
    outputs: Vec<Vec<Scratch>>,
}

impl Cnn {
    /// The operations of the one with which these start, if they do and nothing else uses what is inside it.
    pub(super) fn span(operations: &[Operation]) -> Option<&[Operation]> {
        let last = operations.iter().position(|operation| matches!(operation.layer, Layer::Flatten))?;
        let (pairs, []) = operations[1..last].as_chunks() else { return None };
        let is_pair = |[first, second]: &[Operation; 2]| {
            matches!((first.layer, second.layer), (Layer::Conv2d { .. }, Layer::Relu))
        };
        let is_chain = operations[..last].iter().all(|operation| operation.feeds_only_next);
        (is_chain && !pairs.is_empty() && pairs.iter().all(is_pair)).then(|| &operations[..=last])
    }

    pub(super) fn new(weights: &Weights, operations: &[Operation], pixels: Pixels) -> Self {
        let layers = Vec::from_iter(operations.iter().filter_map(|operation| match operation.layer {
            Layer::Conv2d { weight, bias, stride, padding } => Some(([weight, bias], stride, padding)),
            _ => None,
        }));
        let new = |index: usize, input, run| {
            let ((ids, stride, _), padding) = (layers[index], layers.get(index + 1).map_or(0, |next| next.2));
            Convolution::new(weights, ids, stride, input, padding, run)
        };
        let ([weight, _], stride, padding) = layers[0];
        let (band, band_rows) = pixels.band(weights.shape(weight)[2], stride, padding);
        let mut convolutions = vec![new(0, band, Run::Rows(band_rows))];
        // Later outputs are smaller, and together about as large as the first.
        let chunk = 1 << (CHUNK / (2 * convolutions[0].output.len())).clamp(1, pixels.count().max(1)).ilog2();
        for index in 1..layers.len() {
            convolutions.push(new(index, convolutions[index - 1].output, Run::Images(chunk)));
        }
        Self { pixels, convolutions, band_rows, chunk, outputs: Vec::new() }
    }

    /// The flattened output.
    pub(super) fn forward(&mut self, weights: &Weights, requires_grad: bool) -> Scratch {
        let (first, last) = (&self.convolutions[0], self.convolutions[self.convolutions.len() - 1].output);
        let mut flattened = Scratch::zeros(self.pixels.count(), last.shape.iter().product());
        let mut band = Scratch::zeros(1, first.input.len());
        for images in self.chunks() {
            let mut outputs: Vec<Scratch> = Vec::with_capacity(self.convolutions.len());
            for convolution in &self.convolutions {
                let mut output = Scratch::new(1, images.len() * convolution.output.len());
                convolution.output.clear_borders(output.row_mut(0));
                match outputs.last() {
                    Some(input) => convolution.forward(weights, images.len(), input.flat(), output.flat_mut()),
                    None => self.for_each_band(&images, &mut band, |band, image, rows| {
                        let start = image * first.output.len() + rows.start * first.output.row;
                        first.forward(weights, rows.len(), band, &mut output.flat_mut()[start..]);
                    }),
                }
                outputs.push(output);
            }
            for (row, image) in images.zip(outputs[outputs.len() - 1].flat().chunks_exact(last.len())) {
                let pixels = flattened.row_mut(row).chunks_exact_mut(last.shape[2]).zip(image.chunks_exact(last.pixel));
                pixels.for_each(|(flat, pixel)| flat.copy_from_slice(&pixel[..last.shape[2]]));
            }
            if requires_grad {
                self.outputs.push(outputs);
            }
        }
        flattened
    }

    /// Adds the gradient for the trained parameters, from that for the flattened output.
    pub(super) fn backward(mut self, weights: &Weights, grad_flattened: &Matrix, gradient: &mut Gradient) {
        let (first, last) = (&self.convolutions[0], self.convolutions[self.convolutions.len() - 1].output);
        let mut of_weights = Vec::from_iter(self.convolutions.iter().map(|each| each.weight_gradient(gradient)));
        let mut band = Scratch::zeros(1, first.input.len());
        // The last chunk's outputs are the likeliest to be in the cache still.
        for (images, outputs) in self.chunks().zip(std::mem::take(&mut self.outputs)).rev() {
            let mut grad_output = Scratch::zeros(1, images.len() * last.len());
            for (row, image) in images.clone().zip(grad_output.flat_mut().chunks_exact_mut(last.len())) {
                let pixels =
                    grad_flattened.row(row).chunks_exact(last.shape[2]).zip(image.chunks_exact_mut(last.pixel));
                pixels.for_each(|(flat, pixel)| pixel[..last.shape[2]].copy_from_slice(flat));
            }
            for (index, (convolution, of_weight)) in self.convolutions.iter().zip(&mut of_weights).enumerate().rev() {
                let grad =
                    convolution.through_relu(images.len(), [outputs[index].flat(), grad_output.flat()], gradient);
                if index > 0 {
                    grad_output = convolution.grad_input(weights, images.len(), grad.flat());
                }
                let Some(of_weight) = of_weight else { continue };
                if let Some(before) = index.checked_sub(1) {
                    convolution.add_gradient(images.len(), [outputs[before].flat(), grad.flat()], of_weight);
                    continue;
                }
                let [height, width, _] = first.output.shape;
                self.for_each_band(&images, &mut band, |band, image, rows| {
                    let grad = &grad.flat()[(image * height + rows.start) * width * first.output.pixel..];
                    first.add_gradient(rows.len(), [band, grad], of_weight);
                });
            }
        }
        for (convolution, of_weight) in self.convolutions.iter().zip(of_weights) {
            of_weight.into_iter().for_each(|of_weight| convolution.finish(of_weight, gradient));
        }
    }

    fn chunks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator + use<> {
        let (count, chunk) = (self.pixels.count(), self.chunk);
        (0..count).step_by(chunk).map(move |start| start..count.min(start + chunk))
    }

    /// `work` is given each band, the index of its image in `images`, and its rows of the first convolution's output.
    fn for_each_band(
        &self,
        images: &Range<usize>,
        band: &mut Matrix,
        mut work: impl FnMut(&[f32], usize, Range<usize>),
    ) {
        let Convolution { input, output, stride, .. } = &self.convolutions[0];
        for (index, image) in images.clone().enumerate() {
            for top in (0..output.shape[0]).step_by(self.band_rows) {
                self.pixels.load(image, top * stride, input, band.flat_mut());
                work(band.flat(), index, top..output.shape[0].min(top + self.band_rows));
            }
        }
    }
}
