//! Forward and inverse kinematics of a scene's robot.

use std::sync::Arc;

use glam::{DMat3, DVec3};
use saccade_physics::{Coupling, Data, Model, ModelParams, Mujoco, Outputs, Physics, State};

use super::joints::RobotJoint;

/// The search for a pose starts with steps of the first of these, in servo radians, and ends with the second.
const STEPS: [f64; 2] = [0.4, 0.002];
const MAX_SWEEPS: usize = 200;

pub(super) struct Kinematics {
    pub(super) model: Arc<Model>,
    physics: Mujoco,
    state: State,
    params: ModelParams,
    /// For each of the robot's joints, itself and those that follow it.
    couplings: Vec<Vec<Coupling>>,
    pub(super) data: Data,
}

impl Kinematics {
    /// Joints that are not the robot's stay as in `qpos`.
    pub(super) fn new(model: &Arc<Model>, qpos: &[f64], joints: &[RobotJoint]) -> Self {
        let (mut state, params) = (State::new(model), ModelParams::new(model));
        state.qpos_qvel_mut(model).0.copy_from_slice(qpos);
        let coupled = |&RobotJoint { joint, .. }| [vec![Coupling::identity(joint)], model.mimics_of(joint)].concat();
        let couplings = joints.iter().map(coupled).collect();
        let mut kinematics =
            Self { model: model.clone(), physics: Mujoco::new(model), state, params, couplings, data: Data::default() };
        kinematics.set(&[]);
        kinematics
    }

    /// Updates `data` for these positions of the robot's joints.
    pub(super) fn set(&mut self, pose: &[f64]) {
        let (qpos, _) = self.state.qpos_qvel_mut(&self.model);
        for (couplings, position) in self.couplings.iter().zip(pose) {
            for Coupling { mimic, multiplier, offset, .. } in couplings {
                qpos[self.model.jnt_qposadr(*mimic)] = offset + multiplier * position;
            }
        }
        self.physics.load(&self.state, &self.params);
        self.physics.read(Outputs { poses: true, ..Outputs::default() }, &mut self.data);
    }

    /// Where a point of a body is.
    pub(super) fn place(&self, body: usize, local: DVec3) -> DVec3 {
        self.data.body_pose(body).apply(local.into()).into()
    }

    pub(super) fn anchor(&self, joint: usize) -> DVec3 {
        self.place(self.model.jnt_bodyid(joint), self.model.jnt_pos()[joint].into())
    }

    /// The height of the lowest point of a geom's bounding box, or of a ball.
    pub(super) fn bottom(&self, geom: usize) -> f64 {
        let up = DMat3::from_cols_array(&self.data.geom_xmat[geom]).z_axis;
        let (centre, half_size) = self.model.geom_aabb()[geom].split_at(3);
        let depth = up.abs().dot(DVec3::from_slice(half_size)) - up.dot(DVec3::from_slice(centre));
        self.data.geom_xpos[geom][2] - depth.min(self.model.geom_rbound()[geom])
    }

    /// Moves the `free` joints of `pose` within their ranges to where `cost` is least, by compass search.
    pub(super) fn minimise(
        &mut self,
        pose: &mut [f64],
        joints: &[RobotJoint],
        free: &[usize],
        cost: impl Fn(&Self, &[f64]) -> f64,
    ) -> f64 {
        self.set(pose);
        let (mut least, mut step) = (cost(self, pose), STEPS[0]);
        for _ in 0..MAX_SWEEPS {
            let before = least;
            for (&index, sign) in free.iter().flat_map(|index| [(index, 1.0), (index, -1.0)]) {
                let kept = pose[index];
                pose[index] = joints[index].inside(kept + sign * step * joints[index].transmission());
                self.set(pose);
                match cost(self, pose) {
                    less if less < least => least = less,
                    _ => pose[index] = kept,
                }
            }
            step /= if least < before { 1.0 } else { 2.0 };
            if step < STEPS[1] {
                break;
            }
        }
        self.set(pose);
        least
    }
}
