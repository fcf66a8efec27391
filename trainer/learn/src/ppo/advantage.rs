//! Generalised advantage estimation (Schulman et al., 2016).

use saccade_sim::Outcome;

use crate::distributed::ProcessGroup;
use crate::losses::return_after_divergence;

/// One step of one environment.
#[derive(Clone, Copy, Debug)]
pub(super) struct GaeStep {
    pub(super) reward: f32,
    pub(super) value: f32,
    /// If the episode ended here, the value to bootstrap from, which is zero after a termination.
    pub(super) terminal_value: Option<f32>,
}

impl GaeStep {
    /// `truncated` gives, in order, the value of each truncated episode's last observation.
    pub(super) fn new(reward: f32, value: f32, outcome: Outcome, truncated: &mut impl Iterator<Item = f32>) -> Self {
        let (reward, terminal_value) = match outcome {
            Outcome::Running => (reward, None),
            Outcome::Truncated => (reward, truncated.next()),
            Outcome::Terminated => (reward, Some(0.0)),
            Outcome::Diverged => (reward + return_after_divergence(value), Some(0.0)),
        };
        Self { reward, value, terminal_value }
    }
}

/// `steps` has a row of environments for each step, and `last_values` the value of where each environment now is.
pub(super) fn advantages(steps: &[GaeStep], last_values: &[f32], gamma: f32, lambda: f32) -> Vec<f32> {
    let mut next: Vec<(f32, f32)> = last_values.iter().map(|&value| (value, 0.0)).collect();
    let mut advantages = vec![0.0; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        let following = &mut next[index % last_values.len()];
        let (value, advantage) = step.terminal_value.map_or(*following, |value| (value, 0.0));
        advantages[index] = step.reward + gamma * value - step.value + gamma * lambda * advantage;
        *following = (step.value, advantages[index]);
    }
    advantages
}

/// To a mean of 0 and a deviation of 1. Those are over every rank's values, and a single one is left as it is.
pub(super) fn standardise(values: &mut [f32], world: &ProcessGroup) {
    let mut sums = [0, 1, 2].map(|power| values.iter().map(|&value| f64::from(value).powi(power)).sum());
    world.sum(&mut sums);
    let [count, sum, squares] = sums;
    if count > 1.0 {
        let (mean, variance) = ((sum / count) as f32, (squares - sum * sum / count).max(0.0) / (count - 1.0));
        let deviation = variance.sqrt() as f32;
        values.iter_mut().for_each(|value| *value = (*value - mean) / (deviation + 1e-8));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divergence_is_never_an_advantage() {
        let steps = [-5.0, 5.0].map(|value| GaeStep::new(0.0, value, Outcome::Diverged, &mut std::iter::empty()));
        assert_eq!(advantages(&steps, &[9.0; 2], 0.9, 0.8), [0.0, -5.0]);
    }

    #[test]
    fn advantages_have_the_reference_values() {
        let step = |value, terminal_value| GaeStep { reward: 1.0, value, terminal_value };
        let steps = [step(0.5, None), step(0.4, Some(2.0)), step(0.3, None)];
        let got = advantages(&steps, &[0.2], 0.9, 0.8);
        assert!(got.iter().zip([2.588, 2.4, 0.88]).all(|(got, wanted)| (got - wanted).abs() < 1e-6), "{got:?}");
    }
}
