//! What a robot file says of a Unitree Go2.

use serde::{Deserialize, Serialize};

use crate::validation::require;
use crate::{ControllerKind, Joint, Robot};

/// Its [`Robot::model`].
pub const GO2_MODEL: &str = "go2";
// The ranges are rounded as in the maker's model.
#[expect(clippy::approx_constant)]
const HIP: [f64; 2] = [-1.0472, 1.0472];
#[expect(clippy::approx_constant)]
const FRONT_THIGH: [f64; 2] = [-1.5708, 3.4907];
#[expect(clippy::approx_constant)]
const REAR_THIGH: [f64; 2] = [-0.5236, 4.5379];
const CALF: [f64; 2] = [-2.7227, -0.83776];
/// Its joints in the order of its motors, with their ranges.
pub const GO2_JOINTS: [(&str, [f64; 2]); 12] = [
    ("FR_hip_joint", HIP),
    ("FR_thigh_joint", FRONT_THIGH),
    ("FR_calf_joint", CALF),
    ("FL_hip_joint", HIP),
    ("FL_thigh_joint", FRONT_THIGH),
    ("FL_calf_joint", CALF),
    ("RR_hip_joint", HIP),
    ("RR_thigh_joint", REAR_THIGH),
    ("RR_calf_joint", CALF),
    ("RL_hip_joint", HIP),
    ("RL_thigh_joint", REAR_THIGH),
    ("RL_calf_joint", CALF),
];
/// Published ranges are rounded to this.
const ROUNDING: f64 = 1e-3;
/// The ports of a higher domain do not fit 16 bits.
const MAX_DOMAIN: u16 = 232;

/// When a legged robot is damped, and what its motors are held to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Safety {
    /// From upright, in radians.
    pub max_tilt: f64,
    /// Of any motor, in degrees Celsius.
    pub max_temperature: f64,
    /// In percent.
    pub min_battery: f64,
    /// Whether Unitree's remote must be on.
    pub remote: bool,
    /// How long it may be silent, in seconds.
    pub remote_timeout: f64,
    /// In N·m/rad.
    pub max_stiffness: f64,
    /// In N·m·s/rad.
    pub max_damping: f64,
    /// As a fraction of each motor's maximum.
    pub max_torque: f64,
}

impl Default for Safety {
    fn default() -> Self {
        Self {
            max_tilt: 1.0,
            max_temperature: 75.0,
            min_battery: 10.0,
            remote: true,
            remote_timeout: 0.08,
            max_stiffness: 80.0,
            max_damping: 5.0,
            max_torque: 1.0,
        }
    }
}

impl Robot {
    /// A Go2 with no interface, cameras or bodies.
    pub fn go2() -> Self {
        let joints = GO2_JOINTS.map(|(name, range)| Joint::new(name, range, 30.0, 2000.0));
        let mut robot = Self::new(GO2_MODEL, "", joints.into());
        (robot.link.controller, robot.safety) = (ControllerKind::Unitree, Some(Safety::default()));
        robot
    }

    /// Whether it stands and walks.
    pub fn has_legs(&self) -> bool {
        self.link.controller == ControllerKind::Unitree
    }

    pub(super) fn check_go2(&self) -> Result<(), String> {
        if !self.has_legs() {
            let is_serial = self.safety.is_none() && self.link.interface.is_none();
            require!(is_serial, "`safety` and `link.interface` need link.controller = \"unitree\"");
            return Ok(());
        }
        require!(self.model == GO2_MODEL, "of Unitree's robots only model = \"{GO2_MODEL}\" can be driven");
        require!(self.servos.is_empty() && self.link.port.is_empty(), "a Go2 has no `servos` and no `link.port`");
        require!(self.link.domain <= MAX_DOMAIN, "link.domain must be at most {MAX_DOMAIN}");
        let names = GO2_JOINTS.map(|(name, _)| name);
        let is_in_order = self.joints.iter().map(|joint| &joint.name).eq(names);
        require!(is_in_order, "a Go2's joints go in the order of its motors: {}", names.join(", "));
        for (Joint { range: [low, high], .. }, (name, [least, most])) in self.joints.iter().zip(GO2_JOINTS) {
            let is_within = least - ROUNDING <= *low && *high <= most + ROUNDING;
            require!(is_within, "the range of `{name}` goes beyond a Go2's, which is [{least}, {most}]");
        }
        let safety = self.safety.unwrap_or_default();
        for (key, value, least, most) in [
            ("max_tilt", safety.max_tilt, 0.1, 1.6),
            ("max_temperature", safety.max_temperature, 30.0, 100.0),
            ("min_battery", safety.min_battery, 0.0, 100.0),
            ("remote_timeout", safety.remote_timeout, 0.02, 3.0),
            ("max_stiffness", safety.max_stiffness, 1.0, 100.0),
            ("max_damping", safety.max_damping, 0.1, 8.0),
            ("max_torque", safety.max_torque, 0.1, 1.0),
        ] {
            require!(
                (least..=most).contains(&value),
                "safety.{key} is {value}, and must be between {least} and {most}"
            );
        }
        Ok(())
    }
}
