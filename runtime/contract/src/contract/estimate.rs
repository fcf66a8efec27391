//! A policy's state estimate, which shows what it believed. No command depends on it.

use serde::{Deserialize, Serialize};

use crate::Contract;
use crate::validation::{is_default, require};

const MAX_WIDTH: usize = 4096;

/// One part of the estimate: (value − origin) × scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EstimateTerm {
    /// As the task file names it.
    pub term: String,
    /// Its size.
    pub width: usize,
    /// Present if it is the position of a point, in the robot's frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    /// Of such a position.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: [f64; 3],
    /// Likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
}

impl EstimateTerm {
    pub(crate) fn check(&self) -> Result<(), String> {
        let fits = if self.point.is_some() { self.width == 3 } else { self.width <= MAX_WIDTH };
        require!(fits && self.scale != Some(0.0), "the estimate's `{}` has an impossible width or scale", self.term);
        Ok(())
    }
}

impl Contract {
    /// The size of the estimate.
    pub fn estimate_len(&self) -> usize {
        self.estimate.iter().map(|term| term.width).sum()
    }

    /// The name and position of each point that `estimate` locates.
    pub fn estimated_points<'a>(&'a self, mut estimate: &'a [f32]) -> impl Iterator<Item = (&'a str, [f64; 3])> {
        self.estimate.iter().filter_map(move |EstimateTerm { width, point, origin, scale, .. }| {
            let (values, name) = (estimate.split_off(..*width)?, point.as_deref()?);
            Some((name, std::array::from_fn(|axis| origin[axis] + f64::from(values[axis]) / scale.unwrap_or(1.0))))
        })
    }
}
