//! A Go2's motors. They follow the last command for ever, as no source says that they do anything else.

use std::collections::VecDeque;
use std::time::Duration;

use saccade_unitree::{MOTORS, MotorCmd};

/// From a command's arrival to its torque.
const LATENCY: Duration = Duration::from_millis(5);
/// Of a hip, a thigh and a calf: the greatest torque, and the speed at which none is left.
const LIMITS: [[f64; 2]; 3] = [[23.7, 30.1], [23.7, 30.1], [45.43, 15.7]];
/// The gears' dry friction in N·m, and the speed over which it changes sign.
const FRICTION: [f64; 2] = [0.25, 0.3];
/// Their torque, as a share of what they are asked for.
const STRENGTH: f64 = 0.95;

#[derive(Default)]
pub(super) struct Motors {
    in_transit: VecDeque<(Duration, [MotorCmd; MOTORS])>,
    pub(super) command: [MotorCmd; MOTORS],
    /// As they estimate it.
    pub(super) torque: [f64; MOTORS],
}

impl Motors {
    pub(super) fn send(&mut self, now: Duration, command: [MotorCmd; MOTORS]) {
        self.in_transit.push_back((now + LATENCY, command));
    }

    /// Whether every one only resists motion.
    pub(super) fn are_damping(&self) -> bool {
        self.command.iter().all(|it| it.mode == 1 && it.kp == 0.0 && it.dq == 0.0 && it.tau == 0.0 && it.kd > 0.0)
    }

    /// The torques on the joints, given each one's angle and speed.
    pub(super) fn step(&mut self, now: Duration, joint: impl Fn(usize) -> [f64; 2]) -> [f64; MOTORS] {
        while let Some((_, command)) = self.in_transit.pop_front_if(|(due, _)| *due <= now) {
            self.command = command;
        }
        std::array::from_fn(|index| {
            let (MotorCmd { mode, q, dq, tau, kp, kd, .. }, [angle, speed]) = (self.command[index], joint(index));
            let ([q, dq, tau, kp, kd], [most, top_speed]) = ([q, dq, tau, kp, kd].map(f64::from), LIMITS[index % 3]);
            let wanted = if mode == 1 { tau + kp * (q - angle) + kd * (dq - speed) } else { 0.0 };
            // The full torque lasts to half of the top speed.
            let left = |speed: f64| most * (2.0 - 2.0 * speed / top_speed).clamp(0.0, 1.0);
            self.torque[index] = wanted.max(-left(-speed)).min(left(speed));
            STRENGTH * self.torque[index] - FRICTION[0] * (speed / FRICTION[1]).clamp(-1.0, 1.0)
        })
    }
}
