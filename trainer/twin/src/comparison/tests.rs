//! Calibration finds the hidden errors. The images and the physics are the twin's, with no clock and no link.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::{DMat3, DQuat, DVec3};
use saccade_calibrate::{
    CollisionChecker, GrayImage, HandEye, Sample, StepResponse, Video, board_pose, camera_delay, fit_servos,
};
use saccade_contract::{Pose, Ramp, Response, Robot};
use saccade_sim::{Measurements, ObservationConfig, Task, World};
use saccade_support::InputError;

use super::{Comparison, compare, mounting};
use crate::camera::Webcam;
use crate::servo::RADIANS_PER_TICK;
use crate::{Options, description, operator};

struct Fixture {
    task: Arc<Task>,
    options: Options,
    believed: Robot,
    actual: Robot,
}

fn fixture(cameras: &[&str], seed: u64) -> Fixture {
    let mut config = ObservationConfig::default();
    config.cameras = Some(cameras.iter().map(|name| (*name).to_owned()).collect());
    let task = Arc::new(Task::load("so101-lift").unwrap().with_observation(&config).unwrap());
    let options = Options { miscalibration: Some(seed), ..Options::default() };
    let believed = description::nominal(&task, "memory", &options);
    Fixture { actual: description::actual(&believed, &options), task, options, believed }
}

/// Visits the poses that hand-eye calibration asks for. Gives the result's errors, and its warnings.
fn hand_eye(fixture: &mut Fixture, poses: usize) -> Result<(Comparison, Vec<String>), InputError> {
    let Fixture { task, options, believed, actual } = fixture;
    for (own, actual) in believed.cameras.iter_mut().zip(&actual.cameras) {
        own.intrinsics = actual.intrinsics.clone();
    }
    let zeros = |robot: &Robot| -> Vec<f64> { robot.servos.iter().map(|servo| mounting(servo).unwrap().0).collect() };
    let scene = task.fitted_to(&Measurements::of(actual)).unwrap();
    let cameras: Vec<usize> = (0..actual.cameras.len()).collect();
    let mut webcams: Vec<_> =
        cameras.iter().map(|&at| Webcam::new(&scene, at, &actual.cameras[at], options).unwrap()).collect();
    let (mut world, cards) = (World::new(task.clone(), 0.001), operator::placed_targets(actual, 0));
    let mut calibration = HandEye::new(believed, &cameras, board_pose(believed, None), "robot").unwrap();
    let mut capture = |world: &World| -> Vec<GrayImage> {
        let image =
            |webcam: &mut Webcam| GrayImage::from_rgb([640, 480], webcam.expose(&world.scene_state(), &cards).unwrap());
        webcams.iter_mut().map(image).collect()
    };
    let mut pose = CollisionChecker::new(&calibration.find_fixed_cameras(&capture(&world))?).mid_pose();
    for _ in 0..poses {
        let angles =
            pose.iter().zip(zeros(believed)).zip(zeros(actual)).map(|((read, own), actual)| read + own - actual);
        let angles: Vec<f64> = angles.collect();
        let lowest = actual.body_poses(&angles)[4..].iter().map(|body| body.position[2]).fold(1.0, f64::min);
        assert!(lowest > 0.04, "{pose:?} comes within {lowest} m of the desk");
        angles.iter().enumerate().for_each(|(joint, &angle)| world.set_angle(joint, angle));
        for camera in actual.cameras.iter().filter(|camera| camera.parent.is_none()) {
            let (top, jaw) =
                (DVec3::from(camera.pose.position), actual.body_poses(&angles)[6].apply([0.0, -0.08, 0.0]));
            let is_overhead = camera.pose.apply([0.0, 0.0, 1.0])[2] < top.z - 0.9;
            let on_tripod = if is_overhead { top } else { top.with_z(jaw[2].min(top.z)) };
            assert!(on_tripod.distance(jaw.into()) > 0.06, "{pose:?} reaches the camera or its tripod");
        }
        calibration.add_images(&pose, &capture(&world))?;
        let Some(next) = calibration.next_pose(&pose) else { break };
        pose = next;
    }
    let fit = calibration.finish()?;
    fit.apply(believed);
    Ok((compare(believed, actual), fit.warnings))
}

