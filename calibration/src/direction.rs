//! Which way a joint's ticks run, from a movement that a person makes by hand.

use glam::DVec3;
use saccade_contract::Robot;
use serde::Deserialize;

use crate::{Clearance, builtin};

/// A person who fails this often to make the movement is not going to.
const ATTEMPTS: usize = 6;

/// One way to turn a joint.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Movement {
    /// What to tell the person.
    pub words: String,
    /// Whether the joint's angle rises with it.
    pub rises: bool,
}

impl Movement {
    /// The joint's two ways. None if the robot file has no body that it turns.
    pub fn both(robot: &Robot, joint: &str) -> Option<[Self; 2]> {
        builtin::movements(robot, joint).or_else(|| Self::from_axis(robot, joint))
    }

    /// By the right-hand rule, about the axis of the world that is nearest the joint's own.
    fn from_axis(robot: &Robot, joint: &str) -> Option<[Self; 2]> {
        let mut bodies = robot.bodies.iter().zip(robot.body_poses(&Clearance::new(robot).middle()));
        let axis = bodies.find_map(|(body, pose)| {
            let hinge = body.hinge.as_ref().filter(|hinge| hinge.joint == joint)?;
            Some(DVec3::from(pose.apply(hinge.axis)) - DVec3::from(pose.position))
        })?;
        let nearest = axis.abs().max_position();
        let side = ["in front of the robot", "the robot's own left", "above"][nearest];
        Some([("anticlockwise", true), ("clockwise", false)].map(|(way, is_right_handed)| Self {
            words: format!("With the other joints halfway between their stops, turn it {way} as seen from {side}"),
            rises: is_right_handed == (axis[nearest] > 0.0),
        }))
    }

    /// Whether the joint is reversed. `make` has a movement made, and says whether the ticks rose, if that was clear.
    ///
    /// The two ways are asked for in turn, as the joint may start at a stop. An answer other than the `believed` one
    /// counts only when the next movement agrees. None if no answer comes.
    pub fn measure<E>(
        both: &[Self; 2],
        believed: bool,
        mut make: impl FnMut(&Self) -> Result<Option<bool>, E>,
    ) -> Result<Option<bool>, E> {
        let mut expected = believed;
        for movement in both.iter().cycle().take(ATTEMPTS) {
            let Some(reversed) = make(movement)?.map(|ticks_rose| ticks_rose != movement.rises) else { continue };
            if std::mem::replace(&mut expected, reversed) == reversed {
                return Ok(Some(reversed));
            }
        }
        Ok(None)
    }
}
