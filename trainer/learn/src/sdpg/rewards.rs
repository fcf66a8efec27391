//! Changes to rewards before they are learned from. Reported returns are always the task's own.

use serde::{Deserialize, Serialize};

use super::normaliser::Normaliser;
use super::targets::Step;
use crate::distributed::{Part, ProcessGroup};
use crate::settings::Settings;

/// Follows the nominal environments' discounted returns, so that rewards can be divided by their deviation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RewardScale {
    running_returns: Vec<f32>,
    spread: Normaliser,
}

impl RewardScale {
    pub(super) fn new(groups: usize) -> Self {
        Self { running_returns: vec![0.0; groups], spread: Normaliser::new(1) }
    }

    /// Whether one read from a file has the sizes of `other`.
    pub(super) fn fits(&self, other: &Self) -> bool {
        (self.running_returns.len(), self.spread.len()) == (other.running_returns.len(), other.spread.len())
    }

    pub(super) fn keep(&mut self, groups: &Part) {
        self.running_returns = groups.of(&self.running_returns).to_vec();
    }

    /// That of every member's groups.
    pub(super) fn joined(&self, group: &ProcessGroup) -> Self {
        Self { running_returns: group.joined(self.running_returns.clone()), spread: self.spread.clone() }
    }

    pub(super) fn apply(
        &mut self,
        steps: &mut [Step],
        Settings { returns, rollout, .. }: &Settings,
        group: &ProcessGroup,
    ) {
        let mut scale = returns.reward_scale;
        if returns.normalise_rewards {
            let (groups, mut totals) = (0..self.running_returns.len(), Vec::new());
            for (nominal, index) in steps.iter().step_by(rollout.copies + 1).zip(groups.cycle()) {
                let total = self.running_returns[index] * returns.gamma as f32 + nominal.reward;
                totals.push(total);
                self.running_returns[index] = if nominal.ends_segment { 0.0 } else { total };
            }
            self.spread.update(&totals, group);
            scale /= self.spread.deviation();
        }
        steps.iter_mut().for_each(|step| step.reward *= scale as f32);
    }
}

/// Adds the actor's entropy bonus to each group's rewards. `log_stds` has a row for each step and group.
pub(super) fn add_entropy(steps: &mut [Step], log_stds: &[f32], members: usize, temperature: f64) {
    let axes = log_stds.len() * members / steps.len();
    for (group, log_stds) in steps.chunks_exact_mut(members).zip(log_stds.chunks_exact(axes)) {
        let bonus = temperature as f32 * log_stds.iter().sum::<f32>() / axes as f32;
        group.iter_mut().for_each(|step| step.reward += bonus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(rewards: [f32; 4]) -> [Step; 4] {
        rewards.map(|reward| Step { reward, ..Step::default() })
    }

    #[test]
    fn rewards_are_scaled_and_divided_by_the_deviation_of_the_nominals_return() {
        let overrides =
            "rollout.groups=1 rollout.copies=1 returns.gamma=0.5 returns.reward_scale=3 returns.normalise_rewards=true";
        let settings = Settings::layered(None, &overrides.split(' ').map(str::to_owned).collect::<Vec<_>>()).unwrap();
        // The nominal's returns are 2 and 2/2 + 5, whose deviation is 2.
        let mut steps = steps([2.0, 100.0, 5.0, -4.0]);
        RewardScale::new(1).apply(&mut steps, &settings, &ProcessGroup::default());
        assert!(steps.iter().zip([3.0, 150.0, 7.5, -6.0]).all(|(step, wanted)| (step.reward - wanted).abs() < 1e-3));
    }

    #[test]
    fn a_whole_group_gets_its_nominals_entropy() {
        let mut steps = steps([1.0, 2.0, 3.0, 4.0]);
        add_entropy(&mut steps, &[-1.0, -3.0, 0.0, 2.0], 2, 0.5);
        assert_eq!(steps.map(|step| step.reward), [0.0, 1.0, 3.5, 4.5]);
    }
}
