//! Follows the joints while a person turns them.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::bail;
use saccade_calibrate::{JointZero, Travel};
use saccade_contract::{InputError, Robot, escape};
use saccade_control::{Clock, SystemClock};
use saccade_protocol::{Actuator, State};

use super::eeprom::{Bus, id_of};
use crate::board::Board;
use crate::{Refused, console, port};

const REDRAW: Duration = Duration::from_millis(200);

/// For these servos, until Enter is pressed or the time is up.
pub(super) struct HandSweep<'a> {
    pub(super) servos: &'a [JointZero],
    pub(super) seconds: Option<u32>,
}

impl HandSweep<'_> {
    pub(super) fn on_bus(&self, bus: &mut Bus) -> anyhow::Result<Vec<Travel>> {
        self.follow(|| Ok(self.servos.iter().map(|servo| bus.position(id_of(servo))).collect::<Result<_, _>>()?))
    }

    /// A board reports angles, from which its provision gives back the ticks.
    pub(super) fn through_board(&self, robot: &Robot, path: &Path) -> anyhow::Result<Vec<Travel>> {
        let (_, provision, port) = port::open_board(path, "give --bus")?;
        let mut board = Board::new(robot, &provision, port)?;
        let mut read = || -> anyhow::Result<_> {
            board.poll()?;
            let Some((telemetry, health)) = board.session.telemetry().zip(board.session.health()) else {
                bail!("the board is silent")
            };
            if telemetry.value.status.powered || telemetry.value.status.state == State::Active {
                bail!("the servos are powered; support the arm, and wait until they have relaxed");
            }
            let joints = provision.joints.iter().zip(&telemetry.value.joints).zip(&health.servos);
            let ticks = joints.filter_map(|((provision, joint), health)| match provision.actuator {
                Actuator::Feetech(servo) if health.answering => Some(Ok(servo.tick(joint.position))),
                Actuator::Feetech(servo) => Some(Err(saccade_link::BusError::Silent(servo.id).into())),
                _ => None,
            });
            ticks.collect()
        };
        self.follow(|| read().map_err(|error| Refused(format!("{}: {error}", robot.link.port)).into()))
    }

    fn follow(&self, mut read: impl FnMut() -> anyhow::Result<Vec<i16>>) -> anyhow::Result<Vec<Travel>> {
        read()?;
        let (enter, entered) = mpsc::channel();
        let until = self.seconds.map_or("then press Enter".to_owned(), |seconds| format!("within {seconds} s"));
        console::note(format_args!("The torque is off. Turn every joint gently from one stop to the other, {until}."));
        if self.seconds.is_none() {
            std::thread::spawn(move || enter.send(console::read_line().is_some()));
        }
        let (clock, mut drawn, mut travels) =
            (SystemClock::start(), Duration::ZERO, vec![Travel::default(); self.servos.len()]);
        while self.seconds.is_none_or(|seconds| clock.now().as_secs() < u64::from(seconds)) {
            travels.iter_mut().zip(read()?).for_each(|(travel, tick)| travel.add(tick.into()));
            if io::stderr().is_terminal() && clock.now() > drawn + REDRAW {
                drawn = clock.now();
                let each = self.servos.iter().zip(&travels);
                let each = each.map(|(servo, travel)| format!("{:.9} {:.0}°", servo.name, travel.width().to_degrees()));
                let _ = write!(io::stderr(), "\r\x1b[K{}", escape::line(each.collect::<Vec<_>>().join(" ")));
            }
            match entered.try_recv() {
                Ok(true) => break,
                Ok(false) => bail!(InputError::new("the sweep", "has no keyboard to end it", "give it --seconds")),
                Err(_) => {}
            }
        }
        if !drawn.is_zero() {
            console::note("");
        }
        Ok(travels)
    }
}
