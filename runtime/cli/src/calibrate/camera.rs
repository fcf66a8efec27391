//! `saccade calibrate camera`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use saccade_calibrate::{Coverage, Detection, GrayImage, MAX_VIEWS, Target, fit_intrinsics};
use saccade_contract::{CameraControls, LensModel, Robot, RobotCamera};
use saccade_control::{Clock, SystemClock};
use saccade_support::{InputError, console, files};
use serde_json::json;

use super::board::Checkerboard;
use super::grabber::FrameGrabber;
use super::save::OutputArgs;
use super::{Report, camera_in};
use crate::streams::Streams;

/// A live view is taken once the board has moved less than `STILL` between two frames, and is at least `NEW` from every
/// earlier view. Both are fractions of the image's width.
const STILL: f64 = 0.003;
const NEW: f64 = 0.06;
const POLL_PERIOD: Duration = Duration::from_millis(80);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder of JPEG or PNG photos [default: the live camera of --robot]
    #[arg(long, value_name = "DIR", required_unless_present = "robot")]
    images: Option<PathBuf>,
    #[command(flatten)]
    checkerboard: Checkerboard,
    /// Fit the fisheye model, for a lens that sees more than about 110°
    #[arg(long)]
    fisheye: bool,
    /// How many live views to take, and more while they leave gaps
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u8).range(5..=MAX_VIEWS as i64))]
    views: u8,
    /// Stop taking live views after this long
    #[arg(long, value_name = "N", default_value_t = 180)]
    seconds: u32,
    #[command(flatten)]
    outputs: OutputArgs,
}

/// Images of one size, each with its name and its detection.
struct Views {
    size: [u32; 2],
    each: Vec<(String, Option<Detection>)>,
}

pub(super) fn run(args: &Args) -> anyhow::Result<Report> {
    let (robot, target) = (args.outputs.check()?, args.checkerboard.target().unwrap_or_else(Target::board));
    let robot = robot.zip(args.outputs.robot.as_deref());
    let camera = robot.map(|(mut robot, path)| {
        camera_in(&robot, args.outputs.camera.as_deref(), path).map(|index| robot.cameras.swap_remove(index))
    });
    let mut locked = None;
    let (Views { size, each }, origin) = match (&args.images, camera.transpose()?) {
        (Some(folder), _) => (photos(folder, &target)?, folder.clone()),
        (None, Some(mut camera)) => {
            // First, because focusing changes the lens.
            console::note("Locking the camera's exposure, white balance and focus on what it sees. Keep that still.");
            camera.controls = Streams::start(SystemClock::start())?.block_on(saccade_camera::lock_controls(&camera))?;
            locked = Some(camera.controls.clone());
            (live(&camera, &target, args)?, format!("camera `{}`", camera.name).into())
        }
        (None, None) => unreachable!("one of the two flags is required"),
    };
    let seen: Vec<Detection> = each.iter().filter_map(|(_, view)| view.clone()).collect();
    if seen.is_empty() {
        let remedy =
            "show it sharp, lit and large; for a plain checkerboard, give --board its inner corners, such as 9x6";
        return Err(InputError::new(origin.display(), "there is no board in view", remedy).into());
    }
    let model = if args.fisheye { LensModel::Fisheye } else { LensModel::Pinhole };
    let fit = fit_intrinsics(size, model, &seen, origin.display())?;

    let (mut errors, mut lines, mut images) = (fit.view_errors.iter(), Vec::new(), Vec::new());
    for (name, view) in &each {
        let (corners, error) =
            view.as_ref().map_or((0, None), |view| (view.pixels().count(), *errors.next().unwrap_or(&None)));
        lines.push(match error {
            Some(error) => format!("{name:<24}{error:.2} px over {corners} corners"),
            None => format!("{name:<24}left out: {}", if corners == 0 { "no board in view" } else { "misread" }),
        });
        images.push(json!({ "name": name, "corners": corners, "rms_px": error }));
    }
    let (rms, deviation) = (fit.rms_px, fit.focal_deviation);
    lines.push(format!("The error is {rms:.3} px, and the focal length is known to ±{deviation:.1} px."));
    lines.extend(fit.hints.iter().map(|hint| format!("To do better, {hint}.")));
    let Report { mut object, lines: saved } = args.outputs.save_lens(fit.intrinsics, &origin)?;
    if let Some((controls, path)) = locked.zip(args.outputs.robot.as_deref()) {
        object["controls"] = json!(controls);
        lines.push(save_controls(controls, path, args.outputs.camera.as_deref())?);
    }
    (object["rms_px"], object["images"], object["hints"]) = (fit.rms_px.into(), images.into(), fit.hints.into());
    Ok(Report { object, lines: [lines, saved].concat() })
}

