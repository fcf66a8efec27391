//! What `solref` and `solimp` make of a constraint's violation.

use mujoco_rs::mujoco_c::{mjMAXIMP, mjMINIMP, mjMINVAL};
use mujoco_rs::prelude::MjtDisableBit;
use saccade_simd::{Lanes, Simd};

use crate::Model;
use crate::simd::mjmodel::is_enabled;

/// MuJoCo's default `solref`.
const DEFAULT_SOLREF: [f64; 2] = [0.02, 1.0];

pub(super) struct Softness {
    stiffness: f32,
    pub(super) damping: f32,
    /// One minus the impedance, at no violation and from `width` on. Near 1, an `f32` impedance would lose digits.
    complements: [f32; 2],
    inverse_width: f32,
    midpoint: f32,
    power: f32,
    /// The factors that make the curve's two halves meet.
    factors: [f32; 2],
    invweight: f32,
}

/// A constraint's share of the cost and of the reference acceleration.
pub(super) struct Impedance<S: Simd> {
    /// `efc_R`.
    pub(super) regulariser: Lanes<S>,
    /// Minus the reference acceleration at rest.
    pub(super) offset: Lanes<S>,
}

impl Softness {
    pub(super) fn new(model: &Model, solref: [f64; 2], solimp: [f64; 5], invweight: f64) -> Self {
        let bounded = |value: f64| value.clamp(mjMINIMP, mjMAXIMP);
        let ([least, most, midpoint], width, power) =
            ([solimp[0], solimp[1], solimp[3]].map(bounded), solimp[2], solimp[4].max(1.0));
        let [first, second] = if (solref[0] > 0.0) == (solref[1] > 0.0) { solref } else { DEFAULT_SOLREF };
        let (stiffness, damping) = if first > 0.0 {
            let shortest = if is_enabled(model, MjtDisableBit::mjDSBL_REFSAFE) { 2.0 * model.timestep() } else { 0.0 };
            let time_constant = first.max(shortest);
            (1.0 / (most * time_constant * second).powi(2).max(mjMINVAL), 2.0 / (most * time_constant).max(mjMINVAL))
        } else {
            (-first / most.powi(2), -second / most)
        };
        let ends = if width > mjMINVAL { [least, most] } else { [least.midpoint(most); 2] };
        Self {
            stiffness: stiffness as f32,
            damping: damping as f32,
            complements: ends.map(|impedance| (1.0 - impedance) as f32),
            inverse_width: (1.0 / width.max(mjMINVAL)) as f32,
            midpoint: midpoint as f32,
            power: power as f32,
            factors: [midpoint, 1.0 - midpoint].map(|length| length.powf(1.0 - power) as f32),
            invweight: invweight.max(mjMINVAL) as f32,
        }
    }

    /// `efc_D` where there is no violation, as for friction loss.
    pub(super) fn weight_at_zero(&self) -> f32 {
        (1.0 - self.complements[0]) / (self.complements[0] * self.invweight)
    }

    /// `violation` is `efc_pos` less the margin.
    #[inline(always)]
    pub(super) fn at<S: Simd>(&self, violation: Lanes<S>) -> Impedance<S> {
        let along = (violation.abs() * self.inverse_width).min(violation.splat(1.0));
        let is_low = along.at_most(along.splat(self.midpoint));
        let mut curve = is_low.select(along, 1.0 - along);
        if self.power == 2.0 {
            curve = curve * curve;
        } else if self.power != 1.0 {
            curve.as_slice_mut().iter_mut().for_each(|lane| *lane = lane.powf(self.power));
        }
        let rise = is_low.select(curve * self.factors[0], 1.0 - curve * self.factors[1]);
        let complement = (1.0 - rise) * self.complements[0] + rise * self.complements[1];
        let impedance = 1.0 - complement;
        Impedance {
            regulariser: complement * self.invweight / impedance,
            offset: violation * impedance * self.stiffness,
        }
    }
}
