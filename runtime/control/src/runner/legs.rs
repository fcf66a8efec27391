//! The order of a run on legs: stand up, run the policy, come to a stand, and lie down.

use std::convert::Infallible;
use std::time::Duration;

use saccade_unitree::{Mode, Remote};

use super::Runner;
use crate::policy_runner::PolicyRunner;
use crate::{Event, Posture, Stop, StopReason};

/// How long the policy is told to stand before the robot lies down.
const HALTING: Duration = Duration::from_millis(1200);
/// The seconds in an episode of a policy that does not say, as in Isaac Lab.
pub(super) const EPISODE: f64 = 20.0;

impl Runner<'_> {
    /// A planned stop lays the robot down first. Any other leaves it to be damped at once.
    pub(super) fn walk(&mut self, policy: &mut PolicyRunner) -> Result<Infallible, Stop> {
        while self.job.options.episodes.is_none_or(|planned| self.episodes < planned) {
            let (episode, ended) = (self.episodes, self.stand_and_run(policy));
            if ended.as_ref().err().is_none_or(|stop| stop.reason.is_planned()) {
                self.lie_down(policy)?;
                self.emit(Event::AtRest(episode));
            }
            ended?;
        }
        Err(Stop::new(StopReason::Episodes, "the episodes are done"))
    }

    fn stand_and_run(&mut self, policy: &mut PolicyRunner) -> Result<(), Stop> {
        let options = &self.job.options;
        self.stream(|elapsed, _| elapsed >= options.pause)?;
        self.wait_for_operator(options.step_by_step)?;
        self.emit(Event::StandingUp);
        self.assume(Posture::Standing(&self.start_pose()))?;
        self.emit(Event::AtStart(self.episodes));
        self.stream(|elapsed, _| elapsed >= options.pause)?;
        self.wait_for_operator(options.step_by_step)?;
        self.run_episode(policy)
    }

    fn lie_down(&mut self, policy: &mut PolicyRunner) -> Result<(), Stop> {
        self.is_winding_down = true;
        if self.robot.legs.is_some_and(|legs| legs.mode == Mode::Policy) {
            self.run_steps(policy, HALTING.div_duration_f64(self.job.period) as u64)?;
        }
        self.assume(Posture::Lying)?;
        (self.is_winding_down, policy.is_halting) = (false, false);
        Ok(())
    }

    fn assume(&mut self, posture: Posture) -> Result<(), Stop> {
        while !self.link.assume(posture)? {
            let period = self.job.period;
            self.stream(|elapsed, _| elapsed >= period)?;
        }
        Ok(())
    }

    /// Legs cannot hold still in mid-step, so a pause leaves the policy running.
    pub(super) fn halt_while_paused(&mut self, policy: &mut PolicyRunner) {
        let is_halting = self.controls.is_paused() || self.is_winding_down;
        if std::mem::replace(&mut policy.is_halting, is_halting) != is_halting && !self.is_winding_down {
            self.emit(if is_halting { Event::Paused } else { Event::Resumed });
        }
    }

    /// The supervisor itself watches the stop key.
    pub(super) fn read_remote(&mut self) {
        let Some(remote) = self.robot.legs.map(|legs| legs.remote.unwrap_or_default()) else { return };
        let before = Remote { keys: std::mem::replace(&mut self.remote.1, remote.keys), ..remote };
        let was_pressed = |keys| remote.holds(keys) && !before.holds(keys);
        self.remote.0.steer(self.controls, remote.sticks.map(f64::from));
        if was_pressed(Remote::STAND) || was_pressed(Remote::START) {
            self.controls.confirm();
        }
        if was_pressed(Remote::SELECT) {
            self.controls.interrupt();
        }
    }
}
