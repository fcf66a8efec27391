//! Environments side by side, each of which starts a new episode as soon as one ends.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{ActionMapping, Contract, ObservationTerm, Quantity};
use saccade_sim::{Batch, Images, Outcome, Snapshot, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use super::{Actions, Environment};
use crate::distributed::{Part, ProcessGroup};
use crate::obs::Obs;
use crate::progress::{EpisodeResult, Iteration};

const OWN: &str = "the environment";
/// A contract needs one, and a program's own environment keeps its own time.
const NOMINAL_PERIOD: f64 = 0.02;

/// One step of every environment.
pub(super) struct StepBatch {
    pub(super) rewards: Vec<f32>,
    pub(super) outcomes: Vec<Outcome>,
    /// Where an episode ended, this is its last observation and not the next one's first.
    pub(super) next_obs: Obs,
}

enum Worlds {
    Simulated(Box<Batch>),
    /// Each with the length of its episode so far.
    Own(std::sync::Mutex<Vec<(Box<dyn Environment>, u32)>>, Pcg32),
}

pub(super) struct Arena {
    worlds: Worlds,
    pub(super) contract: Contract,
    pub(super) actions: Actions,
    /// What the next actions should answer.
    pub(super) current: Obs,
    pub(super) watched: Vec<usize>,
    /// Which of the run's environments these are.
    pub(super) part: Part,
    /// Each environment's reward so far this episode.
    totals: Vec<f64>,
}

/// The state of a simulated arena.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedArena {
    pub(super) task: String,
    environments: Snapshot,
    totals: Vec<f64>,
}

impl Arena {
    pub(super) fn of_task(task: Arc<Task>, count: usize, seed: u64) -> Self {
        let ranges =
            || Actions::Continuous(task.action_ranges().iter().map(|range| range.map(|end| end as f32)).collect());
        let (contract, actions) =
            (task.contract().clone(), task.contract().action.choices().map_or_else(ranges, Actions::Discrete));
        let batch = Batch::new(task, count, seed);
        let current = observe(&batch);
        Self {
            worlds: Worlds::Simulated(Box::new(batch)),
            contract,
            actions,
            current,
            watched: Vec::new(),
            part: ProcessGroup::default().part(count),
            totals: vec![0.0; count],
        }
    }

    pub(super) fn of_own<E: Environment + 'static>(
        mut make: impl FnMut() -> E,
        count: usize,
        seed: u64,
    ) -> Result<Self, InputError> {
        let mut worlds: Vec<_> = (0..count).map(|_| (Box::new(make()) as Box<dyn Environment>, 0)).collect();
        let (actions, state_len) = (worlds[0].0.actions(), worlds[0].0.observation_len());
        let contract = own_contract(&actions, state_len)?;
        let (mut rng, mut current) = (Pcg32::seed_from_u64(seed), Obs { len: count, ..Obs::default() });
        for (world, _) in &mut worlds {
            current.states.extend(checked(world.reset(rng.random()), state_len)?);
        }
        let (part, totals) = (ProcessGroup::default().part(count), vec![0.0; count]);
        Ok(Self {
            worlds: Worlds::Own(worlds.into(), rng),
            contract,
            actions,
            current,
            watched: Vec::new(),
            part,
            totals,
        })
    }

    /// Leaves the other environments to the rest of the team.
    pub(super) fn keep(&mut self, part: Part) -> Result<(), InputError> {
        let Worlds::Simulated(batch) = &mut self.worlds else {
            return Err(InputError::new(OWN, "cannot be divided among a team", "describe it as a task"));
        };
        batch.keep(part.own.clone());
        (self.current, self.totals) = (observe(batch), part.of(&self.totals).to_vec());
        (self.part, self.watched) = (part, Vec::new());
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.totals.len()
    }

    pub(super) fn batch(&self) -> Option<&Batch> {
        if let Worlds::Simulated(batch) = &self.worlds { Some(batch) } else { None }
    }

    pub(super) fn task(&self) -> Option<&Arc<Task>> {
        self.batch().map(Batch::task)
    }

    /// What errors call it.
    pub(super) fn name(&self) -> &str {
        self.task().map_or(OWN, |task| task.name())
    }

    /// Continuous actions are between −1 and 1. Episodes that end are added to `report`.
    pub(super) fn step(&mut self, actions: &[f32], report: &mut Iteration) -> Result<StepBatch, InputError> {
        let (mut stepped, mut standings) = (
            StepBatch {
                rewards: Vec::new(),
                outcomes: Vec::new(),
                next_obs: Obs { len: self.len(), ..Obs::default() },
            },
            Vec::new(),
        );
        match &mut self.worlds {
            Worlds::Simulated(batch) => {
                report.watched.push(self.watched.iter().map(|&index| batch.envs()[index].clone()).collect());
                for transition in batch.step(actions) {
                    stepped.rewards.push(transition.reward);
                    stepped.outcomes.push(transition.outcome);
                    standings.push((transition.steps, transition.success));
                }
                stepped.next_obs = observe(batch);
                self.current = restart_ended(batch, &stepped);
            }
            Worlds::Own(worlds, rng) => {
                let state_len = self.contract.state_len();
                self.current.states.clear();
                for ((world, steps), action) in worlds
                    .get_mut()
                    .expect("it is never locked")
                    .iter_mut()
                    .zip(actions.chunks_exact(self.actions.len()))
                {
                    let step = world.step(&self.actions.unscale_action(action));
                    let next_obs = checked(step.observation, state_len)?;
                    stepped.rewards.extend(checked(vec![step.reward], 1)?);
                    stepped.outcomes.push(step.outcome);
                    stepped.next_obs.states.extend(&next_obs);
                    let goes_on = step.outcome == Outcome::Running;
                    standings.push((*steps + 1, None));
                    *steps = if goes_on { *steps + 1 } else { 0 };
                    self.current.states.extend(if goes_on {
                        next_obs
                    } else {
                        checked(world.reset(rng.random()), state_len)?
                    });
                }
            }
        }
        for (index, total) in self.totals.iter_mut().enumerate() {
            *total += f64::from(stepped.rewards[index]);
            report.diverged += u64::from(stepped.outcomes[index] == Outcome::Diverged);
            if stepped.outcomes[index] != Outcome::Running {
                let (steps, success) = standings[index];
                report.episodes.push(EpisodeResult { total_reward: std::mem::take(total), steps, success });
            }
        }
        Ok(stepped)
    }

    /// None for a program's own environments, whose state is theirs.
    pub(super) fn save(&self, group: &ProcessGroup) -> Option<SavedArena> {
        let batch = self.batch()?;
        Some(SavedArena {
            task: batch.task().to_json(),
            environments: group.gather(vec![batch.snapshot()]).into_iter().collect(),
            totals: group.gather(self.totals.clone()),
        })
    }

    /// False if it is of another task, or another number of environments.
    pub(super) fn restore(&mut self, saved: SavedArena) -> bool {
        let Worlds::Simulated(batch) = &mut self.worlds else { return false };
        let fits = saved.totals.len() == self.totals.len() && batch.restore(saved.environments);
        if fits {
            (self.current, self.totals) = (observe(batch), saved.totals);
        }
        fits
    }
}

