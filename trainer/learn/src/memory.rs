//! Refuses, before training, what would later run the machine out of memory.

use std::path::Path;

use saccade_contract::Contract;
use saccade_nn::{IMAGE_SHARD, ParamSpecs};
use saccade_support::InputError;

use crate::config::CommonConfig;
use crate::env::Spaces;
use crate::export;
use crate::networks::Encoder;

/// Beyond this many, a network and its optimisers would not fit a laptop's memory.
const MAX_WEIGHTS: usize = 100_000_000;
/// Of each weight: a copy or target, two moments, an optimiser's working copies, and those in a checkpoint.
const WEIGHT_COPIES: u64 = 14;

/// Refuses `what`, which would take `bytes` more, if so many are not to be had.
pub fn require(bytes: u64, what: &str, remedy: &str) -> Result<(), InputError> {
    let gigabytes = |bytes: u64| bytes as f64 / 1e9;
    match available("/".as_ref()).filter(|&free| bytes > free) {
        None => Ok(()),
        Some(free) => {
            let cause =
                format!("would take {:.1} GB of memory, and {:.1} GB is free", gigabytes(bytes), gigabytes(free));
            Err(InputError::new(what, cause, remedy))
        }
    }
}

/// The bytes in one step's images, over all cameras.
pub(crate) fn of_images(contract: &Contract) -> u64 {
    contract.cameras.iter().map(|camera| camera.input_len() as u64).sum()
}

/// Refuses networks that are too large, or that would not fit beside `other_bytes` while they learn from `batch` rows
/// at a time. Call it before anything of their size is allocated.
pub(crate) fn check_training(
    spaces: &Spaces,
    (specs, encoder): (&ParamSpecs, &Encoder),
    batch: usize,
    other_bytes: u64,
    remedy: &str,
) -> Result<(), InputError> {
    if specs.size() > MAX_WEIGHTS {
        let cause = format!("the networks would have {} weights, and the limit is {MAX_WEIGHTS}", specs.size());
        return Err(InputError::new(&spaces.name, cause, "use a smaller image, larger strides or narrower layers"));
    }
    require(
        other_bytes + of_networks(specs, &spaces.contract, encoder, batch),
        &format!("training {}", spaces.name),
        remedy,
    )
}

/// As [`check_training`], for PPO or an off-policy algorithm.
pub(crate) fn check_networks(
    spaces: &Spaces,
    networks: (&ParamSpecs, &Encoder),
    config: &CommonConfig,
) -> Result<(), InputError> {
    // An environment's images before and after a step, and an off-policy batch's likewise.
    let images = 2 * (config.n_envs + config.batch_size) as u64 * of_images(&spaces.contract);
    let remedy = "use smaller images, fewer frames or --threads, or a smaller batch_size";
    check_training(spaces, networks, config.batch_size, images, remedy)
}

/// About the most that networks take while they learn, or are exported.
fn of_networks(specs: &ParamSpecs, contract: &Contract, encoder: &Encoder, batch: usize) -> u64 {
    let (images, weights) = (of_images(contract), 4 * specs.size() as u64);
    // A row's images as bytes, gathered and stacked, and as floats, and each convolution's output and its gradient.
    let row = 6 * images + 8 * encoder.activations_len as u64;
    let at_once = |rows: usize| row * rows.min(IMAGE_SHARD * rayon::current_num_threads()) as u64;
    let gradients = if images > 0 { weights * batch.div_ceil(IMAGE_SHARD) as u64 } else { 0 };
    let exporting = export::IMAGE_COPIES * images + at_once(export::PROBES);
    WEIGHT_COPIES * weights + batch as u64 * images + exporting.max(at_once(batch) + gradients)
}

/// The least of what the machine has free, and what is left under a container's, a batch job's or `ulimit`'s limits.
fn available(root: &Path) -> Option<u64> {
    let read = |file: &Path| std::fs::read_to_string(root.join(file)).unwrap_or_default();
    let number = |file: &Path, label: &str| {
        read(file).lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let left = |limit: Option<u64>, used: Option<u64>| Some(limit?.saturating_sub(used.unwrap_or(0)));
    let kibibytes = |file: &str, label: &str| number(file.as_ref(), label).map(|count| count << 10);

    let mut bounds = vec![kibibytes("proc/meminfo", "MemAvailable:")];
    for (limit, used) in [("Max address space", "VmSize:"), ("Max data size", "VmData:")] {
        bounds.push(left(number("proc/self/limits".as_ref(), limit), kibibytes("proc/self/status", used)));
    }
    for line in read("proc/self/cgroup".as_ref()).lines() {
        // Version 2 names no controller. Cached files count against either's limit too, but give way.
        let (group, [mount, limit, used]) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (group, ["sys/fs/cgroup", "memory.max", "anon "]),
            [_, "memory", group] => (group, ["sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "]),
            _ => continue,
        };
        for folder in Path::new(group.trim_start_matches('/')).ancestors().map(|group| Path::new(mount).join(group)) {
            bounds.push(left(number(&folder.join(limit), ""), number(&folder.join("memory.stat"), used)));
        }
    }
    bounds.into_iter().flatten().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_under_each_kind_of_limit_counts() {
        let root = tempfile::tempdir().unwrap();
        let with = |file: &str, text: &str| {
            saccade_support::files::write_atomic(&root.path().join(file), text.as_bytes()).unwrap();
            available(root.path())
        };
        assert_eq!(with("proc/self/cgroup", "4:memory:/slurm/job_7\n3:cpu:/\n0::/job/step\n"), None);
        assert_eq!(with("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   10 kB\n"), Some(10_240));
        assert_eq!(with("sys/fs/cgroup/job/step/memory.max", "max\n"), Some(10_240));
        assert_eq!(with("sys/fs/cgroup/job/memory.max", "9000\n"), Some(9000));
        assert_eq!(with("sys/fs/cgroup/job/memory.stat", "anon_thp 5\nanon 1000\nfile 7000\n"), Some(8000));
        assert_eq!(with("sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "7000\n"), Some(7000));
        with("proc/self/status", "VmSize:\t 4 kB\nVmData:\t 1 kB\n");
        assert_eq!(with("proc/self/limits", "Max data size unlimited\nMax address space  9096  9999\n"), Some(5000));
        assert_eq!(with("proc/self/limits", "Max data size  2024  unlimited\n"), Some(1000));
    }
}
