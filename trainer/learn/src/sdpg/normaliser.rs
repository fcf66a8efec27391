use serde::{Deserialize, Serialize};

use super::policy::CLIP_OBS;
use crate::distributed::ProcessGroup;

const EPSILON: f64 = 1e-5;

/// The running mean and variance of a vector.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Normaliser {
    count: f64,
    /// For each element, its mean and the sum of its squared distances from that.
    moments: Vec<[f64; 2]>,
}

impl Normaliser {
    pub(crate) fn new(len: usize) -> Self {
        Self { count: 0.0, moments: vec![[0.0; 2]; len] }
    }

    pub(crate) fn len(&self) -> usize {
        self.moments.len()
    }

    /// Takes in a table with one vector a row, and those of its group.
    pub(crate) fn update(&mut self, table: &[f32], group: &ProcessGroup) {
        let before = (!group.is_alone()).then(|| (self.count, self.moments.clone()));
        for row in table.chunks_exact(self.moments.len()) {
            self.count += 1.0;
            for ([mean, squares], &value) in self.moments.iter_mut().zip(row) {
                let distance = f64::from(value) - *mean;
                *mean += distance / self.count;
                *squares += distance * (f64::from(value) - *mean);
            }
        }
        if let Some(before) = before {
            (self.count, self.moments) = group.pooled(&before, &(self.count, std::mem::take(&mut self.moments)));
        }
    }

    /// The standard deviation of the first element.
    pub(crate) fn deviation(&self) -> f64 {
        (self.moments[0][1] / self.count + EPSILON).sqrt()
    }

    /// What to subtract from each element, and what then to multiply it by.
    pub(crate) fn means_and_scales(&self) -> [Vec<f32>; 2] {
        let scale = |squares: f64| if self.count > 0.0 { (squares / self.count + EPSILON).sqrt().recip() } else { 1.0 };
        let (means, scales) = self.moments.iter().map(|&[mean, squares]| (mean as f32, scale(squares) as f32)).unzip();
        [means, scales]
    }

    /// A narrower table takes the leading elements' statistics.
    pub(crate) fn normalised(&self, table: &[f32], width: usize) -> Vec<f32> {
        let ([means, scales], limit) = (self.means_and_scales(), CLIP_OBS as f32);
        let each = table.iter().zip(means[..width].iter().zip(&scales).cycle());
        each.map(|(value, (mean, scale))| ((value - mean) * scale).clamp(-limit, limit)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_cover_every_update_so_far() {
        let mut normaliser = Normaliser::new(2);
        normaliser.update(&[2.0, 9.0, 4.0, 9.0, 4.0, 9.0], &ProcessGroup::default());
        normaliser.update(&[4.0, 9.0, 5.0, 9.0, 5.0, 9.0, 7.0, 9.0, 9.0, 9.0], &ProcessGroup::default());
        let written = normaliser.means_and_scales().map(|each| each[0]);
        assert!((written[0] - 5.0).abs() < 1e-6 && (written[1] - 0.5).abs() < 1e-5, "{written:?}");
    }
}