#[test]
fn the_hidden_errors_are_as_large_as_the_manual_says() {
    let Fixture { believed, actual, .. } = fixture(&["front", "wrist"], 11);
    let Comparison { cameras, joints, .. } = compare(&believed, &actual);
    for ((error, own), actual) in cameras.iter().zip(&believed.cameras).zip(&actual.cameras) {
        let widening = actual.intrinsics.field_of_view()[1] / own.intrinsics.field_of_view()[1] - 1.0;
        let found = [error.position_mm, error.angle_degrees, widening.abs() * 100.0, error.delay_ms.unwrap()];
        assert_eq!(found.map(f64::round), [50.0, 8.0, 10.0, -60.0]);
    }
    assert!((4.0..=7.0).contains(&joints.iter().map(|joint| joint.zero_degrees.abs()).fold(0.0, f64::max)));
    let fractions: Vec<f64> =
        actual.servos.iter().map(|servo| (servo.response.unwrap().gain / 6.01 - 1.0).abs()).collect();
    assert!((0.08..0.15).contains(&fractions.into_iter().fold(0.0, f64::max)));
}

#[test]
fn two_cameras_find_their_poses_and_every_zero_but_the_grippers() {
    let (errors, warnings) = hand_eye(&mut fixture(&["front", "wrist"], 11), 14).unwrap();
    assert!(errors.cameras.iter().all(|camera| camera.position_mm < 3.0 && camera.angle_degrees < 0.5), "{errors:?}");
    assert!(errors.joints[..5].iter().all(|joint| joint.zero_degrees.abs() < 1.0), "{errors:?}");
    assert!(warnings.iter().any(|warning| warning.contains("cannot determine the zero of `gripper`")), "{warnings:?}");
}

/// With its one camera at `place`, looking at the desk before the arm. The robot file has it where the scene does.
fn with_tripod_at(place: [f64; 3]) -> Fixture {
    let mut fixture = fixture(&["front"], 11);
    let ahead = (DVec3::new(0.19, 0.0, 0.04) - DVec3::from(place)).normalize();
    let right = ahead.cross(DVec3::Z).normalize();
    let turn = DQuat::from_mat3(&DMat3::from_cols(right, ahead.cross(right), ahead));
    fixture.actual.cameras[0].pose = Pose { position: place, orientation: [turn.w, turn.x, turn.y, turn.z] };
    fixture
}

#[test]
fn a_tripod_is_found_and_avoided_wherever_it_stands() {
    // Within the arm's reach on the other side, and overhead.
    for place in [[0.2, -0.33, 0.3], [0.22, 0.01, 0.6]] {
        let (errors, warnings) = hand_eye(&mut with_tripod_at(place), 20).unwrap();
        assert!(errors.cameras[0].position_mm < 3.0 && errors.cameras[0].angle_degrees < 0.5, "{errors:?}");
        assert!(errors.joints[..5].iter().all(|joint| joint.zero_degrees.abs() < 1.0), "{place:?} {warnings:?}");
    }
}

#[test]
fn a_tripod_in_the_arms_way_is_refused_before_anything_moves() {
    let error = hand_eye(&mut with_tripod_at([0.46, 0.03, 0.33]), 0).unwrap_err().to_string();
    assert!(error.contains("move the camera"), "{error}");
}

#[test]
fn a_wrist_camera_alone_says_that_it_cannot_tell_its_own_turn_from_the_wrists() {
    // With the first, few poses show the board. With the second, the obvious ones put it behind the fingers.
    for seed in [8, 11] {
        let (errors, warnings) = hand_eye(&mut fixture(&["wrist"], seed), 8).unwrap();
        assert!(errors.joints[..4].iter().all(|joint| joint.zero_degrees.abs() < 1.0), "{errors:?}");
        let expected = "cannot determine the zero of `wrist_roll`";
        assert!(warnings.iter().any(|warning| warning.contains(expected)), "{warnings:?}");
    }
}

