//! A task that is centred on one robot.

use std::sync::Arc;

use image::{Rgb, RgbImage};
use saccade_contract::{Intrinsics, PoseError, Response, Robot, RobotCamera};
use saccade_sim::{Batch, Images, Measurements, Task};

use crate::{Folder, reach};

fn measured_robot(task: &Task) -> Robot {
    let (mut robot, trained) = (task.describe_robot("/dev/secret"), &task.contract().cameras[0]);
    let pose = trained.pose.displaced([0.03, 0.0, 0.04], [0.0, 0.1, 0.0]);
    let mut camera = RobotCamera::new("front", "/dev/secret", pose, Intrinsics::pinhole(640, 480, 40_f64.to_radians()));
    (camera.delay, camera.fps, camera.pose_error) =
        (Some(0.18), 25.0, Some(PoseError { position: 0.02, angle: 0.001 }));
    (robot.cameras, robot.link.command_delay) = (vec![camera], Some(0.01));
    robot.servos[1].response = Some(Response { gain: 7.0, damping: 0.9, backlash: 0.02 });
    robot.servos[0].zero_error = Some(0.1);
    robot
}

#[test]
fn cameras_servos_and_delays_are_centred_on_the_robot_file_and_travel_with_the_task() {
    let robot = measured_robot(&reach());
    let json = reach().fitted_to(&Measurements::of(&robot)).unwrap().to_json();
    assert!(!json.contains("secret"));
    let task = Task::from_json(&json, "policy").unwrap();
    let (contract, camera) = (task.contract(), &task.contract().cameras[0]);
    assert!(camera.pose.displacement_to(&robot.cameras[0].pose).as_flattened().iter().all(|part| part.abs() < 1e-9));
    // The lens is narrower than the scene's 48°, and the pose less sure than the task's 1 cm.
    let view = [camera.view.field_of_view()[1].to_degrees(), camera.position_spread, camera.angle_spread.to_degrees()];
    let found = [&view[..], &contract.camera_delay, &contract.command_delay].concat();
    let expected = [40.0, 0.02, 1.0, 0.15, 0.25, 0.0, 0.03];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9), "{found:?}");
    let models = task.describe_robot("").servos.into_iter().map(|servo| servo.mechanics.unwrap());
    assert_eq!(models.map(|model| [model.gain, model.damping]).take(2).collect::<Vec<_>>(), [[17.8, 0.6], [7.0, 0.9]]);
    assert_eq!(task.fitted_to(&Measurements::default()).unwrap().to_json(), reach().to_json());
}

#[test]
fn a_doubtful_zero_widens_only_its_own_joints_offsets() {
    let task = Folder::new().task("extends = 'so101-reach'\nrobot.start_spread = 0").unwrap();
    let task = Arc::new(task.fitted_to(&Measurements::of(&measured_robot(&task))).unwrap());
    let batch = Batch::new(task.clone(), 60, 0);
    let widest = |joint: usize| {
        let offsets = batch
            .envs()
            .iter()
            .map(|env| f64::from(env.moment().positions()[joint]) - task.contract().start_pose[joint]);
        offsets.map(f64::abs).fold(0.0, f64::max)
    };
    assert!((0.08..0.1).contains(&widest(0)) && (0.01..0.018).contains(&widest(2)), "{} {}", widest(0), widest(2));
}

#[test]
fn a_camera_on_another_body_is_refused() {
    let mut robot = measured_robot(&reach());
    robot.cameras[0].parent = Some("gripper".to_owned());
    let error = reach().fitted_to(&Measurements::of(&robot)).err().unwrap().to_string();
    assert!(error.contains("on the world in the scene, and on gripper in the robot file"), "{error}");
}

#[test]
fn a_desks_photo_takes_the_tables_place_in_about_half_of_the_episodes() {
    let folder = Folder::new();
    let path = folder.0.path().join("desk.png");
    RgbImage::from_pixel(40, 30, Rgb([0, 255, 0])).save(&path).unwrap();
    let task = Task::from_json(&reach().with_desk_photo(&path).unwrap().to_json(), "policy").unwrap();
    let (batch, mut images) = (Batch::new(task.into(), 60, 0), Images::default());
    batch.render(&Vec::from_iter(0..60), &mut images);
    let is_green = |pixel: &[u8]| pixel[1] > 130 && pixel[0].max(pixel[2]) < 25;
    let shows_desk = |image: &&[u8]| image.chunks(3).filter(|pixel| is_green(pixel)).count() > 64 * 64 * 3 / 4;
    assert!((20..=40).contains(&images.rgb[0].chunks(64 * 64 * 3).filter(shows_desk).count()));
}
