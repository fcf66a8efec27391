//! The library of reward terms.

use serde::Deserialize;

use super::Sight;
use super::condition::Condition;
use super::values::{Mistake, Named, Names, Span, one};

/// Contact forces at or above this many newtons count in full as pressing.
const FULL_PRESS: f64 = 5.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Reward {
    Near {
        from: Named,
        to: Named,
        sharpness: f64,
        weight: f64,
    },
    ActionSize {
        weight: f64,
    },
    ActionChange {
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
        #[serde(default)]
        when: Vec<Condition>,
        weight: f64,
    },
    Rise {
        point: Named,
        heights: Span,
        #[serde(default)]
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
        #[serde(default)]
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

impl Reward {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        if let Self::Bonus { when, .. } | Self::Rise { when, .. } | Self::Deviation { when, .. } = self {
            when.iter_mut().try_for_each(|condition| condition.resolve(names))?;
        }
        match self {
            Self::Near { from, to, .. } | Self::Aligned { from, to, .. } => names.resolve_points([from, to]),
            Self::PoseError { joints, .. } => {
                joints.iter_mut().try_for_each(|joint| joint.resolve("joint", &names.joints))
            }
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
            Self::ActionSize { .. } | Self::ActionChange { .. } | Self::Bonus { .. } => Ok(()),
        }
    }

    pub(crate) fn earned(&self, sight: Sight, action: &[f32], last_action: &[f32]) -> f64 {
        match self {
            Self::Bonus { when, .. } | Self::Rise { when, .. } | Self::Deviation { when, .. }
                if !Condition::all_hold(when, sight) =>
            {
                0.0
            }
            Self::Near { from, to, sharpness, weight } => {
                weight * (1.0 - (sharpness * sight.distance(from, to)).tanh())
            }
            Self::ActionSize { weight } => weight * f64::from(action.iter().map(|value| value * value).sum::<f32>()),
            Self::ActionChange { weight } => {
                weight * f64::from(action.iter().zip(last_action).map(|(now, last)| (now - last).powi(2)).sum::<f32>())
            }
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
            Self::Tilt { point, weight } => weight * (1.0 - sight.axis(point, 2).z),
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
