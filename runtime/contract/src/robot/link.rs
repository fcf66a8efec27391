//! How the host reaches a robot, and what it can sense and command that way.

use serde::{Deserialize, Serialize};

use crate::validation::is_default;
use crate::{ObservationTerm, Quantity};

/// A serial port, or a network interface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// A serial device's path.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub port: String,
    /// The network interface that a Go2 is on. There is no default, as the wrong one could reach another robot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// Its DDS domain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domain: u16,
    /// Bits per second.
    #[serde(default = "default_baud", skip_serializing_if = "is_default_baud")]
    pub baud: u32,
    /// What is at the other end.
    #[serde(default)]
    pub controller: ControllerKind,
    /// Bits per second from a board to its servos. With no board, `baud` is the bus's rate.
    #[serde(default = "default_baud", skip_serializing_if = "is_default_baud")]
    pub bus_baud: u32,
    /// Seconds from the controller's applying a target to a servo's acting on it, if that has been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_delay: Option<f64>,
}

/// What stands between the computer and the servos.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ControllerKind {
    /// A microcontroller with saccade's firmware.
    #[default]
    Board,
    /// Nothing but a bus adapter, so the supervisor runs on the computer.
    None,
    /// A Unitree Go2's own controller, over DDS. The supervisor runs on the computer.
    Unitree,
}

fn default_baud() -> u32 {
    1_000_000
}

fn is_default_baud(baud: &u32) -> bool {
    *baud == default_baud()
}

/// What a link offers besides joint readings and position control.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Its readings include an [`crate::Imu`].
    pub imu: bool,
    /// Its setpoints may include PD gains, a velocity and a feed-forward torque.
    pub pd_control: bool,
}

impl Capabilities {
    /// Those of the most capable link that there is.
    pub const ALL: Self = Self { imu: true, pd_control: true };

    /// Whether a policy can observe `term` over such a link.
    pub fn supplies(self, term: &ObservationTerm) -> bool {
        term.is_measured() || self.imu && matches!(term.term, Quantity::AngularVelocity | Quantity::Gravity)
    }
}

impl Link {
    /// To a board, at the default baud rates.
    pub(super) fn new(port: String) -> Self {
        let baud = default_baud();
        Self {
            port,
            interface: None,
            domain: 0,
            baud,
            controller: ControllerKind::Board,
            bus_baud: baud,
            command_delay: None,
        }
    }

    /// Known without opening the link, so that training can refuse a policy that the robot could not run.
    pub fn capabilities(&self) -> Capabilities {
        match self.controller {
            ControllerKind::Board | ControllerKind::None => Capabilities { imu: false, pd_control: false },
            ControllerKind::Unitree => Capabilities { imu: true, pd_control: true },
        }
    }
}
