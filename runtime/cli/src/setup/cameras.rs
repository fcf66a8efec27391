//! Finds the cameras, and asks which is which.

use std::path::{Path, PathBuf};

use saccade_camera::{Camera, Device};
use saccade_contract::{Robot, RobotCamera};
use saccade_control::SystemClock;
use saccade_support::{InputError, console, files};

use super::prompter::Prompter;
use crate::checklist;
use crate::draft::{self, CaptureMode};
use crate::streams::Streams;

/// A camera that delivers frames.
pub(super) struct Detected {
    source: String,
    mode: CaptureMode,
}

/// Opens each of `sources`, or with none each camera on this computer, and lists those that work.
pub(super) fn find(sources: &[String], robot: &Robot, path: &Path) -> anyhow::Result<Vec<Detected>> {
    let is_local = |source: &String| source.starts_with("/dev/");
    let devices = if sources.is_empty() || sources.iter().any(is_local) { Device::all() } else { Vec::new() };
    let listed: Vec<_> = devices.iter().map(|device| device.path.to_string_lossy().into_owned()).collect();
    let (mut found, wanted) = (Vec::<Detected>::new(), if sources.is_empty() { &listed } else { sources });
    for (index, source) in wanted.iter().enumerate().filter(|&(index, source)| !wanted[..index].contains(source)) {
        let node = Path::new(source).canonicalize().ok();
        let device = devices.iter().find(|device| node.is_some() && device.path.canonicalize().ok() == node);
        let mut camera = mounts(robot).swap_remove(0);
        camera.name = (index + 1).to_string();
        draft::attach(&mut camera, source, device.map_or(draft::DEFAULT_MODE, draft::preferred_mode));
        // With one camera there is nothing to tell apart.
        let snapshot = (wanted.len() > 1).then(|| path.with_extension(format!("camera-{}.jpg", found.len() + 1)));
        match probe(&camera, snapshot.as_deref()) {
            Ok(size @ [width, height]) => {
                found.push(Detected { source: source.clone(), mode: (size, camera.fps) });
                let name = device.map_or(String::new(), |device| format!("{}, ", device.name));
                let sees = snapshot.map_or(String::new(), |file| format!("; what it sees is in {}", file.display()));
                console::note(format_args!("  {}. {source} ({name}{width}×{height}){sees}", found.len()));
            }
            Err(error) if sources.is_empty() => console::note(format_args!("warning: {error:#}")),
            Err(error) => return Err(error),
        }
    }
    if found.is_empty() {
        let remedy = "plug one in, or name a device or an http:// stream with --camera";
        return Err(InputError::new("the cameras", "none was found that delivers images", remedy).into());
    }
    Ok(found)
}

/// Grabs one frame, saves it as `snapshot`, and returns its size.
fn probe(camera: &RobotCamera, snapshot: Option<&Path>) -> anyhow::Result<[u32; 2]> {
    let (size, frame) = Streams::start(SystemClock::start())?.block_on(Camera::first_frame(camera))?;
    if let Some(file) = snapshot {
        files::write_with_backup(file, &frame.to_jpeg()?)?;
    }
    Ok(size)
}

/// Saves a snapshot from each camera beside the robot file, for a user who has no other view of it.
pub(super) fn save_snapshots(robot: &Robot, path: &Path) -> Vec<PathBuf> {
    let save = |(number, camera): (usize, &RobotCamera)| {
        let file = path.with_extension(format!("camera-{number}.jpg"));
        probe(camera, Some(&file)).ok().map(|_| file)
    };
    (1..).zip(&robot.cameras).filter_map(save).collect()
}

/// The camera mounts that this robot can have, those on the arm first.
pub(super) fn mounts(robot: &Robot) -> Vec<RobotCamera> {
    let (mut mounts, builtin) = (robot.cameras.clone(), draft::builtin());
    let is_missing = |mount: &RobotCamera| {
        let fits = mount.parent.as_ref().is_none_or(|parent| robot.bodies.iter().any(|body| &body.name == parent));
        builtin.model == robot.model && fits && robot.cameras.iter().all(|own| own.name != mount.name)
    };
    mounts.extend(builtin.cameras.iter().filter(|mount| is_missing(mount)).cloned());
    mounts.sort_by_key(|mount| mount.parent.is_none());
    mounts
}

