//! The built programs, used as a person would use them.
//!
//! The twin runs in real time, so these tests take turns. They wait for outcomes, and assert nothing about speed.

mod algorithms;
mod bad_input;
mod calibrating;
mod cameras;
mod checking;
#[cfg(feature = "mpi")]
mod clusters;
mod experiments;
mod faults;
mod harness;
mod help;
mod keeping;
mod odd_names;
mod own_tasks;
mod provisioning;
mod real_time;
mod setting_up;
mod sharing;
mod training;
mod trials;
mod tuning;
mod watching;
mod wrapping;
