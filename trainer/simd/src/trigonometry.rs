use std::f32::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, PI};

use pulp::Simd;

use crate::Lanes;

/// What `PI` lacks of π.
const PI_REMAINDER: f32 = (std::f64::consts::PI - PI as f64) as f32;

// Taylor series in the square of the argument, highest power first and without their leading 1.
const SINE: [f32; 5] = [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
const COSINE: [f32; 6] = [1.0 / 479_001_600.0, -1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5];
const ARCTANGENT: [f32; 7] = [-1.0 / 15.0, 1.0 / 13.0, -1.0 / 11.0, 1.0 / 9.0, -1.0 / 7.0, 0.2, -1.0 / 3.0];

impl<S: Simd> Lanes<S> {
    /// The sine and cosine, to within 2e-7 for up to 10⁵ radians.
    #[inline(always)]
    pub fn sin_cos(self) -> (Self, Self) {
        let half_turns = (self * FRAC_1_PI).round();
        let rest = half_turns.neg_mul_add(self.splat(PI_REMAINDER), half_turns.neg_mul_add(self.splat(PI), self));
        let is_odd = ((half_turns * 0.5).round() * 2.0 - half_turns).abs();
        let sign = is_odd.neg_mul_add(self.splat(2.0), self.splat(1.0));
        let (squared, signed) = (rest * rest, rest * sign);
        let sin = (signed * squared).mul_add(squared.polynomial(&SINE), signed);
        (sin, (sign * squared).mul_add(squared.polynomial(&COSINE), sign))
    }

    /// The angle of the point (`x`, `self`), to within 4e-7. It is zero for the origin.
    #[inline(always)]
    pub fn atan2(self, x: Self) -> Self {
        let (small, large) = (self.abs().min(x.abs()), self.abs().max(x.abs()).max(self.splat(f32::MIN_POSITIVE)));
        // Turning back by 45° keeps the tangent below tan 22.5°, where the series is short.
        let is_turned = small.greater_than(large * (std::f32::consts::SQRT_2 - 1.0));
        let tangent = is_turned.select(small - large, small) / is_turned.select(small + large, large);
        let squared = tangent * tangent;
        let angle = (tangent * squared).mul_add(squared.polynomial(&ARCTANGENT), tangent);
        let angle = angle + is_turned.keep(self.splat(FRAC_PI_4));
        let angle = x.abs().less_than(self.abs()).select(FRAC_PI_2 - angle, angle);
        x.is_negative().select(PI - angle, angle) * self.sign()
    }

    /// The polynomial with these coefficients, highest power first.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[f32]) -> Self {
        let mut sum = self.splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.splat(coefficient));
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;

    fn lanes(value: f32) -> Lanes<Scalar> {
        Lanes::new(Scalar::new(), value)
    }

    #[test]
    fn sines_and_cosines_are_as_close_as_documented() {
        for angle in (-20_000..20_000).flat_map(|step| [step as f32 * 1e-3, step as f32 * 4.999]) {
            let ((sin, cos), expected) = (lanes(angle).sin_cos(), f64::from(angle).sin_cos());
            let error = (f64::from(sin.raw) - expected.0).abs().max((f64::from(cos.raw) - expected.1).abs());
            assert!(error < 2e-7, "{error} at {angle}");
        }
    }

    #[test]
    fn arctangents_are_as_close_as_documented() {
        for (y, x) in (-3140..3140).map(|step| (step as f32 * 1e-3).sin_cos()).chain([(0.0, 0.0)]) {
            let error = f64::from(lanes(y * 3.0).atan2(lanes(x * 3.0)).raw) - f64::from(y).atan2(x.into());
            assert!(error.abs() < 4e-7, "{error} at {x}, {y}");
        }
    }
}
