//! The result of a hand-eye calibration, and its uncertainty.

use saccade_contract::{Pose, PoseError, Robot};
use saccade_support::InputError;

use super::HandEye;
use super::estimate::{PIXEL_NOISE, TargetKind, View, ZERO_PRIOR};
use crate::solve::{median, root_mean_square, std_devs};
use crate::zero::shift_zero;

const MIN_POSES: usize = 4;
/// A view is an outlier if its reprojection error exceeds this, and is several times the median.
const OUTLIER_PIXELS: f64 = 3.0;
/// A median reprojection error above this fraction of the focal length, about 1°, means that the model is wrong.
const MAX_ERROR: f64 = 0.015;
/// In radians. No sweep leaves a zero this far off.
const MAX_OFFSET: f64 = 0.35;
/// Errors are given as this many standard deviations.
const SIGMAS: f64 = 2.0;
/// Errors beyond these, in metres and in radians, get a warning.
const WARN_ABOVE: PoseError = PoseError { position: 0.005, angle: 0.0175 };

/// One camera's measured pose.
#[derive(Clone, Debug)]
pub struct CameraFit {
    /// As in the robot file.
    pub name: String,
    /// In its parent's frame.
    pub pose: Pose,
    /// Its uncertainty.
    pub error: PoseError,
    /// The number of inlier views.
    pub views: usize,
    /// Their RMS reprojection error.
    pub rms_px: f64,
}

/// The result of a [`HandEye`] calibration.
#[derive(Clone, Debug)]
pub struct PoseFit {
    /// The cameras that saw anything.
    pub cameras: Vec<CameraFit>,
    /// Each joint's reading minus its true angle, and the uncertainty of that. None if it is unobservable.
    pub offsets: Vec<(String, Option<[f64; 2]>)>,
    /// Over all the cameras.
    pub rms_px: f64,
    /// What remains poorly determined.
    pub warnings: Vec<String>,
}

impl PoseFit {
    /// Writes the fit into `robot`.
    pub fn apply(&self, robot: &mut Robot) {
        for fit in &self.cameras {
            let cameras = robot.cameras.iter_mut().filter(|camera| camera.name == fit.name);
            cameras.for_each(|camera| (camera.pose, camera.pose_error) = (fit.pose, Some(fit.error)));
        }
        for (joint, [offset, error]) in self.offsets.iter().filter_map(|(joint, found)| Some((joint, (*found)?))) {
            shift_zero(robot, joint, offset);
            let servos = robot.servos.iter_mut().filter(|servo| &servo.joint == joint);
            servos.for_each(|servo| servo.zero_error = Some(error));
        }
    }
}

impl HandEye {
    /// The final solve, without outlier views and with unobservable zeros held fixed.
    pub fn finish(&mut self) -> Result<PoseFit, InputError> {
        let errors: Vec<f64> = self.views.iter().map(|view| self.error_of(view)).collect();
        let (limit, mut each) = (OUTLIER_PIXELS.max(4.0 * median(&errors)), errors.iter());
        self.views.retain(|_| each.next().is_some_and(|&error| error <= limit));
        self.check_enough()?;
        let stds = std_devs(self.information(&[]));
        let held: Vec<usize> = (0..self.estimate.offsets.len()).filter(|&at| stds[at] > ZERO_PRIOR / 2.0).collect();
        self.solve(&held);

        let rms_px = root_mean_square(self.views.iter().map(|view| self.error_of(view)));
        self.check_plausible(true)?;
        let scale = SIGMAS * (rms_px / PIXEL_NOISE).max(1.0);
        let stds: Vec<f64> = std_devs(self.information(&held));
        let mut fit = PoseFit { cameras: Vec::new(), offsets: Vec::new(), rms_px, warnings: Vec::new() };
        for (index, joint) in self.rig.robot.joints.iter().enumerate() {
            let error = (stds[index] * scale).min(ZERO_PRIOR);
            let offset = (!held.contains(&index)).then(|| [self.estimate.offsets[index], error]);
            fit.offsets.push((joint.name.clone(), offset));
        }
        for (camera, &(index, _)) in self.rig.cameras.iter().enumerate() {
            let name = self.rig.robot.cameras[index].name.clone();
            let errors: Vec<_> =
                self.views.iter().filter(|it| it.camera == camera).map(|it| self.error_of(it)).collect();
            let worst = |part: usize| {
                let axes = &stds[self.estimate.camera_start(camera) + 3 * part..][..3];
                (axes.iter().copied().fold(0.0, f64::max) * scale).min(1.0)
            };
            let (error, views) = (PoseError { position: worst(0), angle: worst(1) }, errors.len());
            let (pose, rms_px) = (self.estimate.cameras[camera], root_mean_square(errors));
            match views {
                0 => fit.warnings.push(format!("camera `{name}` saw neither target, so its pose stays as it was")),
                _ => fit.cameras.push(CameraFit { name, pose, error, views, rms_px }),
            }
        }
        self.warn(&mut fit, errors.len() - self.views.len());
        Ok(fit)
    }

