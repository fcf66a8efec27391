//! The Unitree Go2: its messages, and the supervisor that stands between a policy and its motors.
//!
//! The robot's firmware enforces nothing that saccade can rely on, so a [`Supervisor`] does, in a guardian process that
//! outlives the control loop. It owns neither a socket nor a clock. Only the `dds` feature opens the network.

#[cfg(feature = "dds")]
mod dds;
#[cfg(feature = "dds")]
mod guard;
mod guardian;
mod handover;
mod host;
mod messages;
mod remote;
#[cfg(feature = "dds")]
mod sockets;
mod supervisor;

#[cfg(feature = "dds")]
pub use dds::{Network, NetworkError, Reader, Writer, interface_address};
#[cfg(feature = "dds")]
pub use guard::guard;
pub use guardian::{Channel, Config, Guardian};
pub use handover::{Service, SportMode};
pub use host::{Command, Fault, Limits, Mode, Motor, MotorTarget, Telemetry, Wish};
pub use messages::{
    BmsCmd, BmsState, ImuState, LowCmd, LowState, MOTORS, Message, MotorCmd, MotorState, Request, Response,
};
pub use remote::Remote;
pub use supervisor::{MAX_TORQUE, Output, PERIOD, Supervisor, TIMEOUT};
