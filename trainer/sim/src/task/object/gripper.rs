//! A gripper's jaws, measured in its model.

use std::f64::consts::FRAC_PI_2;

use glam::{DAffine3, DMat3, DQuat, DVec3};
use saccade_physics::{Data, ModelParams, Mujoco, Object, Outputs, Physics, State};
use saccade_support::InputError;

use super::{missing, pose_attributes};
use crate::source::GraspSpec;
use crate::task::Task;

const ANGLES: u8 = 200;

pub(super) struct Gripper {
    /// The fixed jaw's tip in its body.
    tip: DAffine3,
    /// The joint's angles, each with the distance between the jaws' tips.
    openings: Vec<[f64; 2]>,
}

impl Gripper {
    pub(super) fn of(task: &Task, grasp: &GraspSpec) -> Result<Self, InputError> {
        let model = &task.model;
        let site = model.id(Object::Site, &grasp.fixed_tip).ok_or_else(|| missing(task, "site", &grasp.fixed_tip))?;
        let geom = model.id(Object::Geom, &grasp.moving_tip).ok_or_else(|| missing(task, "geom", &grasp.moving_tip))?;
        let joint = task.contract.joints.iter().position(|joint| joint.name == grasp.joint);
        let address = task.addresses[joint.ok_or_else(|| missing(task, "robot joint", &grasp.joint))?];

        let (mut physics, mut state, params) = (Mujoco::new(model), State::new(model), ModelParams::new(model));
        let (mut data, [low, high]) = (Data::default(), address.range);
        let opening = |step: u8| {
            let angle = low + (high - low) * f64::from(step) / f64::from(ANGLES);
            state.qpos_qvel_mut(model).0[address.qpos] = angle;
            physics.load(&state, &params);
            physics.read(Outputs { poses: true, ..Outputs::default() }, &mut data);
            let tip = frame(&data.site_xmat[site], data.site_xpos[site]);
            let moving = tip.inverse() * frame(&data.geom_xmat[geom], data.geom_xpos[geom]);
            [
                angle,
                moving.translation.x
                    - moving.matrix3.row(0).abs().dot(DVec3::from_slice(&model.geom_aabb()[geom][3..])),
            ]
        };
        let (openings, body) = ((0..=ANGLES).map(opening).collect(), model.site_bodyid(site));
        let tip =
            frame(&data.xmat[body], data.xpos[body]).inverse() * frame(&data.site_xmat[site], data.site_xpos[site]);
        Ok(Self { tip, openings })
    }

    /// The joint's angle that comes nearest to this opening.
    pub(super) fn angle(&self, opening: f64) -> f64 {
        let error = |[_, own]: &&[f64; 2]| (own - opening).abs();
        self.openings.iter().min_by(|one, other| error(one).total_cmp(&error(other))).map_or(0.0, |[angle, _]| *angle)
    }

    /// The pose of a site this far from the fixed jaw and up from its tip. If the object has a heading, the site's x axis
    /// lies along it, as that axis alone keeps its direction when a pen rolls.
    pub(super) fn site(&self, from_jaw: f64, from_tip: f64, has_heading: bool) -> String {
        let turn =
            DQuat::from_mat3(&self.tip.matrix3) * DQuat::from_rotation_z(if has_heading { FRAC_PI_2 } else { 0.0 });
        pose_attributes(self.tip.transform_point3(DVec3::new(from_jaw, 0.0, from_tip)), turn)
    }
}

fn frame(rows: &[f64; 9], position: [f64; 3]) -> DAffine3 {
    DAffine3::from_mat3_translation(DMat3::from_cols_array(rows).transpose(), position.into())
}
