//! How a task divides time: physics timesteps make a control step, and control steps make a step of its policy.

use saccade_contract::{ActionMapping, Contract};

use super::Task;
use crate::randomise::DynamicsTerm;
use crate::source::TaskSpec;
use crate::values::{SpecError, invalid};

const MAX_SUBSTEPS: f64 = 1000.0;
/// The longest that a contract allows, in seconds.
const MAX_PERIOD: f64 = 1.0;

/// What a delay line holds.
#[derive(Clone, Copy)]
pub(crate) struct LineShape {
    /// Numbers in each tick.
    pub(crate) width: usize,
    /// The longest delay that an episode may have, in whole ticks.
    pub(crate) max_delay: f64,
    /// How many delayed values are read, and how many ticks apart they are.
    pub(crate) frames: usize,
    pub(crate) stride: usize,
}

impl LineShape {
    /// How many ticks it must keep for this delay, which is interpolated between two.
    pub(crate) fn ticks(self, delay: f64) -> usize {
        delay as usize + 2 + (self.frames - 1) * self.stride
    }
}

impl Task {
    /// For how many of the task file's control steps each action is held. See [`crate::ObservationConfig`].
    ///
    /// Everything else that counts steps counts actions, and the contract's period is the time between them.
    pub fn action_repeat(&self) -> usize {
        self.source.observation.action_repeat.unwrap_or(1) as usize
    }

    /// Steps until the time limit.
    pub fn episode_steps(&self) -> u32 {
        self.spec.episode_steps.div_ceil(self.action_repeat() as u32)
    }

    /// Seconds in one of the task file's control steps.
    pub(crate) fn control_step(&self) -> f64 {
        1.0 / self.spec.control_rate
    }

    /// Control steps until the time limit. A robot's runtime holds even the last action for a whole period.
    pub(crate) fn control_steps(&self) -> usize {
        let steps = self.spec.episode_steps as usize;
        if self.spec.robot.is_some() { steps.next_multiple_of(self.action_repeat()) } else { steps }
    }

    /// Physics timesteps in one step of a policy.
    pub(crate) fn timesteps(&self) -> usize {
        self.substeps * self.action_repeat()
    }

    /// The limiters' output, at each timestep.
    pub(crate) fn command_line(&self) -> LineShape {
        let max_delay = (self.contract.command_delay[1] / self.model.timestep()).ceil();
        LineShape { width: self.addresses.len(), max_delay, frames: 1, stride: 1 }
    }

    /// The scene's joint positions, at each control step. Frames are stacked at the policy's period.
    pub(crate) fn camera_line(&self) -> LineShape {
        let max_delay = (self.contract.camera_delay[1] / self.control_step()).ceil();
        LineShape { width: self.model.nq(), max_delay, frames: self.frames(), stride: self.action_repeat() }
    }

    /// Whether the firmware's limiter stands between its goals and its servos.
    pub fn has_limiter(&self) -> bool {
        self.spec.robot.as_ref().is_some_and(|robot| robot.limiter != Some(false))
    }

    /// Whether its servos limit their own acceleration.
    pub(crate) fn has_ramps(&self) -> bool {
        self.spec.dynamics.iter().any(|term| matches!(term, DynamicsTerm::ServoAcceleration { .. }))
    }
}

/// Turns the contract for one control step into that for `repeat` of them.
pub(super) fn repeat_actions(contract: &mut Contract, spec: &TaskSpec, repeat: u32) -> Result<(), SpecError> {
    let most = (MAX_PERIOD * spec.control_rate).floor().max(1.0);
    if !(1.0..=most).contains(&repeat.into()) {
        let remedy = format!("keep it from 1 to {most}, so that an action lasts at most {MAX_PERIOD} s");
        return invalid(format!("`observation.action_repeat` is {repeat}"), remedy);
    }
    contract.control_period = f64::from(repeat) / spec.control_rate;
    contract.episode_steps = Some(spec.episode_steps.div_ceil(repeat));
    // A goal moves as far at once as it would have in all those steps, so the robot keeps its speed.
    if let ActionMapping::JointDelta { max_step, .. } = &mut contract.action {
        max_step.iter_mut().for_each(|step| *step *= f64::from(repeat));
    }
    Ok(())
}

pub(super) fn substeps(control_period: f64, timestep: f64) -> Result<usize, SpecError> {
    let ratio = control_period / timestep;
    if (1.0..=MAX_SUBSTEPS).contains(&ratio.round()) && (ratio - ratio.round()).abs() < 1e-3 {
        return Ok(ratio.round() as usize);
    }
    let cause = format!("a control step of {control_period} s is not a whole number of the scene's {timestep} s steps");
    let remedy =
        format!("change `control_rate` or the scene's timestep, so that 1 to {MAX_SUBSTEPS} steps fit exactly");
    invalid(format!("`control_rate`: {cause}"), remedy)
}
