//! The library of observation terms that only the simulator can supply.

use glam::{DVec2, DVec3};
use mujoco_rs::prelude::MjModel;
use saccade_contract::Contract;
use saccade_support::document::any_case;
use serde::Deserialize;

use super::condition::Condition;
use super::field::Field;
use super::values::{Mistake, Named, Names, one};
use super::{Sight, Task};
use crate::env::EnvState;
use crate::terrain::Hurdles;

const MAX_HURDLES_AHEAD: usize = 16;
/// A hurdle is still ahead until the runner is this many metres past it, because its legs trail.
const TRAILING: f64 = 0.7;
/// Ground is looked for from this far above a point to this far below it.
const GROUND_RANGE: f64 = 2.0;

/// These are not [`saccade_contract::ObservationTerm`]s, so no policy that a robot will run can be given one.
#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum TrueState {
    JointVelocity {},
    GoalError {},
    LastAction {},
    CommandDelay {},
    Position {
        point: Named,
        #[serde(default)]
        origin: [f64; 3],
        #[serde(default = "one")]
        scale: f64,
    },
    Offset {
        from: Named,
        to: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Yaw {
        from: Option<Named>,
        to: Named,
        #[serde(default = "one")]
        symmetry: f64,
        #[serde(default = "one")]
        scale: f64,
    },
    Touch {
        geom: Named,
        by: Vec<Named>,
    },
    Coordinates {
        joints: Vec<Named>,
        #[serde(default = "one")]
        scale: f64,
    },
    Velocities {
        joints: Vec<Named>,
        #[serde(default = "one")]
        scale: f64,
    },
    Circle {
        joints: Vec<Named>,
    },
    Distance {
        from: Named,
        to: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Bearing {
        from: Named,
        to: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Velocity {
        point: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Spin {
        point: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Up {
        point: Named,
    },
    Force {
        geom: Named,
        #[serde(default = "one")]
        scale: f64,
    },
    Progress {},
    Holds {
        #[serde(deserialize_with = "any_case")]
        when: Vec<Condition>,
    },
    Ground {
        point: Named,
        places: Vec<[f64; 2]>,
        #[serde(default = "one")]
        scale: f64,
    },
    HurdlesAhead {
        count: usize,
        range: f64,
        #[serde(default = "one")]
        scale: f64,
        #[serde(default = "one")]
        height_scale: f64,
    },
    HurdlesCleared {},
    Mujoco {
        #[serde(deserialize_with = "any_case")]
        field: Field,
        #[serde(default)]
        skip: usize,
        clip: Option<f64>,
        #[serde(default = "one")]
        scale: f64,
    },
}

impl TrueState {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Position { point, .. }
            | Self::Velocity { point, .. }
            | Self::Spin { point, .. }
            | Self::Up { point }
            | Self::Ground { point, .. } => names.resolve_points([point]),
            Self::Offset { from, to, .. } | Self::Distance { from, to, .. } | Self::Bearing { from, to, .. } => {
                names.resolve_points([from, to])
            }
            Self::Holds { when } => when.iter_mut().try_for_each(|condition| condition.resolve(names)),
            Self::Force { geom, .. } => names.resolve_geoms([geom]),
            Self::HurdlesAhead { count, .. } if *count > MAX_HURDLES_AHEAD => {
                Err((format!("`count` is {count}"), format!("keep it at most {MAX_HURDLES_AHEAD}")))
            }
            Self::Yaw { from, to, .. } => names.resolve_points(from.iter_mut().chain([to])),
            Self::Touch { geom, by } => names.resolve_geoms(by.iter_mut().chain([geom])),
            Self::Coordinates { joints, .. } | Self::Velocities { joints, .. } | Self::Circle { joints } => {
                names.resolve_coordinates(joints)
            }
            _ => Ok(()),
        }
    }

    /// Its name in a task file, and how many numbers it gives.
    pub(super) fn describe(&self, contract: &Contract, model: &MjModel) -> (&'static str, usize) {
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
            Self::Mujoco { field, skip, .. } => {
                let (name, whole) = field.describe(model);
                (name, whole.saturating_sub(*skip))
            }
        }
    }

    pub(super) fn total_len(terms: &[Self], task: &Task) -> usize {
        terms.iter().map(|term| term.describe(&task.contract, &task.model).1).sum()
    }

    pub(crate) fn append(&self, sight: Sight, env: &EnvState, out: &mut Vec<f32>) {
        let narrow = |vector: DVec3, scale: &f64| (vector * *scale).as_vec3().to_array();
        let hurdles = || Hurdles::among(&sight.task.spec.terrain).zip(sight.episode.layout.ground);
        match self {
            Self::JointVelocity {} => {
                out.extend(sight.task.drives.iter().map(|drive| sight.physics.data.qvel()[drive.velocity] as f32));
            }
            Self::GoalError {} => {
                out.extend((0..).zip(&env.goal).map(|(joint, goal)| (goal - sight.angle(joint)) as f32))
            }
            Self::LastAction {} => out.extend(&env.last_action),
            Self::CommandDelay {} => out.push(env.dynamics.command_delay as f32),
            Self::Position { point, origin, scale } => {
                out.extend(narrow(sight.point(point) - DVec3::from(*origin), scale));
            }
            Self::Offset { from, to, scale } => {
                out.extend(narrow(sight.point(to) - sight.point(from), scale));
            }
            Self::Yaw { from, to, symmetry, scale } => {
                let (sin, cos) = (symmetry * sight.yaw(from.as_ref(), to)).sin_cos();
                out.extend([sin, cos].map(|part| (part * scale) as f32));
            }
            Self::Touch { geom, by } => {
                out.extend(by.iter().map(|other| f32::from(sight.physics.touch(geom.index, other.index))));
            }
            Self::Coordinates { joints, scale } => {
                out.extend(joints.iter().map(|joint| (sight.coordinate(joint) * scale) as f32));
            }
            Self::Velocities { joints, scale } => {
                out.extend(joints.iter().map(|joint| (sight.speed(joint) * scale) as f32));
            }
            Self::Circle { joints } => {
                let angles = joints.iter().map(|joint| sight.coordinate(joint));
                out.extend(angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]));
            }
            Self::Distance { from, to, scale } => out.push((sight.distance(from, to) * scale) as f32),
            Self::Bearing { from, to, scale } => {
                // Straight ahead is all zeros, so that a large scale only magnifies the error.
                out.extend(narrow(sight.relative(from, to).normalize_or(DVec3::X) - DVec3::X, scale));
            }
            Self::Velocity { point, scale } => {
                out.extend(narrow(sight.seen_from(point, sight.motion(point)[1]), scale))
            }
            Self::Spin { point, scale } => out.extend(narrow(sight.seen_from(point, sight.motion(point)[0]), scale)),
            Self::Up { point } => out.extend(narrow(sight.seen_from(point, DVec3::Z), &1.0)),
            Self::Force { geom, scale } => out.push((sight.physics.contact_force(geom.index, |_| true) * scale) as f32),
            Self::Holds { when } => out.push(f32::from(Condition::all_hold(when, sight))),
            Self::Progress {} => out.push(env.progress.place as f32),
            Self::Ground { point, places, scale } => {
                let (at, heading) = (sight.point(point), DVec2::from_angle(sight.yaw(None, point)));
                out.extend(places.iter().map(|&place| {
                    let drop = sight.physics.drop_to_ground(at + heading.rotate(place.into()).extend(GROUND_RANGE));
                    (drop.map_or(-GROUND_RANGE, |drop| (GROUND_RANGE - drop).max(-GROUND_RANGE)) * scale) as f32
                }));
            }
            Self::HurdlesAhead { count, range, scale, height_scale } => {
                let end = out.len() + 2 * count;
                if let Some((hurdles, ground)) = hurdles() {
                    let reached = sight.coordinate(&hurdles.joint);
                    for [place, height] in hurdles.beyond(ground, reached - TRAILING).take(*count) {
                        let (ahead, height) =
                            if place - reached < *range { (place - reached, height) } else { (*range, 0.0) };
                        out.extend([(ahead * scale) as f32, (height * height_scale) as f32]);
                    }
                }
                out.resize(end, 0.0);
            }
            Self::HurdlesCleared {} => {
                let cleared =
                    hurdles().map(|(hurdles, ground)| hurdles.cleared(ground, sight.coordinate(&hurdles.joint)));
                out.push(cleared.unwrap_or(0) as f32);
            }
            Self::Mujoco { field, skip, clip, scale } => {
                let (values, clip) =
                    (field.read(sight.physics).iter().skip(*skip), clip.map_or(f64::INFINITY, f64::abs));
                out.extend(values.map(|value| (value.clamp(-clip, clip) * scale) as f32));
            }
        }
    }
}
