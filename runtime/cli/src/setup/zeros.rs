//! The joint zeros: imported from LeRobot where it has measured them, and swept otherwise.

use std::path::Path;

use saccade_calibrate::{Calibration, ImportOptions, Imported, JointZero, lerobot_files};
use saccade_contract::Robot;
use saccade_support::{InputError, console, files};

use super::prompter::Prompter;
use crate::calibrate::arm::Arm;
use crate::calibrate::joints::{Centring, RangeSweep};
use crate::calibrate::{Report, save};
use crate::checklist;

/// Each servo's id and homing offset.
pub(super) type Offsets = Vec<(Option<u8>, i16)>;

pub(super) fn offsets(arm: &mut Arm) -> anyhow::Result<Offsets> {
    let statuses = arm.read_statuses()?;
    Ok(arm.servos.iter().zip(statuses).map(|(servo, status)| (servo.id, status.homing_offset)).collect())
}

/// Returns to `to_check` each zero whose servo's homing offset has changed since it was measured.
pub(super) fn invalidate_changed(robot: &mut Robot, held: &Offsets) {
    let unmeasured = checklist::unmeasured_joints(robot);
    for (JointZero { name, sweep, .. }, &(_, offset)) in JointZero::all_of(robot).iter().zip(held) {
        if sweep.is_some_and(|sweep| sweep.homing_offset != offset) && !unmeasured.contains(name) {
            console::note(format!("The servo of `{name}` has another homing offset than its zero was measured under."));
            checklist::set_zero(robot, name, Some("its servo's homing offset has changed"));
        }
    }
}

/// Offers the newest LeRobot calibration whose homing offsets match these servos.
pub(super) fn offer_lerobot(user: &mut Prompter, path: &Path, held: &Offsets) -> Result<(), InputError> {
    let (options, candidates) = (ImportOptions::for_robot(&Robot::load(path)?), lerobot_files(files::path_variable));
    for file in &candidates {
        let Ok(Imported { calibration: Calibration::Joints(zeros), notes, .. }) = Imported::read(file, &options) else {
            continue;
        };
        let offsets = zeros.iter().map(|zero| zero.sweep.map(|sweep| (zero.id, sweep.homing_offset)));
        if !offsets.eq(held.iter().copied().map(Some)) {
            continue;
        }
        let name = file.display();
        console::note(format_args!("LeRobot has calibrated this arm: the servos hold the offsets in {name}."));
        if user.confirm("Use that calibration?")? {
            notes.iter().for_each(|note| console::note(format_args!("note: {note}")));
            save::save_zeros(path, &zeros, file)?;
        }
        return Ok(());
    }
    if !candidates.is_empty() {
        console::note("LeRobot's folder has no usable calibration that matches what these servos hold.");
    }
    Ok(())
}

pub(super) fn is_half_written(robot: &Robot) -> bool {
    robot.to_check.iter().any(|entry| entry.starts_with(checklist::HALF_WRITTEN))
}

pub(super) fn sweep(arm: &mut Arm, robot: &Robot, path: &Path) -> anyhow::Result<Report> {
    let (joints, centring) = match is_half_written(robot) {
        true => (Vec::new(), Centring::Always),
        false => (checklist::unmeasured_joints(robot), Centring::WhereNeeded),
    };
    console::note(
        "A joint's zero is found from its two stops. Hold the arm in one hand, and turn one joint at a time with the \
         other,\nuntil it will go no further each way. Do not force it, and mind the cables.",
    );
    let check_after = Some(checklist::POWER_CYCLE);
    let range_sweep = RangeSweep { path, joints: &joints, until: None, centring, is_confirmed: false, check_after };
    Ok(range_sweep.run(arm, robot)?.0)
}

#[cfg(test)]
mod tests {
    use saccade_contract::Sweep;

    use super::*;
    use crate::draft;

    #[test]
    fn only_a_zero_whose_offset_has_changed_is_measured_again() {
        let mut robot = draft::builtin();
        robot.to_check.clear();
        robot.servos.iter_mut().for_each(|servo| servo.sweep = Some(Sweep { homing_offset: 7, ticks: [900, 3100] }));
        invalidate_changed(&mut robot, &(1..).map(Some).zip([7, 7, -200, 7, 7, 7]).collect());
        assert_eq!(checklist::unmeasured_joints(&robot), ["elbow_flex"]);
    }
}
