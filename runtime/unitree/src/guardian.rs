//! The control loop's end of the guardian process.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Command, Limits, Mode, Telemetry};

const MAX_MESSAGE_BYTES: usize = 1024;
/// Longer than a guardian damps once its host has gone.
const EXIT_TIMEOUT: Duration = Duration::from_secs(7);
/// A guardian that has been silent for this long is not damping the robot.
const SILENCE: Duration = Duration::from_millis(100);

/// The way to a [`crate::Supervisor`].
pub trait Channel {
    /// Never waits.
    fn send(&mut self, command: &Command) -> io::Result<()>;

    /// The newest report, waiting up to `timeout` if there is none yet.
    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Telemetry>>;
}

/// What a guardian is started with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    /// The robot's network interface.
    pub interface: String,
    /// Its DDS domain.
    pub domain: u16,
    /// What it enforces.
    pub limits: Limits,
}

/// A [`Channel`] to a process that damps the robot however this one ends.
pub struct Guardian {
    config: Config,
    program: fn() -> process::Command,
    socket: Option<UnixDatagram>,
    child: Child,
    /// When it last reported, and whether it had the motors.
    heard: (Instant, bool),
}

pub(crate) fn send(socket: &UnixDatagram, message: &impl Serialize) -> io::Result<()> {
    let mut buffer = [0; MAX_MESSAGE_BYTES];
    match socket.send(postcard::to_slice(message, &mut buffer).map_err(io::Error::other)?) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Ok(()),
    }
}

pub(crate) fn receive<T: DeserializeOwned>(socket: &UnixDatagram) -> io::Result<Option<T>> {
    let mut buffer = [0; MAX_MESSAGE_BYTES];
    match socket.recv(&mut buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        received => postcard::from_bytes(&buffer[..received?]).map(Some).map_err(io::Error::other),
    }
}

impl Guardian {
    /// Starts one, which only listens. The `program` must call `guard`.
    pub fn start(config: Config, program: fn() -> process::Command) -> io::Result<Self> {
        Self::spawn(config, program, false)
    }

    fn spawn(config: Config, program: fn() -> process::Command, damps_at_once: bool) -> io::Result<Self> {
        let (ours, theirs) = UnixDatagram::pair()?;
        ours.set_nonblocking(true).and_then(|()| send(&ours, &(&config, damps_at_once)))?;
        // In a group of its own, which the terminal's signals do not reach.
        let mut command = program();
        let child = command.process_group(0).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(Self { config, program, socket: Some(ours), child, heard: (Instant::now(), false) })
    }

    /// Waits while it damps a robot that it has armed. If it has died or hung, another does that. An error means that
    /// the motors may have been left with a target.
    pub fn finish(mut self) -> io::Result<()> {
        let is_alive = self.receive(SILENCE).is_ok() && self.heard.0.elapsed() < SILENCE;
        if is_alive || !self.heard.1 {
            return self.dismiss().or_else(|error| if self.heard.1 { Err(error) } else { Ok(()) });
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
        Self::spawn(self.config.clone(), self.program, true)?.dismiss()
    }

    fn dismiss(&mut self) -> io::Result<()> {
        let started = Instant::now();
        self.socket = None;
        loop {
            match self.child.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(io::Error::other(format!("the guardian process ended with {status}"))),
                None if started.elapsed() > EXIT_TIMEOUT => self.child.kill()?,
                None => {}
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn socket(&self) -> io::Result<&UnixDatagram> {
        self.socket.as_ref().ok_or_else(ended)
    }
}

fn ended() -> io::Error {
    io::Error::new(ErrorKind::BrokenPipe, "the guardian process has ended")
}

impl Channel for Guardian {
    fn send(&mut self, command: &Command) -> io::Result<()> {
        send(self.socket()?, command).map_err(|_| ended())
    }

    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Telemetry>> {
        let (socket, mut newest) = (self.socket()?, None::<Telemetry>);
        let _ = poll(&mut [PollFd::new(socket, PollFlags::IN)], timeout.try_into().ok().as_ref());
        while let Some(telemetry) = receive(socket).map_err(|_| ended())? {
            newest = Some(telemetry);
        }
        match newest {
            Some(telemetry) => self.heard = (Instant::now(), telemetry.mode != Mode::Listening),
            None if self.child.try_wait()?.is_some() => return Err(ended()),
            None => {}
        }
        Ok(newest)
    }
}
