//! Where objects are at an episode's start.

use glam::{DQuat, DVec2, DVec3};
use mujoco_rs::prelude::{MjModel, MjtJoint};
use rand_pcg::Pcg32;
use saccade_contract::Pose;
use serde::Deserialize;

use crate::physics::Physics;
use crate::task::{Mistake, Named, Names, Span};

/// Places that are drawn in search of one at the right distance. The last stands if none is.
const TRIES: usize = 1000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Placement {
    body: Named,
    x: Span,
    y: Span,
    z: Option<Span>,
    #[serde(default)]
    yaw_degrees: Span,
    velocity: Option<[Span; 3]>,
    apart: Option<Apart>,
}

/// A distance on the ground from a body that has been placed already.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Apart {
    from: Named,
    distance: Span,
}

impl Placement {
    pub(crate) fn resolve(&mut self, names: &Names, model: &MjModel) -> Result<(), Mistake> {
        self.body.resolve("body", &names.bodies)?;
        self.apart.iter_mut().try_for_each(|apart| apart.from.resolve("body", &names.bodies))?;
        let body = self.body.index;
        let is_fixture = body > 0 && model.body_parentid()[body] == 0 && model.body_jntnum()[body] == 0;
        if free_joint(model, body).is_some()
            || (is_fixture && model.body_mocapid()[body] < 0 && self.velocity.is_none())
        {
            return Ok(());
        }
        let remedy = "give it a <freejoint/>; or, if it is to stay put, no joint and a place directly in <worldbody>";
        Err((format!("the body `{}` cannot be placed", self.body.name), remedy.to_owned()))
    }

    /// Sets the body down. One with no joint is moved in the model, and is given back with its pose.
    pub(crate) fn apply(&self, original: &MjModel, physics: &mut Physics, rng: &mut Pcg32) -> Option<(usize, Pose)> {
        let body = self.body.index;
        let ground = self.draw_place(physics, rng);
        let [w, i, j, k] = original.body_quat()[body];
        let turn = DQuat::from_rotation_z(self.yaw_degrees.draw(rng).to_radians()) * DQuat::from_xyzw(i, j, k, w);
        let z = self.z.map_or_else(|| resting_height(original, physics.model(), body), |z| z.draw(rng));
        let pose = Pose { position: ground.extend(z).into(), orientation: [turn.w, turn.x, turn.y, turn.z] };

        let Some(joint) = free_joint(original, body) else {
            physics.move_body(body, &pose);
            return Some((body, pose));
        };
        let (position, velocity) = (original.jnt_qposadr()[joint] as usize, original.jnt_dofadr()[joint] as usize);
        physics.data.qpos_mut()[position..][..3].copy_from_slice(&pose.position);
        physics.data.qpos_mut()[position + 3..][..4].copy_from_slice(&pose.orientation);
        let [x, y, z] = self.velocity.map_or([0.0; 3], |spans| spans.map(|span| span.draw(rng)));
        physics.data.qvel_mut()[velocity..][..6].copy_from_slice(&[x, y, z, 0.0, 0.0, 0.0]);
        None
    }

    /// Where the body's origin may be put: each of these shares of the way along x, y and z.
    pub(crate) fn place_at(&self, model: &MjModel, shares: [f64; 3]) -> DVec3 {
        let resting = model.body_pos()[self.body.index][2];
        let z = self.z.unwrap_or(Span { low: resting, high: resting });
        let [low, high] = [[self.x.low, self.y.low, z.low], [self.x.high, self.y.high, z.high]].map(DVec3::from);
        low + (high - low) * DVec3::from(shares)
    }

    /// About how far the body reaches from its origin.
    pub(crate) fn radius(&self, model: &MjModel) -> f64 {
        let geoms =
            (0..model.geom_bodyid().len()).filter(|&geom| model.geom_bodyid()[geom] as usize == self.body.index);
        let reach = |geom: usize| DVec3::from(model.geom_pos()[geom]).length().hypot(model.geom_rbound()[geom]);
        geoms.map(reach).fold(0.0, f64::max)
    }

    fn draw_place(&self, physics: &Physics, rng: &mut Pcg32) -> DVec2 {
        let mut draw = || DVec2::new(self.x.draw(rng), self.y.draw(rng));
        let Some(Apart { from, distance }) = &self.apart else { return draw() };
        let model = physics.model();
        let other = free_joint(model, from.index).map_or(model.body_pos()[from.index].into(), |joint| {
            DVec3::from_slice(&physics.data.qpos()[model.jnt_qposadr()[joint] as usize..])
        });
        let fits = |place: &DVec2| (distance.low..=distance.high).contains(&place.distance(other.truncate()));
        (1..TRIES).map(|_| draw()).find(fits).unwrap_or_else(draw)
    }
}

pub(crate) fn free_joint(model: &MjModel, body: usize) -> Option<usize> {
    usize::try_from(model.body_jntadr()[body]).ok().filter(|&joint| model.jnt_type()[joint] == MjtJoint::mjJNT_FREE)
}

/// The height that a body has in the scene, plus whatever its resized geom has grown.
fn resting_height(original: &MjModel, resized: &MjModel, body: usize) -> f64 {
    let growth = (0..original.geom_bodyid().len())
        .filter(|&geom| original.geom_bodyid()[geom] as usize == body)
        .map(|geom| resized.geom_aabb()[geom][5] - original.geom_aabb()[geom][5]);
    original.body_pos()[body][2] + growth.reduce(f64::max).unwrap_or(0.0)
}
