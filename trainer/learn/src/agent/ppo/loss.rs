//! PPO's loss for one step, and its derivative. In libtorch these few sums would cost as much as the networks.

use super::odds::Odds;
use crate::agent::settings::Values;

/// The weights and limits in force.
pub(super) struct Loss {
    clip: f32,
    value_clip: f32,
    beta: f32,
    entropy_weight: f32,
    value_weight: f32,
}

/// One step of a rollout, with what the networks gave for it at the time.
pub(super) struct Lesson<'a> {
    pub(super) action: &'a [f32],
    pub(super) distribution: &'a [f32],
    pub(super) log_probability: f32,
    pub(super) value: f32,
    pub(super) advantage: f32,
    pub(super) wanted_value: f32,
}

/// Sums over steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) policy_loss: f64,
    pub(super) value_loss: f64,
    /// Schulman's estimate, from the actions taken.
    pub(super) divergence: f64,
    /// The part of the policy's loss that comes from the advantages.
    pub(super) surrogate_loss: f64,
    pub(super) entropy: f64,
    /// Steps whose ratio is outside the clip range.
    pub(super) clipped: f64,
}

impl Tally {
    /// Its sums, in the order of its fields.
    pub(super) fn sums(&self) -> [f64; 6] {
        [self.policy_loss, self.value_loss, self.divergence, self.surrogate_loss, self.entropy, self.clipped]
    }

    pub(super) fn of_sums([policy_loss, value_loss, divergence, surrogate_loss, entropy, clipped]: [f64; 6]) -> Self {
        Self { policy_loss, value_loss, divergence, surrogate_loss, entropy, clipped }
    }

    /// The sum of several, divided by `count`.
    pub(super) fn mean(tallies: &[Self], count: usize) -> Self {
        let mean = |field: usize| tallies.iter().map(|tally| tally.sums()[field]).sum::<f64>() / count.max(1) as f64;
        Self::of_sums(std::array::from_fn(mean))
    }
}

impl Loss {
    pub(super) fn new(settings: &Values, beta: f64, progress: f64) -> Self {
        let [clip, value_clip] = [&settings.clip_range, &settings.clip_range_vf]
            .map(|range| if range.is_set() { range.at(progress) as f32 } else { f32::INFINITY });
        let [beta, entropy_weight, value_weight] =
            [beta, settings.ent_coef.first, settings.vf_coef].map(|weight| weight as f32);
        Self { clip, value_clip, beta, entropy_weight, value_weight }
    }

    /// Adds the derivative by each of `now`'s numbers to `slopes`.
    pub(super) fn of_policy(&self, now: Odds, lesson: &Lesson, slopes: &mut [f32], tally: &mut Tally) {
        let log_ratio = now.log_probability(lesson.action, 0.0, slopes) - lesson.log_probability;
        let [plain, clipped] = [log_ratio.exp(), log_ratio.exp().clamp(1.0 - self.clip, 1.0 + self.clip)]
            .map(|ratio| ratio * lesson.advantage);
        if plain <= clipped {
            now.log_probability(lesson.action, -plain, slopes);
        }
        let entropy = now.entropy(-self.entropy_weight, slopes);
        let mut loss = -plain.min(clipped) - self.entropy_weight * entropy;
        if self.beta > 0.0 {
            loss += self.beta * now.divergence_from(lesson.distribution, self.beta, slopes);
        }
        tally.policy_loss += f64::from(loss);
        tally.divergence += f64::from(log_ratio.exp_m1() - log_ratio);
        tally.surrogate_loss -= f64::from(plain.min(clipped));
        tally.entropy += f64::from(entropy);
        tally.clipped += f64::from(log_ratio.exp_m1().abs() > self.clip);
    }

    /// Gives the derivative by `value`.
    pub(super) fn of_value(&self, value: f32, lesson: &Lesson, tally: &mut Tally) -> f32 {
        let change = value - lesson.value;
        let error = lesson.value + change.clamp(-self.value_clip, self.value_clip) - lesson.wanted_value;
        tally.value_loss += f64::from(error * error);
        if change.abs() > self.value_clip { 0.0 } else { 2.0 * self.value_weight * error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Actions;

    const LOSS: Loss = Loss { clip: 0.2, value_clip: 1.0, beta: 0.7, entropy_weight: 0.3, value_weight: 0.5 };
    const LESSON: Lesson = Lesson {
        action: &[1.0, 0.4],
        distribution: &[-0.9, -1.6, -0.7, -1.1],
        log_probability: 0.0,
        value: 1.0,
        advantage: 1.0,
        wanted_value: 4.0,
    };

    fn policy_loss(loss: &Loss, now: Odds, ratio: f32, advantage: f32) -> (f64, [f32; 4]) {
        let log_probability = now.log_probability(LESSON.action, 0.0, &mut [0.0; 4]) - ratio.ln();
        let (mut slopes, mut tally) = ([0.0; 4], Tally::default());
        loss.of_policy(now, &Lesson { log_probability, advantage, ..LESSON }, &mut slopes, &mut tally);
        (tally.policy_loss, slopes)
    }

    #[test]
    fn clipping_takes_away_the_gain_of_a_large_change_and_never_its_cost() {
        let loss = Loss { beta: 0.0, entropy_weight: 0.0, ..LOSS };
        for (ratio, advantage, wanted, slope) in
            [(1.5, 2.0, -2.4, 0.0), (1.5, -2.0, 3.0, 3.0), (0.5, 2.0, -1.0, -1.0), (0.5, -2.0, 1.6, 0.0)]
        {
            let (got, slopes) = policy_loss(&loss, Odds::Categorical(LESSON.distribution), ratio, advantage);
            assert!((got - wanted).abs() < 1e-5 && (slopes[1] - slope).abs() < 1e-5, "{ratio} {advantage}");
        }
    }

    #[test]
    fn the_policys_slopes_are_the_derivatives_of_its_loss() {
        let numbers = [0.3, -0.5, -0.2, -0.4];
        for actions in [Actions::Discrete(4), Actions::Continuous(Vec::new())] {
            for ratio in [0.5_f32, 1.1, 1.5] {
                let now = Odds::new(&numbers, &actions);
                let log_probability = now.log_probability(LESSON.action, 0.0, &mut [0.0; 4]) - ratio.ln();
                for (index, slope) in policy_loss(&LOSS, now, ratio, 1.0).1.into_iter().enumerate() {
                    let [below, above] = [-0.005, 0.005].map(|step| {
                        let (mut moved, mut tally) = (numbers, Tally::default());
                        moved[index] += step;
                        let lesson = Lesson { log_probability, ..LESSON };
                        LOSS.of_policy(Odds::new(&moved, &actions), &lesson, &mut [0.0; 4], &mut tally);
                        tally.policy_loss
                    });
                    assert!(((above - below) / 0.01 - f64::from(slope)).abs() < 2e-3, "{actions:?} {ratio} {index}");
                }
            }
        }
    }

    #[test]
    fn a_value_is_pulled_towards_the_return_until_it_has_moved_too_far() {
        for (value, wanted) in [(1.5, (6.25, -2.5)), (3.0, (4.0, 0.0))] {
            let mut tally = Tally::default();
            let slope = LOSS.of_value(value, &LESSON, &mut tally);
            assert_eq!((tally.value_loss, slope), wanted);
        }
    }
}
