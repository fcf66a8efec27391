//! A pseudo-terminal that behaves like a microcontroller's serial port.

use std::fs::File;
use std::io::{Read, Write};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

pub(crate) struct Pty {
    pub(crate) path: String,
    master: File,
    /// Kept open, because the master reads as broken whenever nobody has this end.
    _slave: File,
}

impl Pty {
    pub(crate) fn open() -> rustix::io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        pty::grantpt(&master)?;
        pty::unlockpt(&master)?;
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        let path = pty::ptsname(&master, Vec::new())?;
        let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        // A terminal would otherwise echo what we send back to us.
        let mut mode = termios::tcgetattr(&slave)?;
        mode.make_raw();
        termios::tcsetattr(&slave, OptionalActions::Now, &mode)?;
        Ok(Self { path: path.to_string_lossy().into_owned(), master: master.into(), _slave: slave.into() })
    }

    /// Whatever has arrived, without waiting.
    pub(crate) fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        let count = self.master.read(buffer).unwrap_or(0);
        &buffer[..count]
    }

    /// Like a UART, it never waits: what nobody is there to read is lost.
    pub(crate) fn send(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let _ = self.master.write(bytes);
        }
    }
}
