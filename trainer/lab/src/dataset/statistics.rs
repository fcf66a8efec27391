//! The statistics by which LeRobot normalises a feature.

use std::collections::BTreeMap;

use crate::statistics::{mean, quantile};

/// Each has a value for each of the feature's numbers, but for `count`.
pub(super) type Statistics = BTreeMap<&'static str, Vec<f64>>;

const QUANTILES: [(&str, f64); 7] =
    [("min", 0.0), ("max", 1.0), ("q01", 0.01), ("q10", 0.1), ("q50", 0.5), ("q90", 0.9), ("q99", 0.99)];

/// Of a table whose rows are `width` long, and which came from so many frames.
pub(super) fn of(table: &[f32], width: usize, frames: usize) -> Statistics {
    let mut statistics = Statistics::from([("count", vec![frames as f64])]);
    for index in 0..width {
        let column = table.iter().skip(index).step_by(width).map(|&value| f64::from(value));
        let centre = mean(column.clone());
        let moments = [("mean", centre), ("std", mean(column.clone().map(|value| (value - centre).powi(2))).sqrt())];
        for (name, value) in
            QUANTILES.map(|(name, share)| (name, quantile(column.clone(), share))).into_iter().chain(moments)
        {
            statistics.entry(name).or_default().push(value);
        }
    }
    statistics
}
