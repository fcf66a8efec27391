use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{Standardise, Weights};
use crate::team::Peers;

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

    /// Takes in a table with one vector a row, and those of its peers.
    pub(crate) fn update(&mut self, table: &[f32], peers: &Peers) {
        let before = (!peers.is_alone()).then(|| (self.count, self.moments.clone()));
        for row in table.chunks_exact(self.moments.len()) {
            self.count += 1.0;
            for ([mean, squares], &value) in self.moments.iter_mut().zip(row) {
                let distance = f64::from(value) - *mean;
                *mean += distance / self.count;
                *squares += distance * (f64::from(value) - *mean);
            }
        }
        if let Some(before) = before {
            (self.count, self.moments) = peers.pooled(&before, &(self.count, std::mem::take(&mut self.moments)));
        }
    }

    /// The standard deviation of the first element.
    pub(crate) fn deviation(&self) -> f64 {
        (self.moments[0][1] / self.count + EPSILON).sqrt()
    }

    /// Sets a network's first layer. A narrower layer takes the leading elements.
    pub(crate) fn write_to(&self, weights: &mut Weights, layer: Standardise) {
        let moments = &self.moments[..weights.parameters[layer.mean].shape[0]];
        let means: Vec<f32> = moments.iter().map(|&[mean, _]| mean as f32).collect();
        let scales: Vec<f32> =
            moments.iter().map(|&[_, squares]| (squares / self.count + EPSILON).sqrt().recip() as f32).collect();
        weights.get(layer.mean).copy_(&Tensor::from_slice(&means));
        weights.get(layer.scale).copy_(&Tensor::from_slice(&scales));
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;

    use super::*;
    use crate::nn::{Blueprint, to_vec};

    #[test]
    fn statistics_cover_every_update_so_far() {
        let mut blueprint = Blueprint::default();
        let layer = blueprint.standardise("state", 1);
        let mut weights = Weights::new(blueprint, &mut Pcg32::seed_from_u64(0));
        let mut normaliser = Normaliser::new(2);
        normaliser.update(&[2.0, 9.0, 4.0, 9.0, 4.0, 9.0], &Peers::default());
        normaliser.update(&[4.0, 9.0, 5.0, 9.0, 5.0, 9.0, 7.0, 9.0, 9.0, 9.0], &Peers::default());
        normaliser.write_to(&mut weights, layer);
        let written = to_vec(&weights.flat);
        assert!((written[0] - 5.0).abs() < 1e-6 && (written[1] - 0.5).abs() < 1e-5, "{written:?}");
    }
}
