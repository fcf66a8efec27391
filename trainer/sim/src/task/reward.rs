//! The library of reward terms.

use saccade_support::document::any_case;
use serde::Deserialize;

use super::Sight;
use super::condition::Condition;
use super::values::{Mistake, Named, Names, Span, one};
use crate::env::EnvState;
use crate::equations;

/// Contact forces at or above this many newtons count in full as pressing.
const FULL_PRESS: f64 = 5.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Reward {
    Near {
        from: Named,
        to: Named,
        sharpness: f64,
        #[serde(default, deserialize_with = "any_case")]
        when: Vec<Condition>,
        weight: f64,
    },
    Facing {
        from: Named,
        to: Named,
        sharpness: f64,
        weight: f64,
    },
    Progress {
        weight: f64,
    },
    Alive {
        weight: f64,
    },
    FollowSpeed {
        command: Named,
        joint: Option<Named>,
        point: Option<Named>,
        #[serde(default, deserialize_with = "any_case")]
        motion: Motion,
        sharpness: f64,
        weight: f64,
    },
    ContactCost {
        clip: Option<f64>,
        most: Option<f64>,
        weight: f64,
    },
    Action {
        joint: Named,
        #[serde(default, deserialize_with = "any_case")]
        when: Vec<Condition>,
        weight: f64,
    },
    ActionSize {
        weight: f64,
    },
    ActionChange {
        weight: f64,
    },
    SwingCost {
        weight: f64,
    },
    PoseError {
        joints: Vec<Named>,
        weight: f64,
    },
    Pressing {
        geom: Named,
        weight: f64,
    },
    Bonus {
        #[serde(default, deserialize_with = "any_case")]
        when: Vec<Condition>,
        weight: f64,
    },
    Rise {
        point: Named,
        heights: Span,
        #[serde(default, deserialize_with = "any_case")]
        when: Vec<Condition>,
        weight: f64,
    },
    Aligned {
        from: Named,
        to: Named,
        #[serde(default = "one")]
        symmetry: f64,
        weight: f64,
    },
    Tilt {
        point: Named,
        weight: f64,
    },
    Velocity {
        joint: Named,
        weight: f64,
    },
    Deviation {
        joint: Named,
        #[serde(default)]
        from: f64,
        #[serde(default = "one")]
        unit: f64,
        #[serde(default, deserialize_with = "any_case")]
        when: Vec<Condition>,
        weight: f64,
    },
    Clearance {
        joint: Named,
        floor: f64,
        range: Span,
        penalty: f64,
        weight: f64,
    },
}

/// Along or about a point's own axes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Motion {
    #[default]
    Forward,
    Leftward,
    Turning,
}

impl Motion {
    fn of(self, point: &Named, sight: Sight) -> f64 {
        let [spin, velocity] = sight.motion(point).map(|vector| sight.seen_from(point, vector));
        match self {
            Self::Forward => velocity.x,
            Self::Leftward => velocity.y,
            Self::Turning => spin.z,
        }
    }
}

