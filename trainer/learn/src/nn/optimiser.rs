use std::ops::Range;

use rayon::prelude::*;
use tch::Tensor;

use super::{ParameterId, Weights, shards};
use crate::settings::Method;

const VARIANCE_DECAY: f64 = 0.999;
const FOR_SDPG: Tuning = Tuning { momentum_decay: 0.9, epsilon: 1e-8, max_norm: 1.0, weight_decay: 0.0 };
/// Added to a gradient, so that a dead unit's moments do not decay into subnormal numbers, which are very slow.
const GRADIENT_FLOOR: f64 = 1e-15;
/// A schedule's last rates, below this, would overflow when divided by, and could change no weight anyway.
const MIN_RATE: f64 = 1e-20;
/// The usual size of an element of Adam's step. Muon's are scaled to it, so that one learning rate serves both.
const ADAM_STEP_SIZE: f64 = 0.2;

/// Zero turns either of the last two off.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tuning {
    pub(crate) momentum_decay: f64,
    pub(crate) epsilon: f64,
    pub(crate) max_norm: f64,
    /// Decoupled, as in AdamW.
    pub(crate) weight_decay: f64,
}

/// Adam or Muon, after clipping the gradient's norm. It is ours because tch's cannot be saved in a checkpoint.
pub(crate) struct Optimiser {
    pub(crate) trained: Range<ParameterId>,
    method: Method,
    tuning: Tuning,
    momentum: Tensor,
    variance: Tensor,
    /// A tensor like the rest, so that a checkpoint treats all three alike.
    steps: Tensor,
}

impl Optimiser {
    pub(crate) fn new(method: Method, weights: &Weights, trained: Range<ParameterId>) -> Self {
        let zeros = || weights.span(&trained).zeros_like();
        Self {
            method,
            tuning: FOR_SDPG,
            momentum: zeros(),
            variance: zeros(),
            steps: Tensor::from_slice(&[0_f32]),
            trained,
        }
    }

    pub(crate) fn adam(weights: &Weights, trained: Range<ParameterId>, tuning: Tuning) -> Self {
        Self { tuning, ..Self::new(Method::Adam, weights, trained) }
    }

    /// Forgets every step so far.
    pub(crate) fn clear(&mut self) {
        [&mut self.momentum, &mut self.variance, &mut self.steps].into_iter().for_each(|state| drop(state.zero_()));
    }

    /// Follows its weights to another device. The count of steps stays, because only the CPU reads it.
    pub(crate) fn move_to(&mut self, device: tch::Device) {
        (self.momentum, self.variance) = (self.momentum.to(device), self.variance.to(device));
    }

    /// False, with nothing changed, if the gradient is not finite.
    pub(crate) fn step(&mut self, weights: &mut Weights, mut gradient: Tensor, learning_rate: f64) -> bool {
        let norm = gradient.dot(&gradient).double_value(&[]).sqrt();
        if !norm.is_finite() {
            return false;
        }
        let Tuning { momentum_decay, epsilon, max_norm, weight_decay } = self.tuning;
        if max_norm > 0.0 && norm + 1e-6 > max_norm {
            gradient *= max_norm / (norm + 1e-6);
        }
        // SDPG's networks have few units that can die, and are spared the extra pass.
        if self.tuning != FOR_SDPG {
            gradient += GRADIENT_FLOOR;
        }
        self.steps += 1.0;
        let _ = self.momentum.lerp_(&gradient, 1.0 - momentum_decay);
        let _ = self.variance.lerp_(&gradient.square(), 1.0 - VARIANCE_DECAY);

        // Both bias corrections are folded into scalars, which saves passes over the weights.
        let correction = |decay: f64| 1.0 - decay.powf(self.steps.double_value(&[0]));
        let root = correction(VARIANCE_DECAY).sqrt();
        let mut divisor = self.variance.sqrt();
        divisor += epsilon * root;
        let mut trained = weights.span(&self.trained);
        if weight_decay > 0.0 {
            trained *= 1.0 - learning_rate * weight_decay;
        }
        if self.method == Method::Muon {
            divisor *= correction(momentum_decay) / root;
            let mut update = self.momentum.div_out(&divisor, &divisor);
            self.orthogonalise_hidden_layers(weights, gradient.lerp_(&self.momentum, momentum_decay), &update);
            update *= learning_rate;
            trained -= update;
        } else if learning_rate > MIN_RATE {
            divisor *= -correction(momentum_decay) / root / learning_rate;
            let _ = trained.addcdiv_(&self.momentum, &divisor);
        }
        true
    }

    /// Its whole state, by name. Writing to the tensors restores it.
    pub(crate) fn state(&self, owner: &str) -> [(String, Tensor); 3] {
        [("momentum", &self.momentum), ("variance", &self.variance), ("steps", &self.steps)]
            .map(|(name, tensor)| (format!("optimiser.{owner}.{name}"), tensor.shallow_clone()))
    }

