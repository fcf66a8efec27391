//! Resets environments, and takes them through a control step in the lanes of a [`Physics`].

use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_contract::{ActionMapping, Ramp, Readings, from_microradians, to_microradians};
use saccade_firmware::JointLimiter;
use saccade_physics::{Data, Diverged, Model, ModelParams, Object, Physics, State};

use super::servo::{DelayLine, through_backlash};
use super::{Env, EnvState, Outcome, Transition};
use crate::randomise::{EpisodeParams, TerrainParams};
use crate::task::Task;
use crate::terms::{PrivilegedTerm, Progress, Step};
use crate::values::Interval;

/// One thread's scratch. Nothing in it carries over from one call to the next.
pub(super) struct Simulator {
    pub(super) physics: Box<dyn Physics>,
    pub(super) params: ModelParams,
    pub(super) data: Data,
    pub(super) last_divergence: Option<Diverged>,
    /// Each reward term's value in the last step's last lane. Empty if every lane diverged.
    pub(super) reward_terms: Vec<f64>,
    /// One lane's after another.
    ctrl: Vec<f64>,
    /// Each lane's, from the task's equations.
    swing_costs: Vec<f64>,
    joints: JointReadings,
    rays: Vec<Option<f64>>,
}

impl Simulator {
    pub(super) fn new(model: &Model, physics: Box<dyn Physics>) -> Self {
        let (ctrl, swing_costs) = (vec![0.0; physics.lanes() * model.nu()], vec![0.0; physics.lanes()]);
        let (params, (data, reward_terms, joints, rays)) = (ModelParams::new(model), Default::default());
        Self { physics, params, data, last_divergence: None, reward_terms, ctrl, swing_costs, joints, rays }
    }

    /// Starts an episode, with terrain of this difficulty.
    pub(super) fn reset(&mut self, task: &Task, difficulty: f64, rng: &mut Pcg32) -> Env {
        let Task { model, spec, contract, .. } = task;
        let mut episode = EpisodeParams::sample(&spec.dynamics, &task.joint_spreads, rng);
        let ranges = contract.commands.iter().map(|command| Interval { low: command.range[0], high: command.range[1] });
        episode.commands = ranges.map(|range| range.sample(rng)).collect();
        episode.layout.terrain = (!spec.terrain.is_empty()).then(|| TerrainParams { seed: rng.random(), difficulty });
        let spread = Interval::symmetric(spec.robot.as_ref().map_or(0.0, |robot| robot.start_spread));
        let goal: Vec<f64> = (contract.start_pose.iter().zip(&contract.joints))
            .map(|(start, joint)| (start + spread.sample(rng)).clamp(joint.range[0], joint.range[1]))
            .collect();

        let mut physics = initial_state(task, rng);
        for (actuator, address) in task.addresses.iter().enumerate() {
            physics.qpos_qvel_mut(model).0[address.qpos] = goal[actuator] - episode.servos[actuator].offset;
            physics.settle_actuator(model, actuator, address.qpos);
        }
        episode.apply(|joint| contract.trained_torque(joint), &mut self.params);
        let placed = spec.place.iter().filter_map(|term| term.apply(model, &mut physics, &mut self.params, rng));
        episode.layout.fixtures = placed.collect();
        let camera_delay = episode.camera_delay / contract.control_period;
        let mut state = EnvState {
            visual_seed: rng.random(),
            last_action: vec![0.0; contract.action_len()],
            limiters: goal.iter().map(|&goal| JointLimiter::at_rest(to_microradians(goal))).collect(),
            commands: DelayLine::new(&goal, episode.command_delay / model.timestep(), 1),
            ramps: goal.iter().filter(|_| episode.acceleration.is_some()).map(|&goal| Ramp::at_rest(goal)).collect(),
            positions: DelayLine::new(physics.qpos(model), camera_delay, task.frames()),
            physics,
            goal,
            episode,
            ..EnvState::default()
        };

        self.load(task, 0, &state);
        if task.reset_outputs.dynamics {
            self.physics.forward();
        }
        self.data.reset(model);
        self.physics.read(0, task.reset_outputs, &mut self.data);
        state.progress.position = spec.progress.as_ref().map_or(0.0, |progress| progress.position(model, &self.data));
        let mut env = Env { state, policy_len: contract.state_len(), ..Env::default() };
        self.observe(task, 0, &mut env);
        env
    }

