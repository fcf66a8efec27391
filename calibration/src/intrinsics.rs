//! Calibrates a camera's intrinsics from views of a planar target.

use std::fmt::Display;

use saccade_contract::{Intrinsics, LensModel, Pose};
use saccade_support::InputError;

use crate::solve::{information, median, minimise, perturb, root_mean_square, std_devs};
use crate::{Coverage, Detection};

const MIN_VIEWS: usize = 5;
/// The most views that [`fit_intrinsics`] should be given. Its time grows with the cube of their number.
pub const MAX_VIEWS: usize = 60;
/// A view is an outlier if its reprojection error exceeds this, and is several times the median.
const OUTLIER_PIXELS: f64 = 2.0;
/// The largest standard deviation of the focal length, relative to it.
const MAX_FOCAL_DEVIATION: f64 = 0.02;
/// Regularises the higher distortion coefficients, which few corners near the image's edge leave free.
const HIGH_TERM_PIXELS: f64 = 1.0;

/// Intrinsics, and their reprojection error.
#[derive(Clone, Debug)]
pub struct IntrinsicsFit {
    /// The fitted intrinsics.
    pub intrinsics: Intrinsics,
    /// The RMS reprojection error over the inlier views.
    pub rms_px: f64,
    /// The same for each view. None for an outlier.
    pub view_errors: Vec<Option<f64>>,
    /// The standard deviation of the focal length, in pixels.
    pub focal_deviation: f64,
    /// Which further views would help.
    pub hints: Vec<String>,
}

/// Fits intrinsics to `views` from images of this size. Errors name `subject`.
pub fn fit_intrinsics(
    size: [u32; 2],
    model: LensModel,
    views: &[Detection],
    subject: impl Display,
) -> Result<IntrinsicsFit, InputError> {
    let mut lens = initial_guess(size, model, views);
    let mut posed: Vec<_> =
        (0..).zip(views).filter_map(|(at, view)| Some((at, view, view.solve_pnp(&lens)?))).collect();
    let (errors, focal_deviation) = loop {
        if posed.len() < MIN_VIEWS {
            let cause = format!("too few views show the board well: {}, and {MIN_VIEWS} are needed", posed.len());
            return Err(InputError::new(subject, cause, "take 15 or more, with the board flat, sharp and tilted"));
        }
        let focal_deviation = bundle_adjust(&mut lens, &mut posed);
        let errors: Vec<f64> = posed.iter().map(|(_, view, pose)| view.error(&lens, *pose)).collect();
        let limit = OUTLIER_PIXELS.max(4.0 * median(&errors));
        if errors.iter().all(|&error| error <= limit) {
            break (errors, focal_deviation);
        }
        posed = posed.into_iter().zip(errors).filter(|&(_, error)| error <= limit).map(|(view, _)| view).collect();
    };
    if lens.check().is_err() || focal_deviation > MAX_FOCAL_DEVIATION * lens.fx {
        let cause = "the views are too alike to determine the focal length";
        return Err(InputError::new(subject, cause, "tilt the board by 20° to 45°, in a different way for each"));
    }

    let (mut view_errors, mut coverage) = (vec![None; views.len()], Coverage::new(lens.clone()));
    for (&(index, view, _), error) in posed.iter().zip(errors) {
        view_errors[index] = Some(error);
        coverage.add(view);
    }
    let residuals = posed.iter().flat_map(|(_, view, pose)| view.residuals(&lens, *pose));
    let rms_px = root_mean_square(residuals.map(|[x, y]| x.hypot(y)));
    Ok(IntrinsicsFit { rms_px, view_errors, focal_deviation, hints: coverage.hints(), intrinsics: lens })
}

/// The distortion-free focal length, from wide-angle to telephoto, with the least reprojection error.
fn initial_guess(size @ [width, height]: [u32; 2], model: LensModel, views: &[Detection]) -> Intrinsics {
    let candidates = [0.3, 0.45, 0.65, 0.9, 1.3, 2.0, 3.5].map(|ratio| {
        let centre = size.map(|side| (f64::from(side) - 1.0) / 2.0);
        let mut lens = Intrinsics::new(size, [ratio * f64::from(width.max(height)); 2], centre);
        (lens.model, lens.distortion) = (model, vec![0.0; if model == LensModel::Fisheye { 4 } else { 5 }]);
        let error = |view: &Detection| view.solve_pnp(&lens).map_or(100.0, |pose| view.error(&lens, pose).min(100.0));
        (views.iter().map(error).sum::<f64>(), lens)
    });
    let [first, others @ ..] = candidates;
    others.into_iter().fold(first, |best, other| if other.0 < best.0 { other } else { best }).1
}

/// Bundle adjustment of the intrinsics and all poses. Returns the focal length's standard deviation.
fn bundle_adjust(lens: &mut Intrinsics, posed: &mut [(usize, &Detection, Pose)]) -> f64 {
    let (before, own) = (lens.clone(), 4 + lens.distortion.len());
    let lens_at = |delta: &[f64]| {
        let mut lens = before.clone();
        for (value, delta) in [&mut lens.fx, &mut lens.fy, &mut lens.cx, &mut lens.cy].into_iter().zip(delta) {
            *value += delta * before.fx;
        }
        lens.distortion.iter_mut().zip(&delta[4..]).for_each(|(term, delta)| *term += delta);
        lens
    };
    let residuals = |delta: &[f64]| {
        let lens = lens_at(delta);
        let views = posed.iter().zip(delta[own..].chunks(6));
        let errors = views.flat_map(|((_, view, pose), delta)| view.residuals(&lens, perturb(pose, delta))).flatten();
        errors.chain(lens.distortion[2..].iter().map(|term| term * HIGH_TERM_PIXELS)).collect::<Vec<_>>()
    };
    let best = minimise(&vec![0.0; own + 6 * posed.len()], &residuals);
    // A floor on the noise, or noiseless views would hide that they are degenerate.
    let noise = root_mean_square(residuals(&best)).max(0.05);
    let focal_deviation = std_devs(information(&best, &residuals))[0] * noise * before.fx;
    *lens = lens_at(&best);
    posed.iter_mut().zip(best[own..].chunks(6)).for_each(|((_, _, pose), delta)| *pose = perturb(pose, delta));
    focal_deviation
}
