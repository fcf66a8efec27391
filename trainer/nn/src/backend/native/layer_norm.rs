//! Layer normalisation. Each stage goes over all the rows, so that one row's sum need not wait for another's.

use pulp::{Arch, Simd, WithSimd};
use saccade_simd::Lanes;

use super::weights::Weights;
use crate::kernels::{Matrix, Scratch, add_to};
use crate::layer::LAYER_NORM_EPSILON;
use crate::parameters::Gradient;
use crate::specs::ParamId;

/// Gives the output, and a row of means above one of inverse deviations.
pub(super) fn forward(weights: &Weights, ids: [ParamId; 2], input: &Matrix) -> [Scratch; 2] {
    Arch::new().dispatch(Forward { weights, ids, input })
}

/// Turns the gradient for the output into that for the input, and adds that for the trained parameters.
pub(super) fn backward(
    weights: &Weights,
    ids: [ParamId; 2],
    [input, moments]: [&Matrix; 2],
    grad: &mut Matrix,
    gradient: &mut Gradient,
) {
    Arch::new().dispatch(Backward { forward: Forward { weights, ids, input }, moments, grad, gradient });
}

struct Forward<'a> {
    weights: &'a Weights<'a>,
    ids: [ParamId; 2],
    input: &'a Matrix,
}

struct Backward<'a> {
    forward: Forward<'a>,
    moments: &'a Matrix,
    grad: &'a mut Matrix,
    gradient: &'a mut Gradient,
}

/// A row of ones. Taking a mean times this from a row leaves the padding at zero.
fn ones(columns: usize) -> Scratch {
    let mut ones = Scratch::zeros(1, columns);
    ones.row_mut(0)[..columns].fill(1.0);
    ones
}

/// The first `len` registers of a row.
#[inline(always)]
fn registers<S: Simd>(row: &[f32], len: usize) -> &[S::f32s] {
    &S::as_simd_f32s(row).0[..len]
}

#[inline(always)]
fn registers_mut<S: Simd>(row: &mut [f32], len: usize) -> &mut [S::f32s] {
    &mut S::as_mut_simd_f32s(row).0[..len]
}

impl WithSimd for Forward<'_> {
    type Output = [Scratch; 2];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [Scratch; 2] {
        let Self { weights, ids, input } = self;
        let (zero, share, len) = (Lanes::zero(simd), (input.columns as f32).recip(), input.padded() / S::F32_LANES);
        let (mut output, mut moments) = (Scratch::new(input.rows, input.columns), Scratch::new(2, input.rows.max(1)));
        let (ones, mut both) = (ones(input.columns), moments.iter_mut());
        let (ones, means, scales) = (registers::<S>(ones.row(0), len), both.next().unwrap(), both.next().unwrap());
        for (row, mean) in input.iter().zip(&mut *means) {
            let mut sum = zero;
            for &x in registers::<S>(row, len) {
                sum += zero.with(x);
            }
            *mean = simd.reduce_sum_f32s(sum.raw) * share;
        }
        for ((row, &mean), variance) in input.iter().zip(&*means).zip(&mut *scales) {
            let mut sum = zero;
            for (&x, &one) in registers::<S>(row, len).iter().zip(ones) {
                let centred = zero.splat(mean).neg_mul_add(zero.with(one), zero.with(x));
                sum = centred.mul_add(centred, sum);
            }
            *variance = simd.reduce_sum_f32s(sum.raw) * share;
        }
        for scale in &mut scales[..input.rows] {
            *scale = (*scale + LAYER_NORM_EPSILON as f32).sqrt().recip();
        }
        for member in weights.members(ids[0], input.rows) {
            let [weight, bias] = ids.map(|id| registers::<S>(weights.vector(id, &member), len));
            for row in member.rows {
                let (from, to) = (registers::<S>(input.row(row), len), registers_mut::<S>(output.row_mut(row), len));
                let (mean, scale) = (zero.splat(means[row]), zero.splat(scales[row]));
                for at in 0..len {
                    let normalised = (zero.with(from[at]) - mean) * scale;
                    to[at] = normalised.mul_add(zero.with(weight[at]), zero.with(bias[at])).raw;
                }
            }
        }
        [output, moments]
    }
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { forward: Forward { weights, ids, input }, moments, grad, gradient } = self;
        let (zero, share, len) = (Lanes::zero(simd), (input.columns as f32).recip(), input.padded() / S::F32_LANES);
        let (ones, mut projections) = (ones(input.columns), Vec::with_capacity(input.rows));
        let (ones, means, scales) = (registers::<S>(ones.row(0), len), moments.row(0), moments.row(1));
        for member in weights.members(ids[0], input.rows) {
            let weight = registers::<S>(weights.vector(ids[0], &member), len);
            let mut sums = [(); 2].map(|()| Scratch::zeros(1, input.columns));
            let [of_weight, of_bias] = sums.each_mut().map(|sums| registers_mut::<S>(sums.row_mut(0), len));
            for row in member.rows.clone() {
                let (from, grads) = (registers::<S>(input.row(row), len), registers_mut::<S>(grad.row_mut(row), len));
                let (mean, scale, mut sum, mut along) = (zero.splat(means[row]), zero.splat(scales[row]), zero, zero);
                for at in 0..len {
                    let (normalised, grad) = ((zero.with(from[at]) - mean) * scale, zero.with(grads[at]));
                    of_weight[at] = grad.mul_add(normalised, zero.with(of_weight[at])).raw;
                    of_bias[at] = (grad + zero.with(of_bias[at])).raw;
                    let grad = grad * zero.with(weight[at]);
                    (grads[at], sum, along) = (grad.raw, sum + grad, grad.mul_add(normalised, along));
                }
                projections.push([simd.reduce_sum_f32s(sum.raw) * share, simd.reduce_sum_f32s(along.raw) * share]);
            }
            for (id, sums) in ids.into_iter().zip(&sums) {
                weights.grad(id, &member, gradient).into_iter().for_each(|total| add_to(total, sums.row(0)));
            }
        }
        // Normalising removes the gradient's parts along the row of ones and along the normalised row.
        for (row, (grads, [sum, along])) in grad.iter_mut().zip(projections).enumerate() {
            let (from, grads) = (registers::<S>(input.row(row), len), registers_mut::<S>(grads, len));
            let (mean, scale) = (zero.splat(means[row]), zero.splat(scales[row]));
            for at in 0..len {
                let removed = ((zero.with(from[at]) - mean) * scale).mul_add(zero.splat(along), zero.splat(sum));
                grads[at] = (removed.neg_mul_add(zero.with(ones[at]), zero.with(grads[at])) * scale).raw;
            }
        }
    }
}
