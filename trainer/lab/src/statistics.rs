//! Means and confidence intervals over a few runs.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

const RESAMPLES: usize = 2000;
/// Student's t at 97.5% for two, three and four values. A bootstrap of so few never leaves their range.
const STUDENTS_T: [f64; 3] = [12.706, 4.303, 3.182];

/// Not a number if there are no values.
pub(crate) fn mean<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.into(), count + 1.0));
    sum / count
}

/// Interpolated linearly, as NumPy's is. There must be a value.
pub(crate) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    let at = share * (sorted.len() - 1) as f64;
    sorted[at as usize] + (sorted[at.ceil() as usize] - sorted[at as usize]) * at.fract()
}

/// The mean without the lowest and the highest quarter, each rounded down (Agarwal et al., 2021).
pub(crate) fn interquartile_mean(values: &[f64]) -> f64 {
    let (mut sorted, quarter) = (values.to_vec(), values.len() / 4);
    sorted.sort_by(f64::total_cmp);
    mean(sorted[quarter..values.len() - quarter].iter().copied())
}

/// Whether there are too few values to bootstrap.
pub(crate) fn are_few(values: &[f64]) -> bool {
    values.len() < 2 + STUDENTS_T.len()
}

/// The 95% interval of a statistic: the percentile bootstrap's, or of few values as wide as Student's for their mean.
///
/// None for a single value, which says nothing of the spread.
pub(crate) fn interval(values: &[f64], statistic: impl Fn(&[f64]) -> f64) -> Option<[f64; 2]> {
    if let Some(t) = STUDENTS_T.get(values.len().checked_sub(2)?) {
        let centre = mean(values.iter().copied());
        let error = (mean(values.iter().map(|value| (value - centre).powi(2))) / (values.len() - 1) as f64).sqrt();
        return Some([-t, *t].map(|t| statistic(values) + t * error));
    }
    // A fixed seed, so that a plot is reproducible and its bands are smooth.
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
    fn an_interval_of_few_values_holds_the_true_mean_19_times_in_20() {
        let mut rng = Pcg32::seed_from_u64(0);
        for count in 2..5 {
            let mut near_normal = || (0..12).map(|_| rng.random::<f64>() - 0.5).sum::<f64>();
            let intervals =
                (0..2000).map(|_| interval(&(0..count).map(|_| near_normal()).collect::<Vec<_>>(), interquartile_mean));
            let share = mean(intervals.map(|ends| ends.is_some_and(|[low, high]| low < 0.0 && high > 0.0)));
            assert!((0.92..0.97).contains(&share), "{share} of {count}");
        }
    }

    #[test]
    fn a_means_interval_is_about_two_standard_errors_either_way() {
        // Their deviation is 1, so the standard error is 0.1.
        let [low, high] = interval(&[4.0, 6.0].repeat(50), |values| mean(values.iter().copied())).unwrap();
        assert!((low - 4.804).abs() < 0.03 && (high - 5.196).abs() < 0.03, "{low} {high}");
        assert_eq!(interval(&[4.0], interquartile_mean), None);
    }
}
