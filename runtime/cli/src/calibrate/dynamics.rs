//! `saccade calibrate dynamics`.

use saccade_calibrate::{Exercise, Film, JointFit, camera_delay, fit_servos};
use saccade_contract::{Response, Robot};
use saccade_control::{SystemClock, Waypoint};
use serde_json::{Map, json};

use super::eye::Eye;
use super::lookout::Lookout;
use super::pilot::{Outing, Pilot, Supervision};
use super::{Answer, arm};
use crate::streams::Streams;
use crate::{checklist, console};

const NOTICE: &str = "The robot will rise to the middle of its joints' ranges, and step each joint by up to 9° for some \
                      seconds. Take off the marker, and keep still: the cameras should see nothing else move.";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    supervision: Supervision,
}

pub(super) fn run(Args { supervision }: &Args) -> anyhow::Result<Answer> {
    let (path, clock) = (&supervision.robot, SystemClock::start());
    let mut robot = Robot::load(path)?;
    let is_unneeded = |mark: &String, name: &str| [checklist::lens(name), checklist::pose(name)].contains(mark);
    robot.to_check.retain(|mark| !robot.cameras.iter().any(|camera| is_unneeded(mark, &camera.name)));
    let (mut exercises, streams) = (Exercise::all(&robot, path.display())?, Streams::start()?);
    let conditions = arm::conditions_of(&robot, path)?;
    for (name, condition) in &conditions {
        let own = exercises.iter_mut().filter(|exercise| robot.joints[exercise.joint].name == *name);
        own.for_each(|exercise| exercise.max_acceleration = condition.max_acceleration);
    }
    let cameras = streams.open(&robot.cameras, clock).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut eyes: Vec<_> = robot.cameras.iter().zip(&cameras).map(|(it, camera)| Eye::new(it, camera, 8)).collect();
    let mut lookout = Lookout::new(&robot, robot.cameras.iter().zip(&cameras))?;

    let outing =
        Outing { supervision, robot: robot.clone(), notice: NOTICE, step_by_step: false, streams: &streams, clock };
    let films = outing.run(|pilot| exercise(pilot, &robot, &mut exercises, &mut eyes, &mut lookout))?;
    let fit = fit_servos(&robot, &exercises, path.display())?;
    let delays: Vec<_> =
        robot.cameras.iter().zip(&films).map(|(it, film)| (&it.name, camera_delay(&exercises, film))).collect();
    Robot::update(path, |robot| {
        fit.apply(robot);
        for servo in robot.servos.iter_mut().filter(|servo| fit.joints.iter().any(|fit| fit.name == servo.joint)) {
            servo.p_gain = conditions.iter().find(|(name, _)| *name == servo.joint).map(|(_, held)| held.p_gain);
        }
        for camera in &mut robot.cameras {
            camera.delay =
                delays.iter().find(|(name, _)| **name == camera.name).and_then(|(_, delay)| *delay).or(camera.delay);
        }
        Ok(())
    })?;

    let mut lines = vec![format!("{:<16}    gain  damping  backlash  held-out error (the model's)", "")];
    let (mut joints, mut cameras) = (Map::new(), Map::new());
    for JointFit { name, response: Response { gain, damping, backlash }, held_out_error, model_error, .. } in
        &fit.joints
    {
        let [play, error, before] = [backlash, held_out_error, model_error].map(|radians| radians.to_degrees());
        lines.push(format!("{name:<16}{gain:8.2}{damping:9.3}{play:9.2}°{error:15.2}° ({before:.2}°)"));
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
    Ok(Answer { object: json!({ "joints": joints, "command_delay": fit.command_delay, "cameras": cameras }), lines })
}

fn exercise(
    pilot: &mut Pilot,
    robot: &Robot,
    exercises: &mut [Exercise],
    eyes: &mut [Eye],
    lookout: &mut Lookout,
) -> anyhow::Result<Vec<Film>> {
    let mut films = vec![Film::new(); eyes.len()];
    for Exercise { joint, is_held_out, steps, samples, .. } in exercises {
        if !*is_held_out {
            console::note(format_args!("stepping {}", robot.joints[*joint].name));
        }
        pilot.settle(0.3)?;
        samples.push(pilot.sample.clone());
        for (goal, lasting) in steps.iter().cloned() {
            pilot.go(Waypoint::Step(goal, lasting), |sample| {
                samples.push(sample.clone());
                lookout.watch(sample);
                for (eye, film) in eyes.iter_mut().zip(&mut films) {
                    film.extend(eye.look()?.map(|(frame, picture)| (frame.arrived.as_secs_f64(), picture)));
                }
                Ok(())
            })?;
            lookout.verdict()?;
        }
    }
    Ok(films)
}
