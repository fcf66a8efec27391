//! One environment: its whole state as plain data, and how a control step changes it.

use mujoco_rs::prelude::MjtJoint;
use rand::RngExt;
use rand_distr::StandardNormal;
use rand_pcg::Pcg32;
use saccade_contract::{ActionMapping, Ramp, Readings, from_microradians, to_microradians};
use saccade_firmware::JointLimiter;
use saccade_protocol::MAX_JOINTS;
use serde::{Deserialize, Serialize};

use crate::dynamics::Dynamics;
use crate::moment::SceneState;
use crate::physics::Physics;
use crate::servo::{DelayLine, through_backlash};
use crate::task::{Progress, Sight, Span, Task};

/// Whether an episode goes on after a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// It goes on.
    #[default]
    Running,
    /// The task ended it, so nothing more can be earned.
    Terminated,
    /// The time limit ended it.
    Truncated,
    /// The physics or the action was not finite. The observations are those from before the step.
    Diverged,
}

/// What one step brought.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Transition {
    /// The sum of the task's reward terms.
    pub reward: f32,
    /// Whether the episode goes on.
    pub outcome: Outcome,
    /// Whether the task's success test holds now, if it has one.
    pub success: Option<bool>,
    /// How many the episode has had, with this one.
    pub steps: u32,
}

/// Everything that decides an environment's future. Copying it branches the episode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EnvState {
    pub(crate) physics: Vec<f64>,
    pub(crate) dynamics: Dynamics,
    pub(crate) look_seed: u64,
    pub(crate) steps: u32,
    pub(crate) goal: Vec<f64>,
    pub(crate) last_action: Vec<f32>,
    limiters: Vec<JointLimiter>,
    /// The limiters' output at each physics step.
    commands: DelayLine,
    /// None unless the servos limit their own acceleration.
    #[serde(default)]
    ramps: Vec<Ramp>,
    /// The scene's joint positions at each control step.
    positions: DelayLine,
    #[serde(default)]
    pub(crate) progress: Progress,
}

/// One environment of a [`crate::Batch`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Env {
    pub(crate) state: EnvState,
    /// What the robot measures, then the sensed and the privileged terms. The policy gets the first `policy_len`.
    observation: Vec<f32>,
    policy_len: usize,
    estimate: Vec<f32>,
    #[serde(default)]
    measures: Vec<f32>,
}

impl Env {
    /// The policy's state input.
    pub fn policy_state(&self) -> &[f32] {
        &self.observation[..self.policy_len]
    }

    /// The critic's input: what the robot measures, and the task's privileged terms.
    pub fn privileged(&self) -> &[f32] {
        &self.observation
    }

    /// The true values of what the task asks the actor to estimate.
    pub fn estimate(&self) -> &[f32] {
        &self.estimate
    }

    /// The present value of each of [`Task::measure_names`].
    pub fn measures(&self) -> &[f32] {
        &self.measures
    }

    /// What the cameras see now, after their delay.
    pub fn scene_state(&self) -> SceneState {
        let positions = self.state.positions.delayed().map(|position| position as f32).collect();
        let Dynamics { sizes, layout, .. } = &self.state.dynamics;
        SceneState { positions, sizes: sizes.clone(), layout: layout.clone() }
    }

    /// Chooses this episode's colours, light and camera errors. See [`crate::Batch::render_states`].
    pub fn visual_seed(&self) -> u64 {
        self.state.look_seed
    }

    pub(crate) fn start(task: &Task, terrain_share: f64, physics: &mut Physics, rng: &mut Pcg32) -> Self {
        let contract = task.contract();
        let mut dynamics = Dynamics::draw(task, terrain_share, rng);
        let spread = Span::around_zero(task.spec.robot.as_ref().map_or(0.0, |robot| robot.start_spread));
        let goal: Vec<f64> = (contract.start_pose.iter().zip(&contract.joints))
            .map(|(start, joint)| (start + spread.draw(rng)).clamp(joint.range[0], joint.range[1]))
            .collect();

        physics.data.reset();
        dynamics.apply(task, physics);
        scatter_joints(task, physics, rng);
        task.spec.equations.iter().for_each(|equations| equations.start(physics));
        for ((drive, servo), goal) in task.drives.iter().zip(&dynamics.servos).zip(&goal) {
            physics.data.qpos_mut()[drive.position] = goal - servo.offset;
        }
        (0..task.drives.len()).for_each(|servo| physics.settle_servo(servo));
        dynamics.place_objects(task, physics, rng);
        if task.needs.forward_pass {
            physics.data.forward();
        }
        let place = task.spec.progress.as_ref().map_or(0.0, |runner| runner.place(physics));

        let state = EnvState {
            physics: Vec::new(),
            look_seed: rng.random(),
            steps: 0,
            last_action: vec![0.0; contract.action_len()],
            limiters: goal.iter().map(|&goal| JointLimiter::at_rest(to_microradians(goal))).collect(),
            commands: DelayLine::new(&goal, dynamics.command_delay / task.model.opt().timestep, 1),
            ramps: goal.iter().filter(|_| dynamics.acceleration.is_some()).map(|&goal| Ramp::at_rest(goal)).collect(),
            positions: DelayLine::new(
                physics.data.qpos(),
                dynamics.camera_delay / contract.control_period,
                task.frames(),
            ),
            progress: Progress { place, speed: 0.0 },
            goal,
            dynamics,
        };
        let mut env = Self { state, policy_len: contract.state_len(), ..Self::default() };
        Sight::prepare(task, physics);
        env.observe(task, physics);
        env
    }

