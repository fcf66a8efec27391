//! End-to-end tests through the built programs.

mod algorithms;
mod backups;
mod bad_input;
mod calibration_files;
#[cfg(feature = "mpi")]
mod distributed;
mod escaping;
mod experiments;
mod harness;
mod help;
mod hub;
mod manual;
mod own_robots;
mod own_tasks;
mod real_time;
mod schedule;
mod training;
mod tuning;
mod viewer;
mod wrapping;
