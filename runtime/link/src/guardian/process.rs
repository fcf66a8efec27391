//! What the guardian process does.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use saccade_firmware::feetech::MAX_PACKET_BYTES;
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_protocol::{MAX_BLOCK_BYTES, MAX_FRAME_BYTES, McuTime, Provision, ResetCause};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::serial::read_within;
use crate::{SerialPort, Transport};

const TICK: Duration = Duration::from_millis(1);
/// Time to find servos that are powered, and after the ramp to send, read back and repeat the torque-off.
const LINGER: Duration = Duration::from_millis(200);

/// Supervises the servo bus on standard input, for the host on standard output, as a [`Guardian`](super::Guardian)
/// sets them up. It returns once the host has gone and the robot is not powered.
pub fn guard() -> io::Result<()> {
    // A service manager signals every process at once. This one ends by itself.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let mut host = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut block = [0; MAX_BLOCK_BYTES];
    host.set_nonblocking(true).and_then(|()| host.read_exact(&mut block)).map_err(|_| {
        io::Error::other("the guardian is started by the commands that need it, and is of no use by itself")
    })?;
    let (provision, _) = Provision::from_block(&block).map_err(io::Error::other)?;
    let mut bus = SerialPort::shared(File::from(io::stdin().as_fd().try_clone_to_owned()?))?;

    let boot_id = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u32);
    let board = Board::new(Boot::new(boot_id, ResetCause::Software));
    serve(&mut Controller::new(board, RamStorage::holding(&provision)), &mut bus, &host)
}

fn serve(controller: &mut Controller<RamStorage>, bus: &mut SerialPort, mut host: &UnixStream) -> io::Result<()> {
    let (origin, mut received) = (Instant::now(), [0; 4096]);
    let (mut due, mut powered_at) = (origin, origin);
    loop {
        let count = bus.read(&mut received, due.saturating_duration_since(Instant::now()))?;
        let woke = Instant::now();
        let now = McuTime((woke - origin).as_micros() as u64);
        controller.receive_from_bus(now, &received[..count]);
        if woke < due {
            continue;
        }
        due = woke + TICK;
        if controller.status().powered {
            powered_at = woke;
        }
        match read_within(host, &mut received, Duration::ZERO) {
            Ok(count) => controller.receive_from_host(now, &received[..count]),
            Err(_) if woke - powered_at > LINGER => return Ok(()),
            Err(_) => {}
        }
        controller.tick(now, false);
        // As on a noisy line, what the adapter or the host has no room for is lost.
        while let Some(packet) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
            bus.write(packet)?;
        }
        while let Some(frame) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
            let _ = host.write(frame);
        }
    }
}
