//! One joint: its limits, its target, its torque and the faults that it can raise.

use saccade_protocol::{Cause, Clamped, ControlMode, JointTelemetry, McuTime, SafetyLimits};

use crate::events::Trigger;
use crate::load::LoadMonitor;
use crate::servo::Servo;
use crate::{JointConfig, JointDrive, JointLimiter, Poll, Reading};

/// How long the torque takes to ramp to zero.
pub(crate) const RELAX_US: u64 = 3_000_000;
/// A joint that relaxes last does so in this final part of the ramp.
const RELAX_LAST_US: u64 = 500_000;
const MAX_TRACKING_ERROR_US: u64 = 250_000;
const MAX_OUT_OF_RANGE_US: u64 = 1_000_000;
/// A goal this little out of range is clamped but is no fault: rounding and sensor noise put it there.
const RANGE_MARGIN: i32 = 50_000;

#[derive(Debug)]
pub(crate) struct Joint {
    pub(crate) index: u8,
    pub(crate) config: JointConfig,
    /// What the host asked for. It comes into force at Arm or Resume, so limits never change in mid-motion.
    pub(crate) tightened: SafetyLimits,
    pub(crate) limits: SafetyLimits,
    pub(crate) servo: Servo,
    pub(crate) limiter: JointLimiter,
    pub(crate) goal: i32,
    pub(crate) powered: bool,
    /// Blocked, and so held at half torque.
    yielding: bool,
    load: LoadMonitor,
    clamped: Clamped,
    off_target: DebounceTimer,
    out_of_range: DebounceTimer,
    /// The fault last raised, so that a standing one is raised once.
    raised: Option<Cause>,
}

impl Joint {
    pub(crate) fn new(index: u8, config: JointConfig) -> Self {
        Self {
            index,
            config,
            tightened: config.limits,
            limits: config.limits,
            servo: Servo::default(),
            limiter: JointLimiter::default(),
            goal: 0,
            powered: false,
            yielding: false,
            load: LoadMonitor::default(),
            clamped: Clamped::NONE,
            off_target: DebounceTimer::default(),
            out_of_range: DebounceTimer::default(),
            raised: None,
        }
    }

    /// Takes in a poll. Returns true if it is the servo's first answer and its torque is already on.
    pub(crate) fn sense(&mut self, now: McuTime, poll: &Poll) -> bool {
        let first = !self.servo.has_ever_answered();
        self.servo.record(now, poll, &self.limits);
        // A servo that comes back may have lost power and fallen. Its old goal would snap it up again.
        let returned = self.raised == Some(Cause::ServoSilent) && matches!(poll, Poll::Answered(_));
        if returned {
            self.raised = None;
        }
        if returned || !self.powered {
            self.rest_where_measured();
        }
        let Reading { powered, position, goal, .. } = self.servo.reading;
        let found_powered = first && powered;
        // A loaded joint sags below its goal, and would sag as far again from a goal at its position.
        if let Some(goal) =
            goal.filter(|goal| found_powered && goal.abs_diff(position) <= self.limits.max_tracking_error)
        {
            self.rest_at(goal);
        }
        found_powered
    }

    /// The fault that has arisen since the previous call, if one has.
    pub(crate) fn new_fault(&mut self, now: McuTime, relaxing: bool) -> Option<Trigger> {
        let (cause, value) = self.fault(now, relaxing).filter(|&(cause, _)| self.raised != Some(cause))?;
        self.raised = Some(cause);
        match cause {
            Cause::TrackingError | Cause::Stalled => {
                self.rest_where_measured();
                self.yielding = true;
            }
            // Any goal would switch the one on again, and drive the other further.
            Cause::CutOut | Cause::Runaway => self.switch_off(),
            _ => {}
        }
        Some(Trigger { cause, joint: Some(self.index), value })
    }

