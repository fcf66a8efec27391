//! Single requests to Feetech servos on a bare bus, for setting them up. Runs go through a supervisor instead.

use std::io;
use std::time::Duration;

use saccade_firmware::feetech::{MAX_PACKET_BYTES, Parser, Request, register};
use saccade_protocol::MAX_SERVO_ID;
use thiserror::Error;

use crate::Transport;

/// USB adapters hold bytes back for up to 16 ms.
const REPLY_TIMEOUT: Duration = Duration::from_millis(25);
const ATTEMPTS: usize = 5;
const EEPROM_BYTES: u8 = register::TORQUE_ENABLE;
const OFFSET_SIGN_BIT: u8 = 11;
const TICKS_PER_DEGREE: u16 = 11;

/// Why a servo could not be read or changed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum BusError {
    /// The port failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// No whole reply came.
    #[error("servo {0} does not answer; check its cable and power, and that no other servo has the same id")]
    Silent(u8),
    /// What was read back is not what was written.
    #[error("servo {id} did not keep what was written to its register {address}")]
    NotKept {
        /// The servo's.
        id: u8,
        /// The register's.
        address: u8,
    },
}

/// The EEPROM settings that decide which ticks a servo reports and goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Homing {
    /// Taken from the encoder's reading.
    pub offset: i16,
    /// The lowest and highest goal.
    pub limits: [u16; 2],
    /// Option bits.
    phase: u8,
}

impl Homing {
    /// From what [`ServoBus::eeprom`] gave. None if that is cut short.
    pub fn of(eeprom: &[u8]) -> Option<Self> {
        let word = |address: u8| Some(u16::from_le_bytes(*eeprom.get(address.into()..)?.first_chunk()?));
        let offset = register::from_sign_magnitude(word(register::HOMING_OFFSET)?, OFFSET_SIGN_BIT);
        let limits = [word(register::MIN_POSITION)?, word(register::MAX_POSITION)?];
        Some(Self { offset, limits, phase: *eeprom.get(usize::from(register::PHASE))? })
    }

    /// With these instead, and with readings that stay within one turn.
    pub fn changed(self, offset: i16, limits: [u16; 2]) -> Self {
        Self { offset, limits, phase: self.phase & !register::PHASE_MULTI_TURN }
    }

    /// Whether its readings stay within one turn, and it goes to within a degree of both these ticks.
    pub fn reaches(&self, [low, high]: [u16; 2]) -> bool {
        let is_single_turn = self.phase & register::PHASE_MULTI_TURN == 0;
        is_single_turn
            && self.limits[0] <= low + TICKS_PER_DEGREE
            && high <= self.limits[1].saturating_add(TICKS_PER_DEGREE)
    }
}

/// A bus with no supervisor on it. Nothing here switches a servo on or gives it a goal.
pub struct ServoBus<T, Clock> {
    transport: T,
    now: Clock,
}

impl<T: Transport, Clock: FnMut() -> Duration> ServoBus<T, Clock> {
    /// `now` reads the caller's clock.
    pub fn new(transport: T, now: Clock) -> Self {
        Self { transport, now }
    }

