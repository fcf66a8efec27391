//! How a run has gone. A checkpoint holds it, so a resumed run's curve starts at the run's start.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Iteration;

const RECENT_EPISODES: usize = 100;
/// The curve gains a point each second, or each time the run grows longer by this share, whichever is later.
const CURVE_SPACING: f64 = 0.005;

/// How one nominal environment's episode went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EpisodeResult {
    /// The sum of its rewards.
    pub total_reward: f64,
    /// Whether the task's success test held at its last step, if the task has one.
    pub success: Option<bool>,
}

/// The state of a run at one time. Its means are over the last 100 episodes, once any have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// Of training.
    pub seconds: f64,
    /// Over nominal environments and copies alike.
    pub env_steps: u64,
    /// How many episodes the means are over.
    pub episodes: usize,
    /// The mean of their summed rewards.
    pub mean_return: Option<f64>,
    /// None too for a task with no success test.
    pub success_rate: Option<f64>,
    /// See [`Iteration::noise_std`].
    pub noise_std: f64,
    /// See [`Iteration::estimator_loss`].
    pub estimator_loss: Option<f64>,
    /// See [`Iteration::used_stand_in`].
    pub used_stand_in: bool,
}

/// A run's learning curve, and its count of diverged simulations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    recent: VecDeque<EpisodeResult>,
    latest: CurvePoint,
    curve: Vec<CurvePoint>,
    diverged: u64,
}

impl History {
    /// After the last iteration.
    pub fn latest(&self) -> &CurvePoint {
        &self.latest
    }

    /// Oldest first.
    pub fn curve(&self) -> &[CurvePoint] {
        &self.curve
    }

    /// Simulations that diverged, each of which ended its episode.
    pub fn diverged(&self) -> u64 {
        self.diverged
    }

    pub(super) fn add(&mut self, iteration: &Iteration, seconds: f64, env_steps: u64) {
        // Episodes played on true values must not flatter those played by sight.
        if iteration.used_stand_in != self.latest.used_stand_in {
            self.recent.clear();
        }
        self.recent.extend(&iteration.episodes);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_EPISODES));
        self.diverged += iteration.diverged;
        self.latest = CurvePoint {
            seconds,
            env_steps,
            episodes: self.recent.len(),
            mean_return: self.mean(|episode| Some(episode.total_reward)),
            success_rate: self.mean(|episode| episode.success.map(f64::from)),
            noise_std: iteration.noise_std,
            estimator_loss: iteration.estimator_loss,
            used_stand_in: iteration.used_stand_in,
        };
        if self.curve.last().is_none_or(|last| seconds - last.seconds >= (seconds * CURVE_SPACING).max(1.0)) {
            self.curve.push(self.latest);
        }
    }

    fn mean(&self, value: impl Fn(&EpisodeResult) -> Option<f64>) -> Option<f64> {
        let total: Option<f64> = self.recent.iter().map(value).sum();
        total.filter(|_| !self.recent.is_empty()).map(|total| total / self.recent.len() as f64)
    }
}
