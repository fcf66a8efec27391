//! What stands between the serial port and the servo bus.

mod qemu;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use saccade_firmware::feetech::MAX_PACKET_BYTES;
use saccade_firmware::{Boot, Controller, RamStorage, SLOT_BYTES, Slot, Storage};
use saccade_protocol::{ControllerMessage, Decoder, Frame, MAX_FRAME_BYTES, McuTime, Provision, ResetCause};

use self::qemu::Qemu;
use crate::Firmware;

/// A board's connections for one tick. It takes what is `from`, and appends to what is `to`.
#[derive(Default)]
pub(crate) struct Wires {
    pub(crate) from_host: Vec<u8>,
    pub(crate) to_host: Vec<u8>,
    pub(crate) from_bus: Vec<u8>,
    pub(crate) to_bus: Vec<u8>,
    pub(crate) stop_button: bool,
}

pub(crate) trait Board: Send {
    fn tick(&mut self, now: Duration, wires: &mut Wires) -> Result<()>;

    /// Starts again, as after a brownout.
    fn reset(&mut self, now: Duration) -> Result<()>;
}

/// None if there is to be no board.
pub(crate) fn start(firmware: &Firmware, provision: Option<&Provision>) -> Result<Option<Box<dyn Board>>> {
    Ok(match firmware {
        Firmware::Native => Some(Box::new(Native::new(provision))),
        Firmware::Qemu { emulator, image } => Some(Box::new(Qemu::start(emulator, image, provision)?)),
        Firmware::None => None,
    })
}

/// Rewrites a board's frames to claim the protocol version after ours.
pub(crate) fn claim_next_version(decoder: &mut Decoder, to_host: &mut Vec<u8>) {
    for byte in std::mem::take(to_host) {
        if let Some(Ok(frame)) = decoder.push::<ControllerMessage>(byte) {
            to_host.extend(Frame { version: frame.version + 1, ..frame }.encode(&mut [0; MAX_FRAME_BYTES]));
        }
    }
}

struct Native {
    controller: Controller<Flash>,
    flash: Flash,
    boot_id: u32,
    started: Duration,
}

/// Storage that outlives a controller, as flash outlives a reset.
#[derive(Clone)]
struct Flash(Arc<Mutex<RamStorage>>);

impl Storage for Flash {
    fn read(&mut self, slot: Slot, offset: usize, bytes: &mut [u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).read(slot, offset, bytes);
    }

    fn write(&mut self, slot: Slot, bytes: &[u8; SLOT_BYTES]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(slot, bytes);
    }
}

impl Native {
    fn new(provision: Option<&Provision>) -> Self {
        let flash = Flash(Arc::new(provision.map_or(RamStorage::empty(), RamStorage::holding).into()));
        // A host tells one start of the firmware from the next by this.
        let boot_id = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u32);
        Self { controller: boot(boot_id, ResetCause::PowerOn, &flash), flash, boot_id, started: Duration::ZERO }
    }
}

fn boot(id: u32, cause: ResetCause, flash: &Flash) -> Controller<Flash> {
    Controller::new(saccade_firmware::Board::new(Boot::new(id, cause)), flash.clone())
}

impl Board for Native {
    fn tick(&mut self, now: Duration, wires: &mut Wires) -> Result<()> {
        let (controller, now) = (&mut self.controller, McuTime((now - self.started).as_micros() as u64));
        controller.receive_from_host(now, &wires.from_host);
        controller.receive_from_bus(now, &wires.from_bus);
        controller.tick(now, wires.stop_button);
        while let Some(packet) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
            wires.to_bus.extend(packet);
        }
        while let Some(frame) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
            wires.to_host.extend(frame);
        }
        Ok(())
    }

    fn reset(&mut self, now: Duration) -> Result<()> {
        self.boot_id = self.boot_id.wrapping_add(1);
        (self.controller, self.started) = (boot(self.boot_id, ResetCause::Brownout, &self.flash), now);
        Ok(())
    }
}
