//! Environments that a program implements itself.

use std::sync::Mutex;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{ActionMapping, Contract, ObservationTerm, Quantity};
use saccade_sim::{Outcome, Transition};
use saccade_support::InputError;

use super::{Actions, Groups, Obs, Spaces, VecEnv};

const NAME: &str = "the environment";
/// A contract needs one, and a custom environment keeps its own time.
const NOMINAL_PERIOD: f64 = 0.02;

/// An environment that is not a task. It ends its own episodes, by a time limit if by nothing else.
pub trait Environment: Send {
    /// Elements in an observation.
    fn observation_len(&self) -> usize;

    /// Its action space.
    fn actions(&self) -> Actions;

    /// Starts an episode and gives its first observation. Draw whatever is random in the episode from `seed`.
    fn reset(&mut self, seed: u64) -> Vec<f32>;

    /// A continuous action is within its bounds. A discrete one is one number, the action's index.
    fn step(&mut self, action: &[f32]) -> Step;
}

/// The result of one step of an [`Environment`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The next observation.
    pub observation: Vec<f32>,
    /// The step's reward.
    pub reward: f32,
    /// A time limit is [`Outcome::Truncated`]. Truncated episodes bootstrap; terminated ones do not.
    pub outcome: Outcome,
}

impl Step {
    /// A step with these parts.
    pub fn new(observation: Vec<f32>, reward: f32, outcome: Outcome) -> Self {
        Self { observation, reward, outcome }
    }
}

struct Instance<E> {
    /// Never locked: it only makes the environment `Sync`.
    env: Mutex<E>,
    obs: Vec<f32>,
    steps: u32,
}

/// Steps its environments one after another, as Stable-Baselines3's `DummyVecEnv` does.
pub(crate) struct CustomVecEnv<E> {
    instances: Vec<Instance<E>>,
    spaces: Spaces,
    rng: Pcg32,
}

impl<E: Environment> CustomVecEnv<E> {
    pub(crate) fn new(make: impl FnMut() -> E, count: usize, seed: u64) -> Result<Self, InputError> {
        let envs = Vec::from_iter(std::iter::repeat_with(make).take(count));
        let spaces = Spaces::custom(envs[0].actions(), envs[0].observation_len())?;
        let instances = envs.into_iter().map(|env| Instance { env: env.into(), obs: Vec::new(), steps: 0 }).collect();
        let mut this = Self { instances, spaces, rng: Pcg32::seed_from_u64(seed) };
        this.reset(&Vec::from_iter(0..count)).map(|()| this)
    }
}

impl<E: Environment> VecEnv for CustomVecEnv<E> {
    fn len(&self) -> usize {
        self.instances.len()
    }

    fn spaces(&self) -> Spaces {
        self.spaces.clone()
    }

    fn step(&mut self, actions: &[f32]) -> Result<Vec<Transition>, InputError> {
        let step = |(Instance { env, obs, steps }, action): (&mut Instance<E>, &[f32])| {
            let step = env.get_mut().expect("it is never locked").step(&self.spaces.actions.unscale_action(action));
            check_obs(&step.observation, obs.len())?;
            check_obs(&[step.reward], 1)?;
            (*obs, *steps) = (step.observation, *steps + 1);
            let mut transition = Transition::default();
            (transition.reward, transition.outcome, transition.steps) = (step.reward, step.outcome, *steps);
            Ok(transition)
        };
        self.instances.iter_mut().zip(actions.chunks(self.spaces.actions.len())).map(step).collect()
    }

    fn reset(&mut self, envs: &[usize]) -> Result<(), InputError> {
        envs.iter().try_for_each(|&index| {
            let Instance { env, obs, steps } = &mut self.instances[index];
            (*obs, *steps) = (env.get_mut().expect("it is never locked").reset(self.rng.random()), 0);
            check_obs(obs, self.spaces.contract.state_len())
        })
    }

    fn observe(&self, envs: &[usize], groups: Groups) -> Obs {
        let rows = |is_wanted: bool| {
            envs.iter().filter(|_| is_wanted).flat_map(|&env| &self.instances[env].obs).copied().collect()
        };
        Obs { len: envs.len(), images: Vec::new(), states: rows(groups.state), privileged: rows(groups.privileged) }
    }
}

pub(crate) fn check_obs(values: &[f32], len: usize) -> Result<(), InputError> {
    if values.len() != len {
        let cause = format!("an observation has {} numbers, and `observation_len` is {len}", values.len());
        return Err(InputError::new(NAME, cause, "make the two agree"));
    }
    if !values.iter().all(|value| value.is_finite()) {
        let remedy = "end the episode before it comes to that";
        return Err(InputError::new(NAME, "an observation or a reward is not finite", remedy));
    }
    Ok(())
}

impl Spaces {
    pub(crate) fn custom(actions: Actions, state_len: usize) -> Result<Self, InputError> {
        let refuse = |cause: String| InputError::new(NAME, cause, "correct its `actions` or `observation_len`");
        let actuators = (1..=actions.len()).map(|number| format!("action_{number}")).collect();
        let mapping = match &actions {
            Actions::Continuous(ranges) if !ranges.iter().all(|[low, high]| low < high && (high - low).is_finite()) => {
                return Err(refuse("an action's range is empty or unbounded".to_owned()));
            }
            Actions::Continuous(_) => ActionMapping::Direct { actuators },
            &Actions::Discrete(count) => {
                let evenly_spaced = |index: usize| vec![2.0 * index as f64 / (count as f64 - 1.0) - 1.0];
                ActionMapping::Discrete { actuators, choices: (0..count).map(evenly_spaced).collect() }
            }
        };
        let (mut contract, mut term) = (Contract::new(NOMINAL_PERIOD, mapping), ObservationTerm::new(Quantity::Other));
        (term.name, term.width) = (Some("observation".to_owned()), Some(state_len));
        contract.observation.push(term);
        contract.check().map_err(refuse)?;
        Ok(Self { name: NAME.to_owned(), contract, actions, privileged_len: state_len, estimate_len: 0 })
    }
}
