//! The way from a robot's goals to its controls: limiter, delay, acceleration ramp and backlash.

use saccade_contract::Ramp;
use saccade_physics::{Mask, Real};

use super::EnvState;
use super::block::set_lane;
use super::delay::DelayLines;
use super::limiter::Limiters;
use crate::task::Task;

/// A block's servos. Each array has an entry for each of the robot's joints.
pub(super) struct Servos<R> {
    pub(super) goal: Vec<R>,
    pub(super) limiters: Limiters,
    /// The limiters' output at each timestep.
    pub(super) commands: DelayLines<R>,
    /// Setpoints and their speeds. Empty unless the servos limit their own acceleration.
    pub(super) ramps: Vec<[R; 2]>,
    pub(super) acceleration: R,
    pub(super) offset: Vec<R>,
    pub(super) backlash: Vec<R>,
}

impl<R: Real> Servos<R> {
    pub(super) fn new(task: &Task) -> Self {
        let (joints, zero) = (task.addresses.len(), R::default());
        Self {
            goal: vec![zero; joints],
            limiters: Limiters::new(joints, R::LANES),
            commands: DelayLines::new(task.command_line()),
            ramps: vec![[zero; 2]; if task.has_ramps() { joints } else { 0 }],
            acceleration: zero,
            offset: vec![zero; joints],
            backlash: vec![zero; joints],
        }
    }

    /// A state that has only the servos' part.
    pub(super) fn get(&self, lane: usize) -> EnvState {
        let ramp = |[setpoint, speed]: &[R; 2]| Ramp { setpoint: setpoint.lane(lane), speed: speed.lane(lane) };
        EnvState {
            goal: self.goal.iter().map(|goal| goal.lane(lane)).collect(),
            limiters: (0..self.goal.len()).map(|joint| self.limiters.get(joint, lane)).collect(),
            commands: self.commands.get(lane),
            ramps: self.ramps.iter().map(ramp).collect(),
            ..EnvState::default()
        }
    }

    pub(super) fn set(&mut self, lane: usize, state: &EnvState) {
        set_lane(&mut self.goal, lane, state.goal.iter().copied());
        state.limiters.iter().enumerate().for_each(|(joint, &limiter)| self.limiters.set(joint, lane, limiter));
        self.commands.set(lane, &state.commands);
        set_lane(self.ramps.as_flattened_mut(), lane, state.ramps.iter().flat_map(|ramp| [ramp.setpoint, ramp.speed]));
        self.acceleration.set_lane(lane, state.episode.acceleration.unwrap_or(0.0));
        set_lane(&mut self.offset, lane, state.episode.servos.iter().map(|servo| servo.offset));
        set_lane(&mut self.backlash, lane, state.episode.servos.iter().map(|servo| servo.backlash));
    }

    /// Gives one lane's servos new goals.
    pub(super) fn command(&mut self, lane: usize, goals: &[f64]) {
        set_lane(&mut self.goal, lane, goals.iter().copied());
        goals.iter().enumerate().for_each(|(joint, &goal)| self.limiters.set_goal(joint, lane, goal));
    }

    /// What a servo has been told to do.
    pub(super) fn target(&self, task: &Task, joint: usize, lane: usize) -> f64 {
        if task.has_limiter() { self.limiters.target(joint, lane) } else { self.goal[joint].lane(lane) }
    }

    /// Advances the lanes of `mask` by one timestep, and fills every lane's controls.
    pub(super) fn drive(&mut self, task: &Task, mask: R::Mask, qpos: impl Fn(usize) -> R, ctrl: &mut [R]) {
        let timestep = task.model.timestep();
        if task.has_limiter() {
            self.limiters.advance(mask.bits(), (timestep * 1e6).round() as u32, &task.limits);
            for (joint, target) in ctrl.iter_mut().enumerate() {
                *target = R::from_fn(|lane| self.limiters.target(joint, lane));
            }
        } else {
            ctrl.copy_from_slice(&self.goal);
        }
        self.commands.push(mask, ctrl);
        (0..R::LANES).for_each(|lane| set_lane(ctrl, lane, self.commands.delayed(lane, 0)));
        for ((ramp, target), address) in self.ramps.iter_mut().zip(&mut *ctrl).zip(&task.addresses) {
            let next = advance_ramp(*ramp, *target, self.acceleration * address.transmission, timestep);
            *ramp = [R::select(mask, next[0], ramp[0]), R::select(mask, next[1], ramp[1])];
            *target = ramp[0];
        }
        for (joint, (target, address)) in ctrl.iter_mut().zip(&task.addresses).enumerate() {
            *target = through_backlash(*target - self.offset[joint], qpos(address.qpos), self.backlash[joint]);
        }
    }
}

/// [`Ramp::advance`], in lanes.
fn advance_ramp<R: Real>([setpoint, speed]: [R; 2], target: R, acceleration: R, seconds: f64) -> [R; 2] {
    let (left, change) = (target - setpoint, acceleration * seconds);
    let stoppable = (acceleration * 2.0 * left.abs() + change * change / 4.0).sqrt() - change / 2.0;
    let wanted = stoppable.min(left.abs() / seconds).copysign(left);
    let speed = speed + (wanted - speed).clamp(-change, change);
    [setpoint + speed * seconds, speed]
}

/// The control that makes a position actuator pull only once `target` is beyond the backlash.
pub(super) fn through_backlash<R: Real>(target: R, angle: R, backlash: R) -> R {
    target - (target - angle).clamp(-backlash / 2.0, backlash / 2.0)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    #[test]
    fn a_ramp_in_lanes_is_exactly_the_contracts() {
        let mut rng = Pcg32::seed_from_u64(0);
        for _ in 0..100 {
            let (acceleration, seconds) = (rng.random_range(0.1..100.0), rng.random_range(0.001..0.02));
            let (mut expected, mut ramp, mut target) = (Ramp::at_rest(0.0), [0.0; 2], 0.0);
            for _ in 0..200 {
                target = if rng.random_bool(0.03) { rng.random_range(-1.0..1.0) } else { target };
                expected.advance(target, acceleration, seconds);
                ramp = advance_ramp(ramp, target, acceleration, seconds);
                assert_eq!(ramp, [expected.setpoint, expected.speed]);
            }
        }
    }

    #[test]
    fn a_servo_does_not_pull_within_its_backlash() {
        assert_eq!(through_backlash(1.125, 1.0, 0.5), 1.0);
        assert_eq!(through_backlash(2.0, 1.0, 0.5), 1.75);
        assert_eq!(through_backlash(0.0, 1.0, 0.5), 0.25);
    }
}
