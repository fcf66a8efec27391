//! SIMD arithmetic on matrices, for the native back end and the optimisers.

mod axis;
pub(crate) mod math;
mod matrix;
mod peak;
mod product;
mod transpose;
mod view;

use pulp::Arch;

pub(crate) use axis::{Axis, Grid};
pub(crate) use matrix::{LINE, Matrix, Scratch};
pub use peak::multiply_adds;
pub(crate) use product::{Target, Write, multiply};

pub(crate) use transpose::transpose;
pub(crate) use view::View;

/// Runs `work` compiled for the widest instruction set that the CPU has, so that its plain loops use all of a register.
/// It, and any closure in it, must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

/// Replaces each value by its hyperbolic tangent, exactly as [`crate::Layer::Tanh`] does.
pub fn tanh(values: &mut [f32]) {
    map(values, math::tanh);
}

/// Replaces each value by `function` of it, which must be `#[inline(always)]`.
pub(crate) fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    vectorised(
        #[inline(always)]
        move || {
            for value in values {
                *value = function(unmasked(*value));
            }
        },
    );
}

/// Replaces each value by `function` of it and of its counterpart in `others`, which must be `#[inline(always)]`.
pub(crate) fn zip_map(values: &mut [f32], others: &[f32], function: impl Fn(f32, f32) -> f32) {
    vectorised(
        #[inline(always)]
        move || {
            for (value, other) in values.iter_mut().zip(others) {
                *value = function(unmasked(*value), *other);
            }
        },
    );
}

/// Where a function sometimes gives its argument back, the compiler would store the result through a mask, which is
/// very slow on AMD's cores. It cannot leave out this addition, which changes −0.
#[inline(always)]
fn unmasked(value: f32) -> f32 {
    value + 0.0
}

#[inline(always)]
pub(crate) fn add_to(sums: &mut [f32], more: &[f32]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}

/// In partial sums, which do not wait for each other.
pub(crate) fn squared_norm(values: &[f32]) -> f32 {
    let (mut sums, (chunks, rest)) = ([0.0; 4 * LINE], values.as_chunks::<{ 4 * LINE }>());
    vectorised(
        #[inline(always)]
        move || {
            for chunk in chunks {
                for (sum, value) in sums.iter_mut().zip(chunk) {
                    *sum += value * value;
                }
            }
            sums.iter().sum::<f32>() + rest.iter().map(|value| value * value).sum::<f32>()
        },
    )
}