    /// Advances at most one environment for each lane.
    pub(super) fn step(&mut self, task: &Task, envs: &mut [Env], actions: &[f32], transitions: &mut [Transition]) {
        self.reward_terms.clear();
        let (action_len, nu) = (task.contract.action_len(), task.model.nu());
        let action = |lane: usize| &actions[lane * action_len..][..action_len];
        let success = (!task.spec.success.is_empty()).then_some(false);
        for (lane, Env { state, .. }) in envs.iter_mut().enumerate() {
            let is_finite = self.begin(task, lane, state, action(lane));
            let outcome = if is_finite { Outcome::Running } else { Outcome::Diverged };
            transitions[lane] = Transition { reward: 0.0, outcome, success, steps: state.steps + 1 };
        }
        let is_running = |transition: &Transition| transition.outcome == Outcome::Running;
        let substeps = if task.spec.equations.is_none() { task.substeps } else { 0 };
        for _ in 0..substeps {
            if !transitions.iter().any(is_running) {
                break;
            }
            for (lane, env) in envs.iter_mut().enumerate().filter(|&(lane, _)| is_running(&transitions[lane])) {
                env.state.drive_servos(task, |address| self.physics.qpos(lane, address), &mut self.ctrl[lane * nu..]);
            }
            for (transition, &diverged) in transitions.iter_mut().zip(self.physics.step(&self.ctrl)) {
                if diverged.is_some() {
                    (transition.outcome, self.last_divergence) = (Outcome::Diverged, diverged);
                }
            }
        }
        for (lane, (env, transition)) in envs.iter_mut().zip(transitions).enumerate() {
            if is_running(transition) {
                *transition = self.finish(task, lane, env, action(lane));
            }
        }
    }

    /// Applies an action, and loads the environment. False if the action is not finite.
    fn begin(&mut self, task: &Task, lane: usize, state: &mut EnvState, action: &[f32]) -> bool {
        if task.contract.advance_goal(action, self.joints.read(task, state), &mut state.goal).is_err() {
            return false;
        }
        let ctrl = &mut self.ctrl[lane * task.model.nu()..];
        if task.addresses.is_empty() {
            unscale_action(task, action, ctrl);
        }
        if let Some(equations) = task.spec.equations {
            let (qpos, qvel) = state.physics.qpos_qvel_mut(&task.model);
            self.swing_costs[lane] = equations.step(qpos, qvel, ctrl[0]);
        }
        self.load(task, lane, state);
        true
    }

    fn load(&mut self, task: &Task, lane: usize, EnvState { physics, episode, .. }: &EnvState) {
        episode.apply(|joint| task.contract.trained_torque(joint), &mut self.params);
        episode.layout.apply(&task.spec.terrain, &task.model, physics.qpos(&task.model), &mut self.params);
        self.physics.load(lane, physics, &self.params);
    }

    /// Reads a lane after its substeps, and evaluates the task's terms.
    fn finish(&mut self, task: &Task, lane: usize, env: &mut Env, action: &[f32]) -> Transition {
        let (spec, state) = (&task.spec, &mut env.state);
        self.physics.read(lane, task.step_outputs, &mut self.data);
        if let Some(progress) = &spec.progress {
            let (position, before) = (progress.position(&task.model, &self.data), state.progress.position);
            state.progress = Progress { position, speed: (position - before) / task.contract.control_period };
        }
        let context = state.context(task, &self.data);
        let step = Step { action, is_terminal: task.is_terminal(&context), swing_cost: self.swing_costs[lane] };
        self.reward_terms.clear();
        self.reward_terms.extend(spec.reward.iter().map(|term| term.reward(&context, &step)));
        let reward: f64 = self.reward_terms.iter().sum();
        let (success, steps) = (task.success(&context), state.steps + 1);
        state.last_action.copy_from_slice(action);
        state.positions.push(self.data.qpos.iter().copied());
        state.steps = steps;
        self.observe(task, lane, env);

        let outcome = match (step.is_terminal, steps >= spec.episode_steps) {
            (true, _) => Outcome::Terminated,
            (false, true) => Outcome::Truncated,
            (false, false) => Outcome::Running,
        };
        Transition { reward: reward as f32, outcome, success, steps }
    }

