//! The firmware's logic in a process of its own, for a robot that has a bus adapter and no microcontroller.
//!
//! The guardian takes the board's place. It shares the open port, and speaks the link's protocol over a socket. So
//! however its host ends or stalls, it holds the robot and then relaxes it.

mod process;

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use saccade_protocol::{MAX_BLOCK_BYTES, Provision};

pub use self::process::guard;
use crate::serial::{read_within, without_waiting};
use crate::{SerialPort, Transport};

/// Longer than the supervisor's hold and torque ramp together.
const RELAX_TIMEOUT: Duration = Duration::from_secs(12);
/// A guardian that outlives its socket by this much has a powered robot.
const PROMPTLY: Duration = Duration::from_millis(500);

/// A [`Transport`] to a guardian. Dropping it waits for the robot to relax, as [`Self::finish`] does.
#[derive(Debug)]
pub struct Guardian {
    port: SerialPort,
    block: [u8; MAX_BLOCK_BYTES],
    program: fn() -> Command,
    socket: UnixStream,
    child: Option<Child>,
}

impl Guardian {
    /// Starts one on `port`, disarmed. The `program` must call [`guard`].
    pub fn start(port: SerialPort, provision: &Provision, program: fn() -> Command) -> io::Result<Self> {
        let mut block = [0; MAX_BLOCK_BYTES];
        provision.to_block(&mut block);
        let (socket, child) = spawn(program(), &port, &block)?;
        Ok(Self { port, block, program, socket, child: Some(child) })
    }

    /// Waits while the guardian holds and then relaxes a powered robot, which takes about 8 s. It calls `on_wait`
    /// if there is such a wait. An error means that the servos may have been left powered.
    pub fn finish(mut self, on_wait: impl FnOnce()) -> io::Result<()> {
        self.wind_down(on_wait)
    }

    fn wind_down(&mut self, on_wait: impl FnOnce()) -> io::Result<()> {
        let Some(child) = self.child.take() else { return Ok(()) };
        let mut on_wait = Some(on_wait);
        // If the guardian itself was killed or stopped, another finds the servos powered and relaxes them.
        dismiss(&self.socket, child, &mut on_wait).or_else(|_| {
            let (socket, child) = spawn((self.program)(), &self.port, &self.block)?;
            dismiss(&socket, child, &mut on_wait)
        })
    }
}

fn spawn(mut program: Command, port: &SerialPort, block: &[u8]) -> io::Result<(UnixStream, Child)> {
    let (mut ours, theirs) = UnixStream::pair()?;
    ours.write_all(block)?;
    ours.set_nonblocking(true)?;
    // In a group of its own, which the terminal's signals do not reach.
    program.process_group(0).stdin(port.share()?).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    Ok((ours, program.spawn()?))
}

fn dismiss(socket: &UnixStream, mut child: Child, on_wait: &mut Option<impl FnOnce()>) -> io::Result<()> {
    let _ = socket.shutdown(Shutdown::Both);
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if let Some(say) = on_wait.take_if(|_| started.elapsed() > PROMPTLY) {
            say();
        }
        if started.elapsed() > RELAX_TIMEOUT {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(5));
    }
    let ended = child.wait_with_output()?;
    match String::from_utf8_lossy(&ended.stderr).trim() {
        _ if ended.status.success() => Ok(()),
        "" => Err(io::Error::other(format!("the guardian process ended with {}", ended.status))),
        complaint => Err(io::Error::other(complaint.to_owned())),
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let _ = self.wind_down(|| ());
    }
}

impl Transport for Guardian {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // That it has ended is for the next read to explain.
        Ok(without_waiting((&self.socket).write(bytes)).unwrap_or(0))
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        read_within(&self.socket, buffer, timeout).map_err(|_| {
            let mut complaint = String::new();
            if let Some(mut messages) = self.child.as_mut().and_then(|child| child.stderr.take()) {
                let _ = messages.read_to_string(&mut complaint);
            }
            let cause = if complaint.is_empty() { "the guardian process has ended" } else { complaint.trim() };
            io::Error::new(ErrorKind::BrokenPipe, cause)
        })
    }
}
