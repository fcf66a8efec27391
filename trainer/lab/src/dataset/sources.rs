//! A dataset's episodes, from a recording or from a policy in the simulator.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use saccade_calibrate::LerobotUnits;
use saccade_contract::{Contract, Robot};
use saccade_record::Step;
use saccade_sim::OpenGlCamera;
use saccade_support::InputError;

use super::Args;
use super::lerobot::{Features, Frame, Writer};
use crate::episodes::Plan;
use crate::output::say;
use crate::real::Recording;
use crate::room::EPISODES_IN_A_ROOM;
use crate::runs::policy_at;
use crate::task_choice::task_for;

/// Of simulated frames: LeRobot's usual size.
const SIZE: [u32; 2] = [640, 480];
const JPEG_QUALITY: u8 = 90;

pub(super) fn read(path: &Path, args: &Args, writer: &mut Writer) -> Result<()> {
    let recording = Recording::read(path)?;
    let (units, cameras) = (units(&recording.robot, path)?, Vec::from_iter(recording.cameras()));
    let sizes =
        cameras.iter().map(|(_, camera)| (camera.name.clone(), [camera.intrinsics.width, camera.intrinsics.height]));
    writer.expect(features(&recording.robot, &recording.contract, sizes.collect(), path)?, path)?;
    let own = recording
        .policy
        .as_ref()
        .and_then(|policy| task_for(policy, None).ok())
        .map(|task| task.description().to_owned());
    let missing = || InputError::new(path.display(), "does not say what its task is", "say so with --single-task");
    let task = args.single_task.clone().or(own).ok_or_else(missing)?;
    for steps in recording.episodes().filter(|steps| !args.only_successes || recording.succeeded(steps) == Some(true)) {
        let frame = |step: &Step| {
            let images = cameras
                .iter()
                .map(|&(index, _)| Some(step.frames[index].raw.as_ref()?.bytes.to_vec()))
                .collect::<Option<_>>()?;
            Some(Frame {
                timestamp: step.time - steps[0].time,
                state: units.convert(&step.position),
                action: units.convert(&step.goal),
                images,
            })
        };
        let frames = Vec::from_iter(steps.iter().map_while(frame));
        if frames.len() < steps.len() {
            say!(
                "warning: {} lacks a frame of episode {}, which is cut short there",
                path.display(),
                steps[0].episode + 1
            );
        }
        writer.add(&frames, &task, recording.succeeded(steps) == Some(true))?;
    }
    Ok(())
}

/// The policy acts on training's images, and the dataset shows the same states in the twin's room.
pub(super) fn simulate(path: &Path, args: &Args, writer: &mut Writer) -> Result<()> {
    let (policy, room) = (policy_at(path)?, args.room.room()?);
    let task = Arc::new(args.meshes.apply(task_for(&policy, None)?)?);
    let (robot, contract) = (task.describe_robot(""), task.contract());
    let (units, views) =
        (units(&robot, path)?, Vec::from_iter((0..).zip(&contract.cameras).filter(|(_, it)| it.max_depth.is_none())));
    writer.expect(
        features(&robot, contract, views.iter().map(|(_, camera)| (camera.name.clone(), SIZE)).collect(), path)?,
        path,
    )?;
    let in_units = |positions: &[f64]| {
        units.convert(&Vec::from_iter(
            positions.iter().zip(&robot.joints).map(|(at, joint)| at / robot.transmission(&joint.name)),
        ))
    };
    for (wave, first) in (0..).zip((0..args.episodes.into()).step_by(EPISODES_IN_A_ROOM)) {
        let (count, seed) =
            (EPISODES_IN_A_ROOM.min(usize::from(args.episodes) - first), args.seed.rotate_left(32) ^ wave);
        let camera = |&(view, _): &(usize, _)| OpenGlCamera::new(&task, &room.options(view, SIZE, seed)?);
        let mut cameras = views.iter().map(camera).collect::<Result<Vec<_>, _>>()?;
        let episodes = Plan { observed_steps: usize::MAX, ..Plan::new(count, seed) }.play(&policy, &task)?;
        for episode in episodes.iter().filter(|episode| args.with_failures || episode.success != Some(false)) {
            let mut frames = Vec::new();
            for (index, step) in episode.observed.iter().enumerate() {
                let mut images = vec![Vec::new(); cameras.len()];
                for (camera, jpeg) in cameras.iter_mut().zip(&mut images) {
                    let rgb = camera.draw(&step.scene)?;
                    JpegEncoder::new_with_quality(jpeg, JPEG_QUALITY).encode(
                        rgb,
                        SIZE[0],
                        SIZE[1],
                        ExtendedColorType::Rgb8,
                    )?;
                }
                let timestamp = index as f64 * contract.control_period;
                frames.push(Frame { timestamp, state: in_units(&step.position), action: in_units(&step.goal), images });
            }
            writer.add(
                &frames,
                args.single_task.as_deref().unwrap_or(task.description()),
                episode.success == Some(true),
            )?;
        }
        say!("Played {} of {} simulated episodes.", first + count, args.episodes);
    }
    Ok(())
}

fn units(robot: &Robot, path: &Path) -> Result<LerobotUnits, InputError> {
    let remedy = "export the episodes of an arm with bus servos, such as an SO-101";
    LerobotUnits::of(robot).ok_or_else(|| InputError::new(path.display(), "its robot has no units in LeRobot", remedy))
}

fn features(robot: &Robot, contract: &Contract, cameras: Vec<(String, [u32; 2])>, path: &Path) -> Result<Features> {
    let rate = contract.control_period.recip();
    if (rate - rate.round()).abs() > 1e-6 {
        let cause = format!("runs at {rate:.2} Hz, and LeRobot takes only whole rates");
        bail!(InputError::new(path.display(), cause, "train with a whole `control_rate`"));
    }
    let robot_type = if robot.model == "so101" { "so_follower" } else { &robot.model }.to_owned();
    let names = robot.joints.iter().map(|joint| format!("{}.pos", joint.name)).collect();
    Ok(Features { robot_type, fps: rate.round() as u32, names, cameras })
}
