//! Samples an episode's first state. It does so in `f64`, so every back end starts the same episodes.

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_contract::{Ramp, to_microradians};
use saccade_firmware::JointLimiter;
use saccade_physics::{ModelParams, Object, State};

use super::Difficulty;
use super::EnvState;
use super::delay::DelayLine;
use crate::randomise::{EpisodeParams, TerrainParams};
use crate::task::Task;
use crate::values::Interval;

/// `params` is given the episode's dynamics.
pub(super) fn sample(task: &Task, difficulty: Difficulty, params: &mut ModelParams, rng: &mut Pcg32) -> EnvState {
    let Task { model, spec, contract, .. } = task;
    let mut episode = EpisodeParams::sample(&spec.dynamics, &task.joint_spreads, rng);
    for (servo, address) in episode.servos.iter_mut().zip(&task.addresses) {
        (servo.offset, servo.backlash) = (servo.offset * address.transmission, servo.backlash * address.transmission);
    }
    let ranges = contract.commands.iter().map(|command| Interval { low: command.range[0], high: command.range[1] });
    episode.commands = ranges.map(|range| range.sample(rng)).collect();
    let terrain = || TerrainParams { seed: rng.random(), difficulty: difficulty.terrain.clamp(0.0, 1.0) };
    episode.layout.terrain = (!spec.terrain.is_empty()).then(terrain);
    episode.push_rate = (difficulty != Difficulty::TASKS_OWN).then_some(difficulty.push_rate);
    let spread = Interval::symmetric(spec.robot.as_ref().map_or(0.0, |robot| robot.start_spread));
    let goal: Vec<f64> = (contract.start_pose.iter().zip(&contract.joints).zip(&task.addresses))
        .map(|((start, joint), address)| {
            (start + spread.sample(rng) * address.transmission).clamp(joint.range[0], joint.range[1])
        })
        .collect();

    let mut physics = initial_state(task, rng);
    for (actuator, address) in task.addresses.iter().enumerate() {
        task.set_joint(actuator, goal[actuator] - episode.servos[actuator].offset, physics.qpos_qvel_mut(model).0);
        physics.settle_actuator(model, actuator, address.qpos);
    }
    episode.apply(|joint| contract.trained_torque(joint), params);
    let placed = spec.place.iter().filter_map(|term| term.apply(model, &mut physics, params, rng));
    episode.layout.fixtures = placed.collect();
    episode.layout.clutter =
        spec.clutter().map(|clutter| clutter.scatter(model, &spec.place, &mut physics, params, rng));
    let camera_delay = episode.camera_delay / task.control_step();
    EnvState {
        visual_seed: rng.random(),
        last_action: vec![0.0; contract.action_len()],
        memory: vec![0.0; task.memory_len],
        limiters: goal.iter().map(|&goal| JointLimiter::at_rest(to_microradians(goal))).collect(),
        commands: DelayLine::new(task.command_line(), &goal, episode.command_delay / model.timestep()),
        ramps: goal.iter().filter(|_| episode.acceleration.is_some()).map(|&goal| Ramp::at_rest(goal)).collect(),
        positions: DelayLine::new(task.camera_line(), physics.qpos(model), camera_delay),
        physics,
        goal,
        episode,
        ..EnvState::default()
    }
}

/// The model's own, with the task's reset noise.
fn initial_state(Task { model, spec, .. }: &Task, rng: &mut Pcg32) -> State {
    let (mut state, spread) = (State::new(model), Interval::symmetric(spec.start_spread));
    let (qpos, qvel) = state.qpos_qvel_mut(model);
    for joint in (0..model.count(Object::Joint)).filter(|&joint| spread.high > 0.0 && model.is_scalar_joint(joint)) {
        qpos[model.jnt_qposadr(joint)] += spread.sample(rng);
    }
    if let Some(noise) = &spec.start_noise {
        qpos.iter_mut().for_each(|position| *position += Interval::symmetric(noise.position).sample(rng));
        for speed in qvel.iter_mut() {
            let normal: f64 = rng.sample(StandardNormal);
            *speed = Interval::symmetric(noise.velocity).sample(rng) + noise.velocity_deviation * normal;
        }
    }
    spec.equations.iter().for_each(|equations| equations.reset(qpos, qvel));
    state
}
