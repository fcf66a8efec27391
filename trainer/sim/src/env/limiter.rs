//! The firmware's limiter, for a block of environments.
//!
//! It takes ten steps for each joint in each of the SO-101's timesteps, which would cost as much as the physics. Its
//! integers fit an `f64`, so SIMD lanes can give exactly its results. One lane, and limits too large for that, run the
//! firmware's own code.

use saccade_contract::{from_microradians, to_microradians};
use saccade_firmware::{JointLimiter, LIMITER_STEP_US};
use saccade_protocol::JointLimits;

const LANES: usize = 16;
const MILLION: f64 = 1e6;
/// Square roots of integers are exact up to here, in microradians a second.
const EXACT_SPEED: u64 = 1 << 26;
/// Distances between positions of up to so many microradians divide exactly by a million.
const EXACT_POSITION: u32 = 500_000_000;

/// Each array has a joint's lanes side by side, and then the next joint's.
pub(super) struct Limiters {
    /// Picoradians.
    pub(super) position: Vec<f64>,
    /// Microradians a second.
    pub(super) velocity: Vec<f64>,
    /// Microradians. Every step sets it anew.
    goal: Vec<f64>,
    lanes: usize,
}

impl Limiters {
    pub(super) fn new(joints: usize, lanes: usize) -> Self {
        let zeros = vec![0.0; joints * lanes];
        Self { position: zeros.clone(), velocity: zeros.clone(), goal: zeros, lanes }
    }

    pub(super) fn get(&self, joint: usize, lane: usize) -> JointLimiter {
        let index = joint * self.lanes + lane;
        JointLimiter::from_state(self.position[index] as i64, self.velocity[index] as i32)
    }

    pub(super) fn set(&mut self, joint: usize, lane: usize, limiter: JointLimiter) {
        let (index, (position, velocity)) = (joint * self.lanes + lane, limiter.state());
        (self.position[index], self.velocity[index]) = (position as f64, velocity.into());
    }

    /// In radians.
    pub(super) fn set_goal(&mut self, joint: usize, lane: usize, goal: f64) {
        self.goal[joint * self.lanes + lane] = to_microradians(goal).into();
    }

    /// In radians.
    pub(super) fn target(&self, joint: usize, lane: usize) -> f64 {
        from_microradians(self.get(joint, lane).position())
    }

    /// [`JointLimiter::advance`], in each lane that has a bit in `lanes`.
    pub(super) fn advance(&mut self, lanes: u32, elapsed_us: u32, limits: &[JointLimits]) {
        if self.lanes == LANES && limits.iter().all(is_exact) {
            return pulp::Arch::new().dispatch(InLanes { limiters: self, lanes, elapsed_us, limits });
        }
        for (joint, limits) in limits.iter().enumerate() {
            for lane in (0..self.lanes).filter(|lane| lanes >> lane & 1 == 1) {
                let mut limiter = self.get(joint, lane);
                limiter.advance(self.goal[joint * self.lanes + lane] as i32, elapsed_us, limits);
                self.set(joint, lane, limiter);
            }
        }
    }
}

fn is_exact(limits: &JointLimits) -> bool {
    u64::from(limits.max_speed) + speed_change(limits, LIMITER_STEP_US) < EXACT_SPEED
        && limits.min.unsigned_abs().max(limits.max.unsigned_abs()) <= EXACT_POSITION
}

#[inline(always)]
fn speed_change(limits: &JointLimits, step_us: u32) -> u64 {
    (u64::from(limits.max_acceleration) * u64::from(step_us)).div_ceil(MILLION as u64)
}

/// Loops with no branches, which the compiler vectorises for the instructions that pulp finds.
struct InLanes<'a> {
    limiters: &'a mut Limiters,
    lanes: u32,
    elapsed_us: u32,
    limits: &'a [JointLimits],
}

impl pulp::WithSimd for InLanes<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Limiters { position, velocity, goal, .. } = self.limiters;
        let (positions, velocities) = (position.as_chunks_mut::<LANES>().0, velocity.as_chunks_mut::<LANES>().0);
        let is_moving: [u64; LANES] = std::array::from_fn(|lane| u64::from(self.lanes >> lane & 1));
        for done_us in (0..self.elapsed_us).step_by(LIMITER_STEP_US as usize) {
            let step_us = (self.elapsed_us - done_us).min(LIMITER_STEP_US);
            // Joints are the inner loop, so that the processor overlaps their square roots.
            for (joint, limits) in self.limits.iter().enumerate() {
                let (mut position, mut velocity) = (positions[joint], velocities[joint]);
                let goal = goal.as_chunks::<LANES>().0[joint];
                for lane in 0..LANES {
                    let before = (position[lane], velocity[lane]);
                    let after = step(before, goal[lane], step_us, limits);
                    (position[lane], velocity[lane]) = select(is_moving[lane] == 1, after, before);
                }
                (positions[joint], velocities[joint]) = (position, velocity);
            }
        }
    }
}

