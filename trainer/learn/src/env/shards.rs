//! A task's environments.

use std::ops::Range;

use saccade_sim::{Batch, Snapshot, Transition};
use saccade_support::InputError;

use super::{Groups, Obs, Spaces, VecEnv};

/// Consecutive batches: at first one that uses every thread, and after [`Shards::split`] one for each thread.
pub(crate) struct Shards(Vec<Batch>);

impl Shards {
    pub(crate) fn new(batch: Batch) -> Self {
        Self(vec![batch])
    }

    /// Any batch knows the task, and can render stored states.
    pub(crate) fn first(&self) -> &Batch {
        &self.0[0]
    }

    /// Each batch, with the range of the environments that it has.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Range<usize>, &Batch)> {
        self.ranges().into_iter().zip(&self.0)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (Range<usize>, &mut Batch)> {
        self.ranges().into_iter().zip(&mut self.0)
    }

    /// Gives each of so many threads a batch of whole groups, unless that has been done.
    pub(crate) fn split(&mut self, threads: usize, group_size: usize) {
        let [whole] = &self.0[..] else { return };
        // A block of lanes costs the same however full it is, so each batch fills its last.
        let least = (whole.len() / group_size).div_ceil(threads) * group_size;
        let len = least.next_multiple_of(whole.lanes()) / group_size * group_size;
        if len < whole.len() {
            let starts = (0..whole.len()).step_by(len);
            self.0 = starts.map(|start| whole.part(start..(start + len).min(whole.len()))).collect();
        }
    }

    /// Drops every environment but these.
    pub(crate) fn keep(&mut self, kept: Range<usize>) {
        let (first, snapshot) = (self.first(), self.snapshot());
        let mut whole = Batch::with_backend(first.task().clone(), self.len(), 0, first.backend());
        assert!(whole.restore(snapshot), "they are its own environments");
        whole.keep(kept);
        *self = Self::new(whole);
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.0.iter().map(Batch::snapshot).collect()
    }

    /// The batch that has an environment, and its index there.
    pub(crate) fn locate(&self, env: usize) -> (&Batch, usize) {
        let (range, batch) = self.iter().find(|(range, _)| range.contains(&env)).expect("there is such an environment");
        (batch, env - range.start)
    }

    fn ranges(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        Vec::from_iter(self.0.iter().map(|batch| {
            end += batch.len();
            end - batch.len()..end
        }))
    }
}

impl VecEnv for Shards {
    fn len(&self) -> usize {
        self.0.iter().map(Batch::len).sum()
    }

    fn spaces(&self) -> Spaces {
        Spaces::of_task(self.first().task())
    }

    fn step(&mut self, actions: &[f32]) -> Result<Vec<Transition>, InputError> {
        let (width, mut transitions) = (actions.len() / self.len(), Vec::new());
        for (own, batch) in self.iter_mut() {
            transitions.extend(batch.step(&actions[own.start * width..own.end * width]));
        }
        Ok(transitions)
    }

    fn reset(&mut self, envs: &[usize]) -> Result<(), InputError> {
        for (own, batch) in self.iter_mut() {
            batch.reset_where(|env| envs.binary_search(&(own.start + env)).is_ok());
        }
        Ok(())
    }

    fn observe(&self, envs: &[usize], groups: Groups) -> Obs {
        let of_batch = |(own, batch): (Range<usize>, &Batch)| {
            let chosen = envs.iter().filter(|env| own.contains(*env)).map(|env| env - own.start);
            Obs::of_batch(batch, &Vec::from_iter(chosen), groups)
        };
        let joined = |mut all: Obs, more: Obs| {
            all.append(&more);
            all
        };
        self.iter().map(of_batch).reduce(joined).expect("there is a batch")
    }

    fn shards(&self) -> Option<&Shards> {
        Some(self)
    }

    fn shards_mut(&mut self) -> Option<&mut Shards> {
        Some(self)
    }
}