    /// Takes the state and the observations from a lane that has been read.
    fn observe(&mut self, task: &Task, lane: usize, env: &mut Env) {
        self.physics.save(lane, &mut env.state.physics);
        let mut readings = self.joints.read(task, &env.state);
        (readings.last_action, readings.commands) = (&env.state.last_action, &env.state.episode.commands);
        readings.is_first = env.observation.is_empty();
        env.observation.resize(env.policy_len, 0.0);
        task.contract.observe(readings, &mut env.observation);

        let (context, terms) = (env.state.context(task, &self.data), &task.spec.observation);
        let mut append = |term: &PrivilegedTerm, out: &mut Vec<f32>| {
            self.rays.clear();
            term.ray_origins(&context, |origin| self.rays.push(self.physics.ray_down(lane, origin)));
            term.append(&context, &self.rays, out);
        };
        // A policy may have room for privileged terms, which the contract has left as zeros.
        env.observation.truncate(task.measured_len);
        terms.sensed.iter().chain(&terms.privileged).for_each(|term| append(term, &mut env.observation));
        env.estimate.clear();
        terms.estimate.iter().for_each(|term| append(term, &mut env.estimate));
        env.measures.clear();
        task.spec.measures.values().for_each(|term| append(term, &mut env.measures));
    }
}

/// What a robot would report of its joints.
#[derive(Default)]
struct JointReadings([Vec<f64>; 3]);

impl JointReadings {
    fn read(&mut self, task: &Task, state: &EnvState) -> Readings<'_> {
        let resolution = task.spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
        let quantised = |speed: f64| resolution.map_or(speed, |step| (speed / step).round() * step);
        self.0.iter_mut().for_each(Vec::clear);
        let [position, velocity, target] = &mut self.0;
        for ((address, servo), limiter) in task.addresses.iter().zip(&state.episode.servos).zip(&state.limiters) {
            position.push(state.physics.qpos(&task.model)[address.qpos] + servo.offset);
            velocity.push(quantised(state.physics.qvel(&task.model)[address.dof]));
            target.push(from_microradians(limiter.position()));
        }
        let mut readings = Readings::new(position, target);
        readings.velocity = velocity;
        readings
    }
}

impl EnvState {
    /// One timestep of the way from a robot's goals to its controls: limiter, delay, acceleration ramp and backlash.
    fn drive_servos(&mut self, task: &Task, qpos: impl Fn(usize) -> f64, ctrl: &mut [f64]) {
        let timestep = task.model.timestep();
        for ((limiter, &goal), limits) in self.limiters.iter_mut().zip(&self.goal).zip(&task.limits) {
            limiter.advance(to_microradians(goal), (timestep * 1e6).round() as u32, limits);
        }
        self.commands.push(self.limiters.iter().map(|limiter| from_microradians(limiter.position())));
        for (actuator, (target, servo)) in self.commands.delayed().zip(&self.episode.servos).enumerate() {
            let ramped = |limit| self.ramps[actuator].advance(target, limit, timestep);
            let target = self.episode.acceleration.map_or(target, ramped) - servo.offset;
            ctrl[actuator] = through_backlash(target, qpos(task.addresses[actuator].qpos), servo.backlash);
        }
    }
}

/// From −1 to 1, or the index of a discrete action, to each actuator's `ctrlrange`.
fn unscale_action(task: &Task, action: &[f32], ctrl: &mut [f64]) {
    let choice = match &task.contract.action {
        ActionMapping::Discrete { choices, .. } => Some(&choices[(action[0].round() as usize).min(choices.len() - 1)]),
        _ => None,
    };
    let output = |actuator: usize| choice.map_or_else(|| f64::from(action[actuator]), |choice| choice[actuator]);
    for (actuator, [low, high]) in task.model.actuator_ctrlrange().iter().enumerate() {
        ctrl[actuator] = (low + high + (high - low) * output(actuator).clamp(-1.0, 1.0)) / 2.0;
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
