//! The training loop: iterate, evaluate and save, until the budget is spent or it is interrupted.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_learn::Agent;
use saccade_sim::PhysicsBackend;
use saccade_support::process::peak_memory_mb;
use saccade_support::{InputError, files};

use super::Trained;
use super::logger::Logger;
use crate::cluster::Cluster;
use crate::interrupt::Interrupt;
use crate::output::say;
use crate::runs::{Elapsed, Evaluation, Intervals, best_in, checkpoint_in, kept_in, policy_in};
use crate::stages::Stages;
use crate::task_choice::task_of;

/// Takes each evaluation and the fraction of the budget spent. Returns whether training should continue.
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
                // If a resumed run is killed, its earlier policy must not pass for the newest.
                files::move_to_backup(&policy_in(&folder.path))?;
            }
            saccade_support::console::report_backups();
            let task = task_of(&self.agent).name();
            let algorithm = self.agent.settings().algorithm().to_string().to_uppercase();
            let ending = if self.cluster.size() > 1 { "" } else { " Ctrl-C saves and stops." };
            say!("Training {task} with {algorithm} into {}.{ending}", folder.path.display());
            let wants_simd = self.agent.settings().physics() == PhysicsBackend::Simd;
            if let Some(feature) = task_of(&self.agent).needs_mujoco().filter(|_| wants_simd) {
                say!(
                    "It trains in MuJoCo, which is about ten times slower: the SIMD physics does not support {feature}."
                );
            }
        }
        let (mut last_tick, mut continues) = (Instant::now(), true);
        let [mut evaluated, mut saved] = [Elapsed::of(&self.agent); 2];
        let [mut physics_time, mut render_time] = [Duration::ZERO; 2];
        while self.agent.progress() < 1.0 && !self.cluster.any(interrupt.happened() || !continues) {
            let before = Elapsed::of(&self.agent);
            let iteration = self.agent.iterate()?;
            physics_time += iteration.physics_time;
            render_time += iteration.render_time;
            // Schedules follow the clock, so all go by the first rank's.
            let elapsed = std::mem::replace(&mut last_tick, Instant::now()).elapsed();
            self.agent.add_time(Duration::from_nanos(self.cluster.all_gather(elapsed.as_nanos() as u64)[0]));
            self.logger.iter_mut().try_for_each(|logger| logger.log_iteration(&self.agent, &iteration))?;

            let now = Elapsed::of(&self.agent);
            let is_evaluated = self.intervals.evaluation_is_due(evaluated, now);
            let kept_at = self.intervals.kept_checkpoint_due(before, now);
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
        self.finish(physics_time, render_time)
    }

    /// Nothing is written there by a rank that has no logger.
    fn folder(&self) -> &Path {
        self.logger.as_ref().map_or(Path::new(""), |logger| &logger.folder.path)
    }

    fn save(&self) -> Result<(), InputError> {
        self.agent.save(&checkpoint_in(self.folder()))?;
        self.logger.iter().try_for_each(|logger| logger.folder.write_curve(self.agent.history()))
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

    /// Returns whether training should continue.
    fn evaluate(&mut self, policy: Option<&PolicyFile>, on_evaluation: EvalCallback) -> Result<bool> {
        let agent = &self.agent;
        let played = policy.map(|policy| self.intervals.plan(agent.seed()).play(policy, task_of(agent)));
        let episodes =
            played.and_then(|played| played.inspect_err(|error| say!("warning: no evaluation: {error}")).ok());
        let evaluation = episodes.map(|episodes| Evaluation::of(&episodes, agent.env_steps(), agent.seconds()));
        let scored = self.logger.as_mut().zip(evaluation.as_ref());
        let is_best = scored.is_some_and(|(logger, new)| logger.evaluations.take_if_best(new));
        if self.cluster.any(is_best) {
            self.keep(&best_in(self.folder()), policy)?;
        }
        let Some((logger, evaluation)) = self.logger.as_mut().zip(evaluation) else { return Ok(true) };
        logger.log_evaluation(evaluation.clone())?;
        Ok(on_evaluation(&evaluation, self.agent.progress())?)
    }

    fn finish(self, physics_time: Duration, render_time: Duration) -> Result<Option<Trained>> {
        let Self { agent, cluster, logger, .. } = self;
        let fingerprints = cluster.all_gather(agent.fingerprint());
        let Some(logger) = logger else { return Ok(None) };
        if fingerprints.iter().any(|&other| other != fingerprints[0]) {
            say!("warning: the ranks' weights have drifted apart, as on unlike processors. The policy is rank 0's.");
        }
        let run_dir = logger.folder.path.clone();
        let policy = policy_in(&run_dir);
        files::write_with_backup(&policy, agent.export(&policy)?.file.bytes())?;
        let last = logger.evaluations.all.last().filter(|last| last.env_steps == agent.env_steps());
        let [eval_return, best_return] =
            [last, logger.evaluations.best.as_ref()].map(|one| one.map(Evaluation::mean_return));
        logger.finish();
        let history = agent.history();
        Ok(Some(Trained {
            run_dir,
            policy,
            env_steps: agent.env_steps(),
            seconds: agent.seconds(),
            interrupted: agent.progress() < 1.0,
            success_rate: history.latest().success_rate,
            mean_return: history.latest().mean_return,
            stages: Stages::of_training(&agent),
            eval_return,
            best_return,
            diverged: history.diverged(),
            skipped_updates: history.skipped_updates(),
            physics_seconds: physics_time.as_secs_f64(),
            render_seconds: render_time.as_secs_f64(),
            peak_memory_mb: peak_memory_mb(),
            fingerprints: fingerprints.iter().map(|fingerprint| format!("{fingerprint:016x}")).collect(),
        }))
    }
}
