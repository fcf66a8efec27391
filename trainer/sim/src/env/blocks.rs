//! A batch's environments as blocks, and how threads share them.

use std::ops::Range;
use std::time::Duration;

use rand_pcg::Pcg32;
use rayon::prelude::*;
use saccade_physics::{Physics, Real};

use super::Difficulty;
use super::block::{Block, Lane};
use super::pool::Pool;
use super::simulator::Simulator;
use super::{Env, SceneState, Transition};
use crate::task::Task;

/// The most that a thread takes on at once. Left to itself rayon hands out quarters, and one core idles at the end.
const BLOCKS_PER_JOB: usize = 4;
/// A block's timestep takes 5 to 30 µs on either back end. Fewer than this are done before another thread has woken.
const TIMESTEPS_WORTH_SHARING: usize = 16;

/// [`Blocks`] of any number type. Environments are numbered through the blocks, lane by lane.
pub(super) trait AnyBlocks: Send + Sync {
    fn step(
        &mut self,
        task: &Task,
        actions: &[f32],
        difficulty: Difficulty,
        transitions: &mut [Transition],
        is_parallel: bool,
    );
    /// Resets those of `envs` that are chosen.
    fn reset(
        &mut self,
        task: &Task,
        envs: Range<usize>,
        is_chosen: &dyn Fn(usize) -> bool,
        difficulty: Difficulty,
        is_parallel: bool,
    );
    fn copy(&mut self, from: usize, to: Range<usize>);
    fn get(&self, task: &Task, env: usize) -> Env;
    fn set(&mut self, task: &Task, env: usize, stored: &Env, rng: &Pcg32);
    fn read_scene_state(&self, task: &Task, env: usize, state: &mut SceneState);
    /// The observations, as [`super::block::Widths`] lays them out.
    fn row(&self, env: usize) -> &[f32];
    fn lane(&self, env: usize) -> &Lane;
    fn lane_mut(&mut self, env: usize) -> &mut Lane;
    fn rng(&self, env: usize) -> &Pcg32;
    fn take_time(&self) -> Duration;
}

type NewPhysics<R> = fn(&Task) -> Box<dyn Physics<R>>;

pub(super) struct Blocks<R: Real> {
    blocks: Vec<Block<R>>,
    simulators: Pool<Simulator<R>>,
    new_physics: NewPhysics<R>,
    /// For each block, a bit for each lane that is about to be reset.
    chosen: Vec<u32>,
}

impl<R: Real> Blocks<R> {
    /// An environment for each generator. Each must be reset or set before it is used.
    pub(super) fn new(task: &Task, rngs: &[Pcg32], new_physics: NewPhysics<R>) -> Self {
        let blocks = Vec::from_iter(rngs.chunks(R::LANES).map(|rngs| Block::new(task, rngs)));
        Self { chosen: vec![0; blocks.len()], blocks, simulators: Pool::default(), new_physics }
    }
}

/// How many blocks make a job, or none if one thread should do them all.
fn job_size(blocks: usize, timesteps_each: usize, is_parallel: bool) -> Option<usize> {
    let is_worthwhile = is_parallel && blocks > 1 && blocks * timesteps_each >= TIMESTEPS_WORTH_SHARING;
    let threads = is_worthwhile.then(rayon::current_num_threads).filter(|&threads| threads > 1)?;
    Some((blocks / threads).clamp(1, BLOCKS_PER_JOB))
}

