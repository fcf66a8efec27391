//! The control loop: camera to policy to setpoint.
//!
//! [`run`] does everything on the thread that calls it, which should do nothing else. It has no queue: each step
//! takes the newest frame and the newest reading. Whatever ends a run, it stops the robot through its [`RobotLink`],
//! and it never arms a second time.

mod callback;
mod cameras;
mod clock;
mod controls;
mod finding;
mod image_checks;
mod interpolation;
mod job;
mod link;
mod outcome;
mod policy_runner;
mod preflight;
mod report;
mod runner;
mod stop;

pub use callback::{Callback, Decision, Event, Judge, Step};
pub use cameras::FrameSource;
pub use clock::{Clock, SystemClock};
pub use controls::{Controls, Sticks};
pub use finding::{Finding, Level};
pub use image_checks::{BlankFrame, FreezeDetector};
pub use job::{Job, RunOptions};
pub use link::{
    Go2Link, Legs, PacketLoss, PdCommand, Posture, RobotLink, RobotState, SerialLink, StopOutcome, StopReport,
};
pub use policy_runner::Actor;
pub use preflight::check;
pub use report::{Percentiles, Report};
pub use runner::{Devices, TrajectoryEvent, Waypoint, run, run_trajectory};
pub use stop::{Stop, StopReason};
