//! What a run prints when it ends.

use saccade_contract::ControllerKind;
use saccade_control::{Percentiles, Report, StopOutcome, StopReport};
use saccade_record::EpisodeOutcome;
use saccade_support::console::FAILED;
use serde::Serialize;

use crate::{DONE, STOPPED_FOR_SAFETY};

/// Scripts depend on these keys.
#[derive(Debug, Serialize)]
pub(super) struct Summary {
    #[serde(flatten)]
    pub(super) report: Report,
    /// Of the episodes that have one.
    pub(super) outcomes: Vec<EpisodeOutcome>,
    real_time_priority: bool,
    peak_memory_mb: Option<f64>,
    dropped_frames: u64,
    pub(super) dropped_records: u64,
    pub(super) dropped_viewer_records: u64,
    /// The recording or events file that could not be written in full, with the cause.
    pub(super) output_errors: Vec<String>,
}

impl Summary {
    pub(super) fn new(report: Report, broken_frames: u64, real_time_priority: bool) -> Self {
        Self {
            dropped_frames: report.corrupt_frames + broken_frames,
            report,
            outcomes: Vec::new(),
            real_time_priority,
            peak_memory_mb: saccade_support::process::peak_memory_mb(),
            dropped_records: 0,
            dropped_viewer_records: 0,
            output_errors: Vec::new(),
        }
    }

    pub(super) fn status(&self) -> u8 {
        match self.report.stop.reason {
            reason if !reason.is_planned() => STOPPED_FOR_SAFETY,
            _ if !self.output_errors.is_empty() => FAILED,
            _ => DONE,
        }
    }

    pub(super) fn table(&self) -> Vec<String> {
        let describe =
            |Percentiles { p50, p99, max }| format!("median {p50:.1} ms, p99 {p99:.1} ms, worst {max:.1} ms");
        let percentiles = |measured: Option<_>| measured.map_or("not measured".to_owned(), describe);
        let (report, losses) = (&self.report, &self.report.link.losses);
        let successes = self.outcomes.iter().filter(|outcome| outcome.success).count();
        let outcomes = if self.outcomes.is_empty() {
            String::new()
        } else {
            format!(", {successes} of {} judged a success", self.outcomes.len())
        };
        let rows = [
            ("episodes", format!("{}{outcomes}", report.episodes)),
            ("policy steps", report.steps.to_string()),
            ("missed deadlines", report.missed_deadlines.to_string()),
            ("compute", percentiles(report.compute_ms)),
            ("frame age", percentiles(report.frame_age_ms)),
            ("lost on the link", format!("{} sent, {} received", losses.to_controller, losses.from_controller)),
            ("lost servo replies", losses.servo_replies.values().sum::<u64>().to_string()),
            ("dropped frames", self.dropped_frames.to_string()),
            ("dropped records", (self.dropped_records + self.dropped_viewer_records).to_string()),
            ("real-time priority", if self.real_time_priority { "yes" } else { "not allowed" }.to_owned()),
        ];
        rows.map(|(name, value)| format!("{name:<20}{value}")).into()
    }
}

/// Messages that say why the run ended and what the robot does next.
pub(crate) fn stop_messages(report: &Report, controller: ControllerKind) -> Vec<String> {
    let Report { stop, link: StopReport { outcome, controller_events, .. }, .. } = report;
    let why = match (stop.reason.remedy(), outcome) {
        (None, _) => format!("stopped: {}", stop.cause),
        (Some(remedy), StopOutcome::NeverArmed) => format!("not armed: {}\n  remedy: {remedy}", stop.cause),
        (Some(remedy), _) => format!("stopped for safety: {}\n  remedy: {remedy}", stop.cause),
    };
    let next = match outcome {
        StopOutcome::NeverArmed => return [&[why], &controller_events[..]].concat(),
        StopOutcome::Holding => {
            "The robot is holding still and will relax in a few seconds. Support it if it could fall."
        }
        StopOutcome::Stopped => "The controller has stopped the robot and will relax it. Support it if it could fall.",
        StopOutcome::Damped => "The robot's motors only damp, so it sinks to the floor if it is not there already.",
        _ if controller == ControllerKind::Unitree => {
            "Damping was not confirmed. The motors may keep their last target: keep clear, and cut the power."
        }
        _ if controller == ControllerKind::None => {
            "The stop was not confirmed. Support the robot, and cut the power if it does not relax."
        }
        _ => "The controller did not confirm the stop. Without setpoints it holds, then relaxes. If not, cut power.",
    };
    [&[why], &controller_events[..], &[next.to_owned()]].concat()
}
