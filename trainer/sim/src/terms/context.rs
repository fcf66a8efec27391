//! What terms can ask about a scene.

use glam::{DMat3, DQuat, DVec3};
use saccade_physics::{Data, JointAddress, Model};
use serde::{Deserialize, Serialize};

use crate::randomise::{EpisodeParams, TerrainTerm};
use crate::values::{Named, Names, SpecError, invalid};

/// A position that follows a site, a body, a geom or a camera, or else the world, shifted along the world's axes.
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
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        names.commands.resolve([&mut self.x, &mut self.y, &mut self.z].into_iter().flatten())?;
        match (&mut self.site, &mut self.body, &mut self.geom, &mut self.camera) {
            (Some(site), None, None, None) => names.sites.resolve([site]),
            (None, Some(body), None, None) => names.bodies.resolve([body]),
            (None, None, Some(geom), None) => names.geoms.resolve([geom]),
            (None, None, None, Some(camera)) => names.cameras.resolve([camera]),
            (None, None, None, None) => Ok(()),
            _ => invalid("a point follows one thing", "give it `site`, `body`, `geom` or `camera` alone"),
        }
    }

    /// The body that it moves with.
    fn parent_body(&self, model: &Model) -> usize {
        let of_site = self.site.as_ref().map(|site| model.site_bodyid(site.index));
        let of_camera = self.camera.as_ref().map(|camera| model.cam_bodyid(camera.index));
        let of_geom = self.geom.as_ref().map(|geom| model.geom_bodyid(geom.index));
        of_site.or(of_geom).or(of_camera).or(self.body.as_ref().map(|body| body.index)).unwrap_or(0)
    }
}

/// Whose progress along x is measured.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ForwardProgress {
    Joint(Named),
    Body(Named),
    /// Of a body and its subtree.
    CentreOfMass(Named),
}

/// How far it has come, and how fast over the last step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    #[serde(rename = "place")]
    pub(crate) position: f64,
    pub(crate) speed: f64,
}

impl ForwardProgress {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Joint(joint) => names.coordinates.resolve([joint]),
            Self::Body(body) | Self::CentreOfMass(body) => names.bodies.resolve([body]),
        }
    }

    /// As Gymnasium does, this reads bodies as MuJoCo's last step left them, which is one time step behind.
    pub(crate) fn position(&self, model: &Model, data: &Data) -> f64 {
        match self {
            Self::Joint(joint) => model.displacement(joint.index, &data.qpos),
            Self::Body(body) => data.lagged_xpos[body.index][0],
            Self::CentreOfMass(body) => data.subtree_com[body.index][0],
        }
    }
}

/// One environment as it is now.
pub(crate) struct TermContext<'a> {
    pub(crate) model: &'a Model,
    pub(crate) data: &'a Data,
    pub(crate) points: &'a [Point],
    /// Of the robot's joints.
    pub(crate) addresses: &'a [JointAddress],
    pub(crate) start_pose: &'a [f64],
    pub(crate) terrain: &'a [TerrainTerm],
    pub(crate) episode: &'a EpisodeParams,
    pub(crate) goal: &'a [f64],
    pub(crate) last_action: &'a [f32],
    pub(crate) progress: Progress,
}