    /// `note` is told what each reward term gave, by its index.
    pub(crate) fn step(
        &mut self,
        task: &Task,
        physics: &mut Physics,
        action: &[f32],
        mut note: impl FnMut(usize, f64),
    ) -> Transition {
        let steps = self.state.steps + 1;
        if !self.state.advance(task, physics, action) {
            let success = (!task.spec.success.is_empty()).then_some(false);
            return Transition { reward: 0.0, outcome: Outcome::Diverged, success, steps };
        }
        if task.needs.contact_forces {
            physics.data.rne_post_constraint();
        }
        if let Some(runner) = &task.spec.progress {
            let (place, before) = (runner.place(physics), self.state.progress.place);
            self.state.progress = Progress { place, speed: (place - before) / task.contract.control_period };
        }
        Sight::prepare(task, physics);
        let sight = Sight { task, physics, episode: &self.state.dynamics };
        let earned = task.spec.reward.iter().map(|term| term.earned(sight, action, &self.state));
        let reward: f64 = earned.enumerate().inspect(|&(term, value)| note(term, value)).map(|(_, value)| value).sum();
        let (is_terminal, success) = (sight.is_terminal(), task.success(sight));
        self.state.last_action.copy_from_slice(action);
        self.state.positions.push(physics.data.qpos());
        self.state.steps += 1;
        self.observe(task, physics);

        let outcome = if is_terminal {
            Outcome::Terminated
        } else if self.state.steps >= task.spec.episode_steps {
            Outcome::Truncated
        } else {
            Outcome::Running
        };
        Transition { reward: reward as f32, outcome, success, steps }
    }

    /// Whether an environment read from a file belongs to `task`.
    pub(crate) fn fits(&self, task: &Task, physics: &Physics) -> bool {
        let (state, joints, geoms) = (&self.state, task.drives.len(), task.model.geom_size().len());
        let per_joint = [state.goal.len(), state.limiters.len(), state.dynamics.servos.len()];
        per_joint == [joints; 3]
            && state.ramps.len() == state.dynamics.acceleration.map_or(0, |_| joints)
            && state.last_action.len() == task.contract.action_len()
            && state.physics.len() == physics.state_len()
            && state.dynamics.commands.len() == task.contract.commands.len()
            && state.dynamics.layout.fits(task)
            && self.measures.len() == task.spec.measures.len()
            && state.commands.fits(joints, 1)
            && state.positions.fits(task.model.qpos0().len(), task.frames())
            && state.dynamics.sizes.iter().chain(&state.dynamics.frictions).all(|&(geom, _)| geom < geoms)
            && (self.policy_len, self.observation.len(), self.estimate.len())
                == (task.contract.state_len(), task.privileged_len(), task.estimate_len())
    }

    /// Takes the state and the observations from the scene.
    fn observe(&mut self, task: &Task, physics: &Physics) {
        physics.save(&mut self.state.physics);
        let sight = Sight { task, physics, episode: &self.state.dynamics };
        let (position, target) = (self.state.measured(task, physics), self.state.applied());
        let resolution = task.spec.robot.as_ref().and_then(|robot| robot.speed_resolution);
        let reported = |speed: f64| resolution.map_or(speed, |step| (speed / step).round() * step);
        let velocity: [f64; MAX_JOINTS] =
            padded(task.drives.iter().map(|drive| reported(physics.data.qvel()[drive.velocity])));
        let mut readings = Readings::new(&position, &target);
        (readings.velocity, readings.last_action) = (&velocity, &self.state.last_action);
        readings.commands = &self.state.dynamics.commands;
        readings.is_first = self.observation.is_empty();
        self.observation.resize(self.policy_len, 0.0);
        task.contract.observe(readings, &mut self.observation);

        // A policy may have room for the simulator's own terms, which the contract has left as zeros.
        self.observation.truncate(task.measured_len);
        let terms = &task.spec.observation;
        terms
            .sensed
            .iter()
            .chain(&terms.privileged)
            .for_each(|term| term.append(sight, &self.state, &mut self.observation));
        self.estimate.clear();
        terms.estimate.iter().for_each(|term| term.append(sight, &self.state, &mut self.estimate));
        self.measures.clear();
        task.spec.measures.values().for_each(|term| term.append(sight, &self.state, &mut self.measures));
    }
}

