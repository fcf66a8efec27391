//! Where objects are at an episode's start.

use glam::{DQuat, DVec2, DVec3};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::UnitSphere;
use rand_pcg::Pcg32;
use saccade_contract::Pose;
use saccade_physics::{Model, ModelParams, State};
use serde::Deserialize;

use crate::values::{Interval, Named, Names, SpecError, invalid};

/// Rejection sampling gives up after this many positions, and keeps the last.
const TRIES: usize = 1000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Placement {
    body: Named,
    x: Interval,
    y: Interval,
    z: Option<Interval>,
    #[serde(default)]
    yaw_degrees: Interval,
    velocity: Option<[Interval; 3]>,
    apart: Option<Apart>,
    turn: Option<Turn>,
}

/// A further rotation, about one of `axes`, or about any axis if there are none.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Turn {
    degrees: Interval,
    #[serde(default)]
    axes: Vec<[f64; 3]>,
}

impl Turn {
    fn sample(&self, rng: &mut Pcg32) -> DQuat {
        let axis = self.axes.choose(rng).copied().unwrap_or_else(|| rng.sample(UnitSphere));
        DQuat::from_scaled_axis(DVec3::from(axis).normalize_or_zero() * self.degrees.sample(rng).to_radians())
    }
}

/// A distance on the ground from a body that has been placed already.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Apart {
    from: Named,
    distance: Interval,
}

impl Placement {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        names.bodies.resolve([&mut self.body])?;
        names.bodies.resolve(self.apart.as_mut().map(|apart| &mut apart.from))?;
        let (model, body) = (names.model, self.body.index);
        let is_fixture = body > 0 && model.body_parentid(body) == 0 && model.body_jntnum(body) == 0;
        if model.free_joint(body).is_some()
            || (is_fixture && model.body_mocapid(body).is_none() && self.velocity.is_none())
        {
            return Ok(());
        }
        let remedy = "give it a <freejoint/>; or, if it is to stay put, no joint and a place directly in <worldbody>";
        invalid(format!("the body `{}` cannot be placed", self.body.name), remedy)
    }

    /// Samples the body's pose. One with no joint is moved in `params`, and is returned with its pose.
    pub(crate) fn apply(
        &self,
        model: &Model,
        state: &mut State,
        params: &mut ModelParams,
        rng: &mut Pcg32,
    ) -> Option<(usize, Pose)> {
        let (body, ground) = (self.body.index, self.sample_position(model, state.qpos(model), params, rng));
        let [w, i, j, k] = model.body_pose(body).orientation;
        let turn = DQuat::from_rotation_z(self.yaw_degrees.sample(rng).to_radians()) * DQuat::from_xyzw(i, j, k, w);
        let turn = self.turn.as_ref().map_or(turn, |further| further.sample(rng) * turn);
        let z = self.z.map_or_else(|| resting_height(model, params, body), |z| z.sample(rng));
        let pose = Pose { position: ground.extend(z).into(), orientation: [turn.w, turn.x, turn.y, turn.z] };

        let Some(joint) = model.free_joint(body) else {
            params.set_body_pose(body, pose);
            return Some((body, pose));
        };
        let velocity = self.velocity.map_or([0.0; 3], |ranges| ranges.map(|range| range.sample(rng)));
        set_free_pose(model, state, joint, &pose, velocity);
        None
    }

    /// Where the body's origin may be put: each of these fractions of the way along x, y and z.
    pub(crate) fn place_at(&self, model: &Model, fractions: [f64; 3]) -> DVec3 {
        let resting = model.body_pose(self.body.index).position[2];
        let z = self.z.unwrap_or(Interval { low: resting, high: resting });
        let [low, high] = [[self.x.low, self.y.low, z.low], [self.x.high, self.y.high, z.high]].map(DVec3::from);
        low + (high - low) * DVec3::from(fractions)
    }

    pub(crate) fn body(&self) -> usize {
        self.body.index
    }

    pub(crate) fn radius(&self, model: &Model) -> f64 {
        radius(model, self.body.index)
    }

    fn sample_position(&self, model: &Model, qpos: &[f64], params: &ModelParams, rng: &mut Pcg32) -> DVec2 {
        let mut sample = || DVec2::new(self.x.sample(rng), self.y.sample(rng));
        let Some(Apart { from, distance }) = &self.apart else { return sample() };
        let other = ground_position(model, qpos, params, from.index);
        let fits = |place: &DVec2| (distance.low..=distance.high).contains(&place.distance(other));
        (1..TRIES).map(|_| sample()).find(fits).unwrap_or_else(sample)
    }
}

/// A body's approximate bounding radius.
pub(super) fn radius(model: &Model, body: usize) -> f64 {
    let reach = |geom: usize| DVec3::from(model.geom_pos()[geom]).length().hypot(model.geom_rbound()[geom]);
    model.body_geoms(body).map(reach).fold(0.0, f64::max)
}

/// Of a body that is free, or fixed to the world.
pub(super) fn ground_position(model: &Model, qpos: &[f64], params: &ModelParams, body: usize) -> DVec2 {
    let free = model.free_joint(body).map(|joint| &qpos[model.jnt_qposadr(joint)..]);
    DVec2::from_slice(free.unwrap_or(&params.body_pos[body]))
}

pub(super) fn set_free_pose(model: &Model, state: &mut State, joint: usize, pose: &Pose, [x, y, z]: [f64; 3]) {
    let ((qpos, qvel), position) = (state.qpos_qvel_mut(model), model.jnt_qposadr(joint));
    qpos[position..][..3].copy_from_slice(&pose.position);
    qpos[position + 3..][..4].copy_from_slice(&pose.orientation);
    qvel[model.jnt_dofadr(joint)..][..6].copy_from_slice(&[x, y, z, 0.0, 0.0, 0.0]);
}

/// The height that a body has in the scene, plus whatever its resized geom has grown.
fn resting_height(model: &Model, params: &ModelParams, body: usize) -> f64 {
    let growth = model.body_geoms(body).map(|geom| {
        let up = Pose { position: [0.0; 3], orientation: model.geom_quat()[geom] }.inverse().apply([0.0, 0.0, 1.0]);
        DVec3::from(up).abs().dot(DVec3::from_slice(&model.geom_aabb()[geom][3..])) * (params.geom_scale[geom] - 1.0)
    });
    model.body_pose(body).position[2] + growth.reduce(f64::max).unwrap_or(0.0)
}
