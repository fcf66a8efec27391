//! Summaries of a few scores.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

const RESAMPLES: usize = 2000;

/// Not a number if there are no values.
pub(crate) fn mean<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.into(), count + 1.0));
    sum / count
}

/// The mean without the lowest and the highest quarter, each rounded down (Agarwal et al., 2021).
pub(crate) fn interquartile_mean(values: &[f64]) -> f64 {
    let (mut sorted, quarter) = (values.to_vec(), values.len() / 4);
    sorted.sort_by(f64::total_cmp);
    mean(sorted[quarter..values.len() - quarter].iter().copied())
}

/// The percentile bootstrap's 95% interval of a statistic. None for a single value, which says nothing of the spread.
pub(crate) fn interval(values: &[f64], statistic: impl Fn(&[f64]) -> f64) -> Option<[f64; 2]> {
    if values.len() < 2 {
        return None;
    }
    // The same draws every time, so that a plot repeats and its bands are smooth.
    let (mut rng, mut resample) = (Pcg32::seed_from_u64(0), values.to_vec());
    let mut again = |_| {
        resample.fill_with(|| values[rng.random_range(0..values.len())]);
        statistic(&resample)
    };
    let mut results: Vec<f64> = (0..RESAMPLES).map(&mut again).collect();
    results.sort_by(f64::total_cmp);
    Some([results[RESAMPLES / 40], results[RESAMPLES - 1 - RESAMPLES / 40]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interquartile_mean_ignores_outliers() {
        assert_eq!(interquartile_mean(&[1000.0, 3.0, 1.0, 8.0, 2.0, -50.0, 5.0, 4.0]), 3.5);
        assert_eq!(interquartile_mean(&[1.0, 2.0, 6.0]), 3.0);
    }

    #[test]
    fn a_means_interval_is_about_two_standard_errors_either_way() {
        // Their deviation is 1, so the standard error is 0.1.
        let [low, high] = interval(&[4.0, 6.0].repeat(50), |values| mean(values.iter().copied())).unwrap();
        assert!((low - 4.804).abs() < 0.03 && (high - 5.196).abs() < 0.03, "{low} {high}");
        assert_eq!(interval(&[4.0], interquartile_mean), None);
    }
}
