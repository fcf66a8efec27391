//! A robot's angles as LeRobot reports them for the same pose.

use saccade_contract::Robot;

use super::lerobot::GRIPPER;
use crate::JointZero;
use crate::zero::RADIANS_PER_TICK;

/// LeRobot divides a turn by 4095, where a servo has 4096 ticks.
const DEGREES_PER_TICK: f64 = 360.0 / 4095.0;

/// Degrees from the middle of each joint's sweep, and 0 to 100 along the gripper's.
pub struct LerobotUnits {
    /// For each of the robot's joints: its zero, and the ticks of its sweep.
    joints: Vec<(JointZero, [f64; 2])>,
}

impl LerobotUnits {
    /// None unless every joint has a bus servo. A joint that was never swept counts as swept over its range.
    pub fn of(robot: &Robot) -> Option<Self> {
        let zeros = JointZero::all_of(robot);
        let joints = robot.joints.iter().map(|joint| {
            let zero = zeros.iter().find(|zero| zero.name == joint.name)?;
            let [one, other] = joint.range.map(|angle| tick(zero, angle));
            Some((
                zero.clone(),
                zero.sweep.map_or([one.min(other), one.max(other)], |sweep| sweep.ticks.map(f64::from)),
            ))
        });
        joints.collect::<Option<Vec<_>>>().filter(|joints| !joints.is_empty()).map(|joints| Self { joints })
    }

    /// `angles` are in the robot's order.
    pub fn convert(&self, angles: &[f64]) -> Vec<f32> {
        let convert = |((zero, [low, high]), &angle): (&(JointZero, [f64; 2]), &f64)| {
            let percent = 100.0 * ((tick(zero, angle) - low) / (high - low)).clamp(0.0, 1.0);
            match (zero.name == GRIPPER, zero.reversed) {
                (true, true) => 100.0 - percent,
                (true, false) => percent,
                (false, _) => (tick(zero, angle) - low.midpoint(*high)) * DEGREES_PER_TICK,
            }
        };
        self.joints.iter().zip(angles).map(|joint| convert(joint) as f32).collect()
    }
}

fn tick(zero: &JointZero, angle: f64) -> f64 {
    f64::from(zero.zero_tick) + angle / RADIANS_PER_TICK * if zero.reversed { -1.0 } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn degrees_are_from_the_middle_of_the_sweep_and_the_gripper_is_in_percent() {
        let joint = |name: &str, reversed| {
            let zero =
                JointZero { name: name.to_owned(), id: None, zero_tick: 2047, reversed, zero_error: None, sweep: None };
            (zero, [748.0, 3410.0])
        };
        let units =
            LerobotUnits { joints: vec![joint("elbow_flex", false), joint(GRIPPER, false), joint(GRIPPER, true)] };
        for (got, wanted) in units.convert(&[0.0, 3.0, 0.0]).into_iter().zip([-2.813, 100.0, 51.202]) {
            assert!((got - wanted).abs() < 1e-3, "{got} is not {wanted}");
        }
    }
}
