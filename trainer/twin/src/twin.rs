use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use saccade_contract::{ControllerKind, InputError, Robot, RobotCamera};
use saccade_sim::Task;

use crate::camera::{self, Webcam};
use crate::rig::{Exposure, Rig, TICK, Truth};
use crate::serial::Pty;
use crate::stream::Stream;
use crate::{Fault, Firmware, Options, servo};

/// A simulated robot that runs in real time until it is stopped or dropped.
pub struct Twin {
    robot: Robot,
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
    /// Returns once the serial port is open and every camera has taken a picture.
    pub fn start(task: &Arc<Task>, options: &Options) -> Result<Self> {
        if task.contract().robot.is_none() {
            let remedy = "score it with `saccade-lab eval`; the twin needs a task with a [robot]";
            return Err(InputError::new(task.name(), "exists only in simulation", remedy).into());
        }
        let pty = Pty::open()?;
        let mut robot = task.describe_robot(&pty.path);
        robot.servos.iter_mut().for_each(|servo| servo.voltage = Some(servo::SAFE_VOLTS));
        if options.firmware == Firmware::None {
            robot.link.controller = ControllerKind::None;
        }
        let rig = Mutex::new(Rig::new(task.clone(), &robot, options)?);
        let shared = Arc::new(Shared { rig, stopping: AtomicBool::new(false) });
        let mut twin = Self { robot, shared, threads: Vec::new() };
        // First, because an emulated board is already polling its servos.
        twin.spawn("twin-robot", |shared| run_robot(shared, pty))?;
        for view in 0..task.contract().cameras.len() {
            twin.add_camera(task, view, options)?;
        }
        Ok(twin)
    }

    /// What belongs in this robot's robot file. Like a real one it is not quite true: the cameras are a little off.
    pub fn robot(&self) -> &Robot {
        &self.robot
    }

    /// Sets the loose objects down anew. The robot is not touched.
    pub fn place_objects(&self, seed: u64) {
        self.shared.rig().world.place_objects(seed);
    }

    /// Makes something go wrong, now or at its time.
    pub fn inject(&self, fault: Fault) -> Result<(), InputError> {
        self.shared.rig().inject(fault)
    }

    /// Takes every fault away. What the firmware has latched stays latched.
    pub fn mend(&self) {
        self.shared.rig().mend();
    }

    /// What is really the case now.
    pub fn truth(&self) -> Truth {
        self.shared.rig().truth()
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
        let trained = &task.contract().cameras[view];
        let mut described =
            RobotCamera::new(&trained.name, stream.url()?, trained.pose, camera::intrinsics(trained, options));
        (described.parent, described.delay) = (trained.parent.clone(), Some(options.camera_delay.as_secs_f64()));
        described.fps = (1.0 / options.frame_period.as_secs_f64()).round() as u32;
        self.robot.cameras.push(described);

        let (frames, delayed) = mpsc::channel();
        let (task, options) = (task.clone(), options.clone());
        self.spawn("twin-camera", move |shared| {
            let mut webcam = Webcam::new(&task, view, &options)?;
            // The first picture is slow, and only shows that the camera works.
            let moment = shared.rig().world.moment();
            frames.send((Instant::now(), webcam.photograph(&moment, false)?))?;
            run_camera(shared, webcam, &options, &frames)
        })?;
        if delayed.recv().is_err() {
            return self.join();
        }
        self.spawn("twin-stream", move |_| {
            for (due, jpeg) in delayed {
                sleep_until(due);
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
fn run_camera(
    shared: &Shared,
    mut webcam: Webcam,
    options: &Options,
    frames: &mpsc::Sender<(Instant, Vec<u8>)>,
) -> Result<()> {
    let mut due = Instant::now();
    while shared.is_running() {
        let (exposure, exposed) = (shared.rig().exposure(), Instant::now());
        if let Some(Exposure { moment, is_dark, .. }) = &exposure {
            frames.send((exposed + options.camera_delay, webcam.photograph(moment, *is_dark)?))?;
        }
        let period = exposure.and_then(|exposure| exposure.frame_period).unwrap_or(options.frame_period);
        due = Instant::now().max(due + period);
        sleep_until(due);
    }
    Ok(())
}
