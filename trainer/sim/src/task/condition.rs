//! The library of conditions, for success, termination and rewards.

use saccade_support::document::any_case;
use serde::Deserialize;

use super::Sight;
use super::values::{Mistake, Named, Names};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Condition {
    Within {
        from: Named,
        to: Named,
        distance: f64,
    },
    Beyond {
        from: Named,
        to: Named,
        distance: f64,
    },
    Below {
        point: Named,
        height: f64,
    },
    Above {
        point: Named,
        height: f64,
    },
    Touching {
        geom: Named,
        by: Vec<Named>,
    },
    Outside {
        joint: Named,
        low: Option<f64>,
        high: Option<f64>,
    },
    TooFast {
        speed: f64,
    },
    Touched {
        geom: Named,
    },
    Inside {
        point: Named,
        of: Named,
        half_size: [f64; 3],
    },
    Still {
        point: Named,
        speed: f64,
    },
    Aimed {
        from: Named,
        to: Named,
        degrees: f64,
    },
    Tilted {
        point: Named,
        degrees: f64,
    },
    None {
        #[serde(deserialize_with = "any_case")]
        of: Vec<Condition>,
    },
}

impl Condition {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Within { from, to, .. }
            | Self::Beyond { from, to, .. }
            | Self::Aimed { from, to, .. }
            | Self::Inside { point: from, of: to, .. } => names.resolve_points([from, to]),
            Self::Below { point, .. }
            | Self::Above { point, .. }
            | Self::Still { point, .. }
            | Self::Tilted { point, .. } => names.resolve_points([point]),
            Self::Touching { geom, by } => names.resolve_geoms(by.iter_mut().chain([geom])),
            Self::Outside { joint, .. } => names.resolve_coordinates([joint]),
            Self::Touched { geom } => names.resolve_geoms([geom]),
            Self::None { of } => of.iter_mut().try_for_each(|condition| condition.resolve(names)),
            Self::TooFast { .. } => Ok(()),
        }
    }

    pub(crate) fn holds(&self, sight: Sight) -> bool {
        match self {
            Self::Within { from, to, distance } => sight.distance(from, to) <= *distance,
            Self::Beyond { from, to, distance } => sight.distance(from, to) > *distance,
            Self::Below { point, height } => sight.point(point).z < *height,
            Self::Above { point, height } => sight.point(point).z > *height,
            Self::Touching { geom, by } => by.iter().all(|other| sight.physics.touch(geom.index, other.index)),
            Self::Outside { joint, low, high } => {
                let at = sight.coordinate(joint);
                low.is_some_and(|low| at < low) || high.is_some_and(|high| at > high)
            }
            Self::TooFast { speed } => sight.physics.data.qvel().iter().any(|velocity| velocity.abs() > *speed),
            Self::Touched { geom } => sight.physics.contact_force(geom.index, |_| true) > 0.0,
            Self::Inside { point, of, half_size } => sight.relative(of, point).abs().cmple((*half_size).into()).all(),
            Self::Still { point, speed } => sight.motion(point)[1].length() <= *speed,
            Self::Aimed { from, to, degrees } => sight.off_axis(from, to) <= degrees.to_radians(),
            Self::Tilted { point, degrees } => sight.axes(point).z_axis.z < degrees.to_radians().cos(),
            Self::None { of } => !of.iter().any(|condition| condition.holds(sight)),
        }
    }

    pub(super) fn all_hold(conditions: &[Self], sight: Sight) -> bool {
        conditions.iter().all(|condition| condition.holds(sight))
    }
}
