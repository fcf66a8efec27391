//! The library of conditions, for success, termination and rewards.

use saccade_physics::{Mask, Real};
use saccade_support::document::any_case;
use serde::Deserialize;

use super::TermContext;
use crate::values::{Geoms, Named, Names, SpecError};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Condition {
    /// The points are at most `distance` apart.
    Within { from: Named, to: Named, distance: f64 },
    /// They are more than `distance` apart.
    Beyond { from: Named, to: Named, distance: f64 },
    /// The point is below `height`.
    Below { point: Named, height: f64 },
    /// The point is above `height`.
    Above { point: Named, height: f64 },
    /// The point is inside a box centred on the point `of`, in the local frame of `of`.
    Inside { point: Named, of: Named, half_size: [f64; 3] },
    /// The point's linear speed is at most `speed`.
    Still { point: Named, speed: f64 },
    /// The x axis of `from` points at `to`, to within `degrees`.
    Aimed { from: Named, to: Named, degrees: f64 },
    /// The `angle` between them is at most `degrees`.
    Oriented { from: Named, to: Named, degrees: f64 },
    /// The point's z axis is more than `degrees` from the vertical.
    Tilted { point: Named, degrees: f64 },
    /// Every geom in `by` exerts a contact force on `geom`.
    Touching { geom: Geoms, by: Vec<Geoms> },
    /// Any geom exerts a contact force on it.
    Touched { geom: Geoms },
    /// The joint's coordinate is below `low` or above `high`. Give one bound or both.
    Outside { joint: Named, low: Option<f64>, high: Option<f64> },
    /// Any element of `qvel` exceeds `speed` in magnitude.
    TooFast { speed: f64 },
    /// The norm of the commands is below 0.1.
    Standing {},
    /// That stage has held at an earlier step of the episode.
    Reached { stage: Named },
    /// None of the conditions in `of` holds.
    None { of: Conditions },
}

impl Condition {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Within { from, to, .. }
            | Self::Beyond { from, to, .. }
            | Self::Oriented { from, to, .. }
            | Self::Aimed { from, to, .. }
            | Self::Inside { point: from, of: to, .. } => names.points.resolve([from, to]),
            Self::Below { point, .. }
            | Self::Above { point, .. }
            | Self::Still { point, .. }
            | Self::Tilted { point, .. } => names.points.resolve([point]),
            Self::Touching { geom, by } => names.resolve_touching(by.iter_mut().chain([geom])),
            Self::Outside { joint, .. } => names.coordinates.resolve([joint]),
            Self::Touched { geom } => names.resolve_touching([geom]),
            Self::None { of } => of.resolve(names),
            Self::Reached { stage } => names.stages.resolve([stage]),
            Self::TooFast { .. } | Self::Standing {} => Ok(()),
        }
    }

    /// Where each of them holds.
    pub(crate) fn all<R: Real>(conditions: &[Self], context: &TermContext<R>) -> R::Mask {
        all(conditions.iter().map(|condition| condition.holds(context)))
    }

    /// Where at least one holds.
    pub(crate) fn any<R: Real>(conditions: &[Self], context: &TermContext<R>) -> R::Mask {
        !all(conditions.iter().map(|condition| !condition.holds(context)))
    }

    fn holds<R: Real>(&self, context: &TermContext<R>) -> R::Mask {
        let at_most = |value: R, limit: f64| value.at_most(R::splat(limit));
        match self {
            Self::Within { from, to, distance } => at_most(context.distance(from, to), *distance),
            Self::Beyond { from, to, distance } => context.distance(from, to).above(*distance),
            Self::Below { point, height } => context.point(point).z.below(*height),
            Self::Above { point, height } => context.point(point).z.above(*height),
            Self::Touching { geom, by } => all(by.iter().map(|other| context.touches(geom, other))),
            Self::Outside { joint, low, high } => {
                let at = context.coordinate(joint);
                at.below(low.unwrap_or(f64::NEG_INFINITY)) | at.above(high.unwrap_or(f64::INFINITY))
            }
            Self::TooFast { speed } => !all(context.data.qvel.iter().map(|velocity| !velocity.abs().above(*speed))),
            Self::Touched { geom } => context.data.contact_force(&geom.indices, |_| true).above(0.0),
            Self::Inside { point, of, half_size } => {
                let offsets = context.relative(of, point).to_array().into_iter();
                all(offsets.zip(half_size).map(|(offset, &half)| at_most(offset.abs(), half)))
            }
            Self::Still { point, speed } => at_most(context.twist(point)[1].length(), *speed),
            Self::Aimed { from, to, degrees } => at_most(context.off_axis(from, to), degrees.to_radians()),
            Self::Tilted { point, degrees } => context.axes(point).z.z.below(degrees.to_radians().cos()),
            Self::Oriented { from, to, degrees } => at_most(context.rotation_angle(from, to), degrees.to_radians()),
            Self::Standing {} => context.is_standing(),
            Self::Reached { stage } => {
                let bit = |(lane, stages): (usize, &u8)| u32::from(stages >> stage.index & 1) << lane;
                R::Mask::from_bits(context.stages.iter().enumerate().map(bit).sum())
            }
            Self::None { of } => !Self::any(&of.0, context),
        }
    }
}

fn all<M: Mask>(masks: impl Iterator<Item = M>) -> M {
    masks.fold(M::splat(true), |so_far, mask| so_far & mask)
}

/// A step on the way to success. Training reports the share of episodes that get to each.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stage {
    pub(crate) name: String,
    pub(crate) when: Conditions,
}

/// A list inside a term.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Conditions(#[serde(deserialize_with = "any_case")] Vec<Condition>);

impl Conditions {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        self.0.iter_mut().try_for_each(|condition| condition.resolve(names))
    }

    pub(crate) fn all_hold<R: Real>(&self, context: &TermContext<R>) -> R::Mask {
        Condition::all(&self.0, context)
    }
}
