use serde::{Deserialize, Serialize};

/// The acceleration-limited motion profile that a servo runs between its target and its position loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ramp {
    /// The angle that the position loop is given.
    #[serde(rename = "aim")]
    pub setpoint: f64,
    /// How fast that moves.
    pub speed: f64,
}

impl Ramp {
    /// At this angle.
    pub fn at_rest(setpoint: f64) -> Self {
        Self { setpoint, speed: 0.0 }
    }

    /// Returns the new setpoint. It can always stop at the target, so it trails a moving one by its braking distance.
    pub fn advance(&mut self, target: f64, acceleration: f64, seconds: f64) -> f64 {
        let (left, change) = (target - self.setpoint, acceleration * seconds);
        let stoppable = (2.0 * acceleration * left.abs() + change * change / 4.0).sqrt() - change / 2.0;
        let wanted = stoppable.min(left.abs() / seconds).copysign(left);
        self.speed += (wanted - self.speed).clamp(-change, change);
        self.setpoint += self.speed * seconds;
        self.setpoint
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_takes_as_long_as_its_acceleration_needs_and_stops_at_its_target() {
        let mut ramp = Ramp::at_rest(0.0);
        let setpoints: Vec<f64> = (0..150).map(|_| ramp.advance(2.0, 8.0, 0.01)).collect();
        // Two radians at 8 rad/s² take a second, with half the way done in half of it.
        assert!((setpoints[49] - 1.0).abs() < 0.03 && setpoints[89] < 1.98, "{setpoints:?}");
        assert!(setpoints.iter().all(|&setpoint| setpoint < 2.001), "{setpoints:?}");
        assert!((setpoints[105] - 2.0).abs() < 1e-9, "{setpoints:?}");
    }
}
