//! When a run is evaluated and saved.

use saccade_learn::Agent;
use serde::{Deserialize, Serialize};

use crate::episodes::Plan;

const EVALUATIONS: u32 = 20;
/// The least gap between default evaluations, so that a very short run is not mostly evaluation.
const MIN_EVAL_STEPS: u64 = 5000;
/// And under a budget in minutes. Under one in steps, which policies are evaluated must not depend on the clock.
const MIN_EVAL_SECONDS: f64 = 10.0;
const EPISODES: u32 = 5;
const CHECKPOINT_SECONDS: u64 = 30;

/// A resumed run keeps its own wherever a flag is left out.
#[derive(clap::Args, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Intervals {
    /// Evaluate the policy every so many steps; 0 for never
    #[arg(long, value_name = "STEPS", allow_negative_numbers = true)]
    eval_freq: Option<i64>,
    /// Evaluate it this many times, evenly over the budget [default: 20, at least 5000 steps apart, and with --minutes 10 s]
    #[arg(long, visible_alias = "n-evaluations", value_name = "N", conflicts_with = "eval_freq")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    evaluations: Option<u32>,
    /// Episodes in each evaluation [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    eval_episodes: Option<u32>,
    /// How many of them run side by side [default: all, up to 100]
    #[arg(long, visible_alias = "n-eval-envs", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    eval_envs: Option<u32>,
    /// Keep a checkpoint and a policy every so many steps [default: 0, for never]
    #[arg(long, value_name = "STEPS", allow_negative_numbers = true)]
    save_freq: Option<i64>,
    /// How often to replace the checkpoint that --resume starts from [default: 30]
    #[arg(long, value_name = "S")]
    checkpoint_seconds: Option<u64>,
}

/// How far a run has come. Every rank has the same values.
#[derive(Clone, Copy)]
pub(crate) struct Elapsed {
    env_steps: u64,
    seconds: f64,
    progress: f64,
    is_timed: bool,
}

impl Elapsed {
    pub(crate) fn of(agent: &Agent) -> Self {
        let is_timed = agent.settings().minutes().is_some();
        Self { env_steps: agent.env_steps(), seconds: agent.seconds(), progress: agent.progress(), is_timed }
    }

    /// The last multiple of `period` that was passed since `before`.
    fn passed(self, before: Self, period: i64) -> Option<u64> {
        let period = u64::try_from(period).ok()?;
        Some(self.env_steps.checked_div(period)? * period).filter(|&multiple| multiple > before.env_steps)
    }

    /// Whether a new one of the budget's `parts` has begun since `before`.
    pub(crate) fn entered_part(self, before: Self, parts: u32) -> bool {
        (self.progress * f64::from(parts)).floor() > (before.progress * f64::from(parts)).floor()
    }
}

impl Intervals {
    pub(crate) fn or(self, earlier: Self) -> Self {
        let schedule = if self.eval_freq.is_some() || self.evaluations.is_some() { self } else { earlier };
        Self {
            eval_episodes: self.eval_episodes.or(earlier.eval_episodes),
            eval_envs: self.eval_envs.or(earlier.eval_envs),
            save_freq: self.save_freq.or(earlier.save_freq),
            checkpoint_seconds: self.checkpoint_seconds.or(earlier.checkpoint_seconds),
            ..schedule
        }
    }

    pub(crate) fn evenly(evaluations: u32, eval_episodes: u32) -> Self {
        Self { evaluations: Some(evaluations), eval_episodes: Some(eval_episodes), ..Self::default() }
    }

    /// A run's last policy is always evaluated, unless none is.
    pub(crate) fn evaluation_is_due(&self, last: Elapsed, now: Elapsed) -> bool {
        let has_ended = now.progress >= 1.0;
        match (self.eval_freq, self.evaluations) {
            (Some(period), _) => period > 0 && (has_ended || now.passed(last, period).is_some()),
            (None, Some(count)) => has_ended || now.entered_part(last, count),
            (None, None) => {
                let is_too_soon = now.env_steps < last.env_steps + MIN_EVAL_STEPS
                    || (now.is_timed && now.seconds < last.seconds + MIN_EVAL_SECONDS);
                has_ended || (now.entered_part(last, EVALUATIONS) && !is_too_soon)
            }
        }
    }

    /// The round number of steps to keep a checkpoint under, if one is due.
    pub(crate) fn kept_checkpoint_due(&self, before: Elapsed, now: Elapsed) -> Option<u64> {
        now.passed(before, self.save_freq?)
    }

    pub(crate) fn checkpoint_is_due(&self, last: Elapsed, now: Elapsed) -> bool {
        now.seconds - last.seconds >= self.checkpoint_seconds.unwrap_or(CHECKPOINT_SECONDS) as f64
    }

    /// Each evaluation plays the same episodes. They are not those of `eval`, whose score stays a fresh one.
    pub(crate) fn plan(&self, run_seed: u64) -> Plan {
        let plan = Plan::new(self.eval_episodes.unwrap_or(EPISODES).max(1) as usize, !run_seed);
        Plan { environments: self.eval_envs.map_or(plan.environments, |count| count.max(1) as usize), ..plan }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps at which a run of 30,000 is evaluated, in iterations of 1,500 that take 1.5 s.
    fn evaluated_under(intervals: Intervals, is_timed: bool) -> Vec<u64> {
        let at = |env_steps: u64| Elapsed {
            env_steps,
            seconds: env_steps as f64 / 1000.0,
            progress: env_steps as f64 / 30_000.0,
            is_timed,
        };
        (1..=20).map(|iteration| iteration * 1500).fold(Vec::new(), |mut done, steps| {
            let last = at(done.last().copied().unwrap_or(0));
            done.extend(intervals.evaluation_is_due(last, at(steps)).then_some(steps));
            done
        })
    }

    #[test]
    fn evaluations_follow_steps_or_the_budget_and_always_include_the_end() {
        let evaluated_at = |intervals| evaluated_under(intervals, false);
        assert_eq!(evaluated_under(Intervals::default(), true), [10_500, 21_000, 30_000]);
        let every = |steps| Intervals { eval_freq: Some(steps), ..Intervals::default() };
        assert_eq!(evaluated_at(every(13_000)), [13_500, 27_000, 30_000]);
        assert_eq!(evaluated_at(Intervals::evenly(2, 1)), [15_000, 30_000]);
        assert_eq!(evaluated_at(Intervals::default()), [6000, 12_000, 18_000, 24_000, 30_000]);
        assert!(evaluated_at(every(0)).is_empty() && evaluated_at(every(-1)).is_empty());
        assert_eq!(evaluated_at(Intervals::evenly(1, 1).or(every(10))), [30_000]);
    }
}
