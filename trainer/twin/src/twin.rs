use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use saccade_contract::{Actuator, PoseError, Robot};
use saccade_sim::{Measurements, Task};
use saccade_support::InputError;

use crate::camera::{Cards, FRAME_RATE, Stream, Webcam};
use crate::rig::{Rig, TICK};
use crate::serial::Pty;
use crate::{Comparison, Operator, Options, comparison, description, operator};

/// A simulated robot that runs in real time until it is stopped or dropped.
pub struct Twin {
    robot: Robot,
    actual: Robot,
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<Result<()>>>,
}

struct Shared {
    rig: Mutex<Rig>,
    stopping: AtomicBool,
}

impl Shared {
    fn rig(&self) -> MutexGuard<'_, Rig> {
        self.rig.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_running(&self) -> bool {
        !self.stopping.load(Ordering::Relaxed)
    }
}

impl Twin {
    /// Returns once the serial port is open and every camera has taken an image.
    pub fn start(task: &Arc<Task>, options: &Options) -> Result<Self> {
        if task.contract().robot.is_none() {
            let remedy = "score it with `saccade-lab eval`; the twin needs a task with a [robot]";
            return Err(InputError::new(task.name(), "exists only in simulation", remedy).into());
        }
        let pty = Pty::open().context("cannot make a pseudo-terminal")?;
        let (task, options) = &starting_point(task, options)?;
        let nominal = description::nominal(task, &pty.path, options);
        let (robot, actual) = (description::believed(&nominal, options)?, description::actual(&nominal, options));
        let rig = Mutex::new(Rig::new(task.clone(), &robot, &actual, options)?);
        let scene = Arc::new(task.fitted_to(&Measurements::of(&actual))?);
        let shared = Arc::new(Shared { rig, stopping: AtomicBool::new(false) });
        let mut twin = Self { robot, actual, shared, threads: Vec::new() };
        // First, because an emulated board is already polling its servos.
        twin.spawn("twin-robot", |shared| run_robot(shared, pty))?;
        for view in 0..task.contract().cameras.len() {
            twin.add_camera(&scene, view, options)?;
        }
        Ok(twin)
    }

    /// What belongs in this robot's robot file. Like a real one it is not quite true: the cameras are a little off.
    pub fn robot(&self) -> &Robot {
        &self.robot
    }

    /// The robot file that a perfect calibration would give.
    pub fn actual_robot(&self) -> Robot {
        let mut robot = self.actual.clone();
        robot.cameras.iter_mut().for_each(|camera| camera.pose_error = Some(PoseError { position: 0.0, angle: 0.0 }));
        for (servo, now) in robot.servos.iter_mut().zip(&self.rig().bus.servos) {
            if let Actuator::Feetech { zero_tick, .. } = &mut servo.actuator {
                *zero_tick = now.zero_tick();
            }
            servo.sweep.iter_mut().for_each(|sweep| sweep.homing_offset = now.homing_offset() as i16);
        }
        robot
    }

    /// How far `robot` is from that.
    pub fn compare(&self, robot: &Robot) -> Comparison {
        comparison::compare(robot, &self.actual_robot())
    }