    fn error_of(&self, view: &View) -> f64 {
        let bodies = self.estimate.bodies(&self.rig, &self.readings[view.reading]);
        view.detection.error(self.rig.lens(view.camera), self.estimate.target_in_camera(&self.rig, view, &bodies))
    }

    /// A robot that does not match its file must not be moved any further.
    pub(super) fn check_plausible(&self, check_residuals: bool) -> Result<(), InputError> {
        let relative: Vec<_> =
            self.views.iter().map(|view| self.error_of(view) / self.rig.lens(view.camera).fx).collect();
        let mut offsets = self.rig.robot.joints.iter().zip(&self.estimate.offsets);
        let cause = match offsets.find(|(_, offset)| offset.abs() > MAX_OFFSET) {
            Some((joint, offset)) => {
                format!("the images put `{}` {:.0}° from its reading", joint.name, offset.to_degrees())
            }
            None if check_residuals && median(&relative) > MAX_ERROR => {
                "no poses and zeros explain the images".to_owned()
            }
            None => return Ok(()),
        };
        let remedy = "check each servo's `reversed`, run `saccade calibrate joints` and `camera`, and check the board's \
                      size and direction";
        Err(InputError::new(&self.subject, cause, remedy))
    }

    fn check_enough(&self) -> Result<(), InputError> {
        if !self.has_seen(TargetKind::Board) {
            return Err(self.no_board());
        }
        // A fixed camera that the marker cannot be brought near has only the board, which is the same at every pose.
        if !self.has_seen(TargetKind::Marker) && self.rig.cameras.iter().all(|(_, parent)| parent.is_none()) {
            return Ok(());
        }
        let shows_something = |reading: &usize| self.views.iter().any(|view| view.reading == *reading);
        let count = (0..self.readings.len()).filter(shows_something).count();
        if count < MIN_POSES {
            let cause = format!("too few views: a target was seen at {count} poses, and {MIN_POSES} are needed");
            return Err(InputError::new(&self.subject, cause, "add light, bring the camera nearer, or raise --poses"));
        }
        Ok(())
    }

    fn warn(&self, PoseFit { cameras, offsets, warnings, .. }: &mut PoseFit, outliers: usize) {
        if !self.has_seen(TargetKind::Marker) && self.rig.cameras.iter().any(|(_, parent)| parent.is_none()) {
            warnings.push("no camera saw the marker; bring the fixed one nearer, or check the marker's light".into());
        }
        if outliers > 0 {
            warnings.push(format!("{outliers} views disagreed with the rest, and were left out"));
        }
        for (joint, found) in offsets {
            warnings.extend(match found {
                None => Some(format!("these poses cannot determine the zero of `{joint}`, so it stays as it was")),
                Some([_, error]) => (*error > WARN_ABOVE.angle)
                    .then(|| format!("these poses determine the zero of `{joint}` only to {:.1}°", error.to_degrees())),
            });
        }
        for CameraFit { name, error: PoseError { position, angle }, .. } in cameras {
            if *position > WARN_ABOVE.position || *angle > WARN_ABOVE.angle {
                let (mm, degrees) = (*position * 1e3, angle.to_degrees());
                warnings.push(format!("these poses place camera `{name}` only to {mm:.0} mm and {degrees:.1}°"));
            }
        }
    }
}
