//! The Feetech bus, driven in rounds: write the goals, write the torque switches, then read every servo.
//!
//! Every request is a broadcast, so no servo's silence or fault holds up a write to another, and an echo cannot pass
//! for a reply. A reply counts whenever it comes, so a slow adapter delays readings but loses none.

use saccade_protocol::{Actuator, JointProvision, MAX_JOINTS, McuTime, PerJoint, ServoIdentity};

use super::Actuators;
use super::bus_servo::{BusServo, Query};
use crate::feetech::{BROADCAST, MAX_PACKET_BYTES, OVERHEAD_BYTES, Parser, Request, register};
use crate::{Drive, Sensed};

/// How long to wait for replies, beyond the time that the round's bytes take on the wire, before asking again.
const PATIENCE_US: u64 = 10_000;
/// The line is shared, so nothing is sent until it has been quiet for this long...
const QUIET_US: u64 = 300;
/// ...unless the round has overrun by this much: noise must not keep a stop from being sent.
const MAX_OVERRUN_US: u64 = 20_000;
/// A reply that has not come this long after it was given up counts as lost.
const LATE_US: u64 = 50_000;
/// Settings that are as they should be are still read in one round of this many.
const SETTINGS_EVERY: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Goals,
    Switches,
    Read,
    Listen,
}

#[derive(Debug)]
pub(crate) struct Bus {
    /// In the order that they are asked, which is the order that they answer.
    servos: PerJoint<BusServo>,
    parser: Parser,
    period_us: u64,
    /// The time that one byte takes on the wire.
    byte_us: u64,
    step: Step,
    query: Query,
    /// Counts rounds, with wrap-around.
    round: u8,
    started: McuTime,
    /// Sent in this round, and expected in reply.
    round_bytes: usize,
    /// The id whose reply ends the round, until it has come.
    last_asked: Option<u8>,
    heard: McuTime,
    written_off: McuTime,
}

impl Bus {
    pub(crate) fn new(period_us: u32) -> Self {
        Self {
            servos: PerJoint::new(),
            parser: Parser::for_replies(Query::Setup.count()),
            period_us: period_us.into(),
            byte_us: 0,
            step: Step::Listen,
            query: Query::State,
            round: 0,
            started: McuTime(0),
            round_bytes: 0,
            last_asked: None,
            heard: McuTime(0),
            written_off: McuTime(0),
        }
    }

    /// Forgets the servos that it had.
    pub(crate) fn provision(&mut self, joints: &[JointProvision], baud: u32) {
        self.servos.clear();
        for (joint, provision) in (0..=u8::MAX).zip(joints) {
            if let Actuator::Feetech(config) = provision.actuator {
                // There is room for every joint.
                let _ = self.servos.push(BusServo::new(joint, config));
            }
        }
        self.byte_us = 10_000_000u32.div_ceil(baud.max(1)).into();
    }

    pub(crate) fn identity(&self, joint: u8) -> Option<ServoIdentity> {
        self.servos.iter().find(|servo| servo.joint == joint)?.identity()
    }

