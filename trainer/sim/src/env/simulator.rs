//! Resets a block of environments, and takes it through a step.

use saccade_contract::ActionMapping;
use saccade_physics::{Data, Mask, ModelParams, Physics, Real, State};

use super::Difficulty;
use super::block::{Block, Lane, set_lane, set_where};
use super::robot::RobotReadings;
use super::{Outcome, Transition, start};
use crate::randomise::{DynamicsTerm, Hurdles, TerrainTerm};
use crate::task::Task;
use crate::terms::Step;

/// One thread's scratch. Nothing in it carries over from one call to the next.
pub(super) struct Simulator<R: Real> {
    pub(super) physics: Box<dyn Physics<R>>,
    /// Each reward term's sum over the last step. A lane whose episode ended before then has only zeros added.
    pub(super) reward_terms: Vec<R>,
    /// Where the physics leaves a block, before the lanes that count are taken from it.
    state: State<R>,
    data: Data<R>,
    action: Vec<R>,
    ctrl: Vec<R>,
    /// The observations that come from the task's own terms.
    observed: Vec<R>,
    memory: Vec<R>,
    robot: RobotReadings,
    /// Those of an episode that is being sampled.
    params: ModelParams,
}

/// What one control step did to the lanes that took it.
#[derive(Default)]
struct ControlStep<R: Real> {
    /// Those that did not diverge.
    finished: R::Mask,
    terminated: R::Mask,
    reward: R,
}

impl<R: Real> Simulator<R> {
    pub(super) fn new(Task { model, contract, spec, .. }: &Task, physics: Box<dyn Physics<R>>) -> Self {
        let zeros = |count| vec![R::default(); count];
        Self {
            physics,
            reward_terms: zeros(spec.reward.len()),
            state: State::splat(&State::new(model)),
            data: Data::default(),
            action: zeros(contract.action_len()),
            ctrl: zeros(model.nu()),
            observed: Vec::new(),
            memory: Vec::new(),
            robot: RobotReadings::default(),
            params: ModelParams::new(model),
        }
    }

    /// Starts an episode in each lane that has a bit in `lanes`.
    pub(super) fn reset(&mut self, task: &Task, block: &mut Block<R>, lanes: u32, difficulty: Difficulty) {
        let chosen = R::Mask::from_bits(lanes);
        for lane in chosen.lanes() {
            let state = start::sample(task, difficulty, &mut self.params, &mut block.rngs[lane]);
            block.set_state(task, lane, state, &mut self.params);
        }
        self.physics.load(&block.physics, &block.params);
        if task.reset_outputs.dynamics {
            self.physics.forward();
        }
        self.data.reset(&task.model);
        self.physics.read(task.reset_outputs, &mut self.data);
        self.save(block, chosen);
        if let Some(progress) = &task.spec.progress {
            block.progress.position.set_where(chosen, progress.position(&task.model, &self.data));
        }
        self.observe(task, block, chosen, true);
    }

    /// Holds an action in each of a block's environments, for as many control steps as the task repeats it.
    pub(super) fn step(
        &mut self,
        task: &Task,
        block: &mut Block<R>,
        actions: &[f32],
        difficulty: Difficulty,
        transitions: &mut [Transition],
    ) {
        let success = (!task.spec.success.is_empty()).then_some(false);
        for ((transition, lane), &stages) in transitions.iter_mut().zip(&block.lanes).zip(&block.stages) {
            *transition =
                Transition { reward: 0.0, outcome: Outcome::Diverged, success, steps: lane.steps + 1, stages };
        }
        let (mut running, mut reward) = (self.apply_actions(task, block, actions), R::default());
        push(task, block, running);
        self.reward_terms.fill(R::default());
        let (repeat, time_limit) = (task.action_repeat(), task.control_steps());
        for held in 1..=repeat {
            let step = self.control_step(task, block, running, difficulty.penalty_scale);
            reward = reward + step.reward;
            let is_late = |&lane: &usize| block.lanes[lane].steps as usize * repeat + held >= time_limit;
            let late = R::Mask::from_bits(step.finished.lanes().filter(is_late).map(|lane| 1 << lane).sum());
            let stopping = step.finished & (step.terminated | late | R::Mask::splat(held == repeat));
            if stopping.any() {
                let success = task.success(&block.context(task, &self.data));
                for (index, stage) in task.spec.stages.iter().enumerate() {
                    let reached = stopping & stage.when.all_hold(&block.context(task, &self.data));
                    reached.lanes().for_each(|lane| block.stages[lane] |= 1 << index);
                }
                self.observe(task, block, stopping, false);
                for lane in stopping.lanes() {
                    block.lanes[lane].steps += 1;
                    transitions[lane].stages = block.stages[lane];
                    transitions[lane].success = success.map(|success| success.lane(lane));
                    transitions[lane].outcome = match (step.terminated.lane(lane), late.lane(lane)) {
                        (true, _) => Outcome::Terminated,
                        (false, true) => Outcome::Truncated,
                        (false, false) => Outcome::Running,
                    };
                }
            }
            running = step.finished & !stopping;
        }
        transitions.iter_mut().enumerate().for_each(|(lane, transition)| transition.reward = reward.lane(lane) as f32);
    }

