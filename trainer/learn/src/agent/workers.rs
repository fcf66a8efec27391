//! Keeps rayon's threads awake between parallel sections.
//!
//! An idle thread goes to sleep within microseconds, and waking it takes as long as a minibatch does. So during training
//! it goes on looking for work for a while, as OpenMP's threads do.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rayon::Yield;

/// How long a thread looks for work, which is longer than the serial parts of an iteration.
const PATIENCE: Duration = Duration::from_millis(2);
/// After finding none at all it is left to sleep for this long, so that serial algorithms keep only one core busy.
const REST: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
enum Worker {
    Ready,
    Polling,
    RestingSince(Instant),
}

thread_local!(static WORKER: Cell<Worker> = const { Cell::new(Worker::Ready) });

/// Called before each iteration. It changes no result.
pub(super) fn keep_awake() {
    if rayon::current_num_threads() == 1 {
        return;
    }
    let caller = rayon::current_thread_index();
    rayon::spawn_broadcast(move |thread| {
        if Some(thread.index()) != caller {
            poll();
        }
    });
    // The caller's own share would otherwise stay in its queue until it next waits.
    rayon::yield_local();
}

fn poll() {
    match WORKER.get() {
        Worker::Polling => return,
        Worker::RestingSince(start) if start.elapsed() < REST => return,
        _ => WORKER.set(Worker::Polling),
    }
    let (started, mut last_work) = (Instant::now(), None);
    while last_work.unwrap_or(started).elapsed() < PATIENCE {
        let before = Instant::now();
        match rayon::yield_now() {
            // A later broadcast returns at once, and does not count as work.
            Some(Yield::Executed) if before.elapsed() > Duration::from_micros(5) => last_work = Some(Instant::now()),
            _ => std::thread::yield_now(),
        }
    }
    WORKER.set(if last_work.is_some() { Worker::Ready } else { Worker::RestingSince(Instant::now()) });
}
