//! The robot that the host expects to find.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use saccade_protocol::{Activation, EXPIRY_MS, JointLimits, MAX_JOINTS, SCHEMA_HASH, limits_hash};

use crate::ConfigError;

/// A setpoint outlives this many control periods, so that two in a row can be lost.
const PERIODS_TO_EXPIRY: u32 = 4;

/// What a [`Session`](crate::Session) holds the controller to.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) names: Vec<String>,
    pub(crate) limits: Vec<JointLimits>,
    pub(crate) calibration_hash: u32,
    nonce: Option<u64>,
    expiry_ms: u16,
}

impl Config {
    /// `joints` are names and hard limits, in the controller's order. `control_period` is the time between setpoints.
    pub fn new<Name: Into<String>>(
        joints: impl IntoIterator<Item = (Name, JointLimits)>,
        calibration_hash: u32,
        control_period: Duration,
    ) -> Result<Self, ConfigError> {
        let (names, limits): (Vec<_>, Vec<_>) = joints.into_iter().map(|(name, limits)| (name.into(), limits)).unzip();
        if !(1..=MAX_JOINTS).contains(&names.len()) {
            return Err(ConfigError::JointCount(names.len()));
        }
        let expiry_ms = setpoint_expiry(control_period)?.as_millis() as u16;
        Ok(Self { names, limits, calibration_hash, nonce: None, expiry_ms })
    }

    /// Fixes the handshake's nonce, which is otherwise random, so that a test repeats exactly. A controller takes two
    /// sessions with one nonce for the same session.
    pub fn with_nonce(self, nonce: u64) -> Self {
        Self { nonce: Some(nonce), ..self }
    }

    /// The [`setpoint_expiry`] for its control period.
    pub fn expiry(&self) -> Duration {
        Duration::from_millis(self.expiry_ms.into())
    }

    pub(crate) fn draw_nonce(&self) -> u64 {
        self.nonce.unwrap_or_else(random_nonce)
    }

    pub(crate) fn activation(&self, expected_changes: u32) -> Activation {
        Activation {
            expected_changes,
            expiry_ms: self.expiry_ms,
            schema_hash: SCHEMA_HASH,
            joint_count: self.limits.len() as u8,
            limits_hash: limits_hash(self.limits.iter().copied()),
            calibration_hash: self.calibration_hash,
        }
    }

    pub(crate) fn joint_name(&self, index: u8) -> String {
        self.names.get(usize::from(index)).cloned().unwrap_or_else(|| format!("number {index}"))
    }
}

/// How long a setpoint lasts after the telemetry it was computed from: four periods, within 100 to 250 ms.
pub fn setpoint_expiry(control_period: Duration) -> Result<Duration, ConfigError> {
    let (shortest, longest) = EXPIRY_MS.into_inner();
    if control_period >= Duration::from_millis(longest.into()) {
        return Err(ConfigError::ControlPeriod(control_period));
    }
    let expiry_ms = ((control_period * PERIODS_TO_EXPIRY).as_millis() as u16).clamp(shortest, longest);
    Ok(Duration::from_millis(expiry_ms.into()))
}

/// The standard library seeds its hashers from the system, which spares this crate a random number generator.
pub(crate) fn random_nonce() -> u64 {
    RandomState::new().hash_one(())
}
