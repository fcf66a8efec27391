//! Gymnasium's classic control tasks. Their own equations move them, and their scenes only hold and draw the state.

use std::f64::consts::{PI, TAU};

use saccade_physics::{Model, Object, Real};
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
    pub(crate) fn step<R: Real>(self, qpos: &mut [R], qvel: &mut [R], ctrl: R) -> R {
        match self {
            Self::Pendulum => return step_pendulum(&mut qpos[0], &mut qvel[0], ctrl),
            Self::CartPole => step_cart_pole(qpos, qvel, ctrl),
            Self::MountainCar => self.step_car(qpos, qvel, ctrl * 0.001),
            Self::MountainCarContinuous => self.step_car(qpos, qvel, ctrl * 0.0015),
        }
        R::default()
    }

    fn step_car<R: Real>(self, qpos: &mut [R], qvel: &mut [R], force: R) {
        let (_, slope) = (qpos[0] * 3.0).sin_cos();
        let speed = (qvel[0] + force - slope * 0.0025).clip(-0.07, 0.07);
        let x = (qpos[0] + speed).clip(LEFT_WALL, 0.6);
        self.put_car(qpos, qvel, x, R::select(x.above(LEFT_WALL), speed, speed.max(R::default())));
    }

    /// The second coordinate only keeps the car on the rendered hill.
    fn put_car<R: Real>(self, qpos: &mut [R], qvel: &mut [R], x: R, speed: R) {
        let stored = |value: R| if self == Self::MountainCarContinuous { value.to_single() } else { value };
        (qpos[0], qpos[1], qvel[0]) = (stored(x), (x * 3.0).sin_cos().0 * 0.45, stored(speed));
    }
}

/// A rod of 1 m and 1 kg, under a gravity of 10. The cost is of the state before the step.
fn step_pendulum<R: Real>(angle: &mut R, speed: &mut R, torque: R) -> R {
    const STEP: f64 = 0.05;
    let from_upright = R::from_fn(|lane| (angle.lane(lane) + PI).rem_euclid(TAU) - PI);
    let cost = from_upright.squared() + speed.squared() * 0.1 + torque.squared() * 0.001;
    *speed = (*speed + (angle.sin_cos().0 * 15.0 + torque * 3.0) * STEP).clip(-8.0, 8.0);
    *angle = *angle + *speed * STEP;
    cost
}

fn step_cart_pole<R: Real>(qpos: &mut [R], qvel: &mut [R], force: R) {
    const STEP: f64 = 0.02;
    const POLE_MASS: f64 = 0.1;
    const TOTAL_MASS: f64 = 1.1;
    const HALF_LENGTH: f64 = 0.5;
    let ((sin, cos), spin) = (qpos[1].sin_cos(), qvel[1]);
    let push = (force + spin * (POLE_MASS * HALF_LENGTH) * spin * sin) / TOTAL_MASS;
    let of_pole = (sin * 9.8 - push * cos) / ((R::splat(4.0 / 3.0) - cos * POLE_MASS * cos / TOTAL_MASS) * HALF_LENGTH);
    let of_cart = push - of_pole * (POLE_MASS * HALF_LENGTH) * cos / TOTAL_MASS;
    for (joint, acceleration) in [of_cart, of_pole].into_iter().enumerate() {
        qpos[joint] = qpos[joint] + qvel[joint] * STEP;
        qvel[joint] = qvel[joint] + acceleration * STEP;
    }
}
