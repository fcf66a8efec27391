//! The training loop: iterate, evaluate and save, until the budget is spent or someone says stop.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_support::process::peak_memory_mb;
use saccade_support::{InputError, files};

use super::Trained;
use super::cadence::{Cadence, Mark};
use super::scribe::Scribe;
use crate::cluster::Cluster;
use crate::interrupt::Interrupt;
use crate::learner::Learner;
use crate::output::say;
use crate::runs::{Evaluation, best_in, checkpoint_in, kept_in, policy_in};

/// Hears each evaluation with the share of the budget spent, and says whether the run should go on.
pub(crate) type Judge<'a> = &'a mut dyn FnMut(&Evaluation, f64) -> Result<bool, InputError>;

/// Every rank takes the same turns through it, because they save together.
pub(super) struct Course<'a> {
    pub(super) learner: Learner,
    pub(super) cluster: &'a Cluster,
    pub(super) cadence: Cadence,
    pub(super) scribe: Option<Scribe>,
}

impl Course<'_> {
    /// Only the first rank has a result.
    pub(super) fn run(mut self, interrupt: &Interrupt, judge: Judge) -> Result<Option<Trained>> {
        // The checkpoint first: a folder that has one can be resumed, whenever the process is killed.
        self.save()?;
        if let Some(Scribe { folder, .. }) = &self.scribe {
            folder.write_settings(&self.learner.settings_toml())?;
            if self.learner.progress() < 1.0 {
                // Should this part be killed, the policy of the last must not pass for the newest.
                files::move_to_backup(&policy_in(&folder.path))?;
            }
            saccade_support::console::report_backups();
            let (task, method) = (self.learner.task().name(), self.learner.method().to_string().to_uppercase());
            let ending = if self.cluster.size() > 1 { "" } else { " Ctrl-C saves and stops." };
            say!("Training {task} with {method} into {}.{ending}", folder.path.display());
        }
        let (mut counted, mut goes_on) = (Instant::now(), true);
        let [mut evaluated, mut saved] = [Mark::of(&self.learner); 2];
        while self.learner.progress() < 1.0 && !self.cluster.anyone(interrupt.happened() || !goes_on) {
            let before = Mark::of(&self.learner);
            let iteration = self.learner.iterate()?;
            // Schedules follow the clock, so all go by the first rank's.
            let elapsed = std::mem::replace(&mut counted, Instant::now()).elapsed();
            self.learner.add_time(Duration::from_nanos(self.cluster.everyones(elapsed.as_nanos() as u64)[0]));
            self.scribe.iter_mut().try_for_each(|scribe| scribe.note_iteration(&self.learner, &iteration))?;

            let now = Mark::of(&self.learner);
            let is_evaluated = self.cadence.evaluation_is_due(evaluated, now);
            let kept_at = self.cadence.keep_is_due(before, now);
            let policy = if is_evaluated || kept_at.is_some() { self.try_export() } else { None };
            if is_evaluated {
                (goes_on, evaluated) = (self.evaluate(policy.as_ref(), judge)?, now);
            }
            if let Some(steps) = kept_at {
                self.keep(&kept_in(self.folder(), steps), policy.as_ref())?;
            }
            if self.cadence.checkpoint_is_due(saved, now) {
                self.save()?;
                saved = now;
            }
        }
        self.save()?;
        self.finish()
    }

    /// Nothing is written there by a rank that has no scribe.
    fn folder(&self) -> &Path {
        self.scribe.as_ref().map_or(Path::new(""), |scribe| &scribe.folder.path)
    }

    fn save(&self) -> Result<(), InputError> {
        self.learner.save(&checkpoint_in(self.folder()))?;
        self.scribe.iter().try_for_each(|scribe| scribe.note_checkpoint(&self.learner))
    }

    fn keep(&self, folder: &Path, policy: Option<&PolicyFile>) -> Result<(), InputError> {
        self.learner.save(&checkpoint_in(folder))?;
        policy.iter().try_for_each(|policy| files::write_atomic(&policy_in(folder), policy.bytes()))
    }

    /// None without a scribe. A policy that cannot be exported now may well recover, so the run goes on.
    fn try_export(&self) -> Option<PolicyFile> {
        self.scribe.as_ref()?;
        let name = format!("the policy at step {}", self.learner.env_steps());
        self.learner.export(name.as_ref()).inspect_err(|error| say!("warning: {error}")).ok().map(|export| export.file)
    }

    fn try_playing(&self, policy: &PolicyFile) -> Option<Evaluation> {
        let learner = &self.learner;
        let played = self.cadence.plan(learner.seed()).play(policy, learner.task());
        let episodes = played.inspect_err(|error| say!("warning: no evaluation: {error}")).ok()?;
        Some(Evaluation::of(&episodes, learner.env_steps(), learner.seconds()))
    }

    /// Gives whether to go on.
    fn evaluate(&mut self, policy: Option<&PolicyFile>, judge: Judge) -> Result<bool> {
        let evaluation = policy.and_then(|policy| self.try_playing(policy));
        let scored = self.scribe.as_mut().zip(evaluation.as_ref());
        let is_best = scored.is_some_and(|(scribe, new)| scribe.evaluations.take_if_best(new));
        if self.cluster.anyone(is_best) {
            self.keep(&best_in(self.folder()), policy)?;
        }
        let Some((scribe, evaluation)) = self.scribe.as_mut().zip(evaluation) else { return Ok(true) };
        scribe.note_evaluation(evaluation.clone())?;
        Ok(judge(&evaluation, self.learner.progress())?)
    }

    fn finish(self) -> Result<Option<Trained>> {
        let Self { learner, cluster, scribe, .. } = self;
        let fingerprints = cluster.everyones(learner.fingerprint());
        let Some(scribe) = scribe else { return Ok(None) };
        if fingerprints.iter().any(|&other| other != fingerprints[0]) {
            say!("warning: the ranks' weights have drifted apart, as on unlike processors. The policy is rank 0's.");
        }
        let (run_dir, resume_command) = (scribe.folder.path.clone(), scribe.folder.resume_command());
        let policy = policy_in(&run_dir);
        files::write_with_backup(&policy, learner.export(&policy)?.file.bytes())?;
        let last = scribe.evaluations.all.last().filter(|last| last.env_steps == learner.env_steps());
        let [eval_return, best_return] =
            [last, scribe.evaluations.best.as_ref()].map(|one| one.map(Evaluation::mean_return));
        let [physics_seconds, render_seconds] = scribe.finish().map(|time| time.as_secs_f64());
        let history = learner.history();
        Ok(Some(Trained {
            run_dir,
            policy,
            resume_command,
            env_steps: learner.env_steps(),
            seconds: learner.seconds(),
            interrupted: learner.progress() < 1.0,
            success_rate: history.latest().success_rate,
            mean_return: history.latest().mean_return,
            eval_return,
            best_return,
            diverged: history.diverged(),
            physics_seconds,
            render_seconds,
            peak_memory_mb: peak_memory_mb(),
            fingerprints: fingerprints.iter().map(|fingerprint| format!("{fingerprint:016x}")).collect(),
        }))
    }
}
