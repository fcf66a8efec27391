//! The entries of a robot file's `to_check` that a calibration takes out again.

use std::path::Path;

use saccade_contract::escape::shell_path;

pub(crate) const ZEROS: &str = "each servo's id and zero_tick, which are guesses (`saccade calibrate joints`)";
/// The start of the entry that stands while servos are being written to.
pub(crate) const HALF_WRITTEN: &str = "the servos' EEPROM, which may be half written";

pub(crate) fn half_written(backup: &Path, robot_file: &Path) -> String {
    let [backup, robot_file] = [backup, robot_file].map(shell_path);
    format!("{HALF_WRITTEN} (`saccade calibrate joints --restore {backup} --robot {robot_file}`)")
}

pub(crate) fn lens(camera: &str) -> String {
    format!("camera `{camera}`: its source, and its intrinsics (`saccade calibrate camera`)")
}

pub(crate) fn pose(camera: &str) -> String {
    format!("camera `{camera}`: that it stands at its pose (`saccade calibrate pose`)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_that_restores_a_backup_quotes_its_files() {
        let mark = half_written(Path::new("$(a); b.servos-1.json"), Path::new("$(a); b.toml"));
        assert!(mark.ends_with("joints --restore '$(a); b.servos-1.json' --robot '$(a); b.toml'`)"), "{mark}");
    }
}
