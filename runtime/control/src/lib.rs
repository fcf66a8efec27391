//! The control loop: camera to policy to setpoint.
//!
//! [`run`] does everything on the thread that calls it, which should do nothing else. It has no queue: each step
//! takes the newest frame and the newest telemetry. Whatever ends a run, it asks the controller to hold, and it never
//! arms a second time.

mod approach;
mod callback;
mod controller;
mod controls;
mod devices;
mod guard;
mod job;
mod losses;
mod preflight;
mod report;
mod runner;
mod schedule;
mod stop;
mod thinker;
mod vision;

pub use callback::{Callback, Decision, Event, Step};
pub use controls::Controls;
pub use devices::{Actor, Clock, Devices, FrameSource, SystemClock};
pub use guard::{BlankFrame, FreezeDetector};
pub use job::{Job, RunOptions};
pub use losses::PacketLoss;
pub use preflight::{Finding, Level, check};
pub use report::{Percentiles, Report, StopOutcome};
pub use runner::run;
pub use runner::tour::{TrajectoryDevices, TrajectoryEvent, Waypoint, run_trajectory};
pub use stop::{Stop, StopReason};
