//! The library of observation terms that only the simulator can supply.

use saccade_contract::Contract;
use saccade_physics::{Data, Model, Object, Real};
use saccade_support::document::any_case;
use serde::Deserialize;

use super::locomotion::Tracking;
use super::vector::Vec3;
use super::{Conditions, TermContext};
use crate::randomise::{Hurdles, TerrainParams};
use crate::values::{Geoms, Named, Names, OrOne, SpecError, invalid};

const MAX_HURDLES_AHEAD: usize = 16;
/// A hurdle is still ahead until the robot is this many metres past it, because its legs trail.
const TRAILING: f64 = 0.7;
/// A height scan's rays run from this far above a point to this far below it.
const GROUND_RANGE: f64 = 2.0;

/// These are not [`saccade_contract::ObservationTerm`]s, so no policy that a robot will run can be given one.
#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum PrivilegedTerm {
    /// Velocity of each robot joint.
    JointVelocity {},
    /// Goal minus position, for each robot joint.
    GoalError {},
    /// The previous action.
    LastAction {},
    /// This episode's actuation delay.
    CommandDelay {},
    /// point − origin, in the world frame. By default `origin` = [0, 0, 0].
    Position { point: Named, origin: Option<[f64; 3]>, scale: OrOne },
    /// to − from, in the world frame.
    Offset { from: Named, to: Named, scale: OrOne },
    /// Distance between the points.
    Distance { from: Named, to: Named, scale: OrOne },
    /// Sine and cosine of symmetry × the relative yaw. By default `from` = the world.
    Yaw { from: Option<Named>, to: Named, symmetry: OrOne, scale: OrOne },
    /// Its x and y axes, in the local frame of `from`. By default `from` = the world.
    Orientation { point: Named, from: Option<Named>, scale: OrOne },
    /// The angle of the rotation from one local frame to the other.
    Angle { from: Named, to: Named },
    /// Unit vector to `to` in the local frame of `from`, minus (1, 0, 0), so that straight ahead is zero.
    Bearing { from: Named, to: Named, scale: OrOne },
    /// Linear velocity, in the local frame.
    Velocity { point: Named, scale: OrOne },
    /// Angular velocity, in the local frame.
    Spin { point: Named, scale: OrOne },
    /// The world's z axis in the local frame: projected gravity, negated.
    Up { point: Named },
    /// Coordinates of any hinge and slide joints.
    Coordinates { joints: Vec<Named>, scale: OrOne },
    /// Their velocities.
    Velocities { joints: Vec<Named>, scale: OrOne },
    /// Cosine and sine of each coordinate.
    Circle { joints: Vec<Named> },
    /// A contact flag, 1 or 0, for each geom in `by`.
    Touch { geom: Geoms, by: Vec<Geoms> },
    /// Sum of the normal forces of its contacts.
    Force { geom: Geoms, scale: OrOne },
    /// Height scan: terrain height relative to the point, clipped to ±2 m, at each [forward, left] offset in `places`.
    /// Terrain is a `course`, and any non-mesh geom directly in `<worldbody>`.
    Ground { point: Named, places: Vec<[f64; 2]>, scale: OrOne },
    /// Distance and height of the next `count` hurdles, starting 0.7 m behind. A hurdle beyond `range` reads as
    /// (`range`, 0).
    HurdlesAhead { count: usize, range: f64, scale: OrOne, height_scale: OrOne },
    /// Number of hurdles cleared.
    HurdlesCleared {},
    /// The x position of what the task's `progress` key tracks.
    Progress {},
    /// The norm of the differences between its speeds and the commands that these keys name.
    SpeedError(Tracking),
    /// 1 if all the [conditions](#conditions) hold, otherwise 0.
    Holds { when: Conditions },
    /// The `mjData` array `qpos`, `qvel`, `qfrc_actuator`, `cinert`, `cvel` or `cfrc_ext`, without its first `skip`
    /// values. By default `skip` = 0.
    Mujoco(FieldTerm),
}

