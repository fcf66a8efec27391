//! This process's resources.

use std::sync::Arc;

use procfs_core::FromRead;
use procfs_core::process::Status;
use rustix::process::{Resource, getrlimit};

/// The peak resident set size, in megabytes.
pub fn peak_memory_mb() -> Option<f64> {
    let kibibytes = Status::from_file("/proc/self/status").ok()?.vmhwm?;
    Some((kibibytes as f64 * 1024.0 / 1e6).round())
}

/// Makes a write past `ulimit -f` fail as one to a full disk does. Otherwise SIGXFSZ would end the program at once.
pub fn survive_size_limit() {
    // With no limit only `kill` sends the signal, and it keeps its meaning.
    if getrlimit(Resource::Fsize).current.is_some() {
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).expect("SIGXFSZ can be caught");
    }
}
