//! Normalises observations and rewards by running statistics, as Stable-Baselines3's `VecNormalize` does.

use serde::{Deserialize, Serialize};

use crate::distributed::{Part, ProcessGroup};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunningMeanStd {
    count: f64,
    mean: Vec<f64>,
    variance: Vec<f64>,
    /// This many leading elements keep their statistics.
    #[serde(default)]
    fixed: usize,
}

impl RunningMeanStd {
    fn new(len: usize) -> Self {
        Self { count: 1e-4, mean: vec![0.0; len], variance: vec![1.0; len], fixed: 0 }
    }

    /// Takes in a table with one vector in each row, and those of the other ranks.
    fn update(&mut self, table: &[impl Copy + Into<f64>], world: &ProcessGroup) {
        // Sums about the old mean, which simply add up over ranks. The last is the number of elements.
        let width = self.mean.len();
        let mut sums = vec![0.0; 2 * width + 1];
        let (firsts, seconds) = sums.split_at_mut(width);
        for row in table.chunks_exact(width) {
            for (((&value, mean), first), second) in row.iter().zip(&self.mean).zip(&mut *firsts).zip(&mut *seconds) {
                let distance = value.into() - mean;
                *first += distance;
                *second += distance * distance;
            }
        }
        sums[2 * width] = table.len() as f64;
        world.sum(&mut sums);
        let count = self.count + sums[2 * width] / width as f64;
        for (column, (mean, variance)) in self.mean.iter_mut().zip(&mut self.variance).enumerate().skip(self.fixed) {
            let shift = sums[column] / count;
            *mean += shift;
            *variance = ((*variance * self.count + sums[width + column]) / count - shift * shift).max(0.0);
        }
        self.count = count;
    }

    fn scales(&self, epsilon: f64) -> Vec<f32> {
        self.variance.iter().map(|variance| (variance + epsilon).sqrt().recip() as f32).collect()
    }
}

/// What is normalised, and how.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NormaliseConfig {
    /// Each is the limit of the normalised values, or None to leave them as they are.
    pub(crate) clip_obs: Option<f64>,
    pub(crate) clip_reward: Option<f64>,
    pub(crate) epsilon: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VecNormalize {
    #[serde(skip)]
    config: NormaliseConfig,
    #[serde(rename = "states")]
    obs: Option<RunningMeanStd>,
    returns: Option<RunningMeanStd>,
    /// Each environment's discounted return so far.
    discounted: Vec<f64>,
}

impl VecNormalize {
    pub(crate) fn new(obs_len: usize, envs: usize, config: NormaliseConfig) -> Self {
        Self {
            config,
            obs: config.clip_obs.filter(|_| obs_len > 0).map(|_| RunningMeanStd::new(obs_len)),
            returns: config.clip_reward.map(|_| RunningMeanStd::new(1)),
            discounted: vec![0.0; envs],
        }
    }

    /// Takes the statistics of one that was read from a file. False, with nothing changed, if their sizes differ.
    #[must_use]
    pub(crate) fn restore(&mut self, saved: Self) -> bool {
        let sizes = |of: &Self| {
            let lens = |running: &RunningMeanStd| [running.mean.len(), running.variance.len()];
            (of.obs.as_ref().map(lens), of.returns.as_ref().map(lens), of.discounted.len())
        };
        let fits = sizes(self) == sizes(&saved);
        if fits {
            *self = Self { config: self.config, ..saved };
        }
        fits
    }

    /// Drops the environments of the other ranks.
    pub(crate) fn keep(&mut self, part: &Part) {
        self.discounted = part.of(&self.discounted).to_vec();
    }

    /// With the environments of every rank.
    pub(crate) fn gathered(&self, world: &ProcessGroup) -> Self {
        Self { discounted: world.gather(self.discounted.clone()), ..self.clone() }
    }

    pub(crate) fn update_obs(&mut self, table: &[f32], world: &ProcessGroup) {
        self.obs.iter_mut().for_each(|running| running.update(table, world));
    }

