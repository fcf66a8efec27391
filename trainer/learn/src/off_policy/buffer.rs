//! The replay buffer. Each environment has a ring of slots, and a slot holds an observation and the step taken from
//! it. Where that step led is the next slot, so every state and frame is stored once, raw.

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_contract::Contract;
use saccade_sim::Outcome;
use saccade_support::InputError;

use crate::config::{OffPolicyConfig, UpdateConfig};
use crate::env::{Obs, Spaces};
use crate::losses::return_after_divergence;
use crate::tensor_file::{NamedTensor, TensorFile, Values, floats};

// A slot's first floats. After them come its state, its action and its weight for each bootstrapped critic.
const END: usize = 0;
/// Steps since its episode began, which says how far back its stack of frames may reach.
const AGE: usize = 1;
const REWARD: usize = 2;
const STATE: usize = 3;

// What `END` holds.
const NO_STEP: f32 = 0.0;
const CONTINUES: f32 = 1.0;
const TERMINATED: f32 = 2.0;
const DIVERGED: f32 = 3.0;

/// Tables with a row for each sampled step.
#[derive(Default)]
pub(super) struct Sample {
    pub(super) obs: Obs,
    pub(super) actions: Vec<f32>,
    /// Discounted and summed over up to `n_steps`.
    pub(super) rewards: Vec<f32>,
    pub(super) next_obs: Obs,
    /// What the value of `next_obs` is multiplied by: zero after a termination, but not at a time limit.
    pub(super) discounts: Vec<f32>,
    /// Whether it ended in a divergence, so that `next_obs` is the last valid observation.
    diverged: Vec<bool>,
    /// Empty unless the critics are bootstrapped.
    pub(super) critic_weights: Vec<f32>,
}

impl Sample {
    /// The TD target of a row, given the value of its `next_obs`.
    pub(super) fn td_target(&self, row: usize, next_value: f32) -> f32 {
        let next_value = if self.diverged[row] { return_after_divergence(next_value) } else { next_value };
        self.rewards[row] + self.discounts[row] * next_value
    }
}

#[derive(Default)]
struct Ring {
    /// Slots ever begun. A slot's place is its number modulo the capacity.
    written: usize,
    numbers: Vec<f32>,
    /// The newest frame of each camera.
    frames: Vec<u8>,
}

pub(super) struct Buffer {
    rings: Vec<Ring>,
    capacity: usize,
    contract: Contract,
    /// Whether a slot's state is the privileged observation, which starts with the policy's.
    is_privileged: bool,
    state_len: usize,
    /// Floats, and bytes of frames, in a slot.
    width: usize,
    frames_len: usize,
    bootstrapped: usize,
    mask_prob: f64,
    n_steps: usize,
    gamma: f32,
}

impl Buffer {
    /// With room for `steps` in all. An episode's last observation takes the room of one. Memory is taken as it fills.
    pub(super) fn new(spaces: &Spaces, rings: usize, steps: usize, config: &OffPolicyConfig) -> Self {
        let (bootstrapped, mask_prob) = match &config.update {
            UpdateConfig::ActorCritic(own) if own.use_bootstrap_critics => (own.n_critics, own.bootstrap_mask_prob),
            _ => (0, 1.0),
        };
        let (contract, is_privileged) = (&spaces.contract, config.common.privileged_critic);
        let state_len = if is_privileged { spaces.privileged_len } else { contract.state_len() };
        let mut buffer = Self {
            is_privileged,
            state_len,
            rings: (0..rings).map(|_| Ring::default()).collect(),
            capacity: 0,
            contract: contract.clone(),
            width: STATE + state_len + contract.action_len() + bootstrapped,
            frames_len: contract.cameras.iter().map(|camera| camera.image_len()).sum(),
            bootstrapped,
            mask_prob,
            n_steps: config.n_steps,
            gamma: config.common.gamma as f32,
        };
        buffer.capacity = steps.div_ceil(rings) + buffer.reach() + 2;
        buffer
    }

    /// When it is full.
    pub(super) fn bytes(&self) -> u64 {
        ((self.capacity * self.rings.len()) as u64)
            .saturating_mul((self.width * size_of::<f32>() + self.frames_len) as u64)
    }

    /// An episode's weight for each bootstrapped critic.
    pub(super) fn bootstrap_mask(&self, rng: &mut Pcg32) -> Vec<f32> {
        let weight = |_| if rng.random_bool(self.mask_prob) { self.mask_prob.recip() as f32 } else { 0.0 };
        (0..self.bootstrapped).map(weight).collect()
    }