impl TermContext<'_> {
    pub(super) fn point(&self, point: &Named) -> DVec3 {
        let point @ Point { site, geom, camera, offset, x, y, z, .. } = &self.points[point.index];
        let (model, data) = (self.model, self.data);
        let body = point.parent_body(model);
        let followed = match (site, geom, camera) {
            (Some(site), ..) => data.site_xpos[site.index].into(),
            (_, Some(geom), _) => data.geom_xpos[geom.index].into(),
            (.., Some(camera)) => {
                DVec3::from(data.xpos[body]) + axes(&data.xmat[body]) * DVec3::from(model.cam_pos()[camera.index])
            }
            _ => DVec3::from(data.xpos[body]),
        };
        let commanded = [x, y, z].map(|command| command.as_ref().map_or(0.0, |command| self.command(command)));
        followed + DVec3::from(*offset) + DVec3::from(commanded)
    }

    /// The axes of what a point follows, as columns. A camera's are forward, left and up.
    pub(super) fn axes(&self, point: &Named) -> DMat3 {
        let point @ Point { site, geom, camera, .. } = &self.points[point.index];
        let (model, data) = (self.model, self.data);
        let of_body = || axes(&data.xmat[point.parent_body(model)]);
        match (site, geom, camera) {
            (Some(site), ..) => axes(&data.site_xmat[site.index]),
            (_, Some(geom), _) => axes(&data.geom_xmat[geom.index]),
            (.., Some(camera)) => {
                let [w, i, j, k] = model.cam_quat()[camera.index];
                let own = of_body() * DMat3::from_quat(DQuat::from_xyzw(i, j, k, w));
                DMat3::from_cols(-own.z_axis, -own.x_axis, own.y_axis)
            }
            _ => of_body(),
        }
    }

    /// A vector of the world, in a point's frame.
    pub(super) fn to_local(&self, point: &Named, vector: DVec3) -> DVec3 {
        self.axes(point).transpose() * vector
    }

    /// From one point to another, in the first's frame.
    pub(super) fn relative(&self, from: &Named, to: &Named) -> DVec3 {
        self.to_local(from, self.point(to) - self.point(from))
    }

    /// The angle between one point's x axis and the direction to another.
    pub(super) fn off_axis(&self, from: &Named, to: &Named) -> f64 {
        self.relative(from, to).normalize_or(DVec3::X).x.clamp(-1.0, 1.0).acos()
    }

    /// A point's angular and linear velocity at the start of the last timestep, in the world's frame.
    pub(super) fn twist(&self, point: &Named) -> [DVec3; 2] {
        let (model, data) = (self.model, self.data);
        let body = self.points[point.index].parent_body(model);
        let (both, centre) = (data.cvel[body], data.subtree_com[model.body_rootid(body)]);
        let spin = DVec3::from_slice(&both);
        [spin, DVec3::from_slice(&both[3..]) + spin.cross(self.point(point) - DVec3::from(centre))]
    }

    /// The yaw from one point's x axis, or the world's, to another's.
    pub(super) fn yaw(&self, from: Option<&Named>, to: &Named) -> f64 {
        let heading = |point: &Named| self.axes(point).x_axis.truncate().to_angle();
        heading(to) - from.map_or(0.0, heading)
    }

    pub(super) fn distance(&self, from: &Named, to: &Named) -> f64 {
        self.point(from).distance(self.point(to))
    }

    /// One of the robot's joints.
    pub(super) fn angle(&self, joint: usize) -> f64 {
        self.data.qpos[self.addresses[joint].qpos]
    }

    pub(super) fn coordinate(&self, joint: &Named) -> f64 {
        self.model.displacement(joint.index, &self.data.qpos)
    }

    /// How fast one of the scene's hinges or slides moves.
    pub(super) fn speed(&self, joint: &Named) -> f64 {
        self.data.qvel[self.model.jnt_dofadr(joint.index)]
    }

    pub(super) fn command(&self, command: &Named) -> f64 {
        self.episode.commands[command.index]
    }

    /// Whether two geoms pushed on each other in the last step.
    pub(super) fn touches(&self, geom: &Named, other: &Named) -> bool {
        self.data.contact_force(geom.index, |touching| touching == other.index) > 0.0
    }
}

/// Whether a body is in the same kinematic tree as one of the robot's joints.
pub(crate) fn is_robot_body(model: &Model, addresses: &[JointAddress], body: usize) -> bool {
    addresses.iter().any(|address| model.body_rootid(model.jnt_bodyid(address.joint)) == model.body_rootid(body))
}

fn axes(rows: &[f64; 9]) -> DMat3 {
    DMat3::from_cols_array(rows).transpose()
}
