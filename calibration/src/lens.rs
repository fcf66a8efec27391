//! A camera's intrinsics, from pictures of a target.

use std::fmt::Display;

use saccade_contract::{Intrinsics, LensModel, Pose};
use saccade_support::InputError;

use crate::solve::{deviations, information, median, minimise, root_mean_square, three};
use crate::{Coverage, Sighting};

const MIN_VIEWS: usize = 5;
/// The most views that [`fit_lens`] should be given. Its time grows with the cube of their number.
pub const MAX_VIEWS: usize = 60;
/// A view is taken to be misread if it is off by this many pixels, and by several times more than the others.
const MISREAD_PIXELS: f64 = 2.0;
/// The share of the focal length by which it may be uncertain.
const MAX_FOCAL_DEVIATION: f64 = 0.02;
/// With few corners near the picture's edge, the highest terms would bend freely there. This costs them a little.
const HIGH_TERM_PIXELS: f64 = 1.0;

/// A lens, and how well it explains the pictures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LensFit {
    /// The answer.
    pub intrinsics: Intrinsics,
    /// The root mean square distance between found and projected corners, over the views that were used.
    pub rms_px: f64,
    /// The same for each view. None for one that was left out as misread.
    pub view_errors: Vec<Option<f64>>,
    /// The standard deviation of the focal length, in pixels.
    pub focal_deviation: f64,
    /// What further pictures would help.
    pub hints: Vec<String>,
}

/// Fits a lens to `views` from pictures of this size. Errors name `subject`.
pub fn fit_lens(
    size: [u32; 2],
    model: LensModel,
    views: &[Sighting],
    subject: impl Display,
) -> Result<LensFit, InputError> {
    let mut lens = first_guess(size, model, views);
    let mut placed: Vec<_> = (0..).zip(views).filter_map(|(at, view)| Some((at, view, view.locate(&lens)?))).collect();
    let (errors, focal_deviation) = loop {
        if placed.len() < MIN_VIEWS {
            let cause = format!("too few views show the board well: {}, and {MIN_VIEWS} are needed", placed.len());
            return Err(InputError::new(subject, cause, "take 15 or more, with the board flat, sharp and tilted"));
        }
        let focal_deviation = refine(&mut lens, &mut placed);
        let errors: Vec<f64> = placed.iter().map(|(_, view, pose)| view.error(&lens, *pose)).collect();
        let limit = MISREAD_PIXELS.max(4.0 * median(&errors));
        if errors.iter().all(|&error| error <= limit) {
            break (errors, focal_deviation);
        }
        placed = placed.into_iter().zip(errors).filter(|&(_, error)| error <= limit).map(|(view, _)| view).collect();
    };
    if lens.check().is_err() || focal_deviation > MAX_FOCAL_DEVIATION * lens.fx {
        let cause = "the views are too alike to determine the focal length";
        return Err(InputError::new(subject, cause, "tilt the board by 20° to 45°, in a different way for each"));
    }

    let (mut view_errors, mut coverage) = (vec![None; views.len()], Coverage::new(lens.clone()));
    for (&(index, view, _), error) in placed.iter().zip(errors) {
        view_errors[index] = Some(error);
        coverage.add(view);
    }
    let misses = placed.iter().flat_map(|(_, view, pose)| view.misses(&lens, *pose));
    let rms_px = root_mean_square(misses.map(|[x, y]| x.hypot(y)));
    Ok(LensFit { rms_px, view_errors, focal_deviation, hints: coverage.hints(), intrinsics: lens })
}

/// Of ideal lenses from very wide to long, the one that explains the views best.
fn first_guess(size @ [width, height]: [u32; 2], model: LensModel, views: &[Sighting]) -> Intrinsics {
    let candidates = [0.3, 0.45, 0.65, 0.9, 1.3, 2.0, 3.5].map(|share| {
        let centre = size.map(|side| (f64::from(side) - 1.0) / 2.0);
        let mut lens = Intrinsics::new(size, [share * f64::from(width.max(height)); 2], centre);
        (lens.model, lens.distortion) = (model, vec![0.0; if model == LensModel::Fisheye { 4 } else { 5 }]);
        let error = |view: &Sighting| view.locate(&lens).map_or(100.0, |pose| view.error(&lens, pose).min(100.0));
        (views.iter().map(error).sum::<f64>(), lens)
    });
    let [first, others @ ..] = candidates;
    others.into_iter().fold(first, |best, other| if other.0 < best.0 { other } else { best }).1
}

/// Adjusts the lens and every pose together. Gives the focal length's standard deviation.
fn refine(lens: &mut Intrinsics, placed: &mut [(usize, &Sighting, Pose)]) -> f64 {
    let (before, own) = (lens.clone(), 4 + lens.distortion.len());
    let lens_at = |by: &[f64]| {
        let mut lens = before.clone();
        for (value, by) in [&mut lens.fx, &mut lens.fy, &mut lens.cx, &mut lens.cy].into_iter().zip(by) {
            *value += by * before.fx;
        }
        lens.distortion.iter_mut().zip(&by[4..]).for_each(|(term, by)| *term += by);
        lens
    };
    let pose_at = |pose: &Pose, by: &[f64]| pose.displaced(three(by), three(&by[3..]));
    let residuals = |by: &[f64]| {
        let lens = lens_at(by);
        let views = placed.iter().zip(by[own..].chunks(6));
        let misses = views.flat_map(|((_, view, pose), by)| view.misses(&lens, pose_at(pose, by))).flatten();
        misses.chain(lens.distortion[2..].iter().map(|term| term * HIGH_TERM_PIXELS)).collect::<Vec<_>>()
    };
    let best = minimise(&vec![0.0; own + 6 * placed.len()], &residuals);
    // Views with no noise at all would hide that they determine nothing.
    let noise = root_mean_square(residuals(&best)).max(0.05);
    let focal_deviation = deviations(information(&best, &residuals))[0] * noise * before.fx;
    *lens = lens_at(&best);
    placed.iter_mut().zip(best[own..].chunks(6)).for_each(|((_, _, pose), by)| *pose = pose_at(pose, by));
    focal_deviation
}
