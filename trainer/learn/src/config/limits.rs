//! Checks of settings' ranges and combinations.

use std::ops::RangeInclusive;

use saccade_support::InputError;

/// A setting's name and value, and the range that it must lie in.
pub(super) type Limit = (&'static str, f64, RangeInclusive<f64>);

/// Whether some settings conflict, how, and the remedy.
pub(super) type Conflict = (bool, &'static str, &'static str);

pub(super) fn count(key: &'static str, value: usize, least: u32, most: u32) -> Limit {
    (key, value as f64, f64::from(least)..=f64::from(most))
}

pub(super) fn fraction(key: &'static str, value: f64) -> Limit {
    (key, value, 0.0..=1.0)
}

pub(super) fn non_negative(key: &'static str, value: f64) -> Limit {
    (key, value, 0.0..=1e6)
}

pub(super) fn check(limits: &[Limit], conflicts: &[Conflict], origin: &str) -> Result<(), InputError> {
    if let Some((key, value, range)) = limits.iter().find(|(_, value, range)| !range.contains(value)) {
        let remedy = format!("keep it between {} and {}", range.start(), range.end());
        return Err(InputError::new(origin, format!("{key} is {value}"), remedy));
    }
    let conflict = conflicts.iter().find(|conflict| conflict.0);
    conflict.map_or(Ok(()), |&(_, cause, remedy)| Err(InputError::new(origin, cause, remedy)))
}
