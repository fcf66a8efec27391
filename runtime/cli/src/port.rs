//! Opens what a robot file's `link` names.

use std::fmt::Display;
use std::path::Path;

use anyhow::Context;
use saccade_contract::{ControllerKind, Robot};
use saccade_control::{Clock, Job, SerialLink};
use saccade_link::{Guardian, OpenError, SerialPort, Transport};
use saccade_protocol::Provision;
use saccade_support::InputError;

pub(crate) fn open(robot: &Robot, robot_file: &Path) -> Result<SerialPort, InputError> {
    open_named(&robot.link.port, robot.link.baud, format_args!("the port in {}", robot_file.display()))
}

/// A bus adapter that `flag` names in place of the robot file's port.
pub(crate) fn open_adapter(port: &str, flag: &str, robot: &Robot) -> Result<SerialPort, InputError> {
    let baud = robot.provision().map_or(robot.link.bus_baud, |provision| provision.bus_baud);
    open_named(port, baud, format_args!("given with {flag}"))
}

fn open_named(port: &str, baud: u32, origin: impl Display) -> Result<SerialPort, InputError> {
    SerialPort::open(port, baud).map_err(|OpenError { failure, .. }| {
        let cause = format!("cannot be opened as a serial port: {failure}");
        InputError::new(format!("{port} ({origin})"), cause, failure.remedy())
    })
}

/// For commands that need a board. `otherwise` says what to do without one.
pub(crate) fn open_board(robot_file: &Path, otherwise: &str) -> Result<(Robot, Provision, SerialPort), InputError> {
    let robot = Robot::load(robot_file)?;
    if robot.link.controller != ControllerKind::Board {
        return Err(InputError::new(robot_file.display(), "says that the robot has no board", otherwise));
    }
    let provision = (robot.provision())
        .map_err(|cause| InputError::new(robot_file.display(), cause, "correct `servos` (see docs/robot.md)"))?;
    let port = open(&robot, robot_file)?;
    Ok((robot, provision, port))
}

/// An open connection to the supervisor, wherever it runs.
pub(crate) enum Connection {
    Board(SerialPort),
    Guardian(Box<Guardian>),
}

impl Connection {
    pub(crate) fn new(port: SerialPort, robot: &Robot) -> anyhow::Result<Self> {
        if robot.link.controller == ControllerKind::Board {
            return Ok(Self::Board(port));
        }
        let provision = robot.provision().map_err(anyhow::Error::msg)?;
        let guardian = Guardian::start(port, &provision, crate::guardian::program);
        Ok(Self::Guardian(Box::new(guardian.context("the guardian process cannot start")?)))
    }

    pub(crate) fn link<'a>(&'a mut self, job: &'a Job, clock: &'a dyn Clock) -> anyhow::Result<SerialLink<'a>> {
        let transport: &mut dyn Transport = match self {
            Self::Board(port) => port,
            Self::Guardian(guardian) => &mut **guardian,
        };
        Ok(SerialLink::new(job, SerialLink::config(job).map_err(anyhow::Error::msg)?, transport, clock))
    }

    /// Without a board, this lasts until the robot has relaxed.
    pub(crate) fn close(self, mut say: impl FnMut(String)) {
        let Self::Guardian(guardian) = self else { return };
        let waiting = "Waiting up to 8 s while the powered servos hold and then relax. Support the robot.";
        if let Err(error) = guardian.finish(|| say(waiting.to_owned())) {
            say(format!("warning: the servos may still be powered: {error}"));
        }
    }
}
