//! Adam and Muon. They are ours because tch's optimisers cannot be saved in a checkpoint.

mod muon;

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::kernels::{Scratch, squared_norm, vectorised};
use crate::parameters::{Gradient, Parameters};
use crate::specs::{ParamId, ParamSpec, ParamSpecs};

const BETA2: f64 = 0.999;
/// Added to a gradient, so that a dead unit's moments do not decay into subnormal numbers, which are very slow.
const GRADIENT_FLOOR: f32 = 1e-15;
/// The usual RMS of Adam's update. Muon's is scaled to it, so that one learning rate serves both.
const ADAM_UPDATE_RMS: f32 = 0.2;
/// Multiply-adds. Less work than this is done sooner than its data would reach another core.
const PARALLEL_WORK: usize = 1_000_000;

/// The update rule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptimiserKind {
    /// Kingma and Ba, 2015.
    Adam,
    /// Jordan et al., 2024: a hidden layer's update is its momentum, orthogonalised. Other parameters get Adam's.
    /// Faint directions, such as the sub-pixel position of an edge, are then learned as fast as strong ones.
    Muon,
}

/// Adam's constants, which Muon shares. The default is PyTorch's.
#[derive(Clone, Copy, Debug)]
pub struct AdamConfig {
    /// The decay of the momentum.
    pub beta1: f64,
    /// Added to the denominator.
    pub epsilon: f64,
    /// The gradient's norm is clipped to this, unless it is zero.
    pub max_grad_norm: f64,
    /// Decoupled, as in AdamW.
    pub weight_decay: f64,
}

impl Default for AdamConfig {
    fn default() -> Self {
        Self { beta1: 0.9, epsilon: 1e-8, max_grad_norm: 0.0, weight_decay: 0.0 }
    }
}

/// Trains consecutive parameters.
pub struct Optimiser {
    /// Which parameters.
    pub trained: Range<ParamId>,
    /// Both moments and the step count, for a checkpoint. All zero is the initial state.
    pub state: Parameters,
    /// Steps refused for a gradient that was not finite. Whoever reports them may clear it.
    pub skipped: u64,
    /// How many of those came after the last step that it took.
    pub skipped_in_a_row: u64,
    kind: OptimiserKind,
    config: AdamConfig,
}

/// One parameter's values, gradient, momentum and variance.
type Slices<'a> = [&'a mut [f32]; 4];

impl Optimiser {
    /// One that has taken no step.
    pub fn new(kind: OptimiserKind, config: AdamConfig, specs: &ParamSpecs, trained: Range<ParamId>) -> Self {
        let len = specs.span(&trained).len();
        let state = Parameters::constant(&[("momentum", len), ("variance", len), ("steps", 1)], 0.0);
        Self { trained, state, skipped: 0, skipped_in_a_row: 0, kind, config }
    }

    /// False, with nothing changed, if the gradient is not finite.
    pub fn step(&mut self, parameters: &mut Parameters, mut gradient: Gradient, learning_rate: f64) -> bool {
        let norm = f64::from(squared_norm(&gradient.values)).sqrt();
        if !norm.is_finite() {
            (self.skipped, self.skipped_in_a_row) = (self.skipped + 1, self.skipped_in_a_row + 1);
            return false;
        }
        self.skipped_in_a_row = 0;
        let (steps, moments) = self.state.split_last_mut().expect("the step count comes last");
        *steps += 1.0;
        let update = Update::new(&self.config, norm, f64::from(*steps), learning_rate);
        let (momentum, variance) = moments.split_at_mut(gradient.values.len());
        if self.kind == OptimiserKind::Adam {
            update.adam([parameters.span_mut(&self.trained), &mut gradient.values, momentum, variance]);
            return true;
        }
        let mut rest = [parameters.span_mut(&self.trained), &mut gradient.values, momentum, variance];
        let mut hidden = Vec::new();
        for spec in &gradient.specs[self.trained.clone()] {
            let own = rest.each_mut().map(|rest| rest.split_off_mut(..spec.span.len()).expect("they are consecutive"));
            let shape = [spec.shape[0], spec.span.len() / spec.shape[0]];
            if is_hidden_weight(spec) { hidden.push((own, shape)) } else { update.adam(own) }
        }
        let work = || hidden.iter().map(|&(_, shape)| muon::work(shape));
        if work().sum::<usize>() - work().max().unwrap_or(0) < PARALLEL_WORK {
            hidden.into_iter().for_each(|(slices, shape)| update.muon(slices, shape));
        } else {
            hidden.into_par_iter().with_max_len(1).for_each(|(slices, shape)| update.muon(slices, shape));
        }
        true
    }
}

fn is_hidden_weight(spec: &ParamSpec) -> bool {
    spec.shape.len() > 1 && !spec.name.ends_with(".output.weight")
}

/// The scalars of one step.
#[derive(Clone, Copy)]
struct Update {
    clip: f32,
    beta1: f32,
    decay: f32,
    learning_rate: f32,
    /// These two have the bias corrections folded in.
    step_size: f32,
    epsilon: f32,
}

