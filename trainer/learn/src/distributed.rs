//! Data-parallel training: one run's environments, divided among several processes.
//!
//! Every member holds the same weights and draws the same random numbers, those of the whole run. It steps only its
//! own environments, and takes only their rows of each minibatch. So a team computes what one process would, apart
//! from the order in which sums are rounded.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use saccade_support::InputError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::progress::Iteration;

/// Processes that train one policy together, such as MPI's ranks.
///
/// Every member makes the same calls in the same order, on the thread that drives its training.
pub trait Communicator: Send + Sync {
    /// This member's number, from 0.
    fn rank(&self) -> usize;
    /// How many members there are.
    fn size(&self) -> usize;
    /// Replaces each number by its sum over the members. All of them must get the very same bits.
    fn sum(&self, numbers: &mut [f32]);
    /// Every member's message, in order of rank. Their lengths may differ.
    fn gather(&self, message: &[u8]) -> Vec<Vec<u8>>;
}

/// The rest of the team. With none, each method leaves its input as it is.
#[derive(Clone, Default)]
pub(crate) struct ProcessGroup(Option<Arc<dyn Communicator>>);

impl ProcessGroup {
    /// `count` is the setting `key`: how many things there are to divide.
    pub(crate) fn dividing(team: Arc<dyn Communicator>, count: usize, key: &str) -> Result<Self, InputError> {
        let size = team.size();
        if count < size {
            let remedy = format!("add --set {key}={size} or more, or start fewer ranks");
            return Err(InputError::new(key, format!("is {count}, which is too few for {size} ranks"), remedy));
        }
        Ok(Self((size > 1).then_some(team)))
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn is_first(&self) -> bool {
        self.0.as_ref().is_none_or(|team| team.rank() == 0)
    }

    /// This member's part of `whole` things.
    pub(crate) fn part(&self, whole: usize) -> Part {
        let (rank, size) = self.0.as_ref().map_or((0, 1), |team| (team.rank(), team.size()));
        Part { whole, own: whole * rank / size..whole * (rank + 1) / size }
    }

    /// Rows in a shard. A member's part of a minibatch varies, and a few rows over would cost as much as a shard.
    pub(crate) fn shard(&self, usual: usize) -> usize {
        if self.is_alone() { usual } else { usual + usual / 4 }
    }

    /// Side by side if alone. In a team they take turns, so that every member's messages come in one order.
    pub(crate) fn both<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.is_alone() { rayon::join(first, second) } else { (first(), second()) }
    }

    /// Every member's items, one member after another.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(&self, items: Vec<T>) -> Vec<T> {
        let Some(team) = &self.0 else { return items };
        let messages = team.gather(&serde_json::to_vec(&items).expect("they are plain data"));
        let read = |message: &Vec<u8>| serde_json::from_slice::<Vec<T>>(message).expect("all run the same program");
        messages.iter().flat_map(read).collect()
    }

    /// Replaces each number by its sum over the members, in full precision.
    pub(crate) fn sum(&self, numbers: &mut [f64]) {
        let Some(team) = &self.0 else { return };
        let messages = team.gather(bytemuck::cast_slice(numbers));
        numbers.fill(0.0);
        for message in messages {
            let theirs = message.chunks_exact(size_of::<f64>()).map(bytemuck::pod_read_unaligned::<f64>);
            numbers.iter_mut().zip(theirs).for_each(|(sum, number)| *sum += number);
        }
    }

    /// The team's mean, from this member's over its `share` of the rows.
    pub(crate) fn mean(&self, own_mean: f64, share: f64) -> f64 {
        let mut mean = [own_mean * share];
        self.sum(&mut mean);
        mean[0]
    }

    /// As [`ProcessGroup::mean`], for a gradient and the losses that go with it.
    pub(crate) fn average_gradient(&self, gradient: &mut [f32], losses: &mut [f64], share: f64) {
        let Some(team) = &self.0 else { return };
        let own = gradient.iter().copied().chain(losses.iter().map(|&loss| loss as f32));
        let mut numbers = Vec::from_iter(own.map(|number| number * share as f32));
        team.sum(&mut numbers);
        let (means, mean_losses) = numbers.split_at(gradient.len());
        gradient.copy_from_slice(means);
        losses.iter_mut().zip(mean_losses).for_each(|(loss, &mean)| *loss = mean.into());
    }

    /// Gives every rank the first one's values. Different processors round an initialisation differently.
    pub(crate) fn broadcast(&self, values: &mut [f32]) {
        self.average_gradient(values, &mut [], self.is_first().into());
    }

    /// Makes a member's report the whole team's.
    pub(crate) fn pool_episodes(&self, report: &mut Iteration) {
        report.episodes = self.gather(std::mem::take(&mut report.episodes));
        report.diverged = self.gather(vec![report.diverged]).into_iter().sum();
    }
}

/// The columns that one member has, of a table that is `whole` wide.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) whole: usize,
    pub(crate) own: Range<usize>,
}

impl Part {
    pub(crate) fn len(&self) -> usize {
        self.own.len()
    }

    pub(crate) fn share(&self) -> f64 {
        self.len() as f64 / self.whole as f64
    }

    /// The same part, where each column has become `each`.
    pub(crate) fn times(&self, each: usize) -> Self {
        Self { whole: self.whole * each, own: self.own.start * each..self.own.end * each }
    }

    /// This member's stretch of a list that has equally many items for each column.
    pub(crate) fn of<'a, T>(&self, list: &'a [T]) -> &'a [T] {
        &list[self.times(list.len() / self.whole).own]
    }

    /// Of these cells of the whole table, this member's: their places in its own table, and their share.
    pub(crate) fn cells(&self, cells: &[usize]) -> (Vec<usize>, f64) {
        let own = |cell: &usize| {
            let (row, column) = (cell / self.whole, cell % self.whole);
            self.own.contains(&column).then(|| row * self.len() + column - self.own.start)
        };
        let places: Vec<usize> = cells.iter().filter_map(own).collect();
        let share = places.len() as f64 / cells.len() as f64;
        (places, share)
    }
}

/// A hash of every bit of the tensors.
pub(crate) fn fingerprint(sets: &[(&str, &saccade_nn::Parameters)]) -> u64 {
    let mut hasher = DefaultHasher::new();
    sets.iter().for_each(|(_, parameters)| bytemuck::cast_slice::<f32, u32>(parameters).hash(&mut hasher));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_finds_its_own_cells_of_the_whole_table() {
        // Columns 2 and 3 of five.
        let part = Part { whole: 5, own: 2..4 };
        assert_eq!(part.cells(&[13, 0, 2, 9, 7]), (vec![5, 0, 2], 0.6));
        assert_eq!(part.of(&[0, 0, 1, 1, 2, 2, 3, 3, 4, 4]), [2, 2, 3, 3]);
    }
}
