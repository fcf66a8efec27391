//! `saccade calibrate dynamics`.

use saccade_calibrate::{JointFit, StepResponse, Video, camera_delay, fit_servos};
use saccade_contract::{Response, Robot};
use saccade_control::{SystemClock, Waypoint};
use saccade_support::console;
use serde_json::{Map, json};

use super::grabber::FrameGrabber;
use super::monitor::CameraMonitor;
use super::trajectory::{MotionArgs, TrajectoryClient};
use super::{Report, arm};
use crate::checklist;
use crate::streams::Streams;

const NOTICE: &str = "The robot will rise to the middle of its joints' ranges, and step each joint by up to 9° for some \
                      seconds. Take off the marker, and keep still: the cameras should see nothing else move.";

pub(super) fn run(args: &MotionArgs) -> anyhow::Result<Report> {
    let (path, clock) = (&args.robot, SystemClock::start());
    let mut robot = Robot::load(path)?;
    robot.cameras.clone().iter().for_each(|camera| checklist::remove_camera(&mut robot, &camera.name));
    let (mut tests, streams) = (StepResponse::all(&robot, path.display())?, Streams::start(clock)?);
    let statuses = arm::servo_statuses(&robot, path)?;
    for test in &mut tests {
        let status = statuses.get(&robot.joints[test.joint].name);
        test.max_acceleration = status.map_or(f64::INFINITY, |status| status.max_acceleration);
    }
    let cameras = streams.open(&robot.cameras).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut grabbers: Vec<_> =
        robot.cameras.iter().zip(&cameras).map(|(it, camera)| FrameGrabber::new(it, camera, 8)).collect();
    let mut monitor = CameraMonitor::new(&robot, &grabbers)?;

    let work = |client: &mut _| record_steps(client, &robot, &mut tests, &mut grabbers, &mut monitor);
    let videos = args.run(&robot, NOTICE, false, &streams, work)?;
    let fit = fit_servos(&robot, &tests, path.display())?;
    let delays: Vec<_> =
        robot.cameras.iter().zip(&videos).map(|(it, video)| (&it.name, camera_delay(&tests, video))).collect();
    Robot::update(path, |robot| {
        fit.apply(robot);
        for servo in robot.servos.iter_mut().filter(|servo| fit.joints.iter().any(|fit| fit.name == servo.joint)) {
            servo.p_gain = statuses.get(&servo.joint).map(|status| status.p_gain);
        }
        for camera in &mut robot.cameras {
            camera.delay =
                delays.iter().find(|(name, _)| **name == camera.name).and_then(|(_, delay)| *delay).or(camera.delay);
        }
    })?;

    let mut lines = vec![format!("{:<16}    gain  damping  backlash  held-out error (the model's)", "")];
    let (mut joints, mut cameras) = (Map::new(), Map::new());
    for JointFit { name, response, held_out_error, model_error, .. } in &fit.joints {
        let Response { gain, damping, backlash } = response;
        let [degrees, error, before] = [backlash, held_out_error, model_error].map(|radians| radians.to_degrees());
        lines.push(format!("{name:<16}{gain:8.2}{damping:9.3}{degrees:9.2}°{error:15.2}° ({before:.2}°)"));
        let entry = json!({
            "gain": gain, "damping": damping, "backlash": backlash, "held_out_error": held_out_error, "model_error": model_error,
        });
        joints.insert(name.clone(), entry);
    }
    lines.push(format!("Commands take effect after {:.0} ms.", fit.command_delay * 1e3));
    for (name, delay) in delays {
        lines.push(match delay {
            Some(delay) => format!("Camera `{name}`'s frames arrive after {:.0} ms.", delay * 1e3),
            None => format!("warning: camera `{name}` did not see the robot move, so its delay stays as it was"),
        });
        cameras.insert(name.clone(), json!({ "delay": delay }));
    }
    lines.push(format!("Saved in {}.", path.display()));
    Ok(Report { object: json!({ "joints": joints, "command_delay": fit.command_delay, "cameras": cameras }), lines })
}

fn record_steps(
    client: &mut TrajectoryClient,
    robot: &Robot,
    tests: &mut [StepResponse],
    grabbers: &mut [FrameGrabber],
    monitor: &mut CameraMonitor,
) -> anyhow::Result<Vec<Video>> {
    let mut videos = vec![Video::new(); grabbers.len()];
    for StepResponse { joint, is_held_out, steps, samples, .. } in tests {
        if !*is_held_out {
            console::note(format_args!("stepping {}", robot.joints[*joint].name));
        }
        client.settle(0.3)?;
        samples.push(client.sample.clone());
        for (goal, duration) in steps.iter().cloned() {
            client.execute(Waypoint::Step(goal, duration), |sample| {
                samples.push(sample.clone());
                monitor.update(sample);
                for (grabber, video) in grabbers.iter_mut().zip(&mut videos) {
                    video.extend(grabber.grab()?.map(|(frame, image)| (frame.arrived.as_secs_f64(), image)));
                }
                Ok(())
            })?;
            monitor.check()?;
        }
    }
    Ok(videos)
}
