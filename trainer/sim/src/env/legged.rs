use std::sync::Arc;

use glam::{DQuat, DVec3};
use saccade_contract::Pose;
use saccade_physics::{Data, ModelParams, Mujoco, Object, Outputs, Physics, State};

use super::SceneState;
use crate::randomise::{Layout, TerrainParams, TerrainTerm};
use crate::task::Task;

/// One copy of a legged task's scene in MuJoCo, with no randomisation, whose joints are driven by torques.
pub struct LeggedWorld {
    task: Arc<Task>,
    physics: Mujoco,
    state: State,
    params: ModelParams,
    data: Data,
    ctrl: Vec<f64>,
    layout: Layout,
    /// The base's free joint.
    base: usize,
}

impl LeggedWorld {
    /// None unless the task's robot has a free joint. Its base is `payload` kilograms heavier than the model's.
    pub fn new(task: Arc<Task>, timestep: f64, payload: f64) -> Option<Self> {
        let (mut model, base) = ((*task.model).clone(), task.base?);
        model.set_timestep(timestep);
        model.disable_ctrl_clamping();
        // With these gains, a control that is ahead of the angle by some number gives that torque.
        (0..task.addresses.len()).for_each(|actuator| model.set_gains(actuator, 1.0, 0.0));
        let (state, mut params, mut data) = (State::new(&model), ModelParams::new(&model), Data::default());
        let body = model.jnt_bodyid(base);
        params.mass_scale[body] += payload / model.body_mass()[body];
        data.reset(&model);
        let (ctrl, physics) = (vec![0.0; model.nu()], Mujoco::new(&model.into()));
        Some(Self { task, physics, state, params, data, ctrl, layout: Layout::default(), base })
    }

    /// Lays out the terrain of this seed, and gives the floor this friction.
    pub fn lay_terrain(&mut self, seed: u64, friction: f64) {
        let Task { model, spec, .. } = &*self.task;
        self.layout.terrain = (!spec.terrain.is_empty()).then_some(TerrainParams { seed, difficulty: 1.0 });
        self.layout.apply(&spec.terrain, model, self.state.qpos(model), &mut self.params);
        let is_ground = |&geom: &usize| !self.task.is_robot_body(model.geom_bodyid(geom));
        (0..model.count(Object::Geom)).filter(is_ground).for_each(|geom| self.params.geom_friction[geom] = friction);
    }

    /// The x at which its course of stairs or slopes has ended, if it has one.
    pub fn course_end(&self) -> Option<f64> {
        let end = |term: &TerrainTerm| if let TerrainTerm::Course(course) = term { Some(course.end()) } else { None };
        self.task.spec.terrain.iter().find_map(end)
    }

    /// Puts the robot down, at rest.
    pub fn place(&mut self, base: Pose, angles: &[f64]) {
        let (qpos, qvel) = self.state.qpos_qvel_mut(&self.task.model);
        qvel.fill(0.0);
        qpos[self.task.model.jnt_qposadr(self.base)..][..7]
            .copy_from_slice(&[&base.position[..], &base.orientation].concat());
        angles.iter().enumerate().for_each(|(joint, &angle)| self.task.set_joint(joint, angle, qpos));
    }

    /// Adds to the base's velocity, and to its angular velocity, both in its own frame.
    pub fn push(&mut self, velocity: [f64; 3], angular_velocity: [f64; 3]) {
        let change = (self.rotation() * DVec3::from(velocity)).to_array().into_iter().chain(angular_velocity);
        let qvel = &mut self.state.qpos_qvel_mut(&self.task.model).1[self.task.model.jnt_dofadr(self.base)..];
        qvel.iter_mut().zip(change).for_each(|(speed, change)| *speed += change);
    }

    /// Advances one timestep under these joint torques. False if the simulation diverged.
    #[must_use]
    pub fn step(&mut self, torques: &[f64]) -> bool {
        for (joint, torque) in torques.iter().enumerate() {
            self.ctrl[joint] = self.joint(joint)[0] + torque;
        }
        self.physics.load(&self.state, &self.params);
        let is_stable = !self.physics.step(&self.ctrl);
        self.physics.read(Outputs { contacts: true, ..Outputs::default() }, &mut self.data);
        self.physics.save(&mut self.state);
        is_stable
    }

    /// A joint's angle and speed.
    pub fn joint(&self, joint: usize) -> [f64; 2] {
        let (address, model) = (self.task.addresses[joint], &self.task.model);
        [self.state.qpos(model)[address.qpos], self.state.qvel(model)[address.dof]]
    }

    /// The base in the world.
    pub fn base(&self) -> Pose {
        let qpos = &self.state.qpos(&self.task.model)[self.task.model.jnt_qposadr(self.base)..];
        Pose { position: std::array::from_fn(|at| qpos[at]), orientation: std::array::from_fn(|at| qpos[3 + at]) }
    }

    /// Its velocity and angular velocity, both in its own frame.
    pub fn twist(&self) -> [[f64; 3]; 2] {
        let qvel = &self.state.qvel(&self.task.model)[self.task.model.jnt_dofadr(self.base)..];
        [self.rotation().inverse() * DVec3::from_slice(qvel), DVec3::from_slice(&qvel[3..])].map(Into::into)
    }

    /// The normal force, in the last step, on the body that a joint moves, or else on the base.
    pub fn contact_force(&self, joint: Option<usize>) -> f64 {
        let (model, joint) = (&self.task.model, joint.map_or(self.base, |joint| self.task.addresses[joint].joint));
        self.data.contact_force(&Vec::from_iter(model.body_geoms(model.jnt_bodyid(joint))), |_| true)
    }

    /// What a camera would see now.
    pub fn scene_state(&self) -> SceneState {
        let positions = self.state.qpos(&self.task.model).iter().map(|&position| position as f32).collect();
        SceneState { positions, sizes: Vec::new(), layout: self.layout.clone() }
    }

    fn rotation(&self) -> DQuat {
        let [w, x, y, z] = self.base().orientation;
        DQuat::from_xyzw(x, y, z, w).normalize()
    }
}
