//! PPO's loss for one step, and its gradient.

use super::distribution::Distribution;
use crate::config::PpoConfig;

/// The weights and limits in force.
pub(super) struct Loss {
    clip_range: f32,
    clip_range_vf: f32,
    beta: f32,
    ent_coef: f32,
    vf_coef: f32,
}

/// One step of a rollout, with what the networks gave for it at the time.
pub(super) struct RolloutSample<'a> {
    pub(super) action: &'a [f32],
    pub(super) distribution: &'a [f32],
    pub(super) log_prob: f32,
    pub(super) value: f32,
    pub(super) advantage: f32,
    pub(super) target_value: f32,
}

/// Sums over steps.
#[derive(Clone, Copy, Default)]
pub(super) struct LossStats {
    pub(super) policy_loss: f64,
    pub(super) value_loss: f64,
    /// Schulman's estimate, from the actions taken.
    pub(super) kl: f64,
    /// The part of the policy's loss that comes from the advantages.
    pub(super) surrogate_loss: f64,
    pub(super) entropy: f64,
    /// Steps whose ratio is outside the clip range.
    pub(super) clipped: f64,
}

impl LossStats {
    /// Its sums, in the order of its fields.
    pub(super) fn sums(&self) -> [f64; 6] {
        [self.policy_loss, self.value_loss, self.kl, self.surrogate_loss, self.entropy, self.clipped]
    }

    pub(super) fn of_sums([policy_loss, value_loss, kl, surrogate_loss, entropy, clipped]: [f64; 6]) -> Self {
        Self { policy_loss, value_loss, kl, surrogate_loss, entropy, clipped }
    }

    /// The sum of several, divided by `count`.
    pub(super) fn mean(all_stats: &[Self], count: usize) -> Self {
        let mean = |field: usize| all_stats.iter().map(|stats| stats.sums()[field]).sum::<f64>() / count.max(1) as f64;
        Self::of_sums(std::array::from_fn(mean))
    }
}

impl Loss {
    pub(super) fn new(config: &PpoConfig, beta: f64, progress: f64) -> Self {
        let [clip_range, clip_range_vf] = [&config.clip_range, &config.clip_range_vf]
            .map(|range| if range.is_set() { range.at(progress) as f32 } else { f32::INFINITY });
        let [beta, ent_coef, vf_coef] = [beta, config.ent_coef, config.vf_coef].map(|weight| weight as f32);
        Self { clip_range, clip_range_vf, beta, ent_coef, vf_coef }
    }

    /// Adds the derivative by each of `now`'s parameters to `grad`.
    pub(super) fn of_policy(&self, now: Distribution, sample: &RolloutSample, grad: &mut [f32], stats: &mut LossStats) {
        let log_ratio = now.log_prob(sample.action, 0.0, grad) - sample.log_prob;
        let [plain, clipped] = [log_ratio.exp(), log_ratio.exp().clamp(1.0 - self.clip_range, 1.0 + self.clip_range)]
            .map(|ratio| ratio * sample.advantage);
        if plain <= clipped {
            now.log_prob(sample.action, -plain, grad);
        }
        let entropy = now.entropy(-self.ent_coef, grad);
        let mut loss = -plain.min(clipped) - self.ent_coef * entropy;
        if self.beta > 0.0 {
            loss += self.beta * now.kl_from(sample.distribution, self.beta, grad);
        }
        stats.policy_loss += f64::from(loss);
        stats.kl += f64::from(log_ratio.exp_m1() - log_ratio);
        stats.surrogate_loss -= f64::from(plain.min(clipped));
        stats.entropy += f64::from(entropy);
        stats.clipped += f64::from(log_ratio.exp_m1().abs() > self.clip_range);
    }

    /// Gives the derivative by `value`.
    pub(super) fn of_value(&self, value: f32, sample: &RolloutSample, stats: &mut LossStats) -> f32 {
        let change = value - sample.value;
        let error = sample.value + change.clamp(-self.clip_range_vf, self.clip_range_vf) - sample.target_value;
        stats.value_loss += f64::from(error * error);
        if change.abs() > self.clip_range_vf { 0.0 } else { 2.0 * self.vf_coef * error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::Actions;

    const LOSS: Loss = Loss { clip_range: 0.2, clip_range_vf: 1.0, beta: 0.7, ent_coef: 0.3, vf_coef: 0.5 };
    const SAMPLE: RolloutSample = RolloutSample {
        action: &[1.0, 0.4],
        distribution: &[-0.9, -1.6, -0.7, -1.1],
        log_prob: 0.0,
        value: 1.0,
        advantage: 1.0,
        target_value: 4.0,
    };

    fn policy_loss(loss: &Loss, now: Distribution, ratio: f32, advantage: f32) -> (f64, [f32; 4]) {
        let log_prob = now.log_prob(SAMPLE.action, 0.0, &mut [0.0; 4]) - ratio.ln();
        let (mut grad, mut stats) = ([0.0; 4], LossStats::default());
        loss.of_policy(now, &RolloutSample { log_prob, advantage, ..SAMPLE }, &mut grad, &mut stats);
        (stats.policy_loss, grad)
    }

    #[test]
    fn clipping_takes_away_the_gain_of_a_large_change_and_never_its_cost() {
        let loss = Loss { beta: 0.0, ent_coef: 0.0, ..LOSS };
        for (ratio, advantage, wanted, grad) in
            [(1.5, 2.0, -2.4, 0.0), (1.5, -2.0, 3.0, 3.0), (0.5, 2.0, -1.0, -1.0), (0.5, -2.0, 1.6, 0.0)]
        {
            let (got, got_grad) = policy_loss(&loss, Distribution::Categorical(SAMPLE.distribution), ratio, advantage);
            assert!((got - wanted).abs() < 1e-5 && (got_grad[1] - grad).abs() < 1e-5, "{ratio} {advantage}");
        }
    }

    #[test]
    fn the_policy_gradient_matches_finite_differences() {
        let numbers = [0.3, -0.5, -0.2, -0.4];
        for actions in [Actions::Discrete(4), Actions::Continuous(Vec::new())] {
            for ratio in [0.5_f32, 1.1, 1.5] {
                let now = Distribution::new(&numbers, &actions);
                let log_prob = now.log_prob(SAMPLE.action, 0.0, &mut [0.0; 4]) - ratio.ln();
                for (index, grad) in policy_loss(&LOSS, now, ratio, 1.0).1.into_iter().enumerate() {
                    let [below, above] = [-0.005, 0.005].map(|step| {
                        let (mut moved, mut stats) = (numbers, LossStats::default());
                        moved[index] += step;
                        let sample = RolloutSample { log_prob, ..SAMPLE };
                        LOSS.of_policy(Distribution::new(&moved, &actions), &sample, &mut [0.0; 4], &mut stats);
                        stats.policy_loss
                    });
                    assert!(((above - below) / 0.01 - f64::from(grad)).abs() < 2e-3, "{actions:?} {ratio} {index}");
                }
            }
        }
    }

    #[test]
    fn a_value_is_pulled_towards_the_return_until_it_has_moved_too_far() {
        for (value, wanted) in [(1.5, (6.25, -2.5)), (3.0, (4.0, 0.0))] {
            let mut stats = LossStats::default();
            let grad = LOSS.of_value(value, &SAMPLE, &mut stats);
            assert_eq!((stats.value_loss, grad), wanted);
        }
    }
}
