//! Replays the recorded commands in the simulator, and finds the servos with which its joints follow the real ones.

use std::sync::Arc;

use rayon::prelude::*;
use saccade_record::Step;
use saccade_sim::{ServoResponse, Task, World};

use super::{Cause, Kind};
use crate::real::{Recording, spread};
use crate::statistics::mean;

const EPISODES: usize = 6;
/// The first part of an episode moves the most, and touches the least.
const SECONDS: f64 = 1.5;
const TIMESTEP: f64 = 0.005;
/// An error counts as no more than this many radians, as the real arm meets objects that the replay lacks.
const MAX_ERROR: f64 = 0.15;
/// The search's first steps: in the logarithms of the gain and the acceleration, and in seconds.
const FIRST_STEP: [f64; 3] = [0.6, 0.6, 0.04];
const LOWEST: [f64; 3] = [-4.0, 1.5, 0.0];
const HIGHEST: [f64; 3] = [1.5, 5.0, 1.0];
const HALVINGS: i32 = 4;
/// A gain counts once it is below this share of the lowest in training.
const GAIN_TOLERANCE: f64 = 0.8;

pub(super) fn causes(recording: &Recording, task: &Arc<Task>) -> Vec<Cause> {
    let most = (SECONDS / recording.contract.control_period).ceil() as usize;
    let long_enough = |steps: &&[Step]| steps.len() > most / 4;
    let episodes =
        Vec::from_iter(recording.episodes().filter(long_enough).map(|steps| &steps[..most.min(steps.len())]));
    let mut episodes = Vec::from_iter(spread(&episodes, EPISODES).copied());
    // Very soft servos stop a run on the way to its start pose.
    if episodes.is_empty() {
        episodes.extend(Some(&recording.steps[recording.steps.len().saturating_sub(most)..]).filter(long_enough));
    }
    if episodes.is_empty() {
        return Vec::new();
    }
    let response = |[gain, acceleration, delay]: [f64; 3]| ServoResponse {
        gain: gain.exp(),
        acceleration: acceleration.exp(),
        delay,
    };
    let error = |at: [f64; 3]| {
        mean(episodes.par_iter().map(|steps| replay_error(recording, task, steps, response(at))).collect::<Vec<_>>())
    };
    // A pattern search. A delay and a slow ramp are alike, so it also steps along the diagonals.
    let ways = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1], [1, -1, 0]];
    let (mut best, mut halvings) = ([-0.7, 2.7, 0.04], 0);
    let mut least = error(best);
    while halvings < HALVINGS {
        let before = least;
        for (way, sign) in ways.iter().flat_map(|way| [(way, 1), (way, -1)]) {
            let moved =
                |axis: usize| best[axis] + f64::from(way[axis] * sign) * FIRST_STEP[axis] * 0.5_f64.powi(halvings);
            let tried = [0, 1, 2].map(|axis| moved(axis).clamp(LOWEST[axis], HIGHEST[axis]));
            (least, best) = Some((error(tried), tried)).filter(|(error, _)| *error < least).unwrap_or((least, best));
        }
        halvings += i32::from(least > 0.995 * before);
    }
    let (ServoResponse { gain, delay, .. }, ranges, degrees) = (response(best), task.ranges(), least.to_degrees());
    let [low, high] = ranges.servo_gain;
    let evidence = format!(
        "the simulated joints follow the real ones, to {degrees:.1}°, with {gain:.2} of the model's gain; training had {low} to {high}"
    );
    let late = Cause::of_delay("the servos answer a command after", delay, ranges.command_delay[1]);
    vec![Cause::new(Kind::SoftServos, GAIN_TOLERANCE * low / gain, evidence), late]
}

/// The mean over the steps, and over the joints but for the jaws.
fn replay_error(recording: &Recording, task: &Arc<Task>, steps: &[Step], response: ServoResponse) -> f64 {
    let goals = Vec::from_iter(steps.iter().map(|step| recording.of_policy(&step.goal)));
    let mut world = World::new(task.clone(), TIMESTEP);
    if let Some(object) = world.object_pose() {
        world.set_object_pose(&object.displaced([-2.0, 0.0, 0.0], [0.0; 3]));
    }
    let (simulated, contract) =
        (world.replay(&recording.of_policy(&steps[0].target), &goals, response), task.contract());
    let joints =
        (0..contract.joints.len()).filter(|&joint| Some(&contract.joints[joint].name) != contract.lifts_with.as_ref());
    let of_step = |(index, step): (usize, &Step)| {
        let (real, own) = (recording.of_policy(&step.position), simulated.get(index));
        mean(joints.clone().map(|joint| own.map_or(MAX_ERROR, |own| (own[joint] - real[joint]).abs().min(MAX_ERROR))))
    };
    mean(steps.iter().enumerate().map(of_step))
}