    /// Muon (Jordan et al., 2024): a hidden layer's update is its momentum with every singular value made equal.
    /// Faint directions, such as the sub-pixel position of an edge, are then learned as fast as strong ones.
    fn orthogonalise_hidden_layers(&self, weights: &Weights, momentum: Tensor, update: &Tensor) {
        let parameters = &weights.parameters[self.trained.clone()];
        let matrices: Vec<[Tensor; 2]> = (parameters.iter().filter(|parameter| parameter.is_hidden_matrix))
            .map(|parameter| {
                let (start, len) = ((parameter.start - parameters[0].start) as i64, parameter.len() as i64);
                [&momentum, update].map(|flat| flat.narrow(0, start, len).view([parameter.shape[0] as i64, -1]))
            })
            .collect();
        matrices.into_par_iter().with_max_len(1).for_each(|[momentum, mut update]| {
            shards::use_one_thread();
            let longer_side = momentum.size().into_iter().max().unwrap_or(1) as f64;
            update.copy_(&(orthogonalised(&momentum) * (ADAM_STEP_SIZE * longer_side.sqrt())));
        });
    }
}

/// The matrix with its singular values brought to about 1 by five Newton-Schulz steps. They are taken on the Gram
/// matrix of the shorter side, so a wide layer costs only two large products.
fn orthogonalised(matrix: &Tensor) -> Tensor {
    const QUINTIC: [f64; 3] = [3.4445, -4.775, 2.0315];
    if matrix.size()[0] > matrix.size()[1] {
        return orthogonalised(&matrix.tr()).tr();
    }
    let mut gram = matrix.mm(&matrix.tr());
    let norm_squared = gram.trace().double_value(&[]) + 1e-20;
    gram /= norm_squared;
    let identity = Tensor::eye(gram.size()[0], (gram.kind(), gram.device()));
    let mut whitener = &identity / norm_squared.sqrt();
    let [constant, linear] = [0, 1].map(|power| &identity * QUINTIC[power]);
    for step in (0..5).rev() {
        // In Horner's form, because on matrices this small each call costs more than its arithmetic.
        let factor = constant.addmm(&gram, &(&gram * QUINTIC[2] + &linear));
        whitener = factor.mm(&whitener);
        if step > 0 {
            gram = factor.mm(&gram).mm(&factor);
        }
    }
    whitener.mm(matrix)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;
    use tch::nn::{Init, OptimizerConfig, VarStore};
    use tch::{Device, Kind};

    use super::*;
    use crate::nn::{Blueprint, to_vec};

    fn three_ones() -> Weights {
        let mut blueprint = Blueprint::default();
        blueprint.constant("x", 3, 1.0);
        Weights::new(blueprint, &mut Pcg32::seed_from_u64(0))
    }

    #[test]
    fn it_follows_libtorchs_adam_with_clipping() {
        let store = VarStore::new(Device::Cpu);
        let theirs = store.root().var("x", &[3], Init::Const(1.0));
        let mut reference = tch::nn::Adam::default().build(&store, 0.1).unwrap();
        let mut ours = three_ones();
        let mut adam = Optimiser::new(Method::Adam, &ours, 0..1);
        let stiffness = Tensor::from_slice(&[0.01_f32, 0.5, 3.0]);
        for _ in 0..30 {
            reference.backward_step_clip_norm(&(theirs.square() * &stiffness).sum(Kind::Float), 1.0);
            let gradient = &ours.flat * &stiffness * 2.0;
            assert!(adam.step(&mut ours, gradient, 0.1));
        }
        assert!(ours.flat.allclose(&theirs, 0.0, 1e-5, false), "{:?} {theirs:?}", ours.flat);
    }

    #[test]
    fn with_weight_decay_it_follows_libtorchs_adamw() {
        let store = VarStore::new(Device::Cpu);
        let theirs = store.root().var("x", &[3], Init::Const(1.0));
        let mut reference = tch::nn::adamw(0.5, 0.999, 0.3).build(&store, 0.01).unwrap();
        let mut ours = three_ones();
        let mut adam = Optimiser::adam(
            &ours,
            0..1,
            Tuning { momentum_decay: 0.5, epsilon: 1e-8, max_norm: 0.0, weight_decay: 0.3 },
        );
        for _ in 0..30 {
            reference.backward_step(&theirs.square().sum(Kind::Float));
            let gradient = &ours.flat * 2.0;
            adam.step(&mut ours, gradient, 0.01);
        }
        assert!(ours.flat.allclose(&theirs, 0.0, 1e-5, false), "{:?} {theirs:?}", ours.flat);
    }

    #[test]
    fn orthogonalising_evens_out_singular_values_and_keeps_their_directions() {
        let tall = Tensor::from_slice(&[0_f32, -0.05, 7.0, 0.0, 0.0, 0.0]).view([3, 2]);
        let [a, b, c, d, e, f] = to_vec(&orthogonalised(&tall))[..] else { panic!() };
        assert!((0.6..1.25).contains(&-b) && (0.6..1.25).contains(&c), "{b} {c}");
        assert_eq!([a, d, e, f], [0.0; 4]);
    }

    #[test]
    fn a_gradient_that_is_not_finite_or_a_rate_of_zero_changes_nothing() {
        let mut weights = three_ones();
        let mut adam = Optimiser::new(Method::Adam, &weights, 0..1);
        assert!(!adam.step(&mut weights, Tensor::from_slice(&[1.0, f32::NAN, 0.0]), 0.1));
        assert!(adam.step(&mut weights, Tensor::from_slice(&[1_f32, 0.5, 0.0]), 0.0));
        assert_eq!(to_vec(&weights.flat), [1.0; 3]);
    }
}
