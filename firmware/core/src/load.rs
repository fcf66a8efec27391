//! What a servo's load shows that its position does not: a stall, or a motor that drives away from its goal.
//!
//! A bus servo that has counted a turn steers for a goal a whole turn away, while its position reads as usual.

use crate::Reading;

/// In percent. Less may be friction or noise, and has no direction to rely on.
const MIN_LOAD: u8 = 10;
/// In microradians. A joint nearer to its target may have passed the point that the servo is steering for.
const MIN_ERROR: u32 = 30_000;
/// Sources differ on which way a load's sign points, so it is learned from the joint's moves towards its target. It
/// is trusted after this much more time for one answer than for the other...
const SIGN_KNOWN_US: i32 = 100_000;
/// ...and at most this much is remembered.
const SIGN_MEMORY_US: i32 = 2_000_000;
/// A turn counted before arming shows at once, so for this long any load counts as driving while its sign is unknown.
const JUST_ARMED_US: u32 = 1_000_000;

/// In microradians: how far a joint may be driven away from its target.
const MAX_RUNAWAY: u32 = 100_000;
/// In microradians per second: two steps of a bus servo's speed. A joint that slows by more is sagging or braking.
const SLOWING: u32 = 160_000;
/// In microradians. A joint that stays this near to one place is not moving.
const STILL: u32 = 20_000;
/// In microradians. No healthy servo uses most of its torque this near to its target...
const ON_TARGET: u32 = 10_000;
/// ...for longer than its own ramp takes to catch up.
const MAX_STRAIN_US: u32 = 400_000;
/// In microradians: beyond a reading's noise, and within [`ON_TARGET`] by as much, so that the two leave no gap.
const STRAYED: i32 = 5_000;

/// In percent: above the 38 that holds an outstretched SO-101 at 5 V, and below the 53 of one that is blocked.
const STALL_LOAD: u8 = 45;
/// As the STS3215's own overload protection, which starts only at 80%.
const MAX_STALL_US: u32 = 2_000_000;
/// In thousandths: what that protection holds with, and so what a gripper can keep up.
const EASED_TORQUE: u16 = 200;
const GRIP_LOAD: u8 = 25;
const MAX_GRIP_US: u32 = 500_000;

#[derive(Debug, Default)]
pub(crate) struct LoadMonitor {
    /// Positive if the load's sign is the direction in which the motor drives.
    sign_us: i32,
    powered_us: u32,
    /// Where it was when its torque came on.
    armed_at: i32,
    /// The direction of its present motion, and the farthest target in that direction since that motion began.
    direction: i32,
    farthest_target: i32,
    runaway: Option<Runaway>,
    still_at: i32,
    /// Unbroken time for which it has pushed hard with no cause.
    strain_us: u32,
    /// Time under a heavy load, less time under a light one, so that a policy's jitter does not hide a stall.
    stall_us: u32,
    running_away: bool,
    eased: bool,
}

/// Where a joint was when it began to be driven away, and its highest speed since.
#[derive(Clone, Copy, Debug)]
struct Runaway {
    position: i32,
    distance: u32,
    top_speed: u32,
}

impl LoadMonitor {
    pub(crate) fn is_running_away(&self) -> bool {
        self.running_away
    }

    pub(crate) fn is_stalled(&self) -> bool {
        self.stall_us >= MAX_STALL_US
    }

    pub(crate) fn reset_stall(&mut self) {
        self.stall_us = 0;
    }

