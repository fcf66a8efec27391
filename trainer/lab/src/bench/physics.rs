//! Times whole control steps: actions, servos, physics, rewards, observations and resets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Outcome, PhysicsBackend, Task};

use super::one_thread;

const ENVIRONMENTS: usize = 256;
/// MuJoCo takes the same number of steps in fewer environments, so that it meets the same parts of an episode.
const MUJOCO_ENVIRONMENTS: usize = 16;
/// Few, because after each single-threaded round the scheduler takes tens of milliseconds to spread the threads out.
const ROUNDS: u32 = 4;

/// Rates are in control steps per second, on the back end that training uses unless they say otherwise.
pub(super) struct PhysicsThroughput {
    pub(super) steps: f64,
    pub(super) steps_on_one_thread: f64,
    pub(super) mujoco_steps_on_one_thread: f64,
    /// The speed-up when each thread has a batch to itself and never waits. Cores that share hardware lower it.
    pub(super) speedup_unshared: f64,
    /// Whether the multi-threaded and single-threaded runs ended in identical states.
    pub(super) identical: bool,
}

/// A batch that takes seeded random actions, and the time that it has spent.
struct BenchCase {
    batch: Batch,
    rng: Pcg32,
    steps: usize,
    time: Duration,
}

impl BenchCase {
    fn new(task: &Arc<Task>, environments: usize, backend: PhysicsBackend) -> Self {
        let batch = Batch::with_backend(task.clone(), environments, 0, backend);
        Self { batch, rng: Pcg32::seed_from_u64(0), steps: 0, time: Duration::ZERO }
    }

    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let mut actions = vec![0.0; self.batch.len() * self.batch.task().contract().action_len()];
        while !is_done(self) {
            actions.fill_with(|| self.rng.random_range(-1.0..1.0));
            // Only the batch's own work is timed, because this crate is not optimised.
            let started = Instant::now();
            let transitions = self.batch.step(&actions);
            self.time += started.elapsed();
            let ended = Vec::from_iter(transitions.iter().map(|step| step.outcome != Outcome::Running));
            let (ended, started) = (ended.as_slice(), Instant::now());
            self.batch.reset_where(|index| ended[index]);
            self.time += started.elapsed();
            self.steps += 1;
        }
    }

    fn rate(&self) -> f64 {
        (self.steps * self.batch.len()) as f64 / self.time.as_secs_f64()
    }
}

/// Also gives a batch in the middle of its episodes. The cases are interleaved, so that drift in the machine's speed
/// affects all alike.
pub(super) fn measure(task: &Arc<Task>, seconds: f64) -> Result<(PhysicsThroughput, Batch)> {
    let case = || BenchCase::new(task, ENVIRONMENTS, PhysicsBackend::Simd);
    let (mut shared, mut single) = (case(), case());
    let mut mujoco = BenchCase::new(task, MUJOCO_ENVIRONMENTS, PhysicsBackend::Mujoco);
    let mut unshared: Vec<_> =
        (0..rayon::current_num_threads()).map(|_| Ok((one_thread()?, case()))).collect::<Result<_>>()?;
    for round in 1..=ROUNDS {
        shared.run_until(|case| case.time.as_secs_f64() >= seconds * f64::from(round) / f64::from(ROUNDS));
        let catch_up = |case: &mut BenchCase| case.run_until(|case| case.steps == shared.steps);
        unshared[0].0.install(|| [&mut single, &mut mujoco].map(catch_up));
        std::thread::scope(|scope| {
            for (thread, case) in &mut unshared {
                scope.spawn(|| thread.install(|| catch_up(case)));
            }
        });
    }
    let speeds = PhysicsThroughput {
        steps: shared.rate(),
        steps_on_one_thread: single.rate(),
        mujoco_steps_on_one_thread: mujoco.rate(),
        speedup_unshared: unshared.iter().map(|(_, case)| case.rate() / single.rate()).sum(),
        identical: shared.batch.envs() == single.batch.envs(),
    };
    Ok((speeds, shared.batch))
}
