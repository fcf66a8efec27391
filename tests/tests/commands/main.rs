//! The built programs, used as a person would use them.
//!
//! The twin runs in real time, so these tests take turns. They wait for outcomes, and assert nothing about speed.

mod algorithms;
mod bad_input;
mod calibrating;
mod checking;
mod faults;
mod harness;
mod own_tasks;
mod provisioning;
mod real_time;
mod training;
mod trials;
mod watching;
mod wrapping;
