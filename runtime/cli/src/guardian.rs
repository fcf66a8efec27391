//! This program as the guardian of a robot with no board.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Their own names, so that `killall -9 saccade` leaves them to relax the robot. They are told apart by these, too.
const OF_SERVOS: &str = "servo-guardian";
const OF_GO2: &str = "go2-guardian";

pub(crate) fn of_servos() -> Command {
    named(OF_SERVOS)
}

pub(crate) fn of_go2() -> Command {
    named(OF_GO2)
}

fn named(name: &str) -> Command {
    // This path holds even if the program's file has been replaced since.
    let mut program = Command::new("/proc/self/exe");
    program.arg0(name);
    program
}

/// None unless this process was started as one of those.
pub(crate) fn run() -> Option<ExitCode> {
    let name = std::env::args_os().next()?;
    let guard = match name.to_str()? {
        OF_SERVOS => saccade_link::guard,
        #[cfg(feature = "dds")]
        OF_GO2 => saccade_unitree::guard,
        _ => return None,
    };
    let _ = std::fs::write("/proc/self/comm", name.as_encoded_bytes());
    let Err(error) = guard() else { return Some(ExitCode::SUCCESS) };
    // The host reads this, if it is still there.
    let _ = writeln!(std::io::stderr(), "{error}");
    Some(ExitCode::FAILURE)
}
