//! Layers without parameters. All keep a row's padding at zero.

use crate::kernels::math::{exp_m1, normal, tanh};
use crate::kernels::{Matrix, map, zip_map};
use crate::layer::Layer;

const LEAKY_SLOPE: f32 = 0.01;

/// Whether [`backward`] takes the layer's output. Its input may then be overwritten.
pub(super) fn needs_output(layer: Layer) -> bool {
    matches!(layer, Layer::Relu | Layer::LeakyRelu | Layer::Elu | Layer::Tanh | Layer::LogSoftmax)
}

/// In place. Unlike `max`, the comparisons keep a NaN, by which the optimiser knows to skip the step.
#[rustfmt::skip]
pub(super) fn forward(layer: Layer, matrix: &mut Matrix) {
    let (columns, values) = (matrix.columns, matrix.flat_mut());
    match layer {
        Layer::Relu => map(values, #[inline(always)] |x| if x < 0.0 { 0.0 } else { x }),
        Layer::LeakyRelu => map(values, #[inline(always)] |x| if x < 0.0 { LEAKY_SLOPE * x } else { x }),
        Layer::Elu => map(values, #[inline(always)] |x| if x < 0.0 { exp_m1(x) } else { x }),
        Layer::Gelu => map(values, #[inline(always)] |x| x * normal(x)[0]),
        Layer::Tanh => map(values, tanh),
        Layer::Clamp(low, high) => {
            for row in matrix.iter_mut() {
                row[..columns].iter_mut().for_each(|x| *x = x.clamp(low as f32, high as f32));
            }
        }
        Layer::LogSoftmax => matrix.iter_mut().for_each(|row| log_softmax(&mut row[..columns])),
        _ => unreachable!("{layer:?} is no activation"),
    }
}

/// Turns the gradient for the output into that for the input. `value` is one of the two: see [`needs_output`].
#[rustfmt::skip]
pub(super) fn backward(layer: Layer, value: &Matrix, grad: &mut Matrix) {
    let (grads, values) = (grad.flat_mut(), value.flat());
    match layer {
        Layer::Relu => zip_map(grads, values, #[inline(always)] |grad, y| if y <= 0.0 { 0.0 } else { grad }),
        Layer::LeakyRelu => {
            zip_map(grads, values, #[inline(always)] |grad, y| if y > 0.0 { grad } else { LEAKY_SLOPE * grad });
        }
        Layer::Elu => zip_map(grads, values, #[inline(always)] |grad, y| if y > 0.0 { grad } else { grad * (y + 1.0) }),
        Layer::Gelu => zip_map(grads, values, #[inline(always)] |grad, x| {
            let [share_below, density] = normal(x);
            grad * x.mul_add(density, share_below)
        }),
        Layer::Tanh => zip_map(grads, values, #[inline(always)] |grad, y| grad * y.mul_add(-y, 1.0)),
        Layer::Clamp(low, high) => {
            let (low, high) = (low as f32, high as f32);
            zip_map(grads, values, #[inline(always)] move |grad, x| if x < low || x > high { 0.0 } else { grad });
        }
        Layer::LogSoftmax => {
            for (grads, row) in grad.iter_mut().zip(value.iter()) {
                let sum: f32 = grads[..value.columns].iter().sum();
                grads.iter_mut().zip(&row[..value.columns]).for_each(|(grad, y)| *grad -= y.exp() * sum);
            }
        }
        _ => unreachable!("{layer:?} is no activation"),
    }
}

fn log_softmax(row: &mut [f32]) {
    let greatest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let log_sum = row.iter().map(|x| (x - greatest).exp()).sum::<f32>().ln();
    row.iter_mut().for_each(|x| *x = *x - greatest - log_sum);
}

/// The index of each row's greatest element, or of the first of several.
pub(super) fn arg_max(matrix: &Matrix) -> Vec<f32> {
    let first_greatest =
        |row: &[f32]| (1..matrix.columns).fold(0, |best, at| if row[at] > row[best] { at } else { best });
    matrix.iter().map(|row| first_greatest(row) as f32).collect()
}

/// Zeroes the elements `dropped`, which are counted without the padding, and scales the rest. It is its own backward.
pub(super) fn dropout(matrix: &mut Matrix, rate: f64, dropped: &[usize]) {
    let (columns, scale) = (matrix.columns, (1.0 - rate).recip() as f32);
    map(
        matrix.flat_mut(),
        #[inline(always)]
        move |x| x * scale,
    );
    dropped.iter().for_each(|at| matrix.row_mut(at / columns)[at % columns] *= 0.0);
}
