//! Everything that is written or shown about a run while it trains. Of several ranks, only the first has one.

use std::time::Duration;

use saccade_learn::Iteration;
use saccade_support::InputError;

use super::cadence::Mark;
use super::progress::Progress;
use super::track::Tracker;
use super::watch::Watcher;
use crate::learner::Learner;
use crate::runs::{Evaluation, Evaluations, EventFile, Monitor, RunFolder, RunRecord, write_curve};

/// In each of TensorBoard's curves, at most.
const POINTS: u32 = 1000;

pub(super) struct Scribe {
    pub(super) folder: RunFolder,
    pub(super) evaluations: Evaluations,
    monitor: Monitor,
    events: EventFile,
    tracker: Option<Tracker>,
    watcher: Option<Watcher>,
    progress: Progress,
    logged: Option<Mark>,
}

impl Scribe {
    /// Takes the folder's logs back to where `learner` is.
    pub(super) fn open(
        folder: RunFolder,
        record: &RunRecord,
        learner: &Learner,
        tracker: Option<Tracker>,
        watcher: Option<Watcher>,
    ) -> Result<Self, InputError> {
        let (path, env_steps) = (&folder.path, learner.env_steps());
        record.write(path)?;
        let mut evaluations = Evaluations::read(path)?;
        evaluations.all.retain(|evaluation| evaluation.env_steps <= env_steps);
        let (monitor, events) = (Monitor::open(path, record, env_steps)?, EventFile::open(path, env_steps)?);
        Ok(Self { folder, evaluations, monitor, events, tracker, watcher, progress: Progress::new(), logged: None })
    }

    pub(super) fn note_iteration(&mut self, learner: &Learner, iteration: &Iteration) -> Result<(), InputError> {
        self.watcher.iter_mut().for_each(|watcher| watcher.show(learner, iteration));
        self.progress.update(learner, iteration);
        self.monitor.add(&iteration.episodes, learner.seconds(), learner.env_steps())?;
        let now = Mark::of(learner);
        if self.logged.is_some_and(|logged| !now.entered_part(logged, POINTS)) {
            return Ok(());
        }
        self.logged = Some(now);
        let recent = learner.history().latest();
        let figures = [
            ("rollout/ep_rew_mean", recent.mean_return),
            ("rollout/ep_len_mean", recent.mean_steps),
            ("rollout/success_rate", recent.success_rate),
            ("time/fps", Some(learner.env_steps() as f64 / learner.seconds())),
        ];
        self.log(
            learner.env_steps(),
            figures.into_iter().chain(iteration.metrics.iter().map(|&(tag, value)| (tag, Some(value)))),
        )
    }

    pub(super) fn note_evaluation(&mut self, evaluation: Evaluation) -> Result<(), InputError> {
        let figures = [
            ("eval/mean_reward", Some(evaluation.mean_return())),
            ("eval/mean_ep_length", Some(evaluation.mean_length())),
            ("eval/success_rate", evaluation.success_rate()),
        ];
        self.log(evaluation.env_steps, figures)?;
        self.evaluations.add(evaluation, &self.folder.path)
    }

    /// The files that go with the latest checkpoint.
    pub(super) fn note_checkpoint(&self, learner: &Learner) -> Result<(), InputError> {
        write_curve(&self.folder.path, learner.history())
    }

    fn log(
        &mut self,
        step: u64,
        figures: impl IntoIterator<Item = (&'static str, Option<f64>)>,
    ) -> Result<(), InputError> {
        let known = |(tag, value): (_, Option<f64>)| Some((tag, value.filter(|value| value.is_finite())?));
        let figures: Vec<_> = figures.into_iter().filter_map(known).collect();
        self.tracker.iter().for_each(|tracker| tracker.log(step, &figures));
        self.events.add(step, &figures)
    }

    /// Gives the time that physics took, and drawing.
    pub(super) fn finish(self) -> [Duration; 2] {
        self.progress.finish();
        self.watcher.into_iter().for_each(Watcher::finish);
        self.tracker.into_iter().for_each(Tracker::finish);
        [self.progress.physics_time, self.progress.render_time]
    }
}
