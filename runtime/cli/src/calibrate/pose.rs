//! `saccade calibrate pose`.

use std::path::PathBuf;

use saccade_calibrate::{Overlay, PoseFit, Survey, board_pose};
use saccade_camera::Frame;
use saccade_contract::{Robot, Sweep};
use saccade_control::{SystemClock, Waypoint};
use saccade_record::{Album, Drawing, Venue};
use saccade_support::InputError;
use serde_json::{Map, json};

use super::eye::Eye;
use super::lookout::Lookout;
use super::pilot::{Outing, Pilot, Supervision};
use super::{Answer, arm, camera_in, keep};
use crate::streams::Streams;
use crate::{checklist, console};

/// The robot must have been still for longer than any camera's delay, in seconds.
const STILL_FOR: f64 = 0.45;
const NOTICE: &str = "The robot will move slowly through its whole reach for a minute or two. The board belongs against \
                      its base, the marker on the outside of the moving jaw, and everything else out of the way.";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    #[command(flatten)]
    supervision: Supervision,
    /// The cameras to use; may be repeated [default: all, as each helps the others]
    #[arg(long = "camera", value_name = "NAME")]
    cameras: Vec<String>,
    /// How many poses to visit
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u8).range(1..=100))]
    poses: u8,
    /// Where the board's arrow points, in metres in the robot's world [default: the middle of its base's front]
    #[arg(long, value_name = "X,Y", value_parser = place, allow_hyphen_values = true)]
    board_at: Option<[f64; 2]>,
    /// Wait for Enter before each move
    #[arg(long)]
    step: bool,
    /// Save the pictures with the model drawn over them, for the Rerun viewer
    #[arg(long, value_name = "FILE.rrd")]
    record: Option<PathBuf>,
    /// Send them to a Rerun viewer, at 127.0.0.1:9876 unless another address is given
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1, default_missing_value = "127.0.0.1:9876")]
    viewer: Option<String>,
}

fn place(text: &str) -> Result<[f64; 2], &'static str> {
    let (x, y) = text.split_once(',').unwrap_or_default();
    match [x, y].map(|metres| metres.trim().parse()) {
        [Ok(x @ -5.0..=5.0), Ok(y @ -5.0..=5.0)] => Ok([x, y]),
        _ => Err("give x and y in metres, each within ±5, such as 0.1,0"),
    }
}

pub(super) fn run(args: &Args) -> anyhow::Result<Answer> {
    let (path, clock) = (&args.supervision.robot, SystemClock::start());
    let mut robot = Robot::load(path)?;
    let named = args.cameras.iter().map(|name| camera_in(&robot, Some(name), path)).collect::<Result<Vec<_>, _>>()?;
    let chosen: Vec<usize> =
        (0..robot.cameras.len()).filter(|index| named.is_empty() || named.contains(index)).collect();
    if chosen.is_empty() {
        camera_in(&robot, None, path)?;
    }
    let venues: Vec<_> =
        args.record.clone().map(Venue::File).into_iter().chain(args.viewer.clone().map(Venue::Viewer)).collect();
    venues.iter().try_for_each(Venue::check)?;
    for (index, camera) in robot.cameras.iter().enumerate() {
        let is_needed = |mark: &String| chosen.contains(&index) || *mark != checklist::lens(&camera.name);
        robot.to_check.retain(|mark| *mark != checklist::pose(&camera.name) && is_needed(mark));
    }

    let mut survey = Survey::new(&robot, &chosen, board_pose(&robot, args.board_at), path.display())?;
    let (streams, described) = (Streams::start()?, chosen.iter().map(|&index| &robot.cameras[index]));
    let cameras = streams.open(described.clone(), clock).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut lookout = Lookout::new(&robot, described.clone().zip(&cameras))?;
    let mut eyes: Vec<_> = described.clone().zip(&cameras).map(|(it, camera)| Eye::new(it, camera, 1)).collect();
    let first = eyes.iter_mut().map(|eye| Ok(eye.look_after(0.0)?.1)).collect::<Result<Vec<_>, InputError>>()?;
    let found = survey.find_fixed_cameras(&first)?;
    let conditions = arm::conditions_of(&robot, path)?;

    let (supervision, step_by_step) = (&args.supervision, args.step);
    let outing = Outing { supervision, robot: found, notice: NOTICE, step_by_step, streams: &streams, clock };
    let frames = outing.run(|pilot| visit(pilot, &mut survey, &mut eyes, &mut lookout, args.poses))?;
    let fit = survey.finish();

    let answer = fit.as_ref().map(|fit| describe(fit, &robot));
    let mut album = album(&survey, &frames)?;
    album.cameras = described.map(|camera| camera.name.clone()).collect();
    album.caption += &answer.as_ref().map_or_else(|error| error.to_string(), |answer| answer.lines.join("\n"));
    // The pictures help most when there is no answer, and a viewer that is not there must not cost one.
    let failures = venues.iter().filter_map(|venue| album.clone().show(venue).err());
    failures.for_each(|error| console::note(format_args!("warning: {error}")));

    let mut answer = answer.map_err(Clone::clone)?;
    let fit = fit?;
    let robot = Robot::update(path, |robot| {
        fit.apply(robot);
        // A zero holds only under the offset that it was measured under. The whole turn stands for unknown stops.
        for servo in robot.servos.iter_mut().filter(|servo| servo.sweep.is_none()) {
            let condition = conditions.iter().find(|(name, _)| *name == servo.joint);
            servo.sweep = condition.map(|(_, it)| Sweep { homing_offset: it.homing_offset, ticks: [0, 4095] });
        }
        robot.to_check.retain(|mark| fit.cameras.iter().all(|camera| *mark != checklist::pose(&camera.name)));
        Ok(())
    })?;
    answer.lines.push(keep::saved_zeros(&robot, path));
    Ok(answer)
}

