//! What is known of one servo, and whether it is fit to drive.

use saccade_protocol::{Cause, McuTime, Reason, SafetyLimits, ServoFaults, ServoHealth};

use crate::{Poll, Reading};

/// This many misses or bad readings in a row make a fault, so that one glitch on the bus does not.
const DEBOUNCE_POLLS: u8 = 3;
/// A servo that is not being polled at all counts as silent after this long.
const MAX_READING_AGE_US: u64 = 100_000;

/// Something wrong with a servo: a fault while it is powered, and a reason to refuse arming.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HealthFault {
    pub(crate) cause: Cause,
    pub(crate) reason: Reason,
    pub(crate) found: i64,
    pub(crate) allowed: i64,
}

#[derive(Debug, Default)]
pub(crate) struct Servo {
    pub(crate) reading: Reading,
    answered_at: Option<McuTime>,
    misses_in_a_row: u8,
    bad_readings_in_a_row: u8,
    missed_polls: u16,
}

impl Servo {
    pub(crate) fn record(&mut self, now: McuTime, poll: &Poll, limits: &SafetyLimits) {
        match poll {
            Poll::Skipped => {}
            Poll::Missed => {
                self.misses_in_a_row = self.misses_in_a_row.saturating_add(1);
                self.missed_polls = self.missed_polls.wrapping_add(1);
            }
            Poll::Answered(reading) => {
                self.reading = *reading;
                self.answered_at = Some(now);
                self.misses_in_a_row = 0;
                let bad = self.health_fault(now, limits).is_some();
                self.bad_readings_in_a_row = if bad { self.bad_readings_in_a_row.saturating_add(1) } else { 0 };
            }
        }
    }

    pub(crate) fn count_lost(&mut self, replies: u8) {
        self.missed_polls = self.missed_polls.wrapping_add(replies.into());
    }

    pub(crate) fn has_ever_answered(&self) -> bool {
        self.answered_at.is_some()
    }

    fn is_answering(&self, now: McuTime) -> bool {
        self.misses_in_a_row < DEBOUNCE_POLLS
            && self.answered_at.is_some_and(|at| now.micros_since(at) <= MAX_READING_AGE_US)
    }

    /// What is wrong, going by the newest reading alone.
    pub(crate) fn health_fault(&self, now: McuTime, limits: &SafetyLimits) -> Option<HealthFault> {
        let health_fault = |cause, reason, found: u16, allowed: u16| {
            Some(HealthFault { cause, reason, found: found.into(), allowed: allowed.into() })
        };
        let Reading { temperature, voltage, faults, .. } = self.reading;
        if !self.is_answering(now) {
            health_fault(Cause::ServoSilent, Reason::ServoSilent, 0, 0)
        } else if let Some(found) = temperature.filter(|&found| found > limits.max_temperature) {
            health_fault(Cause::Overheated, Reason::Overheated, found.into(), limits.max_temperature.into())
        } else if let Some(found) = voltage.filter(|&found| found < limits.min_voltage) {
            health_fault(Cause::Undervoltage, Reason::Undervoltage, found, limits.min_voltage)
        } else if let Some(found) = voltage.filter(|&found| found > limits.max_voltage) {
            health_fault(Cause::Overvoltage, Reason::Overvoltage, found, limits.max_voltage)
        } else if faults != ServoFaults::NONE {
            health_fault(Cause::ServoFault, Reason::ServoFault, faults.bits().into(), 0)
        } else {
            None
        }
    }

    /// What has been wrong for long enough to stop the robot.
    pub(crate) fn debounced_health_fault(&self, now: McuTime, limits: &SafetyLimits) -> Option<HealthFault> {
        self.health_fault(now, limits)
            .filter(|_| !self.is_answering(now) || self.bad_readings_in_a_row >= DEBOUNCE_POLLS)
    }

    pub(crate) fn health(&self, now: McuTime) -> ServoHealth {
        let Reading { faults, temperature, voltage, load, .. } = self.reading;
        let answering = self.is_answering(now);
        ServoHealth { answering, missed_polls: self.missed_polls, faults, temperature, voltage, load }
    }
}
