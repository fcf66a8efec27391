//! The firmware's logic on a thread of this program, for a robot that has a bus adapter and no microcontroller.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use saccade_firmware::feetech::MAX_PACKET_BYTES;
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_protocol::{MAX_FRAME_BYTES, McuTime, Provision, ResetCause};

use crate::Transport;

const TICK: Duration = Duration::from_millis(1);
/// Like a UART's, the buffer towards the host is bounded: frames that find it full are lost.
const MAX_UNREAD_BYTES: usize = 16 << 10;
/// Longer than the supervisor's hold and torque ramp together.
const RELAX_TIMEOUT: Duration = Duration::from_secs(12);
/// After the ramp, the write that switches the torque off gets this long to be sent, read back and repeated.
const SWITCH_OFF_TIME: Duration = Duration::from_millis(200);

/// A [`Transport`] to a controller that runs here and drives a servo bus.
///
/// Its thread is its own, so it still stops the robot when the control loop hangs. It cannot outlive the process,
/// and it has no watchdog or stop button. Dropping it waits for the robot to relax, as [`Self::finish`] does.
#[derive(Debug)]
pub struct HostedController {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Shared {
    core: Mutex<Core>,
    news: Condvar,
    origin: Instant,
}

#[derive(Debug)]
struct Core {
    controller: Controller<RamStorage>,
    to_host: VecDeque<u8>,
    /// Why the bus can no longer be used.
    failure: Option<String>,
    closed: bool,
    /// The last tick at which a servo was given torque.
    powered_at: Option<Instant>,
}

impl Shared {
    fn core(&self) -> MutexGuard<'_, Core> {
        self.core.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Read with the lock held, so that the controller never sees time go back.
    fn now(&self) -> McuTime {
        McuTime(self.origin.elapsed().as_micros() as u64)
    }
}

impl HostedController {
    /// Starts polling the servos on `bus`, disarmed.
    pub fn start(mut bus: impl Transport + Send + 'static, provision: &Provision) -> io::Result<Self> {
        let boot_id = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u32);
        let board = Board::new(Boot::new(boot_id, ResetCause::Software));
        let controller = Controller::new(board, RamStorage::holding(provision));
        let core =
            Mutex::new(Core { controller, to_host: VecDeque::new(), failure: None, closed: false, powered_at: None });
        let shared = Arc::new(Shared { core, news: Condvar::new(), origin: Instant::now() });
        let served = shared.clone();
        let thread = thread::Builder::new().name("supervisor".to_owned()).spawn(move || {
            let failure = serve(&served, &mut bus).err();
            served.core().failure = failure.map(|error| error.to_string());
            served.news.notify_all();
        })?;
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Whether any servo is being given torque.
    pub fn is_powered(&self) -> bool {
        self.shared.core().controller.status().powered
    }

    /// Waits while the supervisor holds and then relaxes a powered robot, which takes about 8 s, and then stops it.
    ///
    /// An error means that the servos may have been left powered.
    pub fn finish(mut self) -> io::Result<()> {
        self.wind_down()
    }

    fn wind_down(&mut self) -> io::Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        let powered = |core: &mut Core| core.controller.status().powered;
        let relaxing = |core: &mut Core| powered(core) && core.failure.is_none();
        drop(self.shared.news.wait_timeout_while(self.shared.core(), RELAX_TIMEOUT, relaxing));
        // The ramp may have ended just before this call.
        let powered_at = self.shared.core().powered_at;
        thread::sleep(powered_at.map_or(Duration::ZERO, |at| SWITCH_OFF_TIME.saturating_sub(at.elapsed())));
        self.shared.core().closed = true;
        let crashed = thread.join().is_err();
        let mut core = self.shared.core();
        match core.failure.take() {
            _ if !powered(&mut core) && !crashed => Ok(()),
            Some(failure) => Err(io::Error::other(failure)),
            None => Err(io::Error::other("the supervisor did not finish relaxing the robot")),
        }
    }
}

impl Drop for HostedController {
    fn drop(&mut self) {
        let _ = self.wind_down();
    }
}

impl Transport for HostedController {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut core = self.shared.core();
        core.controller.receive_from_host(self.shared.now(), bytes);
        Ok(bytes.len())
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        let idle = |core: &mut Core| core.to_host.is_empty() && core.failure.is_none();
        let waited = self.shared.news.wait_timeout_while(self.shared.core(), timeout, idle);
        let (mut core, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match &core.failure {
            Some(failure) => Err(io::Error::other(failure.clone())),
            None => core.to_host.read(buffer),
        }
    }
}

fn serve(shared: &Shared, bus: &mut impl Transport) -> io::Result<()> {
    let mut received = [0; 4096];
    let mut due = Instant::now();
    loop {
        let count = bus.read(&mut received, due.saturating_duration_since(Instant::now()))?;
        let mut core = shared.core();
        let Core { controller, to_host, powered_at, closed: false, .. } = &mut *core else { return Ok(()) };
        let now = shared.now();
        controller.receive_from_bus(now, &received[..count]);
        if Instant::now() < due {
            continue;
        }
        due = Instant::now() + TICK;
        if controller.status().powered {
            *powered_at = Some(Instant::now());
        }
        controller.tick(now, false);
        while let Some(packet) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
            // What the adapter has no room for is lost, like any packet on a noisy line.
            bus.write(packet)?;
        }
        let mut has_news = !controller.status().powered;
        while let Some(frame) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
            if to_host.len() < MAX_UNREAD_BYTES {
                to_host.extend(frame);
                has_news = true;
            }
        }
        if has_news {
            shared.news.notify_all();
        }
    }
}
