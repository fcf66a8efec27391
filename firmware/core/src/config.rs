//! What a supervisor is built from.

use core::fmt;

use saccade_protocol::{PerJoint, ProvisionError, ResetCause, SafetyLimits};

/// The robot that a supervisor protects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub(crate) joints: PerJoint<JointConfig>,
    pub(crate) calibration_hash: u32,
}

impl Config {
    /// Checks the joints. A host must name the same `calibration_hash` to arm.
    pub fn new(joints: &[JointConfig], calibration_hash: u32) -> Result<Self, ConfigError> {
        if let Some(joint) = joints.iter().position(|joint| !joint.limits.is_usable()) {
            return Err(ConfigError::UnusableLimits(joint));
        }
        match PerJoint::from_slice(joints) {
            Ok(joints) if !joints.is_empty() => Ok(Self { joints, calibration_hash }),
            _ => Err(ConfigError::JointCount(joints.len())),
        }
    }
}

/// One joint of a [`Config`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JointConfig {
    /// The hard limits, which a host can tighten but not widen.
    pub limits: SafetyLimits,
    /// Keeps its torque until the other joints have nearly lost theirs, so that a gripper lets go near the table.
    /// Such a joint also eases off when it stalls, where another faults.
    pub relax_last: bool,
}

impl JointConfig {
    /// A joint that relaxes with the rest.
    pub const fn new(limits: SafetyLimits) -> Self {
        Self { limits, relax_last: false }
    }
}

/// Why a [`Config`] could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// This many joints is none, or too many.
    JointCount(usize),
    /// The joint with this index could not work under its limits.
    UnusableLimits(usize),
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JointCount(count) => ProvisionError::JointCount(*count).fmt(f),
            Self::UnusableLimits(joint) => write!(f, "joint {joint}: {}", ProvisionError::UnusableLimits(*joint)),
        }
    }
}

impl core::error::Error for ConfigError {}

/// What is known of this start of the controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Boot {
    /// Must differ from the previous start's: take it from a random source or a stored counter.
    pub id: u32,
    /// Why the controller started.
    pub reset_cause: ResetCause,
    /// Identifies the firmware build to the host. Zero unless set.
    pub build_id: u32,
}

impl Boot {
    /// A start of an unidentified build.
    pub const fn new(id: u32, reset_cause: ResetCause) -> Self {
        Self { id, reset_cause, build_id: 0 }
    }
}
