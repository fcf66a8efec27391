//! The gripper and the object of a task's `grasp`, for labelling a real robot's frames.

use glam::{DMat3, DQuat};
use saccade_contract::Pose;
use saccade_physics::{Object, Physics};

use super::World;

impl World {
    /// Of the site that is brought to the object. None if the task has no `grasp`.
    pub fn grasp_pose(&mut self) -> Option<Pose> {
        let site = self.task.model.id(Object::Site, &self.task.spec.grasp.as_ref()?.site)?;
        self.compute_poses();
        let [x, y, z, w] = DQuat::from_mat3(&DMat3::from_cols_array(&self.data.site_xmat[site]).transpose()).to_array();
        Some(Pose { position: self.data.site_xpos[site], orientation: [w, x, y, z] })
    }

    /// The same, moved along its x axis to midway between the jaws' tips.
    pub fn between_jaws(&mut self) -> Option<Pose> {
        let (site, model, grasp) = (self.grasp_pose()?, &self.task.model, self.task.spec.grasp.as_ref()?);
        let fixed = self.data.site_xpos[model.id(Object::Site, &grasp.fixed_tip)?];
        let moving = self.data.geom_xpos[model.id(Object::Geom, &grasp.moving_tip)?];
        let [one, other] = [fixed, moving].map(|tip| site.inverse().apply(tip)[0]);
        Some(Pose { position: site.apply([one.midpoint(other), 0.0, 0.0]), ..site })
    }

    /// Of the object, if it has a free joint.
    pub fn object_pose(&self) -> Option<Pose> {
        let &[x, y, z, ref orientation @ ..] =
            self.state.qpos(&self.task.model)[self.object_address()?..].first_chunk::<7>()?;
        Some(Pose { position: [x, y, z], orientation: *orientation })
    }

    /// Puts it somewhere else.
    pub fn set_object_pose(&mut self, pose: &Pose) {
        let Some(address) = self.object_address() else { return };
        let qpos = &mut self.state.qpos_qvel_mut(&self.task.model).0[address..];
        qpos[..3].copy_from_slice(&pose.position);
        qpos[3..7].copy_from_slice(&pose.orientation);
    }

    /// The true values of the task's `estimate` now. None if that has terms which do not follow from poses alone.
    pub fn estimate(&mut self) -> Option<Vec<f32>> {
        self.compute_poses();
        let (context, mut values) = (self.task.context(&self.data, &self.episode.commands), Vec::new());
        for term in &self.task.spec.observation.estimate {
            term.follows_from_poses()
                .then(|| term.append(&context, &|origin| self.physics.ray_down(origin), &mut values))?;
        }
        Some(values.into_iter().map(|value| value as f32).collect())
    }

    fn object_address(&self) -> Option<usize> {
        let model = &self.task.model;
        let body = model.id(Object::Body, &self.task.spec.grasp.as_ref()?.object)?;
        Some(model.jnt_qposadr(model.free_joint(body)?))
    }
}
