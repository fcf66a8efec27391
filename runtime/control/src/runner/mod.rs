//! The order of a run: connect, check, arm, and then episode after episode.

mod legs;
mod mount_check;
mod trajectory;

use std::convert::Infallible;
use std::sync::mpsc::Sender;
use std::time::Duration;

pub use self::trajectory::{TrajectoryEvent, Waypoint, run_trajectory};
use crate::cameras::Cameras;
use crate::clock::{Schedule, TICK};
use crate::image_checks::MoveCheck;
use crate::interpolation::Interpolation;
use crate::outcome::LiftJudge;
use crate::policy_runner::PolicyRunner;
use crate::preflight::Preflight;
use crate::report::Durations;
use crate::{
    Actor, Callback, Clock, Controls, Decision, Event, Finding, FrameSource, Job, Judge, Level, Report, RobotLink,
    RobotState, Step, Sticks, Stop, StopReason,
};

const FIRST_IMAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// What every run works with, behind traits so that tests need no hardware and no waiting.
pub struct Devices<'a> {
    /// Also the link's, and the one that stamps frames.
    pub clock: &'a dyn Clock,
    /// The robot.
    pub link: &'a mut dyn RobotLink,
    /// Receives each step and event.
    pub callback: &'a mut dyn Callback,
    /// The operator's input.
    pub controls: &'a Controls,
}

/// Runs `job` until it reaches a limit of its options, it is interrupted, or going on would be unsafe.
///
/// # Panics
/// Unless there is a camera for each of [`Job::cameras`], and the link has the capabilities of the robot file's.
pub fn run(job: &Job, devices: Devices, cameras: &[&dyn FrameSource], actor: &mut dyn Actor) -> Report {
    let mut runner = Runner::new(job, devices, cameras);
    let Err(stop) = runner.run_episodes(actor);
    runner.finish(stop)
}

struct Runner<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    link: &'a mut dyn RobotLink,
    callback: &'a mut dyn Callback,
    controls: &'a Controls,
    cameras: Cameras<'a>,
    robot: RobotState,
    /// Receives each reading, during a trajectory.
    subscriber: Option<Sender<TrajectoryEvent>>,
    /// When the time limit is reached.
    end: Option<Duration>,
    /// Whether a planned stop is already being carried out, so that only an emergency cuts it short.
    is_winding_down: bool,
    /// A remote's sticks, and the keys that were down at the last reading.
    remote: (Sticks, u16),
    /// One for each of the policy's cameras that has a reference view, with its index.
    move_checks: Vec<(usize, MoveCheck<'a>)>,
    judge: Option<LiftJudge<'a>>,
    /// The episode that began last, which is the one that a key marks.
    markable: Option<u64>,
    /// The newest setpoint, in the robot's order. Joints that the policy does not drive keep their first value.
    goal: Vec<f64>,
    findings: Vec<Finding>,
    ready_seconds: Option<f64>,
    /// Completed ones, which is also the number of the current one.
    episodes: u64,
    steps: u64,
    missed_deadlines: u64,
    compute: Durations,
    frame_age: Durations,
}

