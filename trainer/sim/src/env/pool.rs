//! Scratch memory for whichever threads work on a batch.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Idle workers, and the time that they have spent. There are never more than have been needed at once.
pub(super) struct Pool<W>(Mutex<(Vec<Box<W>>, Duration)>);

impl<W> Default for Pool<W> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<W> Pool<W> {
    /// Runs `job` on an idle worker or a `new` one, and times it.
    pub(super) fn run<T>(&self, new: impl FnOnce() -> W, job: impl FnOnce(&mut W) -> T) -> T {
        let idle = self.lock().0.pop();
        let (mut worker, started) = (idle.unwrap_or_else(|| Box::new(new())), Instant::now());
        let (result, spent) = (job(&mut worker), started.elapsed());
        let (idle, time) = &mut *self.lock();
        idle.push(worker);
        *time += spent;
        result
    }

    /// As [`Self::run`], with no locking.
    pub(super) fn run_alone<T>(&mut self, new: impl FnOnce() -> W, job: impl FnOnce(&mut W) -> T) -> T {
        let (idle, time) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (mut worker, started) = (idle.pop().unwrap_or_else(|| Box::new(new())), Instant::now());
        let result = job(&mut worker);
        *time += started.elapsed();
        idle.push(worker);
        result
    }

    pub(super) fn take_time(&self) -> Duration {
        std::mem::take(&mut self.lock().1)
    }

    fn lock(&self) -> MutexGuard<'_, (Vec<Box<W>>, Duration)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
