//! Layers that shift and scale each column: batch renormalisation, and standardisation by given statistics.

use std::ops::Range;

use super::weights::{Member, Weights};
use crate::kernels::{Matrix, Scratch, add_to, vectorised};
use crate::layer::{BatchRenorm, Layer, RENORM_EPSILON, RENORM_MAX_RATIO, RENORM_MAX_SHIFT};
use crate::parameters::Gradient;
use crate::specs::ParamId;

/// New values of the running statistics.
pub(super) type Running = Vec<(ParamId, Vec<f32>)>;

/// One member's columns, each of which becomes weight × ((x − mean) × scale + offset) + bias.
pub(super) struct Standardised {
    mean: Vec<f32>,
    scale: Vec<f32>,
    offset: Vec<f32>,
    /// If the mean and the scale come from the batch, the inverse of its variance.
    precision: Option<Vec<f32>>,
}

/// With `running`, batch renormalisation uses the batch's statistics, and adds its new running ones to that.
pub(super) fn forward(
    weights: &Weights,
    layer: Layer,
    input: &Matrix,
    running: Option<&mut Running>,
) -> (Scratch, Vec<Standardised>) {
    let (mut output, mut all, columns) = (Scratch::copy_of(input), Vec::new(), input.columns);
    let mut updated = [Vec::new(), Vec::new()];
    for member in weights.members(first_parameter(layer), input.rows) {
        let vector = |id| weights.vector(id, &member)[..columns].to_vec();
        let given =
            |mean, scale| Standardised { mean: vector(mean), scale, offset: vec![0.0; columns], precision: None };
        let standardised = match layer {
            Layer::Standardise { mean, scale } => given(mean, vector(scale)),
            Layer::BatchRenorm(layer) if running.is_some() => renormalise(weights, layer, input, &member, &mut updated),
            Layer::BatchRenorm(BatchRenorm { running: [mean, variance, _], .. }) => {
                given(mean, vector(variance).into_iter().map(|variance| deviation(variance).recip()).collect())
            }
            _ => unreachable!("{layer:?} does not standardise"),
        };
        let [mut slope, mut shift] = [&standardised.scale, &standardised.offset].map(Vec::clone);
        if let Layer::BatchRenorm(layer) = layer {
            let [weight, bias] = [layer.weight, layer.bias].map(|id| weights.vector(id, &member));
            for at in 0..columns {
                (slope[at], shift[at]) = (weight[at] * slope[at], weight[at] * shift[at] + bias[at]);
            }
        }
        vectorised(
            #[inline(always)]
            || {
                for row in member.rows.clone() {
                    for (((x, mean), slope), shift) in
                        output.row_mut(row).iter_mut().zip(&standardised.mean).zip(&slope).zip(&shift)
                    {
                        *x = (*x - mean) * slope + shift;
                    }
                }
            },
        );
        all.push(standardised);
    }
    if let (Layer::BatchRenorm(BatchRenorm { running: ids, .. }), Some(running)) = (layer, running) {
        let [means, variances] = updated;
        running.extend(ids.into_iter().zip([means, variances, vec![weights.parameters.get(ids[2])[0] + 1.0]]));
    }
    (output, all)
}

