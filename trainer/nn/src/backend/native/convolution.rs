//! One convolution and its ReLU, as products whose left matrix is the input's windows where they lie.

use super::weights::{Member, Weights};
use crate::kernels::{Grid, LINE, Matrix, Scratch, Target, View, Write, add_to, multiply, transpose, vectorised};
use crate::parameters::{Gradient, Packing};
use crate::specs::ParamId;

/// How an image lies in memory: with channels last, inside a border of zeros.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// Rows, columns and channels.
    pub(super) shape: [usize; 3],
    /// A camera's frames lie one after another, and count as further channels.
    pub(super) frames: usize,
    /// The width of the border.
    pub(super) padding: usize,
    /// Floats from one to the next.
    pub(super) pixel: usize,
    pub(super) row: usize,
    pub(super) frame: usize,
}

impl Layout {
    /// With whole lines for each pixel.
    fn new(shape: [usize; 3], padding: usize) -> Self {
        let pixel = shape[2].next_multiple_of(LINE);
        let row = (shape[1] + 2 * padding) * pixel;
        Self { shape, frames: 1, padding, pixel, row, frame: (shape[0] + 2 * padding) * row }
    }

    /// Floats in an image.
    pub(super) fn len(&self) -> usize {
        self.frames * self.frame
    }

    /// The offset of the first pixel inside the border.
    pub(super) fn origin(&self) -> usize {
        self.padding * (self.row + self.pixel)
    }

    pub(super) fn clear_borders(&self, images: &mut [f32]) {
        let inside = self.shape[1] * self.pixel;
        for image in images.chunks_exact_mut(self.len()).filter(|_| self.padding > 0) {
            let mut start = 0;
            for row in 0..self.shape[0] {
                image[start..self.origin() + row * self.row].fill(0.0);
                start = self.origin() + row * self.row + inside;
            }
            image[start..].fill(0.0);
        }
    }
}

/// It works on a run of units: whole images, or for a camera's pixels the rows of its output for one band.
pub(super) struct Convolution {
    ids: [ParamId; 2],
    kernel: [usize; 2],
    pub(super) stride: usize,
    pub(super) input: Layout,
    pub(super) output: Layout,
    /// Each output pixel's window in the input, and its place in the output.
    windows: Grid,
    pixels: Grid,
    pixels_in_unit: usize,
    /// A window's elements in the order of the stored weight.
    taps: Grid,
}

/// The most units that a convolution takes at once.
pub(super) enum Run {
    Images(usize),
    Rows(usize),
}

/// The sum so far of a convolution's gradient for its weight, transposed.
pub(super) struct WeightGradient {
    sums: Scratch,
    /// A window's elements in the order in which they lie, which reads fewer lines, and each one's row of the sums.
    taps: Grid,
    rows: Grid,
}

impl Convolution {
    /// `padding` is the border that the next one needs.
    pub(super) fn new(
        weights: &Weights,
        ids: [ParamId; 2],
        stride: usize,
        input: Layout,
        padding: usize,
        run: Run,
    ) -> Self {
        let &[channels, _, height, width] = weights.shape(ids[0]) else { panic!("a kernel has four axes") };
        let side = |axis: usize, kernel: usize| (input.shape[axis] + 2 * input.padding - kernel) / stride + 1;
        let output = Layout::new([side(0, height), side(1, width), channels], padding);
        let [rows, columns, _] = output.shape;
        let grid = |layout: &Layout, step: usize| match run {
            Run::Images(count) => {
                Grid::new(&[[count, layout.len()], [rows, step * layout.row], [columns, step * layout.pixel]])
            }
            Run::Rows(count) => Grid::new(&[[count, step * layout.row], [columns, step * layout.pixel]]),
        };
        Self {
            windows: grid(&input, stride),
            pixels: grid(&output, 1),
            pixels_in_unit: if let Run::Images(_) = run { rows * columns } else { columns },
            taps: Grid::new(&[
                [input.frames, input.frame],
                [input.shape[2], 1],
                [height, input.row],
                [width, input.pixel],
            ]),
            kernel: [height, width],
            ids,
            stride,
            input,
            output,
        }
    }

    /// Writes the inside of `output`, which starts at the border of the first unit's image or row.
    pub(super) fn forward(&self, weights: &Weights, units: usize, input: &[f32], output: &mut [f32]) {
        let windows = View { values: input, rows: self.windows.first(units), columns: self.taps.all() };
        let target = Target { values: &mut output[self.output.origin()..], rows: self.pixels.first(units) };
        let write = Write::Biased { bias: weights.vector(self.ids[1], &Member::ONLY), relu: true };
        multiply(windows, weights.matrix(self.ids[0], &Member::ONLY, true), target, write);
    }