impl Reward {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        if let Self::Action { when, .. }
        | Self::Near { when, .. }
        | Self::Bonus { when, .. }
        | Self::Rise { when, .. }
        | Self::Deviation { when, .. } = self
        {
            when.iter_mut().try_for_each(|condition| condition.resolve(names))?;
        }
        match self {
            Self::Near { from, to, .. } | Self::Aligned { from, to, .. } | Self::Facing { from, to, .. } => {
                names.resolve_points([from, to])
            }
            Self::FollowSpeed { joint, point, .. } if joint.is_some() == point.is_some() => {
                Err(("it follows one thing".to_owned(), "give it either `joint` or `point`".to_owned()))
            }
            Self::FollowSpeed { command, joint, point, .. } => (command.resolve("command", &names.commands))
                .and(names.resolve_coordinates(joint))
                .and(names.resolve_points(point)),
            Self::PoseError { joints, .. } => {
                joints.iter_mut().try_for_each(|joint| joint.resolve("joint", &names.joints))
            }
            Self::Action { joint, .. } => joint.resolve("joint", &names.joints),
            Self::Pressing { geom, .. } => names.resolve_geoms([geom]),
            Self::Rise { heights, .. } if heights.high - heights.low < 1e-6 => {
                Err(("`heights` are the same".to_owned(), "make the second higher".to_owned()))
            }
            Self::Deviation { unit, .. } if *unit < 1e-6 => {
                Err((format!("`unit` is {unit}"), "make it at least 1e-6".to_owned()))
            }
            Self::Rise { point, .. } | Self::Tilt { point, .. } => names.resolve_points([point]),
            Self::Velocity { joint, .. } | Self::Deviation { joint, .. } | Self::Clearance { joint, .. } => {
                names.resolve_coordinates([joint])
            }
            Self::ActionSize { .. }
            | Self::ActionChange { .. }
            | Self::SwingCost { .. }
            | Self::Bonus { .. }
            | Self::Progress { .. }
            | Self::Alive { .. }
            | Self::ContactCost { .. } => Ok(()),
        }
    }

    pub(crate) fn earned(&self, sight: Sight, action: &[f32], env: &EnvState) -> f64 {
        match self {
            Self::Action { when, .. }
            | Self::Near { when, .. }
            | Self::Bonus { when, .. }
            | Self::Rise { when, .. }
            | Self::Deviation { when, .. }
                if !Condition::all_hold(when, sight) =>
            {
                0.0
            }
            Self::Near { from, to, sharpness, weight, .. } => {
                weight * (1.0 - (sharpness * sight.distance(from, to)).tanh())
            }
            Self::Facing { from, to, sharpness, weight } => {
                weight * (1.0 - (sharpness * sight.off_axis(from, to)).tanh())
            }
            Self::Progress { weight } => weight * env.progress.speed,
            Self::Alive { weight } => weight * f64::from(!sight.is_terminal()),
            Self::FollowSpeed { command, joint, point, motion, sharpness, weight } => {
                let of_point = point.as_ref().map(|point| motion.of(point, sight));
                let speed = of_point.or(joint.as_ref().map(|joint| sight.speed(joint))).unwrap_or(0.0);
                weight * (1.0 - (sharpness * (speed - sight.command(command)).abs()).tanh())
            }
            Self::ContactCost { clip, most, weight } => {
                let [clip, most] = [clip, most].map(|limit| limit.map_or(f64::INFINITY, f64::abs));
                let forces = sight.physics.data.cfrc_ext().as_flattened().iter();
                (weight * forces.map(|force| force.clamp(-clip, clip).powi(2)).sum::<f64>()).clamp(-most, most)
            }
            Self::Action { joint, weight, .. } => weight * f64::from(action[joint.index].clamp(-1.0, 1.0)),
            Self::ActionSize { weight } => weight * f64::from(action.iter().map(|value| value * value).sum::<f32>()),
            Self::ActionChange { weight } => {
                weight
                    * f64::from(
                        action.iter().zip(&env.last_action).map(|(now, last)| (now - last).powi(2)).sum::<f32>(),
                    )
            }
            Self::SwingCost { weight } => weight * equations::swing_cost(&env.physics, sight.physics),
            Self::PoseError { joints, weight } => {
                let error = |joint: &Named| sight.angle(joint.index) - sight.task.contract.start_pose[joint.index];
                weight * joints.iter().map(|joint| error(joint).powi(2)).sum::<f64>()
            }
            Self::Pressing { geom, weight } => {
                let force = sight.physics.contact_force(geom.index, |other| sight.task.is_robot_geom(other));
                weight * (force / FULL_PRESS).min(1.0)
            }
            Self::Bonus { weight, .. } => *weight,
            Self::Rise { point, heights: Span { low, high }, weight, .. } => {
                weight * ((sight.point(point).z - low) / (high - low)).clamp(0.0, 1.0)
            }
            Self::Aligned { from, to, symmetry, weight } => {
                weight * (1.0 + (symmetry * sight.yaw(Some(from), to)).cos()) / 2.0
            }
            Self::Tilt { point, weight } => weight * (1.0 - sight.axes(point).z_axis.z),
            Self::Velocity { joint, weight } => weight * sight.speed(joint),
            Self::Deviation { joint, from, unit, weight, .. } => {
                weight * ((sight.coordinate(joint) - from) / unit).powi(2)
            }
            Self::Clearance { joint, floor, range, penalty, weight } => {
                let height = (sight.coordinate(joint) - floor).clamp(range.low, range.high);
                weight * if height >= 0.0 { height } else { -penalty * height * height }
            }
        }
    }
}