/// Turns the gradient for the output into that for the input, and adds that for the trained parameters.
pub(super) fn backward(
    weights: &Weights,
    layer: Layer,
    (input, all): (&Matrix, &[Standardised]),
    grad: &mut Matrix,
    gradient: &mut Gradient,
) {
    let columns = input.columns;
    for (member, Standardised { mean, scale, offset, precision }) in
        weights.members(first_parameter(layer), input.rows).zip(all)
    {
        let [sum, along] = column_sums(grad, input, mean, member.rows.clone());
        let mut add = |id, of: &dyn Fn(usize) -> f32| {
            if let Some(total) = weights.grad(id, &member, gradient) {
                add_to(total, &Vec::from_iter((0..columns).map(of)));
            }
        };
        let mut slope = scale.clone();
        match layer {
            Layer::Standardise { mean, scale: scale_id } => {
                add(mean, &|at| -scale[at] * sum[at]);
                add(scale_id, &|at| along[at]);
            }
            Layer::BatchRenorm(layer) => {
                add(layer.weight, &|at| scale[at] * along[at] + offset[at] * sum[at]);
                add(layer.bias, &|at| sum[at]);
                slope
                    .iter_mut()
                    .zip(weights.vector(layer.weight, &member))
                    .for_each(|(slope, weight)| *slope *= weight);
            }
            _ => unreachable!("{layer:?} does not standardise"),
        }
        // The batch's own statistics remove the gradient's parts along the column of ones and along the centred column.
        let (mut removed, share) = ([vec![0.0; columns], vec![0.0; columns]], (member.rows.len() as f32).recip());
        for (at, precision) in precision.iter().flatten().enumerate() {
            (removed[0][at], removed[1][at]) = (sum[at] * share, along[at] * share * precision);
        }
        let [mean, slope, constant, proportional] = [mean, &slope, &removed[0], &removed[1]].map(|all| &all[..columns]);
        vectorised(
            #[inline(always)]
            || {
                for row in member.rows.clone() {
                    let (grads, x) = (&mut grad.row_mut(row)[..columns], &input.row(row)[..columns]);
                    for at in 0..columns {
                        grads[at] = slope[at] * (grads[at] - constant[at] - (x[at] - mean[at]) * proportional[at]);
                    }
                }
            },
        );
    }
}

/// By the batch's statistics. Appends the member's new running mean and variance to `updated`.
fn renormalise(
    weights: &Weights,
    layer: BatchRenorm,
    input: &Matrix,
    member: &Member,
    updated: &mut [Vec<f32>; 2],
) -> Standardised {
    let (columns, share) = (input.columns, (member.rows.len() as f32).recip());
    let [mut mean, _] = column_sums(input, input, &vec![0.0; columns], member.rows.clone());
    mean.iter_mut().for_each(|sum| *sum *= share);
    let mut variance = vec![0.0; columns];
    vectorised(
        #[inline(always)]
        || {
            for row in member.rows.clone() {
                for ((sum, x), mean) in variance.iter_mut().zip(input.row(row)).zip(&mean) {
                    *sum += (x - mean) * (x - mean) * share;
                }
            }
        },
    );
    let running = [0, 1].map(|statistic| weights.vector(layer.running[statistic], member));
    for ((updated, running), new) in updated.iter_mut().zip(running).zip([&mean, &variance]) {
        updated.extend(running.iter().zip(new).map(|(old, new)| old + (1.0 - layer.momentum) as f32 * (new - old)));
    }
    let precision = Vec::from_iter(variance.iter().map(|&variance| (variance + RENORM_EPSILON as f32).recip()));
    let (mut scale, mut offset) =
        (Vec::from_iter(precision.iter().map(|precision| precision.sqrt())), vec![0.0; columns]);
    if f64::from(weights.parameters.get(layer.running[2])[0]) >= layer.warmup_steps as f64 {
        let [max_ratio, max_shift] = [RENORM_MAX_RATIO, RENORM_MAX_SHIFT].map(|limit| limit as f32);
        for at in 0..columns {
            let running_deviation = deviation(running[1][at]);
            scale[at] *= (deviation(variance[at]) / running_deviation).clamp(max_ratio.recip(), max_ratio);
            offset[at] = ((mean[at] - running[0][at]) / running_deviation).clamp(-max_shift, max_shift);
        }
    }
    Standardised { mean, scale, offset, precision: Some(precision) }
}

/// For each column, the sum of `terms` over `rows`, and that of their products with `input` less its `mean`.
fn column_sums(terms: &Matrix, input: &Matrix, mean: &[f32], rows: Range<usize>) -> [Vec<f32>; 2] {
    let (mut sums, mut products) = (vec![0.0; mean.len()], vec![0.0; mean.len()]);
    vectorised(
        #[inline(always)]
        || {
            for row in rows {
                add_to(&mut sums, terms.row(row));
                for (((sum, term), x), mean) in products.iter_mut().zip(terms.row(row)).zip(input.row(row)).zip(mean) {
                    *sum += term * (x - mean);
                }
            }
        },
    );
    [sums, products]
}

fn first_parameter(layer: Layer) -> ParamId {
    layer.trainable().expect("it has parameters")[0]
}

fn deviation(variance: f32) -> f32 {
    (variance + RENORM_EPSILON as f32).sqrt()
}