    /// Call at every tick with the joint's torque limit. Returns that limit, or less for a gripper that eases off.
    pub(crate) fn watch(
        &mut self,
        reading: &Reading,
        target: i32,
        torque: u16,
        is_gripper: bool,
        elapsed_us: u32,
    ) -> u16 {
        let Some(signed_load) = reading.load.filter(|_| torque > 0) else {
            *self = Self { sign_us: self.sign_us, ..Self::default() };
            return torque;
        };
        let (load, distance) = (signed_load.unsigned_abs(), target.abs_diff(reading.position));
        let side = target.cmp(&reading.position) as i32;
        let agreement = i32::from(signed_load.signum()) * side;
        if reading.velocity.signum() * side > 0 && load >= MIN_LOAD && distance >= MIN_ERROR {
            self.sign_us = (self.sign_us + agreement * elapsed_us as i32).clamp(-SIGN_MEMORY_US, SIGN_MEMORY_US);
        }
        let drives_away = (self.sign_us.abs() >= SIGN_KNOWN_US).then(|| agreement == -self.sign_us.signum());

        if self.powered_us == 0 {
            self.armed_at = reading.position;
        }
        self.powered_us = self.powered_us.saturating_add(elapsed_us);
        let just_armed = self.powered_us <= JUST_ARMED_US;
        let is_driven = load >= MIN_LOAD && drives_away.unwrap_or(just_armed);
        let has_passed = self.has_passed_targets(reading, target);
        let has_run_away = self.track_runaway(reading, distance, has_passed && is_driven);
        // A joint that is merely blocked stays between where it was and its target.
        let has_strayed = self.armed_at.saturating_sub(reading.position).saturating_mul(side) > STRAYED;

        if reading.position.abs_diff(self.still_at) > STILL {
            (self.still_at, self.strain_us, self.stall_us) = (reading.position, 0, 0);
        }
        let torque = self.count_stall(load, torque, is_gripper, elapsed_us);
        let pushes_hard = load >= MIN_LOAD && u16::from(load) * 10 >= torque * 3 / 4;
        let strains = pushes_hard && (distance <= ON_TARGET || drives_away.unwrap_or(just_armed && has_strayed));
        self.strain_us = if strains { self.strain_us.saturating_add(elapsed_us) } else { 0 };
        self.running_away = has_run_away || self.strain_us >= MAX_STRAIN_US;
        torque
    }

    /// Whether the joint moves beyond every target of its present motion. After a target turns back, a servo with a slow
    /// ramp still drives towards the earlier one.
    fn has_passed_targets(&mut self, reading: &Reading, target: i32) -> bool {
        let direction = reading.velocity.signum();
        let is_beyond = |one: i32, other: i32| direction != 0 && one.cmp(&other) as i32 == direction;
        if direction != self.direction || is_beyond(target, self.farthest_target) {
            (self.direction, self.farthest_target) = (direction, target);
        }
        is_beyond(reading.position, self.farthest_target)
    }

    /// Whether the joint has been driven too far, by its own motion and not only by its target's.
    fn track_runaway(&mut self, reading: &Reading, distance: u32, is_driven_away: bool) -> bool {
        let speed = reading.velocity.unsigned_abs();
        let start = Runaway { position: reading.position, distance, top_speed: speed };
        let unbroken = self.runaway.filter(|runaway| runaway.top_speed.saturating_sub(speed) <= SLOWING);
        let runaway = unbroken.map_or(start, |runaway| Runaway { top_speed: runaway.top_speed.max(speed), ..runaway });
        self.runaway = is_driven_away.then_some(runaway);
        let travel = reading.position.abs_diff(runaway.position).min(distance.saturating_sub(runaway.distance));
        is_driven_away && travel >= MAX_RUNAWAY
    }

    fn count_stall(&mut self, load: u8, torque: u16, is_gripper: bool, elapsed_us: u32) -> u16 {
        let (heavy, longest_us) = if is_gripper { (GRIP_LOAD, MAX_GRIP_US) } else { (STALL_LOAD, MAX_STALL_US) };
        self.stall_us = match load >= heavy {
            true => (self.stall_us + elapsed_us).min(longest_us),
            false => self.stall_us.saturating_sub(elapsed_us),
        };
        // Only letting go ends it. A soft object that springs back must not start the squeeze again.
        self.eased = is_gripper && load >= MIN_LOAD && (self.eased || self.stall_us == longest_us);
        if self.eased { torque.min(EASED_TORQUE) } else { torque }
    }
}