impl PrivilegedTerm {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Position { point, .. }
            | Self::Velocity { point, .. }
            | Self::Spin { point, .. }
            | Self::Up { point }
            | Self::Ground { point, .. } => names.points.resolve([point]),
            Self::Offset { from, to, .. }
            | Self::Distance { from, to, .. }
            | Self::Bearing { from, to, .. }
            | Self::Angle { from, to } => names.points.resolve([from, to]),
            Self::SpeedError(tracking) => tracking.resolve(names),
            Self::Holds { when } => when.resolve(names),
            Self::Force { geom, .. } => names.resolve_touching([geom]),
            Self::HurdlesAhead { count, .. } if *count > MAX_HURDLES_AHEAD => {
                invalid(format!("`count` is {count}"), format!("keep it at most {MAX_HURDLES_AHEAD}"))
            }
            Self::Yaw { from, to, .. } | Self::Orientation { point: to, from, .. } => {
                names.points.resolve(from.iter_mut().chain([to]))
            }
            Self::Touch { geom, by } => names.resolve_touching(by.iter_mut().chain([geom])),
            Self::Coordinates { joints, .. } | Self::Velocities { joints, .. } | Self::Circle { joints } => {
                names.coordinates.resolve(joints)
            }
            _ => Ok(()),
        }
    }

    /// Whether the bodies' poses are all that it needs.
    pub(crate) fn follows_from_poses(&self) -> bool {
        matches!(
            self,
            Self::Position { .. }
                | Self::Offset { .. }
                | Self::Yaw { .. }
                | Self::Distance { .. }
                | Self::Bearing { .. }
                | Self::Up { .. }
                | Self::Orientation { .. }
                | Self::Angle { .. }
        )
    }

    /// Its name in a task file, and how many numbers it gives.
    pub(crate) fn describe(&self, contract: &Contract, model: &Model) -> (&'static str, usize) {
        let (joints, actions) = (contract.joints.len(), contract.action_len());
        match self {
            Self::JointVelocity {} => ("joint_velocity", joints),
            Self::GoalError {} => ("goal_error", joints),
            Self::LastAction {} => ("last_action", actions),
            Self::CommandDelay {} => ("command_delay", 1),
            Self::Position { .. } => ("position", 3),
            Self::Offset { .. } => ("offset", 3),
            Self::Yaw { .. } => ("yaw", 2),
            Self::Touch { by, .. } => ("touch", by.len()),
            Self::Coordinates { joints, .. } => ("coordinates", joints.len()),
            Self::Velocities { joints, .. } => ("velocities", joints.len()),
            Self::Circle { joints } => ("circle", 2 * joints.len()),
            Self::Distance { .. } => ("distance", 1),
            Self::Bearing { .. } => ("bearing", 3),
            Self::Velocity { .. } => ("velocity", 3),
            Self::Spin { .. } => ("spin", 3),
            Self::Up { .. } => ("up", 3),
            Self::Force { .. } => ("force", 1),
            Self::Progress {} => ("progress", 1),
            Self::Orientation { .. } => ("orientation", 6),
            Self::Angle { .. } => ("angle", 1),
            Self::SpeedError(_) => ("speed_error", 1),
            Self::Holds { .. } => ("holds", 1),
            Self::Ground { places, .. } => ("ground", places.len()),
            Self::HurdlesAhead { count, .. } => ("hurdles_ahead", 2 * count),
            Self::HurdlesCleared {} => ("hurdles_cleared", 1),
            Self::Mujoco(FieldTerm { field, skip, .. }) => {
                let (name, whole) = field.describe(model);
                (name, whole.saturating_sub(*skip))
            }
        }
    }

    /// `ray_down` is [`saccade_physics::Physics::ray_down`].
    pub(crate) fn append<R: Real>(&self, context: &TermContext<R>, ray_down: &dyn Fn([R; 3]) -> R, out: &mut Vec<R>) {
        let mut put = |value: R, scale: &OrOne| out.push(value * scale.0);
        let mut put_vector = |vector: Vec3<R>, scale| vector.to_array().into_iter().for_each(|value| put(value, scale));
        let data = context.data;
        match self {
            Self::JointVelocity {} => out.extend(context.addresses.iter().map(|joint| data.qvel[joint.dof])),
            Self::GoalError {} => out.extend((0..).zip(context.goal).map(|(at, &goal)| goal - context.angle(at))),
            Self::LastAction {} => out.extend(context.last_action),
            Self::CommandDelay {} => out.push(context.command_delay),
            Self::Position { point, origin, scale } => {
                put_vector(context.point(point) - Vec3::splat(origin.unwrap_or_default()), scale);
            }
            Self::Offset { from, to, scale } => put_vector(context.point(to) - context.point(from), scale),
            Self::Yaw { from, to, symmetry, scale } => {
                let (sin, cos) = (context.yaw(from.as_ref(), to) * symmetry.0).sin_cos();
                [sin, cos].into_iter().for_each(|part| put(part, scale));
            }
            Self::Touch { geom, by } => out.extend(by.iter().map(|other| R::from_mask(context.touches(geom, other)))),
            Self::Coordinates { joints, scale } => joints.iter().for_each(|at| put(context.coordinate(at), scale)),
            Self::Velocities { joints, scale } => joints.iter().for_each(|at| put(context.speed(at), scale)),
            Self::Circle { joints } => {
                out.extend(joints.iter().map(|at| context.coordinate(at).sin_cos()).flat_map(|(sin, cos)| [cos, sin]));
            }
            Self::Distance { from, to, scale } => put(context.distance(from, to), scale),
            // Straight ahead is all zeros, so that a large scale only magnifies the error.
            Self::Bearing { from, to, scale } => {
                put_vector(context.relative(from, to).direction() - Vec3::splat(Vec3::<R>::X), scale);
            }
            Self::Velocity { point, scale } => put_vector(context.to_local(point, context.twist(point)[1]), scale),
            Self::Spin { point, scale } => put_vector(context.to_local(point, context.twist(point)[0]), scale),
            Self::Up { point } => put_vector(context.to_local(point, Vec3::splat([0.0, 0.0, 1.0])), &OrOne(1.0)),
            Self::Force { geom, scale } => put(data.contact_force(&geom.indices, |_| true), scale),
            Self::Holds { when } => out.push(R::from_mask(when.all_hold(context))),
            Self::Orientation { point, from, scale } => {
                let axes = context.axes(point);
                let seen = [axes.x, axes.y].map(|axis| from.as_ref().map_or(axis, |from| context.to_local(from, axis)));
                seen.into_iter().for_each(|axis| put_vector(axis, scale));
            }
            Self::Angle { from, to } => out.push(context.rotation_angle(from, to)),
            Self::SpeedError(tracking) => out.push(tracking.squared_error(context).sqrt()),
            Self::Progress {} => out.push(context.progress.position),
            Self::Ground { point, places, scale } => {
                let (at, (sin, cos), range) =
                    (context.point(point), context.yaw(None, point).sin_cos(), R::splat(GROUND_RANGE));
                for &[ahead, left] in places {
                    let origin = at + Vec3 { x: cos * ahead - sin * left, y: sin * ahead + cos * left, z: range };
                    put((range - ray_down(origin.to_array())).max(-range), scale);
                }
            }
            Self::HurdlesAhead { count, range, scale, height_scale } => {
                let first = out.len();
                out.resize(first + 2 * count, R::default());
                for_each_row(context, |lane, hurdles, terrain, reached| {
                    for (pair, [x, height]) in
                        out[first..].chunks_mut(2).zip(hurdles.beyond(terrain, reached - TRAILING))
                    {
                        let (ahead, height) = if x - reached < *range { (x - reached, height) } else { (*range, 0.0) };
                        pair[0].set_lane(lane, ahead * scale.0);
                        pair[1].set_lane(lane, height * height_scale.0);
                    }
                });
            }
            Self::HurdlesCleared {} => {
                let mut cleared = R::default();
                for_each_row(context, |lane, hurdles, terrain, reached| {
                    cleared.set_lane(lane, hurdles.cleared(terrain, reached) as f64)
                });
                out.push(cleared);
            }
            Self::Mujoco(FieldTerm { field, skip, clip, scale }) => {
                let clip = clip.map_or(f64::INFINITY, f64::abs);
                field.read(data).iter().skip(*skip).for_each(|value| put(value.clip(-clip, clip), scale));
            }
        }
    }
}

