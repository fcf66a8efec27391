//! The real STM32F405 image under QEMU, with its two serial ports on pipes. It keeps its own time.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, Mode, OFlags};
use saccade_link::Transport;
use saccade_protocol::Provision;
use saccade_support::InputError;
use tempfile::TempDir;

use super::{Board, Wires};

const POLL: Duration = Duration::from_millis(1);
/// Runs its arguments until its standard input closes, so that QEMU ends with this process however that ends.
const RUN_UNTIL_EOF: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null"#;
/// A multiplexer gives a port an input buffer, without which the emulated UART falls behind. `-echr 256` stops it
/// from taking the byte 0x01 for a command.
const MACHINE: &str = "-M netduinoplus2 -nodefaults -display none -monitor pipe:monitor -echr 256 \
    -chardev pipe,id=host,path=host,mux=on -chardev pipe,id=bus,path=bus,mux=on \
    -serial chardev:host -serial chardev:bus";

pub(crate) struct Qemu {
    process: Child,
    host: Pipes,
    bus: Pipes,
    monitor: Pipes,
    /// Its working folder, which goes when it does.
    #[cfg_attr(not(test), expect(dead_code))]
    folder: TempDir,
}

impl Qemu {
    pub(crate) fn start(emulator: &Path, image: &Path, provision: Option<&Provision>) -> Result<Self> {
        for (path, what) in [(emulator, "QEMU is not installed there"), (image, "the firmware has not been built")] {
            if !path.is_file() {
                return Err(InputError::new(path.display(), what, "run scripts/setup").into());
            }
        }
        let folder = tempfile::Builder::new().prefix("saccade-qemu-").tempdir()?;
        let [host, bus, monitor] = ["host", "bus", "monitor"].map(|name| Pipes::make(&folder.path().join(name)));
        let (host, bus, monitor) = (host?, bus?, monitor?);

        let mut command = Command::new("sh");
        command.args(["-c", RUN_UNTIL_EOF, "sh"]).arg(std::path::absolute(emulator)?).args(MACHINE.split_whitespace());
        command.arg("-kernel").arg(std::path::absolute(image)?);
        // In a group of its own, so that Ctrl-C does not take the board away while the robot is being stopped.
        command.current_dir(&folder).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
        let process = command.spawn().context("cannot start QEMU")?;

        let mut qemu = Self { process, host, bus, monitor, folder };
        let started = Instant::now();
        let answered = match provision {
            Some(provision) => saccade_link::write_provision(&mut qemu.host, provision, || started.elapsed()),
            None => saccade_link::read_provision(&mut qemu.host, || started.elapsed()).map(drop),
        };
        answered.context("the emulated board does not work; run scripts/setup to build its image again")?;
        Ok(qemu)
    }
}

impl Board for Qemu {
    fn tick(&mut self, _: Duration, wires: &mut Wires) -> Result<()> {
        ensure!(self.process.try_wait()?.is_none(), "QEMU has stopped");
        self.host.exchange(&wires.from_host, &mut wires.to_host)?;
        Ok(self.bus.exchange(&wires.from_bus, &mut wires.to_bus)?)
    }

    fn reset(&mut self, _: Duration) -> Result<()> {
        Ok(self.monitor.exchange(b"system_reset\n", &mut Vec::new())?)
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.process.wait();
    }
}

/// Not a socket, because QEMU writes single bytes and freezes once a few hundred such writes are waiting in one.
struct Pipes {
    to_qemu: File,
    from_qemu: File,
}

impl Pipes {
    fn make(stem: &Path) -> Result<Self> {
        let make = |ending: &str| {
            let path = stem.with_extension(ending);
            let open = |()| rustix::fs::open(&path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
            let pipe = rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).and_then(open);
            pipe.with_context(|| format!("cannot make the pipe {}", path.display()))
        };
        Ok(Self { to_qemu: make("in")?.into(), from_qemu: make("out")?.into() })
    }

    /// Never waits. As on a UART, what finds no room is lost.
    fn exchange(&mut self, outgoing: &[u8], incoming: &mut Vec<u8>) -> io::Result<()> {
        if !outgoing.is_empty() {
            self.write(outgoing)?;
        }
        let mut buffer = [0; 4096];
        let count = self.read(&mut buffer, Duration::ZERO)?;
        incoming.extend(&buffer[..count]);
        Ok(())
    }
}

impl Transport for Pipes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        without_waiting(self.to_qemu.write(bytes))
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        let count = without_waiting(self.from_qemu.read(buffer))?;
        if count == 0 {
            std::thread::sleep(timeout.min(POLL));
        }
        Ok(count)
    }
}

fn without_waiting(moved: io::Result<usize>) -> io::Result<usize> {
    moved.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(0) } else { Err(error) })
}
