//! From joint readings and images to the next goal.

use saccade_contract::{PolicyState, Readings};
use saccade_infer::Policy;
use saccade_protocol::Clamped;

use crate::{Controls, Job, RobotState};

/// The policy's network.
pub trait Actor {
    /// Sets the action of `policy` from its inputs.
    fn act(&mut self, policy: &mut PolicyState) -> Result<(), String>;
}

impl Actor for Policy {
    fn act(&mut self, policy: &mut PolicyState) -> Result<(), String> {
        Policy::act(self, std::slice::from_mut(policy)).map_err(|error| error.to_string())
    }
}

/// Steps a [`PolicyState`] on a robot. Its buffers are in the contract's joint order.
pub(crate) struct PolicyRunner<'a> {
    job: &'a Job,
    actor: &'a mut dyn Actor,
    position: Vec<f64>,
    target: Vec<f64>,
    velocity: Vec<f64>,
    pub(crate) previous_goal: Vec<f64>,
    pub(crate) previous_hidden: Vec<f32>,
    pub(crate) commands: Vec<f64>,
    pub(crate) state: PolicyState,
}

impl<'a> PolicyRunner<'a> {
    pub(crate) fn new(job: &'a Job, actor: &'a mut dyn Actor) -> Self {
        let [position, target, velocity, previous_goal] = [(); 4].map(|()| vec![0.0; job.contract.joints.len()]);
        let commands = job.contract.commands.iter().map(|command| command.default).collect();
        let state = PolicyState::new(&job.contract);
        Self {
            job,
            actor,
            position,
            target,
            velocity,
            previous_goal,
            previous_hidden: state.hidden.clone(),
            commands,
            state,
        }
    }

    /// Moves `goal`, which is in the robot's order, by the policy's next action.
    pub(crate) fn select_action(
        &mut self,
        robot: &mut RobotState,
        images: &[Vec<u8>],
        controls: &Controls,
        goal: &mut [f64],
    ) -> Result<(), String> {
        let Job { contract, binding, options, .. } = self.job;
        for (index, (&joint, ratio)) in binding.joints.iter().zip(&binding.transmissions).enumerate() {
            (self.position[index], self.target[index]) = (robot.position[joint] * ratio, robot.target[joint] * ratio);
            // In a slowed run, the policy's own time passes more slowly.
            self.velocity[index] = robot.velocity[joint] * ratio / options.speed;
            // A pause or the clamp below may have changed it since the last step.
            self.previous_goal[index] = goal[joint] * ratio;
        }
        self.state.goal.copy_from_slice(&self.previous_goal);
        self.previous_hidden.copy_from_slice(&self.state.hidden);
        self.commands.iter_mut().zip(controls.commands()).for_each(|(kept, (_, value))| *kept = value);

        let mut readings = Readings::new(&self.position, &self.target);
        (readings.velocity, readings.imu, readings.commands) = (&self.velocity, robot.imu, &self.commands);
        self.state.observe(contract, readings, images);
        self.actor.act(&mut self.state)?;
        self.state.advance_goal(contract, &self.position).map_err(|error| error.to_string())?;

        // The robot's range may be narrower than training's, and the supervisor takes a goal beyond it for a fault.
        for ((wanted, &joint), ratio) in self.state.goal.iter().zip(&binding.joints).zip(&binding.transmissions) {
            let (wanted, [low, high]) = (wanted / ratio, binding.limits[joint].range);
            goal[joint] = wanted.clamp(low, high);
            if goal[joint] != wanted {
                robot.clamped[joint] |= Clamped::POSITION;
            }
        }
        Ok(())
    }
}
