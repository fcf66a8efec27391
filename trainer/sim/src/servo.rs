//! What lies between a commanded target and a joint, besides the firmware's limiter.

use serde::{Deserialize, Serialize};

/// The control that makes a position actuator pull only once `target` is beyond the gears' play.
pub(crate) fn through_backlash(target: f64, angle: f64, backlash: f64) -> f64 {
    target - (target - angle).clamp(-backlash / 2.0, backlash / 2.0)
}

/// Where a servo that limits its own acceleration is aiming, on its way to its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ramp {
    aim: f64,
    speed: f64,
}

impl Ramp {
    pub(crate) fn at_rest(aim: f64) -> Self {
        Self { aim, speed: 0.0 }
    }

    /// It always keeps room to stop at the target, so it trails a moving one by its braking distance.
    pub(crate) fn advance(&mut self, target: f64, acceleration: f64, seconds: f64) -> f64 {
        let (left, change) = (target - self.aim, acceleration * seconds);
        let stoppable = (2.0 * acceleration * left.abs() + change * change / 4.0).sqrt() - change / 2.0;
        let wanted = stoppable.min(left.abs() / seconds).copysign(left);
        self.speed += (wanted - self.speed).clamp(-change, change);
        self.aim += self.speed * seconds;
        self.aim
    }
}

/// The latest few values of a vector, taken at regular ticks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DelayLine {
    /// Newest first.
    values: Vec<f64>,
    width: usize,
    delay_ticks: f64,
}

impl DelayLine {
    /// A line in which `value` has always held, and from which the last `kept` delayed values can be read.
    pub(crate) fn new(value: &[f64], delay_ticks: f64, kept: usize) -> Self {
        Self { values: value.repeat(delay_ticks as usize + 1 + kept), width: value.len(), delay_ticks }
    }

    pub(crate) fn push(&mut self, value: &[f64]) {
        let kept = self.values.len() - self.width;
        self.values.copy_within(..kept, self.width);
        self.values[..self.width].copy_from_slice(value);
    }

    /// The value as it was one delay ago, interpolated between ticks, and then the earlier ones that are kept.
    pub(crate) fn delayed(&self) -> impl Iterator<Item = f64> {
        let newer = &self.values[self.delay_ticks as usize * self.width..];
        newer.iter().zip(&newer[self.width..]).map(|(newer, older)| newer + (older - newer) * self.delay_ticks.fract())
    }

    /// Whether a line read from a file keeps so many vectors of this width.
    pub(crate) fn fits(&self, width: usize, kept: usize) -> bool {
        let ticks = (self.delay_ticks as usize).saturating_add(1 + kept);
        self.width == width && self.values.len() == ticks.saturating_mul(width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_line_gives_the_value_of_that_many_ticks_ago() {
        for (delay, expected) in [(0.0, 5.0), (1.0, 4.0), (2.25, 2.75), (9.0, 0.0)] {
            let mut line = DelayLine::new(&[0.0, 0.0], delay, 1);
            (1..=5).for_each(|tick| line.push(&[f64::from(tick), -f64::from(tick)]));
            assert_eq!(line.delayed().collect::<Vec<_>>(), [expected, -expected]);
        }
    }

    #[test]
    fn a_ramp_takes_as_long_as_its_acceleration_needs_and_stops_at_its_target() {
        let mut ramp = Ramp::at_rest(0.0);
        let aims: Vec<f64> = (0..150).map(|_| ramp.advance(2.0, 8.0, 0.01)).collect();
        // Two radians at 8 rad/s² take a second, with half the way done in half of it.
        assert!((aims[49] - 1.0).abs() < 0.03 && aims[89] < 1.98, "{aims:?}");
        assert!(aims.iter().all(|&aim| aim < 2.001) && (aims[105] - 2.0).abs() < 1e-9, "{aims:?}");
    }

    #[test]
    fn a_servo_does_not_pull_within_its_backlash() {
        assert_eq!(through_backlash(1.125, 1.0, 0.5), 1.0);
        assert_eq!(through_backlash(2.0, 1.0, 0.5), 1.75);
        assert_eq!(through_backlash(0.0, 1.0, 0.5), 0.25);
    }
}
