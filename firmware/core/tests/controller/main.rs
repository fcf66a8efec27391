//! The whole controller, between a scripted host and servos that speak real bytes, on a hand-driven clock.

mod arming;
mod bench;
mod bus;
mod line;
mod provisioning;
mod pwm;
mod servos;
