//! What terms for legged robots have in common: the base's motion, and the feet.

use std::f64::consts::TAU;

use glam::DVec3;
use saccade_physics::{GeomType, Object, Real};
use saccade_support::document::any_case;
use serde::Deserialize;

use super::vector::Vec3;
use super::{Step, TermContext};
use crate::values::{FITTED, Named, Names, SpecError, geoms_named, invalid, require_within};

/// A foot is down while it bears this many newtons.
const CONTACT_FORCE: f64 = 1.0;
/// A ray that finds the ground beneath a place starts this many metres above it.
const RAY_START: f64 = 1.0;

/// Along or about a point's own axes.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Motion {
    #[default]
    Forward,
    Leftward,
    Upward,
    Rolling,
    Pitching,
    Turning,
}

#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct Motions(#[serde(deserialize_with = "any_case")] pub(super) Vec<Motion>);

impl Motion {
    pub(super) fn of<R: Real>(self, point: &Named, context: &TermContext<R>) -> R {
        let [spin, velocity] = context.twist(point).map(|vector| context.to_local(point, vector));
        [velocity.x, velocity.y, velocity.z, spin.x, spin.y, spin.z][self as usize]
    }
}

/// A point, and the commands for its speeds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tracking {
    point: Named,
    forward: Option<Named>,
    leftward: Option<Named>,
    turning: Option<Named>,
}

impl Tracking {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        let Self { point, forward, leftward, turning } = self;
        names.points.resolve([point]).and(names.commands.resolve([forward, leftward, turning].into_iter().flatten()))
    }

    pub(super) fn squared_error<R: Real>(&self, context: &TermContext<R>) -> R {
        squared_error(context, &self.point, [&self.forward, &self.leftward, &self.turning])
    }
}

/// Between a point's forward, leftward and turning speeds and whichever of them have commands.
pub(super) fn squared_error<R: Real>(context: &TermContext<R>, point: &Named, commands: [&Option<Named>; 3]) -> R {
    let tracked = [Motion::Forward, Motion::Leftward, Motion::Turning].into_iter().zip(commands);
    tracked
        .filter_map(|(motion, command)| {
            Some((context.command(command.as_ref()?) - motion.of(point, context)).squared())
        })
        .sum()
}

/// e to the minus `exponent`.
pub(super) fn decay<R: Real>(exponent: R) -> R {
    R::from_fn(|lane| (-exponent.lane(lane)).exp())
}

/// Above the ground, which is at z = 0 in a task with no terrain.
pub(super) fn height<R: Real>(place: Vec3<R>, context: &TermContext<R>, step: &Step<R>) -> R {
    if context.terrain.is_empty() {
        return place.z;
    }
    ((step.ray_down)([place.x, place.y, place.z + RAY_START]) - RAY_START).min(R::splat(RAY_START))
}

/// The name of a geom with its parts, or else of a body.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Foot {
    name: String,
    geoms: Vec<usize>,
    /// The geom that is farthest down the leg, and how far its centre is above its sole.
    tip: usize,
    thickness: f64,
}

impl From<String> for Foot {
    fn from(name: String) -> Self {
        Self { name, geoms: Vec::new(), tip: 0, thickness: 0.0 }
    }
}

