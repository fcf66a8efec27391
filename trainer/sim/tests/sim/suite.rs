//! What the paper's tasks need: packaged models, legged robots' terms and orientation goals.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_3};

use saccade_sim::{Batch, Difficulty, Task};

use crate::terms::{assert_near, batch};
use crate::{Folder, assert_mentions};

#[test]
fn a_packaged_model_is_stored_as_its_checksum() {
    let task = Task::load("go2-walk").unwrap();
    let stored = task.to_json();
    assert!(!stored.contains("<inertial") && stored.contains("f0b33108277a"));
    let [before, after] = [task, Task::from_json(&stored, "policy.onnx").unwrap()].map(|task| {
        let mut batch = Batch::new(task.into(), 1, 0);
        batch.step(&[0.2; 12]);
        batch.privileged(0).to_vec()
    });
    assert_eq!(before, after);
    let newer = Task::from_json(&stored.replace("f0b33108277a", "000000000000"), "policy.onnx");
    assert_mentions(&newer.err().unwrap().to_string(), &["policy.onnx", "update saccade"]);
    Folder::new().expect_error("extends = 'go2-walk'\nscene = 'unilab:../go2.xml'", &["outside its package"]);
}

#[test]
fn mirrored_actions_bring_about_the_mirrored_state() {
    let task = "extends = 'go2-walk'
        dynamics = []
        robot.start_spread = 0
        place = [{ body = 'base', x = [0, 0], y = [0, 0], z = [0.5, 0.5] }]
        observation.policy = [{ term = 'angular_velocity' }, { term = 'gravity' }, { term = 'joint_position', history = 2 }, { term = 'last_action' }]";
    let mut batch = batch(task, 2);
    let mirror = batch.task().mirror().unwrap();
    let reflect =
        |values: &[f32], by: &[(usize, f32)]| Vec::from_iter(by.iter().map(|&(from, sign)| sign * values[from]));
    let action = Vec::from_iter((0..12).map(|joint| (joint as f32).sin() / 2.0));
    for _ in 0..6 {
        batch.step(&[action.clone(), reflect(&action, &mirror.action)].concat());
    }
    assert!(batch.policy_state(0)[..3].iter().all(|spin| spin.abs() > 0.02), "{:?}", batch.policy_state(0));
    assert_near(batch.policy_state(1), &reflect(batch.policy_state(0), &mirror.state), 5e-3);

    let signs = Task::load("go2-walk").unwrap().mirror().unwrap().state;
    assert_eq!(signs[6..9], [(6, 1.0), (7, -1.0), (8, -1.0)], "forward, leftward and turning");
    let limping = Folder::new().task("extends = 'go2-walk'\nrobot.start_pose = { default = 0, FR_hip_joint = 0.3, FR_calf_joint = -1, FL_calf_joint = -1, RR_calf_joint = -1, RL_calf_joint = -1 }");
    assert_mentions(&limping.unwrap().mirror().unwrap_err().to_string(), &["`FR_hip_joint` has no mirror image"]);
}

#[test]
fn training_can_lighten_penalties_and_leaves_other_rewards_alone() {
    let task = "extends = 'hopper'
        reward = [{ term = 'bonus', weight = 3 }, { name = 'cost', term = 'bonus', weight = -2 }]";
    for (penalty_scale, expected) in [(1.0, 1.0), (0.25, 2.5), (0.0, 3.0)] {
        let mut batch = batch(task, 1);
        batch.set_difficulty(Difficulty { penalty_scale, ..Difficulty::TASKS_OWN });
        assert_eq!(batch.step(&[0.0; 3])[0].reward, expected);
    }
}

#[test]
fn training_can_push_more_often_than_the_task_does() {
    let task = "extends = 'go2-walk'
        dynamics = [{ term = 'push', seconds = 1, speed = 1 }]
        terminate = []
        more_scene_edits = [{ tag = 'option', set.gravity = '0 0 0' }]
        place.base.z = [2, 2]
        robot.start_spread = 0
        observation.estimate = [{ term = 'velocity', point = 'base' }]";
    for (push_rate, expected) in [(1.0, 2), (5.0, 10), (0.0, 0)] {
        let mut batch = batch(task, 1);
        batch.set_difficulty(Difficulty { push_rate, ..Difficulty::TASKS_OWN });
        batch.reset(0);
        let is_pushed = |_: &usize| {
            let before = batch.estimate(0).to_vec();
            batch.step(&[0.0; 12]);
            batch.estimate(0).iter().zip(before).any(|(now, before)| (now - before).abs() > 0.02)
        };
        assert_eq!((0..100).filter(is_pushed).count(), expected);
    }
}

#[test]
fn a_course_of_stairs_goes_up_to_a_landing_and_down_again() {
    let places = Vec::from_iter((0..8).map(|slab| [0.8 + 0.4 * f64::from(slab), 0.0]));
    let task = format!(
        "extends = 'go2-terrain'
        terrain.course = {{ slabs = 6, start = [1, 1], shares = [1, 0, 0], step_height = [0.1, 0.1] }}
        place = [{{ body = 'base', x = [0, 0], y = [0, 0], z = [1, 1] }}]
        observation.estimate = [{{ term = 'ground', point = 'base', places = {places:?} }}]"
    );
    let heights = [0.0, 0.1, 0.2, 0.2, 0.2, 0.2, 0.1, 0.0].map(|height| height - 1.0);
    assert_near(batch(&task, 1).estimate(0), &heights, 1e-5);
}

#[test]
fn a_heading_command_turns_the_robot_towards_it() {
    let task = "extends = 'go2-walk'
        resample_commands = { steps = 200, heading = { command = 'turning', degrees = [170, 170], gain = 0.5 } }
        place = [{ body = 'base', x = [0, 0], y = [0, 0], z = [0.4, 0.4], yaw_degrees = [-130, -130] }]";
    assert_near(&batch(task, 1).policy_state(0)[8..9], &[-FRAC_PI_3 / 2.0], 1e-5);
}

#[test]
fn an_orientation_goal_is_measured_by_the_angle_of_the_rotation_to_it() {
    let task = "extends = 'hopper'
        scene_additions = '<worldbody><body name=\"goal\"/><body name=\"still\" pos=\"0 3 0\"/></worldbody>'
        place = [{ body = 'goal', x = [4, 4], y = [0, 0], turn = { degrees = [90, 90], axes = [[2, 0, 0]] } }]
        points = { goal = { body = 'goal' }, still = { body = 'still' } }
        reward = [
            { term = 'orientation_error', from = 'still', to = 'goal', weight = 1 },
            { term = 'distance', from = 'still', to = 'goal', weight = 10 },
            { term = 'ramp', from = 'still', to = 'goal', distances = [4, 8], weight = 100 },
        ]
        success = [
            { term = 'oriented', from = 'still', to = 'goal', degrees = 91 },
            { term = 'none', of = [{ term = 'oriented', from = 'still', to = 'goal', degrees = 89 }] },
        ]
        observation.privileged = [{ term = 'orientation', point = 'goal', from = 'still' }, { term = 'angle', from = 'still', to = 'goal' }]";
    let mut batch = batch(task, 1);
    let step = batch.step(&[0.0; 3])[0];
    assert_near(batch.policy_state(0), &[1.0, 0.0, 0.0, 0.0, 0.0, 1.0, FRAC_PI_2], 1e-5);
    assert_near(&[step.reward], &[FRAC_PI_2.powi(2) + 50.0 + 75.0], 1e-4);
    assert_eq!(step.success, Some(true));
}
