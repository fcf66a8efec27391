//! The library of observation terms that only the simulator can supply.

use glam::DVec3;
use serde::Deserialize;

use super::values::{Mistake, Named, Names, one};
use super::{Sight, Task};
use crate::env::EnvState;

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
}

impl TrueState {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Position { point, .. } => names.resolve_points([point]),
            Self::Offset { from, to, .. } => names.resolve_points([from, to]),
            Self::Yaw { from, to, .. } => names.resolve_points(from.iter_mut().chain([to])),
            Self::Touch { geom, by } => names.resolve_geoms(by.iter_mut().chain([geom])),
            Self::Coordinates { joints, .. } | Self::Velocities { joints, .. } => names.resolve_coordinates(joints),
            Self::JointVelocity {} | Self::GoalError {} | Self::LastAction {} | Self::CommandDelay {} => Ok(()),
        }
    }

    /// Its name in a task file, and how many numbers it gives for a robot of `joints` and an action of `actions`.
    pub(super) fn describe(&self, joints: usize, actions: usize) -> (&'static str, usize) {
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
        }
    }

    pub(super) fn total_len(terms: &[Self], task: &Task) -> usize {
        terms.iter().map(|term| term.describe(task.drives.len(), task.contract.action_len()).1).sum()
    }

    pub(crate) fn append(&self, sight: Sight, env: &EnvState, out: &mut Vec<f32>) {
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
                out.extend(((sight.point(point) - DVec3::from(*origin)) * *scale).as_vec3().to_array());
            }
            Self::Offset { from, to, scale } => {
                out.extend(((sight.point(to) - sight.point(from)) * *scale).as_vec3().to_array());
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
        }
    }
}