/// Gives each camera's frame at each pose.
fn visit(
    pilot: &mut Pilot,
    survey: &mut Survey,
    eyes: &mut [Eye],
    lookout: &mut Lookout,
    poses: u8,
) -> anyhow::Result<Vec<Vec<Frame>>> {
    let mut all = Vec::new();
    loop {
        pilot.settle(STILL_FOR)?;
        let since = pilot.sample.time;
        let (frames, pictures): (Vec<_>, Vec<_>) =
            eyes.iter_mut().map(|eye| eye.look_after(since)).collect::<Result<_, _>>()?;
        all.push(frames);
        let seen = survey.look(&pilot.sample.position, &pictures)?;
        console::note(format_args!("pose {} of {poses}: {seen} sightings", all.len()));
        match (all.len() < usize::from(poses)).then(|| survey.next_pose(&pilot.goal)).flatten() {
            Some(pose) => pilot.go(Waypoint::Interpolated(pose), |sample| {
                lookout.watch(sample);
                Ok(())
            })?,
            None => return Ok(all),
        }
        lookout.verdict()?;
    }
}

fn album(survey: &Survey, frames: &[Vec<Frame>]) -> anyhow::Result<Album> {
    let mut album = Album::default();
    album.caption =
        "Green is the model as measured, and red as it was. Blue dots are the corners found.\n\n".to_owned();
    for (station, frames) in frames.iter().enumerate() {
        let picture = |(camera, frame): (usize, &Frame)| {
            let Overlay { measured, before, corners, .. } = survey.overlay(station, camera);
            let drawings = vec![
                Drawing { name: "before", colour: [255, 70, 70], lines: before },
                Drawing { name: "measured", colour: [0, 255, 90], lines: measured },
                Drawing {
                    name: "corners",
                    colour: [60, 150, 255],
                    lines: corners.into_iter().map(|at| vec![at]).collect(),
                },
            ];
            frame.to_jpeg().map(|jpeg| (jpeg, drawings))
        };
        album.pages.push(frames.iter().enumerate().map(picture).collect::<Result<_, _>>()?);
    }
    Ok(album)
}

fn describe(fit: &PoseFit, before: &Robot) -> Answer {
    let (mut lines, mut cameras, mut joints) = (Vec::new(), Map::new(), Map::new());
    for (camera, old) in
        fit.cameras.iter().filter_map(|new| Some((new, before.cameras.iter().find(|it| it.name == new.name)?)))
    {
        let [shift, turn] = old.pose.displacement_to(&camera.pose).map(|[x, y, z]| x.hypot(y).hypot(z));
        let [shift, turn, place_error, turn_error] =
            [shift * 1e3, turn.to_degrees(), camera.error.position * 1e3, camera.error.angle.to_degrees()];
        lines.push(format!(
            "camera `{}` is {shift:.1} mm and {turn:.1}° from where the file had it, ±{place_error:.1} mm and \
             ±{turn_error:.2}°; {:.2} px over {} views",
            camera.name, camera.rms_px, camera.views
        ));
        let entry =
            json!({ "pose": camera.pose, "pose_error": camera.error, "rms_px": camera.rms_px, "views": camera.views });
        cameras.insert(camera.name.clone(), entry);
    }
    for (joint, found) in &fit.offsets {
        let degrees = found.map(|both| both.map(f64::to_degrees));
        lines.extend(
            degrees.map(|[offset, error]| format!("{joint:<16}read {offset:+.2}° ±{error:.2}° from its true angle")),
        );
        joints.insert(joint.clone(), json!({ "offset": found.map(|it| it[0]), "zero_error": found.map(|it| it[1]) }));
    }
    lines.extend(fit.warnings.iter().map(|warning| format!("warning: {warning}")));
    Answer {
        object: json!({ "rms_px": fit.rms_px, "cameras": cameras, "joints": joints, "warnings": fit.warnings }),
        lines,
    }
}
