//! Functions of one number, without branches or calls, so that a loop over them vectorises. All pass a NaN on.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

/// Beyond this, exp saturates. Its results then stay far from the subnormal numbers, which are very slow.
const MAX_EXPONENT: f32 = 40.0;

/// The polynomial with these coefficients, the highest power's first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// 2ⁿ and eʳ − 1, where x = n ln 2 + r and n is the nearest whole number.
#[inline(always)]
fn reduced_exp(x: f32) -> [f32; 2] {
    // Adding 1.5 × 2²³ leaves the nearest whole number in the lowest bits, here with the exponent's bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const LN_2: [f32; 2] = [std::f32::consts::LN_2, (std::f64::consts::LN_2 - std::f32::consts::LN_2 as f64) as f32];
    let x = x.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    let series = polynomial(r, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0]);
    [f32::from_bits(rounded.to_bits() << 23), r * series]
}

#[inline(always)]
fn exp(x: f32) -> f32 {
    let [power, rest] = reduced_exp(x);
    power.mul_add(rest, power)
}

/// eˣ − 1.
#[inline(always)]
pub(crate) fn exp_m1(x: f32) -> f32 {
    let [power, rest] = reduced_exp(x);
    power.mul_add(rest, power - 1.0)
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    let grown = exp_m1(x + x);
    grown / (grown + 2.0)
}

/// The standard normal's distribution function and density. The first is Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
pub(crate) fn normal(x: f32) -> [f32; 2] {
    let (bell, t) = (exp(-0.5 * x * x), x.abs().mul_add(0.327_591_1 * FRAC_1_SQRT_2, 1.0).recip());
    let tail = 0.5 * t * bell * polynomial(t, [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    [if x < 0.0 { tail } else { 1.0 - tail }, bell * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_within_a_few_roundings_of_the_standard_librarys() {
        type Pair = (fn(f32) -> f32, fn(f64) -> f64);
        let pairs: [Pair; 3] = [(exp, f64::exp), (exp_m1, f64::exp_m1), (tanh, f64::tanh)];
        for (ours, theirs) in pairs {
            for x in (-2000..2000).map(|step| (step as f32 / 585.0).powi(3)).filter(|&x| x != 0.0) {
                assert!((f64::from(ours(x)) / theirs(x.into()) - 1.0).abs() < 6e-7, "{x}");
            }
            assert!(ours(f32::NAN).is_nan());
        }
        assert_eq!([tanh(f32::INFINITY), tanh(-1e30), exp_m1(f32::NEG_INFINITY)], [1.0, -1.0, -1.0]);
    }

    #[test]
    fn the_normal_distribution_has_its_tabulated_values() {
        for (x, wanted) in
            [(0.0, [0.5, 0.398_942_3]), (1.0, [0.841_344_7, 0.241_970_7]), (-3.0, [0.001_349_9, 0.004_431_8])]
        {
            assert!(normal(x).iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 3e-7), "{x}");
        }
    }
}
