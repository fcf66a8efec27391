//! The training loop: iterate, evaluate and save, until the budget is spent or it is interrupted.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_learn::Agent;
use saccade_support::process::peak_memory_mb;
use saccade_support::{InputError, files};

use super::Trained;

use super::logger::Logger;
use crate::cluster::Cluster;
use crate::interrupt::Interrupt;
use crate::output::say;
use crate::runs::{Elapsed, Evaluation, Intervals, best_in, checkpoint_in, kept_in, policy_in};
use crate::task_choice::task_of;

/// Is given each evaluation and the share of the budget spent, and says whether the run should continue.
pub(crate) type EvalCallback<'a> = &'a mut dyn FnMut(&Evaluation, f64) -> Result<bool, InputError>;

/// Every rank takes the same branches in it, because they save together.
pub(super) struct Runner<'a> {
    pub(super) agent: Agent,
    pub(super) cluster: &'a Cluster,
    pub(super) intervals: Intervals,
    pub(super) logger: Option<Logger>,
}

impl Runner<'_> {
    /// Only the first rank has a result.
    pub(super) fn run(mut self, interrupt: &Interrupt, on_evaluation: EvalCallback) -> Result<Option<Trained>> {
        // The checkpoint first: a folder that has one can be resumed, whenever the process is killed.
        self.save()?;
        if let Some(Logger { folder, .. }) = &self.logger {
            folder.write_settings(&self.agent.settings().to_toml())?;
            if self.agent.progress() < 1.0 {
                // Should this part be killed, the policy of the last must not pass for the newest.
                files::move_to_backup(&policy_in(&folder.path))?;
            }
            saccade_support::console::report_backups();
            let (task, algorithm) =
                (task_of(&self.agent).name(), self.agent.settings().algorithm().to_string().to_uppercase());
            let ending = if self.cluster.size() > 1 { "" } else { " Ctrl-C saves and stops." };
            say!("Training {task} with {algorithm} into {}.{ending}", folder.path.display());
        }
        let (mut counted, mut continues) = (Instant::now(), true);
        let [mut evaluated, mut saved] = [Elapsed::of(&self.agent); 2];
        while self.agent.progress() < 1.0 && !self.cluster.any(interrupt.happened() || !continues) {
            let before = Elapsed::of(&self.agent);
            let iteration = self.agent.iterate()?;
            // Schedules follow the clock, so all go by the first rank's.
            let elapsed = std::mem::replace(&mut counted, Instant::now()).elapsed();
            self.agent.add_time(Duration::from_nanos(self.cluster.all_gather(elapsed.as_nanos() as u64)[0]));
            self.logger.iter_mut().try_for_each(|logger| logger.log_iteration(&self.agent, &iteration))?;

            let now = Elapsed::of(&self.agent);
            let is_evaluated = self.intervals.evaluation_is_due(evaluated, now);
            let kept_at = self.intervals.keep_is_due(before, now);
            let policy = if is_evaluated || kept_at.is_some() { self.try_export() } else { None };
            if is_evaluated {
                (continues, evaluated) = (self.evaluate(policy.as_ref(), on_evaluation)?, now);
            }
            if let Some(steps) = kept_at {
                self.keep(&kept_in(self.folder(), steps), policy.as_ref())?;
            }
            if self.intervals.checkpoint_is_due(saved, now) {
                self.save()?;
                saved = now;
            }
        }
        self.save()?;
        self.finish()
    }

    /// Nothing is written there by a rank that has no logger.
    fn folder(&self) -> &Path {
        self.logger.as_ref().map_or(Path::new(""), |logger| &logger.folder.path)
    }

    fn save(&self) -> Result<(), InputError> {
        self.agent.save(&checkpoint_in(self.folder()))?;
        self.logger.iter().try_for_each(|logger| logger.log_checkpoint(&self.agent))
    }

    fn keep(&self, folder: &Path, policy: Option<&PolicyFile>) -> Result<(), InputError> {
        self.agent.save(&checkpoint_in(folder))?;
        policy.iter().try_for_each(|policy| files::write_atomic(&policy_in(folder), policy.bytes()))
    }

    /// None without a logger. A policy that cannot be exported now may well recover, so the run goes on.
    fn try_export(&self) -> Option<PolicyFile> {
        self.logger.as_ref()?;
        let name = format!("the policy at step {}", self.agent.env_steps());
        self.agent.export(name.as_ref()).inspect_err(|error| say!("warning: {error}")).ok().map(|export| export.file)
    }

    fn try_evaluating(&self, policy: &PolicyFile) -> Option<Evaluation> {
        let agent = &self.agent;
        let played = self.intervals.plan(agent.seed()).play(policy, task_of(agent));
        let episodes = played.inspect_err(|error| say!("warning: no evaluation: {error}")).ok()?;
        Some(Evaluation::of(&episodes, agent.env_steps(), agent.seconds()))
    }

    /// Gives whether to go on.
    fn evaluate(&mut self, policy: Option<&PolicyFile>, on_evaluation: EvalCallback) -> Result<bool> {
        let evaluation = policy.and_then(|policy| self.try_evaluating(policy));
        let scored = self.logger.as_mut().zip(evaluation.as_ref());
        let is_best = scored.is_some_and(|(logger, new)| logger.evaluations.take_if_best(new));
        if self.cluster.any(is_best) {
            self.keep(&best_in(self.folder()), policy)?;
        }
        let Some((logger, evaluation)) = self.logger.as_mut().zip(evaluation) else { return Ok(true) };
        logger.log_evaluation(evaluation.clone())?;
        Ok(on_evaluation(&evaluation, self.agent.progress())?)
    }

    fn finish(self) -> Result<Option<Trained>> {
        let Self { agent, cluster, logger, .. } = self;
        let fingerprints = cluster.all_gather(agent.fingerprint());
        let Some(logger) = logger else { return Ok(None) };
        if fingerprints.iter().any(|&other| other != fingerprints[0]) {
            say!("warning: the ranks' weights have drifted apart, as on unlike processors. The policy is rank 0's.");
        }
        let (run_dir, resume_command) = (logger.folder.path.clone(), logger.folder.resume_command());
        let policy = policy_in(&run_dir);
        files::write_with_backup(&policy, agent.export(&policy)?.file.bytes())?;
        let last = logger.evaluations.all.last().filter(|last| last.env_steps == agent.env_steps());
        let [eval_return, best_return] =
            [last, logger.evaluations.best.as_ref()].map(|one| one.map(Evaluation::mean_return));
        let [physics_seconds, render_seconds] = logger.finish().map(|time| time.as_secs_f64());
        let history = agent.history();
        Ok(Some(Trained {
            run_dir,
            policy,
            resume_command,
            env_steps: agent.env_steps(),
            seconds: agent.seconds(),
            interrupted: agent.progress() < 1.0,
            success_rate: history.latest().success_rate,
            mean_return: history.latest().mean_return,
            eval_return,
            best_return,
            diverged: history.diverged(),
            skipped_updates: history.skipped_updates(),
            physics_seconds,
            render_seconds,
            peak_memory_mb: peak_memory_mb(),
            fingerprints: fingerprints.iter().map(|fingerprint| format!("{fingerprint:016x}")).collect(),
        }))
    }
}
