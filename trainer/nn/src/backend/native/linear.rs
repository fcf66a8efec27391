//! Dense layers. A plain one's weight is outputs × inputs, and a member's is inputs × outputs.

use super::weights::Weights;
use crate::kernels::{Axis, LINE, Matrix, Scratch, Target, View, Write, multiply};
use crate::parameters::Gradient;
use crate::specs::ParamId;

pub(super) fn forward(weights: &Weights, [weight, bias]: [ParamId; 2], input: &Matrix, relu: bool) -> Scratch {
    let mut output = Scratch::new(input.rows, *weights.shape(bias).last().expect("it is a vector"));
    for member in weights.members(weight, input.rows) {
        let matrix = weights.matrix(weight, &member, !weights.is_in_ensemble(weight));
        let write = Write::Biased { bias: weights.vector(bias, &member), relu };
        multiply(input.block(member.rows.clone()), matrix, output.block_target(member.rows), write);
    }
    output
}

/// Adds the gradient for whichever of the weight and the bias is trained.
pub(super) fn add_gradient(
    weights: &Weights,
    [weight, bias]: [ParamId; 2],
    input: &Matrix,
    grad: &Matrix,
    gradient: &mut Gradient,
) {
    let [left, right] = if weights.is_in_ensemble(weight) { [input, grad] } else { [grad, input] };
    for member in weights.members(weight, input.rows).filter(|member| !member.rows.is_empty()) {
        if let Some(sums) = weights.grad(weight, &member, gradient) {
            let [left, block] = [left, right].map(|matrix| matrix.block(member.rows.clone()));
            add_product(left.transposed(), block, right.columns, sums);
        }
        if let Some(sums) = weights.grad(bias, &member, gradient) {
            add_product(View::ones(member.rows.len()), grad.block(member.rows), grad.columns, sums);
        }
    }
}

pub(super) fn grad_input(weights: &Weights, weight: ParamId, inputs: usize, grad: &Matrix) -> Scratch {
    let mut grad_input = Scratch::new(grad.rows, inputs);
    for member in weights.members(weight, grad.rows) {
        let matrix = weights.matrix(weight, &member, weights.is_in_ensemble(weight));
        multiply(grad.block(member.rows.clone()), matrix, grad_input.block_target(member.rows), Write::Replace);
    }
    grad_input
}

/// Adds `left` × `right` to rows of `columns`, which have no padding.
fn add_product(left: View, right: View, columns: usize, sums: &mut [f32]) {
    let rows = sums.len() / columns;
    if columns.is_multiple_of(LINE) {
        multiply(left, right, Target { values: sums, rows: Axis::strided(rows, columns) }, Write::Add);
    } else {
        let mut product = Scratch::new(rows, columns);
        multiply(left, right, product.target(), Write::Replace);
        product.add_to(sums);
    }
}
