//! Hopper and walker against their published definitions, worked out here from the observations.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Outcome, Task};

use crate::edited_files;

/// Takes random actions, and has `expect` give each step's reward and whether it terminates.
fn check(name: &str, expect: impl Fn(&[f32], f32) -> (f32, bool)) {
    let mut batch = Batch::new(Arc::new(Task::load(name).unwrap()), 1, 0);
    let (mut rng, mut terminations) = (Pcg32::seed_from_u64(0), 0);
    for _ in 0..2000 {
        let action: Vec<f32> = (0..batch.task().contract().action_len()).map(|_| rng.random_range(-1.0..1.0)).collect();
        let step = batch.step(&action)[0];
        let (reward, ends) = expect(batch.envs()[0].policy_state(), action.iter().map(|value| value * value).sum());
        let is_terminated = step.outcome == Outcome::Terminated;
        assert!((step.reward - reward).abs() < 1e-3 && is_terminated == ends, "{step:?} {reward}");
        if ends {
            terminations += 1;
            batch.reset(0);
        }
    }
    assert!(terminations > 5);
}

#[test]
fn the_hopper_is_rewarded_and_stopped_as_published() {
    check("hopper", |state, effort| {
        let &[z, pitch, _, _, _, forward, ..] = state else { panic!() };
        let height = (z + 0.3).clamp(-1.0, 3.0);
        let for_height = if height >= 0.0 { height } else { -200.0 * height * height };
        let reward = forward + for_height + 1.0 - (pitch / 30_f32.to_radians()).powi(2) - 0.1 * effort;
        (reward, z < -0.45 || state[5..].iter().any(|speed| speed.abs() > 100.0))
    });
}

#[test]
fn the_walker_is_rewarded_and_stopped_as_published() {
    check("walker", |state, effort| {
        let (z, pitch, forward) = (state[0], state[1], state[8]);
        let too_fast = state[8..].iter().any(|speed| speed.abs() > 100.0);
        (forward + 0.1 - 0.01 * effort, !(-0.5..=0.7).contains(&z) || pitch.abs() > 1.0 || too_fast)
    });
}

#[test]
fn an_episode_starts_at_rest_with_every_coordinate_scattered() {
    for (name, coordinates) in [("hopper", 5), ("walker", 8)] {
        let batch = Batch::new(Arc::new(Task::load(name).unwrap()), 200, 0);
        let contract = batch.task().contract();
        assert_eq!((contract.control_period, contract.episode_steps), (0.01, Some(1000)));
        assert_eq!(contract.state_len(), 2 * coordinates + 1);
        for index in 0..contract.state_len() {
            let farthest = batch.envs().iter().map(|env| env.policy_state()[index].abs()).fold(0.0, f32::max);
            assert!(if index < coordinates { (0.045..=0.05).contains(&farthest) } else { farthest == 0.0 }, "{index}");
        }
    }
}

#[test]
fn a_task_with_no_robot_refuses_what_needs_one() {
    for (old, new, expected) in [
        ("looks = [", "dynamics = [{ term = \"backlash\", degrees = [0, 1] }]\nlooks = [", "has no robot"),
        ("<motor ctrlrange=\"-1 1\"/>", "", "give it a ctrlrange"),
        ("joint = \"pitch\"", "joint = \"pich\"", "did you mean `pitch`?"),
        ("unit = 0.5235987755982988", "unit = 0", "at least 1e-6"),
    ] {
        let files = ["scenes/planar.xml", "scenes/hopper.xml", "tasks/hopper.toml"];
        let message = edited_files(files, &[(old, new)]).err().unwrap_or_else(|| panic!("{new} was accepted"));
        assert!(message.contains("hopper.toml") && message.contains(expected), "{message}");
    }
}
