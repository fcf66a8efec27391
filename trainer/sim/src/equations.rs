//! Gymnasium's classic control tasks. Their own equations move them, and their scenes only hold and draw the state.

use std::f64::consts::{PI, TAU};

use mujoco_rs::prelude::MjModel;
use serde::Deserialize;

use crate::physics::Physics;

const VALLEY_FLOOR: f64 = -0.5;
const LEFT_WALL: f64 = -1.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Equations {
    Pendulum,
    CartPole,
    MountainCar,
    MountainCarContinuous,
}

impl Equations {
    /// Whether the scene has the coordinates and the one actuator that they use.
    pub(crate) fn fit(self, model: &MjModel) -> bool {
        let coordinates = if self == Self::Pendulum { 1 } else { 2 };
        (model.qpos0().len(), model.actuator_trnid().len()) == (coordinates, 1)
    }

    /// Follows the task's start noise.
    pub(crate) fn start(self, physics: &mut Physics) {
        if matches!(self, Self::MountainCar | Self::MountainCarContinuous) {
            self.put_car(physics, VALLEY_FLOOR + physics.data.qpos()[0], 0.0);
        }
    }

    pub(crate) fn step(self, physics: &mut Physics) {
        match self {
            Self::Pendulum => swing(physics),
            Self::CartPole => push_cart(physics),
            Self::MountainCar => self.drive(physics, 0.001),
            Self::MountainCarContinuous => self.drive(physics, 0.0015),
        }
    }

    fn drive(self, physics: &mut Physics, power: f64) {
        let (place, speed) = (physics.data.qpos()[0], physics.data.qvel()[0]);
        let speed = (speed + power * physics.data.ctrl()[0] - 0.0025 * (3.0 * place).cos()).clamp(-0.07, 0.07);
        let place = (place + speed).clamp(LEFT_WALL, 0.6);
        self.put_car(physics, place, if place == LEFT_WALL { speed.max(0.0) } else { speed });
    }

    /// The second coordinate only keeps the car on the drawn hill.
    fn put_car(self, physics: &mut Physics, place: f64, speed: f64) {
        let stored = |value: f64| if self == Self::MountainCarContinuous { f64::from(value as f32) } else { value };
        physics.data.qpos_mut().copy_from_slice(&[stored(place), 0.45 * (3.0 * place).sin()]);
        physics.data.qvel_mut()[0] = stored(speed);
    }
}

/// A rod of 1 m and 1 kg, under a gravity of 10.
fn swing(physics: &mut Physics) {
    const STEP: f64 = 0.05;
    let data = &mut physics.data;
    let speed = (data.qvel()[0] + (15.0 * data.qpos()[0].sin() + 3.0 * data.ctrl()[0]) * STEP).clamp(-8.0, 8.0);
    data.qvel_mut()[0] = speed;
    data.qpos_mut()[0] += speed * STEP;
}

/// Of the pendulum's saved state from before a step, and the torque of that step.
pub(crate) fn swing_cost(before: &[f64], physics: &Physics) -> f64 {
    let &[_time, angle, speed, ..] = before else { return 0.0 };
    ((angle + PI).rem_euclid(TAU) - PI).powi(2) + 0.1 * speed.powi(2) + 0.001 * physics.data.ctrl()[0].powi(2)
}

fn push_cart(physics: &mut Physics) {
    const STEP: f64 = 0.02;
    const POLE_MASS: f64 = 0.1;
    const TOTAL_MASS: f64 = 1.1;
    const HALF_LENGTH: f64 = 0.5;
    let data = &mut physics.data;
    let ((sin, cos), spin) = (data.qpos()[1].sin_cos(), data.qvel()[1]);
    let push = (data.ctrl()[0] + POLE_MASS * HALF_LENGTH * spin * spin * sin) / TOTAL_MASS;
    let of_pole = (9.8 * sin - push * cos) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS));
    let of_cart = push - POLE_MASS * HALF_LENGTH * of_pole * cos / TOTAL_MASS;
    for (joint, acceleration) in [of_cart, of_pole].into_iter().enumerate() {
        let speed = data.qvel()[joint];
        data.qpos_mut()[joint] += speed * STEP;
        data.qvel_mut()[joint] += acceleration * STEP;
    }
}
