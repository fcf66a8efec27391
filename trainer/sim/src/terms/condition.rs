//! The library of conditions, for success, termination and rewards.

use saccade_support::document::any_case;
use serde::Deserialize;

use super::TermContext;
use crate::values::{Named, Names, SpecError};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Condition {
    Within { from: Named, to: Named, distance: f64 },
    Beyond { from: Named, to: Named, distance: f64 },
    Below { point: Named, height: f64 },
    Above { point: Named, height: f64 },
    Touching { geom: Named, by: Vec<Named> },
    Outside { joint: Named, low: Option<f64>, high: Option<f64> },
    TooFast { speed: f64 },
    Touched { geom: Named },
    Inside { point: Named, of: Named, half_size: [f64; 3] },
    Still { point: Named, speed: f64 },
    Aimed { from: Named, to: Named, degrees: f64 },
    Tilted { point: Named, degrees: f64 },
    None { of: Conditions },
}

impl Condition {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Within { from, to, .. }
            | Self::Beyond { from, to, .. }
            | Self::Aimed { from, to, .. }
            | Self::Inside { point: from, of: to, .. } => names.points.resolve([from, to]),
            Self::Below { point, .. }
            | Self::Above { point, .. }
            | Self::Still { point, .. }
            | Self::Tilted { point, .. } => names.points.resolve([point]),
            Self::Touching { geom, by } => names.contact_geoms().resolve(by.iter_mut().chain([geom])),
            Self::Outside { joint, .. } => names.coordinates.resolve([joint]),
            Self::Touched { geom } => names.contact_geoms().resolve([geom]),
            Self::None { of } => of.resolve(names),
            Self::TooFast { .. } => Ok(()),
        }
    }

    pub(crate) fn holds(&self, context: &TermContext) -> bool {
        match self {
            Self::Within { from, to, distance } => context.distance(from, to) <= *distance,
            Self::Beyond { from, to, distance } => context.distance(from, to) > *distance,
            Self::Below { point, height } => context.point(point).z < *height,
            Self::Above { point, height } => context.point(point).z > *height,
            Self::Touching { geom, by } => by.iter().all(|other| context.touches(geom, other)),
            Self::Outside { joint, low, high } => {
                let at = context.coordinate(joint);
                low.is_some_and(|low| at < low) || high.is_some_and(|high| at > high)
            }
            Self::TooFast { speed } => context.data.qvel.iter().any(|velocity| velocity.abs() > *speed),
            Self::Touched { geom } => context.data.contact_force(geom.index, |_| true) > 0.0,
            Self::Inside { point, of, half_size } => context.relative(of, point).abs().cmple((*half_size).into()).all(),
            Self::Still { point, speed } => context.twist(point)[1].length() <= *speed,
            Self::Aimed { from, to, degrees } => context.off_axis(from, to) <= degrees.to_radians(),
            Self::Tilted { point, degrees } => context.axes(point).z_axis.z < degrees.to_radians().cos(),
            Self::None { of } => !of.0.iter().any(|condition| condition.holds(context)),
        }
    }
}

/// A list inside a term.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Conditions(#[serde(deserialize_with = "any_case")] Vec<Condition>);

impl Conditions {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        self.0.iter_mut().try_for_each(|condition| condition.resolve(names))
    }

    pub(crate) fn all_hold(&self, context: &TermContext) -> bool {
        self.0.iter().all(|condition| condition.holds(context))
    }
}
