//! The supervisor against a scripted host, which can send what a real session never would.

mod arming;
mod bench;
mod faults;
mod load;
mod properties;
mod reports;
mod setpoints;