/// Makes the steps in MuJoCo, with commands this many milliseconds late, and servos that accelerate as they come from
/// the factory and are as weak as at 5 V. A `jammed` joint does not hear the commands.
fn step_responses(fixture: &Fixture, delay_ms: usize, jammed: Option<usize>) -> Vec<StepResponse> {
    let Fixture { task, believed, .. } = fixture;
    let (mut world, middle) = (World::new(task.clone(), 0.001), CollisionChecker::new(believed).mid_pose());
    world.set_backlash(0.01);
    middle.iter().enumerate().for_each(|(joint, &angle)| world.set_angle(joint, angle));
    // The bus's own 5 ms come on top of a servo's delay.
    let (mut target, mut on_the_way, mut ms) = (middle.clone(), VecDeque::from(vec![middle.clone(); delay_ms + 5]), 0);
    let mut responses = StepResponse::all(believed, "robot").unwrap();
    let mut ramps: Vec<_> = middle.iter().map(|&angle| Ramp::at_rest(angle)).collect();
    for StepResponse { steps, samples, max_acceleration, .. } in &mut responses {
        *max_acceleration = 7.7;
        let settling = (middle.clone(), std::time::Duration::from_millis(600));
        for (index, (goal, lasting)) in [&settling].into_iter().chain(&*steps).enumerate() {
            for _ in 0..lasting.as_millis() {
                target.iter_mut().zip(goal).for_each(|(target, goal)| *target += (goal - *target).clamp(-8e-4, 8e-4));
                on_the_way.push_back(target.clone());
                for (joint, heard) in on_the_way.pop_front().unwrap().into_iter().enumerate() {
                    let goal =
                        if jammed == Some(joint) { middle[joint] } else { ramps[joint].advance(heard, 7.7, 0.001) };
                    world.drive(joint, goal, 0.4, 0.75 * believed.servos[joint].max_torque);
                }
                assert!(world.step());
                ms += 1;
                if index > 0 && ms % 10 == 0 {
                    let read = |joint| (world.angle(joint) / RADIANS_PER_TICK).round() * RADIANS_PER_TICK;
                    let position = (0..6).map(read).collect();
                    samples.push(Sample { time: f64::from(ms) / 1e3, position, target: target.clone() });
                }
            }
        }
    }
    responses
}

#[test]
fn steps_give_the_gain_damping_backlash_and_both_delays() {
    let fixture = fixture(&["front"], 11);
    let responses = step_responses(&fixture, 70, None);
    let fit = fit_servos(&fixture.believed, &responses, "robot").unwrap();
    assert!((fit.command_delay - 0.07).abs() < 0.004, "{fit:?}");
    for joint in &fit.joints {
        let Response { gain, damping, backlash } = joint.response;
        let errors = [gain / (17.8 * 0.4), damping / 0.6, backlash / 0.01].map(|fraction| (fraction - 1.0).abs());
        assert!(errors[0] < 0.08 && errors[1] < 0.08 && errors[2] < 0.4, "{joint:?}");
        assert!(joint.held_out_error < joint.model_error / 10.0, "{joint:?}");
    }

    // Stripes that slide as the joints turn, seen 120 ms late.
    let frame = |sample: &Sample| {
        let shade = |at: u32| {
            (128.0 + 100.0 * (f64::from(at / 3) / 4.0 + 9.0 * sample.position.iter().sum::<f64>()).sin()) as u8
        };
        (sample.time + 0.12, GrayImage::from_rgb([40, 1], &(0..120).map(shade).collect::<Vec<_>>()))
    };
    let film: Video = responses.iter().flat_map(|response| response.samples.iter().step_by(3).map(frame)).collect();
    assert!((camera_delay(&responses, &film).unwrap() - 0.12).abs() < 0.005);
    let still: Video = film.iter().map(|(time, _)| (*time, film[0].1.clone())).collect();
    assert_eq!(camera_delay(&responses, &still), None);
}

#[test]
fn a_joint_that_does_not_follow_is_named() {
    let fixture = fixture(&["front"], 11);
    let error = fit_servos(&fixture.believed, &step_responses(&fixture, 0, Some(3)), "robot").unwrap_err();
    assert!(error.to_string().contains("`wrist_flex` hardly moved"), "{error}");
}

#[test]
fn a_joint_that_turns_the_wrong_way_ends_the_calibration_early() {
    let mut fixture = fixture(&["wrist"], 11);
    fixture.believed.bodies[1].hinge.as_mut().unwrap().axis = [0.0, 0.0, -1.0];
    let error = hand_eye(&mut fixture, 14).unwrap_err().to_string();
    assert!(error.contains("`reversed`") || error.contains("no board in view"), "{error}");
}
