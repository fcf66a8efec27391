//! Reads an unpowered arm's bus servos, on a bare bus or through a board.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use saccade_calibrate::JointZero;
use saccade_contract::{ControllerKind, Robot};
use saccade_link::{BusError, Homing, SerialPort};
use saccade_protocol::{Actuator, FeetechServo, Provision, State};
use saccade_support::{InputError, console};

use super::acceleration;
use super::eeprom::{self, Bus, id_of};
use crate::board::Board;
use crate::{Refused, port};

/// How long a newly provisioned board may take to discover its servos.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than the firmware holds position before it disables torque.
pub(crate) const RELAX_TIMEOUT: Duration = Duration::from_secs(12);

pub(crate) struct Arm {
    pub(crate) port: String,
    /// As the robot file has them, in the order of its joints.
    pub(crate) servos: Vec<JointZero>,
    connection: Connection,
}

enum Connection {
    Bus(Bus),
    Board(Box<(Board, Provision)>),
}

/// A servo's settings and supply voltage.
pub(crate) struct ServoStatus {
    pub(crate) homing_offset: i16,
    pub(crate) p_gain: u8,
    pub(crate) volts: f64,
    /// Its minimum and maximum voltage.
    pub(crate) rating: [f64; 2],
    /// In radians per second squared.
    pub(crate) max_acceleration: f64,
}

impl Arm {
    /// On the robot file's own port.
    pub(crate) fn open(robot: &Robot, path: &Path) -> anyhow::Result<Self> {
        let connection = if robot.link.controller == ControllerKind::Board {
            let (_, provision, port) = port::open_board(path, "give --bus")?;
            Connection::Board(Box::new((Board::new(robot, &provision, port)?, provision)))
        } else {
            Connection::Bus(eeprom::bus_on(port::open(robot, path)?))
        };
        Ok(Self { port: robot.link.port.clone(), servos: bus_servos(robot, path)?, connection })
    }

    /// On a bus adapter that is wired in a board's place.
    pub(crate) fn on_adapter(robot: &Robot, path: &Path, name: &str, port: SerialPort) -> anyhow::Result<Self> {
        let connection = Connection::Bus(eeprom::bus_on(port));
        Ok(Self { port: name.to_owned(), servos: bus_servos(robot, path)?, connection })
    }

    /// None behind a board, which never writes to EEPROM.
    pub(crate) fn bus(&mut self) -> Option<&mut Bus> {
        if let Connection::Bus(bus) = &mut self.connection { Some(bus) } else { None }
    }

    /// Disables torque, after asking if any is on. A board does that by itself, so this waits for it.
    pub(crate) fn relax(&mut self, is_confirmed: bool) -> anyhow::Result<()> {
        let ids: Vec<u8> = self.servos.iter().map(id_of).collect();
        let relaxed = match &mut self.connection {
            Connection::Bus(bus) => eeprom::relax(bus, &ids, is_confirmed),
            Connection::Board(board) => wait_until_relaxed(&mut board.0),
        };
        relaxed.map_err(|error| refusal(&self.port, error))
    }

    pub(crate) fn ticks(&mut self) -> anyhow::Result<Vec<i16>> {
        let ticks = match &mut self.connection {
            Connection::Bus(bus) => self.servos.iter().map(|servo| Ok(bus.position(id_of(servo))?)).collect(),
            // A board reports angles, from which its provision gives back the ticks.
            Connection::Board(board) => poll_board(board, |board, index, servo| {
                Some(servo.tick(board.session.telemetry()?.value.joints.get(index)?.position))
            }),
        };
        ticks.map_err(|error| refusal(&self.port, error))
    }

