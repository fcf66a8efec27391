use std::sync::Arc;
use std::time::Duration;

use mujoco_rs::prelude::MjtDisableBit;
use rand::SeedableRng;
use rand_pcg::Pcg32;

use crate::dynamics::Dynamics;
use crate::moment::SceneState;
use crate::physics::Physics;
use crate::servo::through_backlash;
use crate::task::{Sight, Task};

/// One copy of a task's scene with no episodes or randomisation, whose servos are driven directly.
pub struct World {
    task: Arc<Task>,
    physics: Physics,
    episode: Dynamics,
    backlash: f64,
}

impl World {
    /// The scene with the robot unpowered in its rest pose, advancing `timestep` seconds a step.
    pub fn new(task: Arc<Task>, timestep: f64) -> Self {
        let mut physics = Physics::new(&task.model);
        physics.data.model_opt_mut().timestep = timestep;
        // A real servo knows nothing of its joint's range, and pushes into the stop.
        physics.data.model_opt_mut().disableflags |= MjtDisableBit::mjDSBL_CLAMPCTRL as i32;
        for (actuator, (drive, &angle)) in task.drives.iter().zip(&task.rest_pose).enumerate() {
            physics.data.qpos_mut()[drive.position] = angle;
            physics.set_servo(&task.model, actuator, 1.0, 0.0);
        }
        Self { episode: Dynamics::as_written(&task), task, physics, backlash: 0.0 }
    }

    /// Gives every servo's gears so many radians of play.
    pub fn set_backlash(&mut self, backlash: f64) {
        self.backlash = backlash.abs();
    }

    /// Sets what one servo does in the next step: pull towards `goal` with these shares of the model's gain and torque.
    pub fn drive(&mut self, joint: usize, goal: f64, gain: f64, torque: f64) {
        self.physics.set_servo(&self.task.model, joint, gain, torque);
        self.physics.data.ctrl_mut()[joint] = through_backlash(goal, self.angle(joint), self.backlash);
    }

    /// Puts a joint at an angle, at rest, as a hand would.
    pub fn set_angle(&mut self, joint: usize, angle: f64) {
        let drive = self.task.drives[joint];
        self.physics.data.qpos_mut()[drive.position] = angle;
        self.physics.data.qvel_mut()[drive.velocity] = 0.0;
    }

    /// Advances one time step. False if the simulation diverged.
    #[must_use]
    pub fn step(&mut self) -> bool {
        self.physics.step()
    }

    /// A joint's true angle.
    pub fn angle(&self, joint: usize) -> f64 {
        self.physics.data.qpos()[self.task.drives[joint].position]
    }

    /// A joint's true speed.
    pub fn speed(&self, joint: usize) -> f64 {
        self.physics.data.qvel()[self.task.drives[joint].velocity]
    }

    /// The share of the model's torque that a servo gave in the last step, with a sign. Zero if it has no limit.
    pub fn load(&self, joint: usize) -> f64 {
        let [_, most] = self.task.model.actuator_forcerange()[joint];
        if most > 0.0 { self.physics.data.actuator_force()[joint] / most } else { 0.0 }
    }

    /// Sets the loose objects down where an episode with this seed would have them. The robot is not touched.
    pub fn place_objects(&mut self, seed: u64) {
        self.episode.place_objects(&self.task, &mut self.physics, &mut Pcg32::seed_from_u64(seed));
    }

    /// Whether the task's success test holds now, if it has one.
    pub fn success(&mut self) -> Option<bool> {
        Sight::prepare(&self.task, &mut self.physics);
        self.task.success(Sight { task: &self.task, physics: &self.physics, episode: &self.episode })
    }

    /// Whether one of the task's `terminate` conditions holds now.
    pub fn is_terminal(&mut self) -> bool {
        Sight::prepare(&self.task, &mut self.physics);
        Sight { task: &self.task, physics: &self.physics, episode: &self.episode }.is_terminal()
    }

    /// How often training tests for that.
    pub fn control_period(&self) -> Duration {
        Duration::from_secs_f64(self.task.contract.control_period)
    }

    /// What a camera would see now.
    pub fn scene_state(&self) -> SceneState {
        let positions = self.physics.data.qpos().iter().map(|&position| position as f32).collect();
        SceneState { positions, sizes: Vec::new(), layout: self.episode.layout.clone() }
    }
}
