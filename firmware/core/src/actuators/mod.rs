//! The kinds of servo, behind one trait.

mod bus;
mod bus_reply;
mod bus_servo;
mod pwm;

pub(crate) use bus::Bus;
pub(crate) use pwm::Pwm;

use crate::{Drive, Sensed};

/// All the servos of one kind. Each tick calls `sense`, runs the supervisor, and then calls `command`.
pub(crate) trait Actuators {
    /// Fills in what has been learned of its own joints since the previous call.
    fn sense(&mut self, sensed: &mut Sensed);

    /// Takes what its own joints must do.
    fn command(&mut self, drive: &Drive);
}
