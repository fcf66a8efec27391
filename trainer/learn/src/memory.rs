//! Refuses, before training, what would later run the machine out of memory.

use procfs_core::FromRead;
use procfs_core::process::Status;
use rustix::process::{Resource, getrlimit};
use saccade_contract::Contract;
use saccade_nn::{IMAGE_SHARD, ParamSpecs};
use saccade_support::InputError;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::config::CommonConfig;
use crate::env::Spaces;
use crate::export;
use crate::networks::Actor;

/// Beyond this many, a network and its optimisers would not fit a laptop's memory.
const MAX_WEIGHTS: usize = 100_000_000;
/// Of each weight: a copy or target, two moments, an optimiser's working copies, and those in a checkpoint.
const WEIGHT_COPIES: u64 = 14;

/// Refuses `what`, which would take `bytes` more, if so many are not to be had.
pub fn require(bytes: u64, what: &str, remedy: &str) -> Result<(), InputError> {
    let gigabytes = |bytes: u64| bytes as f64 / 1e9;
    let Some(free) = least_headroom(&limits()).filter(|&free| bytes > free) else { return Ok(()) };
    let cause = format!("would take {:.1} GB of memory, and {:.1} GB is free", gigabytes(bytes), gigabytes(free));
    Err(InputError::new(what, cause, remedy))
}

/// The bytes in one step's images, over all cameras.
pub(crate) fn of_images(contract: &Contract) -> u64 {
    contract.cameras.iter().map(|camera| camera.input_len() as u64).sum()
}

/// Refuses PPO's or an off-policy algorithm's networks if they would not fit. Call it before they are allocated.
pub(crate) fn check(
    spaces: &Spaces,
    specs: &ParamSpecs,
    actor: &Actor,
    config: &CommonConfig,
) -> Result<(), InputError> {
    // An environment's images before and after a step, and an off-policy batch's likewise.
    let images = 2 * (config.n_envs + config.batch_size) as u64 * of_images(&spaces.contract);
    let remedy = "use smaller images, fewer frames or --threads, or a smaller batch_size";
    let networks = of_networks(spaces, specs, actor, config.batch_size)?;
    require(images + networks, &format!("training {}", spaces.name), remedy)
}

/// About the most that networks take while they learn from `batch` rows at a time, or are exported. Refuses those with
/// too many weights.
pub(crate) fn of_networks(spaces: &Spaces, specs: &ParamSpecs, actor: &Actor, batch: usize) -> Result<u64, InputError> {
    if specs.size() > MAX_WEIGHTS {
        let cause = format!("the networks would have {} weights, and the limit is {MAX_WEIGHTS}", specs.size());
        return Err(InputError::new(&spaces.name, cause, "use a smaller image, larger strides or narrower layers"));
    }
    let (images, weights) = (of_images(&spaces.contract), 4 * specs.size() as u64);
    // A row's images as bytes, gathered and stacked, and as floats, and each convolution's output and its gradient.
    let row = 6 * images + 8 * actor.encoder.activations_len as u64;
    let at_once = |rows: usize| row * rows.min(IMAGE_SHARD * rayon::current_num_threads()) as u64;
    let gradients = if images > 0 { weights * batch.div_ceil(IMAGE_SHARD) as u64 } else { 0 };
    let exporting = export::IMAGE_COPIES * images + at_once(export::PROBES);
    Ok(WEIGHT_COPIES * weights + batch as u64 * images + exporting.max(at_once(batch) + gradients))
}

/// Each limit in bytes, if there is one, and how much of it is used: the machine's, the cgroup's and `ulimit`'s two.
fn limits() -> [(Option<u64>, Option<u64>); 4] {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let cgroup = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    let status = Status::from_file("/proc/self/status").ok();
    let used = |kibibytes: fn(&Status) -> Option<u64>| Some(kibibytes(status.as_ref()?)? << 10);
    [
        (Some(system.available_memory()), None),
        // Not its `free_memory`: cached files count against a cgroup too, but give way.
        cgroup.map(|cgroup| (cgroup.total_memory, cgroup.rss)).unzip(),
        (getrlimit(Resource::As).current, used(|status| status.vmsize)),
        (getrlimit(Resource::Data).current, used(|status| status.vmdata)),
    ]
}

fn least_headroom(limits: &[(Option<u64>, Option<u64>)]) -> Option<u64> {
    limits.iter().filter_map(|&(limit, used)| Some(limit?.saturating_sub(used.unwrap_or(0)))).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_under_each_kind_of_limit_counts() {
        let (machine, unlimited) = ((Some(10_240), None), (None, Some(1000)));
        assert_eq!(least_headroom(&[unlimited]), None);
        assert_eq!(least_headroom(&[machine]), Some(10_240));
        assert_eq!(least_headroom(&[machine, unlimited]), Some(10_240));
        assert_eq!(least_headroom(&[machine, (Some(9000), None)]), Some(9000));
        assert_eq!(least_headroom(&[machine, (Some(9000), Some(1000))]), Some(8000));
        assert_eq!(least_headroom(&[(Some(9096), Some(4096)), machine]), Some(5000));
        assert_eq!(least_headroom(&[(Some(1000), Some(4096)), machine]), Some(0));
        let [(available, _), _, (_, address_space), (_, data)] = limits();
        assert!(available > Some(0) && address_space > data && data > Some(0));
    }
}
