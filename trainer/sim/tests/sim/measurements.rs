//! A task that is centred on one robot.

use std::sync::Arc;

use image::{Rgb, RgbImage};
use saccade_contract::{Binding, Contract, Intrinsics, Joint, PoseError, Response, Robot, RobotCamera};
use saccade_sim::{Batch, Images, Measurements, ObservationConfig, Task};

use crate::{Folder, images, reach};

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
    let uncropped = crate::edited(&[("crop_height = 0.09", "")]).unwrap();
    let json = uncropped.fitted_to(&Measurements::of(&robot)).unwrap().to_json();
    assert!(!json.contains("secret"));
    let task = Task::from_json(&json, "policy").unwrap();
    let (contract, camera) = (task.contract(), &task.contract().cameras[0]);
    assert!(camera.pose.displacement_to(&robot.cameras[0].pose).as_flattened().iter().all(|part| part.abs() < 1e-9));
    // The lens is narrower than the scene's 48°, and the pose is less sure than 5 mm but surer than half a degree.
    let view = [camera.view.field_of_view()[1].to_degrees(), camera.position_spread, camera.angle_spread.to_degrees()];
    let found = [&view[..], &contract.camera_delay, &contract.command_delay].concat();
    let expected = [40.0, 0.02, 0.5, 0.15, 0.25, 0.0, 0.03];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9), "{found:?}");
    let models = task.describe_robot("").servos.into_iter().map(|servo| servo.mechanics.unwrap());
    assert_eq!(models.map(|model| [model.gain, model.damping]).take(2).collect::<Vec<_>>(), [[17.8, 0.6], [7.0, 0.9]]);
    assert_eq!(task.fitted_to(&Measurements::default()).unwrap().to_json(), uncropped.to_json());
}

#[test]
fn a_doubtful_zero_widens_only_its_own_joints_offsets() {
    let task = Folder::new().task("extends = 'so101-reach'\nrobot.start_spread = 0").unwrap();
    let task = Arc::new(task.fitted_to(&Measurements::of(&measured_robot(&task))).unwrap());
    let batch = Batch::new(task.clone(), 60, 0);
    let widest = |joint: usize| {
        let angles = batch.envs().iter().map(|env| f64::from(env.scene_state().positions()[joint]));
        angles.map(|angle| (angle - task.contract().start_pose[joint]).abs()).fold(0.0, f64::max)
    };
    assert!((0.08..0.1).contains(&widest(0)) && (0.01..0.018).contains(&widest(2)), "{} {}", widest(0), widest(2));
}

fn fitted(task: &str, robot: &Robot) -> Result<Task, String> {
    let task = Task::load(task).unwrap().fitted_to(&Measurements::of(robot)).map_err(|error| error.to_string())?;
    task.check_feasible().map_err(|error| error.to_string()).map(|()| task)
}

/// An SO-101 with these cameras, each where the scene has `front`, or `wrist` if it has a parent.
fn robot_with(cameras: &[(&str, Option<&str>)]) -> Robot {
    let task = Task::load("so101-place").unwrap();
    let mut robot = task.describe_robot("");
    for &(name, parent) in cameras {
        let like = &task.contract().cameras[usize::from(parent.is_none())];
        let mut camera = RobotCamera::new(name, "", like.pose, Intrinsics::pinhole(640, 480, 1.0));
        camera.parent = parent.map(str::to_owned);
        robot.cameras.push(camera);
    }
    robot
}

fn cameras_of(task: &Task) -> Vec<(&str, Option<&str>)> {
    task.contract().cameras.iter().map(|camera| (camera.name.as_str(), camera.parent.as_deref())).collect()
}

/// Through each camera, of the scene as it was written.
fn nominal_images(task: Task) -> Vec<Vec<u8>> {
    let (batch, mut images) = (Batch::new(task.into(), 1, 0), Images::default());
    batch.render_states(&[(&batch.envs()[0].scene_state(), None)], &mut images);
    images.rgb
}