impl<'a> Runner<'a> {
    fn new<'b: 'a>(job: &'a Job, devices: Devices<'b>, cameras: &[&'a dyn FrameSource]) -> Self {
        assert_eq!(devices.link.capabilities(), job.robot.link.capabilities(), "the link is not the robot file's");
        Self {
            job,
            clock: devices.clock,
            link: devices.link,
            callback: devices.callback,
            controls: devices.controls,
            cameras: Cameras::new(job, cameras),
            robot: RobotState::new(job.robot.joints.len()),
            subscriber: None,
            end: None,
            is_winding_down: false,
            remote: Default::default(),
            move_checks: (0..)
                .zip(job.cameras())
                .filter_map(|(at, it)| Some((at, MoveCheck::new(&job.robot, it)?)))
                .collect(),
            judge: LiftJudge::new(job).filter(|_| !job.options.dry_run),
            markable: None,
            goal: Vec::new(),
            findings: Vec::new(),
            ready_seconds: None,
            episodes: 0,
            steps: 0,
            missed_deadlines: 0,
            compute: Durations::new(),
            frame_age: Durations::new(),
        }
    }

    fn finish(self, stop: Stop) -> Report {
        Report {
            link: self.link.stop(stop.reason),
            stop,
            findings: self.findings,
            ready_seconds: self.ready_seconds,
            steps: self.steps,
            episodes: self.episodes,
            missed_deadlines: self.missed_deadlines,
            compute_ms: self.compute.percentiles(),
            frame_age_ms: self.frame_age.percentiles(),
            corrupt_frames: self.cameras.corrupt_frames,
        }
    }

    fn run_episodes(&mut self, actor: &mut dyn Actor) -> Result<Infallible, Stop> {
        let options = &self.job.options;
        self.preflight(Some(&mut *actor))?;
        let mut policy = PolicyRunner::new(self.job, actor);
        self.arm()?;
        if self.job.robot.has_legs() && !options.dry_run {
            return self.walk(&mut policy);
        }
        while options.episodes.is_none_or(|planned| self.episodes < planned) {
            if !options.dry_run {
                if self.episodes == 0 { self.move_to_first_start() } else { self.move_to_start() }?;
                self.emit(Event::AtStart(self.episodes));
                self.stream(|elapsed, _| elapsed >= options.pause)?;
                self.check_for_moved_cameras()?;
            }
            self.run_episode(&mut policy)?;
        }
        if !options.review.is_zero() {
            self.stream(|elapsed, _| elapsed >= options.review)?;
        }
        Err(Stop::new(StopReason::Episodes, "the episodes are done"))
    }

    fn preflight(&mut self, actor: Option<&mut dyn Actor>) -> Result<(), Stop> {
        let sources: Vec<_> = self.cameras.inputs.iter().map(|input| Some(input.source)).collect();
        let (mut preflight, dry_run) = (Preflight::new(self.job, &sources, self.clock), self.job.options.dry_run);
        while self.robot.captured.is_none() || !(dry_run || self.link.prepare()?) {
            self.wait_until(self.clock.now() + TICK)?;
        }
        let deadline = self.clock.now() + FIRST_IMAGE_TIMEOUT;
        self.refresh_images()?;
        while !preflight.advance(self.link) || (self.image_age().is_err() && self.clock.now() < deadline) {
            if !dry_run {
                self.link.prepare()?;
            }
            self.idle()?;
        }
        self.image_age()?;
        self.findings = preflight.findings(Some((self.link, &self.robot)), actor);
        self.findings.retain(|finding| finding.level != Level::Good);
        self.findings.iter().for_each(|finding| self.callback.finding(finding));
        let errors = self.findings.iter().filter(|finding| finding.level == Level::Error);
        match errors.map(|finding| finding.message.as_str()).collect::<Vec<_>>() {
            errors if errors.is_empty() || dry_run => Ok(()),
            errors if self.findings.iter().any(MoveCheck::has_found_a_move) => {
                let stop = Stop::new(StopReason::CameraMoved, errors.join("; "));
                // One step, so that a recording shows what the camera saw.
                self.goal = self.robot.target.clone();
                self.report(self.clock.now(), None);
                Err(stop)
            }
            errors => Err(Stop::new(StopReason::CheckFailed, errors.join("; "))),
        }
    }

    /// A dry run only starts its clock.
    fn arm(&mut self) -> Result<(), Stop> {
        self.ready_seconds = Some(self.clock.now().as_secs_f64());
        if !self.job.options.dry_run {
            self.cameras.is_strict = true;
            while !self.link.arm()? {
                self.idle()?;
                self.image_age()?;
            }
            self.emit(Event::Armed);
        }
        self.goal = self.robot.target.clone();
        self.end = self.job.options.duration.map(|duration| self.clock.now().saturating_add(duration));
        Ok(())
    }

    fn idle(&mut self) -> Result<(), Stop> {
        self.wait_until(self.clock.now() + TICK)?;
        self.refresh_images()
    }

    fn move_to_start(&mut self) -> Result<(), Stop> {
        self.move_to(self.start_pose(), self.job.options.step_by_step)
    }

    /// In the robot's order.
    fn start_pose(&self) -> Vec<f64> {
        let (Job { contract, binding, .. }, mut start) = (self.job, self.goal.clone());
        for ((&joint, position), ratio) in binding.joints.iter().zip(&contract.start_pose).zip(&binding.transmissions) {
            start[joint] = position / ratio;
        }
        start
    }

    fn move_to(&mut self, pose: Vec<f64>, needs_confirmation: bool) -> Result<(), Stop> {
        let (Job { binding, options, .. }, controls) = (self.job, self.controls);
        loop {
            self.wait_for_operator(needs_confirmation)?;
            let path = Interpolation::new(self.goal.clone(), pose.clone(), &binding.limits);
            self.stream(|elapsed, goal| controls.is_paused() || path.sample(elapsed.mul_f64(options.speed), goal))?;
            if self.goal == pose {
                return Ok(());
            }
        }
    }

    /// Holds still while the run is paused, and then until any confirmation. Returns whether it waited.
    fn wait_for_operator(&mut self, needs_confirmation: bool) -> Result<bool, Stop> {
        let (controls, mut may_move, mut waited) = (self.controls, !needs_confirmation, false);
        while controls.is_paused() || !may_move {
            if controls.is_paused() {
                self.goal.copy_from_slice(&self.robot.target);
                self.emit(Event::Paused);
                self.stream(|_, _| !controls.is_paused())?;
                self.emit(Event::Resumed);
            } else {
                // A key that was pressed early, or is held down, must not confirm a later move.
                controls.take_confirmation();
                self.emit(Event::AwaitingConfirmation);
                self.stream(|_, _| controls.is_paused() || controls.take_confirmation())?;
                may_move = !controls.is_paused();
            }
            waited = true;
        }
        Ok(waited)
    }

    /// Sends the goals that `path` gives for the time since the call, until it says that it has finished.
    ///
    /// They go out several times in a control period, because the controller brakes for each one as if it were the
    /// last. The cameras are checked, and a step is reported, once in a period.
    fn stream(&mut self, mut path: impl FnMut(Duration, &mut [f64]) -> bool) -> Result<(), Stop> {
        let start = self.clock.now();
        let (mut ticks, mut periods) = (Schedule::new(start, TICK), Schedule::new(start, self.job.period));
        loop {
            let began = self.wait_until(ticks.due)?;
            let starts_period = began >= periods.due;
            if starts_period || self.image_age().is_err() {
                self.refresh_images()?;
            }
            self.image_age()?;
            let finished = path(began - start, &mut self.goal);
            // The supervisor of a robot with legs makes its own targets.
            if self.job.robot.has_legs() {
                self.goal.copy_from_slice(&self.robot.target)
            } else {
                self.link.send(&self.goal, None)?
            }
            if finished {
                return Ok(());
            }
            if starts_period {
                self.report(began, None);
                periods.advance(began, began);
            }
            ticks.advance(began, self.clock.now());
        }
    }

    fn run_episode(&mut self, policy: &mut PolicyRunner) -> Result<(), Stop> {
        let Job { contract, robot, options, .. } = self.job;
        self.markable = Some(self.episodes);
        self.emit(Event::EpisodeStart(self.episodes));
        policy.state.reset(contract);
        // Legs walk on until they are stopped, unless episodes are being counted.
        let on_legs = || {
            options.episodes.map(|_| contract.episode_steps.unwrap_or((legs::EPISODE / contract.control_period) as u32))
        };
        let steps = if robot.has_legs() { on_legs() } else { contract.episode_steps };
        self.run_steps(policy, steps.map_or(u64::MAX, u64::from))?;
        self.emit(Event::EpisodeEnd(self.episodes));
        if let Some(is_success) = self.judge.as_mut().map(LiftJudge::take_verdict) {
            self.emit(Event::Outcome(self.episodes, is_success, Judge::Gripper));
        }
        self.episodes += 1;
        Ok(())
    }

    fn run_steps(&mut self, policy: &mut PolicyRunner, steps: u64) -> Result<(), Stop> {
        let period = self.job.period.div_f64(self.job.options.speed);
        let mut schedule = Schedule::new(self.clock.now(), period);
        let mut finished = schedule.due;
        for _ in 0..steps {
            let mut began = self.hold_until(schedule.due)?;
            if self.job.robot.has_legs() {
                self.halt_while_paused(policy);
            } else if self.wait_for_operator(self.job.options.step_by_step)? {
                began = self.clock.now();
                schedule = Schedule::new(began, period);
            }
            self.policy_step(policy, began)?;
            finished = self.clock.now();
            self.compute.add(finished - began);
            self.steps += 1;
            self.missed_deadlines += schedule.advance(began, finished);
        }
        self.hold_until(finished + period).map(drop)
    }

    fn policy_step(&mut self, policy: &mut PolicyRunner, began: Duration) -> Result<(), Stop> {
        self.refresh_images()?;
        let (decoded, step) = (self.clock.now(), policy.state.steps().into());
        let failed = |cause: String| Stop::new(StopReason::PolicyFailed, cause);
        policy.select_action(&mut self.robot, &self.cameras.images, self.controls, &mut self.goal).map_err(failed)?;
        let (image_time, inference_time) = (decoded - began, self.clock.now() - decoded);

        let took = image_time + inference_time;
        if took > self.job.expiry {
            return Err(failed(format!("one step took {} ms, so its readings are out of date", took.as_millis())));
        }
        // Checked last, so that slow inference counts against the image too.
        let age = self.image_age()?;
        self.link.send(&self.goal, policy.gains.as_deref())?;
        self.judge.iter_mut().for_each(|judge| judge.observe(&self.robot));
        age.into_iter().for_each(|age| self.frame_age.add(age));
        let PolicyRunner { previous_goal, previous_hidden, previous_queue, commands, state: policy, .. } = &*policy;
        self.report(
            began,
            Some(Decision {
                step,
                previous_goal,
                previous_hidden,
                previous_queue,
                commands,
                policy,
                image_time,
                inference_time,
            }),
        );
        Ok(())
    }

    /// [`Self::wait_until`], but a slowed run repeats its setpoint meanwhile, as it would otherwise expire.
    fn hold_until(&mut self, time: Duration) -> Result<Duration, Stop> {
        let left = time.saturating_sub(self.clock.now());
        if self.job.options.speed < 1.0 && left > TICK {
            self.stream(|elapsed, _| elapsed + TICK >= left)?;
        }
        self.wait_until(time)
    }

    /// Polls the link until `time`, and at least once. Returns the time at which it woke.
    fn wait_until(&mut self, time: Duration) -> Result<Duration, Stop> {
        loop {
            if self.link.poll(time.saturating_sub(self.clock.now()).min(TICK), &mut self.robot)? {
                self.publish_reading();
                self.read_remote();
            }
            if let Some((is_success, episode)) = self.controls.take_outcome().zip(self.markable) {
                self.emit(Event::Outcome(episode, is_success, Judge::Operator));
            }
            let woke = self.clock.now();
            if self.controls.is_emergency() {
                return Err(Stop::new(StopReason::EmergencyStop, "you asked for an emergency stop"));
            }
            if self.controls.is_interrupted() && !self.is_winding_down {
                return Err(Stop::new(StopReason::Interrupted, "interrupted"));
            }
            if self.end.is_some_and(|end| woke >= end) && !self.is_winding_down {
                return Err(Stop::new(StopReason::Seconds, "the time is up"));
            }
            if woke >= time {
                return Ok(woke);
            }
        }
    }

    fn refresh_images(&mut self) -> Result<(), Stop> {
        self.cameras.refresh(&self.robot.position, self.clock.now())
    }

    fn image_age(&self) -> Result<Option<Duration>, Stop> {
        self.cameras.age(self.clock.now(), self.job.expiry)
    }

    fn emit(&mut self, event: Event) {
        self.callback.event(self.clock.now(), event);
    }

    fn report(&mut self, began: Duration, decision: Option<Decision>) {
        let Self { robot, goal, cameras: Cameras { frames, images, .. }, episodes: episode, .. } = self;
        let sent = self.clock.now();
        self.callback.step(&Step { began, sent, episode: *episode, robot, goal, frames, images, decision });
        self.robot.clamped.fill(Default::default());
    }
}