    pub(crate) fn read_statuses(&mut self) -> anyhow::Result<Vec<ServoStatus>> {
        let statuses = match &mut self.connection {
            Connection::Bus(bus) => self.servos.iter().map(|servo| Ok(read_status(bus, id_of(servo))?)).collect(),
            Connection::Board(board) => poll_board(board, |board, index, _| {
                let (info, health) =
                    ((*board.session.servos()?.get(index)?)?, board.session.health()?.servos.get(index)?);
                let [volts, low, high] =
                    [health.voltage?, info.min_voltage, info.max_voltage].map(|it| f64::from(it) / 1e3);
                let settings = (*board.session.servo_settings()?.get(index)?)?;
                let limit = Some(settings.max_acceleration).filter(|&limit| limit > 0);
                let max_acceleration = limit.map_or(f64::INFINITY, |limit| f64::from(limit) / 1e6);
                let (homing_offset, p_gain) = (settings.homing_offset, settings.p_gain);
                Some(ServoStatus { homing_offset, p_gain, volts, rating: [low, high], max_acceleration })
            }),
        };
        statuses.map_err(|error| refusal(&self.port, error))
    }
}

/// Each bus servo's status, by joint name. The port is closed again afterwards.
pub(crate) fn servo_statuses(robot: &Robot, path: &Path) -> anyhow::Result<BTreeMap<String, ServoStatus>> {
    let names: Vec<_> = JointZero::all_of(robot).into_iter().map(|servo| servo.name).collect();
    let statuses = if names.is_empty() { Vec::new() } else { Arm::open(robot, path)?.read_statuses()? };
    Ok(names.into_iter().zip(statuses).collect())
}

/// Turns a bus or board error into a [`Refused`] that names the port.
pub(crate) fn refusal(port: &str, error: anyhow::Error) -> anyhow::Error {
    if error.is::<InputError>() || error.is::<Refused>() { error } else { Refused(format!("{port}: {error:#}")).into() }
}

fn bus_servos(robot: &Robot, path: &Path) -> Result<Vec<JointZero>, InputError> {
    Some(JointZero::all_of(robot)).filter(|servos| !servos.is_empty()).ok_or_else(|| {
        let remedy = "a PWM servo reports nothing, so set its zero_pulse_us by eye, and run `saccade calibrate pose`";
        InputError::new(path.display(), "has no bus servos", remedy)
    })
}

fn read_status(bus: &mut Bus, id: u8) -> Result<ServoStatus, BusError> {
    let (homing, p_gain, [volts, low, high]) = (Homing::of(&bus.eeprom(id)?), bus.p_gain(id)?, bus.supply(id)?);
    let max_acceleration = acceleration::read(bus, id)?.map_or(f64::INFINITY, acceleration::limit_of);
    let homing_offset = homing.map_or(0, |homing| homing.offset);
    Ok(ServoStatus { homing_offset, p_gain, volts, rating: [low, high], max_acceleration })
}

fn wait_until_relaxed(board: &mut Board) -> anyhow::Result<()> {
    let (until, mut has_warned) = (board.now() + RELAX_TIMEOUT, false);
    loop {
        board.poll()?;
        match board.session.status() {
            Some(status) if !status.powered && status.state != State::Active => return Ok(()),
            _ if board.now() > until => {
                bail!("the servos are powered; support the arm, and wait until they have relaxed")
            }
            Some(_) if !std::mem::replace(&mut has_warned, true) => {
                console::note("The servos are powered, and will relax in a few seconds. Support the arm.");
            }
            _ => {}
        }
    }
}

/// Polls until `read` has an answer for each bus servo.
fn poll_board<T>(
    (board, provision): &mut (Board, Provision),
    read: impl Fn(&Board, usize, FeetechServo) -> Option<T>,
) -> anyhow::Result<Vec<T>> {
    let mut until = None;
    loop {
        board.poll()?;
        if board.session.servo_settings().is_some_and(<[_]>::is_empty) {
            bail!("the board does not report its servos' settings; flash the image that was built with this saccade");
        }
        let answers = provision.joints.iter().enumerate().filter_map(|(index, joint)| {
            let Actuator::Feetech(servo) = joint.actuator else { return None };
            let health = board.session.health().and_then(|health| health.servos.get(index));
            let answer = health.filter(|health| health.answering).and_then(|_| read(board, index, servo));
            Some(answer.ok_or(BusError::Silent(servo.id)))
        });
        match answers.collect() {
            Ok(answers) => return Ok(answers),
            Err(error) if board.now() > *until.get_or_insert(board.now() + DISCOVERY_TIMEOUT) => bail!(error),
            Err(_) => board.session.request_servos(),
        }
    }
}
