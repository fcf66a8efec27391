//! As many environments as a [`Real`] has lanes, kept as a structure of arrays.

use std::ops::Range;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_physics::{Data, ModelParams, Real, State};

use super::delay::DelayLines;
use super::servo::Servos;
use super::{Env, EnvState, SceneState};
use crate::randomise::EpisodeParams;
use crate::task::Task;
use crate::terms::{Progress, TermContext};

/// The parts of an environment's row of observations.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    /// The policy gets this much of the privileged part.
    pub(super) policy: usize,
    privileged: usize,
    estimate: usize,
    pub(super) row: usize,
}

impl Widths {
    pub(super) fn of(task: &Task) -> Self {
        let (policy, privileged, estimate) = (task.contract.state_len(), task.privileged_len(), task.estimate_len());
        Self { policy, privileged, estimate, row: privileged + estimate + task.spec.measures.len() }
    }

    /// The privileged observation, the estimate and the measures.
    pub(super) fn split(self, row: &[f32]) -> [&[f32]; 3] {
        let (privileged, rest) = row.split_at(self.privileged);
        [privileged, &rest[..self.estimate], &rest[self.estimate..]]
    }
}

/// What an environment has that no arithmetic is done on.
#[derive(Clone, Copy, Default)]
pub(super) struct Lane {
    pub(super) visual_seed: u64,
    pub(super) steps: u32,
}

/// Lanes beyond the last environment hold the model at rest, and never change.
pub(super) struct Block<R> {
    pub(super) physics: State<R>,
    pub(super) servos: Servos<R>,
    /// The scene's joint positions at each control step.
    pub(super) positions: DelayLines<R>,
    pub(super) last_action: Vec<R>,
    pub(super) progress: Progress<R>,
    /// What the reward terms keep.
    pub(super) memory: Vec<R>,
    pub(super) commands: Vec<R>,
    pub(super) lanes: Vec<Lane>,
    /// Each lane's stages so far, a bit for each.
    pub(super) stages: Vec<u8>,
    /// Copies share theirs. The next two fields, and the servos' parameters, follow from it.
    pub(super) episodes: Vec<Arc<EpisodeParams>>,
    pub(super) params: ModelParams<R>,
    command_delay: R,
    /// Whether `params` may differ between episodes.
    has_own_params: bool,
    /// Each lane's observations, as networks read them.
    pub(super) rows: Vec<f32>,
    pub(super) widths: Widths,
    /// One for each environment, so that no result depends on which block or thread ran it.
    pub(super) rngs: Vec<Pcg32>,
}

impl<R: Real> Block<R> {
    pub(super) fn new(task: &Task, rngs: &[Pcg32]) -> Self {
        let (Task { model, contract, spec, .. }, widths, zero) = (task, Widths::of(task), R::default());
        Self {
            physics: State::splat(&State::new(model)),
            servos: Servos::new(task),
            positions: DelayLines::new(task.camera_line()),
            last_action: vec![zero; contract.action_len()],
            progress: Progress::default(),
            memory: vec![zero; task.memory_len],
            stages: vec![0; R::LANES],
            lanes: vec![Lane::default(); R::LANES],
            episodes: vec![Arc::default(); R::LANES],
            params: ModelParams::splat(&ModelParams::new(model)),
            commands: vec![zero; contract.commands.len()],
            command_delay: zero,
            has_own_params: spec.robot.is_some()
                || !(spec.dynamics.is_empty() && spec.place.is_empty() && spec.terrain.is_empty()),
            rows: vec![0.0; R::LANES * widths.row],
            widths,
            rngs: rngs.to_vec(),
        }
    }