impl<R: Real> AnyBlocks for Blocks<R> {
    fn step(
        &mut self,
        task: &Task,
        actions: &[f32],
        difficulty: Difficulty,
        transitions: &mut [Transition],
        is_parallel: bool,
    ) {
        let Self { blocks, simulators, new_physics, .. } = self;
        let (new, block_actions) = (|| Simulator::new(task, new_physics(task)), R::LANES * task.contract.action_len());
        let step = |simulator: &mut Simulator<R>, blocks: &mut [Block<R>], actions: &[f32], out: &mut [Transition]| {
            let rows = actions.chunks(block_actions).zip(out.chunks_mut(R::LANES));
            blocks
                .iter_mut()
                .zip(rows)
                .for_each(|(block, (actions, out))| simulator.step(task, block, actions, difficulty, out));
        };
        let Some(job) = job_size(blocks.len(), task.timesteps(), is_parallel) else {
            return simulators.run_alone(new, |simulator| step(simulator, blocks, actions, transitions));
        };
        let (actions, transitions) =
            (actions.par_chunks(job * block_actions), transitions.par_chunks_mut(job * R::LANES));
        (blocks.par_chunks_mut(job), actions, transitions).into_par_iter().with_max_len(1).for_each(
            |(blocks, actions, transitions)| {
                simulators.run(new, |simulator| step(simulator, blocks, actions, transitions))
            },
        );
    }

    fn reset(
        &mut self,
        task: &Task,
        envs: Range<usize>,
        is_chosen: &dyn Fn(usize) -> bool,
        difficulty: Difficulty,
        is_parallel: bool,
    ) {
        let span = envs.start / R::LANES..envs.end.div_ceil(R::LANES);
        envs.filter(|&env| is_chosen(env)).for_each(|env| self.chosen[env / R::LANES] |= 1 << (env % R::LANES));
        let (blocks, chosen) = (&mut self.blocks[span.clone()], &mut self.chosen[span]);
        let new = || Simulator::new(task, (self.new_physics)(task));
        let reset = |simulator: &mut Simulator<R>, blocks: &mut [Block<R>], chosen: &mut [u32]| {
            for (block, lanes) in blocks.iter_mut().zip(chosen).filter(|(_, lanes)| **lanes != 0) {
                simulator.reset(task, block, std::mem::take(lanes), difficulty);
            }
        };
        let count = chosen.iter().filter(|&&lanes| lanes != 0).count();
        match job_size(count, 1, is_parallel) {
            None if count == 0 => {}
            None => self.simulators.run_alone(new, |simulator| reset(simulator, blocks, chosen)),
            Some(job) => (blocks.par_chunks_mut(job), chosen.par_chunks_mut(job))
                .into_par_iter()
                .for_each(|(blocks, chosen)| self.simulators.run(new, |simulator| reset(simulator, blocks, chosen))),
        }
    }

    fn copy(&mut self, from: usize, to: Range<usize>) {
        let (source, lane) = (from / R::LANES, from % R::LANES);
        for block in to.start / R::LANES..to.end.div_ceil(R::LANES) {
            let first = block * R::LANES;
            let lanes = to.start.saturating_sub(first)..(to.end - first).min(R::LANES);
            match self.blocks.get_disjoint_mut([block, source]) {
                Ok([block, source]) => block.copy(Some(source), lane, lanes),
                Err(_) => self.blocks[block].copy(None, lane, lanes),
            }
        }
    }

    fn get(&self, task: &Task, env: usize) -> Env {
        self.blocks[env / R::LANES].get(task, env % R::LANES)
    }

    fn set(&mut self, task: &Task, env: usize, stored: &Env, rng: &Pcg32) {
        let (block, lane) = (&mut self.blocks[env / R::LANES], env % R::LANES);
        block.set(task, lane, stored);
        block.rngs[lane] = rng.clone();
    }

    fn read_scene_state(&self, task: &Task, env: usize, state: &mut SceneState) {
        self.blocks[env / R::LANES].read_scene_state(task, env % R::LANES, state);
    }

    fn row(&self, env: usize) -> &[f32] {
        self.blocks[env / R::LANES].row(env % R::LANES)
    }

    fn lane(&self, env: usize) -> &Lane {
        &self.blocks[env / R::LANES].lanes[env % R::LANES]
    }

    fn lane_mut(&mut self, env: usize) -> &mut Lane {
        &mut self.blocks[env / R::LANES].lanes[env % R::LANES]
    }

    fn rng(&self, env: usize) -> &Pcg32 {
        &self.blocks[env / R::LANES].rngs[env % R::LANES]
    }

    fn take_time(&self) -> Duration {
        self.simulators.take_time()
    }
}
