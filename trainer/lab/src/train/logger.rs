//! Everything that is written or shown about a run while it trains. Of several ranks, only the first has one.

use saccade_learn::{Agent, Iteration};
use saccade_support::InputError;

use super::progress::Progress;
use super::track::Tracker;
use super::view::TrainingView;
use crate::runs::{Elapsed, Evaluation, Evaluations, EventFile, Monitor, RunFolder, RunRecord};
use crate::stages::Stages;

/// In each of TensorBoard's curves, at most.
const POINTS: u32 = 1000;

pub(super) struct Logger {
    pub(super) folder: RunFolder,
    pub(super) evaluations: Evaluations,
    monitor: Monitor,
    events: EventFile,
    tracker: Option<Tracker>,
    view: Option<TrainingView>,
    progress: Progress,
    logged: Option<Elapsed>,
}

impl Logger {
    /// Truncates the folder's logs to the agent's step count.
    pub(super) fn open(
        folder: RunFolder,
        record: &RunRecord,
        agent: &Agent,
        tracker: Option<Tracker>,
        view: Option<TrainingView>,
    ) -> Result<Self, InputError> {
        let (path, env_steps) = (&folder.path, agent.env_steps());
        record.write(path)?;
        let mut evaluations = Evaluations::read(path)?;
        evaluations.all.retain(|evaluation| evaluation.env_steps <= env_steps);
        let (monitor, events) = (Monitor::open(path, record, env_steps)?, EventFile::open(path, env_steps)?);
        Ok(Self { folder, evaluations, monitor, events, tracker, view, progress: Progress::new(), logged: None })
    }

    pub(super) fn log_iteration(&mut self, agent: &Agent, iteration: &Iteration) -> Result<(), InputError> {
        self.view.iter_mut().for_each(|view| view.show(agent, iteration));
        self.progress.update(agent);
        self.monitor.add(&iteration.episodes, agent.seconds(), agent.env_steps())?;
        let now = Elapsed::of(agent);
        if self.logged.is_some_and(|logged| !now.entered_part(logged, POINTS)) {
            return Ok(());
        }
        self.logged = Some(now);
        let recent = agent.history().latest();
        let metrics = [
            ("rollout/ep_rew_mean", recent.mean_return),
            ("rollout/ep_len_mean", recent.mean_steps),
            ("rollout/success_rate", recent.success_rate),
            ("time/fps", Some(agent.env_steps() as f64 / agent.seconds())),
        ];
        let losses = iteration.metrics.iter().map(|&(tag, value)| (tag, Some(value)));
        let stages = Stages::of_training(agent).0.into_iter();
        let stages = Vec::from_iter(stages.map(|(name, share)| (format!("rollout/stage/{name}"), share)));
        let stages = stages.iter().map(|(tag, share)| (tag.as_str(), Some(*share)));
        self.log(agent.env_steps(), metrics.into_iter().chain(losses).chain(stages))
    }

    pub(super) fn log_evaluation(&mut self, evaluation: Evaluation) -> Result<(), InputError> {
        let metrics = [
            ("eval/mean_reward", Some(evaluation.mean_return())),
            ("eval/mean_ep_length", Some(evaluation.mean_length())),
            ("eval/success_rate", evaluation.success_rate()),
        ];
        self.log(evaluation.env_steps, metrics)?;
        self.evaluations.add(evaluation, &self.folder.path)
    }

    /// Leaves out metrics that are absent or not finite.
    fn log<'a>(&mut self, step: u64, all: impl IntoIterator<Item = (&'a str, Option<f64>)>) -> Result<(), InputError> {
        let known = |(tag, value): (_, Option<f64>)| Some((tag, value.filter(|value| value.is_finite())?));
        let metrics: Vec<_> = all.into_iter().filter_map(known).collect();
        self.tracker.iter().for_each(|tracker| tracker.log(step, &metrics));
        self.events.add(step, &metrics)
    }

    pub(super) fn finish(self) {
        self.progress.finish();
        self.view.into_iter().for_each(TrainingView::finish);
        self.tracker.into_iter().for_each(Tracker::finish);
    }
}
