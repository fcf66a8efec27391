//! Batch renormalisation (Ioffe, 2017) in training.

use tch::Tensor;

use crate::agent::settings::Values;
use crate::nn::{RENORM_EPSILON, Renorm, Torch, Weights};

const MAX_RATIO: f64 = 3.0;
const MAX_SHIFT: f64 = 5.0;

/// Each layer's batch mean and variance. The running ones change only once the gradient has been taken.
pub(in crate::agent) struct BatchMoments {
    warm_up: u64,
    momentum: f64,
    seen: Vec<(Renorm, [Tensor; 2])>,
}

impl BatchMoments {
    pub(in crate::agent) fn new(settings: &Values) -> Self {
        Self { warm_up: settings.renorm_warmup_steps, momentum: settings.batch_norm_momentum, seen: Vec::new() }
    }

    pub(in crate::agent) fn merge_into(self, weights: &mut Weights) {
        for (layer, [mean, variance]) in self.seen {
            for (id, of_batch) in [(layer.mean, mean), (layer.variance, variance)] {
                let mut running = weights.get(id);
                let _ = running.lerp_(&of_batch.view_as(&running), 1.0 - self.momentum);
            }
            let _ = weights.get(layer.passes).g_add_scalar_(1.0);
        }
    }
}

/// Rows are along the last axis but one, so an ensemble's members each have their own moments.
pub(super) fn train(torch: &Torch, layer: Renorm, input: &Tensor, moments: &mut BatchMoments) -> Tensor {
    let mean = input.mean_dim(-2, true, None);
    let centred = input - &mean;
    let variance = (&centred * &centred).mean_dim(-2, true, None);
    let deviation = (&variance + RENORM_EPSILON).sqrt();
    let (weight, bias) = (torch.parameter(layer.weight), torch.parameter(layer.bias));
    let (mut scale, mut shift) = (weight / &deviation, bias.shallow_clone());
    if torch.parameter(layer.passes).double_value(&[0]) >= moments.warm_up as f64 {
        let running = (torch.parameter(layer.variance) + RENORM_EPSILON).sqrt();
        let ratio = (deviation.detach() / &running).clamp(MAX_RATIO.recip(), MAX_RATIO);
        let offset = ((mean.detach() - torch.parameter(layer.mean)) / running).clamp(-MAX_SHIFT, MAX_SHIFT);
        (scale, shift) = (scale * ratio, shift + weight * offset);
    }
    moments.seen.push((layer, [mean.detach(), variance.detach()]));
    centred * scale + shift
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;

    use super::*;
    use crate::nn::{Blueprint, to_vec};

    #[test]
    fn it_is_batch_norm_until_warm_and_then_corrects_towards_the_running_moments() {
        for (warm_up, expected) in [(1, [-1.0, 1.0]), (0, [2.0, 8.0])] {
            let mut blueprint = Blueprint::default();
            let [weight, bias, mean, variance, passes] =
                [1.0, 0.0, 0.0, 1.0, 0.0].map(|value| blueprint.constant("x", 1, value));
            let mut weights = Weights::new(blueprint, &mut Pcg32::seed_from_u64(0));
            let mut moments = BatchMoments { warm_up, momentum: 0.99, seen: Vec::new() };
            let (layer, batch) = (Renorm { weight, bias, mean, variance, passes }, Tensor::from_slice(&[0_f32, 20.0]));
            let output = to_vec(&train(&Torch::frozen(&weights), layer, &batch.view([2, 1]), &mut moments));
            moments.merge_into(&mut weights);
            let got = [&output[..], &to_vec(&weights.flat)[2..]].concat();
            let wanted = [expected[0], expected[1], 0.1, 1.99, 1.0];
            assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-4), "{got:?}");
        }
    }
}
