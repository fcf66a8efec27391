//! What a survey comes to, and how far it can be trusted.

use saccade_contract::{Pose, PoseError, Robot};
use saccade_support::InputError;

use super::Survey;
use super::estimate::{PIXEL_NOISE, Paper, View, ZERO_PRIOR};
use crate::solve::{deviations, median, root_mean_square};
use crate::zero::shift_zero;

const MIN_POSES: usize = 4;
/// A view that misses by this many pixels, and by several times more than the others, was misread or disturbed.
const STRAY_PIXELS: f64 = 3.0;
/// Misses of this share of the focal length, about a degree, mean that the model is not this robot.
const MAX_ERROR: f64 = 0.015;
/// In radians. No sweep leaves a zero this far off.
const MAX_OFFSET: f64 = 0.35;
/// Errors are given as this many standard deviations.
const SIGMAS: f64 = 2.0;
/// Errors beyond these, in metres and in radians, get a warning.
const WANTED: PoseError = PoseError { position: 0.005, angle: 0.0175 };

/// One camera's measured pose.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CameraFit {
    /// As in the robot file.
    pub name: String,
    /// In its parent's frame.
    pub pose: Pose,
    /// How far that may be off.
    pub error: PoseError,
    /// How many of its sightings were used.
    pub views: usize,
    /// The root mean square distance between their corners and the model's.
    pub rms_px: f64,
}

/// The answer of a [`Survey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoseFit {
    /// The cameras that saw anything.
    pub cameras: Vec<CameraFit>,
    /// For each joint, what it reads less its true angle, and how far that may be off. None if the poses cannot tell.
    pub offsets: Vec<(String, Option<[f64; 2]>)>,
    /// Over all the cameras.
    pub rms_px: f64,
    /// What the poses leave in doubt.
    pub warnings: Vec<String>,
}

impl PoseFit {
    /// Puts it into the robot that was surveyed.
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

impl Survey {
    /// Solves for the last time, without the views that stray and the zeros that no view depends on.
    pub fn finish(&mut self) -> Result<PoseFit, InputError> {
        let errors: Vec<f64> = self.views.iter().map(|view| self.error_of(view)).collect();
        let (limit, mut each) = (STRAY_PIXELS.max(4.0 * median(&errors)), errors.iter());
        self.views.retain(|_| each.next().is_some_and(|&error| error <= limit));
        self.check_enough()?;
        let vague = deviations(self.problem(&[]).information(&self.estimate));
        let held: Vec<usize> = (0..self.estimate.offsets.len()).filter(|&at| vague[at] > ZERO_PRIOR / 2.0).collect();
        self.estimate = self.problem(&held).solve(&self.estimate);

        let rms_px = root_mean_square(self.views.iter().map(|view| self.error_of(view)));
        self.check_plausible(true)?;
        let scale = SIGMAS * (rms_px / PIXEL_NOISE).max(1.0);
        let spreads: Vec<f64> = deviations(self.problem(&held).information(&self.estimate));
        let mut fit = PoseFit { cameras: Vec::new(), offsets: Vec::new(), rms_px, warnings: Vec::new() };
        for (index, joint) in self.setting.robot.joints.iter().enumerate() {
            let error = (spreads[index] * scale).min(ZERO_PRIOR);
            fit.offsets
                .push((joint.name.clone(), (!held.contains(&index)).then(|| [self.estimate.offsets[index], error])));
        }
        for (camera, &(index, _)) in self.setting.cameras.iter().enumerate() {
            let name = self.setting.robot.cameras[index].name.clone();
            let errors: Vec<_> =
                self.views.iter().filter(|it| it.camera == camera).map(|it| self.error_of(it)).collect();
            let worst = |part: usize| {
                let three = &spreads[self.estimate.first_of(camera) + 3 * part..][..3];
                (three.iter().copied().fold(0.0, f64::max) * scale).min(1.0)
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
        let bodies = self.estimate.bodies(&self.setting, &self.stations[view.station]);
        view.sighting.error(self.setting.lens(view.camera), self.estimate.seen(&self.setting, view, &bodies))
    }

    /// A robot that is not as its file says must not be moved any further by that file.
    pub(super) fn check_plausible(&self, judges_fit: bool) -> Result<(), InputError> {
        let shares: Vec<_> =
            self.views.iter().map(|view| self.error_of(view) / self.setting.lens(view.camera).fx).collect();
        let mut offsets = self.setting.robot.joints.iter().zip(&self.estimate.offsets);
        let cause = match offsets.find(|(_, offset)| offset.abs() > MAX_OFFSET) {
            Some((joint, offset)) => {
                format!("the pictures put `{}` {:.0}° from its reading", joint.name, offset.to_degrees())
            }
            None if judges_fit && median(&shares) > MAX_ERROR => "no poses and zeros explain the pictures".to_owned(),
            None => return Ok(()),
        };
        let remedy = "check each servo's `reversed`, run `saccade calibrate joints` and `camera`, and check the board's \
                      size and direction";
        Err(InputError::new(&self.subject, cause, remedy))
    }

    fn check_enough(&self) -> Result<(), InputError> {
        if !self.has_seen(Paper::Board) {
            return Err(self.no_board());
        }
        // A fixed camera that the marker cannot be brought near has only the board, which is the same at every pose.
        if !self.has_seen(Paper::Marker) && self.setting.cameras.iter().all(|(_, carrier)| carrier.is_none()) {
            return Ok(());
        }
        let shows_something = |station: &usize| self.views.iter().any(|view| view.station == *station);
        match (0..self.stations.len()).filter(shows_something).count() {
            count @ ..MIN_POSES => {
                let cause = format!("too few views: a target was seen at {count} poses, and {MIN_POSES} are needed");
                Err(InputError::new(&self.subject, cause, "add light, bring the camera nearer, or raise --poses"))
            }
            _ => Ok(()),
        }
    }

    fn warn(&self, PoseFit { cameras, offsets, warnings, .. }: &mut PoseFit, strays: usize) {
        if !self.has_seen(Paper::Marker) && self.setting.cameras.iter().any(|(_, carrier)| carrier.is_none()) {
            warnings.push("no camera saw the marker; bring the fixed one nearer, or check the marker's light".into());
        }
        if strays > 0 {
            warnings.push(format!("{strays} views disagreed with the rest, and were left out"));
        }
        for (joint, found) in offsets {
            warnings.extend(match found {
                None => Some(format!("these poses cannot determine the zero of `{joint}`, so it stays as it was")),
                Some([_, error]) => (*error > WANTED.angle)
                    .then(|| format!("these poses determine the zero of `{joint}` only to {:.1}°", error.to_degrees())),
            });
        }
        for CameraFit { name, error: PoseError { position, angle }, .. } in cameras {
            if *position > WANTED.position || *angle > WANTED.angle {
                let (millimetres, degrees) = (*position * 1e3, angle.to_degrees());
                warnings
                    .push(format!("these poses place camera `{name}` only to {millimetres:.0} mm and {degrees:.1}°"));
            }
        }
    }
}
