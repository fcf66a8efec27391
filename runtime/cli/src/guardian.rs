//! This program as the guardian of a robot with no board.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Its own name, so that `killall -9 saccade` leaves it to relax the robot. It is told apart by this, too.
const NAME: &str = "servo-guardian";

pub(crate) fn program() -> Command {
    // This path holds even if the program's file has been replaced since.
    let mut program = Command::new("/proc/self/exe");
    program.arg0(NAME);
    program
}

/// None unless this process was started as [`program`].
pub(crate) fn run() -> Option<ExitCode> {
    std::env::args_os().next().filter(|name| name == NAME)?;
    let _ = std::fs::write("/proc/self/comm", NAME);
    let Err(error) = saccade_link::guard() else { return Some(ExitCode::SUCCESS) };
    // The host reads this, if it is still there.
    let _ = writeln!(std::io::stderr(), "{error}");
    Some(ExitCode::FAILURE)
}
