//! Tests against the twin, which runs in real time. They wait for outcomes, and assert nothing about speed.
//!
//! A machine that stalls for a tenth of a second rightly stops the robot, so that one kind of failure is retried.

mod calibrating;
mod cameras;
mod checking;
mod faults;
mod legs;
mod provisioning;
mod real_runs;
mod running;
mod setup;
mod trials;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::Workdir;
use crate::schedule::Load;

const ATTEMPTS: usize = 3;
const PROBE_PERIOD: Duration = Duration::from_millis(5);
/// Under half of the shortest deadline in the firmware.
const STALL: Duration = Duration::from_millis(40);
/// How the programs report each deadline: of a setpoint, telemetry, a servo's reply, an image, a step, and the checks.
const MISSED_DEADLINES: [&str; 11] = [
    "no fresh setpoint came in time",
    "a setpoint had expired",
    "no telemetry for",
    "does not answer",
    " ms old",
    "its readings are out of date",
    "setpoints would expire",
    "frames a second, and at least",
    "action was late",
    "state stopped coming",
    "guardian process has stalled",
];

fn in_real_time(test: impl Fn(&Workdir)) {
    with_firmware("native", test);
}

/// Runs `test`, and again if it failed on a missed deadline while the machine stalled.
fn with_firmware(firmware: &str, test: impl Fn(&Workdir)) {
    static RETRIES: AtomicUsize = AtomicUsize::new(0);
    let load = if firmware == "qemu" { Load::Exclusive } else { Load::RealTime };
    for attempt in 1..=ATTEMPTS {
        let (dir, done) = (Workdir::under(load), AtomicBool::new(false));
        let (outcome, stall) = thread::scope(|scope| {
            // Several, as a stall may be on one core only.
            let probes = [(); 4].map(|()| scope.spawn(|| longest_stall(&done)));
            let outcome = catch_unwind(AssertUnwindSafe(|| test(&dir)));
            done.store(true, Ordering::Relaxed);
            (outcome, probes.into_iter().map(|probe| probe.join().unwrap()).max().unwrap())
        });
        let Err(failure) = outcome else { return };
        let message = failure.downcast_ref::<String>().map_or("", String::as_str);
        let Some(cause) = missed_deadline(message, stall).filter(|_| attempt < ATTEMPTS) else {
            resume_unwind(failure)
        };
        let (count, thread) = (RETRIES.fetch_add(1, Ordering::Relaxed) + 1, thread::current());
        // Unlike `eprintln!`, this is shown even if the test then passes.
        writeln!(io::stderr(), "retry {count}: {} stalled for {stall:.0?}: `{cause}`", thread.name().unwrap()).ok();
    }
}

fn missed_deadline(message: &str, stall: Duration) -> Option<&'static str> {
    MISSED_DEADLINES.into_iter().find(|phrase| stall > STALL && message.contains(phrase))
}

fn longest_stall(done: &AtomicBool) -> Duration {
    let (mut woke, mut longest) = (Instant::now(), Duration::ZERO);
    while !done.load(Ordering::Relaxed) {
        thread::sleep(PROBE_PERIOD);
        longest = longest.max(std::mem::replace(&mut woke, Instant::now()).elapsed());
    }
    longest
}

#[test]
fn only_a_missed_deadline_during_a_stall_is_retried() {
    let expired = "stopped for safety: the robot is holding because no fresh setpoint came in time";
    assert!(missed_deadline(expired, 2 * STALL).is_some());
    assert_eq!([missed_deadline(expired, STALL / 2), missed_deadline("left: 5, right: 6", 2 * STALL)], [None; 2]);
}