    pub(super) fn context<'a>(&'a self, task: &'a Task, data: &'a Data<R>) -> TermContext<'a, R> {
        TermContext {
            episodes: &self.episodes,
            stages: &self.stages,
            command_delay: self.command_delay,
            goal: &self.servos.goal,
            last_action: &self.last_action,
            progress: self.progress,
            ..task.context(data, &self.commands)
        }
    }

    pub(super) fn row(&self, lane: usize) -> &[f32] {
        &self.rows[lane * self.widths.row..][..self.widths.row]
    }

    pub(super) fn read_scene_state(&self, task: &Task, lane: usize, state: &mut SceneState) {
        let frames = (0..task.frames()).flat_map(|age| self.positions.delayed(lane, age * task.action_repeat()));
        state.set(frames, &self.episodes[lane]);
    }

    /// One lane's environment.
    pub(super) fn get(&self, task: &Task, lane: usize) -> Env {
        let (Lane { visual_seed, steps }, Progress { position, speed }) = (self.lanes[lane], self.progress);
        let state = EnvState {
            physics: self.physics.lane(lane),
            episode: (*self.episodes[lane]).clone(),
            visual_seed,
            steps,
            stages: self.stages[lane],
            memory: self.memory.iter().map(|number| number.lane(lane)).collect(),
            last_action: self.last_action.iter().map(|output| output.lane(lane) as f32).collect(),
            positions: self.positions.get(lane),
            progress: Progress { position: position.lane(lane), speed: speed.lane(lane) },
            ..self.servos.get(lane)
        };
        let [observation, estimate, measures] = self.widths.split(self.row(lane)).map(<[f32]>::to_vec);
        Env { state, observation, policy_len: task.contract.state_len(), estimate, measures }
    }

    /// Puts an environment that [fits](Env::fits) into a lane.
    pub(super) fn set(&mut self, task: &Task, lane: usize, env: &Env) {
        let mut params = ModelParams::new(&task.model);
        env.state.episode.apply(|joint| task.contract.trained_torque(joint), &mut params);
        self.set_state(task, lane, env.state.clone(), &mut params);
        let row = env.observation.iter().chain(&env.estimate).chain(&env.measures);
        self.rows[lane * self.widths.row..].iter_mut().zip(row).for_each(|(own, &value)| *own = value);
    }

    /// All but the observations. `params` must have the episode's dynamics, and is given its layout.
    pub(super) fn set_state(&mut self, task: &Task, lane: usize, state: EnvState, params: &mut ModelParams) {
        self.physics.set_lane(lane, &state.physics);
        self.servos.set(lane, &state);
        self.positions.set(lane, &state.positions);
        set_lane(&mut self.last_action, lane, state.last_action.iter().map(|&output| output.into()));
        self.progress.position.set_lane(lane, state.progress.position);
        self.progress.speed.set_lane(lane, state.progress.speed);
        self.lanes[lane] = Lane { visual_seed: state.visual_seed, steps: state.steps };
        self.stages[lane] = state.stages;
        set_lane(&mut self.memory, lane, state.memory.iter().copied());
        set_lane(&mut self.commands, lane, state.episode.commands.iter().copied());
        self.resample_commands(task, lane, state.steps);
        self.command_delay.set_lane(lane, state.episode.command_delay);
        if self.has_own_params {
            state.episode.layout.apply(&task.spec.terrain, &task.model, state.physics.qpos(&task.model), params);
            self.params.set_lane(lane, params);
        }
        self.episodes[lane] = Arc::new(state.episode);
    }

    /// Gives a lane the commands of its episode's `step`, if the task changes them.
    pub(super) fn resample_commands(&mut self, task: &Task, lane: usize, step: u32) {
        if let Some(resampling) = &task.spec.resample_commands {
            let control_step = step * task.action_repeat() as u32;
            let yaw = task.base.map_or(0.0, |joint| {
                let turn = &self.physics.qpos(&task.model)[task.model.jnt_qposadr(joint) + 3..];
                let [w, x, y, z] = std::array::from_fn(|at| turn[at].lane(lane));
                (2.0 * (w * z + x * y)).atan2(1.0 - 2.0 * (y * y + z * z))
            });
            let commands =
                resampling.commands(&task.contract.commands, self.lanes[lane].visual_seed, control_step, yaw);
            set_lane(&mut self.commands, lane, commands);
        }
    }

    /// Copies a lane of `source`, or of this block if there is none, into these lanes.
    pub(super) fn copy(&mut self, mut source: Option<&mut Self>, from: usize, to: Range<usize>) {
        let copy = LaneCopy { from, to: to.clone() };
        copy.arrays(self.variables(), source.as_mut().map(|source| source.variables()));
        let (wide, wide_source) = (self.wide_variables(), source.as_mut().map(|source| source.wide_variables()));
        for (index, array) in wide.into_iter().enumerate() {
            for (at, lanes) in array.chunks_exact_mut(R::LANES).enumerate() {
                copy.rows(lanes, wide_source.as_ref().map(|source| &source[index][at * R::LANES..]), 1);
            }
        }
        copy.rows(&mut self.lanes, source.as_ref().map(|source| &source.lanes[..]), 1);
        copy.rows(&mut self.stages, source.as_ref().map(|source| &source.stages[..]), 1);
        copy.rows(&mut self.rows, source.as_ref().map(|source| &source.rows[..]), self.widths.row);

        let episode = &source.as_deref().unwrap_or(self).episodes[from];
        if self.episodes[to.clone()].iter().all(|own| Arc::ptr_eq(own, episode)) {
            return;
        }
        let episode = episode.clone();
        self.episodes[to.clone()].fill(episode);
        copy.arrays(self.constants(), source.as_mut().map(|source| source.constants()));
        if self.has_own_params {
            copy.arrays(self.params.numbers_mut(), source.as_mut().map(|source| source.params.numbers_mut()));
            for field in 0..self.params.hfield_data.len() {
                let heights = source.as_deref().unwrap_or(self).params.hfield_data[field][from].clone();
                self.params.hfield_data[field][to.clone()].fill(heights);
            }
        }
    }

    /// The numbers that steps change.
    fn variables(&mut self) -> [&mut [R]; 10] {
        let (Servos { goal, commands, ramps, .. }, Progress { position, speed }) =
            (&mut self.servos, &mut self.progress);
        let [position, speed] = [position, speed].map(std::slice::from_mut);
        let (physics, positions) = (self.physics.as_mut_slice(), &mut self.positions.values);
        [
            physics,
            positions,
            &mut self.last_action,
            &mut self.memory,
            &mut self.commands,
            position,
            speed,
            goal,
            &mut commands.values,
            ramps.as_flattened_mut(),
        ]
    }

    /// Those kept in `f64` whatever `R` is, with the lanes side by side.
    fn wide_variables(&mut self) -> [&mut [f64]; 4] {
        let Servos { limiters, commands, .. } = &mut self.servos;
        [&mut limiters.position, &mut limiters.velocity, &mut commands.delays, &mut self.positions.delays]
    }

    /// The numbers that stay the same throughout an episode, apart from `params`.
    fn constants(&mut self) -> [&mut [R]; 4] {
        let Servos { offset, backlash, acceleration, .. } = &mut self.servos;
        let [acceleration, command_delay] = [acceleration, &mut self.command_delay].map(std::slice::from_mut);
        [offset, backlash, acceleration, command_delay]
    }
}

