//! The convex costs of constraints, as functions of the residual: acceleration less reference acceleration.

use saccade_simd::{Lanes, Mask, Simd};

/// The cost of a constraint with `N` rows.
pub(super) trait Cost<S: Simd, const N: usize>: Copy {
    /// Minus the constraint's force.
    fn gradient(&self, residual: &[Lanes<S>; N]) -> [Lanes<S>; N];

    fn hessian(&self, residual: &[Lanes<S>; N]) -> [[Lanes<S>; N]; N];

    /// The default is for a cost that is homogeneous of degree two.
    #[inline(always)]
    fn value(&self, residual: &[Lanes<S>; N]) -> Lanes<S> {
        let (gradient, mut sum) = (self.gradient(residual), residual[0].splat(0.0));
        for row in 0..N {
            sum = gradient[row].mul_add(residual[row], sum);
        }
        sum * 0.5
    }

    /// The first and second derivatives along `direction`.
    fn along(&self, residual: &[Lanes<S>; N], direction: &[Lanes<S>; N]) -> [Lanes<S>; 2];
}

/// Quadratic, until its gradient reaches a bound. An equality has none, friction loss has two, and a limit or a
/// frictionless contact has one at zero.
#[derive(Clone, Copy)]
pub(super) struct Huber<S: Simd> {
    /// `efc_D`, or zero in the lanes that lack the constraint.
    pub(super) weight: Lanes<S>,
    pub(super) bounds: [f32; 2],
}

impl<S: Simd> Huber<S> {
    pub(super) const ONE_SIDED: [f32; 2] = [f32::NEG_INFINITY, 0.0];
}

impl<S: Simd> Cost<S, 1> for Huber<S> {
    #[inline(always)]
    fn value(&self, residual: &[Lanes<S>; 1]) -> Lanes<S> {
        let [gradient] = self.gradient(residual);
        self.weight.is_positive().keep(gradient * (residual[0] - gradient * 0.5 / self.weight))
    }

    #[inline(always)]
    fn gradient(&self, &[residual]: &[Lanes<S>; 1]) -> [Lanes<S>; 1] {
        [(self.weight * residual).clamp(self.bounds[0], self.bounds[1])]
    }

    #[inline(always)]
    fn hessian(&self, residual: &[Lanes<S>; 1]) -> [[Lanes<S>; 1]; 1] {
        [[self.gradient(residual)[0].equals(self.weight * residual[0]).keep(self.weight)]]
    }

    #[inline(always)]
    fn along(&self, residual: &[Lanes<S>; 1], &[direction]: &[Lanes<S>; 1]) -> [Lanes<S>; 2] {
        [self.gradient(residual)[0] * direction, self.hessian(residual)[0][0] * direction * direction]
    }
}

/// A contact with friction. Its first row is the normal, and each of the others is scaled by its friction coefficient.
#[derive(Clone, Copy)]
pub(super) enum Cone<S: Simd> {
    Pyramidal(Pyramid<S>),
    Elliptic(EllipticCone<S>),
}

impl<S: Simd, const N: usize> Cost<S, N> for Cone<S> {
    #[inline(always)]
    fn gradient(&self, residual: &[Lanes<S>; N]) -> [Lanes<S>; N] {
        match self {
            Self::Pyramidal(cone) => cone.gradient(residual),
            Self::Elliptic(cone) => cone.gradient(residual),
        }
    }

    #[inline(always)]
    fn hessian(&self, residual: &[Lanes<S>; N]) -> [[Lanes<S>; N]; N] {
        match self {
            Self::Pyramidal(cone) => cone.hessian(residual),
            Self::Elliptic(cone) => cone.hessian(residual),
        }
    }

    #[inline(always)]
    fn along(&self, residual: &[Lanes<S>; N], direction: &[Lanes<S>; N]) -> [Lanes<S>; 2] {
        match self {
            Self::Pyramidal(cone) => cone.along(residual, direction),
            Self::Elliptic(cone) => cone.along(residual, direction),
        }
    }
}

/// Two one-sided edges for each row of friction: the normal plus that row, and minus it.
#[derive(Clone, Copy)]
pub(super) struct Pyramid<S: Simd> {
    pub(super) weight: Lanes<S>,
}

impl<S: Simd, const N: usize> Cost<S, N> for Pyramid<S> {
    #[inline(always)]
    fn gradient(&self, residual: &[Lanes<S>; N]) -> [Lanes<S>; N] {
        let zero = self.weight.splat(0.0);
        let mut gradient = [zero; N];
        for row in 1..N {
            let (plus, minus) = ((residual[0] + residual[row]).min(zero), (residual[0] - residual[row]).min(zero));
            gradient[0] = (plus + minus).mul_add(self.weight, gradient[0]);
            gradient[row] = (plus - minus) * self.weight;
        }
        gradient
    }

    #[inline(always)]
    fn hessian(&self, residual: &[Lanes<S>; N]) -> [[Lanes<S>; N]; N] {
        let mut hessian = [[self.weight.splat(0.0); N]; N];
        for row in 1..N {
            let plus = (residual[0] + residual[row]).is_negative().keep(self.weight);
            let minus = (residual[0] - residual[row]).is_negative().keep(self.weight);
            hessian[0][0] += plus + minus;
            (hessian[row][row], hessian[row][0], hessian[0][row]) = (plus + minus, plus - minus, plus - minus);
        }
        hessian
    }

