//! Data-parallel training: one run's environments, divided among several processes.
//!
//! Every rank holds the same weights and draws the same random numbers, those of the whole run. It steps only its own
//! environments, and takes only their rows of each minibatch. So the ranks compute what one process would, apart from
//! the order in which sums are rounded.

use std::ops::Range;
use std::sync::Arc;

use saccade_nn::{Gradient, ParamId, Parameters};
use saccade_support::InputError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The collective operations of processes that train one policy together, such as MPI's ranks.
///
/// Every rank makes the same calls in the same order, on the thread that drives its training.
pub trait Communicator: Send + Sync {
    /// This process's, from 0.
    fn rank(&self) -> usize;
    /// How many ranks there are.
    fn size(&self) -> usize;
    /// Replaces each number by its sum over the ranks. All of them must get the very same bits.
    fn all_reduce(&self, numbers: &mut [f32]);
    /// Every rank's message, in order. Their lengths may differ.
    fn all_gather(&self, message: &[u8]) -> Vec<Vec<u8>>;
}

/// The default is one process by itself, for which each method leaves its input as it is.
#[derive(Clone, Default)]
pub(crate) struct ProcessGroup(Option<Arc<dyn Communicator>>);

impl ProcessGroup {
    /// `count` is the setting `key`: how many things there are to divide.
    pub(crate) fn new(communicator: Arc<dyn Communicator>, count: usize, key: &str) -> Result<Self, InputError> {
        let size = communicator.size();
        if count < size {
            let remedy = format!("add --set {key}={size} or more, or start fewer ranks");
            return Err(InputError::new(key, format!("is {count}, which is too few for {size} ranks"), remedy));
        }
        Ok(Self((size > 1).then_some(communicator)))
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn is_first(&self) -> bool {
        self.0.as_ref().is_none_or(|ranks| ranks.rank() == 0)
    }

    /// This rank's part of `whole` things.
    pub(crate) fn part(&self, whole: usize) -> Part {
        let (rank, size) = self.0.as_ref().map_or((0, 1), |ranks| (ranks.rank(), ranks.size()));
        Part { whole, own: whole * rank / size..whole * (rank + 1) / size }
    }

    /// Rows in a shard. A rank's part of a minibatch varies, and a few rows over would cost as much as a shard.
    pub(crate) fn shard(&self, usual: usize) -> usize {
        if self.is_alone() { usual } else { usual + usual / 4 }
    }

    /// In parallel if alone. Ranks run one after the other, so that their collective operations come in one order.
    pub(crate) fn join<A: Send, B: Send>(&self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        if self.is_alone() { rayon::join(a, b) } else { (a(), b()) }
    }

    /// Every rank's items, one rank after another.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(&self, items: Vec<T>) -> Vec<T> {
        let Some(ranks) = &self.0 else { return items };
        let messages = ranks.all_gather(&serde_json::to_vec(&items).expect("they are plain data"));
        let read = |message: &Vec<u8>| serde_json::from_slice::<Vec<T>>(message).expect("all run the same program");
        messages.iter().flat_map(read).collect()
    }

    /// Replaces each number by its sum over the ranks, in full precision.
    pub(crate) fn sum(&self, numbers: &mut [f64]) {
        let Some(ranks) = &self.0 else { return };
        let messages = ranks.all_gather(bytemuck::cast_slice(numbers));
        numbers.fill(0.0);
        for message in messages {
            let theirs = message.chunks_exact(size_of::<f64>()).map(bytemuck::pod_read_unaligned::<f64>);
            numbers.iter_mut().zip(theirs).for_each(|(sum, number)| *sum += number);
        }
    }

    /// The mean over all rows, from this rank's over its `share` of them.
    pub(crate) fn mean(&self, own_mean: f64, share: f64) -> f64 {
        let mut mean = [own_mean * share];
        self.sum(&mut mean);
        mean[0]
    }

    /// As [`ProcessGroup::mean`], for a gradient and the losses that go with it.
    pub(crate) fn average_gradient(&self, gradient: &mut [f32], losses: &mut [f64], share: f64) {
        let Some(ranks) = &self.0 else { return };
        let own = gradient.iter().copied().chain(losses.iter().map(|&loss| loss as f32));
        let mut numbers = Vec::from_iter(own.map(|number| number * share as f32));
        ranks.all_reduce(&mut numbers);
        let (means, mean_losses) = numbers.split_at(gradient.len());
        gradient.copy_from_slice(means);
        losses.iter_mut().zip(mean_losses).for_each(|(loss, &mean)| *loss = mean.into());
    }

    /// As [`saccade_nn::mean_gradient`] over every rank's rows, where `backward` gives the sum of a shard's losses.
    pub(crate) fn mean_gradient(
        &self,
        parameters: &Parameters,
        trained: &Range<ParamId>,
        rows: &[usize],
        share: f64,
        shard: usize,
        backward: impl Fn(&[usize], &mut Gradient) -> f64 + Sync,
    ) -> (Gradient, f64) {
        let (mut gradient, sums) = saccade_nn::mean_gradient(parameters, trained, rows, shard, backward);
        let mut loss = [sums.iter().sum::<f64>() / rows.len().max(1) as f64];
        self.average_gradient(&mut gradient.values, &mut loss, share);
        (gradient, loss[0])
    }

    /// Gives every rank the first one's values. Different processors round an initialisation differently.
    pub(crate) fn broadcast(&self, values: &mut [f32]) {
        self.average_gradient(values, &mut [], self.is_first().into());
    }
}

/// The columns that one rank has, of a table that is `whole` wide.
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

    /// This rank's part of a list that has equally many items for each column.
    pub(crate) fn of<'a, T>(&self, list: &'a [T]) -> &'a [T] {
        &list[self.times(list.len() / self.whole).own]
    }

    /// Of these cells of the whole table, this rank's: their indices in its own table, and their share.
    pub(crate) fn cells(&self, cells: &[usize]) -> (Vec<usize>, f64) {
        let own = |cell: &usize| {
            let (row, column) = (cell / self.whole, cell % self.whole);
            self.own.contains(&column).then(|| row * self.len() + column - self.own.start)
        };
        let indices: Vec<usize> = cells.iter().filter_map(own).collect();
        let share = indices.len() as f64 / cells.len() as f64;
        (indices, share)
    }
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
