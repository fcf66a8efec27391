//! What a task's domain randomisation covers, for comparing a real robot with it.

use super::Task;
use crate::randomise::{DynamicsTerm, VisualTerm};
use crate::values::Interval;

/// Each is the lowest and the highest value that an episode can have.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ranges {
    /// As a share of the model's.
    pub servo_gain: [f64; 2],
    /// In seconds.
    pub command_delay: [f64; 2],
    /// In seconds, from a frame's exposure to the step that uses it.
    pub camera_delay: [f64; 2],
    /// In radians, for each of the policy's joints.
    pub joint_offsets: Vec<[f64; 2]>,
    /// Of the object that is grasped: its hue in degrees, its saturation and its value.
    pub object_colour: Option<[[f64; 2]; 3]>,
}

impl Task {
    /// Those of training, after any measurements.
    pub fn ranges(&self) -> Ranges {
        let ends = |Interval { low, high }: Interval| [low, high];
        let object = self.spec.grasp.as_ref().map(|grasp| &grasp.object);
        let object_colour = self.spec.looks.iter().find_map(|term| match term {
            VisualTerm::Colour(colour) if colour.geom.as_ref().is_some_and(|geom| Some(&geom.name) == object) => {
                Some([colour.hue_degrees.map_or([0.0, 360.0], ends), ends(colour.saturation), ends(colour.value)])
            }
            _ => None,
        });
        let ([command_delay, camera_delay], joint_offsets) = ([[0.0; 2]; 2], vec![[0.0; 2]; self.joint_spreads.len()]);
        let mut ranges = Ranges { servo_gain: [1.0; 2], command_delay, camera_delay, joint_offsets, object_colour };
        for term in &self.spec.dynamics {
            match *term {
                DynamicsTerm::ServoGain { scale, .. } => ranges.servo_gain = ends(scale),
                DynamicsTerm::CommandDelay { seconds } => ranges.command_delay = ends(seconds),
                DynamicsTerm::CameraDelay { seconds } => ranges.camera_delay = ends(seconds),
                DynamicsTerm::JointOffset { degrees } => ranges.joint_offsets.fill(ends(degrees).map(f64::to_radians)),
                _ => {}
            }
        }
        for (spread, offset) in self.joint_spreads.iter().zip(&mut ranges.joint_offsets) {
            *offset = spread.offset.map_or(*offset, ends);
            ranges.servo_gain = spread.gain.map_or(ranges.servo_gain, ends);
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use crate::{Measurements, Task};

    #[test]
    fn a_measured_zero_error_widens_the_range_of_its_own_joint() {
        let task = Task::load("so101-reach").unwrap();
        let (mut robot, mut expected) = (task.describe_robot(""), task.ranges().joint_offsets);
        robot.servos[1].zero_error = Some(0.1);
        expected[1] = [-0.1, 0.1];
        assert_eq!(task.fitted_to(&Measurements::of(&robot)).unwrap().ranges().joint_offsets, expected);
    }
}