    pub(crate) fn receive(&mut self, now: McuTime, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.heard = now;
        }
        self.parser.receive(bytes, |reply| {
            if let Some(servo) = self.servos.iter_mut().find(|servo| servo.config.id == reply.id) {
                servo.take_reply(&reply);
                self.last_asked.take_if(|id| *id == reply.id && !servo.awaited);
            }
        });
    }

    pub(crate) fn next_packet<'a>(&mut self, now: McuTime, buffer: &'a mut [u8; MAX_PACKET_BYTES]) -> Option<&'a [u8]> {
        loop {
            let (length, next) = match self.step {
                Step::Listen if self.servos.is_empty() || !self.is_round_over(now) => return None,
                Step::Listen => {
                    self.start_round(now);
                    (None, Step::Goals)
                }
                Step::Goals => (self.write_goals(buffer), Step::Switches),
                Step::Switches => (self.write_switches(buffer), Step::Read),
                Step::Read => (self.read(buffer), Step::Listen),
            };
            self.step = next;
            if let Some(length) = length {
                self.round_bytes += length;
                return buffer.get(..length);
            }
        }
    }

    fn is_round_over(&self, now: McuTime) -> bool {
        let elapsed_us = now.micros_since(self.started);
        let timeout_us = self.round_bytes as u64 * self.byte_us + PATIENCE_US;
        let answered = self.last_asked.is_none() || elapsed_us >= timeout_us;
        let clear = now.micros_since(self.heard) >= QUIET_US || elapsed_us >= timeout_us + MAX_OVERRUN_US;
        elapsed_us >= self.period_us && answered && clear
    }

    fn start_round(&mut self, now: McuTime) {
        if now.micros_since(self.written_off) >= LATE_US {
            self.written_off = now;
            self.servos.iter_mut().for_each(BusServo::write_off_overdue);
        }
        if let Some(first) = self.servos.iter().position(|servo| servo.awaited) {
            self.servos.iter_mut().filter(|servo| servo.awaited).for_each(BusServo::give_up);
            // The servos behind a silent one may be waiting for its turn to end, so it goes last.
            for index in first + 1..self.servos.len() {
                if let Some([one, other]) = self.servos.get_mut(index - 1..=index) {
                    core::mem::swap(one, other);
                }
            }
        }
        self.round = self.round.wrapping_add(1);
        self.started = now;
        self.round_bytes = 0;
    }

    fn write_goals(&self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        let goals_suffice = self.servos.iter().all(|servo| servo.goal().is_none() || servo.is_settled());
        if goals_suffice {
            return self.write(register::GOAL_POSITION, |servo| Some(servo.goal()?.0.to_le_bytes()), buffer);
        }
        // One packet, so that a limit never rises on an old goal. It also zeroes the acceleration, time and speed that
        // another program may have left, which would make the servo lag the limiter.
        let settings = |servo: &BusServo| {
            let (goal, torque) = servo.goal()?;
            let ([goal_low, goal_high], [torque_low, torque_high]) = (goal.to_le_bytes(), torque.to_le_bytes());
            Some([0, goal_low, goal_high, 0, 0, 0, 0, torque_low, torque_high])
        };
        self.write(register::ACCELERATION, settings, buffer)
    }

    fn write_switches(&self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        self.write(register::TORQUE_ENABLE, |servo| Some([servo.switch()?.into()]), buffer)
    }

    /// Returns the packet's length, or `None` if `data` has nothing for any servo.
    fn write<const N: usize>(
        &self,
        address: u8,
        data: impl Fn(&BusServo) -> Option<[u8; N]>,
        buffer: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<usize> {
        // The longest entry is an id and the nine bytes of `write_goals`.
        let mut entries = heapless::Vec::<u8, { MAX_JOINTS * 10 }>::new();
        for servo in &self.servos {
            if let Some(data) = data(servo) {
                entries.push(servo.config.id).ok()?;
                entries.extend_from_slice(&data).ok()?;
            }
        }
        let request = Request::SyncWrite { address, count: N as u8, entries: &entries };
        request.encode(BROADCAST, buffer).filter(|_| !entries.is_empty()).map(<[u8]>::len)
    }

    fn read(&mut self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        // A setup is read again now and then while the servo is off, so that what arming checks is recent.
        let wants_setup = |servo: &BusServo| servo.needs_setup() || self.round == 0 && servo.is_off();
        self.query = if self.query != Query::Setup && self.servos.iter().any(wants_setup) {
            Query::Setup
        } else if self.round.is_multiple_of(SETTINGS_EVERY) || !self.servos.iter().all(BusServo::is_settled) {
            Query::Settings
        } else {
            Query::State
        };

        let mut ids = PerJoint::new();
        for servo in self.servos.iter_mut().filter(|servo| self.query != Query::Setup || wants_setup(servo)) {
            servo.awaited = true;
            ids.push(servo.config.id).ok()?;
        }
        self.last_asked = ids.last().copied();
        let (address, count) = (self.query.address(), self.query.count());
        self.round_bytes += ids.len() * (usize::from(count) + OVERHEAD_BYTES);
        Request::SyncRead { address, count, ids: &ids }.encode(BROADCAST, buffer).map(<[u8]>::len)
    }
}

impl Actuators for Bus {
    fn sense(&mut self, sensed: &mut Sensed) {
        for servo in &mut self.servos {
            let joint = usize::from(servo.joint);
            if let Some((poll, lost)) = sensed.joints.get_mut(joint).zip(sensed.lost_replies.get_mut(joint)) {
                (*poll, *lost) = servo.report();
            }
        }
    }

    fn command(&mut self, drive: &Drive) {
        for servo in &mut self.servos {
            if let Some(drive) = drive.joints.get(usize::from(servo.joint)) {
                servo.command(*drive);
            }
        }
    }
}
