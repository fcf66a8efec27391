//! A few short episodes of random actions, which show whether a task can be trained on at all.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_physics::{Mujoco, Object};
use saccade_support::InputError;
use serde::Serialize;

use super::block::Block;
use super::simulator::Simulator;
use super::{Outcome, Transition};
use crate::task::Task;

const EPISODES: u32 = 16;
const MAX_STEPS: u32 = 100;

/// What random actions did in a task.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EnvCheck {
    /// How many episodes were begun.
    pub episodes: u32,
    /// Steps in all of them.
    pub steps: u32,
    /// Episodes that the task ended early.
    pub terminated: u32,
    /// Episodes whose simulation diverged.
    pub diverged: u32,
    /// Episodes in which the success test held at the last step taken.
    pub successes: u32,
    /// Each reward term's name, and what it gave in an average step.
    pub rewards: Vec<(String, f64)>,
}

impl Task {
    /// Takes up to 100 random steps in each of 16 episodes. If most of them diverge, the error says where.
    pub fn check_env(&self) -> Result<EnvCheck, InputError> {
        let mut simulator = Simulator::<f64>::new(self, Box::new(Mujoco::new(&self.model)));
        let (mut block, mut transitions) = (Block::new(self, &[Pcg32::seed_from_u64(0)]), [Transition::default()]);
        let rewards = self.reward_names.iter().map(|name| (name.clone(), 0.0)).collect();
        let mut check = EnvCheck { episodes: EPISODES, rewards, ..EnvCheck::default() };
        let (mut action, mut first_failure) = (vec![0.0; self.contract.action_len()], None);
        for _ in 0..EPISODES {
            simulator.reset(self, &mut block, 1, super::Difficulty::TASKS_OWN);
            for step in 1..=MAX_STEPS {
                action.fill_with(|| block.rngs[0].random_range(-1.0..1.0));
                simulator.step(self, &mut block, &action, super::Difficulty::TASKS_OWN, &mut transitions);
                check.rewards.iter_mut().zip(&simulator.reward_terms).for_each(|((_, total), value)| *total += value);
                check.steps += 1;
                check.terminated += u32::from(transitions[0].outcome == Outcome::Terminated);
                if transitions[0].outcome == Outcome::Diverged {
                    check.diverged += 1;
                    first_failure = first_failure.or(simulator.physics.diverged_dof().map(|dof| (step, dof)));
                }
                if transitions[0].outcome != Outcome::Running {
                    break;
                }
            }
            check.successes += u32::from(transitions[0].success == Some(true));
        }
        check.rewards.iter_mut().for_each(|(_, total)| *total /= f64::from(check.steps));
        match first_failure.filter(|_| 2 * check.diverged > EPISODES) {
            Some((step, dof)) => Err(self.unstable(check.diverged, step, dof)),
            None => Ok(check),
        }
    }

    fn unstable(&self, diverged: u32, step: u32, dof: usize) -> InputError {
        let model = &self.model;
        let dof = Some(dof).filter(|&dof| dof < model.nv());
        let joint = dof.and_then(|dof| model.name(Object::Joint, model.dof_jntid(dof)));
        let body = dof.and_then(|dof| model.name(Object::Body, model.dof_bodyid(dof)));
        let place = joint.map(|name| format!(", where the joint `{name}` ran away"));
        let place = place.or(body.map(|name| format!(", where the body `{name}` ran away"))).unwrap_or_default();
        let cause = format!(
            "its model is unstable: under random actions {diverged} of {EPISODES} episodes diverged, \
             the first at step {step}{place}"
        );
        let remedy = format!(
            "shorten the scene's timestep of {} s, use integrator=\"implicitfast\", give light joints armature and \
             damping, or lower stiff gains",
            model.timestep()
        );
        InputError::new(self.name(), cause, remedy)
    }
}
