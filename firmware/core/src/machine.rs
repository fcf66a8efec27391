//! The state machine. What the servos are doing and whether a latch is set are kept apart, because a latched robot
//! still has to go from holding to relaxing to off.

use saccade_protocol::{Cause, Event, McuTime, PerJoint, State, Status};

use crate::events::{EventRing, Trigger};
use crate::joint::{Joint, RELAX_US};
use crate::{Drive, JointConfig, Sensed};

/// How long the arm is held after a latch is set, or after the host was last heard.
const HOLD_US: u64 = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Output {
    Off,
    Following,
    Holding,
    Relaxing { since: McuTime },
}

#[derive(Clone, Copy, Debug)]
struct Latch {
    /// Fault or EStop.
    state: State,
    since: McuTime,
}

#[derive(Debug)]
pub(crate) struct Machine {
    pub(crate) joints: PerJoint<Joint>,
    pub(crate) events: EventRing,
    pub(crate) stop_button: bool,
    output: Output,
    latch: Option<Latch>,
    why: Trigger,
    changes: u32,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self {
            joints: PerJoint::new(),
            events: EventRing::default(),
            stop_button: false,
            output: Output::Off,
            latch: None,
            why: Cause::Started.into(),
            changes: 0,
        }
    }

    /// Only while the output is off.
    pub(crate) fn replace_joints(&mut self, joints: impl Iterator<Item = JointConfig>) {
        self.joints.clear();
        for (index, config) in (0..=u8::MAX).zip(joints) {
            // Whatever describes a robot has no more joints than there is room for.
            let _ = self.joints.push(Joint::new(index, config));
        }
    }

    pub(crate) fn status(&self) -> Status {
        let state = match (self.latch, self.output) {
            (Some(latch), _) => latch.state,
            (None, Output::Off) => State::Disarmed,
            (None, Output::Following) => State::Active,
            (None, Output::Holding) => State::Hold,
            (None, Output::Relaxing { .. }) => State::Relax,
        };
        let powered = self.output != Output::Off;
        Status { state, cause: self.why.cause, joint: self.why.joint, changes: self.changes, powered }
    }

    pub(crate) fn record(&mut self, time: McuTime, Trigger { cause, joint, value }: Trigger) {
        self.events.record(Event { time, cause, state: self.status().state, joint, value });
    }

    /// Takes in the board's readings, and latches any stop or fault in them.
    pub(crate) fn sense(&mut self, now: McuTime, sensed: &Sensed) {
        let mut found_powered = None;
        for ((joint, poll), lost) in self.joints.iter_mut().zip(&sensed.joints).zip(sensed.lost_replies) {
            joint.servo.count_lost(lost);
            if joint.sense(now, poll) && !sensed.stop_button {
                joint.powered = true;
                found_powered = found_powered.or(Some(joint.index));
            }
        }
        if found_powered.is_some() {
            if self.output == Output::Off {
                self.output = Output::Holding;
            }
            self.latch(now, State::Fault, Trigger { joint: found_powered, ..Cause::FoundPowered.into() });
        }

        if sensed.stop_button && !self.stop_button {
            // The button cuts motor power. Torque must be off when power returns, or the fallen arm would snap back.
            self.switch_off();
            self.latch(now, State::EStop, Cause::StopButton.into());
        }
        self.stop_button = sensed.stop_button;

        let relaxing = self.is_relaxing();
        for index in 0..self.joints.len() {
            let joint = self.joints.get_mut(index).filter(|joint| joint.powered);
            if let Some(fault) = joint.and_then(|joint| joint.new_fault(now, relaxing)) {
                self.latch(now, State::Fault, fault);
                if holding_would_harm(fault.cause) {
                    self.start_ramp(now);
                }
            }
        }
    }

    /// Ends a hold or a torque ramp whose time is up.
    pub(crate) fn time_out(&mut self, now: McuTime, host_heard: McuTime) {
        let held_since = self.latch.map_or(host_heard, |latch| latch.since);
        match self.output {
            Output::Holding if now.micros_since(held_since) >= HOLD_US => self.relax(now, Cause::HostSilent),
            Output::Relaxing { since } if now.micros_since(since) >= RELAX_US => {
                self.switch_off();
                self.announce(now, self.why);
            }
            _ => {}
        }
    }

    pub(crate) fn drive(&mut self, now: McuTime, elapsed_us: u32) -> Drive {
        let relaxed_us = match self.output {
            Output::Relaxing { since } => now.micros_since(since),
            _ => 0,
        };
        Drive { joints: self.joints.iter_mut().map(|joint| joint.drive(elapsed_us, relaxed_us)).collect() }
    }

    /// Setpoints reach the joints here alone.
    pub(crate) fn follow(&mut self, goals: &[i32]) {
        if self.output == Output::Following {
            self.joints.iter_mut().zip(goals).for_each(|(joint, goal)| joint.goal = *goal);
        }
    }

    /// Arms or resumes, once the checks have passed. The joints stay where they are until the next setpoint.
    pub(crate) fn activate(&mut self, now: McuTime, cause: Cause) {
        for joint in &mut self.joints {
            joint.recover(false);
            joint.limits = joint.tightened;
            joint.powered = true;
        }
        self.output = Output::Following;
        self.announce(now, cause.into());
    }

    /// Releases the latch, once the checks have passed.
    pub(crate) fn clear(&mut self, now: McuTime) {
        let was_relaxing = self.is_relaxing();
        self.joints.iter_mut().for_each(|joint| joint.recover(was_relaxing));
        if was_relaxing {
            self.output = Output::Holding;
        }
        self.latch = None;
        self.announce(now, Cause::Cleared.into());
    }

    pub(crate) fn hold(&mut self, now: McuTime, cause: Cause) {
        if self.brake() {
            self.announce(now, cause.into());
        }
    }

    pub(crate) fn relax(&mut self, now: McuTime, cause: Cause) {
        if self.start_ramp(now) {
            self.announce(now, cause.into());
        }
    }

    pub(crate) fn stop(&mut self, now: McuTime) {
        self.latch(now, State::EStop, Cause::StopMessage.into());
    }

    fn latch(&mut self, now: McuTime, state: State, trigger: Trigger) {
        self.brake();
        match &mut self.latch {
            None => {
                self.latch = Some(Latch { state, since: now });
                self.why = trigger;
            }
            Some(latch) if state == State::EStop => latch.state = state,
            Some(_) => {}
        }
        // Counted even when already latched, so that a Clear sent before this stop cannot release it.
        self.changes = self.changes.wrapping_add(1);
        self.record(now, trigger);
    }

    /// Reports a change of output, unless a latch hides it from the state.
    pub(crate) fn announce(&mut self, now: McuTime, trigger: Trigger) {
        if self.latch.is_none() {
            self.why = trigger;
            self.changes = self.changes.wrapping_add(1);
            self.record(now, trigger);
        }
    }

    /// Returns whether the output changed.
    fn brake(&mut self) -> bool {
        let following = self.output == Output::Following;
        if following {
            self.joints.iter_mut().for_each(Joint::brake);
            self.output = Output::Holding;
        }
        following
    }

    /// Returns whether the output changed.
    fn start_ramp(&mut self, now: McuTime) -> bool {
        self.brake();
        let holding = self.output == Output::Holding;
        if holding {
            self.output = Output::Relaxing { since: now };
        }
        holding
    }

    fn is_relaxing(&self) -> bool {
        matches!(self.output, Output::Relaxing { .. })
    }

    fn switch_off(&mut self) {
        self.joints.iter_mut().for_each(Joint::switch_off);
        self.output = Output::Off;
    }
}

fn holding_would_harm(cause: Cause) -> bool {
    matches!(cause, Cause::Overheated | Cause::Undervoltage | Cause::Overvoltage | Cause::ServoFault)
}
