//! A robot file's dynamic parameters: the model's, and those that calibration measured.

use serde::{Deserialize, Serialize};

use crate::Pose;
use crate::validation::require;

/// A body's mass properties.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inertial {
    /// Kilograms.
    pub mass: f64,
    /// Its centre of mass and principal axes, in the body's frame.
    pub pose: Pose,
    /// Principal moments of inertia, in kg·m².
    pub moments: [f64; 3],
}

impl Inertial {
    pub(crate) fn check(&self) -> Result<(), String> {
        require!(self.mass >= 0.0 && self.moments.iter().all(|&moment| moment >= 0.0), "its inertial is negative");
        self.pose.check()
    }
}

/// A servo and its joint as the simulator's model has them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mechanics {
    /// Position gain, in N·m/rad.
    pub gain: f64,
    /// In N·m·s/rad.
    pub damping: f64,
    /// Coulomb friction, in N·m.
    pub friction: f64,
    /// Reflected rotor inertia, in kg·m².
    pub armature: f64,
    /// In N·m, if it has a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall_torque: Option<f64>,
}

impl Mechanics {
    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { gain, damping, friction, armature, stall_torque } = *self;
        let is_valid =
            gain > 0.0 && damping.min(friction).min(armature) >= 0.0 && stall_torque.is_none_or(|most| most > 0.0);
        require!(is_valid, "its mechanics need a positive gain and stall_torque, and nothing negative");
        Ok(())
    }
}

/// A servo's parameters as identified from its step response.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Response {
    /// As [`Mechanics::gain`].
    pub gain: f64,
    /// As [`Mechanics::damping`].
    pub damping: f64,
    /// Peak to peak, in radians.
    pub backlash: f64,
}

impl Response {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_valid = self.gain > 0.0 && self.damping >= 0.0 && (0.0..=0.5).contains(&self.backlash);
        require!(
            is_valid,
            "its response needs a positive gain, no negative damping, and a backlash of 0 to 0.5 radians"
        );
        Ok(())
    }
}

/// A bus servo's travel from stop to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    /// What the servo subtracted from its encoder's reading at the time.
    pub homing_offset: i16,
    /// The lowest and highest tick that it reported.
    pub ticks: [u16; 2],
}

impl Sweep {
    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { homing_offset, ticks: [low, high] } = *self;
        require!(low < high && high <= 4095, "its sweep is ticks {low} to {high}, which must rise within 0 to 4095");
        require!(homing_offset.unsigned_abs() <= 2047, "its homing_offset is {homing_offset}, beyond ±2047");
        Ok(())
    }
}

/// The uncertainty of a measured pose.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoseError {
    /// Metres along any axis.
    pub position: f64,
    /// Radians about any axis.
    pub angle: f64,
}
