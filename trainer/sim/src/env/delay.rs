//! Delay lines: the latest few values of a vector, taken at regular ticks.

use saccade_physics::{Mask, Real};
use serde::{Deserialize, Serialize};

use super::block::{set_lane, set_where};
use crate::task::LineShape;

/// One environment's, as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DelayLine {
    /// Newest first.
    values: Vec<f64>,
    width: usize,
    delay_ticks: f64,
    /// Ticks left out between the delayed values that are read.
    #[serde(default, skip_serializing_if = "is_zero")]
    skipped: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl DelayLine {
    /// A line in which `value` has always held.
    pub(super) fn new(shape: LineShape, value: &[f64], delay_ticks: f64) -> Self {
        Self {
            values: value.repeat(shape.ticks(delay_ticks)),
            width: shape.width,
            delay_ticks,
            skipped: shape.stride - 1,
        }
    }

    /// The value as it was one delay ago, and then the earlier ones that are kept.
    pub(super) fn delayed(&self) -> impl Iterator<Item = f64> {
        let ticks = (self.values.len() / self.width.max(1)).saturating_sub(self.delay_ticks as usize + 1);
        (0..ticks).step_by(self.skipped + 1).flat_map(|age| delayed(&self.values, 0, self.width, self.delay_ticks, age))
    }

    /// Whether a line read from a file has this shape.
    pub(super) fn fits(&self, shape: LineShape) -> bool {
        (self.width, self.skipped) == (shape.width, shape.stride - 1)
            && (0.0..=shape.max_delay).contains(&self.delay_ticks.floor())
            && self.values.len() == shape.ticks(self.delay_ticks) * shape.width
    }
}

/// A block's, in which each lane has its own delay.
pub(super) struct DelayLines<R> {
    /// Newest first, and enough for the longest delay. A lane's entries beyond its own are never read.
    pub(super) values: Vec<R>,
    /// In ticks.
    pub(super) delays: Vec<f64>,
    shape: LineShape,
}

impl<R: Real> DelayLines<R> {
    pub(super) fn new(shape: LineShape) -> Self {
        let values = vec![R::default(); shape.ticks(shape.max_delay) * shape.width];
        Self { values, delays: vec![0.0; R::LANES], shape }
    }

    pub(super) fn get(&self, lane: usize) -> DelayLine {
        let (LineShape { width, stride, .. }, delay_ticks) = (self.shape, self.delays[lane]);
        let values =
            self.values[..self.shape.ticks(delay_ticks) * width].iter().map(|value| value.lane(lane)).collect();
        DelayLine { values, width, delay_ticks, skipped: stride - 1 }
    }

    pub(super) fn set(&mut self, lane: usize, line: &DelayLine) {
        set_lane(&mut self.values, lane, line.values.iter().copied());
        self.delays[lane] = line.delay_ticks;
    }

    /// Adds a tick in the lanes of `mask`.
    pub(super) fn push(&mut self, mask: R::Mask, value: &[R]) {
        let (width, kept) = (self.shape.width, self.values.len() - self.shape.width);
        if mask.all() {
            self.values.copy_within(..kept, width);
        } else {
            for index in (0..kept).rev() {
                let newer = self.values[index];
                self.values[index + width].set_where(mask, newer);
            }
        }
        set_where(&mut self.values[..width], mask, value);
    }

    /// A lane's value as it was one delay and `age` ticks ago.
    pub(super) fn delayed(&self, lane: usize, age: usize) -> impl Iterator<Item = f64> {
        delayed(&self.values, lane, self.shape.width, self.delays[lane], age)
    }
}

/// It interpolates between ticks.
fn delayed<R: Real>(values: &[R], lane: usize, width: usize, delay: f64, age: usize) -> impl Iterator<Item = f64> {
    let whole = delay as usize;
    let ((newer, older), fraction) = (values[(whole + age) * width..].split_at(width), delay - whole as f64);
    let between = move |(newer, older): (&R, &R)| newer.lane(lane) + (older.lane(lane) - newer.lane(lane)) * fraction;
    newer.iter().zip(older).map(between)
}

#[cfg(test)]
mod tests {
    use saccade_physics::{F32x16, Mask16};

    use super::*;

    #[test]
    fn a_delay_line_gives_the_value_of_that_many_ticks_ago() {
        let shape = LineShape { width: 2, max_delay: 9.0, frames: 1, stride: 1 };
        let (cases, mut lines) = ([(0.0, 5.0), (1.0, 4.0), (2.25, 2.75), (9.0, 0.0)], DelayLines::new(shape));
        (0..).zip(cases).for_each(|(lane, (delay, _))| lines.set(lane, &DelayLine::new(shape, &[0.0; 2], delay)));
        (1..=5)
            .for_each(|tick| lines.push(Mask16::splat(true), &[tick, -tick].map(|value| F32x16::splat(value.into()))));
        // Only the last case's lane takes this, and it is too recent to show there.
        lines.push(Mask16::from_bits(0b1000), &[F32x16::splat(6.0); 2]);
        for (lane, (_, expected)) in (0..).zip(cases) {
            assert_eq!(lines.delayed(lane, 0).collect::<Vec<_>>(), [expected, -expected]);
            assert_eq!(lines.get(lane).delayed().collect::<Vec<_>>(), [expected, -expected]);
        }
    }
}
