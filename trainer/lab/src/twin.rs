//! `saccade-lab twin`.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use saccade_contract::Robot;
use saccade_sim::ObservationKind;
use saccade_support::escape::shell_path;
use saccade_support::files;
use saccade_twin::{Fault, Go2Twin, Options, Preset, Twin};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::interrupt::Interrupt;
use crate::output::Report;
use crate::room::RoomArgs;
use crate::task_choice::Meshes;
use crate::task_or_policy::TaskOrPolicy;

/// How soon a signal or a failure is noticed.
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    task: TaskOrPolicy,
    #[command(flatten)]
    hardware: Hardware,
    /// The scene's cameras to serve, such as front,wrist [default: the task's or the policy's]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    cameras: Vec<String>,
    /// Take commands from standard input (see docs/twin.md), answer each with a line of JSON, and stop when it closes
    #[arg(long)]
    commands: bool,
}

/// The flags that `trial` passes on.
#[derive(clap::Args, Default)]
pub(crate) struct Hardware {
    /// What stands between the twin's serial port and its servos
    #[arg(long, value_enum, default_value_t)]
    firmware: Firmware,
    /// What the servos hold in their EEPROM. Both kinds have a 5 V supply
    #[arg(long, value_enum, default_value_t)]
    servos: Servos,
    #[arg(long = "fault", value_name = "FAULT[@SECONDS]", help = fault_help())]
    pub(crate) faults: Vec<Fault>,
    /// Let whoever sends on the servo bus hear its own bytes, as on a plain half-duplex line
    #[arg(long)]
    bus_echo: bool,
    /// Chooses where the loose objects are put, how the room looks, and which packets are lost
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Hide large errors in the cameras, the joints' zeros, the gain and the delays, for calibration to find
    #[arg(long, value_name = "SEED")]
    miscalibrate: Option<u64>,
    /// Use this robot file, with the twin's port and camera addresses, in place of the twin's own
    #[arg(long, value_name = "ROBOT.toml")]
    pub(crate) robot: Option<PathBuf>,
    /// The height of the stairs that a Go2 meets if its task has a course, in metres [default: 0.1]
    #[arg(long, value_name = "METRES", value_parser = step_height)]
    step_height: Option<f64>,
    #[command(flatten)]
    pub(crate) meshes: Meshes,
    #[command(flatten)]
    pub(crate) room: RoomArgs,
}

fn step_height(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|metres| (0.0..=0.3).contains(metres)).ok_or("give metres from 0 to 0.3")
}

