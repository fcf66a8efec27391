//! `saccade calibrate`. Each command updates the robot file atomically, with a backup, and only on success.

pub(crate) mod acceleration;
pub(crate) mod arm;
mod board;
mod camera;
mod directions;
mod dynamics;
pub(crate) mod eeprom;
mod exchange;
mod grabber;
pub(crate) mod joints;
mod monitor;
mod pose;
mod report;
pub(crate) mod save;
mod sweep;
mod trajectory;

use std::path::Path;

use saccade_contract::Robot;
use saccade_support::{InputError, console, document};

pub(crate) use self::report::Report;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Read a LeRobot, ROS, OpenCV or Kalibr calibration.
    #[command(after_help = "Example: saccade calibrate import my_follower.json --robot robot.toml")]
    Import(exchange::Import),
    /// Write a robot file's calibration for ROS or LeRobot.
    #[command(after_help = "Example: saccade calibrate export --robot robot.toml --to ros -o wrist.yaml")]
    Export(exchange::Export),
    /// Write the board and the marker as a PDF to print.
    #[command(after_help = "Example: saccade calibrate board -o board.pdf")]
    Board(board::Args),
    /// Measure a lens, from a live camera or from photos of a board.
    #[command(after_help = "Example: saccade calibrate camera --images photos --board 9x6 --square-mm 25")]
    Camera(camera::Args),
    /// Find the joints' zeros while you turn them by hand, or set a servo's id.
    #[command(after_help = "Example: saccade calibrate joints --robot robot.toml")]
    Joints(joints::Args),
    /// Find which way each servo counts, while you turn its joint by hand.
    #[command(after_help = "Example: saccade calibrate directions --robot robot.toml")]
    Directions(directions::Args),
    /// Measure where the cameras are, and refine the zeros. The robot moves.
    #[command(after_help = "Example: saccade calibrate pose --robot robot.toml --record pose.rrd")]
    Pose(pose::Args),
    /// Measure the servos' gain, damping and backlash, and the delays. The robot moves.
    #[command(after_help = "Example: saccade calibrate dynamics --robot robot.toml")]
    Dynamics(trajectory::MotionArgs),
}

pub(crate) fn run(command: &Command, json: bool) -> anyhow::Result<()> {
    let Report { object, lines } = execute(command)?;
    console::answer(json, object, lines)
}

pub(crate) fn execute(command: &Command) -> anyhow::Result<Report> {
    match command {
        Command::Import(args) => exchange::import(args),
        Command::Export(args) => exchange::export(args),
        Command::Board(args) => board::run(args),
        Command::Camera(args) => camera::run(args),
        Command::Joints(args) => joints::run(args),
        Command::Directions(args) => directions::run(args),
        Command::Pose(args) => pose::run(args),
        Command::Dynamics(args) => dynamics::run(args),
    }
}

/// Parses `640x480`.
fn pair(text: &str) -> Result<[u32; 2], &'static str> {
    let (first, second) = text.split_once(['x', 'X', '×']).unwrap_or_default();
    match [first, second].map(|number| number.trim().parse()) {
        [Ok(first @ 2..=8192), Ok(second @ 2..=8192)] => Ok([first, second]),
        _ => Err("give two whole numbers from 2 to 8192, such as 9x6 or 640x480"),
    }
}

/// The index of the named camera, or of the only one.
fn camera_in(robot: &Robot, name: Option<&str>, path: &Path) -> Result<usize, InputError> {
    let names: Vec<&str> = robot.cameras.iter().map(|camera| camera.name.as_str()).collect();
    let (cause, remedy) = match (name, names.iter().position(|known| Some(*known) == name)) {
        (_, Some(index)) => return Ok(index),
        _ if names.is_empty() => ("has no cameras".to_owned(), "add one (see docs/robot.md)".to_owned()),
        (None, _) if names.len() == 1 => return Ok(0),
        (None, _) => (format!("has the cameras {}", names.join(", ")), "choose one with --camera".to_owned()),
        (Some(name), _) => (format!("has no camera `{name}`"), document::suggest(name, names)),
    };
    Err(InputError::new(path.display(), cause, remedy))
}
