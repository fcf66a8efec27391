//! [`Layer::Gate`](crate::Layer::Gate). The padding stays at zero, because that of the gated values is.

use crate::kernels::math::tanh;
use crate::kernels::{Matrix, Scratch, map, zip_map};

#[rustfmt::skip]
pub(super) fn forward(logits: &Matrix, open: &Matrix, closed: Option<&Matrix>) -> Scratch {
    let mut value = difference(open, closed);
    zip_map(value.flat_mut(), sigmoid(logits).flat(), #[inline(always)] |difference, share| share * difference);
    closed.into_iter().for_each(|closed| value.add(closed));
    value
}

/// The gradient for each of the three.
#[rustfmt::skip]
pub(super) fn backward(logits: &Matrix, open: &Matrix, closed: Option<&Matrix>, mut grad: Scratch) -> [Scratch; 3] {
    let (mut of_open, mut of_logits) = (sigmoid(logits), difference(open, closed));
    zip_map(of_logits.flat_mut(), of_open.flat(), #[inline(always)] |difference, share| difference * (1.0 - share));
    zip_map(of_open.flat_mut(), grad.flat(), #[inline(always)] |share, grad| share * grad);
    zip_map(of_logits.flat_mut(), of_open.flat(), #[inline(always)] |factor, of_open| factor * of_open);
    zip_map(grad.flat_mut(), of_open.flat(), #[inline(always)] |grad, of_open| grad - of_open);
    [of_logits, of_open, grad]
}

#[rustfmt::skip]
fn sigmoid(logits: &Matrix) -> Scratch {
    let mut shares = Scratch::copy_of(logits);
    map(shares.flat_mut(), #[inline(always)] |logit| 0.5 + 0.5 * tanh(0.5 * logit));
    shares
}

#[rustfmt::skip]
fn difference(open: &Matrix, closed: Option<&Matrix>) -> Scratch {
    let mut difference = Scratch::copy_of(open);
    if let Some(closed) = closed {
        zip_map(difference.flat_mut(), closed.flat(), #[inline(always)] |open, closed| open - closed);
    }
    difference
}
