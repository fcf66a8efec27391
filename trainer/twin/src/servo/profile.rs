//! The trapezoidal profile by which a servo approaches its goal.

/// The position loop's setpoint, in ticks with whole turns counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Profile {
    pub(super) position: f64,
    speed: f64,
}

impl Profile {
    pub(super) fn at_rest(position: f64) -> Self {
        Self { position, speed: 0.0 }
    }

    /// It always leaves room to stop at the goal, so it trails a moving one by its braking distance.
    pub(super) fn advance(&mut self, goal: f64, max_speed: f64, acceleration: f64, seconds: f64) {
        let distance = goal - self.position;
        // With no limit and no distance the root is NaN, which `min` passes over.
        let wanted = max_speed.min(distance.abs() / seconds).min((2.0 * acceleration * distance.abs()).sqrt());
        let change = acceleration * seconds;
        self.speed += (wanted.copysign(distance) - self.speed).clamp(-change, change);
        self.position += self.speed * seconds;
    }
}
