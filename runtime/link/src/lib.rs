//! The host's end of the serial link to the robot's controller.
//!
//! A [`Session`] does no I/O and reads no clock. Host times are [`Duration`](std::time::Duration)s since any monotonic
//! origin that the caller chooses. [`Session::exchange`] moves bytes over a [`Transport`]; call it whenever the control
//! loop waits, because arrival times feed the clock estimate.
//!
//! ```no_run
//! use std::time::{Duration, Instant};
//!
//! use saccade_link::{Command, Config, Connection, SerialPort, Session};
//! use saccade_protocol::{JointLimits, State};
//!
//! # let limits = JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
//! # let (calibration_hash, policy) = (0, |_: &saccade_protocol::Telemetry| [0]);
//! let origin = Instant::now();
//! let now = || origin.elapsed();
//! let period = Duration::from_millis(50);
//! let mut port = SerialPort::open("/dev/ttyACM0", 1_000_000)?;
//! let mut session = Session::new(Config::new([("elbow", limits)], calibration_hash, period)?, now());
//! while session.check(now())? == Connection::Connecting {
//!     session.exchange(&mut port, Duration::from_millis(5), now)?;
//! }
//!
//! // Arming needs half a second of setpoints at the present pose. The command waits for that.
//! let holding = session.status().is_some_and(|status| status.state == State::Hold);
//! session.command(now(), if holding { Command::Resume } else { Command::Arm })?;
//! while session.outcome(now()).transpose()?.is_none() {
//!     session.send_present_pose()?;
//!     session.exchange(&mut port, period, now)?;
//! }
//!
//! while let Some(sample) = session.telemetry().filter(|sample| sample.value.status.state == State::Active) {
//!     let next_step = now() + period;
//!     let (basis, targets) = (sample.value.time, policy(sample.value));
//!     session.send_setpoint(basis, &targets)?;
//!     while now() < next_step {
//!         session.exchange(&mut port, next_step.saturating_sub(now()), now)?;
//!     }
//!     session.check(now())?;
//! }
//! eprintln!("{}", session.explain_status());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bus;
mod clock;
mod command;
mod commander;
mod config;
mod error;
mod events;
mod guardian;
mod limits;
mod peer;
mod provisioning;
mod refusal;
mod retry;
mod serial;
mod servos;
mod session;
mod transport;

pub use bus::{BusError, Homing, ServoBus};
pub use command::Command;
pub use config::{Config, setpoint_expiry};
pub use error::{CommandError, ConfigError, LinkError, Mismatch};
pub use guardian::{Guardian, guard};
pub use provisioning::{ProvisioningError, read_provision, write_provision};
pub use refusal::Refused;
pub use serial::{OpenError, OpenFailure, SerialPort};
pub use session::{Connection, Counters, Session, Stamped};
pub use transport::Transport;
