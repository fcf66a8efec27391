//! What a stereo depth camera gets wrong: its range, its scale, noise and holes.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::Deserialize;

use crate::values::{Interval, SpecError};

/// A hole covers up to this many pixels of a row.
const MAX_HOLE_WIDTH: u32 = 3;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DepthSensorTerm {
    /// In metres. It reads nothing outside these.
    near: Interval,
    far: Interval,
    scale: Interval,
    /// The deviation at one metre, which grows with the square of the depth.
    noise: Interval,
    /// The share of the pixels that have no reading.
    holes: Interval,
}

/// One episode's sensor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DepthSensor {
    near: f32,
    far: f32,
    scale: f32,
    noise: f32,
    holes: f32,
}

impl DepthSensorTerm {
    pub(super) fn check(&self) -> Result<(), SpecError> {
        let limits = [
            ("near", self.near, 0.0, 100.0),
            ("far", self.far, 0.0, 1000.0),
            ("scale", self.scale, 0.5, 2.0),
            ("noise", self.noise, 0.0, 1.0),
            ("holes", self.holes, 0.0, 0.9),
        ];
        limits.into_iter().try_for_each(|(key, range, least, most)| range.require_within(key, least, most))
    }

    pub(super) fn sample(&self, rng: &mut Pcg32) -> DepthSensor {
        let [near, far, scale, noise, holes] =
            [self.near, self.far, self.scale, self.noise, self.holes].map(|range| range.sample(rng) as f32);
        DepthSensor { near, far, scale, noise, holes }
    }
}

impl DepthSensor {
    /// One frame's readings, pixel after pixel, with zero for none.
    pub(crate) fn read(self, depths: impl Iterator<Item = f32>, frame_seed: u32) -> impl Iterator<Item = f32> {
        let (mut rng, mut hole_left) = (Pcg32::seed_from_u64(frame_seed.into()), 0_u32);
        let hole_starts = self.holes * 2.0 / (1 + MAX_HOLE_WIDTH) as f32;
        depths.map(move |metres| {
            let bits: u32 = rng.random();
            let [one, other] = [bits >> 16, bits & 0xffff].map(|half| half as f32 / 65_536.0);
            hole_left = if one < hole_starts { 1 + bits % MAX_HOLE_WIDTH } else { hole_left.saturating_sub(1) };
            // The noise is uniform, so its width is √12 standard deviations.
            let reading = metres * (self.scale + self.noise * metres * 12_f32.sqrt() * (other - 0.5));
            if hole_left == 0 && (self.near..=self.far).contains(&metres) { reading } else { 0.0 }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_range_and_noise_are_as_the_term_says() {
        let sensor = DepthSensor { near: 0.3, far: 3.0, scale: 1.0, noise: 0.01, holes: 0.1 };
        let read: Vec<f32> = sensor.read(std::iter::repeat_n(2.0, 100_000), 0).filter(|&it| it > 0.0).collect();
        let variance = read.iter().map(|reading| (reading - 2.0).powi(2)).sum::<f32>() / read.len() as f32;
        assert!((89_000..91_500).contains(&read.len()) && (variance.sqrt() - 0.04).abs() < 0.002, "{variance}");
        assert!(sensor.read([0.2, 3.1, f32::INFINITY].into_iter(), 0).all(|reading| reading == 0.0));
    }
}