impl Update {
    fn new(config: &AdamConfig, norm: f64, steps: f64, learning_rate: f64) -> Self {
        let [first, second] = [config.beta1, BETA2].map(|beta| 1.0 - beta.powf(steps));
        let clip = if config.max_grad_norm > 0.0 { (config.max_grad_norm / (norm + 1e-6)).min(1.0) } else { 1.0 };
        Self {
            clip: clip as f32,
            beta1: config.beta1 as f32,
            decay: (1.0 - learning_rate * config.weight_decay) as f32,
            learning_rate: learning_rate as f32,
            step_size: (learning_rate * second.sqrt() / first) as f32,
            epsilon: (config.epsilon * second.sqrt()) as f32,
        }
    }

    fn adam(self, [values, gradient, momentum, variance]: Slices) {
        vectorised(
            #[inline(always)]
            move || {
                let each = values.iter_mut().zip(gradient).zip(momentum).zip(variance);
                for (((value, gradient), momentum), variance) in each {
                    let gradient = *gradient * self.clip + GRADIENT_FLOOR;
                    *momentum += (1.0 - self.beta1) * (gradient - *momentum);
                    *variance += (1.0 - BETA2) as f32 * (gradient * gradient - *variance);
                    *value = *value * self.decay - self.step_size * *momentum / (variance.sqrt() + self.epsilon);
                }
            },
        );
    }

    fn muon(self, [values, gradient, momentum, _]: Slices, [rows, columns]: [usize; 2]) {
        vectorised(
            #[inline(always)]
            || {
                for (gradient, momentum) in gradient.iter_mut().zip(momentum) {
                    let clipped = *gradient * self.clip + GRADIENT_FLOOR;
                    *momentum += (1.0 - self.beta1) * (clipped - *momentum);
                    // Nesterov's momentum.
                    *gradient = clipped + self.beta1 * (*momentum - clipped);
                }
            },
        );
        let scale = self.learning_rate * ADAM_UPDATE_RMS * (rows.max(columns) as f32).sqrt();
        let update = muon::orthogonalised(&Scratch::of(gradient, columns), scale);
        vectorised(
            #[inline(always)]
            move || {
                for (values, updates) in values.chunks_exact_mut(columns).zip(update.iter()) {
                    for (value, update) in values.iter_mut().zip(updates) {
                        *value = *value * self.decay - update;
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use tch::nn::{Init, OptimizerConfig, VarStore};
    use tch::{Device, Kind, Tensor};

    use super::*;
    use crate::device::to_vec;

    fn three_ones(config: AdamConfig) -> (Parameters, Optimiser) {
        let parameters = Parameters::constant(&[("x", 3)], 1.0);
        let adam = Optimiser::new(OptimiserKind::Adam, config, parameters.specs(), 0..1);
        (parameters, adam)
    }

    fn gradient(parameters: &Parameters, values: [f32; 3]) -> Gradient {
        let mut gradient = Gradient::zeros(parameters, &(0..1));
        gradient.values = values.into();
        gradient
    }

    #[test]
    fn it_follows_libtorchs_adam_with_clipping_and_its_adamw() {
        let stiffness = [0.01_f32, 0.5, 3.0];
        for (beta1, max_grad_norm, weight_decay, rate) in [(0.9, 1.0, 0.0, 0.1), (0.5, 1e9, 0.3, 0.01)] {
            let store = VarStore::new(Device::Cpu);
            let theirs = store.root().var("x", &[3], Init::Const(1.0));
            let mut reference = tch::nn::adamw(beta1, BETA2, weight_decay).build(&store, rate).unwrap();
            let (mut ours, mut adam) = three_ones(AdamConfig { beta1, epsilon: 1e-8, max_grad_norm, weight_decay });
            for _ in 0..30 {
                let loss = (theirs.square() * Tensor::from_slice(&stiffness)).sum(Kind::Float);
                reference.backward_step_clip_norm(&loss, max_grad_norm);
                let gradient = gradient(&ours, [0, 1, 2].map(|axis| 2.0 * stiffness[axis] * ours[axis]));
                assert!(adam.step(&mut ours, gradient, rate));
            }
            let theirs = to_vec(&theirs);
            assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-5), "{:?} {theirs:?}", &ours[..]);
        }
    }

    #[test]
    fn a_gradient_that_is_not_finite_or_a_rate_of_zero_changes_nothing() {
        let (mut parameters, mut adam) = three_ones(AdamConfig::default());
        let [not_finite, finite] = [f32::NAN, 0.5].map(|value| gradient(&parameters, [1.0, value, 0.0]));
        assert!(!adam.step(&mut parameters, not_finite, 0.1));
        assert!(adam.step(&mut parameters, finite, 0.0));
        assert_eq!((&*parameters, adam.skipped, adam.skipped_in_a_row), (&[1.0; 3][..], 1, 0));
    }
}
