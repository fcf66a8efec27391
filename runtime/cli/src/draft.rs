//! A robot file to start from, with all that is a guess listed in `to_check`.

use std::path::Path;

use saccade_camera::{Device, Mode};
use saccade_contract::{
    ControllerKind, FrameFormat, GO2_MODEL, Intrinsics, PolicyCamera, PolicyFile, Robot, RobotCamera,
};
use saccade_support::{InputError, files};

use crate::checklist;

/// A typical webcam's vertical field of view, in radians.
const TYPICAL_FOV: f64 = 0.85;
const PREFERRED_SIZE: [u32; 2] = [640, 480];
/// A RealSense D435's smallest mode, and its field of view.
const DEPTH_SIZE: [u32; 2] = [424, 240];
const DEPTH_FOV: f64 = 1.012;
const PREFERRED_FPS: f64 = 30.0;

/// A camera's frame size and rate.
pub(crate) type CaptureMode = ([u32; 2], f64);
pub(crate) const DEFAULT_MODE: CaptureMode = (PREFERRED_SIZE, PREFERRED_FPS);

pub(crate) fn builtin() -> Robot {
    with_guesses(saccade_calibrate::builtin_robot())
}

pub(crate) fn from_policy(policy: &PolicyFile) -> Result<Robot, InputError> {
    let go2 = (policy.contract().robot.as_deref() == Some(GO2_MODEL)).then(Robot::go2);
    let Some(mut robot) = policy.robot()?.or(go2) else {
        let remedy = "write the robot file by hand (see docs/robot.md)";
        return Err(InputError::new(policy.path().display(), "does not describe its robot", remedy));
    };
    let guess = |trained: &PolicyCamera| {
        let ([width, height], [_, needed_fov]) = (PREFERRED_SIZE, trained.view.field_of_view());
        let lens = Intrinsics::pinhole(width, height, TYPICAL_FOV.max(needed_fov));
        let (parent, format) = (trained.parent.clone(), trained.max_depth.map(|_| FrameFormat::Z16));
        let lens = if format.is_some() {
            Intrinsics::pinhole(DEPTH_SIZE[0], DEPTH_SIZE[1], DEPTH_FOV.max(needed_fov))
        } else {
            lens
        };
        RobotCamera { parent, format, ..RobotCamera::new(&trained.name, "", trained.pose, lens) }
    };
    robot.cameras = policy.contract().cameras.iter().map(guess).collect();
    Ok(with_guesses(robot))
}

fn with_guesses(mut robot: Robot) -> Robot {
    if robot.has_legs() {
        (robot.link.interface, robot.to_check) = (Some(String::new()), vec![checklist::INTERFACE.to_owned()]);
    } else {
        (robot.link.port, robot.link.controller) = ("/dev/ttyACM0".to_owned(), ControllerKind::None);
        let entries = [checklist::LINK, checklist::SUPPLY, checklist::ZEROS, checklist::DIRECTIONS, checklist::LIMITS];
        robot.to_check = entries.map(str::to_owned).into();
    }
    let slides = robot.servos.iter().filter(|servo| servo.metres_per_radian.is_some());
    robot.to_check.extend(slides.map(|servo| checklist::transmission(&servo.joint)));
    for camera in &mut robot.cameras {
        camera.source = "/dev/video0".to_owned();
        match camera.has_depth() {
            true => robot.to_check.push(checklist::depth_camera(&camera.name)),
            false => robot.to_check.extend([checklist::lens(&camera.name), checklist::pose(&camera.name)]),
        }
    }
    robot
}

pub(crate) fn has_format(device: &Device, is_depth: bool) -> bool {
    device.modes.iter().flatten().any(|mode| (mode.format == FrameFormat::Z16) == is_depth)
}

pub(crate) fn preferred_mode(device: &Device) -> CaptureMode {
    let distance = |mode: &&Mode| {
        let pixels = mode.size[0].abs_diff(PREFERRED_SIZE[0]) + mode.size[1].abs_diff(PREFERRED_SIZE[1]);
        ((mode.fps - PREFERRED_FPS).abs().round() as u32, pixels)
    };
    let colour = device.modes.iter().flatten().filter(|mode| mode.format != FrameFormat::Z16);
    colour.min_by_key(distance).map_or(DEFAULT_MODE, |mode| (mode.size, mode.fps))
}

/// Gives `camera` a source, and a guess at its lens for that size.
pub(crate) fn attach(camera: &mut RobotCamera, source: &str, ([width, height], fps): CaptureMode) {
    let [_, fov] = camera.intrinsics.field_of_view();
    let guess = RobotCamera::new(&camera.name, source, camera.pose, Intrinsics::pinhole(width, height, fov));
    *camera = RobotCamera { fps, parent: camera.parent.take(), ..guess };
}

pub(crate) fn write(robot: &Robot, path: &Path) -> Result<(), InputError> {
    let text = robot.to_toml().map_err(|cause| InputError::new(path.display(), cause, "export the policy again"))?;
    files::write_atomic(path, format!("# docs/robot.md explains each key.\n{text}").as_bytes())
}
