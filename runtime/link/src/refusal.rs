//! Puts a controller's refusal into words, with units.

use std::fmt;

use saccade_protocol::{Reason, Refusal, ServoFaults, State};

use crate::Command;

const FAULT_NAMES: [(ServoFaults, &str); 8] = [
    (ServoFaults::VOLTAGE, "supply voltage"),
    (ServoFaults::ENCODER, "position sensor"),
    (ServoFaults::OVERHEAT, "overheating"),
    (ServoFaults::OVERCURRENT, "overcurrent"),
    (ServoFaults::OVERLOAD, "overload"),
    (
        ServoFaults::MODE,
        "operating mode: a Feetech servo needs 0 in register 33 and bit 3 set in register 18, and must keep its torque settings",
    ),
    (ServoFaults::MODEL, "another model than was provisioned: check the servo's id"),
    (ServoFaults::MULTI_TURN, "multi-turn feedback: clear bit 4 of register 18 and calibrate again"),
];

pub(crate) fn fault_names(bits: i64) -> String {
    let set = FAULT_NAMES.iter().filter(|(fault, _)| bits & i64::from(fault.bits()) != 0);
    set.fold(format!("bits {bits:#04x}"), |text, (_, name)| format!("{text}, {name}"))
}

/// A command that the controller turned down.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refused {
    /// What was asked.
    pub command: Command,
    /// The controller's answer.
    pub refusal: Refusal,
    /// The name of the joint at fault, if one is.
    pub joint: Option<String>,
}

impl std::error::Error for Refused {}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Refusal { reason, found, allowed, .. } = self.refusal;
        write!(f, "the controller refused to {}: ", self.command)?;
        if let Some(joint) = &self.joint {
            write!(f, "joint `{joint}`: ")?;
        }
        write!(f, "{reason}")?;
        let in_units = |f: &mut fmt::Formatter<'_>, scale: f64, unit: &str| {
            write!(f, " ({} {unit}, and the limit is {} {unit})", found as f64 / scale, allowed as f64 / scale)
        };
        match reason {
            Reason::WrongState => write!(f, " (the robot is {})", State::from(found as u8)),
            Reason::Schema | Reason::Limits | Reason::Calibration => {
                write!(f, " ({found:08x} here and {allowed:08x} on the controller)")
            }
            Reason::JointCount => write!(f, " ({found} here and {allowed} on the controller)"),
            Reason::Expiry => in_units(f, 1.0, "ms"),
            Reason::Overheated => in_units(f, 1.0, "°C"),
            Reason::Undervoltage | Reason::Overvoltage => in_units(f, 1e3, "V"),
            Reason::TooFewSetpoints => in_units(f, 1e6, "s"),
            Reason::SetpointTooFar => in_units(f, 1e6, "rad"),
            Reason::ServoSilent => write!(f, " (check its cable and the motor supply)"),
            Reason::ServoFault => write!(f, " ({})", fault_names(found)),
            _ => Ok(()),
        }
    }
}
