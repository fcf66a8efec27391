//! An average of the weights, which is exported in their place and takes no part in learning.
//!
//! DQN's greedy policy can swing from perfect to poor between two rounds of updates, which averaging smooths out. It
//! can also forget for thousands of steps, so the average that is deployed is that of when training went best.

use std::ops::Range;

use saccade_nn::Parameters;
use serde::{Deserialize, Serialize};

use crate::history::EpisodeResult;

pub(super) struct Average {
    /// The share of the run so far that it averages over.
    span: f64,
    pub(super) running: Parameters,
    /// `running` as it was when the returns were last at their highest.
    pub(super) deployed: Parameters,
    pub(super) returns: Option<Returns>,
}

/// Those of the training episodes, averaged as the weights are.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Returns {
    running: f64,
    highest: f64,
}

impl Average {
    /// None if `span` is zero.
    pub(super) fn new(weights: &Parameters, span: f64) -> Option<Self> {
        (span > 0.0).then(|| Self { span, running: weights.clone(), deployed: weights.clone(), returns: None })
    }

    /// Takes in an iteration that took these environment steps.
    pub(super) fn add(&mut self, weights: &Parameters, episodes: &[EpisodeResult], steps: Range<u64>) {
        let span = self.span;
        // The span is a share of the run so far, so one setting suits every budget, and a run that is stopped early.
        let share = |new_steps: u64| (new_steps as f64 / (span * steps.end as f64)).min(1.0);
        self.running.polyak_update(weights, &(0..weights.specs().len()), share(steps.end - steps.start));
        for &EpisodeResult { total_reward, steps, .. } in episodes {
            let returns = self.returns.get_or_insert(Returns { running: total_reward, highest: total_reward });
            returns.running += share(steps.into()) * (total_reward - returns.running);
            returns.highest = returns.highest.max(returns.running);
        }
        if self.returns.is_none_or(|returns| returns.running == returns.highest) {
            self.deployed.copy_from_slice(&self.running);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each round is a weight, and the return of an episode as long as the round.
    fn deployed_after(rounds: &[(f32, f64)], span: f64) -> f32 {
        let mut weights = Parameters::constant(&[("x", 1)], 100.0);
        let mut average = Average::new(&weights, span).unwrap();
        for (round, &(weight, total_reward)) in (0..).zip(rounds) {
            weights[0] = weight;
            let episode = EpisodeResult { total_reward, steps: 8, success: None, stages: 0 };
            average.add(&weights, &[episode], 8 * round..8 * (round + 1));
        }
        average.deployed[0]
    }

    #[test]
    fn a_span_of_the_whole_run_is_the_plain_mean_and_a_shorter_one_favours_the_end() {
        let rounds = [1.0, 3.0, 6.0, 14.0].map(|weight| (weight, -200.0));
        assert_eq!(deployed_after(&rounds, 1.0), 6.0);
        // The last two enter with shares of 2/3 and 1/2.
        assert!((deployed_after(&rounds, 0.5) - 9.5).abs() < 1e-5);
    }

    #[test]
    fn a_collapse_is_left_out_until_the_returns_have_recovered() {
        // The mean returns are 10, 20, 15 and 25.
        let rounds = [(1.0, 10.0), (3.0, 30.0), (6.0, 5.0), (14.0, 55.0)];
        assert_eq!([deployed_after(&rounds[..3], 1.0), deployed_after(&rounds, 1.0)], [2.0, 6.0]);
    }
}