/// One pass of the loop in [`JointLimiter::advance`].
#[inline(always)]
fn step((position, velocity): (f64, f64), goal: f64, step_us: u32, limits: &JointLimits) -> (f64, f64) {
    let (lowest, highest) =
        (min(position, f64::from(limits.min) * MILLION), max(position, f64::from(limits.max) * MILLION));
    let (goal, change) = (min(max(goal * MILLION, lowest), highest), speed_change(limits, step_us) as f64);
    // The half keeps the product's rounding from crossing an integer.
    let distance = (((goal - position).abs() + 0.5) * MILLION.recip()).floor();

    let direction = if goal < position { -1.0 } else { 1.0 };
    let (speed, room) = (velocity * direction, 2.0 * f64::from(limits.max_acceleration) * distance);
    let stoppable = (room + change * change).sqrt().floor() - change;
    let next = max(min(min(speed + change, limits.max_speed.into()), stoppable), speed - change) * direction;

    let moved = position + next * f64::from(step_us);
    let inside = min(max(moved, lowest), highest);
    let has_arrived = (distance == 0.0) & (velocity.abs() <= change);
    select(has_arrived, (goal, 0.0), (inside, if inside == moved { next } else { 0.0 }))
}

#[inline(always)]
fn select(condition: bool, if_true: (f64, f64), if_false: (f64, f64)) -> (f64, f64) {
    (if condition { if_true.0 } else { if_false.0 }, if condition { if_true.1 } else { if_false.1 })
}

/// `f64::min` would spend instructions on NaNs, and there are none.
#[inline(always)]
fn min(one: f64, other: f64) -> f64 {
    if one < other { one } else { other }
}

#[inline(always)]
fn max(one: f64, other: f64) -> f64 {
    if one > other { one } else { other }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    #[test]
    fn lanes_give_exactly_the_firmwares_results() {
        let (mut rng, mut in_lanes) = (Pcg32::seed_from_u64(0), 0);
        for _ in 0..300 {
            // Every magnitude that a contract allows, from a thousandth to 2,000.
            let mut magnitude = || 10_f64.powf(rng.random_range(3.0..9.3));
            let (reach, max_speed, max_acceleration) = (magnitude(), magnitude() as u32, magnitude() as u32);
            let limits = [JointLimits { min: -reach as i32, max: (0.7 * reach) as i32, max_speed, max_acceleration }];
            in_lanes += usize::from(is_exact(&limits[0]));
            // Some start outside the range, or too fast.
            let start = |_| {
                let velocity = rng.random_range(-1.05..1.05) * f64::from(max_speed);
                JointLimiter::from_state((rng.random_range(-1.05..1.05) * reach * MILLION) as i64, velocity as i32)
            };
            let (mut expected, mut limiters) = (std::array::from_fn::<_, LANES, _>(start), Limiters::new(1, LANES));
            (0..LANES).for_each(|lane| limiters.set(0, lane, expected[lane]));
            let mut goals = [0.0; LANES];
            for _ in 0..60 {
                let (lanes, elapsed_us) = (rng.random::<u32>() | rng.random::<u32>(), rng.random_range(0..12_000));
                for (lane, (limiter, goal)) in expected.iter_mut().zip(&mut goals).enumerate() {
                    if rng.random_bool(0.1) {
                        let away = rng.random_range(-1.0..1.0) * 10_f64.powf(rng.random_range(-6.0..0.5)) * reach;
                        *goal = (f64::from(limiter.position()) + away) / MILLION;
                    }
                    limiters.set_goal(0, lane, *goal);
                    if lanes >> lane & 1 == 1 {
                        limiter.advance(to_microradians(*goal), elapsed_us, &limits[0]);
                    }
                }
                limiters.advance(lanes, elapsed_us, &limits);
                assert_eq!(std::array::from_fn(|lane| limiters.get(0, lane)), expected, "{limits:?}");
            }
        }
        assert!((150..290).contains(&in_lanes), "both ways must be tried: {in_lanes}");
    }
}