#[test]
fn the_policy_looks_through_the_robots_cameras_unless_it_is_told_otherwise() {
    let (front, wrist) = (("front", None), ("wrist", Some("gripper")));
    let others = [("<top> & \"side\"", None), ("front", Some("gripper")), ("elbow", Some("lower_arm"))];
    for cameras in [&[front][..], &[wrist], &[wrist, front], &others] {
        for task in ["so101-reach", "so101-lift", "so101-place"] {
            let (robot, mut larger) = (robot_with(cameras), ObservationConfig::default());
            larger.size = Some(80);
            let task = Task::from_json(&fitted(task, &robot).unwrap().with_observation(&larger).unwrap().to_json(), "")
                .unwrap();
            assert_eq!(cameras_of(&task), cameras);
            assert_eq!(cameras_of(&task.unfitted().unwrap()), cameras);
            assert!(task.contract().cameras.iter().all(|camera| camera.position_spread == 0.01));
            Binding::new(task.contract(), &robot, "").unwrap();
        }
    }
    let mut chosen = ObservationConfig::default();
    chosen.cameras = Some(vec!["wrist".to_owned()]);
    let task = fitted("so101-reach", &robot_with(&[front, wrist])).unwrap();
    assert_eq!(cameras_of(&task.with_observation(&chosen).unwrap()), [wrist]);
}

#[test]
fn a_camera_sees_the_same_whatever_it_is_called() {
    let seen = |names: [&str; 2]| {
        nominal_images(fitted("so101-lift", &robot_with(&[(names[0], None), (names[1], Some("gripper"))])).unwrap())
    };
    let usual = seen(["front", "wrist"]);
    assert!(usual[0] != usual[1] && seen(["tripod", "hand"]) == usual && seen(["wrist", "front"]) == usual);
}

#[test]
fn a_fixed_camera_is_cropped_to_the_cubes_places_and_shows_the_cube_where_its_lens_does() {
    let mut robot = robot_with(&[("front", None)]);
    robot.cameras[0].pose = robot.cameras[0].pose.displaced([0.0; 3], [0.05, 0.2, 0.3]);
    robot.cameras[0].intrinsics.distortion = vec![-0.15];
    robot.cameras[0].pose_error = Some(PoseError { position: 0.002, angle: 0.003 });
    let task = Arc::new(fitted("so101-lift-plain", &robot).unwrap());
    let camera = &task.contract().cameras[0];
    Binding::new(task.contract(), &robot, "").unwrap();
    assert!(camera.view.field_of_view()[1] < 40_f64.to_radians() && (camera.view.cx - 31.5).abs() > 10.0, "{camera:?}");
    assert_eq!([camera.position_spread, camera.angle_spread], [0.005, 0.5_f64.to_radians()]);

    let (batch, mut images, mut errors) = (Batch::new(task.clone(), 60, 0), Images::default(), Vec::new());
    for env in batch.envs() {
        let state = env.scene_state();
        batch.render_states(&[(&state, None)], &mut images);
        let is_red = |&at: &usize| images.rgb[0][3 * at] / 2 > images.rgb[0][3 * at + 1];
        let red: Vec<usize> = (0..64 * 64).filter(is_red).collect();
        let mean = |of: fn(&usize) -> usize| red.iter().map(of).sum::<usize>() as f64 / red.len() as f64;
        let [x, y, z] = camera.pose.inverse().apply([6, 7, 8].map(|at| f64::from(state.positions()[at])));
        let [column, row] = camera.view.project([x / z, y / z]);
        assert!([column, row].iter().all(|at| (4.0..59.0).contains(at)), "{column} {row}");
        errors.push((mean(|at| at % 64) - column).hypot(mean(|at| at / 64) - row));
    }
    // The gripper hides part of a few.
    assert!(errors.iter().filter(|&&pixels| pixels < 0.5).count() >= 50, "{errors:?}");
}

#[test]
fn training_keeps_within_the_robots_range_speed_acceleration_and_torque() {
    let mut robot = robot_with(&[("front", None)]);
    robot.joints[4] = Joint::new("wrist_roll", [-0.3, 3.0], 0.5, 5.0);
    (robot.servos[4].max_torque, robot.servos[5].max_torque) = (0.5, 1.0);
    let task = Arc::new(fitted("so101-lift", &robot).unwrap());
    let contract = task.contract();
    assert_eq!(contract.joints[4], Joint::new("wrist_roll", [-0.3, 2.7438473], 0.5, 5.0));
    assert_eq!(contract.max_torque, [1.0, 1.0, 1.0, 1.0, 0.5, 0.2]);

    let mut batch = Batch::new(task.clone(), 1, 0);
    let mut target = || {
        batch.step(&[0.0, 0.0, 0.0, 0.0, -1.0, 0.0]);
        batch.envs()[0].policy_state()[4] + batch.envs()[0].policy_state()[10]
    };
    let targets: Vec<f32> = (0..40).map(|_| target()).collect();
    let fastest = targets.windows(2).map(|pair| (pair[0] - pair[1]) / 0.05).fold(0.0, f32::max);
    assert!((targets[39] + 0.3).abs() < 1e-5 && (fastest - 0.5).abs() < 1e-3, "{targets:?}");
}

