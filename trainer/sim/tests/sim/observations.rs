use std::sync::Arc;

use saccade_sim::{Batch, ObservationConfig, ObservationKind, Task};

use crate::{edited_files, images};

fn batch(name: &str, choose: impl FnOnce(&mut ObservationConfig)) -> Batch {
    let mut config = ObservationConfig::default();
    choose(&mut config);
    let task = Task::load(name).unwrap().with_observation(&config).unwrap();
    // As a policy file or a checkpoint would carry it.
    Batch::new(Arc::new(Task::from_json(&task.to_json(), name).unwrap()), 1, 0)
}

#[test]
fn the_simulator_stacks_frames_exactly_as_a_robot_does() {
    let [mut single, mut stacked] = [1, 3].map(|frames| batch("so101-lift", |config| config.frames = Some(frames)));
    let contract = stacked.task().contract().clone();
    let mut robot = saccade_contract::PolicyState::new(&contract);
    for step in 0..8 {
        robot.observe_values(&contract, |_, _| 0.0, &images(&single).rgb);
        assert!(images(&stacked).rgb == robot.images, "step {step}");
        assert_eq!(single.step(&[1.0; 6]), stacked.step(&[1.0; 6]));
    }
    let (input, camera) = (&robot.images[0], &contract.cameras[0]);
    assert!(input[..camera.image_len()] != input[2 * camera.image_len()..]);
}

#[test]
fn a_depth_camera_gives_a_byte_for_each_pixel() {
    let images = images(&batch("hopper", |config| {
        (config.kind, config.depth, config.frames) = (Some(ObservationKind::Pixels), Some(true), Some(1));
    }));
    let expected: Vec<u8> =
        images.depth.unwrap()[0].iter().map(|metres| (metres / 4.0 * 255.0).round() as u8).collect();
    assert_eq!(images.rgb[0], expected);
    // The sky is beyond the range, and the hopper's near side is 1.95 m away.
    assert!(expected[0] == 255 && expected[16 * 32..17 * 32].iter().any(|byte| (123..=127).contains(byte)));
}

#[test]
fn the_wrist_camera_rides_on_the_gripper_and_the_fixed_one_does_not() {
    let both = batch("so101-lift", |config| config.cameras = Some(vec!["wrist".to_owned(), "front".to_owned()]));
    let cameras = &both.task().contract().cameras;
    assert_eq!([cameras[0].parent.as_deref(), cameras[1].parent.as_deref()], [Some("gripper"), None]);
    let nearest = |depths: &Vec<f32>| depths.iter().copied().fold(f32::INFINITY, f32::min);
    let [wrist, front] = images(&both).depth.unwrap().iter().map(nearest).collect::<Vec<_>>()[..] else { panic!() };
    assert!(wrist < 0.06 && front > 0.2, "{wrist} {front}");
}

#[test]
fn from_state_a_policy_gets_all_that_the_critic_does_and_no_robot_can_run_it() {
    let batch = batch("so101-reach", |config| config.kind = Some(ObservationKind::State));
    let (env, contract) = (&batch.envs()[0], batch.task().contract());
    assert!(env.policy_state() == env.privileged() && contract.cameras.is_empty());
    assert_eq!(env.privileged(), Batch::new(crate::reach(), 1, 0).envs()[0].privileged());
    let refusal = saccade_contract::Binding::new(contract, &batch.task().describe_robot(""), "").unwrap_err();
    assert!(refusal.to_string().contains("which this robot cannot supply"));
}

#[test]
fn a_cube_that_is_high_but_not_held_is_no_lift() {
    let files = ["robots/so101.xml", "scenes/so101-cube.xml", "worlds/so101-desk.toml", "tasks/so101-lift.toml"];
    let aloft = ("pos=\"0.22 0 0.0125\"", "pos=\"0.22 0 0.5\"");
    let unheld = ("success = [\"$grasped\", ", "success = [");
    let success = |edits: &[_]| Batch::new(edited_files(files, edits).unwrap(), 1, 0).step(&[0.0; 6])[0].success;
    assert_eq!([success(&[aloft]), success(&[aloft, unheld]), success(&[unheld])], [false, true, false].map(Some));
}
