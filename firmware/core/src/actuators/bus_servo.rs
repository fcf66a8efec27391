//! One servo on the bus: what it last said, and what it must be told next.
//!
//! Broadcast writes get no reply. So each setting is read back, and is written again for as long as it differs.
//!
//! Any goal switches a servo on, even one that has cut out. So one that is off has its turns cleared and its limit
//! read back before its first goal, and one that is on gets a goal only just after it has been seen to be on.

use saccade_protocol::{FeetechServo, ServoFaults, ServoIdentity, ServoSettings};

use super::bus_reply::{Query, Reply, Setup, State};
use crate::feetech::{Packet, Request};
use crate::{JointDrive, Poll};

/// A poll is missed when this many requests in a row get no reply.
const TRIES_PER_POLL: u8 = 3;
/// After this many the servo may have lost power or been replaced, so everything about it is read again.
const TRIES_TO_FORGET: u8 = 3 * TRIES_PER_POLL;
/// For the requests that a healthy servo may never answer: it may be set not to, or have no such register.
const OPTIONAL_TRIES: u8 = 2;
/// Torque comes on only with the servo's own goal this close to its position: 0.7°.
const MAX_SEED_ERROR_TICKS: u16 = 8;
/// A servo that shows other settings than it was sent in this many replies in a row is faulty.
const MAX_READBACK_MISMATCHES: u8 = 20;

/// A goal to write.
#[derive(Clone, Copy, Debug)]
pub(super) struct Goal {
    pub(super) tick: i16,
    pub(super) torque_limit: u16,
    /// Whether the limit and the other settings must go in the same packet.
    pub(super) with_settings: bool,
}

#[derive(Debug)]
pub(crate) struct BusServo {
    pub(super) joint: u8,
    pub(super) config: FeetechServo,
    /// Whether it has been sent a query since its last reply.
    pub(super) awaited: bool,
    /// Whether it has shown its state since the last round's writes.
    pub(super) fresh: bool,
    /// How often it may still be told to clear its turns, before it is switched on regardless.
    pub(super) clears_left: u8,
    /// How often it may still be asked for its acceleration.
    pub(super) acceleration_tries: u8,
    unanswered_tries: u8,
    /// Unanswered requests whose replies may only be late: since the last write-off, and before it.
    overdue: [u8; 2],
    lost: u8,
    setup: Option<Setup>,
    state: Option<State>,
    poll: Poll,
    /// Whether the supervisor has had a reading since the servo was last forgotten, so that `drive` allows for it.
    reported: bool,
    /// `None` until the supervisor has had its first reading: the servo may be holding the arm up.
    drive: Option<JointDrive>,
    /// Whether it has shown its torque on since it was last meant to be off.
    engaged: bool,
    /// Whether it has since shown it off, or too much current.
    cut_out: bool,
    readback_mismatches: u8,
}

impl BusServo {
    pub(super) fn new(joint: u8, config: FeetechServo) -> Self {
        Self {
            joint,
            config,
            awaited: false,
            fresh: false,
            clears_left: OPTIONAL_TRIES,
            acceleration_tries: 0,
            unanswered_tries: 0,
            overdue: [0; 2],
            lost: 0,
            setup: None,
            state: None,
            poll: Poll::Skipped,
            reported: false,
            drive: None,
            engaged: false,
            cut_out: false,
            readback_mismatches: 0,
        }
    }

    /// Returns whether the packet is an answer, and not an echo.
    pub(super) fn take_reply(&mut self, packet: &Packet<'_>) -> bool {
        let Some(reply) = Reply::new(packet) else {
            let has_cleared = packet.parameters.is_empty() && Request::decode(packet) != Some(Request::ClearTurns);
            if has_cleared {
                self.clears_left = 0;
            }
            return has_cleared;
        };
        if !core::mem::take(&mut self.awaited)
            && let Some(overdue) = self.overdue.iter_mut().find(|count| **count > 0)
        {
            *overdue -= 1;
        }
        self.unanswered_tries = 0;
        match reply.query {
            Query::State => self.take_state(&reply),
            Query::Setup => {
                let max_acceleration = self.setup.map_or(0, |setup| setup.settings.max_acceleration);
                self.setup = Some(reply.setup(&self.config, max_acceleration));
                self.acceleration_tries = OPTIONAL_TRIES;
            }
            Query::Acceleration => {
                self.setup.iter_mut().for_each(|setup| setup.settings.max_acceleration = reply.max_acceleration());
                self.acceleration_tries = 0;
            }
        }
        true
    }

    fn take_state(&mut self, reply: &Reply<'_>) {
        let state = reply.state();
        (self.state, self.fresh) = (Some(state), true);
        self.engaged |= state.on && self.powered_drive().is_some();
        self.cut_out |= self.engaged && (!state.on || reply.faults().contains(ServoFaults::OVERCURRENT));
        let is_excused = self.drive.is_none() || self.needs_clearing() || self.is_settled();
        self.readback_mismatches = if is_excused { 0 } else { self.readback_mismatches.saturating_add(1) };
        if let Some(setup) = &self.setup {
            let mut reading = reply.reading(&self.config, setup);
            reading.cut_out = self.cut_out;
            if self.readback_mismatches >= MAX_READBACK_MISMATCHES {
                reading.faults |= ServoFaults::MODE;
            }
            self.poll = Poll::Answered(reading);
        }
    }