#[test]
fn a_measured_gain_is_varied_a_little_and_any_other_as_the_task_says() {
    let task = fitted("so101-reach", &measured_robot(&reach())).unwrap();
    assert_eq!(task.contract().servo_gain[..2], [[0.3 * 17.8, 1.3 * 17.8], [0.75 * 7.0, 1.3 * 7.0]]);
}

#[test]
fn what_cannot_be_trained_is_refused() {
    let refusal = |change: fn(&mut Robot)| {
        let mut robot = robot_with(&[("front", None)]);
        change(&mut robot);
        fitted("so101-lift", &robot).err().unwrap()
    };
    let turned_away =
        |robot: &mut Robot| robot.cameras[0].pose = robot.cameras[0].pose.displaced([0.0; 3], [0.0, 0.7, 0.0]);
    let soft = |robot: &mut Robot| robot.servos[1].response = Some(Response { gain: 1.0, damping: 0.6, backlash: 0.0 });
    for (found, expected) in [
        (refusal(|robot| robot.cameras[0].parent = Some("griper".to_owned())), "did you mean `gripper`?"),
        (refusal(|robot| robot.joints[3].range = [-1.0, 1.0]), "`wrist_flex` starts at 1.5, outside the robot's range"),
        (refusal(|robot| robot.servos[1].max_torque = 0.05), "its max_torque gives 0.15"),
        (refusal(soft), "`shoulder_lift` needs"),
        (refusal(turned_away), "can be seen by `front`"),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_fitted_task_of_either_format_opens_as_it_was_trained() {
    let [first, second] =
        [include_str!("../../fixtures/task-1-fitted.json"), include_str!("../../fixtures/task-2.json")]
            .map(|json| Task::from_json(json, "policy.onnx").unwrap().contract().clone());
    let facts = |contract: &Contract| {
        let camera = &contract.cameras[0];
        (contract.servo_gain[0], camera.position_spread, camera.view.cx == 3.5)
    };
    assert_eq!(facts(&first), ([0.7 * 5.2, 1.3 * 5.2], 0.01, true));
    assert_eq!(facts(&second), ([0.75 * 5.2, 1.3 * 5.2], 0.005, false));
}

#[test]
fn a_run_of_format_1_knows_its_robot_again() {
    let began = Task::from_json(include_str!("../../fixtures/task-1-fitted.json"), "checkpoint").unwrap();
    let (mut robot, earlier) = (reach().describe_robot(""), began.measurements());
    robot.cameras = vec![earlier.camera("front").unwrap().clone()];
    robot.link.command_delay = Some(0.01 + 0.06);
    let response = Response { gain: 5.2, damping: 0.6, backlash: 0.5_f64.to_radians() };
    robot.servos.iter_mut().for_each(|servo| servo.response = Some(response));
    assert_eq!(&Measurements::of(&robot).in_format_of(earlier), earlier);
    robot.servos[0].response = None;
    assert_ne!(&Measurements::of(&robot).in_format_of(earlier), earlier);
}

#[test]
fn a_desks_photo_takes_the_tables_place_in_about_half_of_the_episodes() {
    let folder = Folder::new();
    let path = folder.0.path().join("desk.png");
    RgbImage::from_pixel(40, 30, Rgb([0, 255, 0])).save(&path).unwrap();
    let task = Task::from_json(&reach().with_desk_photo(&path).unwrap().to_json(), "policy").unwrap();
    let images = images(&Batch::new(task.into(), 60, 0));
    let is_green = |pixel: &[u8]| pixel[1] > 130 && pixel[0].max(pixel[2]) < 25;
    let shows_desk = |image: &&[u8]| image.chunks(3).filter(|pixel| is_green(pixel)).count() > 64 * 64 * 3 / 4;
    assert!((20..=40).contains(&images.rgb[0].chunks(64 * 64 * 3).filter(shows_desk).count()));
}
