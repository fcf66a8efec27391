//! Spreads a batch over rayon's threads. Shards have a fixed size and are summed in order, so results do not depend on
//! the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::device::Device;
use crate::kernels::{map, zip_map};
use crate::parameters::{Gradient, Parameters};
use crate::specs::ParamId;

/// Rows in a shard of images. Their activations then fit the processor's cache.
pub const IMAGE_SHARD: usize = 32;
/// Rows in a shard of plain vectors.
pub const VECTOR_SHARD: usize = 256;

/// The chosen rows of a table that is `width` wide.
pub fn gather<T: Copy>(table: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    let mut values = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|row| values.extend_from_slice(&table[row * width..][..width]));
    values
}

fn map_shards<T: Send>(device: Device, rows: &[usize], shard: usize, work: impl Fn(&[usize]) -> T + Sync) -> Vec<T> {
    // A GPU is fastest with the whole batch at once.
    let shard = if device.is_cpu() { shard } else { rows.len().max(1) };
    rows.par_chunks(shard).with_max_len(1).map(&work).collect()
}

/// Each of the tables that `outputs` gives for a shard, for rows 0 to `count`.
pub fn predict<const OUTPUTS: usize>(
    parameters: &Parameters,
    count: usize,
    shard: usize,
    outputs: impl Fn(&[usize]) -> [Vec<f32>; OUTPUTS] + Sync,
) -> [Vec<f32>; OUTPUTS] {
    let shards = map_shards(parameters.device(), &Vec::from_iter(0..count), shard, outputs);
    std::array::from_fn(|output| shards.iter().map(|shard| &shard[output][..]).collect::<Vec<_>>().concat())
}

/// The gradient of a loss's mean over `rows`, and what `backward` gave for each shard.
///
/// `backward` adds the gradient of the loss's sum over one shard's rows.
pub fn mean_gradient<T: Send>(
    parameters: &Parameters,
    trained: &Range<ParamId>,
    rows: &[usize],
    shard: usize,
    backward: impl Fn(&[usize], &mut Gradient) -> T + Sync,
) -> (Gradient, Vec<T>) {
    let shards = map_shards(parameters.device(), rows, shard, |rows| {
        let mut gradient = Gradient::zeros(parameters, trained);
        let result = backward(rows, &mut gradient);
        (gradient, result)
    });
    let (gradients, results): (Vec<Gradient>, Vec<T>) = shards.into_iter().unzip();
    let mut gradients = gradients.into_iter();
    // One of several ranks may have none of a minibatch's rows.
    let mut sum = gradients.next().unwrap_or_else(|| Gradient::zeros(parameters, trained));
    for more in gradients {
        zip_map(
            &mut sum.values,
            &more.values,
            #[inline(always)]
            |sum, more| sum + more,
        );
    }
    let scale = (rows.len().max(1) as f32).recip();
    map(
        &mut sum.values,
        #[inline(always)]
        move |sum| sum * scale,
    );
    (sum, results)
}
