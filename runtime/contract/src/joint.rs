use saccade_protocol::JointLimits;
use serde::{Deserialize, Serialize};

use crate::validation::{require, require_unique};

/// The link carries angles, speeds and accelerations as 32-bit millionths, which reach a little beyond this.
const MAX_MAGNITUDE: f64 = 2000.0;

/// An angle as the link and the firmware carry it.
pub fn to_microradians(radians: f64) -> i32 {
    (radians * 1e6).round() as i32
}

/// The inverse of [`to_microradians`].
pub fn from_microradians(microradians: i32) -> f64 {
    f64::from(microradians) / 1e6
}

/// A position-controlled joint and its limits. A policy has a slide's in metres, and a robot file in its servo's radians.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Joint {
    /// Policies bind to a robot's joints by this name.
    pub name: String,
    /// Lowest and highest angle, in radians.
    pub range: [f64; 2],
    /// Radians per second.
    pub max_speed: f64,
    /// Radians per second squared.
    pub max_acceleration: f64,
}

impl Joint {
    /// See the fields for units.
    pub fn new(name: impl Into<String>, range: [f64; 2], max_speed: f64, max_acceleration: f64) -> Self {
        Self { name: name.into(), range, max_speed, max_acceleration }
    }

    /// The same limits in a unit of which there are `factor` to its own.
    pub fn scaled(&self, factor: f64) -> Self {
        Self::new(
            &self.name,
            self.range.map(|end| end * factor),
            self.max_speed * factor,
            self.max_acceleration * factor,
        )
    }

    /// Takes each of `other`'s limits that is tighter than its own.
    pub fn tighten(&mut self, other: &Self) {
        self.range = [self.range[0].max(other.range[0]), self.range[1].min(other.range[1])];
        self.max_speed = self.max_speed.min(other.max_speed);
        self.max_acceleration = self.max_acceleration.min(other.max_acceleration);
    }

    /// The limits as the firmware enforces them.
    pub fn limits(&self) -> JointLimits {
        JointLimits {
            min: to_microradians(self.range[0]),
            max: to_microradians(self.range[1]),
            max_speed: to_microradians(self.max_speed).unsigned_abs(),
            max_acceleration: to_microradians(self.max_acceleration).unsigned_abs(),
        }
    }

    pub(crate) fn check_all(joints: &[Self]) -> Result<(), String> {
        require_unique("joints", joints.iter().map(|joint| &joint.name))?;
        for Self { name, range: [low, high], max_speed, max_acceleration } in joints {
            require!(
                -MAX_MAGNITUDE <= *low && low < high && *high <= MAX_MAGNITUDE,
                "joint `{name}` has the range [{low}, {high}], which must rise and lie within ±{MAX_MAGNITUDE} radians"
            );
            for (key, value) in [("max_speed", max_speed), ("max_acceleration", max_acceleration)] {
                let fits = (0.001..=MAX_MAGNITUDE).contains(value);
                require!(fits, "joint `{name}` has {key} = {value}, which must be between 0.001 and {MAX_MAGNITUDE}");
            }
        }
        Ok(())
    }
}