    /// From the gradient for the output, that before ReLU: a row for each pixel, without the borders. It also adds
    /// the gradient for the bias.
    pub(super) fn through_relu(
        &self,
        images: usize,
        [output, grad_output]: [&[f32]; 2],
        gradient: &mut Gradient,
    ) -> Scratch {
        let layout = &self.output;
        let inside = layout.shape[1] * layout.pixel;
        let mut grad = Scratch::new(1, images * layout.shape[0] * inside);
        let mut column_sums = Scratch::zeros(1, inside);
        vectorised(
            #[inline(always)]
            || {
                let mut rows = grad.row_mut(0).chunks_exact_mut(inside);
                let sums = column_sums.row_mut(0);
                for image in 0..images {
                    for (row, grads) in (0..layout.shape[0]).zip(&mut rows) {
                        let start = image * layout.len() + layout.origin() + row * layout.row;
                        let inputs = output[start..].iter().zip(&grad_output[start..]);
                        for ((grad, sum), (&y, &from)) in grads.iter_mut().zip(&mut *sums).zip(inputs) {
                            *grad = if y <= 0.0 { 0.0 } else { from };
                            *sum += *grad;
                        }
                    }
                }
                if let Some(of_bias) = gradient.get_mut(self.ids[1]) {
                    for column in sums.chunks_exact(layout.pixel) {
                        add_to(of_bias, column);
                    }
                }
            },
        );
        grad
    }

    /// None unless the weight is trained.
    pub(super) fn weight_gradient(&self, gradient: &mut Gradient) -> Option<WeightGradient> {
        let (Layout { frames, shape: [.., channels], .. }, [height, width]) = (self.input, self.kernel);
        gradient.get_mut(self.ids[0])?;
        let sums = Scratch::zeros(frames * channels * height * width, self.output.shape[2]);
        let taps = [[frames, self.input.frame], [height, self.input.row], [width, self.input.pixel], [channels, 1]];
        Some(WeightGradient { taps: Grid::new(&taps), rows: self.stored_order(sums.stride()), sums })
    }

    /// Adds to the gradient for the weight. `grad` is from [`Convolution::through_relu`].
    pub(super) fn add_gradient(&self, units: usize, [input, grad]: [&[f32]; 2], of_weight: &mut WeightGradient) {
        let WeightGradient { sums, taps, rows } = of_weight;
        let windows = View { values: input, rows: taps.all(), columns: self.windows.first(units) };
        multiply(windows, self.rows(units, grad), Target { values: sums.flat_mut(), rows: rows.all() }, Write::Add);
    }

    pub(super) fn finish(&self, WeightGradient { sums, .. }: WeightGradient, gradient: &mut Gradient) {
        let mut stored = Scratch::new(sums.columns, sums.rows);
        transpose(sums.view(), stored.target());
        stored.add_to(gradient.get_mut(self.ids[0]).expect("it is trained"));
    }

    /// The gradient for whole images of its input, laid out as they are. Each row of a window is one run of floats.
    pub(super) fn grad_input(&self, weights: &Weights, images: usize, grad: &[f32]) -> Scratch {
        let ([height, width], channels) = (self.kernel, self.input.shape[2]);
        let run = width * self.input.pixel;
        let pack = |values: &[f32], packed: &mut Matrix| {
            let places = Grid::new(&[[channels, 1], [height * width, self.input.pixel]]);
            for (row, values) in packed.iter_mut().zip(values.chunks_exact(channels * height * width)) {
                places.iter().zip(values).for_each(|(place, value)| row[place] = *value);
            }
        };
        let weight =
            weights.parameters.packed(self.ids[0], Packing::Padded, [self.output.shape[2], height * run], pack);
        let mut grad_input = Scratch::zeros(1, images * self.input.len());
        for row in 0..height {
            let target =
                Target { values: &mut grad_input.flat_mut()[row * self.input.row..], rows: self.windows.first(images) };
            multiply(self.rows(images, grad), weight.panel(row * run..(row + 1) * run), target, Write::Add);
        }
        grad_input
    }

    fn rows<'a>(&self, units: usize, grad: &'a [f32]) -> View<'a> {
        View::new(grad, [units * self.pixels_in_unit, self.output.shape[2]], self.output.pixel)
    }

    /// For each of a window's elements as they lie, its index in the stored weight times `stride`.
    fn stored_order(&self, stride: usize) -> Grid {
        let (taps, channels) = (self.kernel[0] * self.kernel[1], self.input.shape[2]);
        Grid::new(&[[self.input.frames, channels * taps * stride], [taps, stride], [channels, taps * stride]])
    }
}
