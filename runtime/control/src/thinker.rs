//! From joint readings and images to the next goal.

use saccade_contract::Readings;

use crate::controller::Controller;
use crate::{Actor, Controls, Job};

/// A policy, and what it carries from step to step. Everything is in the contract's order.
pub(crate) struct Thinker<'a> {
    job: &'a Job,
    pub(crate) actor: &'a mut dyn Actor,
    position: Vec<f64>,
    target: Vec<f64>,
    velocity: Vec<f64>,
    goal: Vec<f64>,
    pub(crate) previous_goal: Vec<f64>,
    pub(crate) commands: Vec<f64>,
    /// Each camera's input, with its earlier frames.
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) state: Vec<f32>,
    pub(crate) action: Vec<f32>,
}

impl<'a> Thinker<'a> {
    pub(crate) fn new(job: &'a Job, actor: &'a mut dyn Actor) -> Self {
        let contract = &job.contract;
        let angles = || vec![0.0; contract.joints.len()];
        Self {
            job,
            actor,
            position: angles(),
            target: angles(),
            velocity: angles(),
            goal: angles(),
            previous_goal: angles(),
            commands: contract.commands.iter().map(|command| command.default).collect(),
            images: contract.cameras.iter().map(|camera| vec![0; camera.input_len()]).collect(),
            state: vec![0.0; contract.state_len()],
            action: vec![0.0; contract.action_len()],
        }
    }

    /// Moves `goal`, which is in the robot's order, as the policy says. `step` counts from the episode's start.
    pub(crate) fn think(
        &mut self,
        step: u64,
        (controller, images, controls): (&Controller, &[Vec<u8>], &Controls),
        goal: &mut [f64],
    ) -> Result<(), String> {
        let Job { contract, binding, plan, .. } = self.job;
        gather(&controller.position, &binding.joints, &mut self.position);
        gather(&controller.target, &binding.joints, &mut self.target);
        gather(&controller.velocity, &binding.joints, &mut self.velocity);
        gather(goal, &binding.joints, &mut self.previous_goal);
        // In a slowed run, the policy's own time passes more slowly.
        self.velocity.iter_mut().for_each(|speed| *speed /= plan.speed);
        self.commands.iter_mut().zip(controls.commands()).for_each(|(kept, (_, value))| *kept = value);

        let mut readings = Readings::new(&self.position, &self.target);
        (readings.velocity, readings.commands, readings.is_first) = (&self.velocity, &self.commands, step == 0);
        if step > 0 {
            readings.last_action = &self.action;
        }
        contract.observe(readings, &mut self.state);
        for ((camera, image), input) in contract.cameras.iter().zip(images).zip(&mut self.images) {
            camera.push_image(image, step == 0, input);
        }
        self.actor.act(&self.images, &self.state, &mut self.action)?;

        self.goal.copy_from_slice(&self.previous_goal);
        let readings = Readings::new(&self.position, &self.target);
        contract.advance_goal(&self.action, readings, &mut self.goal).map_err(|error| error.to_string())?;
        // The robot's range may be narrower than training's, and the controller takes a goal beyond it for a fault.
        for (&angle, &joint) in self.goal.iter().zip(&binding.joints) {
            let [low, high] = binding.limits[joint].range;
            goal[joint] = angle.clamp(low, high);
        }
        Ok(())
    }
}

/// From the robot's order to the policy's.
fn gather(robot: &[f64], joints: &[usize], policy: &mut [f64]) {
    policy.iter_mut().zip(joints).for_each(|(angle, &joint)| *angle = robot[joint]);
}

/// From the policy's order to the robot's.
pub(crate) fn scatter(policy: &[f64], joints: &[usize], robot: &mut [f64]) {
    policy.iter().zip(joints).for_each(|(&angle, &joint)| robot[joint] = angle);
}
