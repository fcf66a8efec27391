//! The Feetech bus, driven in rounds: read every servo, and then at once write limits, goals and torque switches.
//!
//! Reads and writes are broadcasts, so no servo's silence or fault holds up a write to another, and an echo cannot pass
//! for a reply. A reply counts whenever it comes, so a slow adapter delays readings but loses none.

use saccade_protocol::{Actuator, JointProvision, MAX_JOINTS, McuTime, PerJoint};

use super::Actuators;
use super::bus_reply::Query;
use super::bus_servo::{BusServo, Goal};
use crate::feetech::{BROADCAST, MAX_PACKET_BYTES, OVERHEAD_BYTES, Parser, Request, register};
use crate::{Drive, Sensed};

/// How long to wait for replies, beyond the time that the round's bytes take on the wire, before asking again.
const REPLY_TIMEOUT_US: u64 = 10_000;
/// The line is shared, so nothing is sent until it has been quiet for this long...
const QUIET_US: u64 = 300;
/// ...unless the round has overrun by this much: noise must not keep a stop from being sent.
const MAX_OVERRUN_US: u64 = 20_000;
/// A reply that has not come this long after it was given up counts as lost.
const LATE_US: u64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Ask,
    Listen,
    Limits,
    Goals,
    Switches,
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
    /// Whether this round reads the servos' states, as at least every other one does.
    reads_state: bool,
    /// Counts those rounds, with wrap-around.
    round: u8,
    started: McuTime,
    /// Sent since the last replies, and expected in reply.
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
            step: Step::Ask,
            reads_state: false,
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

    pub(crate) fn servo(&self, joint: u8) -> Option<&BusServo> {
        self.servos.iter().find(|servo| servo.joint == joint)
    }

    pub(crate) fn receive(&mut self, now: McuTime, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.heard = now;
        }
        self.parser.receive(bytes, |reply| {
            if let Some(servo) = self.servos.iter_mut().find(|servo| servo.config.id == reply.id)
                && servo.take_reply(&reply)
            {
                self.last_asked.take_if(|id| *id == reply.id && !servo.awaited);
            }
        });
    }

    pub(crate) fn next_packet<'a>(&mut self, now: McuTime, buffer: &'a mut [u8; MAX_PACKET_BYTES]) -> Option<&'a [u8]> {
        loop {
            let (length, next) = match self.step {
                Step::Ask if self.servos.is_empty() || !self.may_ask(now) => return None,
                Step::Ask => (self.ask(now, buffer), Step::Listen),
                Step::Listen if !self.has_listened(now) => return None,
                Step::Listen => {
                    self.give_up_on_replies(now);
                    (None, Step::Limits)
                }
                Step::Limits => (self.write_limits(buffer), Step::Goals),
                Step::Goals => (self.write_goals(buffer), Step::Switches),
                Step::Switches => (self.write_switches(buffer), Step::Ask),
            };
            self.step = next;
            if let Some(length) = length {
                self.round_bytes += length;
                return buffer.get(..length);
            }
        }
    }

    fn wire_us(&self) -> u64 {
        self.round_bytes as u64 * self.byte_us
    }

    fn is_line_clear(&self, now: McuTime) -> bool {
        let has_overrun = now.micros_since(self.started) >= self.wire_us() + REPLY_TIMEOUT_US + MAX_OVERRUN_US;
        now.micros_since(self.heard) >= QUIET_US || has_overrun
    }

    fn may_ask(&self, now: McuTime) -> bool {
        now.micros_since(self.started) >= self.period_us && self.is_line_clear(now)
    }

    fn has_listened(&self, now: McuTime) -> bool {
        // A slow adapter may hand over the last round's replies while this round's are still on the wire.
        let timeout_us = if self.last_asked.is_some() { REPLY_TIMEOUT_US } else { 0 };
        now.micros_since(self.started) >= self.wire_us() + timeout_us && self.is_line_clear(now)
    }

    fn give_up_on_replies(&mut self, now: McuTime) {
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
        self.round_bytes = 0;
    }

    fn write_limits(&self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        self.write(register::TORQUE_LIMIT, |servo| Some(servo.limit()?.to_le_bytes()), buffer)
    }

    fn write_goals(&self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        if !self.servos.iter().filter_map(BusServo::goal).any(|goal| goal.with_settings) {
            return self.write(register::GOAL_POSITION, |servo| Some(servo.goal()?.tick.to_le_bytes()), buffer);
        }
        // This zeroes the acceleration, time and speed that another program may have left, which would make the servo
        // lag the limiter.
        let settings = |servo: &BusServo| {
            let Goal { tick, torque_limit, .. } = servo.goal()?;
            let ([goal_low, goal_high], [torque_low, torque_high]) = (tick.to_le_bytes(), torque_limit.to_le_bytes());
            Some([0, goal_low, goal_high, 0, 0, 0, 0, torque_low, torque_high])
        };
        self.write(register::ACCELERATION, settings, buffer)
    }

    fn write_switches(&mut self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        let length = self.write(register::TORQUE_ENABLE, |servo| Some([servo.switch()?.into()]), buffer);
        self.servos.iter_mut().for_each(|servo| servo.fresh = false);
        length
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

    /// Starts a round.
    fn ask(&mut self, now: McuTime, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        self.started = now;
        if core::mem::take(&mut self.reads_state)
            && let Some(length) = self.ask_housekeeping(buffer)
        {
            return Some(length);
        }
        (self.round, self.reads_state) = (self.round.wrapping_add(1), true);
        self.read(Query::State, |_| true, buffer)
    }

    /// Whatever else some servo is due to be asked.
    fn ask_housekeeping(&mut self, buffer: &mut [u8; MAX_PACKET_BYTES]) -> Option<usize> {
        // Not a broadcast, which would switch off every servo on the bus. Each answers, so one is asked at a time.
        if let Some(servo) = self.servos.iter_mut().find(|servo| servo.needs_clearing()) {
            servo.clears_left -= 1;
            self.last_asked = Some(servo.config.id);
            return Request::ClearTurns.encode(servo.config.id, buffer).map(<[u8]>::len);
        }
        // A setup is read again now and then while the servo is off, so that what arming checks is recent.
        let refreshes = self.round == 0;
        let take_try = |servo: &mut BusServo| {
            servo.acceleration_tries.checked_sub(1).map(|left| servo.acceleration_tries = left).is_some()
        };
        self.read(Query::Setup, |servo| servo.needs_setup() || refreshes && servo.is_off(), buffer)
            .or_else(|| self.read(Query::Acceleration, take_try, buffer))
    }

    /// Returns the packet's length, or `None` if no servo is chosen.
    fn read(
        &mut self,
        query: Query,
        choose: impl Fn(&mut BusServo) -> bool,
        buffer: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<usize> {
        let mut ids = PerJoint::new();
        for servo in &mut self.servos {
            if choose(servo) {
                servo.awaited = true;
                ids.push(servo.config.id).ok()?;
            }
        }
        self.last_asked = Some(*ids.last()?);
        let (address, count) = (query.address(), query.count());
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
