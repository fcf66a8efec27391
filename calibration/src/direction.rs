//! Detects whether a servo is reversed, from movements that the operator makes by hand.

use std::collections::HashMap;

use glam::DVec3;
use saccade_contract::Robot;
use serde::Deserialize;

use crate::{CollisionChecker, builtin_robot};

/// Movements requested before giving up.
const ATTEMPTS: usize = 6;

/// One direction in which to turn a joint.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Movement {
    /// The instruction for the operator.
    pub words: String,
    /// Whether the joint's angle rises with it.
    pub rises: bool,
}

impl Movement {
    /// The joint's two directions. None if it moves no body of the robot file.
    pub fn both(robot: &Robot, joint: &str) -> Option<[Self; 2]> {
        let mut builtin: HashMap<String, [Self; 2]> =
            toml::from_str(include_str!("../../models/robots/so101-movements.toml")).expect("a test reads it");
        builtin.remove(joint).filter(|_| robot.model == builtin_robot().model).or_else(|| Self::from_axis(robot, joint))
    }

    /// By the right-hand rule, about the axis of the world that is nearest the joint's own.
    fn from_axis(robot: &Robot, joint: &str) -> Option<[Self; 2]> {
        let bodies = robot.bodies.iter().zip(robot.body_poses(&CollisionChecker::new(robot).mid_pose()));
        let moved = bodies.filter_map(|(body, pose)| {
            let own = body.hinge.iter().chain(&body.slide).find(|own| own.joint == joint)?;
            let axis = DVec3::from(pose.apply(own.axis)) - DVec3::from(pose.position);
            Some((body, axis * own.multiplier.signum(), own.multiplier))
        });
        let (body, axis, _) = moved.min_by_key(|&(.., multiplier)| multiplier != 1.0)?;
        let nearest = axis.abs().max_position();
        if body.slide.is_some() {
            let [along, against] =
                [["forwards", "backwards"], ["to the robot's own left", "to the robot's own right"], ["up", "down"]]
                    [nearest];
            return Some([(along, true), (against, false)].map(|(way, is_along)| Self {
                words: format!("With the other joints halfway between their stops, slide `{}` {way}", body.name),
                rises: is_along == (axis[nearest] > 0.0),
            }));
        }
        let side = ["in front of the robot", "the robot's own left", "above"][nearest];
        Some([("anticlockwise", true), ("clockwise", false)].map(|(way, is_right_handed)| Self {
            words: format!("With the other joints halfway between their stops, turn it {way} as seen from {side}"),
            rises: is_right_handed == (axis[nearest] > 0.0),
        }))
    }

    /// Whether the joint is reversed. `make` requests a movement, and returns whether the ticks rose, if that was
    /// clear.
    ///
    /// The two directions alternate, as the joint may start at a stop. A result that contradicts `believed` counts only
    /// when the next movement agrees. None if no movement is conclusive.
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