/// From one lane to others. A source of `None` is the target itself.
struct LaneCopy {
    from: usize,
    to: Range<usize>,
}

impl LaneCopy {
    fn arrays<R: Real, const N: usize>(&self, targets: [&mut [R]; N], sources: Option<[&mut [R]; N]>) {
        for (index, target) in targets.into_iter().enumerate() {
            for lane in self.to.clone() {
                match &sources {
                    Some(sources) => set_lane(target, lane, sources[index].iter().map(|number| number.lane(self.from))),
                    None => target.iter_mut().for_each(|number| number.set_lane(lane, number.lane(self.from))),
                }
            }
        }
    }

    /// Where each lane has `width` elements in a row.
    #[inline]
    fn rows<T: Copy>(&self, target: &mut [T], source: Option<&[T]>, width: usize) {
        let from = self.from * width..(self.from + 1) * width;
        for lane in self.to.clone() {
            match source {
                Some(source) => target[lane * width..][..width].copy_from_slice(&source[from.clone()]),
                None => target.copy_within(from.clone(), lane * width),
            }
        }
    }
}

/// Sets one lane of each number.
pub(super) fn set_lane<R: Real>(numbers: &mut [R], lane: usize, values: impl IntoIterator<Item = f64>) {
    numbers.iter_mut().zip(values).for_each(|(number, value)| number.set_lane(lane, value));
}

/// Sets each number in the lanes of `mask`.
pub(super) fn set_where<R: Real>(numbers: &mut [R], mask: R::Mask, values: &[R]) {
    numbers.iter_mut().zip(values).for_each(|(number, &value)| number.set_where(mask, value));
}
