//! What terms can ask about a scene.

use glam::{DMat3, DQuat, DVec3};
use mujoco_rs::prelude::MjModel;
use serde::Deserialize;

use super::Task;
use super::values::{Mistake, Named, Names};
use crate::dynamics::Dynamics;
use crate::physics::Physics;

/// A place that follows a site, a body, a geom or a camera, or else the world, shifted along the world's axes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Point {
    site: Option<Named>,
    body: Option<Named>,
    geom: Option<Named>,
    camera: Option<Named>,
    #[serde(default)]
    offset: [f64; 3],
    /// Commands that shift it further.
    x: Option<Named>,
    y: Option<Named>,
    z: Option<Named>,
}

impl Point {
    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        let commands = [&mut self.x, &mut self.y, &mut self.z].into_iter().flatten();
        commands.into_iter().try_for_each(|command| command.resolve("command", &names.commands))?;
        match (&mut self.site, &mut self.body, &mut self.geom, &mut self.camera) {
            (Some(site), None, None, None) => site.resolve("site", &names.sites),
            (None, Some(body), None, None) => body.resolve("body", &names.bodies),
            (None, None, Some(geom), None) => names.resolve_geoms([geom]),
            (None, None, None, Some(camera)) => camera.resolve("camera", &names.cameras),
            (None, None, None, None) => Ok(()),
            _ => {
                let remedy = "give it `site`, `body`, `geom` or `camera` alone";
                Err(("a point follows one thing".to_owned(), remedy.to_owned()))
            }
        }
    }

    /// The body that it moves with.
    fn carrier(&self, model: &MjModel) -> usize {
        let of_site = self.site.as_ref().map(|site| model.site_bodyid()[site.index] as usize);
        let of_camera = self.camera.as_ref().map(|camera| model.cam_bodyid()[camera.index] as usize);
        let of_geom = self.geom.as_ref().map(|geom| model.geom_bodyid()[geom.index] as usize);
        of_site.or(of_geom).or(of_camera).or(self.body.as_ref().map(|body| body.index)).unwrap_or(0)
    }
}

/// A scene as it is now.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    pub(crate) task: &'a Task,
    pub(crate) physics: &'a Physics,
    pub(crate) episode: &'a Dynamics,
}

impl Sight<'_> {
    /// Brings the poses of bodies and sites up to date, if any term could ask for them. All of those go by points.
    pub(crate) fn prepare(task: &Task, physics: &mut Physics) {
        if !task.points.is_empty() {
            physics.data.kinematics();
        }
    }

    pub(super) fn point(&self, point: &Named) -> DVec3 {
        let point @ Point { site, geom, camera, offset, x, y, z, .. } = &self.task.points[point.index];
        let (model, data) = (&self.task.model, &self.physics.data);
        let body = point.carrier(model);
        let followed = match (site, geom, camera) {
            (Some(site), ..) => data.site_xpos()[site.index].into(),
            (_, Some(geom), _) => data.geom_xpos()[geom.index].into(),
            (.., Some(camera)) => {
                DVec3::from(data.xpos()[body]) + axes(&data.xmat()[body]) * DVec3::from(model.cam_pos()[camera.index])
            }
            _ => DVec3::from(data.xpos()[body]),
        };
        let commanded = [x, y, z].map(|command| command.as_ref().map_or(0.0, |command| self.command(command)));
        followed + DVec3::from(*offset) + DVec3::from(commanded)
    }

    /// The axes of what a point follows, as columns. A camera's are forward, left and up.
    pub(super) fn axes(&self, point: &Named) -> DMat3 {
        let point @ Point { site, geom, camera, .. } = &self.task.points[point.index];
        let (model, data) = (&self.task.model, &self.physics.data);
        let of_body = || axes(&data.xmat()[point.carrier(model)]);
        match (site, geom, camera) {
            (Some(site), ..) => axes(&data.site_xmat()[site.index]),
            (_, Some(geom), _) => axes(&data.geom_xmat()[geom.index]),
            (.., Some(camera)) => {
                let [w, i, j, k] = model.cam_quat()[camera.index];
                let own = of_body() * DMat3::from_quat(DQuat::from_xyzw(i, j, k, w));
                DMat3::from_cols(-own.z_axis, -own.x_axis, own.y_axis)
            }
            _ => of_body(),
        }
    }

    /// A vector of the world, along a point's own axes.
    pub(super) fn seen_from(&self, point: &Named, vector: DVec3) -> DVec3 {
        self.axes(point).transpose() * vector
    }

    /// From one point to another, along the first's own axes.
    pub(super) fn relative(&self, from: &Named, to: &Named) -> DVec3 {
        self.seen_from(from, self.point(to) - self.point(from))
    }

    /// The angle between one point's x axis and the way to another.
    pub(super) fn off_axis(&self, from: &Named, to: &Named) -> f64 {
        self.relative(from, to).normalize_or(DVec3::X).x.clamp(-1.0, 1.0).acos()
    }

    /// How fast a point turned and moved at the start of the last time step, along the world's axes.
    pub(super) fn motion(&self, point: &Named) -> [DVec3; 2] {
        let (model, data) = (&self.task.model, &self.physics.data);
        let body = self.task.points[point.index].carrier(model);
        let (both, centre) = (data.cvel()[body], data.subtree_com()[model.body_rootid()[body] as usize]);
        let spin = DVec3::from_slice(&both);
        [spin, DVec3::from_slice(&both[3..]) + spin.cross(self.point(point) - DVec3::from(centre))]
    }

    /// The turn about the vertical from one point's x axis, or the world's, to another's.
    pub(super) fn yaw(&self, from: Option<&Named>, to: &Named) -> f64 {
        let heading = |point: &Named| self.axes(point).x_axis.truncate().to_angle();
        heading(to) - from.map_or(0.0, heading)
    }

    pub(super) fn distance(&self, from: &Named, to: &Named) -> f64 {
        self.point(from).distance(self.point(to))
    }

    /// One of the robot's joints.
    pub(super) fn angle(&self, joint: usize) -> f64 {
        self.physics.data.qpos()[self.task.drives[joint].position]
    }

    pub(super) fn coordinate(&self, joint: &Named) -> f64 {
        self.physics.coordinate(joint.index)
    }

    /// How fast one of the scene's hinges or slides moves.
    pub(super) fn speed(&self, joint: &Named) -> f64 {
        self.physics.data.qvel()[self.task.model.jnt_dofadr()[joint.index] as usize]
    }

    pub(super) fn command(&self, command: &Named) -> f64 {
        self.episode.commands[command.index]
    }

    /// Whether the task ends the episode here.
    pub(crate) fn is_terminal(&self) -> bool {
        self.task.spec.terminate.iter().any(|condition| condition.holds(*self))
    }
}

fn axes(rows: &[f64; 9]) -> DMat3 {
    DMat3::from_cols_array(rows).transpose()
}
