//! From joint readings and images to the next goal.

use saccade_contract::{PolicyState, Readings};
use saccade_infer::Policy;
use saccade_protocol::Clamped;

use crate::{Controls, Job, PdCommand, RobotState};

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
    pub(crate) previous_queue: Vec<f32>,
    pub(crate) commands: Vec<f64>,
    /// Whether every command is as near to zero as it goes, so that a robot with legs comes to a stand.
    pub(crate) is_halting: bool,
    /// In the robot's order, if the policy has gains.
    pub(crate) gains: Option<Vec<PdCommand>>,
    pub(crate) state: PolicyState,
}

impl<'a> PolicyRunner<'a> {
    pub(crate) fn new(job: &'a Job, actor: &'a mut dyn Actor) -> Self {
        let [position, target, velocity, previous_goal] = [(); 4].map(|()| vec![0.0; job.contract.joints.len()]);
        let commands = job.contract.commands.iter().map(|command| command.default).collect();
        let state = PolicyState::new(&job.contract);
        let gains = |own: usize| {
            let [kp, kd] = job.contract.pd_gains(job.binding.joints.iter().position(|&joint| joint == own)?)?;
            Some(PdCommand { kp, kd, ..PdCommand::default() })
        };
        Self {
            job,
            actor,
            position,
            target,
            velocity,
            previous_goal,
            previous_hidden: state.hidden.clone(),
            previous_queue: Vec::with_capacity(job.contract.chunk_len()),
            commands,
            is_halting: false,
            gains: (0..job.robot.joints.len()).map(gains).collect(),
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
        self.previous_queue.clone_from(&self.state.queue);
        for (kept, (command, value)) in self.commands.iter_mut().zip(controls.commands()) {
            *kept = if self.is_halting { 0_f64.clamp(command.range[0], command.range[1]) } else { value };
        }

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
