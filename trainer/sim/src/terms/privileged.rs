//! The library of observation terms that only the simulator can supply.

use glam::{DVec2, DVec3};
use saccade_contract::Contract;
use saccade_physics::{Data, Model, Object};
use saccade_support::document::any_case;
use serde::Deserialize;

use super::{Conditions, TermContext};
use crate::randomise::Hurdles;
use crate::values::{Named, Names, OrOne, SpecError, invalid};

const MAX_HURDLES_AHEAD: usize = 16;
/// A hurdle is still ahead until the robot is this many metres past it, because its legs trail.
const TRAILING: f64 = 0.7;
/// A height scan's rays run from this far above a point to this far below it.
const GROUND_RANGE: f64 = 2.0;

/// These are not [`saccade_contract::ObservationTerm`]s, so no policy that a robot will run can be given one.
#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum PrivilegedTerm {
    JointVelocity {},
    GoalError {},
    LastAction {},
    CommandDelay {},
    Position { point: Named, origin: Option<[f64; 3]>, scale: OrOne },
    Offset { from: Named, to: Named, scale: OrOne },
    Yaw { from: Option<Named>, to: Named, symmetry: OrOne, scale: OrOne },
    Touch { geom: Named, by: Vec<Named> },
    Coordinates { joints: Vec<Named>, scale: OrOne },
    Velocities { joints: Vec<Named>, scale: OrOne },
    Circle { joints: Vec<Named> },
    Distance { from: Named, to: Named, scale: OrOne },
    Bearing { from: Named, to: Named, scale: OrOne },
    Velocity { point: Named, scale: OrOne },
    Spin { point: Named, scale: OrOne },
    Up { point: Named },
    Force { geom: Named, scale: OrOne },
    Progress {},
    Holds { when: Conditions },
    Ground { point: Named, places: Vec<[f64; 2]>, scale: OrOne },
    HurdlesAhead { count: usize, range: f64, scale: OrOne, height_scale: OrOne },
    HurdlesCleared {},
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
            Self::Offset { from, to, .. } | Self::Distance { from, to, .. } | Self::Bearing { from, to, .. } => {
                names.points.resolve([from, to])
            }
            Self::Holds { when } => when.resolve(names),
            Self::Force { geom, .. } => names.contact_geoms().resolve([geom]),
            Self::HurdlesAhead { count, .. } if *count > MAX_HURDLES_AHEAD => {
                invalid(format!("`count` is {count}"), format!("keep it at most {MAX_HURDLES_AHEAD}"))
            }
            Self::Yaw { from, to, .. } => names.points.resolve(from.iter_mut().chain([to])),
            Self::Touch { geom, by } => names.contact_geoms().resolve(by.iter_mut().chain([geom])),
            Self::Coordinates { joints, .. } | Self::Velocities { joints, .. } | Self::Circle { joints } => {
                names.coordinates.resolve(joints)
            }
            _ => Ok(()),
        }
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

    /// Where the rays of a height scan start, each pointing down.
    pub(crate) fn ray_origins(&self, context: &TermContext, mut each: impl FnMut([f64; 3])) {
        let Self::Ground { point, places, .. } = self else { return };
        let (at, heading) = (context.point(point), DVec2::from_angle(context.yaw(None, point)));
        places.iter().for_each(|&place| each((at + heading.rotate(place.into()).extend(GROUND_RANGE)).into()));
    }

    /// `rays` holds the distance to the ground from each of [`Self::ray_origins`].
    pub(crate) fn append(&self, context: &TermContext, rays: &[Option<f64>], out: &mut Vec<f32>) {
        let hurdles = || Hurdles::among(context.terrain).zip(context.episode.layout.terrain);
        let mut put = |value: f64, scale: &OrOne| out.push((value * scale.0) as f32);
        let mut put_vector = |vector: DVec3, scale| vector.to_array().into_iter().for_each(|value| put(value, scale));
        let data = context.data;
        match self {
            Self::JointVelocity {} => out.extend(context.addresses.iter().map(|joint| data.qvel[joint.dof] as f32)),
            Self::GoalError {} => {
                out.extend((0..).zip(context.goal).map(|(at, goal)| (goal - context.angle(at)) as f32))
            }
            Self::LastAction {} => out.extend(context.last_action),
            Self::CommandDelay {} => out.push(context.episode.command_delay as f32),
            Self::Position { point, origin, scale } => {
                put_vector(context.point(point) - DVec3::from(origin.unwrap_or_default()), scale);
            }
            Self::Offset { from, to, scale } => put_vector(context.point(to) - context.point(from), scale),
            Self::Yaw { from, to, symmetry, scale } => {
                let (sin, cos) = (symmetry.0 * context.yaw(from.as_ref(), to)).sin_cos();
                [sin, cos].into_iter().for_each(|part| put(part, scale));
            }
            Self::Touch { geom, by } => out.extend(by.iter().map(|other| f32::from(context.touches(geom, other)))),
            Self::Coordinates { joints, scale } => joints.iter().for_each(|at| put(context.coordinate(at), scale)),
            Self::Velocities { joints, scale } => joints.iter().for_each(|at| put(context.speed(at), scale)),
            Self::Circle { joints } => {
                let angles = joints.iter().map(|joint| context.coordinate(joint));
                out.extend(angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]));
            }
            Self::Distance { from, to, scale } => put(context.distance(from, to), scale),
            // Straight ahead is all zeros, so that a large scale only magnifies the error.
            Self::Bearing { from, to, scale } => {
                put_vector(context.relative(from, to).normalize_or(DVec3::X) - DVec3::X, scale);
            }
            Self::Velocity { point, scale } => put_vector(context.to_local(point, context.twist(point)[1]), scale),
            Self::Spin { point, scale } => put_vector(context.to_local(point, context.twist(point)[0]), scale),
            Self::Up { point } => put_vector(context.to_local(point, DVec3::Z), &OrOne(1.0)),
            Self::Force { geom, scale } => put(data.contact_force(geom.index, |_| true), scale),
            Self::Holds { when } => out.push(f32::from(when.all_hold(context))),
            Self::Progress {} => out.push(context.progress.position as f32),
            Self::Ground { scale, .. } => {
                let height = |distance: f64| (GROUND_RANGE - distance).max(-GROUND_RANGE);
                rays.iter().for_each(|ray| put(ray.map_or(-GROUND_RANGE, height), scale));
            }
            Self::HurdlesAhead { count, range, scale, height_scale } => {
                let end = out.len() + 2 * count;
                if let Some((hurdles, terrain)) = hurdles() {
                    let reached = context.coordinate(&hurdles.joint);
                    for [x, height] in hurdles.beyond(terrain, reached - TRAILING).take(*count) {
                        let (ahead, height) = if x - reached < *range { (x - reached, height) } else { (*range, 0.0) };
                        out.extend([(ahead * scale.0) as f32, (height * height_scale.0) as f32]);
                    }
                }
                out.resize(end, 0.0);
            }
            Self::HurdlesCleared {} => {
                let cleared = hurdles().map(|(row, terrain)| row.cleared(terrain, context.coordinate(&row.joint)));
                out.push(cleared.unwrap_or(0) as f32);
            }
            Self::Mujoco(FieldTerm { field, skip, clip, scale }) => {
                let clip = clip.map_or(f64::INFINITY, f64::abs);
                field.read(data).iter().skip(*skip).for_each(|value| put(value.clamp(-clip, clip), scale));
            }
        }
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

    fn read(self, data: &Data) -> &[f64] {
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
