use std::path::PathBuf;
use std::time::Duration;

use saccade_contract::Robot;

use crate::{Fault, Preset, Room};

/// What stands between the twin's serial port and its servo bus.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Firmware {
    /// The firmware's logic, compiled for this machine.
    #[default]
    Native,
    /// The STM32F405 image, under emulation.
    Qemu {
        /// `qemu-system-arm`.
        emulator: PathBuf,
        /// The image, as an ELF file.
        image: PathBuf,
    },
    /// Nothing: the port is the bus, as with a USB bus adapter.
    None,
}

/// How the twin differs from the robot that training assumes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Chooses where the loose objects start, how the room looks, and which packets a lossy line damages.
    pub seed: u64,
    /// What the cameras see.
    pub room: Room,
    /// What runs the servo bus.
    pub firmware: Firmware,
    /// What the servos hold in their EEPROM.
    pub preset: Preset,
    /// What goes wrong, and when.
    pub faults: Vec<Fault>,
    /// Whether whoever sends on the servo bus hears its own bytes, as on a plain half-duplex line.
    pub bus_echo: bool,
    /// Each camera's pixels across and down.
    pub(crate) frame_size: [u16; 2],
    /// From a frame's exposure to its being sent.
    pub(crate) camera_delay: Duration,
    /// From the firmware's output to the servos.
    pub(crate) command_delay: Duration,
    /// The gears' total backlash, in radians.
    pub(crate) backlash: f64,
    /// A seed for large, hidden errors in the cameras, the zeros, the gain and the delays.
    pub miscalibration: Option<u64>,
    /// A robot file to provision the board from and to hand out, in place of the twin's own.
    pub robot: Option<Robot>,
    /// Of the stairs that a Go2 meets if its task has a course, in metres.
    pub step_height: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            room: Room::default(),
            firmware: Firmware::Native,
            preset: Preset::Stock,
            faults: Vec::new(),
            bus_echo: false,
            frame_size: [640, 480],
            camera_delay: Duration::from_millis(40),
            command_delay: Duration::from_millis(10),
            backlash: 0.5_f64.to_radians(),
            miscalibration: None,
            robot: None,
            step_height: 0.1,
        }
    }
}