fn fault_help() -> String {
    let forms = Fault::forms().collect::<Vec<_>>().join(", ");
    format!("Break something, from the start or that long after arming; may be repeated [faults: {forms}]")
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Firmware {
    /// The firmware's logic, compiled for this machine
    #[default]
    Native,
    /// The real STM32F405 image, emulated
    Qemu,
    /// Nothing: the port is the bare servo bus
    None,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Servos {
    /// As LeRobot leaves them: P 16, and an acceleration of 39 rad/s²
    #[default]
    Stock,
    /// As they come from Feetech: P 32, and 7.7 rad/s²
    Factory,
}

impl Hardware {
    pub(crate) fn flags(&self) -> Vec<OsString> {
        let firmware = self.firmware.to_possible_value().map(|value| format!("--firmware={}", value.get_name()));
        let servos = self.servos.to_possible_value().map(|value| format!("--servos={}", value.get_name()));
        let faults = self.faults.iter().map(|fault| format!("--fault={fault}"));
        let echo = self.bus_echo.then(|| "--bus-echo".to_owned());
        let collisions = self.meshes.collisions.then(|| "--collisions".to_owned());
        let miscalibrate = self.miscalibrate.map(|seed| format!("--miscalibrate={seed}"));
        let step_height = self.step_height.map(|metres| format!("--step-height={metres}"));
        let others =
            [firmware, servos, echo, collisions, Some(format!("--seed={}", self.seed)), miscalibrate, step_height]
                .into_iter()
                .flatten();
        let paths = [("--meshes=", &self.meshes.folder), ("--robot=", &self.robot)].into_iter();
        let paths =
            paths.filter_map(|(flag, path)| Some([flag.as_ref(), path.as_ref()?.as_os_str()].into_iter().collect()));
        others.chain(faults).map(OsString::from).chain(paths).chain(self.room.flags()).collect()
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        (options.seed, options.faults, options.bus_echo) = (self.seed, self.faults.clone(), self.bus_echo);
        (options.miscalibration, options.robot) =
            (self.miscalibrate, self.robot.as_deref().map(Robot::load).transpose()?);
        (options.room, options.step_height) = (self.room.room()?, self.step_height.unwrap_or(options.step_height));
        options.preset = match self.servos {
            Servos::Stock => Preset::Stock,
            Servos::Factory => Preset::Factory,
        };
        options.firmware = match self.firmware {
            Firmware::Native => saccade_twin::Firmware::Native,
            Firmware::None => saccade_twin::Firmware::None,
            Firmware::Qemu => {
                let program = std::env::current_exe()?;
                let target = program.ancestors().nth(2).context("this program's folder has no parent")?;
                let emulator = files::native_folder().join("qemu/qemu-system-arm");
                saccade_twin::Firmware::Qemu { emulator, image: target.join("firmware/saccade-stm32f405.elf") }
            }
        };
        Ok(options)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ready {
    /// None for a Go2, which is on the loopback interface in this DDS domain.
    serial: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    domain: Option<u16>,
    /// The first camera's address. The robot file has them all.
    camera: Option<String>,
    pub(crate) robot_file: PathBuf,
}

impl Display for Ready {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let on_network = || format!("the loopback interface, in DDS domain {},", self.domain.unwrap_or_default());
        writeln!(
            out,
            "A simulated robot is on {} until you press Ctrl-C.",
            self.serial.clone().unwrap_or_else(on_network)
        )?;
        if let Some(camera) = self.camera.as_ref().filter(|_| self.serial.is_some()) {
            writeln!(out, "Watch its camera in a browser: {camera}")?;
        }
        write!(out, "Drive it: saccade run POLICY.onnx --robot {}", shell_path(&self.robot_file))
    }
}

pub(crate) fn run(args: &Args, json: bool) -> Result<()> {
    if let Some((contract, has_stairs)) = args.task.of_go2()? {
        let interrupt = Interrupt::watch()?;
        let twin = Go2Twin::start(&contract, has_stairs, &args.hardware.options()?)?;
        let is_over = || interrupt.happened() || twin.has_failed();
        serve(args, json, twin.robot(), is_over, |command| execute_on_go2(&twin, command))?;
        return twin.stop();
    }
    let mut task = args.hardware.meshes.apply(args.task.load()?)?;
    if !args.cameras.is_empty() {
        let mut observation = task.observation_config().clone();
        (observation.kind, observation.cameras) = (Some(ObservationKind::Pixels), Some(args.cameras.clone()));
        task = task.with_observation(&observation)?;
    }
    task.check_env()?;
    let interrupt = Interrupt::watch()?;
    let twin = Twin::start(&Arc::new(task), &args.hardware.options()?)?;
    let is_over = || interrupt.happened() || twin.has_failed();
    serve(args, json, twin.robot(), is_over, |command| execute(&twin, command))?;
    twin.stop()
}

fn serve(
    args: &Args,
    json: bool,
    robot: &Robot,
    is_over: impl Fn() -> bool,
    execute: impl Fn(&str) -> Result<Value>,
) -> Result<()> {
    // The file is only true while this process lives, so it goes when the process does.
    let folder = tempfile::Builder::new().prefix("saccade-twin-").tempdir()?;
    let robot_file = folder.path().join("robot.toml");
    robot.save(&robot_file)?;
    let camera = robot.cameras.first().map(|camera| camera.source.clone());
    let (serial, domain) =
        if robot.has_legs() { (None, Some(robot.link.domain)) } else { (Some(robot.link.port.clone()), None) };
    Ready { serial, domain, camera, robot_file }.print(json)?;

    let (sender, commands) = mpsc::channel();
    let _kept_open_without_commands = if args.commands {
        let mut forward = move |line| sender.send(line);
        std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(&mut forward));
        None
    } else {
        Some(sender)
    };
    while !is_over() {
        match commands.recv_timeout(POLL) {
            Ok(command) => match execute(command.trim()) {
                Ok(answer) => answer.print(true)?,
                Err(error) => serde_json::json!({ "error": error.to_string() }).print(true)?,
            },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(())
}

fn execute_on_go2(twin: &Go2Twin, command: &str) -> Result<Value> {
    let mut rig = twin.rig();
    match command.split_once(' ').unwrap_or((command, "")) {
        ("truth", "") => {}
        ("begin", "") => rig.begin_episode(),
        ("end", "") => rig.end_episode(),
        ("mark", "") => rig.mark(),
        ("mend", "") => rig.clear_faults(),
        ("place", seed) => rig.place(seed.trim().parse().context("give `place` a whole number")?),
        ("fault", fault) => rig.inject(fault.parse().map_err(anyhow::Error::msg)?)?,
        _ => bail!("`{command}` is not a command; use truth, place, begin, end, mark, fault or mend"),
    }
    Ok(serde_json::to_value(rig.truth())?)
}

fn execute(twin: &Twin, command: &str) -> Result<Value> {
    match command.split_once(' ').unwrap_or((command, "")) {
        ("truth", "") => {}
        ("begin", "") => twin.rig().begin_episode(),
        ("mend", "") => twin.rig().clear_faults(),
        ("power-cycle", "") => twin.rig().power_cycle(),
        ("place", seed) => twin.rig().place_objects(seed.trim().parse().context("give `place` a whole number")?),
        ("fault", fault) => twin.rig().inject(fault.parse().map_err(anyhow::Error::msg)?)?,
        ("person", action) => twin.rig().set_operator(action.parse().map_err(anyhow::Error::msg)?),
        ("reveal", file) => twin.actual_robot().save(file.trim().as_ref())?,
        ("compare", file) => return Ok(serde_json::to_value(twin.compare(&Robot::load(file.trim().as_ref())?))?),
        _ => bail!(
            "`{command}` is not a command; use truth, place, begin, fault, mend, power-cycle, person, reveal or compare"
        ),
    }
    Ok(serde_json::to_value(twin.rig().truth())?)
}
