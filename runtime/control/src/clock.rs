//! Time, injected so that tests never wait.

use std::time::{Duration, Instant};

/// The longest time between polls of the link, and the period of the setpoints that are not a policy's.
pub(crate) const TICK: Duration = Duration::from_millis(10);

/// Monotonic time since some origin. Frames must be stamped by the same clock that drives the loop.
pub trait Clock {
    /// The time now.
    fn now(&self) -> Duration;

    /// Lets time pass when there is no link to wait on.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// The operating system's monotonic clock. Copies share an origin.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock(Instant);

impl SystemClock {
    /// A clock that reads zero now.
    pub fn start() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

/// Deadlines at whole periods from a start, so that lateness does not accumulate.
pub(crate) struct Schedule {
    pub(crate) due: Duration,
    period: Duration,
}

impl Schedule {
    pub(crate) fn new(start: Duration, period: Duration) -> Self {
        Self { due: start, period }
    }

    /// Moves to the next deadline after a step, and returns how many were missed.
    ///
    /// Catching up would apply several actions at once, so the next step is never sooner than half a period after
    /// this one began.
    pub(crate) fn advance(&mut self, began: Duration, finished: Duration) -> u64 {
        let earliest = finished.max(began + self.period / 2);
        let periods = earliest.saturating_sub(self.due).as_nanos().div_ceil(self.period.as_nanos()).max(1);
        let periods = u32::try_from(periods).unwrap_or(u32::MAX);
        self.due += self.period * periods;
        u64::from(periods - 1)
    }
}
