use saccade_nn::{AdamConfig, Gradient, Optimiser, OptimiserKind, Parameters};

/// The entropy coefficient, learned through its logarithm.
pub(crate) struct Temperature {
    pub(crate) log: Parameters,
    pub(crate) optimiser: Optimiser,
}

impl Temperature {
    pub(crate) fn new(initial: f64, adam: AdamConfig) -> Self {
        let log = Parameters::constant(&[("log", 1)], initial.max(f64::MIN_POSITIVE).ln());
        Self { optimiser: Optimiser::new(OptimiserKind::Adam, adam, log.specs(), 0..1), log }
    }

    pub(crate) fn value(&self) -> f64 {
        f64::from(self.log[0]).exp()
    }

    /// `grad_log` is the loss's derivative by the logarithm.
    pub(crate) fn step(&mut self, grad_log: f64, learning_rate: f64) {
        let mut gradient = Gradient::zeros(&self.log, &self.optimiser.trained);
        gradient.values[0] = grad_log as f32;
        self.optimiser.step(&mut self.log, gradient, learning_rate);
    }
}
