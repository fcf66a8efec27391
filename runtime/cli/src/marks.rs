//! The entries of a robot file's `to_check` that a calibration takes out again.

pub(crate) const ZEROS: &str = "each servo's id and zero_tick, which are guesses (`saccade calibrate joints`)";
/// The start of the entry that stands while servos are being written to.
pub(crate) const HALF_WRITTEN: &str = "the servos' EEPROM, which may be half written";

pub(crate) fn lens(camera: &str) -> String {
    format!("camera `{camera}`: its source, and its intrinsics (`saccade calibrate camera`)")
}

pub(crate) fn pose(camera: &str) -> String {
    format!("camera `{camera}`: that it stands at its pose (`saccade calibrate pose`)")
}
