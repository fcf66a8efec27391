//! Spreads a batch over rayon's threads, with libtorch single-threaded on each.
//!
//! libtorch's own thread pool would spin against the one that runs the physics, and its sums would depend on the
//! number of threads. Shards have a fixed size and are added in order, so results do not.

use std::ops::Range;

use rayon::prelude::*;
use tch::Tensor;

use super::blas::Table;
use super::{Gradient, ParameterId, Torch, Weights, add_to, to_vec};

/// Rows in a shard of images. Their activations then fit the processor's cache.
pub(crate) const IMAGE_SHARD: usize = 32;
/// Rows in a shard of plain vectors.
pub(crate) const VECTOR_SHARD: usize = 256;

/// The setting belongs to the calling thread.
pub(super) fn use_one_thread() {
    thread_local!(static DONE: () = tch::set_num_threads(1));
    DONE.with(|()| ());
}

fn each_shard<T: Send>(
    weights: &Weights,
    trained: &Range<ParameterId>,
    rows: &[usize],
    shard: usize,
    work: impl Fn(&mut Torch, &[usize]) -> T + Sync,
) -> Vec<T> {
    use_one_thread();
    // A GPU is fastest with the whole batch at once.
    let shard = if weights.flat.device().is_cuda() { rows.len().max(1) } else { shard };
    let shards: Vec<_> = rows.chunks(shard).map(|rows| (weights.share(), rows)).collect();
    let run = |(weights, rows)| {
        use_one_thread();
        work(&mut Torch::new(weights, trained.clone()), rows)
    };
    shards.into_par_iter().with_max_len(1).map(run).collect()
}

/// Each of `outputs`' tensors for rows 0 to `count`, as a table.
pub(crate) fn predict<const OUTPUTS: usize>(
    weights: &Weights,
    count: usize,
    shard: usize,
    outputs: impl Fn(&mut Torch, &[usize]) -> [Tensor; OUTPUTS] + Sync,
) -> [Vec<f32>; OUTPUTS] {
    let rows: Vec<usize> = (0..count).collect();
    let shards = each_shard(weights, &(0..0), &rows, shard, |torch, rows| outputs(torch, rows).each_ref().map(to_vec));
    std::array::from_fn(|output| shards.iter().flat_map(|shard| &shard[output]).copied().collect())
}

/// The mean over `rows` of a loss, and its gradient. `mean_loss` gives the mean over one shard.
pub(crate) fn gradient(
    weights: &Weights,
    trained: &Range<ParameterId>,
    rows: &[usize],
    shard: usize,
    mean_loss: impl Fn(&mut Torch, &[usize]) -> Tensor + Sync,
) -> (f64, Tensor) {
    let (loss, gradient, _) = gradient_and(weights, trained, rows, shard, |torch, rows| (mean_loss(torch, rows), ()));
    (loss, gradient)
}

/// As [`gradient`], with whatever else each shard works out on the way.
pub(crate) fn gradient_and<T: Send>(
    weights: &Weights,
    trained: &Range<ParameterId>,
    rows: &[usize],
    shard: usize,
    mean_loss: impl Fn(&mut Torch, &[usize]) -> (Tensor, T) + Sync,
) -> (f64, Tensor, Vec<T>) {
    let shards = each_shard(weights, trained, rows, shard, |torch, own_rows| {
        let (mut loss, more) = mean_loss(torch, own_rows);
        if own_rows.len() < rows.len() {
            loss = loss.g_mul_scalar(own_rows.len() as f64 / rows.len() as f64);
        }
        ((loss.double_value(&[]), torch.gradient(&loss)), more)
    });
    let (shards, more): (Vec<_>, Vec<T>) = shards.into_iter().unzip();
    let add = |(loss, mut gradient): (f64, Tensor), (more_loss, more_gradient): (f64, Tensor)| {
        gradient += more_gradient;
        (loss + more_loss, gradient)
    };
    // A member of a team may have none of a minibatch's rows.
    let (loss, gradient) = shards.into_iter().reduce(add).unwrap_or_else(|| (0.0, weights.span(trained).zeros_like()));
    (loss, gradient, more)
}

/// As [`gradient_and`], for [`super::Dense`] networks. `work` writes the gradient of the mean loss over one shard.
pub(crate) fn dense_gradient<T: Send>(
    weights: &Weights,
    trained: &Range<ParameterId>,
    rows: &[usize],
    shard: usize,
    work: impl Fn(&[usize], &mut Gradient) -> T + Sync,
) -> (Tensor, Vec<T>) {
    let (start, len) = (weights.parameters[trained.start].start, weights.span(trained).numel());
    let run = |own_rows: &[usize]| {
        use_one_thread();
        let mut gradient = Gradient { numbers: Table::zeros(len), start };
        let more = work(own_rows, &mut gradient);
        gradient.numbers.iter_mut().for_each(|slope| *slope *= own_rows.len() as f32 / rows.len() as f32);
        (gradient.numbers, more)
    };
    let (mut gradients, more): (Vec<Table>, Vec<T>) = rows.par_chunks(shard).with_max_len(1).map(run).unzip();
    let (sum, others) = gradients.split_first_mut().expect("a batch has at least one row");
    others.iter().for_each(|other| add_to(sum, other));
    (Tensor::from_slice(sum), more)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;
    use tch::Kind;

    use super::*;
    use crate::nn::{Blueprint, Graph};

    #[test]
    fn uneven_shards_give_the_gradient_of_the_whole_batch() {
        let mut blueprint = Blueprint::default();
        let layers = blueprint.perceptron("net", 2, &[4], 1, 1.0);
        let all = 0..blueprint.next_id();
        let weights = Weights::new(blueprint, &mut Pcg32::seed_from_u64(1));
        let inputs: Vec<f32> = (0..20_u8).map(|index| f32::from(index).sin()).collect();
        let rows: Vec<usize> = (0..10).collect();
        let [whole, sharded] = [10, 3].map(|shard| {
            gradient(&weights, &all, &rows, shard, |torch, rows| {
                torch.layers(&layers, &torch.rows(&inputs, 2, rows)).square().mean(Kind::Float)
            })
        });
        assert!(whole.0 > 0.1 && (whole.0 - sharded.0).abs() < 1e-5);
        assert!(whole.1.norm().double_value(&[]) > 0.1 && whole.1.allclose(&sharded.1, 0.0, 1e-5, false));
    }
}
