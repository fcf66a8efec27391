//! Calls the contract's functions for one lane, with what a robot would report, exactly as the runtime does.
//!
//! They run once a step, where the servos and the physics run at every timestep, so they cost little.

use saccade_contract::Readings;
use saccade_physics::Real;

use super::block::Block;
use crate::task::Task;

/// Scratch, with an entry for each joint.
#[derive(Default)]
pub(super) struct RobotReadings {
    position: Vec<f64>,
    velocity: Vec<f64>,
    target: Vec<f64>,
    goal: Vec<f64>,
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
    pub(super) fn observe<R: Real>(&mut self, task: &Task, block: &mut Block<R>, lane: usize, is_first: bool) {
        self.read_positions(task, block, lane);
        let resolution = task.spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
        let quantised = |speed: f64| resolution.map_or(speed, |step| (speed / step).round() * step);
        let qvel = block.physics.qvel(&task.model);
        refill(&mut self.velocity, task.addresses.iter().map(|address| quantised(qvel[address.dof].lane(lane))));
        refill(&mut self.target, (0..task.addresses.len()).map(|joint| block.servos.limiters.target(joint, lane)));
        refill(&mut self.last_action, block.last_action.iter().map(|output| output.lane(lane) as f32));

        let mut readings = Readings::new(&self.position, &self.target);
        (readings.velocity, readings.last_action) = (&self.velocity, &self.last_action);
        (readings.commands, readings.is_first) = (&block.episodes[lane].commands, is_first);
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