    /// Turns actions into a robot's goals, or else into controls. Gives the lanes whose action is finite.
    fn apply_actions(&mut self, task: &Task, block: &mut Block<R>, actions: &[f32]) -> R::Mask {
        self.action.fill(R::default());
        let mut finite = 0;
        for (lane, action) in actions.chunks_exact(self.action.len()).enumerate() {
            if action.iter().all(|output| output.is_finite()) {
                finite |= 1 << lane;
                set_lane(&mut self.action, lane, action.iter().map(|&output| output.into()));
                if !task.addresses.is_empty() {
                    self.robot.advance_goal(task, block, lane, action);
                }
            }
        }
        if task.addresses.is_empty() {
            unscale_action(task, &self.action, &mut self.ctrl);
        }
        R::Mask::from_bits(finite)
    }

    /// Advances the `running` lanes, and evaluates the task's terms there. The others stay as they are.
    fn control_step(
        &mut self,
        task: &Task,
        block: &mut Block<R>,
        running: R::Mask,
        penalty_scale: f64,
    ) -> ControlStep<R> {
        let Task { spec, model, .. } = task;
        let Some((finished, swing_cost)) = self.simulate(task, block, running) else { return ControlStep::default() };
        self.physics.read(task.step_outputs, &mut self.data);
        self.save(block, finished);
        if let Some(progress) = &spec.progress {
            let position = progress.position(model, &self.data);
            block.progress.speed.set_where(finished, (position - block.progress.position) / task.control_step());
            block.progress.position.set_where(finished, position);
        }
        let context = block.context(task, &self.data);
        let (ray_down, seconds) = (&|origin| ray_down(task, &*self.physics, &self.data, origin), task.control_step());
        let elapsed = R::from_fn(|lane| f64::from(block.lanes[lane].steps + 1) * task.contract.control_period);
        let step = Step {
            action: &self.action,
            is_terminal: task.is_terminal(&context),
            swing_cost,
            seconds,
            elapsed,
            ray_down,
        };
        self.memory.clone_from(&block.memory);
        let (mut reward, mut memory) = (R::default(), &mut self.memory[..]);
        for (term, sum) in spec.reward.iter().zip(&mut self.reward_terms) {
            let own = memory.split_off_mut(..term.memory_len(&task.contract)).unwrap_or_default();
            let value = R::select(finished, term.reward(&context, &step, own) * spec.reward_scale.0, R::default());
            let value = value.max(value * penalty_scale);
            (reward, *sum) = (reward + value, *sum + value);
        }
        spec.min_reward.into_iter().for_each(|least| reward.set_where(finished, reward.max(R::splat(least))));
        let terminated = step.is_terminal;
        set_where(&mut block.memory, finished, &self.memory);
        set_where(&mut block.last_action, finished, &self.action);
        block.positions.push(finished, &self.data.qpos);
        ControlStep { finished, terminated, reward }
    }

    /// Leaves the physics one control step later. Gives the `running` lanes that did not diverge, unless there are
    /// none, and what the task's equations cost.
    fn simulate(&mut self, task: &Task, block: &mut Block<R>, mut running: R::Mask) -> Option<(R::Mask, R)> {
        if !running.any() {
            return None;
        }
        place_hurdles(task, block, running);
        if let Some(equations) = task.spec.equations {
            self.state.as_mut_slice().copy_from_slice(block.physics.as_slice());
            let (qpos, qvel) = self.state.qpos_qvel_mut(&task.model);
            let cost = equations.step(qpos, qvel, self.ctrl[0]);
            self.physics.load(&self.state, &block.params);
            return Some((running, cost));
        }
        self.physics.load(&block.physics, &block.params);
        for _ in 0..task.substeps {
            if !task.addresses.is_empty() {
                block.servos.drive(task, running, |address| self.physics.qpos(address), &mut self.ctrl);
            }
            running = running & !self.physics.step(&self.ctrl);
            if !running.any() {
                return None;
            }
        }
        Some((running, R::default()))
    }