    pub(crate) fn identity(&self) -> Option<ServoIdentity> {
        self.setup.map(|setup| setup.identity)
    }

    /// None until its acceleration has been read too, or given up on.
    pub(crate) fn settings(&self) -> Option<ServoSettings> {
        let settings = self.setup.map(|setup| setup.settings);
        settings.filter(|settings| settings.max_acceleration > 0 || self.acceleration_tries == 0)
    }

    /// Gives up waiting for the reply to the newest query.
    pub(super) fn give_up(&mut self) {
        self.awaited = false;
        self.unanswered_tries += 1;
        if self.unanswered_tries.is_multiple_of(TRIES_PER_POLL) {
            self.poll = Poll::Missed;
        } else {
            self.overdue[0] = self.overdue[0].saturating_add(1);
        }
        if self.unanswered_tries == TRIES_TO_FORGET {
            (self.unanswered_tries, self.setup, self.state, self.reported) = (0, None, None, false);
        }
    }

    /// Counts as lost the replies that were already overdue at the previous call.
    pub(super) fn write_off_overdue(&mut self) {
        self.lost = self.lost.saturating_add(self.overdue[1]);
        self.overdue = [0, self.overdue[0]];
    }

    /// The poll and the count of lost replies since the previous call.
    pub(super) fn report(&mut self) -> (Poll, u8) {
        self.reported |= matches!(self.poll, Poll::Answered(_));
        (core::mem::take(&mut self.poll), core::mem::take(&mut self.lost))
    }

    pub(super) fn command(&mut self, drive: JointDrive) {
        if !self.reported && self.drive.is_none() {
            return;
        }
        if self.drive.is_none_or(|previous| previous.torque != drive.torque) {
            self.readback_mismatches = 0;
        }
        if drive.torque == 0 {
            if self.powered_drive().is_some() {
                // What it was last sent may have switched it on since it was last read.
                self.state.iter_mut().for_each(|state| state.on = true);
            }
            (self.engaged, self.cut_out, self.clears_left) = (false, false, OPTIONAL_TRIES);
        }
        self.drive = Some(drive);
    }

    pub(super) fn needs_setup(&self) -> bool {
        self.state.is_some() && self.setup.is_none()
    }

    /// Clearing the turns would switch a powered servo off, so only one that is about to be switched on needs it.
    pub(super) fn needs_clearing(&self) -> bool {
        self.clears_left > 0 && self.is_off() && self.powered_drive().is_some()
    }

    pub(super) fn is_off(&self) -> bool {
        self.state.is_some_and(|state| !state.on)
    }

    /// Whether it has shown the torque switch and limit that it is meant to have.
    fn is_settled(&self) -> bool {
        match self.drive.filter(|drive| drive.torque > 0) {
            Some(drive) => self.state.is_some_and(|state| state.on && state.torque_limit == drive.torque),
            None => self.is_off(),
        }
    }

    /// The torque limit to write by itself: before the first goal, and whenever it falls.
    pub(super) fn limit(&self) -> Option<u16> {
        let (drive, state) = self.powered_drive().zip(self.state)?;
        let is_due = if state.on { drive.torque < state.torque_limit } else { drive.torque != state.torque_limit };
        is_due.then_some(drive.torque)
    }

    /// The goal to write. One that it has already is not written again, as that could hide a cut-out.
    pub(super) fn goal(&self) -> Option<Goal> {
        let (JointDrive { goal, torque }, state) = self.powered_drive().zip(self.state)?;
        if !self.fresh || self.cut_out || self.needs_clearing() {
            return None;
        }
        if !state.on {
            let stay = Goal { tick: state.position.clamp(0, 4095), torque_limit: torque, with_settings: true };
            return (state.torque_limit == torque).then_some(stay);
        }
        // A limit must never rise on an old goal.
        let (tick, rises) = (self.config.tick(goal), torque > state.torque_limit);
        (rises || tick != state.goal).then_some(Goal { tick, torque_limit: torque, with_settings: rises })
    }

    /// The torque switch to write. For a servo that a goal does not switch on, it follows once that has been read back.
    pub(super) fn switch(&self) -> Option<bool> {
        if self.drive?.torque == 0 {
            return (!self.is_off()).then_some(false);
        }
        let state = self.goal().and(self.state)?;
        (!state.on && state.goal.abs_diff(state.position) <= MAX_SEED_ERROR_TICKS).then_some(true)
    }

    /// What it must do, if that is to hold a goal and it is known to understand one.
    fn powered_drive(&self) -> Option<JointDrive> {
        let understood = self.reported && self.setup.is_some_and(|setup| setup.faults == ServoFaults::NONE);
        self.drive.filter(|drive| drive.torque > 0 && understood)
    }
}
