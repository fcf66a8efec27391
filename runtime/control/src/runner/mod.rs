//! The order of a run: connect, check, arm, and then episode after episode.

mod sources;
pub(crate) mod tour;

use std::convert::Infallible;
use std::time::Duration;

use crate::approach::Approach;
use crate::controller::Controller;
use crate::preflight::Survey;
use crate::report::Durations;
use crate::schedule::Schedule;
use crate::thinker::{Thinker, scatter};
use crate::vision::Vision;
use crate::{
    Callback, Clock, Controls, Decision, Devices, Event, Finding, FrameSource, Job, Level, Report, Step, Stop,
    StopReason,
};

/// The longest time between looks at the link. Setpoints that are not the policy's go out this often.
pub(crate) const TICK: Duration = Duration::from_millis(10);
const FIRST_IMAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs `job` until its plan is done, it is interrupted, or going on would be unsafe.
///
/// # Panics
/// If `devices` does not have one camera for each of [`Job::cameras`].
pub fn run(job: &Job, devices: Devices) -> Report {
    let cameras = devices.cameras;
    let mut runner = Runner::new(job, devices);
    let Err(stop) = runner.until_stopped(cameras);
    runner.part(stop)
}

/// What a policy step adds to its record.
struct PolicyStep {
    number: u64,
    image_time: Duration,
    inference_time: Duration,
}

struct Runner<'a> {
    job: &'a Job,
    clock: &'a dyn Clock,
    controller: Controller<'a>,
    vision: Vision<'a>,
    thinker: Thinker<'a>,
    callback: &'a mut dyn Callback,
    controls: &'a Controls,
    /// When the planned time is up.
    end: Option<Duration>,
    /// The newest setpoint, in the robot's order. Joints that the policy does not drive keep their first value.
    goal: Vec<f64>,
    findings: Vec<Finding>,
    ready: Option<Duration>,
    /// Completed ones, which is also the number of the current one.
    episodes: u64,
    steps: u64,
    missed_deadlines: u64,
    compute: Durations,
    frame_age: Durations,
}

impl<'a> Runner<'a> {
    fn new<'b: 'a>(
        job: &'a Job,
        Devices { clock, transport, cameras, actor, callback, controls }: Devices<'b>,
    ) -> Self {
        Self {
            job,
            clock,
            controller: Controller::new(job, clock, transport),
            vision: Vision::new(job, cameras),
            thinker: Thinker::new(job, actor),
            callback,
            controls,
            end: None,
            goal: Vec::new(),
            findings: Vec::new(),
            ready: None,
            episodes: 0,
            steps: 0,
            missed_deadlines: 0,
            compute: Durations::new(),
            frame_age: Durations::new(),
        }
    }

    fn part(mut self, stop: Stop) -> Report {
        Report {
            outcome: self.controller.part(stop.reason),
            controller_events: self.controller.events_behind(stop.reason),
            losses: self.controller.losses(),
            stop,
            findings: self.findings,
            ready: self.ready,
            steps: self.steps,
            episodes: self.episodes,
            missed_deadlines: self.missed_deadlines,
            compute_ms: self.compute.spread(),
            frame_age_ms: self.frame_age.spread(),
            corrupt_frames: self.vision.corrupt_frames,
        }
    }

    /// Checks, and then arms.
    fn get_ready(&mut self, cameras: &[&dyn FrameSource], has_policy: bool) -> Result<(), Stop> {
        let plan = &self.job.plan;
        self.preflight(cameras, has_policy)?;
        self.ready = Some(self.clock.now());
        if !plan.dry_run {
            self.vision.is_strict = true;
            while !self.controller.arm()? {
                self.idle()?;
                self.image_age()?;
            }
            self.announce(Event::Armed);
        }
        self.goal = self.controller.target.clone();
        self.end = plan.duration.map(|duration| self.clock.now().saturating_add(duration));
        Ok(())
    }

