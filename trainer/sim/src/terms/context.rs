//! What terms can ask about a scene.

use std::sync::Arc;

use glam::{DMat3, DQuat};
use saccade_contract::STANDING_COMMAND;
use saccade_physics::{Data, JointAddress, Model, Real};
use serde::{Deserialize, Serialize};

use super::vector::{Axes, Vec3};
use crate::randomise::{EpisodeParams, TerrainTerm};
use crate::values::{Geoms, Named, Names, SpecError, invalid};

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
pub(crate) struct Progress<R = f64> {
    #[serde(rename = "place")]
    pub(crate) position: R,
    pub(crate) speed: R,
}

impl ForwardProgress {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        match self {
            Self::Joint(joint) => names.coordinates.resolve([joint]),
            Self::Body(body) | Self::CentreOfMass(body) => names.bodies.resolve([body]),
        }
    }

    /// As Gymnasium does, this reads bodies as MuJoCo's last step left them, which is one time step behind.
    pub(crate) fn position<R: Real>(&self, model: &Model, data: &Data<R>) -> R {
        match self {
            Self::Joint(joint) => model.displacement(joint.index, &data.qpos),
            Self::Body(body) => data.lagged_xpos[body.index][0],
            Self::CentreOfMass(body) => data.subtree_com[body.index][0],
        }
    }
}

/// A block of environments as they are now.
pub(crate) struct TermContext<'a, R> {
    pub(crate) model: &'a Model,
    pub(crate) data: &'a Data<R>,
    pub(crate) points: &'a [Point],
    /// Of the robot's joints.
    pub(crate) addresses: &'a [JointAddress],
    pub(crate) start_pose: &'a [f64],
    pub(crate) terrain: &'a [TerrainTerm],
    /// Each lane's.
    pub(crate) episodes: &'a [Arc<EpisodeParams>],
    /// Each lane's stages so far, a bit for each.
    pub(crate) stages: &'a [u8],
    pub(crate) commands: &'a [R],
    pub(crate) command_delay: R,
    pub(crate) goal: &'a [R],
    pub(crate) last_action: &'a [R],
    pub(crate) progress: Progress<R>,
}

