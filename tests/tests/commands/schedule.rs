//! Which tests may run at the same time. The test runner itself starts at most one for each core.

use std::sync::{Condvar, Mutex};

static RUNNING: Mutex<(Load, usize)> = Mutex::new((Load::Compute, 0));
static ENDED: Condvar = Condvar::new();

/// A test shares the machine only with tests of the same load.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Load {
    /// Takes all the CPU time that it can get, and has no deadline.
    Compute,
    /// A twin and a robot program, which need less than one core, but on time.
    RealTime,
    /// Shares with nothing. QEMU needs a core of its own.
    Exclusive,
}

pub(crate) struct Turn(());

impl Turn {
    pub(crate) fn wait(load: Load) -> Self {
        // Held while waiting, so that later tests cannot overtake this one for ever.
        static QUEUE: Mutex<()> = Mutex::new(());
        let _first = QUEUE.lock().unwrap();
        let is_busy = |(other, count): &mut (Load, usize)| *count > 0 && (*other != load || load == Load::Exclusive);
        let mut running = ENDED.wait_while(RUNNING.lock().unwrap(), is_busy).unwrap();
        *running = (load, running.1 + 1);
        Self(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        RUNNING.lock().unwrap().1 -= 1;
        ENDED.notify_all();
    }
}
