use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::{Finding, Stop, StopReport};

/// How a run went. The serialised names are keys that scripts read.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// Why it ended.
    #[serde(flatten)]
    pub stop: Stop,
    /// How the robot was left.
    #[serde(flatten)]
    pub link: StopReport,
    /// The warnings and errors of the checks before arming.
    pub findings: Vec<Finding>,
    /// When those checks had passed, by the run's clock.
    pub ready_seconds: Option<f64>,
    /// Policy steps that were completed.
    pub steps: u64,
    /// Episodes that ran to their last step.
    pub episodes: u64,
    /// Control periods that got no policy step, because the one before was late.
    pub missed_deadlines: u64,
    /// All the work of a policy step, without the waiting. None if there were no steps.
    pub compute_ms: Option<Percentiles>,
    /// From a frame's arrival to the setpoint computed from it. None if there were no steps or no cameras.
    pub frame_age_ms: Option<Percentiles>,
    /// Frames that did not decode.
    #[serde(skip)]
    pub corrupt_frames: u64,
}

/// A distribution of milliseconds, to three significant figures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The worst.
    pub max: f64,
}

/// Collects durations in constant memory.
pub(crate) struct Durations(Histogram<u64>);

impl Durations {
    pub(crate) fn new() -> Self {
        const MINUTE_US: u64 = 60_000_000;
        Self(Histogram::new_with_max(MINUTE_US, 3).expect("the bounds are constants"))
    }

    pub(crate) fn add(&mut self, duration: Duration) {
        self.0.saturating_record(u64::try_from(duration.as_micros()).unwrap_or(u64::MAX));
    }

    pub(crate) fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1e3;
        (!self.0.is_empty()).then(|| Percentiles { p50: at(0.5), p99: at(0.99), max: at(1.0) })
    }
}
