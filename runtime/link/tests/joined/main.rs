//! The real session against the real supervisor, over a line that the tests damage, on a hand-driven clock.

mod commands;
mod handshake;
mod line_faults;
mod provisioning;
mod rig;