    #[inline(always)]
    fn along(&self, residual: &[Lanes<S>; N], direction: &[Lanes<S>; N]) -> [Lanes<S>; 2] {
        let [mut slope, mut curvature] = [self.weight.splat(0.0); 2];
        for row in 1..N {
            let plus = (residual[0] + residual[row], direction[0] + direction[row]);
            let minus = (residual[0] - residual[row], direction[0] - direction[row]);
            for (edge, rate) in [plus, minus] {
                let rate = edge.is_negative().keep(rate);
                (slope, curvature) = (edge.mul_add(rate, slope), rate.mul_add(rate, curvature));
            }
        }
        [slope * self.weight, curvature * self.weight]
    }
}

/// Quadratic while the contact sticks, zero once it separates, and between the two the squared distance to the cone.
#[derive(Clone, Copy)]
pub(super) struct EllipticCone<S: Simd> {
    normal_weight: Lanes<S>,
    tangent_weight: Lanes<S>,
    sliding_weight: Lanes<S>,
    /// The square of the regularised cone's `mu`.
    mu_squared: Lanes<S>,
}

/// Where a residual lies in an [`EllipticCone`].
struct Zone<S: Simd> {
    sticks: Mask<S>,
    /// One over the length of the rows of friction.
    inverse_length: Lanes<S>,
    /// The normal row less that length.
    depth: Lanes<S>,
    /// The sliding weight where the depth is negative.
    weight: Lanes<S>,
}

impl<S: Simd> EllipticCone<S> {
    #[inline(always)]
    pub(super) fn new(weight: Lanes<S>, mu_squared: Lanes<S>) -> Self {
        let (tangent_weight, sliding_weight) = (weight / mu_squared, weight / (mu_squared + 1.0));
        Self { normal_weight: weight, tangent_weight, sliding_weight, mu_squared }
    }

    #[inline(always)]
    fn zone<const N: usize>(&self, residual: &[Lanes<S>; N]) -> Zone<S> {
        let squared = friction_dot(residual, residual).max(self.mu_squared.splat(1e-24));
        let length = squared.sqrt();
        let depth = residual[0] - length;
        Zone {
            sticks: self.mu_squared.mul_add(residual[0], length).is_negative(),
            inverse_length: 1.0 / length,
            depth,
            weight: depth.is_negative().keep(self.sliding_weight),
        }
    }
}

impl<S: Simd, const N: usize> Cost<S, N> for EllipticCone<S> {
    #[inline(always)]
    fn gradient(&self, residual: &[Lanes<S>; N]) -> [Lanes<S>; N] {
        let Zone { sticks, inverse_length, depth, weight } = self.zone(residual);
        let tangent_weight = sticks.select(self.tangent_weight, -(weight * depth) * inverse_length);
        let mut gradient = [sticks.select(self.normal_weight * residual[0], weight * depth); N];
        for row in 1..N {
            gradient[row] = tangent_weight * residual[row];
        }
        gradient
    }

    #[inline(always)]
    fn hessian(&self, residual: &[Lanes<S>; N]) -> [[Lanes<S>; N]; N] {
        let Zone { sticks, inverse_length, depth, weight } = self.zone(residual);
        let across = sticks.select(self.tangent_weight, -(weight * depth) * inverse_length);
        let (coupling, extra_along) = ((!sticks).keep(-weight), (!sticks).keep(weight - across));
        let mut hessian = [[sticks.select(self.normal_weight, weight); N]; N];
        for row in 1..N {
            let unit = residual[row] * inverse_length;
            (hessian[row][0], hessian[0][row]) = (coupling * unit, coupling * unit);
            for column in 1..=row {
                let entry = extra_along * unit * (residual[column] * inverse_length);
                (hessian[row][column], hessian[column][row]) = (entry, entry);
            }
            hessian[row][row] += across;
        }
        hessian
    }

    #[inline(always)]
    fn along(&self, residual: &[Lanes<S>; N], direction: &[Lanes<S>; N]) -> [Lanes<S>; 2] {
        let Zone { sticks, inverse_length, depth, weight } = self.zone(residual);
        let (mixed, squared) = (friction_dot(residual, direction), friction_dot(direction, direction));
        let lengthening = mixed * inverse_length;
        let (rate, bend) = (direction[0] - lengthening, lengthening.neg_mul_add(lengthening, squared) * inverse_length);
        let normal = self.normal_weight * direction[0];
        [
            sticks.select(normal.mul_add(residual[0], self.tangent_weight * mixed), weight * depth * rate),
            sticks.select(
                normal.mul_add(direction[0], self.tangent_weight * squared),
                weight * depth.neg_mul_add(bend, rate * rate),
            ),
        ]
    }
}

/// The scalar product of all rows but the first.
#[inline(always)]
fn friction_dot<S: Simd, const N: usize>(one: &[Lanes<S>; N], other: &[Lanes<S>; N]) -> Lanes<S> {
    let mut sum = one[1] * other[1];
    for row in 2..N {
        sum = one[row].mul_add(other[row], sum);
    }
    sum
}
