//! A run's outputs: messages, events, recording and viewer. Each has its own thread and drops what it has no room for.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use saccade_control::{Callback, Clock, Event, Finding, Judge, Step, SystemClock};
use saccade_record::{EpisodeOutcome, Level, Recorder, Setup};
use saccade_support::{console, escape, files};

use super::line_writer::LineWriter;
use super::status::StatusLine;
use super::summary::Summary;
use super::{Args, events, recording};

pub(super) struct Outputs {
    messages: LineWriter,
    pub(super) status: StatusLine,
    events: Option<LineWriter>,
    file: Option<Recorder>,
    viewer: Option<Recorder>,
    clock: SystemClock,
    is_quiet: bool,
    /// In a step-by-step run, the joints' names, to say what each step did.
    joint_names: Option<Vec<String>>,
    /// By episode.
    outcomes: BTreeMap<u64, EpisodeOutcome>,
}

impl Outputs {
    pub(super) fn open(args: &Args, setup: &Setup, clock: SystemClock) -> anyhow::Result<Self> {
        let status = StatusLine::default();
        let terminal = status.clone();
        Ok(Self {
            file: args.record.as_deref().map(|path| Recorder::create(path, setup.clone())).transpose()?,
            viewer: args.viewer.as_deref().map(|address| Recorder::to_viewer(address, setup.clone())).transpose()?,
            events: args.events.as_deref().map(events::open).transpose()?,
            messages: LineWriter::spawn(|| Ok(terminal))?,
            outcomes: BTreeMap::new(),
            joint_names: (args.step && !setup.robot.has_legs())
                .then(|| setup.robot.joints.iter().map(|joint| joint.name.clone()).collect()),
            is_quiet: args.quiet,
            status,
            clock,
        })
    }

    pub(super) fn say(&mut self, message: impl Display) {
        self.messages.write(escape::message(message));
    }

    /// Waits for what is still to be written. The robot must have been stopped first.
    pub(super) fn close(mut self, args: &Args, now: Duration, summary: &mut Summary) {
        let level = if summary.report.stop.reason.is_planned() { Level::Info } else { Level::Error };
        summary.outcomes = std::mem::take(&mut self.outcomes).into_values().collect();
        let last_event = format!("stopped: {}", summary.report.stop.cause);
        let finish = |recorder: Recorder| recorder.finish(now.as_secs_f64(), level, last_event.as_str());

        if let Some((outcome, path)) = self.file.take().map(finish).zip(args.record.as_deref()) {
            summary.dropped_records = outcome.dropped;
            match outcome.failure {
                Some(cause) => summary.output_errors.push(incomplete(path, &cause, "check the disk's free space")),
                None if outcome.started => self.say(format!("recorded to {}", path.display())),
                None => {}
            }
        }
        files::take_backups().into_iter().for_each(|backup| self.say(backup));
        if let Some((outcome, address)) = self.viewer.take().map(finish).zip(args.viewer.as_deref()) {
            summary.dropped_viewer_records = outcome.dropped;
            if outcome.failure.is_some() {
                self.say(format!("warning: the viewer at {address} did not take the whole run; is it running?"));
            }
        }
        if let Some((Err(cause), path)) = self.events.map(LineWriter::finish).zip(args.events.as_deref()) {
            summary.output_errors.push(incomplete(path, &cause, "read the pipe until saccade exits, or use a file"));
        }
        // If standard error is stalled, one more line would wait for ever.
        if self.messages.finish().is_ok() {
            summary.output_errors.iter().for_each(|error| console::note(format_args!("error: {error}")));
        }
    }

    fn log(&mut self, time: Duration, level: Level, text: String) {
        for recorder in self.file.iter_mut().chain(&mut self.viewer) {
            recorder.event(time.as_secs_f64(), level, text.as_str());
        }
        if level != Level::Info || !self.is_quiet {
            self.say(text);
        }
    }
}

fn incomplete(path: &Path, cause: &str, remedy: &str) -> String {
    format!("{}: was not written in full: {cause}\n  remedy: {remedy}", path.display())
}

impl Callback for Outputs {
    fn event(&mut self, time: Duration, event: Event) {
        if let Some((events, line)) = self.events.as_mut().zip(events::json_line(event)) {
            events.write(line);
        }
        let text = events::describe(event);
        let Event::Outcome(episode, success, judge) = event else { return self.log(time, Level::Info, text) };
        let outcome = EpisodeOutcome { episode, success, marked: judge == Judge::Operator };
        if outcome.marked || !self.outcomes.contains_key(&episode) {
            self.outcomes.insert(episode, outcome);
        }
        for recorder in self.file.iter_mut().chain(&mut self.viewer) {
            recorder.outcome(time.as_secs_f64(), outcome, text.as_str());
        }
        if !self.is_quiet {
            self.say(text);
        }
    }

    fn step(&mut self, step: &Step) {
        for recorder in self.file.iter_mut().chain(&mut self.viewer) {
            recorder.step(|record| recording::fill(record, step));
        }
        self.status.update(step);
        if let Some((names, decision)) = self.joint_names.as_ref().zip(step.decision) {
            let moves = names.iter().zip(step.goal.iter().zip(&step.robot.target));
            let moves: Vec<_> =
                moves.map(|(name, (to, from))| format!("{name} {:+.1}°", (to - from).to_degrees())).collect();
            self.say(format!("step {}: {}", decision.step, moves.join(", ")));
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.log(self.clock.now(), Level::Warning, finding.to_string());
    }
}
