use serde::Deserialize;

/// How SDPG's learning rates change over a run.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LrSchedule {
    #[serde(default)]
    shape: Shape,
    warmup: u64,
    pub(super) final_share: f64,
    /// How long the decay takes, if not the whole budget.
    pub(super) iterations: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Constant,
    Linear,
    #[default]
    Cosine,
}

impl LrSchedule {
    /// What the learning rates are multiplied by: a linear warm-up, times a decay to the final share.
    pub(crate) fn scale(&self, iteration: u64, budget_spent: f64) -> f64 {
        let warm = ((iteration + 1) as f64 / self.warmup.max(1) as f64).min(1.0);
        let progress = self.iterations.map_or(budget_spent, |length| iteration as f64 / length as f64).clamp(0.0, 1.0);
        let left = match self.shape {
            Shape::Constant => 1.0,
            Shape::Linear => 1.0 - progress,
            Shape::Cosine => (1.0 + (progress * std::f64::consts::PI).cos()) / 2.0,
        };
        warm * (self.final_share + (1.0 - self.final_share) * left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_learning_rate_warms_up_and_then_decays_to_its_final_share() {
        for (shape, iterations, expected) in [
            (Shape::Cosine, None, [0.25, 1.0, 0.8, 0.2]),
            (Shape::Linear, None, [0.25, 1.0, 2.2 / 3.0, 0.2]),
            (Shape::Constant, None, [0.25, 1.0, 1.0, 1.0]),
            (Shape::Linear, Some(100), [0.25, 0.976, 0.6, 0.208]),
        ] {
            let schedule = LrSchedule { shape, warmup: 4, final_share: 0.2, iterations };
            let shares =
                [(0, 0.0), (3, 0.0), (50, 1.0 / 3.0), (99, 1.3)].map(|(step, spent)| schedule.scale(step, spent));
            assert!(shares.iter().zip(expected).all(|(got, wanted)| (got - wanted).abs() < 1e-12), "{shares:?}");
        }
    }
}