    fn until_stopped(&mut self, cameras: &[&dyn FrameSource]) -> Result<Infallible, Stop> {
        let plan = &self.job.plan;
        self.get_ready(cameras, true)?;
        while plan.episodes.is_none_or(|planned| self.episodes < planned) {
            if !plan.dry_run {
                if self.episodes == 0 { self.move_to_first_start() } else { self.move_to_start() }?;
                self.announce(Event::AtStart(self.episodes));
                self.stream(|elapsed, _| elapsed >= plan.pause)?;
            }
            self.announce(Event::EpisodeStart(self.episodes));
            self.play_episode()?;
            self.announce(Event::EpisodeEnd(self.episodes));
            self.episodes += 1;
        }
        Err(Stop::new(StopReason::Episodes, "the episodes are done"))
    }

    fn preflight(&mut self, cameras: &[&dyn FrameSource], has_policy: bool) -> Result<(), Stop> {
        let mut survey = Survey::new(self.job, cameras.iter().copied().map(Some), self.clock);
        while !self.controller.prepare()? {
            self.wait_until(self.clock.now() + TICK)?;
        }
        let give_up = self.clock.now() + FIRST_IMAGE_TIMEOUT;
        self.look()?;
        // Arming needs half a second of setpoints, which move nothing. The checks take the same half second.
        while !survey.advance(Some(&mut self.controller)) || (self.image_age().is_err() && self.clock.now() < give_up) {
            self.controller.send_present_pose()?;
            self.idle()?;
        }
        self.image_age()?;
        self.findings = survey.findings(Some(&self.controller), has_policy.then_some(&mut *self.thinker.actor as _));
        self.findings.retain(|finding| finding.level != Level::Good);
        self.findings.iter().for_each(|finding| self.callback.finding(finding));
        let errors = self.findings.iter().filter(|finding| finding.level == Level::Error);
        match errors.map(|finding| finding.message.as_str()).collect::<Vec<_>>() {
            errors if errors.is_empty() || self.job.plan.dry_run => Ok(()),
            errors => Err(Stop::new(StopReason::CheckFailed, errors.join("; "))),
        }
    }

    fn idle(&mut self) -> Result<(), Stop> {
        self.wait_until(self.clock.now() + TICK)?;
        self.look()
    }

    fn move_to_start(&mut self) -> Result<(), Stop> {
        let mut start = self.goal.clone();
        scatter(&self.job.contract.start_pose, &self.job.binding.joints, &mut start);
        self.glide_to(start, self.job.plan.step_by_step)
    }

    fn glide_to(&mut self, pose: Vec<f64>, asks: bool) -> Result<(), Stop> {
        let (Job { binding, plan, .. }, controls) = (self.job, self.controls);
        loop {
            self.wait_for_person(asks)?;
            let approach = Approach::new(self.goal.clone(), pose.clone(), &binding.limits);
            self.stream(|elapsed, goal| controls.is_paused() || approach.sample(elapsed.mul_f64(plan.speed), goal))?;
            if self.goal == pose {
                return Ok(());
            }
        }
    }