impl<R: Real> TermContext<'_, R> {
    pub(super) fn point(&self, point: &Named) -> Vec3<R> {
        let point @ Point { site, geom, camera, offset, x, y, z, .. } = &self.points[point.index];
        let (model, data) = (self.model, self.data);
        let body = point.parent_body(model);
        let followed: Vec3<R> = match (site, geom, camera) {
            (Some(site), ..) => data.site_xpos[site.index].into(),
            (_, Some(geom), _) => data.geom_xpos[geom.index].into(),
            (.., Some(camera)) => {
                let in_body = Vec3::splat(model.cam_pos()[camera.index]);
                Vec3::from(data.xpos[body]) + Axes::from_rows(&data.xmat[body]).to_world(in_body)
            }
            _ => data.xpos[body].into(),
        };
        let commanded = |command: &Option<Named>| command.as_ref().map_or(R::default(), |named| self.command(named));
        followed + Vec3::splat(*offset) + Vec3 { x: commanded(x), y: commanded(y), z: commanded(z) }
    }

    /// The axes of what a point follows. A camera's are forward, left and up.
    pub(super) fn axes(&self, point: &Named) -> Axes<R> {
        let point @ Point { site, geom, camera, .. } = &self.points[point.index];
        let (model, data) = (self.model, self.data);
        let of_body = || Axes::from_rows(&data.xmat[point.parent_body(model)]);
        match (site, geom, camera) {
            (Some(site), ..) => Axes::from_rows(&data.site_xmat[site.index]),
            (_, Some(geom), _) => Axes::from_rows(&data.geom_xmat[geom.index]),
            (.., Some(camera)) => {
                let [w, i, j, k] = model.cam_quat()[camera.index];
                let in_body = DMat3::from_quat(DQuat::from_xyzw(i, j, k, w)).to_cols_array_2d();
                let [right, up, back] = in_body.map(|axis| of_body().to_world(Vec3::splat(axis)));
                Axes { x: -back, y: -right, z: up }
            }
            _ => of_body(),
        }
    }

    /// A vector of the world, in a point's frame.
    pub(super) fn to_local(&self, point: &Named, vector: Vec3<R>) -> Vec3<R> {
        self.axes(point).to_local(vector)
    }

    /// From one point to another, in the first's frame.
    pub(super) fn relative(&self, from: &Named, to: &Named) -> Vec3<R> {
        self.to_local(from, self.point(to) - self.point(from))
    }

    /// The angle between one point's x axis and the direction to another.
    pub(super) fn off_axis(&self, from: &Named, to: &Named) -> R {
        self.relative(from, to).direction().x.clip(-1.0, 1.0).acos()
    }

    /// A point's angular and linear velocity at the start of the last timestep, in the world's frame.
    pub(super) fn twist(&self, point: &Named) -> [Vec3<R>; 2] {
        self.twist_at(self.points[point.index].parent_body(self.model), self.point(point))
    }

    /// The same, of a place on a body.
    pub(super) fn twist_at(&self, body: usize, place: Vec3<R>) -> [Vec3<R>; 2] {
        let (model, data) = (self.model, self.data);
        let ([i, j, k, x, y, z], centre) = (data.cvel[body], data.subtree_com[model.body_rootid(body)]);
        let spin = Vec3::from([i, j, k]);
        [spin, Vec3 { x, y, z } + spin.cross(place - centre.into())]
    }

    /// The yaw from one point's x axis, or the world's, to another's.
    pub(super) fn yaw(&self, from: Option<&Named>, to: &Named) -> R {
        let heading = |point: &Named| {
            let forward = self.axes(point).x;
            forward.y.atan2(forward.x)
        };
        heading(to) - from.map_or(R::default(), heading)
    }

    /// The angle of the rotation that takes one point's axes to another's.
    pub(super) fn rotation_angle(&self, from: &Named, to: &Named) -> R {
        let (own, Axes { x, y, z }) = (self.axes(from), self.axes(to));
        ((own.to_local(x).x + own.to_local(y).y + own.to_local(z).z - 1.0) / 2.0).clip(-1.0, 1.0).acos()
    }

    pub(super) fn distance(&self, from: &Named, to: &Named) -> R {
        (self.point(from) - self.point(to)).length()
    }

    /// One of the robot's joints.
    pub(super) fn angle(&self, joint: usize) -> R {
        self.data.qpos[self.addresses[joint].qpos]
    }

    pub(super) fn coordinate(&self, joint: &Named) -> R {
        self.model.displacement(joint.index, &self.data.qpos)
    }

    /// How fast one of the scene's hinges or slides moves.
    pub(super) fn speed(&self, joint: &Named) -> R {
        self.data.qvel[self.model.jnt_dofadr(joint.index)]
    }

    pub(super) fn command(&self, command: &Named) -> R {
        self.commands[command.index]
    }

    /// Where the commands ask a legged robot to stand.
    pub(super) fn is_standing(&self) -> R::Mask {
        let norm = self.commands.iter().map(|command| command.squared()).sum::<R>().sqrt();
        norm.below(if self.commands.is_empty() { 0.0 } else { STANDING_COMMAND })
    }

    /// Where two geoms pushed on each other in the last step.
    pub(super) fn touches(&self, geom: &Geoms, other: &Geoms) -> R::Mask {
        self.data.contact_force(&geom.indices, |touching| other.indices.contains(&touching)).above(0.0)
    }
}

/// Whether a body is in the same kinematic tree as one of the robot's joints.
pub(crate) fn is_robot_body(model: &Model, addresses: &[JointAddress], body: usize) -> bool {
    addresses.iter().any(|address| model.body_rootid(model.jnt_bodyid(address.joint)) == model.body_rootid(body))
}
