//! Replays a real robot's commands through the limiter, a delay and servos, as training models them.

use std::collections::VecDeque;

use saccade_contract::Ramp;
use saccade_firmware::JointLimiter;

use super::World;

/// The robot holds its first targets for this many seconds, so that it starts with its sag.
const SETTLING: f64 = 0.2;

/// How all of a robot's servos respond.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServoResponse {
    /// As a share of the model's.
    pub gain: f64,
    /// In seconds.
    pub delay: f64,
    /// Of the servo's own ramp, in radians a second squared.
    pub acceleration: f64,
}

impl World {
    /// Starts at rest with the targets `start`, and sends one of `goals` in each control period. Gives the joints'
    /// positions as each is sent, until the simulation diverges. All are in the units of the task's contract.
    pub fn replay(&mut self, start: &[f64], goals: &[Vec<f64>], response: ServoResponse) -> Vec<Vec<f64>> {
        let (task, timestep, micro) = (self.task.clone(), self.timestep, |position: f64| (position * 1e6) as i32);
        let (period, steps) = (task.contract.control_period, |seconds: f64| (seconds / timestep).round() as usize);
        let mut limiters = Vec::from_iter(start.iter().map(|&position| JointLimiter::at_rest(micro(position))));
        let mut ramps = Vec::from_iter(start.iter().map(|&position| Ramp::at_rest(position)));
        let mut line = VecDeque::from_iter(start.repeat(steps(response.delay)));
        let (periods, mut positions) = (goals.iter().map(|goal| (&goal[..], period)), Vec::new());
        self.set_positions(start);
        for (goal, seconds) in [(start, SETTLING)].into_iter().chain(periods) {
            let addresses = task.addresses.iter().enumerate();
            positions.push(Vec::from_iter(addresses.clone().map(|(joint, at)| self.angle(joint) * at.transmission)));
            for _ in 0..steps(seconds) {
                for (joint, address) in addresses.clone() {
                    limiters[joint].advance(micro(goal[joint]), (timestep * 1e6) as u32, &task.limits[joint]);
                    line.push_back(f64::from(limiters[joint].position()) / 1e6);
                    let target = line.pop_front().unwrap_or_default();
                    let setpoint = ramps[joint].advance(target, response.acceleration * address.transmission, timestep);
                    self.drive(joint, setpoint / address.transmission, response.gain, task.contract.max_torque[joint]);
                }
                if !self.step() {
                    return positions.split_off(1);
                }
            }
        }
        positions.split_off(1)
    }
}