    /// Holds still while the run is paused, or if it `asks`, until the next move is confirmed. True if it had to.
    fn wait_for_person(&mut self, asks: bool) -> Result<bool, Stop> {
        let (controls, mut may_move, mut waited) = (self.controls, !asks, false);
        while controls.is_paused() || !may_move {
            if controls.is_paused() {
                self.goal.copy_from_slice(&self.controller.target);
                self.announce(Event::Paused);
                self.stream(|_, _| !controls.is_paused())?;
                self.announce(Event::Resumed);
            } else {
                // A key that was pressed early, or is held down, must not bank a move.
                controls.take_confirmation();
                self.announce(Event::AwaitingConfirmation);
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
    /// last. The cameras are watched, and a step is reported, once in a period.
    fn stream(&mut self, path: impl Fn(Duration, &mut [f64]) -> bool) -> Result<(), Stop> {
        let start = self.clock.now();
        let (mut ticks, mut periods) = (Schedule::new(start, TICK), Schedule::new(start, self.job.period));
        loop {
            let began = self.wait_until(ticks.due())?;
            let starts_period = began >= periods.due();
            if starts_period || self.image_age().is_err() {
                self.look()?;
            }
            self.image_age()?;
            let finished = path(began - start, &mut self.goal);
            self.controller.send(&self.goal)?;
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

    fn play_episode(&mut self) -> Result<(), Stop> {
        let period = self.job.period.div_f64(self.job.plan.speed);
        let mut schedule = Schedule::new(self.clock.now(), period);
        let mut finished = schedule.due();
        for number in 0..self.job.contract.episode_steps.map_or(u64::MAX, u64::from) {
            let mut began = self.hold_until(schedule.due())?;
            if self.wait_for_person(self.job.plan.step_by_step)? {
                began = self.clock.now();
                schedule = Schedule::new(began, period);
            }
            self.policy_step(number, began)?;
            finished = self.clock.now();
            self.compute.add(finished - began);
            self.steps += 1;
            self.missed_deadlines += schedule.advance(began, finished);
        }
        self.hold_until(finished + period).map(drop)
    }

    fn policy_step(&mut self, number: u64, began: Duration) -> Result<(), Stop> {
        self.look()?;
        let seen = self.clock.now();
        let failed = |cause: String| Stop::new(StopReason::PolicyFailed, cause);
        let senses = (&self.controller, &self.vision.images[..], self.controls);
        self.thinker.think(number, senses, &mut self.goal).map_err(failed)?;
        let thought = self.clock.now();

        let took = thought - began;
        if took > self.job.expiry() {
            return Err(failed(format!("one step took {} ms, so its readings are out of date", took.as_millis())));
        }
        // Judged last, so that slow inference counts against the image too.
        let age = self.image_age()?;
        self.controller.send(&self.goal)?;
        age.into_iter().for_each(|age| self.frame_age.add(age));
        self.report(began, Some(PolicyStep { number, image_time: seen - began, inference_time: thought - seen }));
        Ok(())
    }

    /// [`Self::wait_until`], but a slowed run repeats its setpoint meanwhile, as it would otherwise expire.
    fn hold_until(&mut self, time: Duration) -> Result<Duration, Stop> {
        let left = time.saturating_sub(self.clock.now());
        if self.job.plan.speed < 1.0 && left > TICK {
            self.stream(|elapsed, _| elapsed + TICK >= left)?;
        }
        self.wait_until(time)
    }

    /// Serves the link until `time`, and at least once. Returns the time at which it woke.
    fn wait_until(&mut self, time: Duration) -> Result<Duration, Stop> {
        loop {
            self.controller.poll(time.saturating_sub(self.clock.now()).min(TICK))?;
            let woke = self.clock.now();
            if self.controls.is_emergency() {
                return Err(Stop::new(StopReason::EmergencyStop, "you asked for an emergency stop"));
            }
            if self.controls.is_interrupted() {
                return Err(Stop::new(StopReason::Interrupted, "interrupted"));
            }
            if self.end.is_some_and(|end| woke >= end) {
                return Err(Stop::new(StopReason::Seconds, "the time is up"));
            }
            if woke >= time {
                return Ok(woke);
            }
        }
    }

    fn look(&mut self) -> Result<(), Stop> {
        self.vision.refresh(&self.controller.position, self.clock.now())
    }

    fn image_age(&self) -> Result<Option<Duration>, Stop> {
        self.vision.age(self.clock.now(), self.job.expiry())
    }

    fn announce(&mut self, event: Event) {
        self.callback.event(self.clock.now(), event);
    }

    fn report(&mut self, began: Duration, policy: Option<PolicyStep>) {
        let Self { thinker, controller, .. } = self;
        let decision = policy.map(|PolicyStep { number, image_time, inference_time }| Decision {
            step: number,
            previous_goal: &thinker.previous_goal,
            commands: &thinker.commands,
            state: &thinker.state,
            action: &thinker.action,
            image_time,
            inference_time,
        });
        self.callback.step(&Step {
            began,
            sent: self.clock.now(),
            episode: self.episodes,
            state: controller.state,
            position: &controller.position,
            target: &controller.target,
            clamped: &controller.clamped,
            servos: controller.session().health().map_or(&[], |health| &health.servos),
            goal: &self.goal,
            frames: &self.vision.frames,
            images: if decision.is_some() { &thinker.images } else { &self.vision.images },
            decision,
        });
        controller.clamped.fill(Default::default());
    }
}
