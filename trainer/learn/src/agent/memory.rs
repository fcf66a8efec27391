//! Refuses, before training, what would later run the machine out of memory.

use std::fs::read_to_string;

use saccade_contract::InputError;

/// `what` is the thing that would take `bytes`.
pub(super) fn require(bytes: u64, what: &str, remedy: &str) -> Result<(), InputError> {
    let gigabytes = |bytes: u64| bytes as f64 / 1e9;
    match available().filter(|&free| bytes > free) {
        None => Ok(()),
        Some(free) => {
            let cause =
                format!("would take {:.1} GB of memory, and {:.1} GB is free", gigabytes(bytes), gigabytes(free));
            Err(InputError::new(what, cause, remedy))
        }
    }
}

/// The least of what the machine has free, and what a container, a batch job or `ulimit -v` allows.
fn available() -> Option<u64> {
    let first_number_after = |path: &str, label: &str| {
        let text = read_to_string(path).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/");
    let of_groups = std::path::Path::new(own_group)
        .ancestors()
        .map(|group| first_number_after(&format!("/sys/fs/cgroup{}/memory.max", group.display()), ""));
    let others = [
        first_number_after("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes << 10),
        first_number_after("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
        first_number_after("/proc/self/limits", "Max address space"),
    ];
    of_groups.chain(others).flatten().min()
}
