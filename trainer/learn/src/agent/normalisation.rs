//! Running statistics of observations and rewards, kept as Stable-Baselines3's `VecNormalize` keeps them.

use saccade_sim::Outcome;
use serde::{Deserialize, Serialize};

use super::settings::Config;
use crate::distributed::{Moments, Part, ProcessGroup};

const EPSILON: f64 = 1e-8;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Running {
    count: f64,
    mean: Vec<f64>,
    variance: Vec<f64>,
}

impl Running {
    fn new(len: usize) -> Self {
        Self { count: 1e-4, mean: vec![0.0; len], variance: vec![1.0; len] }
    }

    /// Merging rows one by one gives what merging them as a batch would.
    fn merge(&mut self, row: impl Iterator<Item = f64>) {
        self.count += 1.0;
        for ((mean, variance), value) in self.mean.iter_mut().zip(&mut self.variance).zip(row) {
            let distance = value - *mean;
            *mean += distance / self.count;
            *variance += (distance * (value - *mean) - *variance) / self.count;
        }
    }

    /// Merges its own rows with `merge_own`, and then those that its group merged meanwhile.
    fn merge_together(&mut self, group: &ProcessGroup, merge_own: impl FnOnce(&mut Self)) {
        let before = (!group.is_alone()).then(|| self.moments());
        merge_own(self);
        let Some((count, moments)) = before.map(|before| group.pooled(&before, &self.moments())) else { return };
        self.count = count;
        (self.mean, self.variance) = moments.into_iter().map(|[mean, squares]| (mean, squares / count)).unzip();
    }

    fn moments(&self) -> Moments {
        let each = self.mean.iter().zip(&self.variance);
        (self.count, each.map(|(&mean, variance)| [mean, variance * self.count]).collect())
    }

    fn scales(&self) -> Vec<f32> {
        self.variance.iter().map(|variance| (variance + EPSILON).sqrt().recip() as f32).collect()
    }
}

/// Whatever the settings do not normalise passes through unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Normalisation {
    states: Option<Running>,
    returns: Option<Running>,
    /// Each environment's discounted sum so far.
    discounted: Vec<f64>,
}

impl Normalisation {
    pub(super) fn new(state_len: usize, settings: &Config) -> Self {
        Self {
            states: (settings.norm_obs && state_len > 0).then(|| Running::new(state_len)),
            returns: settings.norm_reward.then(|| Running::new(1)),
            discounted: vec![0.0; settings.n_envs],
        }
    }

    /// Whether one that was read from a file can take this one's place.
    pub(super) fn fits(&self, other: &Self) -> bool {
        let sizes = |of: &Self| {
            let lens = |running: &Running| [running.mean.len(), running.variance.len()];
            (of.states.as_ref().map(lens), of.returns.as_ref().map(lens), of.discounted.len())
        };
        sizes(self) == sizes(other)
    }

    pub(super) fn keep(&mut self, environments: &Part) {
        self.discounted = environments.of(&self.discounted).to_vec();
    }

    /// That of every member's environments.
    pub(super) fn joined(&self, group: &ProcessGroup) -> Self {
        Self { discounted: group.joined(self.discounted.clone()), ..self.clone() }
    }

    pub(super) fn note_states(&mut self, table: &[f32], group: &ProcessGroup) {
        let Some(running) = &mut self.states else { return };
        running.merge_together(group, |running| {
            table.chunks_exact(running.mean.len()).for_each(|row| running.merge(row.iter().map(|&value| value.into())));
        });
    }

    /// One step of every environment.
    pub(super) fn note_rewards(&mut self, rewards: &[f32], outcomes: &[Outcome], gamma: f64, group: &ProcessGroup) {
        let Some(running) = &mut self.returns else { return };
        running.merge_together(group, |running| {
            for ((sum, &reward), outcome) in self.discounted.iter_mut().zip(rewards).zip(outcomes) {
                *sum = gamma * *sum + f64::from(reward);
                running.merge([*sum].into_iter());
                if *outcome != Outcome::Running {
                    *sum = 0.0;
                }
            }
        });
    }

    /// What to subtract from each number of a state, and what then to multiply it by.
    pub(super) fn of_states(&self) -> Option<[Vec<f32>; 2]> {
        self.states.as_ref().map(|running| [running.mean.iter().map(|&mean| mean as f32).collect(), running.scales()])
    }

    pub(super) fn apply_to_states(&self, table: &mut [f32], settings: &Config) {
        let (Some([means, scales]), limit) = (self.of_states(), settings.clip_obs as f32) else { return };
        for (value, (mean, scale)) in table.iter_mut().zip(means.iter().zip(&scales).cycle()) {
            *value = ((*value - mean) * scale).clamp(-limit, limit);
        }
    }

    pub(super) fn apply_to_rewards(&self, rewards: &mut [f32], settings: &Config) {
        let Some(running) = &self.returns else { return };
        let (scale, limit) = (running.scales()[0], settings.clip_reward as f32);
        rewards.iter_mut().for_each(|reward| *reward = (*reward * scale).clamp(-limit, limit));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Config {
        Config { n_envs: 1, norm_obs: true, norm_reward: true, clip_obs: 10.0, clip_reward: 10.0, ..Config::default() }
    }

    #[test]
    fn states_are_standardised_and_clipped() {
        let mut normalisation = Normalisation::new(1, &settings());
        normalisation.note_states(&[2.0, 4.0, 4.0], &ProcessGroup::default());
        normalisation.note_states(&[4.0, 5.0, 5.0, 7.0, 9.0], &ProcessGroup::default());
        let mut states = [9.0, 1000.0];
        normalisation.apply_to_states(&mut states, &settings());
        assert!((states[0] - 2.0).abs() < 1e-3 && states[1] == 10.0, "{states:?}");
    }

    #[test]
    fn rewards_are_scaled_by_the_spread_of_their_discounted_sum_and_keep_their_sign() {
        let mut normalisation = Normalisation::new(1, &settings());
        // The sums are 2, 3 and then, in a new episode, 1.
        for (reward, outcome) in [(2.0, Outcome::Running), (2.0, Outcome::Truncated), (1.0, Outcome::Running)] {
            normalisation.note_rewards(&[reward], &[outcome], 0.5, &ProcessGroup::default());
        }
        let mut rewards = [1.0];
        normalisation.apply_to_rewards(&mut rewards, &settings());
        assert!((rewards[0] - 1.5_f32.sqrt()).abs() < 1e-3, "{rewards:?}");
    }
}
