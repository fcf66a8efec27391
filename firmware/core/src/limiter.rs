//! Turns any sequence of goals into motion that respects a joint's limits.

use saccade_protocol::{Clamped, JointLimits};
use serde::{Deserialize, Serialize};

/// Longer intervals are cut into steps of this length, so callers at 1 kHz and at 100 Hz get the same trajectory.
pub const LIMITER_STEP_US: u32 = 1_000;
/// Picoradians in a microradian, and microseconds in a second.
const MILLION: i64 = 1_000_000;

/// One joint's target, moving towards a goal as fast as its limits allow.
///
/// It stops at the goal without overshoot, unless the goal jumps to within its braking distance, and it never leaves
/// the range. A joint that starts outside the range can stay where it is or move inward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JointLimiter {
    /// Picoradians, so that velocity times microseconds is exact.
    position: i64,
    /// Microradians per second.
    velocity: i32,
}

impl JointLimiter {
    /// A target standing still at `position`, in microradians.
    pub fn at_rest(position: i32) -> Self {
        Self { position: i64::from(position) * MILLION, velocity: 0 }
    }

    /// The inverse of [`Self::state`].
    pub fn from_state(position: i64, velocity: i32) -> Self {
        Self { position, velocity }
    }

    /// All that it holds: its position in picoradians, and its velocity in microradians per second.
    pub fn state(&self) -> (i64, i32) {
        (self.position, self.velocity)
    }

    /// The target to give the servo, in microradians.
    pub fn position(&self) -> i32 {
        saturate(self.position.saturating_add(MILLION / 2).div_euclid(MILLION))
    }

    /// Moves towards `goal` (microradians) for `elapsed_us`, and says which limits applied on the way.
    pub fn advance(&mut self, goal: i32, elapsed_us: u32, limits: &JointLimits) -> Clamped {
        let mut clamped = Clamped::NONE;
        let start = self.position();
        if goal < limits.min.min(start) || goal > limits.max.max(start) {
            clamped |= Clamped::POSITION;
        }
        let mut remaining_us = elapsed_us;
        while remaining_us > 0 {
            // A joint outside its range drags the bound inward with it.
            let lowest = self.position.min(i64::from(limits.min) * MILLION);
            let highest = self.position.max(i64::from(limits.max) * MILLION);
            let goal = (i64::from(goal) * MILLION).max(lowest).min(highest);
            if self.position == goal && self.velocity == 0 {
                break;
            }
            let step_us = remaining_us.min(LIMITER_STEP_US);
            remaining_us -= step_us;
            clamped |= self.step(goal, step_us, limits);
            // Braking cannot keep the range if the limits were tightened in mid-motion. The range then wins.
            if !(lowest..=highest).contains(&self.position) {
                *self = Self { position: self.position.max(lowest).min(highest), velocity: 0 };
            }
        }
        clamped
    }

    pub(crate) fn is_at_rest(&self) -> bool {
        self.velocity == 0
    }

    /// Where the target comes to rest if it brakes now.
    pub(crate) fn stopping_position(&self, limits: &JointLimits) -> i32 {
        let velocity = i64::from(self.velocity);
        let distance = (velocity * velocity.abs()).checked_div(2 * i64::from(limits.max_acceleration));
        saturate(i64::from(self.position()) + distance.unwrap_or(0))
    }

    fn step(&mut self, goal: i64, step_us: u32, limits: &JointLimits) -> Clamped {
        let acceleration = u64::from(limits.max_acceleration);
        let speed_change = (acceleration * u64::from(step_us)).div_ceil(MILLION as u64);
        let distance = goal.abs_diff(self.position) / MILLION as u64;
        if distance == 0 && u64::from(self.velocity.unsigned_abs()) <= speed_change {
            *self = Self { position: goal, velocity: 0 };
            return Clamped::NONE;
        }

        // From here on, speeds are measured towards the goal.
        let direction = if goal < self.position { -1 } else { 1 };
        let speed = i64::from(self.velocity) * direction;
        let (slowest, fastest) = (speed - speed_change as i64, speed + speed_change as i64);
        let max_speed = i64::from(saturate(limits.max_speed.into()));
        let allowed = fastest.min(max_speed);
        let wanted = match u64::try_from(allowed) {
            Ok(allowed) => approach_speed(allowed, speed_change, (2 * acceleration).saturating_mul(distance)) as i64,
            Err(_) => allowed,
        };
        let next = wanted.max(slowest);

        self.velocity = saturate(next * direction);
        self.position = self.position.saturating_add(i64::from(self.velocity) * i64::from(step_us));
        if next == max_speed {
            Clamped::SPEED
        } else if next == fastest || next > wanted {
            Clamped::ACCELERATION
        } else {
            Clamped::NONE
        }
    }
}

/// The highest speed v, up to `allowed`, that leaves room to brake after one more step: v·dt + v²/2a ≤ d.
/// `speed_change` is a·dt and `room` is 2·a·d.
fn approach_speed(allowed: u64, speed_change: u64, room: u64) -> u64 {
    if allowed * (allowed + 2 * speed_change) <= room {
        allowed
    } else {
        (room + speed_change * speed_change).isqrt() - speed_change
    }
}

fn saturate(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}