    /// `steps` has a reward and whether the episode ended, for each environment at each of any number of steps.
    pub(crate) fn update_returns(
        &mut self,
        steps: impl Iterator<Item = (f32, bool)>,
        gamma: f64,
        world: &ProcessGroup,
    ) {
        let Some(running) = &mut self.returns else { return };
        let returns = steps.zip((0..self.discounted.len()).cycle()).map(|((reward, done), env)| {
            let sum = gamma * self.discounted[env] + f64::from(reward);
            self.discounted[env] = if done { 0.0 } else { sum };
            sum
        });
        running.update(&Vec::from_iter(returns), world);
    }

    /// What to subtract from each element of an observation, and what then to multiply it by.
    pub(crate) fn obs_scaling(&self) -> Option<[Vec<f32>; 2]> {
        let running = self.obs.as_ref()?;
        Some([running.mean.iter().map(|&mean| mean as f32).collect(), running.scales(self.config.epsilon)])
    }

    /// Gives the leading elements this [`VecNormalize::obs_scaling`] for good, as weights trained with it need.
    pub(crate) fn fix_obs_scaling(&mut self, means: &[f32], scales: &[f32]) {
        let Some(running) = &mut self.obs else { return };
        running.mean.iter_mut().zip(means).for_each(|(own, &mean)| *own = mean.into());
        let variances = scales.iter().map(|&scale| f64::from(scale).powi(-2) - self.config.epsilon);
        running.variance.iter_mut().zip(variances).for_each(|(own, variance)| *own = variance.clamp(0.0, 1e30));
        running.fixed = means.len();
    }

    /// A narrower table takes the leading statistics, as the policy's state is the start of the privileged one.
    pub(crate) fn normalise_obs(&self, table: &mut [f32], width: usize) {
        let Some(([means, scales], clip)) = self.obs_scaling().zip(self.config.clip_obs) else { return };
        let clip = clip as f32;
        for row in table.chunks_exact_mut(width.max(1)) {
            for (value, (mean, scale)) in row.iter_mut().zip(means.iter().zip(&scales)) {
                *value = ((*value - mean) * scale).clamp(-clip, clip);
            }
        }
    }

    pub(crate) fn normalise_rewards<'a>(&self, rewards: impl IntoIterator<Item = &'a mut f32>) {
        let Some((running, clip)) = self.returns.as_ref().zip(self.config.clip_reward) else { return };
        let scale = running.scales(self.config.epsilon)[0];
        rewards.into_iter().for_each(|reward| *reward = (*reward * scale).clamp(-clip as f32, clip as f32));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: NormaliseConfig = NormaliseConfig { clip_obs: Some(10.0), clip_reward: Some(10.0), epsilon: 1e-8 };

    #[test]
    fn observations_are_standardised_by_every_update_so_far_and_clipped() {
        let mut normaliser = VecNormalize::new(2, 1, CONFIG);
        normaliser.update_obs(&[2.0, 9.0, 4.0, 9.0, 4.0, 9.0], &ProcessGroup::default());
        normaliser.update_obs(&[4.0, 9.0, 5.0, 9.0, 5.0, 9.0, 7.0, 9.0, 9.0, 9.0], &ProcessGroup::default());
        let [mean, scale] = normaliser.obs_scaling().unwrap().map(|each| each[0]);
        assert!((mean - 5.0).abs() < 1e-4 && (scale - 0.5).abs() < 1e-4, "{mean} {scale}");
        let mut states = [9.0, 1000.0];
        normaliser.normalise_obs(&mut states, 1);
        assert!((states[0] - 2.0).abs() < 1e-3 && states[1] == 10.0, "{states:?}");
    }

    #[test]
    fn rewards_are_divided_by_the_deviation_of_the_discounted_return_and_keep_their_sign() {
        let mut normaliser = VecNormalize::new(1, 1, CONFIG);
        // The returns are 2, 3 and then, in a new episode, 1.
        normaliser.update_returns([(2.0, false), (2.0, true), (1.0, false)].into_iter(), 0.5, &ProcessGroup::default());
        let mut rewards = [1.0];
        normaliser.normalise_rewards(&mut rewards);
        assert!((rewards[0] - 1.5_f32.sqrt()).abs() < 1e-3, "{rewards:?}");
    }
}
