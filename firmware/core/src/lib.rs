//! The robot's firmware, but for its I/O: the safety supervisor, the limiter, the servo drivers and provisioning.
//!
//! Nothing here allocates, does I/O or reads a clock, so a board, a simulated robot, a host that drives a bare servo
//! bus and a test all run the same [`Controller`]. `docs/safety.md` describes the behaviour. The caller's loop, about
//! once a millisecond:
//!
//! ```
//! use saccade_firmware::feetech::MAX_PACKET_BYTES;
//! use saccade_firmware::{Board, Boot, Controller, RamStorage};
//! use saccade_protocol::*;
//!
//! let motion = JointLimits { min: -1_500_000, max: 1_500_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
//! let elbow = JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(3, 2048)), SafetyLimits::new(motion));
//! let provision = Provision::new(&[elbow])?;
//! // A board passes its flash instead, which the host provisions over the link.
//! let storage = RamStorage::holding(&provision);
//! let mut controller = Controller::new(Board::new(Boot::new(0x5eed, ResetCause::PowerOn)), storage);
//!
//! # let (now, bytes_from_host, bytes_from_bus, stop_button) = (McuTime(5_000), [], [], false);
//! # let (mut host, mut bus, feed_watchdog) = (Vec::<u8>::new(), Vec::<u8>::new(), drop);
//! controller.receive_from_host(now, &bytes_from_host);
//! controller.receive_from_bus(now, &bytes_from_bus);
//! feed_watchdog(controller.tick(now, stop_button));
//! while let Some(packet) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
//!     bus.extend(packet);
//! }
//! while let Some(frame) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
//!     host.extend(frame);
//! }
//!
//! // It starts by asking servo 3 whether its torque is on, and where it is.
//! assert_eq!(bus, [0xff, 0xff, 0xfe, 0x05, 0x82, 40, 25, 3, 0x36]);
//! # Ok::<(), ProvisionError>(())
//! ```

#![no_std]
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod actuators;
mod checks;
mod config;
mod controller;
mod events;
pub mod feetech;
mod hardware;
mod joint;
mod limiter;
mod link;
mod load;
mod machine;
mod outbox;
mod servo;
mod storage;
mod store;
mod stream;
mod supervisor;
mod timer;

pub use config::{Boot, Config, ConfigError, JointConfig};
pub use controller::{Board, Controller, TickCompleted};
pub use hardware::{Drive, JointDrive, Poll, Reading, Sensed};
pub use limiter::{JointLimiter, LIMITER_STEP_US};
pub use storage::{RamStorage, SLOT_BYTES, Slot, Storage};
pub use supervisor::Supervisor;
pub use timer::WrappingTimer;
