//! Signal handling.

use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

/// While this lives, the first SIGINT or SIGTERM only sets a flag. Any later one ends the process as usual.
pub(crate) struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub(crate) fn watch() -> std::io::Result<Self> {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, flag.clone())?;
            signal_hook::flag::register(signal, flag.clone())?;
        }
        Ok(Self(flag))
    }

    pub(crate) fn happened(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// While this lives, SIGINT and SIGTERM are forwarded to a child, so that this process can report how it ended.
pub(crate) struct Forwarding(Handle);

impl Forwarding {
    pub(crate) fn to(child: &Child) -> std::io::Result<Self> {
        let (mut signals, child) = (Signals::new([SIGINT, SIGTERM])?, Pid::from_child(child));
        let handle = signals.handle();
        std::thread::spawn(move || signals.forever().try_for_each(|_| kill_process(child, Signal::TERM)));
        Ok(Self(handle))
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.0.close();
    }
}
