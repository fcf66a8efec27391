//! A serial port or pseudo-terminal as a [`Transport`].

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{QueueSelector, ioctl_tiocexcl, tcflush};
use serialport::SerialPort as _;
use thiserror::Error;

use crate::Transport;

/// A port that could not be opened.
#[derive(Debug, Error)]
#[error("cannot open the serial port {}: {failure}; {}", path.display(), failure.remedy())]
#[non_exhaustive]
pub struct OpenError {
    /// The port.
    pub path: PathBuf,
    /// The cause.
    pub failure: OpenFailure,
}

/// Why a port could not be opened.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum OpenFailure {
    /// Nothing is at the path.
    #[error("it does not exist")]
    Missing,
    /// Another program has it.
    #[error("another program is using it")]
    Busy,
    /// The path is something else.
    #[error("it is not a serial port")]
    NotATerminal,
    /// The user may not use it.
    #[error("permission is denied")]
    PermissionDenied,
    /// It cannot run at this rate.
    #[error("it does not accept {0} baud")]
    Baud(u32),
    /// Anything else.
    #[error("{0}")]
    Other(io::Error),
}

impl OpenFailure {
    /// What the user can do about it.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Missing => "plug the controller in, and look in /dev/serial/by-id for its name",
            Self::Busy => "close that program (`fuser -v` on the port names it); after a run that was killed, wait 8 s",
            Self::NotATerminal => "give a device such as /dev/ttyACM0",
            Self::PermissionDenied => {
                "join the group that owns it (usually `sudo usermod -aG dialout $USER`) and log in again"
            }
            Self::Baud(_) => "use the rate that the controller's firmware was built for",
            Self::Other(_) => "unplug the controller and plug it in again",
        }
    }
}

impl From<Errno> for OpenFailure {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::NOENT | Errno::NOTDIR | Errno::NODEV | Errno::NXIO => Self::Missing,
            Errno::BUSY => Self::Busy,
            Errno::ISDIR | Errno::NOTTY => Self::NotATerminal,
            Errno::ACCESS | Errno::PERM => Self::PermissionDenied,
            other => Self::Other(other.into()),
        }
    }
}

/// An open port: 8 data bits, no parity, no flow control, DTR raised.
#[derive(Debug)]
pub struct SerialPort {
    file: File,
    path: PathBuf,
}

impl SerialPort {
    /// Opens and locks the port without waiting, and discards whatever it had already received.
    pub fn open(path: impl AsRef<Path>, baud: u32) -> Result<Self, OpenError> {
        let path = path.as_ref().to_owned();
        match open_file(&path, baud) {
            Ok(file) => Ok(Self { file, path }),
            Err(failure) => Err(OpenError { path, failure }),
        }
    }

    /// The same open port, lock and all, for another process.
    pub(crate) fn share(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// What that process makes of it.
    pub(crate) fn shared(file: File) -> io::Result<Self> {
        Ok(Self { path: std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?, file })
    }

    fn lost(&self, error: &io::Error) -> io::Error {
        let path = self.path.display();
        io::Error::new(error.kind(), format!("lost the serial port {path}: {error}; check the controller's cable"))
    }
}

impl Transport for SerialPort {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        without_waiting((&self.file).write(bytes)).map_err(|error| self.lost(&error))
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        read_within(&self.file, buffer, timeout).map_err(|error| self.lost(&error))
    }
}

/// Turns "not now" into zero bytes.
pub(crate) fn without_waiting(moved: io::Result<usize>) -> io::Result<usize> {
    moved.or_else(|error| match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(0),
        _ => Err(error),
    })
}

/// [`Transport::read`] for anything that can be polled.
pub(crate) fn read_within(mut source: impl AsFd + Read, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
    let timeout = Timespec::try_from(timeout).ok();
    let ready = poll(&mut [PollFd::new(&source, PollFlags::IN)], timeout.as_ref());
    without_waiting(match ready {
        Ok(0) => Ok(0),
        Ok(_) => match source.read(buffer) {
            Ok(0) if !buffer.is_empty() => Err(io::Error::new(ErrorKind::UnexpectedEof, "the device has gone")),
            other => other,
        },
        Err(errno) => Err(errno.into()),
    })
}

impl Drop for SerialPort {
    fn drop(&mut self) {
        // Closing waits up to half a minute for output that a stalled device will never take. A healthy port is left to
        // deliver its last frame, which may be Disarm. Nothing can be done about a failure here.
        if poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], Some(&Timespec::default())) == Ok(0) {
            let _ = tcflush(&self.file, QueueSelector::OFlush);
        }
    }
}

fn open_file(path: &Path, baud: u32) -> Result<File, OpenFailure> {
    // The serialport crate's own handle blocks on writes and hides why an open failed, so it only sets the line up.
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.is_terminal() {
        return Err(OpenFailure::NotATerminal);
    }
    if baud == 0 {
        // To a terminal, zero means "hang up".
        return Err(OpenFailure::Baud(baud));
    }

    // A port in use must be left as it is. The lock is shared for now because the serialport crate takes one too.
    locked(file.try_lock())?;
    locked(file.try_lock_shared())?;
    let builder = serialport::new(path.to_string_lossy(), baud).exclusive(false).preserve_dtr_on_open();
    let mut line = builder.open_native().map_err(|error| match error.kind() {
        serialport::ErrorKind::InvalidInput => OpenFailure::Baud(baud),
        _ => OpenFailure::Other(error.into()),
    })?;
    // USB firmware commonly sends nothing until DTR is up. A pseudo-terminal has no such line.
    let is_hardware = line.write_data_terminal_ready(true).is_ok();
    drop(line);
    locked(file.try_lock())?;

    // The lock is advisory but dies with this process. The kernel's exclusive mode binds other programs too, but lasts
    // until the last close: on a pseudo-terminal whose owner keeps it open, a killed host would lock out the next.
    if is_hardware {
        ioctl_tiocexcl(&file)?;
    }
    tcflush(&file, QueueSelector::IFlush)?;
    Ok(file)
}

fn locked(attempt: Result<(), TryLockError>) -> Result<(), OpenFailure> {
    attempt.map_err(|error| match error {
        TryLockError::WouldBlock => OpenFailure::Busy,
        TryLockError::Error(error) => OpenFailure::Other(error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests may run as root, whom no port denies.
    #[test]
    fn a_denied_port_names_the_group_to_join() {
        assert!(OpenFailure::from(Errno::ACCESS).remedy().contains("usermod -aG dialout"));
    }
}