    /// The ids that answer. It takes some seconds.
    pub fn scan(&mut self) -> Result<Vec<u8>, BusError> {
        let answers = |id| self.ask(id, Request::Read { address: register::ID, count: 1 }, 1).map(|it| it.map(|_| id));
        Ok((0..=MAX_SERVO_ID).map(answers).filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// All of a servo's EEPROM.
    pub fn eeprom(&mut self, id: u8) -> Result<Vec<u8>, BusError> {
        self.read(id, 0, EEPROM_BYTES)
    }

    /// The tick that it reports.
    pub fn position(&mut self, id: u8) -> Result<i16, BusError> {
        let bytes = self.read(id, register::POSITION, 2)?;
        Ok(register::from_sign_magnitude(u16::from_le_bytes([bytes[0], bytes[1]]), 15))
    }

    /// Its position loop's proportional gain.
    pub fn p_gain(&mut self, id: u8) -> Result<u8, BusError> {
        Ok(self.read(id, register::P_GAIN, 1)?[0])
    }

    /// Whether its torque is on.
    pub fn is_powered(&mut self, id: u8) -> Result<bool, BusError> {
        Ok(self.read(id, register::TORQUE_ENABLE, 1)? != [0])
    }

    /// Switches its torque off.
    pub fn relax(&mut self, id: u8) -> Result<(), BusError> {
        self.write(id, id, register::TORQUE_ENABLE, &[0])
    }

    /// Its supply, and the lowest and highest that it is rated for, in volts.
    pub fn supply(&mut self, id: u8) -> Result<[f64; 3], BusError> {
        let mut volts = |address| self.read(id, address, 1).map(|tenths| f64::from(tenths[0]) / 10.0);
        Ok([volts(register::VOLTAGE)?, volts(register::MIN_VOLTAGE)?, volts(register::MAX_VOLTAGE)?])
    }

    /// Its highest acceleration and that one's multiplier, as its registers hold them.
    pub fn acceleration(&mut self, id: u8) -> Result<[u8; 2], BusError> {
        self.read(id, register::MAX_ACCELERATION, 2).map(|bytes| [bytes[0], bytes[1]])
    }

    /// Stores what [`Self::acceleration`] reads.
    pub fn store_acceleration(&mut self, id: u8, registers: [u8; 2]) -> Result<(), BusError> {
        self.unlock(id)?;
        let written = self.write(id, id, register::MAX_ACCELERATION, &registers);
        written.and(self.write(id, id, register::LOCK, &[1]))
    }

    /// Stores `homing`, with the torque off first, as a powered servo would jump. Then clears its count of turns, even
    /// after a failure: that outlasts a new offset, and would put the next goal a whole turn away.
    pub fn store_homing(&mut self, id: u8, homing: &Homing) -> Result<(), BusError> {
        self.unlock(id)?;
        let offset = register::to_sign_magnitude(homing.offset, OFFSET_SIGN_BIT);
        let writes: [(u8, &[u8]); 5] = [
            (register::PHASE, &[homing.phase]),
            (register::HOMING_OFFSET, &offset.to_le_bytes()),
            (register::MIN_POSITION, &homing.limits[0].to_le_bytes()),
            (register::MAX_POSITION, &homing.limits[1].to_le_bytes()),
            (register::LOCK, &[1]),
        ];
        let written = writes.into_iter().try_for_each(|(address, data)| self.write(id, id, address, data));
        written.and(self.clear_turns(id))
    }

    /// The count cannot be read back, so a servo that does not acknowledge is told several times.
    fn clear_turns(&mut self, id: u8) -> Result<(), BusError> {
        for _ in 0..ATTEMPTS {
            if self.ask(id, Request::ClearTurns, 0)?.is_some() {
                return Ok(());
            }
        }
        self.position(id).map(drop)
    }

    /// Stores a new id.
    pub fn store_id(&mut self, id: u8, new_id: u8) -> Result<(), BusError> {
        self.unlock(id)?;
        self.write(id, new_id, register::ID, &[new_id])?;
        self.write(new_id, new_id, register::LOCK, &[1])
    }

    fn unlock(&mut self, id: u8) -> Result<(), BusError> {
        self.relax(id).and_then(|()| self.write(id, id, register::LOCK, &[0]))
    }

    fn read(&mut self, id: u8, address: u8, count: u8) -> Result<Vec<u8>, BusError> {
        let mut replies =
            (0..ATTEMPTS).filter_map(|_| self.ask(id, Request::Read { address, count }, count).transpose());
        Ok(replies.next().ok_or(BusError::Silent(id))??)
    }

    /// A servo may be set not to acknowledge writes, so each is read back, from the id that the servo then has.
    fn write(&mut self, id: u8, id_after: u8, address: u8, data: &[u8]) -> Result<(), BusError> {
        let mut kept = Ok(false);
        for _ in 0..ATTEMPTS {
            self.ask(id, Request::Write { address, data }, 0)?;
            kept = self.read(id_after, address, data.len() as u8).map(|found| found == data);
            if matches!(kept, Ok(true)) {
                break;
            }
        }
        if kept? { Ok(()) } else { Err(BusError::NotKept { id, address }) }
    }

    /// The reply that has `count` bytes, if it comes in time. An adapter's echo of the request is passed over.
    fn ask(&mut self, id: u8, request: Request, count: u8) -> io::Result<Option<Vec<u8>>> {
        let (mut buffer, mut parser, mut reply) = ([0; MAX_PACKET_BYTES], Parser::default(), None);
        // A reply that came too late for an earlier request must not pass for this one's.
        self.transport.read(&mut buffer, Duration::ZERO)?;
        let (mut unsent, started) = (request.encode(id, &mut buffer).unwrap_or_default().to_vec(), (self.now)());
        while reply.is_none() && (self.now)().saturating_sub(started) < REPLY_TIMEOUT {
            if !unsent.is_empty() {
                unsent.drain(..self.transport.write(&unsent)?);
            }
            let received = self.transport.read(&mut buffer, REPLY_TIMEOUT / 5)?;
            parser.receive(&buffer[..received], |packet| {
                let is_reply =
                    packet.parameters.len() == usize::from(count) && Request::decode(&packet) != Some(request);
                if packet.id == id && is_reply {
                    reply = Some(packet.parameters.to_vec());
                }
            });
        }
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use saccade_firmware::feetech::Packet;

    use super::*;

    /// One servo that counts a turn at each new offset, which is the worst that a real one does.
    struct Servo {
        table: [u8; 256],
        turns: u8,
        /// A register that keeps nothing.
        stuck: Option<u8>,
        instructions: Vec<u8>,
        replies: VecDeque<u8>,
    }

    impl Transport for &mut Servo {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Parser::default().receive(bytes, |packet| {
                self.instructions.push(packet.code);
                let mut parameters = Vec::new();
                match Request::decode(&packet) {
                    Some(Request::Read { address, count }) => {
                        parameters.extend(&self.table[address.into()..][..count.into()])
                    }
                    Some(Request::Write { address, data }) if Some(address) != self.stuck => {
                        assert!(address != register::GOAL_POSITION, "a goal switches the torque on");
                        self.table[address.into()..][..data.len()].copy_from_slice(data);
                        self.turns += u8::from(address == register::HOMING_OFFSET);
                    }
                    Some(Request::ClearTurns) => self.turns = 0,
                    _ => {}
                }
                let reply = Packet { id: packet.id, code: 0, parameters: &parameters };
                self.replies.extend(reply.encode(&mut [0; MAX_PACKET_BYTES]).unwrap());
            });
            Ok(bytes.len())
        }

        fn read(&mut self, buffer: &mut [u8], _: Duration) -> io::Result<usize> {
            io::Read::read(&mut self.replies, buffer)
        }
    }

    #[test]
    fn a_new_offset_is_followed_by_clearing_the_turns_even_if_a_later_write_fails() {
        for stuck in [None, Some(register::MAX_POSITION)] {
            let mut servo =
                Servo { table: [0; 256], turns: 1, stuck, instructions: Vec::new(), replies: VecDeque::new() };
            let homing = Homing::of(&servo.table).unwrap().changed(-1480, [900, 3100]);
            let stored = ServoBus::new(&mut servo, || Duration::ZERO).store_homing(2, &homing);
            assert_eq!((stored.is_ok(), Homing::of(&servo.table).unwrap().offset), (stuck.is_none(), -1480));
            assert_eq!((servo.turns, servo.instructions.last()), (0, Some(&0x0a)));
            assert!(!servo.instructions.contains(&0x06));
        }
    }
}
