//! The robots' shipped policies, in the tasks that are built in.

use std::path::Path;

use saccade_contract::{PolicyFile, PolicyState};
use saccade_infer::Policy;
use saccade_sim::{Batch, Images, Outcome, Task};

const EPISODES: usize = 40;

/// How many episodes succeed, and each one's gripper angle at every step.
fn play(name: &str, task: &str) -> (usize, Vec<Vec<f32>>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../models/policies/{name}.onnx"));
    let (file, task) = (PolicyFile::load(&path).unwrap(), Task::load(task).unwrap());
    let (trained, built_in) = (file.contract(), task.contract());
    assert_eq!((trained.difference(built_in), &trained.servo_gain), (None, &built_in.servo_gain));

    let (mut policy, mut batch) = (Policy::new(&file).unwrap(), Batch::new(task.into(), EPISODES, 0));
    let (mut images, mut states) = (Images::default(), vec![PolicyState::new(trained); EPISODES]);
    let (mut successes, mut grippers) = (0, vec![Vec::new(); EPISODES]);
    let mut has_failed = [false; EPISODES];
    for _ in 0..batch.task().episode_steps() {
        batch.render(&Vec::from_iter(0..EPISODES), &mut images);
        for (index, (state, env)) in states.iter_mut().zip(batch.envs()).enumerate() {
            let stacks = images.rgb.iter().filter_map(|camera| camera.chunks(camera.len() / EPISODES).nth(index));
            state.set_inputs(env.policy_state(), stacks);
            grippers[index].push(state.state[5]);
        }
        policy.act(&mut states).unwrap();
        let actions: Vec<f32> = states.iter().flat_map(|state| &state.action).copied().collect();
        let steps = batch.step(&actions).iter().zip(&mut has_failed);
        successes = steps
            .map(|(step, has_failed)| {
                *has_failed |= step.outcome == Outcome::Terminated;
                usize::from(step.success == Some(true) && !*has_failed)
            })
            .sum();
    }
    (successes, grippers)
}

#[test]
fn lift_succeeds_on_servos_from_the_softest_to_the_stiffest() {
    let (successes, _) = play("so101-lift", "so101-lift-plain");
    assert!(successes >= 34, "{successes} of {EPISODES}");
}

#[test]
fn lift_succeeds_among_clutter_and_shadows() {
    let (successes, _) = play("so101-lift", "so101-lift");
    assert!(successes >= 30, "{successes} of {EPISODES}");
}

#[test]
fn the_go2_stays_up_when_pushed() {
    let (successes, _) = play("go2-walk", "go2-walk");
    assert!(successes >= 35, "{successes} of {EPISODES}");
}

#[test]
fn the_go2_crosses_stairs() {
    let (successes, _) = play("go2-terrain", "go2-stairs");
    assert!(successes >= 22, "{successes} of {EPISODES}");
}

#[test]
fn reach_succeeds_and_does_not_pulse_its_gripper() {
    let (successes, grippers) = play("so101-reach", "so101-reach");
    assert!(successes >= 36, "{successes} of {EPISODES}");
    for angles in grippers {
        // What it travels besides the way from its first angle to its last.
        let travel: f32 = angles.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
        assert!(travel - (angles[angles.len() - 1] - angles[0]).abs() < 0.1, "{angles:?}");
    }
}
