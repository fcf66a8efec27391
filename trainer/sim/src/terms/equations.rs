//! Gymnasium's classic control tasks. Their own equations move them, and their scenes only hold and draw the state.

use std::f64::consts::{PI, TAU};

use saccade_physics::{Model, Object};
use serde::Deserialize;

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
    pub(crate) fn fit(self, model: &Model) -> bool {
        let coordinates = if self == Self::Pendulum { 1 } else { 2 };
        (model.nq(), model.count(Object::Actuator)) == (coordinates, 1)
    }

    /// Follows the task's start noise.
    pub(crate) fn reset(self, qpos: &mut [f64], qvel: &mut [f64]) {
        if matches!(self, Self::MountainCar | Self::MountainCarContinuous) {
            self.put_car(qpos, qvel, VALLEY_FLOOR + qpos[0], 0.0);
        }
    }

    /// Gives the step's cost, which only the pendulum has.
    pub(crate) fn step(self, qpos: &mut [f64], qvel: &mut [f64], ctrl: f64) -> f64 {
        match self {
            Self::Pendulum => return step_pendulum(&mut qpos[0], &mut qvel[0], ctrl),
            Self::CartPole => step_cart_pole(qpos, qvel, ctrl),
            Self::MountainCar => self.step_car(qpos, qvel, 0.001 * ctrl),
            Self::MountainCarContinuous => self.step_car(qpos, qvel, 0.0015 * ctrl),
        }
        0.0
    }

    fn step_car(self, qpos: &mut [f64], qvel: &mut [f64], force: f64) {
        let speed = (qvel[0] + force - 0.0025 * (3.0 * qpos[0]).cos()).clamp(-0.07, 0.07);
        let x = (qpos[0] + speed).clamp(LEFT_WALL, 0.6);
        self.put_car(qpos, qvel, x, if x == LEFT_WALL { speed.max(0.0) } else { speed });
    }

    /// The second coordinate only keeps the car on the rendered hill.
    fn put_car(self, qpos: &mut [f64], qvel: &mut [f64], x: f64, speed: f64) {
        let stored = |value: f64| if self == Self::MountainCarContinuous { f64::from(value as f32) } else { value };
        (qpos[0], qpos[1], qvel[0]) = (stored(x), 0.45 * (3.0 * x).sin(), stored(speed));
    }
}

/// A rod of 1 m and 1 kg, under a gravity of 10. The cost is of the state before the step.
fn step_pendulum(angle: &mut f64, speed: &mut f64, torque: f64) -> f64 {
    const STEP: f64 = 0.05;
    let cost = ((*angle + PI).rem_euclid(TAU) - PI).powi(2) + 0.1 * speed.powi(2) + 0.001 * torque.powi(2);
    *speed = (*speed + (15.0 * angle.sin() + 3.0 * torque) * STEP).clamp(-8.0, 8.0);
    *angle += *speed * STEP;
    cost
}

fn step_cart_pole(qpos: &mut [f64], qvel: &mut [f64], force: f64) {
    const STEP: f64 = 0.02;
    const POLE_MASS: f64 = 0.1;
    const TOTAL_MASS: f64 = 1.1;
    const HALF_LENGTH: f64 = 0.5;
    let ((sin, cos), spin) = (qpos[1].sin_cos(), qvel[1]);
    let push = (force + POLE_MASS * HALF_LENGTH * spin * spin * sin) / TOTAL_MASS;
    let of_pole = (9.8 * sin - push * cos) / (HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS));
    let of_cart = push - POLE_MASS * HALF_LENGTH * of_pole * cos / TOTAL_MASS;
    for (joint, acceleration) in [of_cart, of_pole].into_iter().enumerate() {
        qpos[joint] += qvel[joint] * STEP;
        qvel[joint] += acceleration * STEP;
    }
}
