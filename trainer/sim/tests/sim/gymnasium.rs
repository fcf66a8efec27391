//! The Gymnasium tasks beside the real Gymnasium, which `scripts/test` installs.

use std::process::{Command, Stdio};
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Outcome, Task, Transition};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Folder, project};

const EPISODES: usize = 8;
const RESETS: usize = 600;

#[derive(Debug, Deserialize)]
struct Step {
    observation: Vec<f32>,
    reward: f32,
    terminated: bool,
}

#[derive(Deserialize)]
struct Answer {
    episodes: Vec<Vec<Step>>,
    starts: Vec<Vec<f32>>,
    limit: u32,
    period: Option<f64>,
}

fn ask_gymnasium(question: &Value) -> Answer {
    let mut python = Command::new("python3");
    python.arg(project("tests/python/step_gymnasium.py")).env("PYTHONPATH", project(".native/test-python"));
    // Python's MuJoCo leaves a log in its working folder.
    let scratch = Folder::new();
    let mut python = python.current_dir(scratch.0.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    serde_json::to_writer(python.stdin.take().unwrap(), question).unwrap();
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap()
}

/// One whole episode of random actions, and what Gymnasium needs to repeat it.
fn play(batch: &mut Batch, rng: &mut Pcg32) -> (Vec<Step>, Value) {
    batch.reset(0);
    let state = serde_json::to_value(&batch.envs()[0]).unwrap()["state"]["physics"].take();
    let observe = |batch: &Batch| batch.envs()[0].policy_state().to_vec();
    let (mut steps, mut actions) = (vec![Step { observation: observe(batch), reward: 0.0, terminated: false }], vec![]);
    while actions.len() < batch.task().episode_steps() as usize && !steps[actions.len()].terminated {
        // Some are beyond the range, which costs more but does no more.
        let contract = batch.task().contract();
        let mut action: Vec<f32> = (0..contract.action_len()).map(|_| rng.random_range(-1.2..1.2)).collect();
        // A car reaches its flag, and the wall behind it, only by pushing the way that it rolls.
        if batch.task().name().starts_with("MountainCar") && rng.random_bool(0.9) {
            action[0] = batch.envs()[0].policy_state()[1].signum();
        }
        if let Some(choices) = contract.action.choices() {
            action[0] = ((action[0] + 1.2) / 2.4 * choices as f32).floor();
        }
        let Transition { reward, outcome, .. } = batch.step(&action)[0];
        steps.push(Step { observation: observe(batch), reward, terminated: outcome == Outcome::Terminated });
        actions.push(action);
    }
    (steps, json!({ "state": state, "actions": actions }))
}

/// The mean and the deviation of one number of the observations.
fn spread(observations: &[Vec<f32>], index: usize) -> [f32; 2] {
    let mean_of = |of: &dyn Fn(f32) -> f32| observations.iter().map(|row| of(row[index])).sum::<f32>() / RESETS as f32;
    let mean = mean_of(&|value| value);
    [mean, mean_of(&|value| (value - mean).powi(2)).sqrt()]
}

fn compare(id: &str) {
    let task = Arc::new(Task::load(id).unwrap());
    let (mut batch, mut rng) = (Batch::new(task.clone(), 1, 0), Pcg32::seed_from_u64(0));
    let (ours, episodes): (Vec<_>, Vec<_>) = (0..EPISODES).map(|_| play(&mut batch, &mut rng)).unzip();
    let theirs = ask_gymnasium(&json!({ "id": id, "episodes": episodes, "resets": RESETS }));
    assert_eq!(task.episode_steps(), theirs.limit);
    assert!(theirs.period.is_none_or(|period| (task.contract().control_period - period).abs() < 1e-12));

    let close = |ours: f32, theirs: f32| (ours - theirs).abs() <= 1e-5 * (1.0 + theirs.abs());
    let (ours, their_steps): (Vec<_>, Vec<_>) =
        (ours.iter().flatten().collect(), theirs.episodes.iter().flatten().collect());
    assert_eq!(ours.len(), their_steps.len());
    for (index, (ours, theirs)) in ours.iter().zip(their_steps).enumerate() {
        let same = (ours.observation.len(), ours.terminated) == (theirs.observation.len(), theirs.terminated)
            && ours.observation.iter().zip(&theirs.observation).all(|(&ours, &theirs)| close(ours, theirs))
            && close(ours.reward, theirs.reward);
        assert!(same, "{id}, step {index}:\n{ours:?}\n{theirs:?}");
    }
    assert_eq!(ours.iter().any(|step| step.terminated), !id.starts_with("HalfCheetah") && id != "Pendulum-v1");

    let starts: Vec<_> = Batch::new(task, RESETS, 1).envs().iter().map(|env| env.policy_state().to_vec()).collect();
    for index in 0..starts[0].len() {
        let ([mean, deviation], [their_mean, their_deviation]) =
            (spread(&starts, index), spread(&theirs.starts, index));
        let allowed = 0.25 * their_deviation + 1e-4 * their_mean.abs() + 1e-9;
        assert!((mean - their_mean).abs().max((deviation - their_deviation).abs()) <= allowed, "{id}, number {index}");
    }
}

#[test]
fn the_classic_tasks_match_step_for_step() {
    ["Pendulum-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0"].into_iter().for_each(compare);
}

#[test]
fn the_mujoco_tasks_match_step_for_step() {
    std::thread::scope(|scope| {
        for name in ["Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid"] {
            scope.spawn(move || ["v4", "v5"].map(|version| compare(&format!("{name}-{version}"))));
        }
    });
}