fn observe(batch: &Batch) -> Obs {
    Obs::of_batch(batch, &Vec::from_iter(0..batch.envs().len()), true)
}

/// Gives the observations afterwards. Only the new episodes are drawn again.
fn restart_ended(batch: &mut Batch, stepped: &StepBatch) -> Obs {
    let has_ended = |index: usize| stepped.outcomes[index] != Outcome::Running;
    let ended: Vec<usize> = (0..stepped.outcomes.len()).filter(|&index| has_ended(index)).collect();
    let mut current = stepped.next_obs.clone();
    if ended.is_empty() {
        return current;
    }
    batch.reset_where(has_ended);
    let mut fresh = Images::default();
    batch.render(&ended, &mut fresh);
    for (images, fresh) in current.images.iter_mut().zip(&fresh.rgb) {
        let len = fresh.len() / ended.len();
        ended
            .iter()
            .zip(fresh.chunks_exact(len))
            .for_each(|(index, image)| images[index * len..][..len].copy_from_slice(image));
    }
    Obs { states: Obs::of_batch(batch, &Vec::from_iter(0..current.len), false).states, ..current }
}

pub(super) fn checked(values: Vec<f32>, len: usize) -> Result<Vec<f32>, InputError> {
    if values.len() != len {
        let cause = format!("an observation has {} numbers, and `observation_len` is {len}", values.len());
        return Err(InputError::new(OWN, cause, "make the two agree"));
    }
    if !values.iter().all(|value| value.is_finite()) {
        return Err(InputError::new(
            OWN,
            "an observation or a reward is not finite",
            "end the episode before it comes to that",
        ));
    }
    Ok(values)
}

pub(super) fn own_contract(actions: &Actions, state_len: usize) -> Result<Contract, InputError> {
    let refuse = |cause: String| InputError::new(OWN, cause, "correct its `actions` or `observation_len`");
    let actuators = (1..=actions.len()).map(|number| format!("action_{number}")).collect();
    let mapping = match actions {
        Actions::Continuous(ranges) if !ranges.iter().all(|[low, high]| low < high && (high - low).is_finite()) => {
            return Err(refuse("an action's range is empty or endless".to_owned()));
        }
        Actions::Continuous(_) => ActionMapping::Direct { actuators },
        &Actions::Discrete(count) => {
            let spread_out = |choice: usize| vec![2.0 * choice as f64 / (count as f64 - 1.0) - 1.0];
            ActionMapping::Discrete { actuators, choices: (0..count).map(spread_out).collect() }
        }
    };
    let (mut contract, mut term) = (Contract::new(NOMINAL_PERIOD, mapping), ObservationTerm::new(Quantity::Other));
    (term.name, term.width) = (Some("observation".to_owned()), Some(state_len));
    contract.observation.push(term);
    contract.check().map_err(refuse).map(|()| contract)
}
