//! Saves a calibration in a robot file, or in a file of its own.

use std::path::{Path, PathBuf};

use saccade_calibrate::{Calibration, ImportOptions, Imported, JointZero};
use saccade_contract::{ControllerKind, Intrinsics, Robot};
use saccade_support::InputError;

use super::{Report, camera_in};
use crate::checklist;

pub(crate) const PROVISION: &str = " The board will not arm until `saccade provision` has given it the new zeros.";

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// Write the result as a calibration file, which `import` reads
    #[arg(short, long, value_name = "FILE.toml")]
    pub(super) out: Option<PathBuf>,
    /// Put the result into this robot file
    #[arg(long, value_name = "ROBOT.toml")]
    pub(super) robot: Option<PathBuf>,
    /// Which of that file's cameras [default: its only one]
    #[arg(long, value_name = "NAME", requires = "robot")]
    pub(super) camera: Option<String>,
}

impl OutputArgs {
    /// Loads the robot, and validates the outputs before any measurement is made.
    pub(super) fn check(&self) -> Result<Option<Robot>, InputError> {
        let is_ours =
            |out: &Path| Imported::read(out, &ImportOptions::default()).is_ok_and(|it| it.format == "saccade");
        if let Some(out) = self.out.as_deref().filter(|out| out.exists() && !is_ours(out)) {
            let remedy = "choose another name; to change a robot file, name it with --robot";
            let cause = "exists, and is not one of saccade's calibration files";
            return Err(InputError::new(out.display(), cause, remedy));
        }
        self.robot.as_deref().map(Robot::load).transpose()
    }

    /// The robot file gets the intrinsics rescaled to its camera's resolution. Errors name `origin`.
    pub(super) fn save_lens(&self, mut lens: Intrinsics, origin: &Path) -> Result<Report, InputError> {
        let (as_measured, mut saved) = (Calibration::Lens(lens.clone()), Vec::new());
        if let Some(path) = &self.robot {
            Robot::try_update(path, |robot| {
                let index = camera_in(robot, self.camera.as_deref(), path)?;
                let camera = &mut robot.cameras[index];
                lens = rescaled(&lens, [camera.intrinsics.width, camera.intrinsics.height], origin)?;
                camera.intrinsics = lens.clone();
                robot.to_check.retain(|entry| *entry != checklist::lens(&camera.name));
                Ok(())
            })?;
            saved.push(format!("Saved in {}.", path.display()));
        }
        saved.extend(self.write(&as_measured)?);
        let mut report = Report::lens(&lens, true);
        report.lines.extend(saved);
        Ok(report)
    }

    pub(super) fn save_zeros(&self, zeros: Vec<JointZero>, origin: &Path) -> Result<Report, InputError> {
        let mut report = Report::zeros(&zeros);
        if let Some(path) = &self.robot {
            report.lines.push(save_zeros(path, &zeros, origin)?);
            report.lines.extend(checklist::zero_reminders(&Robot::load(path)?));
        }
        report.lines.extend(self.write(&Calibration::Joints(zeros))?);
        Ok(report)
    }

    /// Returns a line that says what was written.
    fn write(&self, calibration: &Calibration) -> Result<Option<String>, InputError> {
        match &self.out {
            Some(out) => calibration.save(out).map(|()| Some(format!("Wrote {}.", out.display()))),
            None => Ok(self.robot.is_none().then(|| "Nothing was saved: add --robot or -o for that.".to_owned())),
        }
    }
}

pub(super) fn rescaled(lens: &Intrinsics, size: [u32; 2], origin: &Path) -> Result<Intrinsics, InputError> {
    let ([width, height], measured) = (size, format!("{}×{}", lens.width, lens.height));
    let why = "for another shape a camera crops its sensor in a way of its own";
    let cause = format!("is for {measured}, and cannot be rescaled to {width}×{height}: {why}");
    let remedy = "use a size of the same shape, or calibrate at the size in use";
    lens.rescaled(size).ok_or_else(|| InputError::new(origin.display(), cause, remedy))
}

/// An unreliable zero leaves its joint in `to_check`, as does a direction that differs from the robot's.
pub(super) fn apply_zeros(robot: &mut Robot, zeros: &[JointZero], origin: &Path) -> Result<(), InputError> {
    let (before, unmeasured) = (JointZero::all_of(robot), checklist::unmeasured_joints(robot));
    let old = |zero: &JointZero| before.iter().find(|old| old.name == zero.name);
    // An unswept zero does not replace a measured one, as long as the homing offset is the same.
    let adds_nothing = |zero: &JointZero| {
        let setting = |zero: &JointZero| (zero.id, zero.reversed, zero.sweep.map(|sweep| sweep.homing_offset));
        let holds = |old: &JointZero| setting(old) == setting(zero) && !unmeasured.contains(&old.name);
        zero.why_unswept().is_some() && old(zero).is_some_and(holds)
    };
    let zeros: Vec<_> = zeros.iter().filter(|zero| !adds_nothing(zero)).collect();
    for zero in &zeros {
        checklist::set_zero(robot, &zero.name, zero.doubt());
        if old(zero).is_some_and(|old| old.reversed != zero.reversed) {
            checklist::add(robot, checklist::DIRECTIONS);
        }
    }
    let applied = zeros.iter().try_for_each(|zero| zero.apply(robot)).and_then(|()| robot.provision());
    let remedy = "check that it is this arm's, or measure again";
    applied.map(drop).map_err(|cause| InputError::new(origin.display(), cause, remedy))
}

/// Returns a line that says what to do next.
pub(crate) fn save_zeros(path: &Path, zeros: &[JointZero], origin: &Path) -> Result<String, InputError> {
    Robot::try_update(path, |robot| apply_zeros(robot, zeros, origin)).map(|robot| saved_message(&robot, path))
}

pub(super) fn saved_message(robot: &Robot, path: &Path) -> String {
    let next = if robot.link.controller == ControllerKind::Board { PROVISION } else { "" };
    format!("Saved in {}.{next}", path.display())
}