    /// Starts an episode, from the row of `obs` that has the ring's number.
    pub(super) fn begin(&mut self, ring: usize, obs: &Obs, mask: &[f32]) {
        self.add_slot(ring, obs, 0.0, mask);
    }

    /// Adds a step from the ring's newest observation to its row of `next_obs`.
    pub(super) fn push(&mut self, ring: usize, action: &[f32], reward: f32, outcome: Outcome, next_obs: &Obs) {
        let (start, state_len) = ((self.rings[ring].written - 1) % self.capacity * self.width, self.state_len);
        let slot = &mut self.rings[ring].numbers[start..][..self.width];
        slot[END] = match outcome {
            Outcome::Running | Outcome::Truncated => CONTINUES,
            Outcome::Terminated => TERMINATED,
            Outcome::Diverged => DIVERGED,
        };
        slot[REWARD] = reward;
        slot[STATE + state_len..][..action.len()].copy_from_slice(action);
        let (age, weights) = (slot[AGE] + 1.0, slot[self.width - self.bootstrapped..].to_vec());
        self.add_slot(ring, next_obs, age, &weights);
    }

    fn add_slot(&mut self, index: usize, obs: &Obs, age: f32, weights: &[f32]) {
        let (ring, state_len) = (&mut self.rings[index], self.state_len);
        let place = ring.written % self.capacity;
        // Reserved at once, because a table that doubled would for a moment take more than `bytes`.
        ring.numbers.reserve_exact(self.capacity * self.width - ring.numbers.len());
        ring.frames.reserve_exact(self.capacity * self.frames_len - ring.frames.len());
        ring.written += 1;
        ring.numbers.resize(ring.written.min(self.capacity) * self.width, 0.0);
        ring.frames.resize(ring.written.min(self.capacity) * self.frames_len, 0);

        let slot = &mut ring.numbers[place * self.width..][..self.width];
        (slot[END], slot[AGE]) = (NO_STEP, age);
        slot[STATE..][..state_len].copy_from_slice(&obs.widest()[index * state_len..][..state_len]);
        slot[self.width - weights.len()..].copy_from_slice(weights);
        let mut start = place * self.frames_len;
        for (camera, images) in self.contract.cameras.iter().zip(&obs.images) {
            let (end, len) = ((index + 1) * camera.input_len(), camera.image_len());
            ring.frames[start..][..len].copy_from_slice(&images[end - len..end]);
            start += len;
        }
    }

    /// Adds `count` steps, drawn uniformly with replacement. There must be one: see [`Buffer::has_steps`].
    pub(super) fn sample_into(&self, sample: &mut Sample, count: usize, rng: &mut Pcg32) {
        let longest = self.rings.iter().map(|ring| self.usable(ring).len()).max().unwrap_or_default();
        let draws = std::iter::repeat_with(|| {
            let ring = &self.rings[rng.random_range(0..self.rings.len())];
            let first = self.usable(ring).nth(rng.random_range(0..longest))?;
            (self.slot(ring, first)[END] != NO_STEP).then_some((ring, first))
        });
        for (ring, first) in draws.flatten().take(count) {
            let (mut reward, mut discount, mut next) = (0.0, 1.0, first);
            while next < first + self.n_steps && self.slot(ring, next)[END] != NO_STEP {
                let slot = self.slot(ring, next);
                reward += discount * slot[REWARD];
                discount *= match slot[END] {
                    TERMINATED => 0.0,
                    DIVERGED => 1.0,
                    _ => self.gamma,
                };
                next += 1;
            }
            let (action, weights) =
                self.slot(ring, first)[STATE + self.state_len..].split_at(self.contract.action_len());
            sample.actions.extend(action);
            sample.critic_weights.extend(weights);
            sample.rewards.push(reward);
            sample.discounts.push(discount);
            sample.diverged.push(self.slot(ring, next - 1)[END] == DIVERGED);
            self.observe(ring, first, &mut sample.obs);
            self.observe(ring, next, &mut sample.next_obs);
        }
    }

    pub(super) fn has_steps(&self) -> bool {
        self.rings.iter().any(|ring| self.usable(ring).any(|number| self.slot(ring, number)[END] != NO_STEP))
    }

