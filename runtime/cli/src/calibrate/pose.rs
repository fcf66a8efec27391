//! `saccade calibrate pose`.

use std::path::PathBuf;

use saccade_calibrate::{HandEye, Overlay, PoseFit, board_pose};
use saccade_camera::{Frame, encode_reference};
use saccade_contract::{Robot, Sweep};
use saccade_control::{SystemClock, Waypoint};
use saccade_record::{AnnotatedJpeg, Annotation, ImageLog, ViewerTarget};
use saccade_support::{InputError, console};
use serde_json::{Map, json};

use super::grabber::FrameGrabber;
use super::monitor::CameraMonitor;
use super::trajectory::{MotionArgs, TrajectoryClient};
use super::{Report, arm, camera_in, save};
use crate::checklist;
use crate::streams::Streams;

/// The robot must have been still for longer than any camera's delay, in seconds.
const STILL_FOR: f64 = 0.45;
const LEGEND: &str = "Green is the model as measured, and red as it was. Blue dots are the detected corners.";
const NOTICE: &str = "The robot will move slowly through its whole reach for a minute or two. The board belongs against \
                      its base, the marker on the outside of the moving jaw, and everything else out of the way.";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    #[command(flatten)]
    motion: MotionArgs,
    /// The cameras to use; may be repeated [default: all, as each helps the others]
    #[arg(long = "camera", value_name = "NAME")]
    cameras: Vec<String>,
    /// How many poses to visit
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u8).range(1..=100))]
    poses: u8,
    /// Where the board's arrow points, in metres in the robot's world [default: the middle of its base's front]
    #[arg(long, value_name = "X,Y", value_parser = parse_point, allow_hyphen_values = true)]
    board_at: Option<[f64; 2]>,
    /// Wait for Enter before each move
    #[arg(long)]
    step: bool,
    /// Save the images with the model drawn over them, for the Rerun viewer
    #[arg(long, value_name = "FILE.rrd")]
    record: Option<PathBuf>,
    /// Send them to a Rerun viewer, at 127.0.0.1:9876 unless another address is given
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1, default_missing_value = "127.0.0.1:9876")]
    viewer: Option<String>,
}

fn parse_point(text: &str) -> Result<[f64; 2], &'static str> {
    let (x, y) = text.split_once(',').unwrap_or_default();
    match [x, y].map(|metres| metres.trim().parse()) {
        [Ok(x @ -5.0..=5.0), Ok(y @ -5.0..=5.0)] => Ok([x, y]),
        _ => Err("give x and y in metres, each within ±5, such as 0.1,0"),
    }
}

