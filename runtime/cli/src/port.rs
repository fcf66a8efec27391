//! Opens what a robot file's `link` names.

use std::fmt::Display;
use std::path::Path;

use anyhow::Context;
use saccade_contract::{ControllerKind, Robot};
use saccade_control::{Clock, Go2Link, Job, RobotLink, SerialLink};
use saccade_link::{Guardian, OpenError, SerialPort};
use saccade_protocol::Provision;
use saccade_support::InputError;

pub(crate) fn open(robot: &Robot, robot_file: &Path) -> Result<SerialPort, InputError> {
    if robot.has_legs() {
        let remedy = "a Go2 needs no calibration or provision; go on with `saccade check` (see docs/go2.md)";
        return Err(InputError::new(robot_file.display(), "is of a Go2, and this command is for servos", remedy));
    }
    open_named(&robot.link.port, robot.link.baud, format_args!("the port in {}", robot_file.display()))
}

/// What a robot file's `link` names, found but not yet spoken to.
#[cfg_attr(not(feature = "dds"), expect(dead_code, reason = "such a build finds no interface"))]
pub(crate) enum Endpoint {
    Serial(SerialPort),
    Interface(String),
}

impl Endpoint {
    pub(crate) fn open(robot: &Robot, robot_file: &Path) -> Result<Self, InputError> {
        if !robot.has_legs() {
            return open(robot, robot_file).map(Self::Serial);
        }
        let remedy = "set link.interface to the Ethernet port that the Go2 is on; `ip address` lists them";
        let interface = robot.link.interface.clone().filter(|name| !name.is_empty());
        let interface =
            interface.ok_or_else(|| InputError::new(robot_file.display(), "names no network interface", remedy))?;
        let subject = format!("{interface} (the interface in {})", robot_file.display());
        #[cfg(feature = "dds")]
        return match saccade_unitree::interface_address(&interface) {
            Ok(_) => Ok(Self::Interface(interface)),
            Err(cause) => Err(InputError::new(subject, cause, remedy)),
        };
        #[cfg(not(feature = "dds"))]
        Err(InputError::new(subject, "this saccade was built without DDS", "build it with its default features"))
    }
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
    Go2(Box<saccade_unitree::Guardian>),
}

impl Connection {
    pub(crate) fn new(endpoint: Endpoint, job: &Job) -> anyhow::Result<Self> {
        let robot = job.robot();
        match endpoint {
            Endpoint::Serial(port) => Self::serial(port, robot),
            Endpoint::Interface(interface) => {
                let config =
                    saccade_unitree::Config { interface, domain: robot.link.domain, limits: Go2Link::limits(job) };
                let guardian = saccade_unitree::Guardian::start(config, crate::guardian::of_go2);
                Ok(Self::Go2(Box::new(guardian.context("the guardian process cannot start")?)))
            }
        }
    }

    fn serial(port: SerialPort, robot: &Robot) -> anyhow::Result<Self> {
        if robot.link.controller == ControllerKind::Board {
            return Ok(Self::Board(port));
        }
        let provision = robot.provision().map_err(anyhow::Error::msg)?;
        let guardian = Guardian::start(port, &provision, crate::guardian::of_servos);
        Ok(Self::Guardian(Box::new(guardian.context("the guardian process cannot start")?)))
    }

    pub(crate) fn link<'a>(
        &'a mut self,
        job: &'a Job,
        clock: &'a dyn Clock,
    ) -> anyhow::Result<Box<dyn RobotLink + 'a>> {
        let transport: &mut dyn saccade_link::Transport = match self {
            Self::Board(port) => port,
            Self::Guardian(guardian) => &mut **guardian,
            Self::Go2(guardian) => return Ok(Box::new(Go2Link::new(job, &mut **guardian, clock))),
        };
        Ok(Box::new(SerialLink::new(job, SerialLink::config(job).map_err(anyhow::Error::msg)?, transport, clock)))
    }

    /// Without a board, this lasts until the robot has relaxed.
    pub(crate) fn close(self, mut say: impl FnMut(String)) {
        let guardian = match self {
            Self::Board(_) => return,
            Self::Guardian(guardian) => guardian,
            Self::Go2(guardian) => {
                let failure = guardian.finish().err();
                return failure
                    .into_iter()
                    .for_each(|error| say(format!("warning: the motors may not be damped: {error}")));
            }
        };
        let waiting = "Waiting up to 8 s while the powered servos hold and then relax. Support the robot.";
        if let Err(error) = guardian.finish(|| say(waiting.to_owned())) {
            say(format!("warning: the servos may still be powered: {error}"));
        }
    }
}
