//! A few short episodes of random actions, which show whether a task can be trained on at all.

use mujoco_rs::prelude::MjtObjBase;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_support::InputError;
use serde::Serialize;

use crate::env::{Env, Outcome};
use crate::physics::Physics;
use crate::task::Task;

const EPISODES: u32 = 16;
const MOST_STEPS: u32 = 100;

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
        let (mut physics, mut rng) = (Physics::new(&self.model), Pcg32::seed_from_u64(0));
        let rewards = self.reward_names.iter().map(|name| (name.clone(), 0.0)).collect();
        let mut tally = EnvCheck { episodes: EPISODES, rewards, ..EnvCheck::default() };
        let (mut action, mut first_failure) = (vec![0.0; self.contract.action_len()], None);
        for _ in 0..EPISODES {
            let (mut env, mut success) = (Env::start(self, 1.0, &mut physics, &mut rng), None);
            for step in 1..=MOST_STEPS {
                action.fill_with(|| rng.random_range(-1.0..1.0));
                let transition = env.step(self, &mut physics, &action, |term, value| tally.rewards[term].1 += value);
                (tally.steps, success) = (tally.steps + 1, transition.success);
                tally.terminated += u32::from(transition.outcome == Outcome::Terminated);
                if transition.outcome == Outcome::Diverged {
                    tally.diverged += 1;
                    first_failure.get_or_insert((step, physics.runaway));
                }
                if transition.outcome != Outcome::Running {
                    break;
                }
            }
            tally.successes += u32::from(success == Some(true));
        }
        tally.rewards.iter_mut().for_each(|(_, total)| *total /= f64::from(tally.steps));
        match first_failure.filter(|_| 2 * tally.diverged > EPISODES) {
            Some((step, dof)) => Err(self.unstable(tally.diverged, step, dof)),
            None => Ok(tally),
        }
    }

    fn unstable(&self, diverged: u32, step: u32, dof: usize) -> InputError {
        let model = &self.model;
        let name = |kind, index: i32| model.id_to_name(kind, index as usize).filter(|name| !name.is_empty());
        let joint = model.dof_jntid().get(dof).and_then(|&joint| name(MjtObjBase::mjOBJ_JOINT, joint));
        let body = model.dof_bodyid().get(dof).and_then(|&body| name(MjtObjBase::mjOBJ_BODY, body));
        let place = joint.map(|name| format!(", where the joint `{name}` ran away"));
        let place = place.or(body.map(|name| format!(", where the body `{name}` ran away"))).unwrap_or_default();
        let cause = format!(
            "its model is unstable: under random actions {diverged} of {EPISODES} episodes diverged, \
             the first at step {step}{place}"
        );
        let remedy = format!(
            "shorten the scene's timestep of {} s, use integrator=\"implicitfast\", give light joints armature and \
             damping, or lower stiff gains",
            model.opt().timestep
        );
        InputError::new(self.name(), cause, remedy)
    }
}