pub(super) fn run(args: &Args) -> anyhow::Result<Report> {
    let (path, clock) = (&args.motion.robot, SystemClock::start());
    let mut robot = Robot::load(path)?;
    let named = args.cameras.iter().map(|name| camera_in(&robot, Some(name), path)).collect::<Result<Vec<_>, _>>()?;
    let chosen: Vec<usize> =
        (0..robot.cameras.len()).filter(|index| named.is_empty() || named.contains(index)).collect();
    if chosen.is_empty() {
        camera_in(&robot, None, path)?;
    }
    let (file, viewer) = (args.record.clone().map(ViewerTarget::File), args.viewer.clone().map(ViewerTarget::Viewer));
    let viewers: Vec<_> = file.into_iter().chain(viewer).collect();
    viewers.iter().try_for_each(ViewerTarget::check)?;
    for (index, camera) in robot.cameras.iter().enumerate() {
        let is_needed = |entry: &String| chosen.contains(&index) || *entry != checklist::lens(&camera.name);
        robot.to_check.retain(|entry| *entry != checklist::pose(&camera.name) && is_needed(entry));
    }

    let mut hand_eye = HandEye::new(&robot, &chosen, board_pose(&robot, args.board_at), path.display())?;
    let (streams, config) = (Streams::start(clock)?, chosen.iter().map(|&index| &robot.cameras[index]));
    let cameras = streams.open(config.clone()).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut grabbers: Vec<_> =
        config.clone().zip(&cameras).map(|(it, camera)| FrameGrabber::new(it, camera, 1)).collect();
    let mut monitor = CameraMonitor::new(&robot, &grabbers)?;
    let first =
        grabbers.iter_mut().map(|grabber| Ok(grabber.grab_after(0.0)?.1)).collect::<Result<Vec<_>, InputError>>()?;
    let found = hand_eye.find_fixed_cameras(&first)?;
    let statuses = arm::servo_statuses(&robot, path)?;

    let work = |client: &mut _| visit(client, &mut hand_eye, &mut grabbers, &mut monitor, args.poses);
    let (frames, first_angles) = args.motion.run(&found, NOTICE, args.step, &streams, work)?;
    let fit = hand_eye.finish();

    let report = fit.as_ref().map(|fit| describe(fit, &robot));
    let result = report.as_ref().map_or_else(|error| error.to_string(), |report| report.lines.join("\n"));
    let (caption, cameras) = (format!("{LEGEND}\n\n{result}"), config.map(|camera| camera.name.clone()).collect());
    let log = ImageLog { caption, cameras, frames: overlays(&hand_eye, &frames)? };
    // The images help most when the fit fails, and an absent viewer must not lose a good fit.
    let failures = viewers.iter().filter_map(|viewer| log.clone().send(viewer).err());
    failures.for_each(|error| console::note(format_args!("warning: {error}")));

    let mut report = report.map_err(Clone::clone)?;
    let fit = fit?;
    let true_angles = robot.joints.iter().zip(first_angles).map(|(joint, read)| {
        read - fit.offsets.iter().find(|(name, _)| *name == joint.name).and_then(|(_, it)| *it).map_or(0.0, |it| it[0])
    });
    let angles: Vec<f64> = true_angles.collect();
    let names = chosen.iter().map(|&index| robot.cameras[index].name.as_str());
    let first_frames: Vec<_> = names.zip(&frames[0]).collect();
    let robot = Robot::update(path, |robot| {
        fit.apply(robot);
        replace_reference_views(robot, &fit, &first_frames, &angles, |camera, rgb| {
            hand_eye.erase_targets(0, camera, rgb)
        });
        // A zero is valid only under its homing offset, so record that. The full turn stands for unknown stops.
        for servo in robot.servos.iter_mut().filter(|servo| servo.sweep.is_none()) {
            let status = statuses.get(&servo.joint);
            servo.sweep = status.map(|it| Sweep { homing_offset: it.homing_offset, ticks: [0, 4095] });
        }
        fit.cameras.iter().for_each(|camera| checklist::remove(robot, &checklist::pose(&camera.name)));
    })?;
    report.lines.push(save::saved_message(&robot, path));
    Ok(report)
}

/// A camera whose pose was not measured keeps its old view, as a new one would hide that it has moved.
fn replace_reference_views(
    robot: &mut Robot,
    fit: &PoseFit,
    frames: &[(&str, &Frame)],
    angles: &[f64],
    retouch: impl Fn(usize, &mut [u8]),
) {
    for camera in robot.cameras.iter_mut().filter(|camera| fit.cameras.iter().any(|it| it.name == camera.name)) {
        let index = frames.iter().position(|(name, _)| *name == camera.name);
        let encode =
            |at: usize| encode_reference(frames[at].1, &camera.intrinsics, angles, |rgb| retouch(at, rgb)).ok();
        camera.reference = index.and_then(encode);
    }
}

/// Visits the planned poses. Returns each camera's frame at each, and the joints' angles at the first.
fn visit(
    client: &mut TrajectoryClient,
    hand_eye: &mut HandEye,
    grabbers: &mut [FrameGrabber],
    monitor: &mut CameraMonitor,
    poses: u8,
) -> anyhow::Result<(Vec<Vec<Frame>>, Vec<f64>)> {
    let (mut all, mut first_angles) = (Vec::new(), None);
    loop {
        client.settle(STILL_FOR)?;
        let since = client.sample.time;
        let (frames, images): (Vec<_>, Vec<_>) =
            grabbers.iter_mut().map(|grabber| grabber.grab_after(since)).collect::<Result<_, _>>()?;
        all.push(frames);
        first_angles.get_or_insert_with(|| client.sample.position.clone());
        let seen = hand_eye.add_images(&client.sample.position, &images)?;
        console::note(format_args!("pose {} of {poses}: {seen} detections", all.len()));
        match (all.len() < usize::from(poses)).then(|| hand_eye.next_pose(&client.goal)).flatten() {
            Some(pose) => client.execute(Waypoint::Interpolated(pose), |sample| {
                monitor.update(sample);
                Ok(())
            })?,
            None => return Ok((all, first_angles.unwrap_or_default())),
        }
        monitor.check()?;
    }
}