/// Each lane's row of hurdles follows from its own seed. `each` is also told how far its robot has come.
fn for_each_row<R: Real>(context: &TermContext<R>, mut each: impl FnMut(usize, &Hurdles, TerrainParams, f64)) {
    let Some(hurdles) = Hurdles::among(context.terrain) else { return };
    let reached = context.coordinate(&hurdles.joint);
    for (lane, episode) in context.episodes.iter().enumerate() {
        episode.layout.terrain.into_iter().for_each(|terrain| each(lane, hurdles, terrain, reached.lane(lane)));
    }
}

/// An array of `mjData`, observed as it is.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FieldTerm {
    #[serde(deserialize_with = "any_case")]
    pub(crate) field: Field,
    #[serde(default)]
    skip: usize,
    clip: Option<f64>,
    scale: OrOne,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Field {
    Qpos,
    Qvel,
    QfrcActuator,
    Cinert,
    Cvel,
    CfrcExt,
}

impl Field {
    /// Its name, and how many numbers it has.
    fn describe(self, model: &Model) -> (&'static str, usize) {
        let (bodies, dofs) = (model.count(Object::Body), model.nv());
        match self {
            Self::Qpos => ("qpos", model.nq()),
            Self::Qvel => ("qvel", dofs),
            Self::QfrcActuator => ("qfrc_actuator", dofs),
            Self::Cinert => ("cinert", 10 * bodies),
            Self::Cvel => ("cvel", 6 * bodies),
            Self::CfrcExt => ("cfrc_ext", 6 * bodies),
        }
    }

    fn read<R>(self, data: &Data<R>) -> &[R] {
        match self {
            Self::Qpos => &data.qpos,
            Self::Qvel => &data.qvel,
            Self::QfrcActuator => &data.qfrc_actuator,
            Self::Cinert => data.cinert.as_flattened(),
            Self::Cvel => data.cvel.as_flattened(),
            Self::CfrcExt => data.cfrc_ext.as_flattened(),
        }
    }
}
