//! How a run has gone. A checkpoint holds it, so a resumed run's curve starts at the run's start.

use std::collections::VecDeque;
use std::time::Duration;

use saccade_sim::Env;
use serde::{Deserialize, Serialize};

const RECENT_EPISODES: usize = 100;
/// The curve gains a point each time the run has grown longer by this share, and by this many seconds.
const CURVE_SPACING: f64 = 0.005;
const MIN_CURVE_SECONDS: f64 = 0.1;

/// What one iteration did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Iteration {
    /// The episodes that ended in it. For SDPG, those of the nominal environments.
    pub episodes: Vec<EpisodeResult>,
    /// The actor's mean loss.
    pub actor_loss: f64,
    /// The critic's mean loss.
    pub critic_loss: f64,
    /// The estimator's mean loss, if it was trained.
    pub estimator_loss: Option<f64>,
    /// Losses and other diagnostics, under the tags that Stable-Baselines3 gives them, such as `train/approx_kl`.
    pub metrics: Vec<(&'static str, f64)>,
    /// The mean standard deviation of the exploration noise.
    pub noise_std: f64,
    /// Simulations that diverged, each of which ended its episode.
    pub diverged: u64,
    /// Optimiser steps that were skipped, because their gradient was not finite.
    pub skipped_updates: u64,
    /// Time spent stepping the environments, averaged over the threads.
    pub physics_time: Duration,
    /// Time spent rendering, averaged over the threads.
    pub render_time: Duration,
    /// Whether the actor was given true values in place of its estimate, so that its episodes say nothing of the estimator.
    pub used_stand_in: bool,
    /// For each step, the environments chosen with [`crate::Agent::watch`].
    pub watched: Vec<Vec<Env>>,
}

/// How one episode went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EpisodeResult {
    /// The sum of its rewards.
    pub total_reward: f64,
    /// Its length.
    #[serde(default)]
    pub steps: u32,
    /// Whether the task's success test held at its last step, if the task has one.
    pub success: Option<bool>,
    /// See [`saccade_sim::Transition::stages`].
    #[serde(default)]
    pub stages: u8,
}

/// The state of a run at one time. Its means are over the last 100 episodes, once any have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// Of training.
    pub seconds: f64,
    /// See [`crate::Agent::env_steps`].
    pub env_steps: u64,
    /// How many episodes the means are over.
    pub episodes: usize,
    /// The mean of their summed rewards.
    pub mean_return: Option<f64>,
    /// None too for a task with no success test.
    pub success_rate: Option<f64>,
    /// The mean of their lengths.
    #[serde(default)]
    pub mean_steps: Option<f64>,
    /// See [`Iteration::noise_std`].
    pub noise_std: f64,
    /// See [`Iteration::estimator_loss`].
    pub estimator_loss: Option<f64>,
    /// See [`Iteration::used_stand_in`].
    pub used_stand_in: bool,
}

/// A run's learning curve, and its counts of diverged simulations and skipped updates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    recent: VecDeque<EpisodeResult>,
    latest: CurvePoint,
    curve: Vec<CurvePoint>,
    diverged: u64,
    #[serde(default)]
    skipped_updates: u64,
}

impl History {
    /// After the last iteration.
    pub fn latest(&self) -> &CurvePoint {
        &self.latest
    }

    /// The episodes that the means of [`History::latest`] are over.
    pub fn recent(&self) -> impl Iterator<Item = &EpisodeResult> {
        self.recent.iter()
    }

    /// Oldest first.
    pub fn curve(&self) -> &[CurvePoint] {
        &self.curve
    }

    /// Simulations that diverged, each of which ended its episode.
    pub fn diverged(&self) -> u64 {
        self.diverged
    }

    /// See [`Iteration::skipped_updates`].
    pub fn skipped_updates(&self) -> u64 {
        self.skipped_updates
    }

    pub(crate) fn add(&mut self, iteration: &Iteration, seconds: f64, env_steps: u64) {
        // Episodes played on true values must not inflate the mean of those played on the estimate.
        if iteration.used_stand_in != self.latest.used_stand_in {
            self.recent.clear();
        }
        self.recent.extend(&iteration.episodes);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_EPISODES));
        self.diverged += iteration.diverged;
        self.skipped_updates += iteration.skipped_updates;
        self.latest = CurvePoint {
            seconds,
            env_steps,
            episodes: self.recent.len(),
            mean_return: self.mean(|episode| Some(episode.total_reward)),
            success_rate: self.mean(|episode| episode.success.map(f64::from)),
            mean_steps: self.mean(|episode| Some(episode.steps.into())),
            noise_std: iteration.noise_std,
            estimator_loss: iteration.estimator_loss,
            used_stand_in: iteration.used_stand_in,
        };
        if self
            .curve
            .last()
            .is_none_or(|last| seconds - last.seconds >= (seconds * CURVE_SPACING).max(MIN_CURVE_SECONDS))
        {
            self.curve.push(self.latest);
        }
    }

    fn mean(&self, value: impl Fn(&EpisodeResult) -> Option<f64>) -> Option<f64> {
        let total: Option<f64> = self.recent.iter().map(value).sum();
        total.filter(|_| !self.recent.is_empty()).map(|total| total / self.recent.len() as f64)
    }
}