/// Gives `robot` exactly the cameras that the user assigns. An unchanged one keeps its calibration.
pub(super) fn assign(user: &mut Prompter, robot: &mut Robot, found: &[Detected]) -> Result<(), InputError> {
    let (mounts, mut free, mut cameras) = (mounts(robot), Vec::from_iter(0..found.len()), Vec::new());
    for (index, mount) in mounts.iter().enumerate() {
        let name = &mount.name;
        let location = match &mount.parent {
            Some(_) if name == "wrist" => "is on the wrist".to_owned(),
            Some(body) => format!("is on the robot's `{body}`"),
            None => format!("stands still and looks at the robot, as `{name}`"),
        };
        let chosen = match (found.len(), &free[..]) {
            (_, []) => None,
            (1, _) if index + 1 == mounts.len() => Some(0),
            (1, _) => user.confirm(&format!("Is this the camera that {location}?"))?.then_some(0),
            _ => user.choose(&format!("Which camera {location}? Type its number, or just Enter for none."), &free)?,
        };
        let Some(Detected { source, mode }) = chosen.map(|at| &found[at]) else {
            checklist::remove_camera(robot, name);
            continue;
        };
        free.retain(|&at| Some(at) != chosen);
        let mut camera = mount.clone();
        let is_calibrated =
            robot.cameras.iter().any(|own| &own.name == name) && !checklist::has(robot, &checklist::lens(name));
        let is_same_size = [camera.intrinsics.width, camera.intrinsics.height] == mode.0;
        let question = format!("`{name}` was at {}. Is this the same camera, unmoved?", camera.source);
        if is_calibrated && (&camera.source == source || is_same_size && user.confirm(&question)?) {
            camera.source.clone_from(source);
        } else {
            draft::attach(&mut camera, source, *mode);
            [checklist::lens(name), checklist::pose(name)].iter().for_each(|entry| checklist::add(robot, entry));
        }
        console::note(format_args!("Camera `{name}` is {source}."));
        cameras.push(camera);
    }
    if cameras.is_empty() {
        return Err(InputError::new("the cameras", "none was chosen", "choose at least one: a policy sees through it"));
    }
    robot.cameras = cameras;
    checklist::remove(robot, checklist::CAMERAS);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::prompter::Script;

    fn assigned(robot: &mut Robot, sources: &[&str], script: &Script) -> Result<Vec<String>, InputError> {
        let found: Vec<_> =
            sources.iter().map(|&source| Detected { source: source.into(), mode: ([800, 600], 25.0) }).collect();
        assign(&mut Prompter::scripted(script), robot, &found)?;
        Ok(robot.cameras.iter().map(|it| format!("{} {} {:?}", it.name, it.source, it.parent)).collect())
    }

    fn camera_entries(robot: &Robot) -> Vec<&str> {
        robot.to_check.iter().map(String::as_str).filter(|entry| entry.starts_with("camera")).collect()
    }

    #[test]
    fn a_single_camera_is_the_wrists_or_the_fixed_one() {
        let cases = [("yes", "wrist", r#"wrist a Some("gripper")"#), ("no", "front", "front a None")];
        for (answer, name, expected) in cases {
            let mut robot = draft::builtin();
            assert_eq!(assigned(&mut robot, &["a"], &[("on the wrist", answer)]).unwrap(), [expected]);
            assert_eq!(camera_entries(&robot), [checklist::lens(name), checklist::pose(name)]);
            assert_eq!((robot.cameras[0].intrinsics.width, robot.cameras[0].fps), (800, 25.0));
        }
    }

    #[test]
    fn of_several_cameras_each_is_used_once_or_not_at_all() {
        let (sources, script) = (["laptop", "b", "c"], [("wrist", "3"), ("stands", "3"), ("stands", "2")]);
        let both = assigned(&mut draft::builtin(), &sources, &script).unwrap();
        assert_eq!(both, [r#"wrist c Some("gripper")"#, "front b None"]);
        assert!(assigned(&mut draft::builtin(), &sources, &[("wrist", ""), ("stands", "")]).is_err());
    }

    #[test]
    fn a_calibration_follows_a_camera_to_a_new_address_only_if_it_is_the_same_one() {
        let mut robot = draft::builtin();
        assigned(&mut robot, &["a"], &[("wrist", "no")]).unwrap();
        (robot.to_check, robot.cameras[0].intrinsics.fx) = (Vec::new(), 777.0);
        assigned(&mut robot, &["b"], &[("wrist", "no"), ("same camera", "yes")]).unwrap();
        let camera = &robot.cameras[0];
        assert_eq!((camera.intrinsics.fx, camera.source.as_str(), robot.to_check.len()), (777.0, "b", 0));
        assigned(&mut robot, &["c"], &[("wrist", "no"), ("same camera", "no")]).unwrap();
        assert_eq!(camera_entries(&robot), [checklist::lens("front"), checklist::pose("front")]);
    }
}
