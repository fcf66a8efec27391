//! What terms can ask about a scene.

use glam::DVec3;
use serde::Deserialize;

use super::Task;
use super::values::{Mistake, Named, Names};
use crate::physics::Physics;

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

/// A scene as it is now.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub(crate) task: &'a Task,
    pub(crate) physics: &'a Physics,
}

impl<'a> Sight<'a> {
    /// Brings the poses of bodies and sites up to date, if any term could ask for them. All of those go by points.
    pub(crate) fn new(task: &'a Task, physics: &'a mut Physics) -> Self {
        if !task.points.is_empty() {
            physics.data.kinematics();
        }
        Self { task, physics }
    }

    pub(super) fn point(&self, point: &Named) -> DVec3 {
        let Point { site, body, offset } = &self.task.points[point.index];
        let data = &self.physics.data;
        let site = site.as_ref().map(|site| data.site_xpos()[site.index]);
        let position = site.or(body.as_ref().map(|body| data.xpos()[body.index])).unwrap_or_default();
        DVec3::from(position) + DVec3::from(*offset)
    }

    /// The x, y or z axis of what a point follows.
    pub(super) fn axis(&self, point: &Named, axis: usize) -> DVec3 {
        let Point { site, body, .. } = &self.task.points[point.index];
        let data = &self.physics.data;
        let site = site.as_ref().map(|site| data.site_xmat()[site.index]);
        let rows = site.or(body.as_ref().map(|body| data.xmat()[body.index])).unwrap_or_default();
        DVec3::new(rows[axis], rows[3 + axis], rows[6 + axis])
    }

    /// The turn about the vertical from one point's x axis, or the world's, to another's.
    pub(super) fn yaw(&self, from: Option<&Named>, to: &Named) -> f64 {
        let heading = |point: &Named| self.axis(point, 0).truncate().to_angle();
        heading(to) - from.map_or(0.0, heading)
    }

    pub(super) fn distance(&self, from: &Named, to: &Named) -> f64 {
        self.point(from).distance(self.point(to))
    }

    /// One of the robot's joints.
    pub(super) fn angle(&self, joint: usize) -> f64 {
        self.physics.data.qpos()[self.task.drives[joint].position]
    }

    /// How far one of the scene's hinges or slides is from where the scene has it.
    pub(super) fn coordinate(&self, joint: &Named) -> f64 {
        let address = self.task.model.jnt_qposadr()[joint.index] as usize;
        self.physics.data.qpos()[address] - self.task.model.qpos0()[address]
    }

    /// How fast one of the scene's hinges or slides moves.
    pub(super) fn speed(&self, joint: &Named) -> f64 {
        self.physics.data.qvel()[self.task.model.jnt_dofadr()[joint.index] as usize]
    }
}
