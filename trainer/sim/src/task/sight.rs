//! The library of observation, reward and success terms.

use glam::DVec3;
use serde::Deserialize;

use super::Task;
use super::values::{Mistake, Named, Names};
use crate::env::EnvState;
use crate::physics::Physics;

/// Contact forces at or above this many newtons count in full as pressing.
const FULL_PRESS: f64 = 5.0;

/// A place that follows a site or a body, shifted along the world's axes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Point {
    site: Option<Named>,
    body: Option<Named>,
    #[serde(default)]
    offset: [f64; 3],
}

impl Point {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match (&mut self.site, &mut self.body) {
            (Some(site), None) => site.resolve("site", &names.sites),
            (None, Some(body)) => body.resolve("body", &names.bodies),
            _ => Err(("a point must follow one thing".to_owned(), "give it either `site` or `body`".to_owned())),
        }
    }
}

/// A scene whose poses are up to date.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub(crate) task: &'a Task,
    pub(crate) physics: &'a Physics,
}

impl Sight<'_> {
    fn point(&self, point: &Named) -> DVec3 {
        let Point { site, body, offset } = &self.task.points[point.index];
        let data = &self.physics.data;
        let site = site.as_ref().map(|site| data.site_xpos()[site.index]);
        let position = site.or(body.as_ref().map(|body| data.xpos()[body.index])).unwrap_or_default();
        DVec3::from(position) + DVec3::from(*offset)
    }

    fn distance(&self, from: &Named, to: &Named) -> f64 {
        self.point(from).distance(self.point(to))
    }

    fn angle(&self, joint: usize) -> f64 {
        self.physics.data.qpos()[self.task.drives[joint].position]
    }
}

fn resolve_points<const N: usize>(points: [&mut Named; N], names: &Names) -> Result<(), Mistake> {
    points.into_iter().try_for_each(|point| point.resolve("point", &names.points))
}

fn one() -> f64 {
    1.0
}

/// Something that only the simulator knows. These are not [`saccade_contract::ObservationTerm`]s, so they cannot
/// become a policy's input.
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
}

impl TrueState {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Position { point, .. } => resolve_points([point], names),
            Self::Offset { from, to, .. } => resolve_points([from, to], names),
            _ => Ok(()),
        }
    }

    pub(super) fn len(&self, joints: usize) -> usize {
        match self {
            Self::JointVelocity {} | Self::GoalError {} | Self::LastAction {} => joints,
            Self::CommandDelay {} => 1,
            Self::Position { .. } | Self::Offset { .. } => 3,
        }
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
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Reward {
    Near { from: Named, to: Named, sharpness: f64, weight: f64 },
    ActionSize { weight: f64 },
    ActionChange { weight: f64 },
    PoseError { joints: Vec<Named>, weight: f64 },
    Pressing { geom: Named, weight: f64 },
}

impl Reward {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Near { from, to, .. } => resolve_points([from, to], names),
            Self::PoseError { joints, .. } => {
                joints.iter_mut().try_for_each(|joint| joint.resolve("joint", &names.joints))
            }
            Self::Pressing { geom, .. } => geom.resolve("geom", &names.geoms),
            Self::ActionSize { .. } | Self::ActionChange { .. } => Ok(()),
        }
    }

    pub(crate) fn earned(&self, sight: Sight, action: &[f32], last_action: &[f32]) -> f64 {
        match self {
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
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Condition {
    Within { from: Named, to: Named, distance: f64 },
    Below { point: Named, height: f64 },
}

impl Condition {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        match self {
            Self::Within { from, to, .. } => resolve_points([from, to], names),
            Self::Below { point, .. } => resolve_points([point], names),
        }
    }

    pub(crate) fn holds(&self, sight: Sight) -> bool {
        match self {
            Self::Within { from, to, distance } => sight.distance(from, to) <= *distance,
            Self::Below { point, height } => sight.point(point).z < *height,
        }
    }
}