    fn fault(&mut self, now: McuTime, relaxing: bool) -> Option<(Cause, i64)> {
        let target = self.limiter.position();
        let error = target.abs_diff(self.servo.reading.position);
        // A relaxing joint is meant to sink away from its target.
        let off_target_us = self.off_target.update(now, !relaxing && error > self.limits.max_tracking_error);
        let lowest = self.limits.motion.min.min(target).saturating_sub(RANGE_MARGIN);
        let highest = self.limits.motion.max.max(target).saturating_add(RANGE_MARGIN);
        let out_of_range_us = self.out_of_range.update(now, !(lowest..=highest).contains(&self.goal));

        let Reading { cut_out, faults, load, .. } = self.servo.reading;
        if cut_out {
            Some((Cause::CutOut, faults.bits().into()))
        } else if self.load.is_running_away() {
            Some((Cause::Runaway, error.into()))
        } else if let Some(health_fault) = self.servo.debounced_health_fault(now, &self.limits) {
            Some((health_fault.cause, health_fault.found))
        } else if off_target_us >= MAX_TRACKING_ERROR_US {
            Some((Cause::TrackingError, error.into()))
        } else if self.load.is_stalled() {
            Some((Cause::Stalled, load.unwrap_or(0).unsigned_abs().into()))
        } else if out_of_range_us >= MAX_OUT_OF_RANGE_US {
            Some((Cause::TargetOutOfRange, self.goal.into()))
        } else {
            None
        }
    }

    /// Back to full torque with no fault on record. After reduced torque the joint may have moved, so it stays there.
    pub(crate) fn recover(&mut self, was_relaxing: bool) {
        if was_relaxing || self.yielding {
            self.rest_where_measured();
        }
        self.yielding = false;
        self.raised = None;
        self.load.reset_stall();
        self.off_target = DebounceTimer::default();
        self.out_of_range = DebounceTimer::default();
    }

    pub(crate) fn brake(&mut self) {
        self.goal = self.limiter.stopping_position(&self.limits.motion);
    }

    pub(crate) fn switch_off(&mut self) {
        self.powered = false;
        self.rest_where_measured();
    }

    fn rest_where_measured(&mut self) {
        self.rest_at(self.servo.reading.position);
    }

    fn rest_at(&mut self, goal: i32) {
        (self.goal, self.limiter) = (goal, JointLimiter::at_rest(goal));
    }

    /// Moves the target on by `elapsed_us`. `relaxed_us` is how far the torque ramp has run, or zero.
    pub(crate) fn drive(&mut self, elapsed_us: u32, relaxed_us: u64) -> JointDrive {
        self.clamped |= self.limiter.advance(self.goal, elapsed_us, &self.limits.motion);
        let torque = match (self.powered, self.yielding) {
            (false, _) => 0,
            (true, true) => self.limits.max_torque / 2,
            (true, false) => self.limits.max_torque,
        };
        let target = self.limiter.position();
        let torque = self.load.watch(&self.servo.reading, target, torque, self.config.relax_last, elapsed_us);
        let ramp_us = if self.config.relax_last { RELAX_LAST_US } else { RELAX_US };
        let left_us = RELAX_US.saturating_sub(relaxed_us).min(ramp_us);
        JointDrive { goal: target, torque: (u64::from(torque) * left_us / ramp_us) as u16 }
    }

    /// Reports the joint and starts collecting clamp flags afresh.
    pub(crate) fn take_telemetry(&mut self) -> JointTelemetry {
        JointTelemetry {
            position: self.servo.reading.position,
            velocity: (self.servo.reading.velocity / 1000).clamp(i16::MIN.into(), i16::MAX.into()) as i16,
            target: self.limiter.position(),
            mode: ControlMode::Position,
            clamped: core::mem::take(&mut self.clamped),
        }
    }
}

/// Times a condition for as long as it holds without a break.
#[derive(Debug, Default)]
struct DebounceTimer {
    /// The time's low half, which lasts over an hour and spares a board's RAM.
    since: Option<u32>,
}

impl DebounceTimer {
    /// Microseconds for which the condition has held.
    fn update(&mut self, now: McuTime, holds: bool) -> u64 {
        let now = now.0 as u32;
        self.since = holds.then(|| self.since.unwrap_or(now));
        self.since.map_or(0, |since| now.wrapping_sub(since).into())
    }
}
