//! Learning curves: smoothing, interpolation and confidence bands.

use std::path::Path;

use clap::ValueEnum;
use saccade_support::InputError;

use crate::runs::{Evaluation, Evaluations, Monitor, Row};
use crate::statistics::{are_few, interval, mean};

const POINTS: usize = 200;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum XAxis {
    Steps,
    Time,
    Episodes,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Metric {
    #[value(alias = "reward")]
    Return,
    Success,
    Length,
}

impl XAxis {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Steps => "Steps",
            Self::Time => "Seconds of training",
            Self::Episodes => "Episodes",
        }
    }
}

impl Metric {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Return => "Return",
            Self::Success => "Success rate",
            Self::Length => "Episode length",
        }
    }

    pub(super) fn of_evaluation(self, evaluation: &Evaluation) -> Option<f64> {
        match self {
            Self::Return => Some(evaluation.mean_return()),
            Self::Success => evaluation.success_rate(),
            Self::Length => Some(evaluation.mean_length()),
        }
    }

    fn of_episode(self, row: &Row) -> Option<f64> {
        match self {
            Self::Return => Some(row.total_reward),
            Self::Success => row.is_success.map(f64::from),
            Self::Length => Some(row.steps.into()),
        }
    }
}

/// One run's points, from left to right.
pub(super) struct Curve(Vec<[f64; 2]>);

impl Curve {
    /// Each point is the mean over the last `window` training episodes. None if there are no such values.
    pub(super) fn of_training(run: &Path, x: XAxis, y: Metric, window: usize) -> Result<Option<Self>, InputError> {
        let point = |(index, row): (usize, &Row)| {
            let x_value = match x {
                XAxis::Steps => row.env_steps as f64,
                XAxis::Time => row.seconds,
                XAxis::Episodes => (index + 1) as f64,
            };
            Some([x_value, y.of_episode(row)?])
        };
        Ok(Self::new(Monitor::read(run)?.iter().enumerate().filter_map(point)).map(|curve| curve.smoothed(window)))
    }

    pub(super) fn of_evaluations(evaluations: &Evaluations, x: XAxis, y: Metric) -> Option<Self> {
        let x_value = |one: &Evaluation| if x == XAxis::Time { one.seconds } else { one.env_steps as f64 };
        Self::new(evaluations.all.iter().filter_map(|one| Some([x_value(one), y.of_evaluation(one)?])))
    }

    fn new(points: impl Iterator<Item = [f64; 2]>) -> Option<Self> {
        // Far beyond any real value, and far from where a chart's arithmetic would overflow.
        let mut points: Vec<_> = points.filter(|point| point.iter().all(|number| number.abs() < 1e100)).collect();
        points.sort_by(|first, second| first[0].total_cmp(&second[0]));
        (!points.is_empty()).then_some(Self(points))
    }

    fn smoothed(&self, window: usize) -> Self {
        let mut sum = 0.0;
        let smooth = |(index, &[x, y]): (usize, &[f64; 2])| {
            sum += y - index.checked_sub(window).map_or(0.0, |dropped| self.0[dropped][1]);
            [x, sum / window.min(index + 1) as f64]
        };
        Self(self.0.iter().enumerate().map(smooth).collect())
    }

    fn ends(&self) -> [f64; 2] {
        [self.0[0][0], self.0[self.0.len() - 1][0]]
    }

    /// Interpolates linearly, and holds the end values.
    fn at(&self, x: f64) -> f64 {
        let next = self.0.partition_point(|point| point[0] <= x);
        let ([left, low], [right, high]) = (self.0[next.saturating_sub(1)], self.0[next.min(self.0.len() - 1)]);
        if right > left { low + (high - low) * (x - left) / (right - left) } else { low }
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Point {
    pub(super) x: f64,
    pub(super) mean: f64,
    pub(super) interval: Option<[f64; 2]>,
}

/// The mean of several runs and its interval, over the stretch that all of them cover.
pub(super) fn band(curves: &[Curve]) -> Vec<Point> {
    let overlap = |[start, end]: [f64; 2], [first, last]: [f64; 2]| [start.max(first), end.min(last)];
    let Some([start, end]) = curves.iter().map(Curve::ends).reduce(overlap) else { return Vec::new() };
    let point = |index: usize| {
        let x = start + (end - start).max(0.0) * index as f64 / POINTS as f64;
        let values: Vec<f64> = curves.iter().map(|curve| curve.at(x)).collect();
        let average = |values: &[f64]| mean(values.iter().copied());
        // Student's interval for so few runs would flatten the chart, so this shows their range.
        let range = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
        let interval = if are_few(&values) { (values.len() > 1).then_some(range) } else { interval(&values, average) };
        Point { x, mean: average(&values), interval }
    };
    (0..=if end > start { POINTS } else { 0 }).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smoothing_takes_the_mean_of_the_last_episodes() {
        let curve = Curve(vec![[1.0, 2.0], [2.0, 4.0], [3.0, 12.0]]);
        assert_eq!(curve.smoothed(2).0, [[1.0, 2.0], [2.0, 3.0], [3.0, 8.0]]);
    }

    #[test]
    fn a_band_covers_only_what_every_run_reached() {
        let band = band(&[Curve(vec![[0.0, 0.0], [100.0, 100.0]]), Curve(vec![[20.0, 0.0], [60.0, 20.0]])]);
        assert_eq!(band[0], Point { x: 20.0, mean: 10.0, interval: Some([0.0, 20.0]) });
        assert_eq!(band[POINTS / 2].mean, 25.0);
        assert_eq!(band[POINTS], Point { x: 60.0, mean: 40.0, interval: Some([20.0, 60.0]) });
    }
}
