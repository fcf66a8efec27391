//! `saccade calibrate camera`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use saccade_calibrate::{Coverage, MAX_VIEWS, Picture, Sighting, Target, fit_lens};
use saccade_contract::{CameraControls, LensModel, Robot, RobotCamera};
use saccade_control::{Clock, SystemClock};
use saccade_support::InputError;
use serde_json::json;

use super::eye::Eye;
use super::keep::Places;
use super::sheet::Checkerboard;
use super::{Answer, camera_in};
use crate::console;
use crate::streams::Streams;

/// A live view is taken once the board has stayed within this share of the picture's width for a frame, and is at
/// least that share from every earlier view.
const STILL: f64 = 0.003;
const NEW: f64 = 0.06;
const GLANCE: Duration = Duration::from_millis(80);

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
    /// Make do with the live views taken by then
    #[arg(long, value_name = "N", default_value_t = 180)]
    seconds: u32,
    #[command(flatten)]
    places: Places,
}

/// Pictures of one size, each with its name and what it shows of the board.
struct Views {
    size: [u32; 2],
    each: Vec<(String, Option<Sighting>)>,
}

pub(super) fn run(args: &Args) -> anyhow::Result<Answer> {
    let (robot, target) = (args.places.check()?, args.checkerboard.target().unwrap_or_else(Target::board));
    let robot = robot.zip(args.places.robot.as_deref());
    let camera = robot.map(|(mut robot, path)| {
        camera_in(&robot, args.places.camera.as_deref(), path).map(|index| robot.cameras.swap_remove(index))
    });
    let mut locked = None;
    let (Views { size, each }, origin) = match (&args.images, camera.transpose()?) {
        (Some(folder), _) => (photos(folder, &target)?, folder.clone()),
        (None, Some(mut camera)) => {
            // First, because focusing changes the lens.
            console::note("Locking the camera's exposure, white balance and focus on what it sees. Keep that still.");
            camera.controls = Streams::start()?.lock_controls(&camera)?;
            locked = Some(camera.controls.clone());
            (live(&camera, &target, args)?, format!("camera `{}`", camera.name).into())
        }
        (None, None) => unreachable!("one of the two flags is required"),
    };
    let seen: Vec<Sighting> = each.iter().filter_map(|(_, view)| view.clone()).collect();
    if seen.is_empty() {
        let remedy =
            "show it sharp, lit and large; for a plain checkerboard, give --board its inner corners, such as 9x6";
        return Err(InputError::new(origin.display(), "there is no board in view", remedy).into());
    }
    let fit =
        fit_lens(size, if args.fisheye { LensModel::Fisheye } else { LensModel::Pinhole }, &seen, origin.display())?;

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
    lines.push(format!(
        "The error is {:.3} px, and the focal length is known to ±{:.1} px.",
        fit.rms_px, fit.focal_deviation
    ));
    lines.extend(fit.hints.iter().map(|hint| format!("To do better, {hint}.")));
    let Answer { mut object, lines: kept } = args.places.keep_lens(fit.intrinsics, &origin)?;
    if let Some((controls, path)) = locked.zip(args.places.robot.as_deref()) {
        object["controls"] = json!(controls);
        lines.push(keep_controls(controls, path, args.places.camera.as_deref())?);
    }
    (object["rms_px"], object["images"], object["hints"]) = (fit.rms_px.into(), images.into(), fit.hints.into());
    Ok(Answer { object, lines: [lines, kept].concat() })
}

/// Gives a line that says what they are.
fn keep_controls(controls: CameraControls, path: &Path, camera: Option<&str>) -> Result<String, InputError> {
    let listed: Vec<_> = controls.iter().map(|(control, value)| format!("{control} = {value}")).collect();
    Robot::update(path, |robot| camera_in(robot, camera, path).map(|index| robot.cameras[index].controls = controls))?;
    Ok(match listed.join(", ") {
        listed if listed.is_empty() => "The camera offers no controls to lock.".to_owned(),
        listed => format!("The camera is set to {listed}."),
    })
}

fn photos(folder: &Path, target: &Target) -> Result<Views, InputError> {
    let fail = |cause: String, remedy: &str| InputError::new(folder.display(), cause, remedy);
    let entries =
        std::fs::read_dir(folder).map_err(|error| fail(format!("cannot be read: {error}"), "give a folder"))?;
    let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
    // macOS leaves a hidden `._name.jpg` beside each picture.
    names.retain(|name| {
        let name = name.to_string_lossy().to_lowercase();
        !name.starts_with('.') && [".jpg", ".jpeg", ".png"].iter().any(|ending| name.ends_with(ending))
    });
    names.sort();
    if !(1..=MAX_VIEWS).contains(&names.len()) {
        let cause = format!("holds {} JPEG or PNG photos, and the limit is {MAX_VIEWS}", names.len());
        return Err(fail(
            if names.is_empty() { "holds no JPEG or PNG photos".into() } else { cause },
            "put 15 to 40 there",
        ));
    }
    let mut views = Views { size: [0; 2], each: Vec::new() };
    for name in names {
        let (picture, name) = (Picture::load(&folder.join(&name))?, name.to_string_lossy().into_owned());
        if let Some((first, _)) = views.each.first().filter(|_| picture.size != views.size) {
            let ([width, height], [first_width, first_height]) = (picture.size, views.size);
            let cause = format!("{name} is {width}×{height}, and {first} is {first_width}×{first_height}");
            return Err(fail(cause, "keep only the photos of one camera at one size"));
        }
        views.size = picture.size;
        views.each.push((name, target.find(&picture)));
    }
    Ok(views)
}

fn live(described: &RobotCamera, target: &Target, args: &Args) -> anyhow::Result<Views> {
    let (clock, streams, lens) = (SystemClock::start(), Streams::start()?, &described.intrinsics);
    let camera = streams.open([described], clock).remove(0)?;
    console::note("Show the camera the board, and hold it still in one place after another, tilted this way and that.");
    let gather = || -> Result<_, InputError> {
        let (mut eye, mut coverage, width) =
            (Eye::new(described, &camera, 1), Coverage::new(lens.clone()), f64::from(lens.width));
        let (mut views, mut last) = (Vec::<Sighting>::new(), None::<Sighting>);
        let is_enough =
            |count: usize, coverage: &Coverage| count >= usize::from(args.views) && coverage.hints().is_empty();
        while views.len() < MAX_VIEWS
            && !is_enough(views.len(), &coverage)
            && clock.now().as_secs() < u64::from(args.seconds)
        {
            clock.sleep(GLANCE);
            let Some((_, picture)) = eye.look()? else { continue };
            let before = std::mem::replace(&mut last, target.find(&picture));
            let Some((view, before)) = last.as_ref().zip(before) else { continue };
            if view.distance_to(&before) < STILL * width && views.iter().all(|old| view.distance_to(old) > NEW * width)
            {
                coverage.add(view);
                views.push(view.clone());
                let hint = coverage.hints().into_iter().next().unwrap_or("go on".to_owned());
                console::note(format_args!("view {} of {}: {hint}", views.len(), args.views));
            }
        }
        Ok(views)
    };
    let each =
        (1..).zip(streams.serve(&[], || (), gather)??).map(|(number, view)| (format!("view {number}"), Some(view)));
    Ok(Views { size: [lens.width, lens.height], each: each.collect() })
}