    fn save(&mut self, block: &mut Block<R>, lanes: R::Mask) {
        self.physics.save(&mut self.state);
        set_where(block.physics.as_mut_slice(), lanes, self.state.as_slice());
    }

    /// Brings these lanes' rows up to date with what has been read and saved.
    fn observe(&mut self, task: &Task, block: &mut Block<R>, lanes: R::Mask, is_first: bool) {
        let step = |block: &Block<R>, lane: usize| block.lanes[lane].steps + u32::from(!is_first);
        for lane in lanes.lanes().filter(|_| task.spec.resample_commands.is_some()) {
            block.resample_commands(task, lane, step(block, lane));
        }
        let context = block.context(task, &self.data);
        self.observed.clear();
        for term in task.spec.privileged_terms() {
            term.append(&context, &|origin| ray_down(task, &*self.physics, &self.data, origin), &mut self.observed);
        }
        for lane in lanes.lanes() {
            let step = step(block, lane);
            if task.measured_len > 0 {
                self.robot.observe(task, block, lane, step);
            }
            for name in task.spec.averaged_measures.iter().filter(|_| step > 0) {
                let from_end = task.spec.measures.range::<String, _>(name..).count();
                let (mean, at) =
                    (f64::from(block.row(lane)[block.widths.row - from_end]), self.observed.len() - from_end);
                let newest = self.observed[at].lane(lane);
                self.observed[at].set_lane(lane, mean + (newest - mean) / f64::from(step));
            }
            let row = &mut block.rows[lane * block.widths.row + task.measured_len..];
            row.iter_mut().zip(&self.observed).for_each(|(number, observed)| *number = observed.lane(lane) as f32);
        }
    }
}

fn ray_down<R: Real>(task: &Task, physics: &dyn Physics<R>, data: &Data<R>, origin: [R; 3]) -> R {
    TerrainTerm::ray_down(&task.spec.terrain, data, origin, physics.ray_down(origin))
}

/// Changes the base's velocity in each lane for which a push is due.
fn push<R: Real>(task: &Task, block: &mut Block<R>, lanes: R::Mask) {
    for term in &task.spec.dynamics {
        let (DynamicsTerm::Push(push), Some(base)) = (term, task.base) else { continue };
        for lane in lanes.lanes() {
            let Lane { visual_seed, steps } = block.lanes[lane];
            let period = task.contract.control_period * block.episodes[lane].push_rate.unwrap_or(1.0);
            let Some(change) = push.at(visual_seed, steps, period) else { continue };
            let velocity = &mut block.physics.qpos_qvel_mut(&task.model).1[task.model.jnt_dofadr(base)..];
            velocity.iter_mut().zip(change).for_each(|(speed, change)| speed.set_lane(lane, speed.lane(lane) + change));
        }
    }
}

/// Moves the boxes that stand for hurdles to those nearest each lane's robot.
fn place_hurdles<R: Real>(Task { model, spec, .. }: &Task, block: &mut Block<R>, lanes: R::Mask) {
    for hurdles in Hurdles::all_among(&spec.terrain) {
        for (lane, terrain) in lanes.lanes().filter_map(|lane| Some((lane, block.episodes[lane].layout.terrain?))) {
            hurdles.place(terrain, model, block.physics.qpos(model), lane, &mut block.params);
        }
    }
}

/// From −1 to 1, or the index of a discrete action, to each actuator's `ctrlrange`.
fn unscale_action<R: Real>(task: &Task, action: &[R], ctrl: &mut [R]) {
    let output = |actuator: usize| match &task.contract.action {
        ActionMapping::Discrete { choices, .. } => {
            R::from_fn(|lane| choices[(action[0].lane(lane).round() as usize).min(choices.len() - 1)][actuator])
        }
        _ => action[actuator],
    };
    for (actuator, [low, high]) in task.model.actuator_ctrlrange().iter().enumerate() {
        ctrl[actuator] = (output(actuator).clip(-1.0, 1.0) * (high - low) + (low + high)) / 2.0;
    }
}
