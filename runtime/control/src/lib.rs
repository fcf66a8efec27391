//! The control loop: camera to policy to setpoint.
//!
//! [`run`] does everything on the thread that calls it, which should do nothing else. It has no queue: each step
//! takes the newest frame and the newest telemetry. Whatever ends a run, it asks the controller to hold, and it never
//! arms a second time.

mod approach;
mod controller;
mod controls;
mod devices;
mod guard;
mod job;
mod losses;
mod observer;
mod preflight;
mod report;
mod runner;
mod schedule;
mod stop;
mod thinker;
mod vision;

pub use controls::Controls;
pub use devices::{Actor, Clock, Devices, FrameSource, SystemClock};
pub use guard::{Blank, Freshness};
pub use job::{Job, Plan};
pub use losses::Losses;
pub use observer::{Decision, Event, Observer, Step};
pub use preflight::{Finding, Level, check};
pub use report::{Parting, Report, Spread};
pub use runner::run;
pub use runner::tour::{Guide, Leg, News, tour};
pub use stop::{Stop, StopReason};
