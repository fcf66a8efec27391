//! What lies between a commanded target and a joint, besides the firmware's limiter.

use serde::{Deserialize, Serialize};

/// The control that makes a position actuator pull only once `target` is beyond the backlash.
pub(super) fn through_backlash(target: f64, angle: f64, backlash: f64) -> f64 {
    target - (target - angle).clamp(-backlash / 2.0, backlash / 2.0)
}

/// The latest few values of a vector, taken at regular ticks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DelayLine {
    /// Newest first.
    values: Vec<f64>,
    width: usize,
    delay_ticks: f64,
}

impl DelayLine {
    /// A line in which `value` has always held, and from which the last `kept` delayed values can be read.
    pub(super) fn new(value: &[f64], delay_ticks: f64, kept: usize) -> Self {
        Self { values: value.repeat(delay_ticks as usize + 1 + kept), width: value.len(), delay_ticks }
    }

    pub(super) fn push(&mut self, value: impl IntoIterator<Item = f64>) {
        let kept = self.values.len() - self.width;
        self.values.copy_within(..kept, self.width);
        self.values.iter_mut().zip(value).for_each(|(newest, value)| *newest = value);
    }

    /// The value as it was one delay ago, interpolated between ticks, and then the earlier ones that are kept.
    pub(super) fn delayed(&self) -> impl Iterator<Item = f64> {
        let newer = &self.values[self.delay_ticks as usize * self.width..];
        newer.iter().zip(&newer[self.width..]).map(|(newer, older)| newer + (older - newer) * self.delay_ticks.fract())
    }

    /// Whether a line read from a file keeps so many vectors of this width.
    pub(super) fn fits(&self, width: usize, kept: usize) -> bool {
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
            (1..=5).for_each(|tick| line.push([f64::from(tick), -f64::from(tick)]));
            assert_eq!(line.delayed().collect::<Vec<_>>(), [expected, -expected]);
        }
    }

    #[test]
    fn a_servo_does_not_pull_within_its_backlash() {
        assert_eq!(through_backlash(1.125, 1.0, 0.5), 1.0);
        assert_eq!(through_backlash(2.0, 1.0, 0.5), 1.75);
        assert_eq!(through_backlash(0.0, 1.0, 0.5), 0.25);
    }
}
