//! The entries of a robot file's `to_check`, which setup removes one by one. Stored files hold these exact strings.

use std::path::Path;

use saccade_calibrate::JointZero;
use saccade_contract::Robot;
use saccade_support::escape::{shell_path, shell_word};

pub(crate) const LINK: &str =
    "link.port, and link.controller: board for saccade's firmware, none for a bare bus adapter";
pub(crate) const INTERFACE: &str = "link.interface: the Ethernet port that the Go2 is on (`ip address`)";
pub(crate) const CAMERAS: &str = "which camera is which (`saccade setup`)";
pub(crate) const SUPPLY: &str = "a voltage range for your supply (`saccade setup`)";
pub(crate) const ZEROS: &str = "each servo's id and zero_tick, which are guesses (`saccade calibrate joints`)";
pub(crate) const POWER_CYCLE: &str = "that the servos' power has been off since they were centred (`saccade setup`)";
pub(crate) const DIRECTIONS: &str = "each servo's `reversed` (`saccade calibrate directions`)";
pub(crate) const LIMITS: &str =
    "each joint's range, speed and acceleration, and each servo's max_torque: they are the policy's";
/// In some stored files, this one stands for two.
const DIRECTIONS_AND_SUPPLY: &str = "each servo's `reversed`, and a voltage range for your supply";
/// The start of the entry that stands while servos are being written to.
pub(crate) const HALF_WRITTEN: &str = "the servos' EEPROM, which may be half written";

pub(crate) fn half_written(backup: &Path, robot_file: &Path) -> String {
    let [backup, robot_file] = [backup, robot_file].map(shell_path);
    format!("{HALF_WRITTEN} (`saccade calibrate joints --restore {backup} --robot {robot_file}`)")
}

pub(crate) fn transmission(joint: &str) -> String {
    format!("the slide `{joint}`: its servo's metres_per_radian, and its range in that servo's radians")
}

pub(crate) fn lens(camera: &str) -> String {
    format!("camera `{camera}`: its source, and its intrinsics (`saccade calibrate camera`)")
}

pub(crate) fn pose(camera: &str) -> String {
    format!("camera `{camera}`: that it stands at its pose (`saccade calibrate pose`)")
}

pub(crate) fn depth_camera(camera: &str) -> String {
    format!("camera `{camera}`: its source, its intrinsics (`saccade calibrate import`), and its pose on the body")
}

pub(crate) fn has(robot: &Robot, entry: &str) -> bool {
    robot.to_check.iter().any(|other| other == entry)
}

pub(crate) fn add(robot: &mut Robot, entry: &str) {
    if !has(robot, entry) {
        robot.to_check.push(entry.to_owned());
    }
}

pub(crate) fn remove(robot: &mut Robot, entry: &str) {
    robot.to_check.retain(|other| other != entry);
}

pub(crate) fn remove_camera(robot: &mut Robot, camera: &str) {
    [lens(camera), pose(camera)].iter().for_each(|entry| remove(robot, entry));
}

pub(crate) fn migrate(robot: &mut Robot) {
    if has(robot, DIRECTIONS_AND_SUPPLY) {
        remove(robot, DIRECTIONS_AND_SUPPLY);
        [DIRECTIONS, SUPPLY].into_iter().for_each(|entry| add(robot, entry));
    }
}

/// The start of the entry for one joint's zero. The reason follows.
fn zero(joint: &str) -> String {
    format!("joint `{joint}`: its zero_tick, as ")
}

/// The joints with bus servos whose zeros have yet to be measured.
pub(crate) fn unmeasured_joints(robot: &Robot) -> Vec<String> {
    let is_listed = |name: &String| robot.to_check.iter().any(|entry| entry == ZEROS || entry.starts_with(&zero(name)));
    JointZero::all_of(robot).into_iter().map(|zero| zero.name).filter(is_listed).collect()
}

/// Notes that one joint's zero has been measured, or why it is in doubt.
pub(crate) fn set_zero(robot: &mut Robot, joint: &str, doubt: Option<&str>) {
    if has(robot, ZEROS) {
        let all = unmeasured_joints(robot);
        remove(robot, ZEROS);
        all.iter().for_each(|each| set_zero(robot, each, Some("it is a guess")));
    }
    robot.to_check.retain(|entry| !entry.starts_with(&zero(joint)));
    let entry = |doubt| format!("{}{doubt} (`saccade calibrate joints --joint {}`)", zero(joint), shell_word(joint));
    robot.to_check.extend(doubt.map(entry));
}

pub(crate) fn is_zero_entry(robot: &Robot, entry: &str) -> bool {
    entry == ZEROS || robot.joints.iter().any(|joint| entry.starts_with(&zero(&joint.name)))
}

/// A line for each zero that keeps the robot from arming.
pub(crate) fn zero_reminders(robot: &Robot) -> Vec<String> {
    let entries = robot.to_check.iter().filter(|entry| is_zero_entry(robot, entry));
    entries.map(|entry| format!("Still to check: {entry}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_that_restores_a_backup_quotes_its_files() {
        let entry = half_written(Path::new("$(a); b.servos-1.json"), Path::new("$(a); b.toml"));
        assert!(entry.ends_with("joints --restore '$(a); b.servos-1.json' --robot '$(a); b.toml'`)"), "{entry}");
    }
}
