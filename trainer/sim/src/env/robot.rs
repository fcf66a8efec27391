//! Calls the contract's functions for one lane, with what a robot would report, exactly as the runtime does.
//!
//! They run once a step, where the servos and the physics run at every timestep, so they cost little.

use saccade_contract::{Imu, Readings};
use saccade_physics::{JointAddress, Real};

use super::block::Block;
use crate::randomise::DynamicsTerm;
use crate::task::Task;

/// Scratch, with an entry for each joint.
#[derive(Default)]
pub(super) struct RobotReadings {
    position: Vec<f64>,
    velocity: Vec<f64>,
    target: Vec<f64>,
    goal: Vec<f64>,
    commands: Vec<f64>,
    last_action: Vec<f32>,
}

impl RobotReadings {
    /// `action` must be finite.
    pub(super) fn advance_goal<R: Real>(&mut self, task: &Task, block: &mut Block<R>, lane: usize, action: &[f32]) {
        self.read_positions(task, block, lane);
        refill(&mut self.goal, block.servos.goal.iter().map(|goal| goal.lane(lane)));
        let advanced = task.contract.advance_goal(action, Readings::new(&self.position, &[]), &mut self.goal);
        advanced.expect("the action is finite");
        block.servos.command(lane, &self.goal);
    }

    /// Updates the measured part of a lane's row. Any privileged terms that the policy has are left as zeros.
    pub(super) fn observe<R: Real>(&mut self, task: &Task, block: &mut Block<R>, lane: usize, step: u32) {
        self.read_positions(task, block, lane);
        let resolution = task.spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
        let (qpos, qvel) = (block.physics.qpos(&task.model), block.physics.qvel(&task.model));
        let speed = |address: &JointAddress| {
            let (speed, tick) = (qvel[address.dof].lane(lane), resolution.map(|tick| tick * address.transmission));
            tick.map_or(speed, |tick| (speed / tick).round() * tick)
        };
        refill(&mut self.velocity, task.addresses.iter().map(speed));
        refill(&mut self.target, (0..task.addresses.len()).map(|joint| block.servos.target(task, joint, lane)));
        refill(&mut self.last_action, block.last_action.iter().map(|output| output.lane(lane) as f32));
        refill(&mut self.commands, block.commands.iter().map(|command| command.lane(lane)));
        // A free joint's angular velocity is in its body's frame.
        let mut imu = task.base.map(|joint| Imu {
            orientation: std::array::from_fn(|at| qpos[task.model.jnt_qposadr(joint) + 3 + at].lane(lane)),
            angular_velocity: std::array::from_fn(|at| qvel[task.model.jnt_dofadr(joint) + 3 + at].lane(lane)),
        });
        for term in &task.spec.dynamics {
            if let DynamicsTerm::SensorNoise(noise) = term {
                noise.add(block.lanes[lane].visual_seed, step, [&mut self.position, &mut self.velocity], imu.as_mut());
            }
        }

        let mut readings = Readings::new(&self.position, &self.target);
        (readings.velocity, readings.last_action) = (&self.velocity, &self.last_action);
        (readings.commands, readings.imu, readings.step) = (&self.commands, imu, step);
        task.contract.observe(readings, &mut block.rows[lane * block.widths.row..][..block.widths.policy]);
    }

    fn read_positions<R: Real>(&mut self, task: &Task, block: &Block<R>, lane: usize) {
        let (qpos, joints) = (block.physics.qpos(&task.model), task.addresses.iter().zip(&block.servos.offset));
        refill(&mut self.position, joints.map(|(address, offset)| qpos[address.qpos].lane(lane) + offset.lane(lane)));
    }
}

fn refill<T>(list: &mut Vec<T>, values: impl Iterator<Item = T>) {
    list.clear();
    list.extend(values);
}