/// Saves the locked controls, and returns a line that lists them.
fn save_controls(controls: CameraControls, path: &Path, camera: Option<&str>) -> Result<String, InputError> {
    let listed: Vec<_> = controls.iter().map(|(control, value)| format!("{control} = {value}")).collect();
    Robot::try_update(path, |robot| {
        camera_in(robot, camera, path).map(|index| robot.cameras[index].controls = controls)
    })?;
    if listed.is_empty() {
        return Ok("The camera offers no controls to lock.".to_owned());
    }
    Ok(format!("The camera is set to {}.", listed.join(", ")))
}

fn photos(folder: &Path, target: &Target) -> Result<Views, InputError> {
    let fail = |cause: String, remedy: &str| InputError::new(folder.display(), cause, remedy);
    let paths = files::list(folder, &[".jpg", ".jpeg", ".png"])
        .map_err(|error| fail(format!("cannot be read: {error}"), "give a folder"))?;
    if !(1..=MAX_VIEWS).contains(&paths.len()) {
        let cause = match paths.len() {
            0 => "holds no JPEG or PNG photos".to_owned(),
            count => format!("holds {count} JPEG or PNG photos, and the limit is {MAX_VIEWS}"),
        };
        return Err(fail(cause, "put 15 to 40 there"));
    }
    let mut photos = Vec::new();
    for path in paths {
        let (image, name) = (GrayImage::load(&path)?, path.file_name().unwrap_or_default().display().to_string());
        photos.push((name, image.size, target.detect(&image)));
    }
    let count = |size: [u32; 2]| photos.iter().filter(|(_, other, _)| *other == size).count();
    let size @ [width, height] =
        photos.iter().map(|(_, size, _)| *size).max_by_key(|&size| count(size)).unwrap_or_default();
    if 2 * count(size) <= photos.len() {
        return Err(fail(
            "has no size that most of its photos share".to_owned(),
            "keep only the photos of one camera at one size",
        ));
    }
    let (kept, others): (Vec<_>, Vec<_>) = photos.into_iter().partition(|(_, own, _)| *own == size);
    for (name, [own_width, own_height], _) in others {
        console::note(format_args!(
            "note: {name} is left out: it is {own_width}×{own_height}, and most are {width}×{height}"
        ));
    }
    Ok(Views { size, each: kept.into_iter().map(|(name, _, view)| (name, view)).collect() })
}

fn live(config: &RobotCamera, target: &Target, args: &Args) -> anyhow::Result<Views> {
    let (clock, lens) = (SystemClock::start(), &config.intrinsics);
    let streams = Streams::start(clock)?;
    let camera = streams.open([config]).remove(0)?;
    console::note("Show the camera the board, and hold it still in one place after another, tilted this way and that.");
    let capture = || -> Result<_, InputError> {
        let (mut grabber, mut coverage) = (FrameGrabber::new(config, &camera, 1), Coverage::new(lens.clone()));
        let (mut views, mut last) = (Vec::<Detection>::new(), None::<Detection>);
        let (width, deadline) = (f64::from(lens.width), Duration::from_secs(args.seconds.into()));
        let is_enough =
            |count: usize, coverage: &Coverage| count >= usize::from(args.views) && coverage.hints().is_empty();
        while views.len() < MAX_VIEWS && !is_enough(views.len(), &coverage) && clock.now() < deadline {
            clock.sleep(POLL_PERIOD);
            let Some((_, image)) = grabber.grab()? else { continue };
            let before = std::mem::replace(&mut last, target.detect(&image));
            let Some((view, before)) = last.as_ref().zip(before) else { continue };
            let is_still = view.distance_to(&before) < STILL * width;
            if is_still && views.iter().all(|old| view.distance_to(old) > NEW * width) {
                coverage.add(view);
                views.push(view.clone());
                let hint = coverage.hints().into_iter().next().unwrap_or("go on".to_owned());
                console::note(format_args!("view {} of {}: {hint}", views.len(), args.views));
            }
        }
        Ok(views)
    };
    let each =
        (1..).zip(streams.serve(&[], || (), capture)??).map(|(number, view)| (format!("view {number}"), Some(view)));
    Ok(Views { size: [lens.width, lens.height], each: each.collect() })
}