impl EnvState {
    /// Runs one control period in `physics`: for a robot, through its limiter, delay, ramp and backlash. False if it
    /// diverged.
    fn advance(&mut self, task: &Task, physics: &mut Physics, action: &[f32]) -> bool {
        self.dynamics.apply(task, physics);
        physics.restore(&self.physics);
        self.dynamics.layout.apply(&task.spec.terrain, physics);
        let (position, target) = (self.measured(task, physics), self.applied());
        if task.contract.advance_goal(action, Readings::new(&position, &target), &mut self.goal).is_err() {
            return false;
        }
        if task.drives.is_empty() {
            set_controls(task, physics, action);
            let Some(equations) = task.spec.equations else { return (0..task.substeps).all(|_| physics.step()) };
            equations.step(physics);
            return true;
        }
        let timestep = task.model.opt().timestep;
        let elapsed_us = (timestep * 1e6).round() as u32;
        (0..task.substeps).all(|_| {
            for ((limiter, &goal), limits) in self.limiters.iter_mut().zip(&self.goal).zip(&task.limits) {
                limiter.advance(to_microradians(goal), elapsed_us, limits);
            }
            let applied = self.applied();
            self.commands.push(&applied[..self.goal.len()]);
            for (actuator, (target, servo)) in self.commands.delayed().zip(&self.dynamics.servos).enumerate() {
                let angle = physics.data.qpos()[task.drives[actuator].position];
                let ramped = |limit| self.ramps[actuator].advance(target, limit, timestep);
                let aim = self.dynamics.acceleration.map_or(target, ramped);
                physics.data.ctrl_mut()[actuator] = through_backlash(aim - servo.offset, angle, servo.backlash);
            }
            physics.step()
        })
    }

    fn measured(&self, task: &Task, physics: &Physics) -> [f64; MAX_JOINTS] {
        let joints = task.drives.iter().zip(&self.dynamics.servos);
        padded(joints.map(|(drive, servo)| physics.data.qpos()[drive.position] + servo.offset))
    }

    fn applied(&self) -> [f64; MAX_JOINTS] {
        padded(self.limiters.iter().map(|limiter| from_microradians(limiter.position())))
    }
}

fn set_controls(task: &Task, physics: &mut Physics, action: &[f32]) {
    let output = |actuator: usize| match &task.contract.action {
        ActionMapping::Discrete { choices, .. } => {
            choices[(action[0].round() as usize).min(choices.len() - 1)][actuator]
        }
        _ => f64::from(action[actuator]),
    };
    for (actuator, [low, high]) in task.model.actuator_ctrlrange().iter().enumerate() {
        physics.data.ctrl_mut()[actuator] = (low + high + (high - low) * output(actuator).clamp(-1.0, 1.0)) / 2.0;
    }
}

fn scatter_joints(task: &Task, physics: &mut Physics, rng: &mut Pcg32) {
    let spread = Span::around_zero(task.spec.start_spread);
    for (kind, &address) in task.model.jnt_type().iter().zip(task.model.jnt_qposadr()) {
        if spread.high > 0.0 && matches!(kind, MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE) {
            physics.data.qpos_mut()[address as usize] += spread.draw(rng);
        }
    }
    let Some(noise) = &task.spec.start_noise else { return };
    physics.data.qpos_mut().iter_mut().for_each(|position| *position += Span::around_zero(noise.position).draw(rng));
    for speed in physics.data.qvel_mut() {
        let normal: f64 = rng.sample(StandardNormal);
        *speed = Span::around_zero(noise.velocity).draw(rng) + noise.velocity_deviation * normal;
    }
}

/// One value for each joint, on the stack, because a step should not allocate.
fn padded<T: Default>(mut values: impl Iterator<Item = T>) -> [T; MAX_JOINTS] {
    std::array::from_fn(|_| values.next().unwrap_or_default())
}