impl Foot {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        let model = names.model;
        names.needs_contacts.set(true);
        self.geoms = geoms_named(model, &self.name);
        if self.geoms.is_empty() {
            let mut body = Named::from(self.name.clone());
            names.bodies.resolve([&mut body])?;
            self.geoms = model.body_geoms(body.index).collect();
        }
        let is_fitted = |geom| model.name(Object::Geom, geom).is_some_and(|name| name.contains(FITTED));
        let reach = |geom: usize| DVec3::from(model.geom_pos()[geom]).length();
        let solid = self.geoms.iter().copied().filter(|&geom| model.can_collide(geom) && !is_fitted(geom));
        let Some(tip) = solid.max_by(|&one, &other| reach(one).total_cmp(&reach(other))) else {
            return invalid(format!("the foot `{}` has no geom that collides", self.name), "name one that does");
        };
        let size = model.geom_size()[tip];
        let is_round = matches!(model.geom_type(tip), GeomType::Sphere | GeomType::Capsule | GeomType::Cylinder);
        (self.tip, self.thickness) = (tip, if is_round { size[0] } else { DVec3::from(size).min_element() });
        Ok(())
    }

    fn force<R: Real>(&self, context: &TermContext<R>) -> R {
        context.data.contact_force(&self.geoms, |_| true)
    }

    pub(super) fn is_down<R: Real>(&self, context: &TermContext<R>) -> R::Mask {
        self.force(context).above(CONTACT_FORCE)
    }

    /// Of its sole, above the ground.
    pub(super) fn height<R: Real>(&self, context: &TermContext<R>, step: &Step<R>) -> R {
        height(context.data.geom_xpos[self.tip].into(), context, step) - self.thickness
    }

    /// Horizontally.
    pub(super) fn speed<R: Real>(&self, context: &TermContext<R>) -> R {
        let [_, velocity] =
            context.twist_at(context.model.geom_bodyid(self.tip), context.data.geom_xpos[self.tip].into());
        (velocity.x.squared() + velocity.y.squared()).sqrt()
    }
}

/// The sum, over the feet that land in this step, of their time in the air less `seconds`. Zero while standing.
pub(super) fn air_time<R: Real>(
    feet: &[Foot],
    seconds: f64,
    context: &TermContext<R>,
    step: &Step<R>,
    aloft: &mut [R],
) -> R {
    let (zero, mut sum) = (R::default(), R::default());
    for (foot, aloft) in feet.iter().zip(aloft) {
        let is_down = foot.is_down(context);
        sum = sum + R::select(is_down & aloft.above(0.0), *aloft + step.seconds - seconds, zero);
        *aloft = R::select(is_down, zero, *aloft + step.seconds);
    }
    R::select(context.is_standing(), zero, sum)
}

/// Rewards each foot for swinging in one half of the gait clock's period, and for standing still in the other.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gait {
    feet: Vec<Foot>,
    /// Each foot's, as a fraction of the period.
    phases: Vec<f64>,
    period: f64,
    /// Of a swing.
    height: f64,
    weight: f64,
}

impl Gait {
    /// The reward falls by a factor of e at this force on a swinging foot in newtons, at this share of the swing's
    /// height missed, and at this speed of a standing foot in metres a second.
    const FORCE: f64 = 10.0;
    const MISS: f64 = 0.6;
    const SLIP: f64 = 0.22;

    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        if self.feet.is_empty() || self.feet.len() != self.phases.len() {
            return invalid("`feet` and `phases` differ in length, or are empty", "give each foot one phase");
        }
        require_within("period", self.period, 0.01, 100.0).and(require_within("height", self.height, 1e-3, 10.0))?;
        self.feet.iter_mut().try_for_each(|foot| foot.resolve(names))
    }

    pub(super) fn reward<R: Real>(&self, context: &TermContext<R>, step: &Step<R>) -> R {
        let (zero, is_standing) = (R::default(), context.is_standing());
        let of_foot = |(foot, phase): (&Foot, &f64)| {
            let (sine, _) = ((step.elapsed / self.period + *phase) * TAU).sin_cos();
            let (swing, height) =
                (R::select(is_standing, zero, (sine + 0.5).clip(0.0, 1.0)), foot.height(context, step));
            // On terrain a foot may have to go higher, to clear a step.
            let highest = if context.terrain.is_empty() { 1.25 } else { 2.5 } * self.height;
            let miss = (sine * self.height - height).max(height - highest).max(zero) / (Self::MISS * self.height);
            let swinging = decay(foot.force(context) / Self::FORCE + miss.squared());
            let standing = R::from_mask(foot.is_down(context)) * decay((foot.speed(context) / Self::SLIP).squared());
            swing * swinging + (R::splat(1.0) - swing) * standing
        };
        self.feet.iter().zip(&self.phases).map(of_foot).sum::<R>() * (self.weight / self.feet.len() as f64)
    }
}