    /// How many slots back a stack of frames can reach.
    fn reach(&self) -> usize {
        self.contract.cameras.iter().map(|camera| camera.frames - 1).max().unwrap_or_default()
    }

    /// The slots whose earlier frames have not been overwritten.
    fn usable(&self, ring: &Ring) -> std::ops::Range<usize> {
        ring.written.checked_sub(self.capacity + 1).map_or(0, |lost| lost + 1 + self.reach())..ring.written
    }

    fn slot<'a>(&self, ring: &'a Ring, number: usize) -> &'a [f32] {
        &ring.numbers[number % self.capacity * self.width..][..self.width]
    }

    fn observe(&self, ring: &Ring, number: usize, obs: &mut Obs) {
        let (slot, mut start) = (self.slot(ring, number), 0);
        obs.len += 1;
        obs.states.extend(&slot[STATE..][..self.contract.state_len()]);
        obs.privileged.extend(&slot[STATE..][..if self.is_privileged { self.state_len } else { 0 }]);
        obs.images.resize_with(self.contract.cameras.len(), Vec::new);
        for (camera, images) in self.contract.cameras.iter().zip(&mut obs.images) {
            for back in (0..camera.frames).rev() {
                let place = number.saturating_sub(back.min(slot[AGE] as usize)) % self.capacity;
                images.extend(&ring.frames[place * self.frames_len + start..][..camera.image_len()]);
            }
            start += camera.image_len();
        }
    }

    /// What a checkpoint's header keeps of it.
    pub(super) fn lengths(&self) -> Vec<usize> {
        self.rings.iter().map(|ring| ring.written).collect()
    }

    pub(super) fn tensors(&self, name: &str) -> Vec<NamedTensor<'_>> {
        let mut tensors = Vec::new();
        for (index, ring) in self.rings.iter().enumerate() {
            let slots = ring.written.min(self.capacity);
            let numbers = Values::Floats(&ring.numbers);
            tensors.push((format!("{name}.{index}.numbers"), vec![slots, self.width], numbers));
            tensors.push((format!("{name}.{index}.frames"), vec![slots, self.frames_len], Values::Bytes(&ring.frames)));
        }
        tensors
    }

    pub(super) fn restore(&mut self, file: &TensorFile, name: &str, lengths: &[usize]) -> Result<(), InputError> {
        let (stored, misfit) = (file.tensors()?, || file.damaged(format!("its {name} does not fit its settings")));
        if lengths.len() != self.rings.len() {
            return Err(misfit());
        }
        for (index, &written) in lengths.iter().enumerate() {
            let table = |part: &str, slot_bytes: usize| {
                let view = stored.tensor(&format!("{name}.{index}.{part}")).map_err(|error| file.damaged(error))?;
                let fits = written > 0 && view.data().len() == written.min(self.capacity) * slot_bytes;
                fits.then(|| view.data()).ok_or_else(misfit)
            };
            let numbers = floats(table("numbers", self.width * size_of::<f32>())?).collect();
            let ring = Ring { written, numbers, frames: table("frames", self.frames_len)?.to_vec() };
            if self.slot(&ring, written - 1)[END] != NO_STEP {
                return Err(misfit());
            }
            self.rings[index] = ring;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use rand::SeedableRng;
    use saccade_sim::{Batch, ObservationConfig, ObservationKind, Task};

    use super::*;
    use crate::config::Config;
    use crate::env::{Actions, Groups};
    use crate::{AgentSettings, Algorithm};

    fn config(overrides: &str) -> OffPolicyConfig {
        let settings = AgentSettings::new(Algorithm::Sac, &Vec::from_iter(overrides.split(' '))).unwrap();
        let Config::OffPolicy(config) = settings.config else { panic!() };
        *config
    }

    fn state(value: usize) -> Obs {
        Obs::of_state(&[value as f32])
    }

    /// 200 draws from a buffer that was given these rewards and outcomes. States count up.
    fn sampled(steps: &[(f32, Outcome)], room: usize, overrides: &str) -> Sample {
        let (spaces, mut sample) = (Spaces::custom(Actions::Discrete(2), 1).unwrap(), Sample::default());
        let mut buffer = Buffer::new(&spaces, 1, room, &config(overrides));
        buffer.begin(0, &state(0), &[]);
        for (index, &(reward, outcome)) in steps.iter().enumerate() {
            let has_ended = outcome != Outcome::Running;
            buffer.push(0, &[0.0], reward, outcome, &state(if has_ended { 99 } else { index + 1 }));
            if has_ended {
                buffer.begin(0, &state(index + 1), &[]);
            }
        }
        buffer.sample_into(&mut sample, 200, &mut Pcg32::seed_from_u64(0));
        sample
    }

    /// For each step that can be drawn, by its state: its reward, its discount and where it led.
    fn drawn(steps: &[(f32, Outcome)], room: usize, overrides: &str) -> BTreeMap<usize, [f32; 3]> {
        let Sample { obs, rewards, discounts, next_obs, .. } = sampled(steps, room, overrides);
        let row = |row: usize| (obs.states[row] as usize, [rewards[row], discounts[row], next_obs.states[row]]);
        (0..200).map(row).collect()
    }

    #[test]
    fn n_step_returns_stop_at_an_episodes_end_and_only_a_time_limit_bootstraps() {
        for (end, discount) in [(Outcome::Truncated, 0.81), (Outcome::Terminated, 0.0)] {
            let drawn =
                drawn(&[(1.0, Outcome::Running), (2.0, end), (4.0, Outcome::Running)], 10, "n_steps=3 gamma=0.9");
            let [reward, of_next, next_obs] = drawn[&0];
            assert!((reward - 2.8).abs() < 1e-6 && (of_next - discount).abs() < 1e-6 && next_obs == 99.0, "{drawn:?}");
            assert_eq!((drawn.len(), drawn[&2]), (3, [4.0, 0.9, 3.0]), "the newest step stands alone");
        }
    }

    #[test]
    fn a_diverged_step_keeps_a_negative_value_and_loses_a_positive_one() {
        let sample = sampled(&[(0.0, Outcome::Diverged)], 4, "gamma=0.5");
        assert_eq!([-5.0, 5.0].map(|value| sample.td_target(0, value)), [-5.0, 0.0]);
    }

    #[test]
    fn a_full_buffer_forgets_its_oldest_steps() {
        let drawn = drawn(&[(1.0, Outcome::Running); 20], 4, "n_steps=2 gamma=0.5");
        assert_eq!(drawn.keys().copied().collect::<Vec<_>>(), [15, 16, 17, 18, 19]);
        assert_eq!(drawn[&17], [1.5, 0.25, 19.0]);
    }

    #[test]
    fn stacks_of_frames_come_back_as_they_were_seen_and_an_episode_keeps_its_critics() {
        let mut pixels = ObservationConfig::default();
        (pixels.kind, pixels.size, pixels.frames) = (Some(ObservationKind::Pixels), Some(16), Some(3));
        let mut env = Batch::new(Arc::new(Task::load("hopper").unwrap().with_observation(&pixels).unwrap()), 1, 0);
        let config = config("use_bootstrap_critics=true n_critics=32 bootstrap_mask_prob=0.5");
        let (mut rng, mut episode, mut history) = (Pcg32::seed_from_u64(0), 0, Vec::new());
        let (mut buffer, mut outcome) =
            (Buffer::new(&Spaces::of_task(env.task()), 1, 250, &config), Outcome::Truncated);
        for step in 0..300_u16 {
            if outcome != Outcome::Running {
                env.reset(0);
                buffer.begin(0, &Obs::of_batch(&env, &[0], Groups::POLICY), &buffer.bootstrap_mask(&mut rng));
                episode += 1;
            }
            let obs = Obs::of_batch(&env, &[0], Groups::POLICY);
            outcome = env.step(&[-1.0; 3])[0].outcome;
            let next_obs = Obs::of_batch(&env, &[0], Groups::POLICY);
            buffer.push(0, &[0.0; 3], step.into(), outcome, &next_obs);
            history.push((obs, next_obs, episode));
        }
        let mut weights = BTreeMap::new();
        for _ in 0..2000 {
            let mut sample = Sample::default();
            buffer.sample_into(&mut sample, 1, &mut rng);
            let (obs, next_obs, episode) = &history[sample.rewards[0] as usize];
            assert!(sample.obs == *obs && sample.next_obs == *next_obs, "step {}", sample.rewards[0]);
            assert_eq!(*weights.entry(episode).or_insert(sample.critic_weights.clone()), sample.critic_weights);
        }
        let weights: Vec<_> = weights.into_values().collect();
        assert!(weights[0] != weights[1] && weights[0].iter().all(|weight| [0.0, 2.0].contains(weight)));
    }
}
