//! `saccade run`: opens everything, runs the control thread, and closes everything once the robot has stopped.

mod args;
mod events;
mod gamepad;
pub(crate) mod keys;
mod line_writer;
mod outputs;
mod recording;
mod status;
pub(crate) mod summary;

use std::io::IsTerminal;
use std::sync::Arc;

use saccade_camera::Camera;
use saccade_contract::{ControllerKind, PolicyFile, Robot};
use saccade_control::{Clock, Controls, Devices, FrameSource, Job, SystemClock};
use saccade_infer::Policy;
use saccade_record::{BodyMesh, Setup};
use saccade_support::console;
use signal_hook::consts::SIGHUP;
use thread_priority::{RealtimeThreadSchedulePolicy, ThreadPriority, ThreadPriorityValue, ThreadSchedulePolicy};

pub(crate) use self::args::Args;
use self::gamepad::Gamepad;
use self::keys::Keyboard;
use self::outputs::Outputs;
use self::summary::Summary;
use crate::port::{Connection, Endpoint};
use crate::streams::{STOP_SIGNALS, Streams};

pub(crate) const NO_BOARD: &str =
    "warning: this robot has no microcontroller, so its limits and fault checks run on this computer.
  There is no watchdog and no stop button. If the computer freezes or the cable is pulled, the servos keep
  pulling towards their last goal until you cut their power.";
const NO_FIRMWARE: &str =
    "warning: a Go2's firmware is not saccade's, so its limits and fault checks run on this computer.
  If the computer freezes or the cable is pulled, its motors may keep their last target until you cut its power.";
/// A larger policy is left out of a recording.
const MAX_RECORDED_POLICY_BYTES: usize = 32 << 20;
/// Below the kernel's interrupt threads, which are at 50.
const CONTROL_PRIORITY: u8 = 20;

/// Returns the exit status.
pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<u8> {
    let clock = SystemClock::start();
    // The cheapest checks come first, and the policy is loaded before any thread starts.
    let file = PolicyFile::load(&args.policy)?;
    let robot = Robot::load(&args.robot)?;
    let subject = format!("{} with {}", args.policy.display(), args.robot.display());
    let job = Job::new(file.contract().clone(), robot.clone(), args.options(), subject)?;
    let controls = Arc::new(Controls::new(file.contract()));
    args.set_commands(&controls)?;
    let mut policy = Policy::new(&file)?;
    let mut setup = Setup::new(file.contract().clone(), robot.clone());
    setup.meshes = args.meshes.as_deref().map_or(Ok(Vec::new()), |folder| BodyMesh::read_all(&robot, folder))?;
    setup.policy = (file.bytes().len() <= MAX_RECORDED_POLICY_BYTES).then(|| file.bytes().into());
    let gamepad = args.gamepad.as_deref().map(Gamepad::open).transpose()?;
    let port = Endpoint::open(&robot, &args.robot)?;
    let mut outputs = Outputs::open(args, &setup, clock)?;
    // This thread receives frames, and a device's own thread inherits from it. The outputs' threads have been started.
    set_real_time_priority(CONTROL_PRIORITY - 1);
    let streams = Streams::start(clock)?;
    let cameras = streams.open(job.cameras()).into_iter().collect::<Result<Vec<_>, _>>()?;

    match robot.link.controller {
        ControllerKind::Board => {}
        ControllerKind::None => outputs.say(NO_BOARD),
        ControllerKind::Unitree => outputs.say(NO_FIRMWARE),
    }
    gamepad.map(|gamepad| gamepad.listen(controls.clone())).transpose()?;
    let keyboard = Keyboard::listen(&controls, args.keys || args.step)?;
    if keyboard.is_terminal() {
        outputs.say(keys::help(&controls) + keys::OUTCOMES);
    }
    if keyboard.is_terminal() && std::io::stderr().is_terminal() {
        outputs.status.show(controls.clone());
    }
    let work = || -> anyhow::Result<_> {
        let (mut connection, real_time) = connect_real_time(port, &job)?;
        let cameras: Vec<_> = cameras.iter().map(|camera| camera as &dyn FrameSource).collect();
        let report = {
            let link = &mut *connection.link(&job, &clock)?;
            let devices = Devices { clock: &clock, link, callback: &mut outputs, controls: &controls };
            saccade_control::run(&job, devices, &cameras, &mut policy)
        };
        // The warning that the arm is about to relax must not wait for anything.
        outputs.status.hide();
        summary::stop_messages(&report, robot.link.controller).into_iter().for_each(|message| outputs.say(message));
        connection.close(|message| outputs.say(message));
        Ok((report, real_time))
    };
    let (report, real_time) = streams.serve(&stop_signals(&robot), || controls.interrupt(), work)??;
    drop(keyboard);

    let mut summary = Summary::new(report, cameras.iter().map(Camera::broken_frames).sum(), real_time);
    outputs.close(args, clock.now(), &mut summary);
    console::answer(json, &summary, summary.table())?;
    Ok(summary.status())
}

/// The signals that end a run with the robot holding.
pub(crate) fn stop_signals(robot: &Robot) -> Vec<i32> {
    // With no board the port is busy until the robot has relaxed, so this program outlasts its terminal.
    let has_board = robot.link.controller == ControllerKind::Board;
    STOP_SIGNALS.into_iter().filter(|&signal| signal != SIGHUP || !has_board).collect()
}

/// Makes the calling thread the control thread. Also says whether it got real-time priority.
pub(crate) fn connect_real_time(endpoint: Endpoint, job: &Job) -> anyhow::Result<(Connection, bool)> {
    // A guardian inherits this priority, so a policy that hangs cannot starve it.
    set_real_time_priority(CONTROL_PRIORITY + 1);
    Ok((Connection::new(endpoint, job)?, set_real_time_priority(CONTROL_PRIORITY)))
}

/// For the calling thread. False if the system does not allow it.
fn set_real_time_priority(priority: u8) -> bool {
    let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
    ThreadPriorityValue::try_from(priority).is_ok_and(|priority| {
        let thread = thread_priority::thread_native_id();
        thread_priority::set_thread_priority_and_policy(thread, ThreadPriority::Crossplatform(priority), policy).is_ok()
    })
}