fn overlays(hand_eye: &HandEye, frames: &[Vec<Frame>]) -> anyhow::Result<Vec<Vec<AnnotatedJpeg>>> {
    let annotate = |pose: usize, (camera, frame): (usize, &Frame)| {
        let Overlay { measured, before, corners } = hand_eye.overlay(pose, camera);
        let dots = corners.into_iter().map(|at| vec![at]).collect();
        let annotations = vec![
            Annotation { name: "before", colour: [255, 70, 70], lines: before },
            Annotation { name: "measured", colour: [0, 255, 90], lines: measured },
            Annotation { name: "corners", colour: [60, 150, 255], lines: dots },
        ];
        Ok((frame.to_jpeg()?, annotations))
    };
    (0..).zip(frames).map(|(pose, frames)| frames.iter().enumerate().map(|it| annotate(pose, it)).collect()).collect()
}

fn describe(fit: &PoseFit, before: &Robot) -> Report {
    let (mut lines, mut cameras, mut joints) = (Vec::new(), Map::new(), Map::new());
    for camera in &fit.cameras {
        let Some(old) = before.cameras.iter().find(|old| old.name == camera.name) else { continue };
        let [shift, turn] = old.pose.displacement_to(&camera.pose).map(|[x, y, z]| x.hypot(y).hypot(z));
        let [shift, turn, shift_error, turn_error] =
            [shift * 1e3, turn.to_degrees(), camera.error.position * 1e3, camera.error.angle.to_degrees()];
        lines.push(format!(
            "camera `{}` is {shift:.1} mm and {turn:.1}° from where the file had it, ±{shift_error:.1} mm and \
             ±{turn_error:.2}°; {:.2} px over {} views",
            camera.name, camera.rms_px, camera.views
        ));
        let entry =
            json!({ "pose": camera.pose, "pose_error": camera.error, "rms_px": camera.rms_px, "views": camera.views });
        cameras.insert(camera.name.clone(), entry);
    }
    for (joint, found) in &fit.offsets {
        if let Some([offset, error]) = found.map(|both| both.map(f64::to_degrees)) {
            lines.push(format!("{joint:<16}read {offset:+.2}° ±{error:.2}° from its true angle"));
        }
        joints.insert(joint.clone(), json!({ "offset": found.map(|it| it[0]), "zero_error": found.map(|it| it[1]) }));
    }
    lines.extend(fit.warnings.iter().map(|warning| format!("warning: {warning}")));
    let object = json!({ "rms_px": fit.rms_px, "cameras": cameras, "joints": joints, "warnings": fit.warnings });
    Report { object, lines }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use saccade_calibrate::CameraFit;
    use saccade_camera::Encoding;
    use saccade_contract::{Intrinsics, Pose, PoseError, RobotCamera};

    use super::*;

    #[test]
    fn only_a_camera_whose_pose_was_measured_gets_a_new_reference_view() {
        let (mut robot, names) = (Robot::new("arm", "", Vec::new()), ["front", "wrist"]);
        robot.cameras =
            names.map(|name| RobotCamera::new(name, "", Pose::IDENTITY, Intrinsics::pinhole(32, 24, 1.0))).into();
        let error = PoseError { position: 0.0, angle: 0.0 };
        let front = CameraFit { name: "front".to_owned(), pose: Pose::IDENTITY, error, views: 1, rms_px: 0.0 };
        let fit = PoseFit { cameras: vec![front], offsets: Vec::new(), rms_px: 0.0, warnings: Vec::new() };
        let frame =
            Frame { encoding: Encoding::Yuyv([32, 24]), ..Frame::new(vec![128_u8; 2 * 32 * 24], 0, Duration::ZERO) };
        replace_reference_views(&mut robot, &fit, &names.map(|name| (name, &frame)), &[], |_, _| {});
        assert_eq!([0, 1].map(|index| robot.cameras[index].reference.is_some()), [true, false]);
    }
}
