use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use saccade_contract::{Actuator, PoseError, ReferenceView, Robot};
use saccade_sim::{Measurements, Task};
use saccade_support::InputError;

use crate::camera::{Cards, FRAME_RATE, Stream, Webcam};
use crate::fault::Kind;
use crate::rig::{Rig, TICK};
use crate::serial::Pty;
use crate::threads::{Frames, Shared, Threads, sleep_until};
use crate::{Comparison, Operator, Options, comparison, description, operator};

/// A simulated robot that runs in real time until it is stopped or dropped.
pub struct Twin {
    robot: Robot,
    actual: Robot,
    threads: Threads<Rig>,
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
        let rig = Rig::new(task.clone(), &robot, &actual, options)?;
        let mut scene = task.fitted_to(&Measurements::of(&actual))?;
        for fault in &options.faults {
            if let Kind::ObjectColour(colour) = fault.kind {
                scene = scene.with_object_colour(colour)?;
            }
        }
        let (scene, mut twin) = (Arc::new(scene), Self { robot, actual, threads: Threads::new(rig) });
        // First, because an emulated board is already polling its servos.
        twin.threads.spawn("twin-robot", |shared| run_robot(shared, pty))?;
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
        self.threads.shared.rig()
    }

    /// Whether some part has failed. [`Twin::stop`] then says why.
    pub fn has_failed(&self) -> bool {
        self.threads.has_failed()
    }

    /// Stops the twin, and gives the first failure if there was one.
    pub fn stop(mut self) -> Result<()> {
        self.threads.join()
    }

    fn add_camera(&mut self, task: &Arc<Task>, view: usize, options: &Options) -> Result<()> {
        let stream = Stream::bind("image/jpeg").context("cannot open a port on 127.0.0.1 for the camera")?;
        let (name, url) = (&task.contract().cameras[view].name, stream.url()?);
        let described = self.robot.cameras.iter_mut().chain(&mut self.actual.cameras);
        described.filter(|camera| &camera.name == name).for_each(|camera| camera.source.clone_from(&url));
        let camera = self.actual.cameras[view].clone();
        let placed_targets = operator::placed_targets(&self.actual, options.miscalibration.unwrap_or(options.seed));

        let (scene, room, controls) = (task.clone(), options.clone(), stream.controls.clone());
        let jpeg = self.threads.spawn_camera(stream, move |shared, frames| {
            let mut webcam = Webcam::new(&scene, view, &camera, &room)?;
            webcam.controls = controls;
            frames.send((Instant::now(), webcam.reference_view(&scene)?))?;
            run_camera(shared, webcam, &placed_targets, frames)
        })?;
        // Its owner has calibrated it, unless that is still to be done or their own file stands.
        if options.miscalibration.is_none() && options.robot.is_none() {
            self.robot.cameras[view].reference = Some(ReferenceView { angles: start_angles(task, &self.robot), jpeg });
        }
        Ok(())
    }
}

fn start_angles(task: &Task, robot: &Robot) -> Vec<f64> {
    task.contract()
        .start_pose
        .iter()
        .zip(&robot.joints)
        .map(|(start, joint)| start / robot.transmission(&joint.name))
        .collect()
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

/// Keeps simulated time level with the wall clock. After a stall it catches up, tick by tick.
fn run_robot(shared: &Shared<Rig>, mut pty: Pty) -> Result<()> {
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
fn run_camera(shared: &Shared<Rig>, mut webcam: Webcam, targets: &Cards, frames: &Frames) -> Result<()> {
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
            let delay = Duration::from_secs_f64(webcam.actual.delay.unwrap_or_default()) + faults.camera_delay;
            webcam.suffer(faults.camera_move, faults.light);
            frames.send((exposed + delay, webcam.capture(&state, &cards, faults.image)?))?;
        }
        let period = faults.frame_period.unwrap_or(Duration::from_secs(1) / FRAME_RATE);
        due = Instant::now().max(due + period);
        sleep_until(due);
    }
    Ok(())
}