    /// Pauses the twin while the guard lives, to inspect or disturb it.
    pub fn rig(&self) -> MutexGuard<'_, Rig> {
        self.shared.rig()
    }

    /// Whether some part has failed. [`Twin::stop`] then says why.
    pub fn has_failed(&self) -> bool {
        self.threads.iter().any(JoinHandle::is_finished)
    }

    /// Stops the twin, and gives the first failure if there was one.
    pub fn stop(mut self) -> Result<()> {
        self.join()
    }

    fn join(&mut self) -> Result<()> {
        self.shared.stopping.store(true, Ordering::Relaxed);
        let results: Vec<_> = self.threads.drain(..).map(JoinHandle::join).collect();
        results.into_iter().try_for_each(|result| result.unwrap_or_else(|_| Err(anyhow!("part of the twin panicked"))))
    }

    fn add_camera(&mut self, task: &Arc<Task>, view: usize, options: &Options) -> Result<()> {
        let mut stream = Stream::bind().context("cannot open a port on 127.0.0.1 for the camera")?;
        let (name, url) = (&task.contract().cameras[view].name, stream.url()?);
        let described = self.robot.cameras.iter_mut().chain(&mut self.actual.cameras);
        described.filter(|camera| &camera.name == name).for_each(|camera| camera.source.clone_from(&url));
        let camera = self.actual.cameras[view].clone();
        let placed_targets = operator::placed_targets(&self.actual, options.miscalibration.unwrap_or(options.seed));

        let (frames, delayed) = mpsc::channel();
        let (task, options, controls) = (task.clone(), options.clone(), stream.controls.clone());
        self.spawn("twin-camera", move |shared| {
            let mut webcam = Webcam::new(&task, view, &camera, &options)?;
            webcam.controls = controls;
            // The first image is slow, and only shows that the camera works.
            let state = shared.rig().world.scene_state();
            frames.send((Instant::now(), webcam.capture(&state, &[], None)?))?;
            run_camera(shared, webcam, &placed_targets, &frames)
        })?;
        if delayed.recv().is_err() {
            return self.join();
        }
        self.spawn("twin-stream", move |_| {
            for (due, jpeg) in delayed {
                stream.serve_until(due);
                stream.publish(&jpeg);
            }
            Ok(())
        })
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<()> {
        let shared = self.shared.clone();
        self.threads.push(thread::Builder::new().name(name.to_owned()).spawn(move || work(&shared))?);
        Ok(())
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

/// A miscalibration is counted from the scene as it was written. Otherwise the twin is the robot that the task was
/// fitted to, if any, and so is no quicker than the least delays that training had.
fn starting_point(task: &Arc<Task>, options: &Options) -> Result<(Arc<Task>, Options), InputError> {
    let mut options = options.clone();
    if options.miscalibration.is_some() {
        return Ok((Arc::new(task.unfitted()?), options));
    }
    let least = |[low, _]: [f64; 2]| Duration::from_secs_f64(low);
    options.camera_delay = options.camera_delay.max(least(task.contract().camera_delay));
    options.command_delay = options.command_delay.max(least(task.contract().command_delay));
    Ok((task.clone(), options))
}

fn sleep_until(due: Instant) {
    thread::sleep(due.saturating_duration_since(Instant::now()));
}

/// Keeps simulated time level with the wall clock. After a stall it catches up, tick by tick.
fn run_robot(shared: &Shared, mut pty: Pty) -> Result<()> {
    let (mut from_host, mut to_host) = ([0; 1024], Vec::new());
    let mut due = Instant::now();
    while shared.is_running() {
        to_host.clear();
        shared.rig().tick(pty.receive(&mut from_host), &mut to_host)?;
        pty.send(&to_host);
        due += TICK;
        sleep_until(due);
    }
    Ok(())
}

/// Sends each frame with the time at which it should leave. A machine that cannot keep up gives fewer frames.
fn run_camera(shared: &Shared, mut webcam: Webcam, targets: &Cards, frames: &Sender<(Instant, Vec<u8>)>) -> Result<()> {
    let mut due = Instant::now();
    while shared.is_running() {
        let rig = shared.rig();
        let (state, faults, exposed) = (rig.world.scene_state(), rig.active, Instant::now());
        let cards = match rig.hand.operator {
            Operator::Wave => operator::waved_board(&webcam.actual.intrinsics, rig.hand.elapsed),
            Operator::Cards => targets.to_vec(),
            _ => Vec::new(),
        };
        drop(rig);
        if !faults.frozen_camera {
            let delay = Duration::from_secs_f64(webcam.actual.delay.unwrap_or_default());
            frames.send((exposed + delay, webcam.capture(&state, &cards, faults.image)?))?;
        }
        let period = faults.frame_period.unwrap_or(Duration::from_secs(1) / FRAME_RATE);
        due = Instant::now().max(due + period);
        sleep_until(due);
    }
    Ok(())
}
