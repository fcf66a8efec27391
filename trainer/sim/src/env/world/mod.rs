mod grasp;
mod replay;

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use saccade_physics::{Data, ModelParams, Mujoco, Outputs, Physics, State};

pub use self::replay::ServoResponse;
use super::SceneState;
use super::servo::through_backlash;
use crate::randomise::EpisodeParams;
use crate::task::Task;
use crate::terms::TermContext;

/// One copy of a task's scene in MuJoCo, with no episodes or randomisation, whose servos are driven directly.
///
/// Angles and speeds are those of the servos, for a slide too.
pub struct World {
    task: Arc<Task>,
    physics: Mujoco,
    state: State,
    params: ModelParams,
    data: Data,
    ctrl: Vec<f64>,
    episode: EpisodeParams,
    backlash: f64,
    timestep: f64,
}

impl World {
    /// The scene with the robot unpowered in its rest pose, advancing `timestep` seconds a step.
    pub fn new(task: Arc<Task>, timestep: f64) -> Self {
        let (mut model, mut episode, mut data) = ((*task.model).clone(), EpisodeParams::default(), Data::default());
        model.set_timestep(timestep);
        // A real servo knows nothing of its joint's range, and pushes into the stop.
        model.disable_ctrl_clamping();
        episode.commands = task.contract.commands.iter().map(|command| command.default).collect();
        data.reset(&model);
        let (state, params, ctrl) = (State::new(&model), ModelParams::new(&model), vec![0.0; model.nu()]);
        let physics = Mujoco::new(&model.into());
        let mut world =
            Self { task: task.clone(), physics, state, params, data, ctrl, episode, backlash: 0.0, timestep };
        for (joint, &angle) in task.rest_pose.iter().enumerate() {
            world.set_angle(joint, angle / task.addresses[joint].transmission);
            world.drive(joint, 0.0, 1.0, 0.0);
        }
        world
    }

    /// With the task's own timestep, for setting poses and reading them.
    pub fn posable(task: Arc<Task>) -> Self {
        let timestep = task.model.timestep();
        Self::new(task, timestep)
    }

    /// Gives every servo this backlash, in radians.
    pub fn set_backlash(&mut self, backlash: f64) {
        self.backlash = backlash.abs();
    }

    /// Makes one servo pull towards `goal` in the next step, with these fractions of the model's gain and torque.
    pub fn drive(&mut self, joint: usize, goal: f64, gain: f64, torque: f64) {
        self.params.scale_servo(joint, gain, torque);
        if torque <= 0.0 {
            self.state.settle_actuator(&self.task.model, joint, self.task.addresses[joint].qpos);
        }
        self.ctrl[joint] =
            through_backlash(goal, self.angle(joint), self.backlash) * self.task.addresses[joint].transmission;
    }

    /// Puts a joint at an angle, at rest, as a hand would.
    pub fn set_angle(&mut self, joint: usize, angle: f64) {
        let (address, (qpos, qvel)) = (self.task.addresses[joint], self.state.qpos_qvel_mut(&self.task.model));
        self.task.set_joint(joint, angle * address.transmission, qpos);
        qvel[address.dof] = 0.0;
    }

    /// The same for all of the joints, in the units of the task's contract.
    pub fn set_positions(&mut self, positions: &[f64]) {
        for (joint, position) in positions.iter().enumerate() {
            self.set_angle(joint, position / self.task.addresses[joint].transmission);
        }
    }

    /// Advances one timestep. False if the simulation diverged.
    #[must_use]
    pub fn step(&mut self) -> bool {
        self.physics.load(&self.state, &self.params);
        let is_stable = !self.physics.step(&self.ctrl);
        self.physics.read(Outputs { dynamics: true, contacts: true, ..Outputs::default() }, &mut self.data);
        self.physics.save(&mut self.state);
        is_stable
    }

    /// A joint's true angle.
    pub fn angle(&self, joint: usize) -> f64 {
        let address = self.task.addresses[joint];
        self.state.qpos(&self.task.model)[address.qpos] / address.transmission
    }

    /// A joint's true speed.
    pub fn speed(&self, joint: usize) -> f64 {
        let address = self.task.addresses[joint];
        self.state.qvel(&self.task.model)[address.dof] / address.transmission
    }

    /// The fraction of the model's torque that a servo gave in the last step, with a sign. Zero if it has no limit.
    pub fn load(&self, joint: usize) -> f64 {
        let [_, most] = self.task.model.actuator_forcerange()[joint];
        if most > 0.0 { self.data.actuator_force[joint] / most } else { 0.0 }
    }

    /// Places the task's objects and clutter as an episode with this seed would. The robot is not touched.
    pub fn place_objects(&mut self, seed: u64) {
        let (Task { spec, model, .. }, mut rng) = (&*self.task, Pcg32::seed_from_u64(seed));
        let placed = spec.place.iter().map(|term| term.apply(model, &mut self.state, &mut self.params, &mut rng));
        self.episode.layout.fixtures = placed.flatten().collect();
        if let Some(clutter) = spec.clutter() {
            self.episode.sizes = clutter.sample_sizes(&mut rng).collect();
            self.episode.sizes.iter().for_each(|&(geom, scale)| self.params.geom_scale[geom] = scale);
            let scattered = clutter.scatter(model, &spec.place, &mut self.state, &self.params, &mut rng);
            self.episode.layout.clutter = Some(scattered);
        }
    }

    /// Whether the task's success test holds now, if it has one.
    pub fn success(&mut self) -> Option<bool> {
        self.evaluate(Task::success)
    }

    /// Whether one of the task's `terminate` conditions holds now.
    pub fn is_terminal(&mut self) -> bool {
        self.evaluate(Task::is_terminal)
    }

    /// How often training tests for that.
    pub fn control_period(&self) -> Duration {
        Duration::from_secs_f64(self.task.control_step())
    }

    /// What a camera would see now.
    pub fn scene_state(&self) -> SceneState {
        let positions = self.state.qpos(&self.task.model).iter().map(|&position| position as f32).collect();
        SceneState { positions, sizes: self.episode.sizes.clone(), layout: self.episode.layout.clone() }
    }

    fn compute_poses(&mut self) {
        self.physics.load(&self.state, &self.params);
        self.physics.read(Outputs { poses: true, ..Outputs::default() }, &mut self.data);
    }

    fn evaluate<T>(&mut self, terms: impl FnOnce(&Task, &TermContext<f64>) -> T) -> T {
        self.compute_poses();
        terms(&self.task, &self.task.context(&self.data, &self.episode.commands))
    }
}
