//! MuJoCo's forward dynamics, for the environments that one register holds.

use saccade_simd::{Mask, Simd, vectorize};

use super::actuation::Actuation;
use super::collision::Collision;
use super::constraint::{Constraints, Solver};
use super::contact::ContactSlot;
use super::dynamics::Dynamics;
use super::kinematics::Kinematics;
use super::multibody::Multibody;
use super::params::Params;
use super::passive::Passive;
use super::state::Variables;
use super::unsupported::Unsupported;
use super::window::Window;
use crate::{F32x16, Model, ModelParams, State};

/// Room is made at the start for this many slots of contacts in each group, up to a total. More are allocated if needed.
const SLOTS_PER_GROUP: usize = 16;
const MAX_RESERVED_SLOTS: usize = 256;

pub(super) struct Engine<S: Simd> {
    pub(super) window: Window<S>,
    pub(super) timestep: f32,
    pub(super) multibody: Multibody,
    pub(super) params: Params<S>,
    pub(super) state: Variables<S>,
    initial_state: Variables<S>,
    /// The lanes that have diverged since this was last taken.
    diverged: Mask<S>,
    pub(super) kinematics: Kinematics<S>,
    pub(super) dynamics: Dynamics<S>,
    pub(super) passive: Passive,
    pub(super) actuation: Actuation<S>,
    pub(super) collision: Collision<S>,
    pub(super) slots: Vec<ContactSlot<S>>,
    pub(super) constraints: Constraints<S>,
    pub(super) solver: Solver<S>,
}

impl<S: Simd> Engine<S> {
    pub(super) fn new(window: Window<S>, model: &Model) -> Result<Self, Unsupported> {
        let (simd, multibody) = (window.simd, Multibody::new(model));
        let collision = Collision::new(simd, model)?;
        let slots = (collision.groups().len() * SLOTS_PER_GROUP).min(MAX_RESERVED_SLOTS);
        Ok(Self {
            window,
            timestep: model.timestep() as f32,
            params: Params::new(simd, model),
            state: Variables::new(simd, model),
            initial_state: Variables::new(simd, model),
            diverged: Mask::new(simd, false),
            kinematics: Kinematics::new(simd, &multibody),
            dynamics: Dynamics::new(simd, model, &multibody),
            passive: Passive::new(model, &multibody.sparsity),
            actuation: Actuation::new(simd, model, &multibody.sparsity),
            slots: Vec::with_capacity(slots),
            constraints: Constraints::new(simd, model, &multibody, collision.groups(), slots),
            solver: Solver::new(simd, model, &multibody.sparsity),
            collision,
            multibody,
        })
    }

    pub(super) fn load(&mut self, state: &State<F32x16>, params: &ModelParams<F32x16>) {
        self.state.load(self.window, state);
        self.diverged = self.state.reset_diverged(&self.initial_state);
        self.params.load(self.window, params);
        self.kinematics.place_fixed_bodies(&self.multibody, &self.params.bodies);
        self.collision.load(&self.params.geoms, &self.kinematics.frames, params, self.window.first_lane());
    }

    pub(super) fn place_bodies(&mut self) {
        self.kinematics.place_moving_bodies(&self.multibody, &self.params.bodies, &self.state.qpos);
    }

    /// Computes the acceleration, as `mj_forward` does.
    pub(super) fn forward(&mut self) {
        self.place_bodies();
        let Self { multibody, params, state, kinematics, dynamics, slots, constraints, .. } = self;
        self.collision.detect(&params.geoms, &kinematics.frames, slots);
        dynamics.update(multibody, kinematics, &state.qvel, &params.mass_scale);
        self.passive.apply(state, &params.damping_scale, dynamics);
        self.actuation.apply(state, &params.actuator_scale, &mut dynamics.force);
        constraints.instantiate(state, kinematics, slots);
        let failed = self.solver.solve(constraints, &multibody.sparsity, dynamics, &state.qacc_warmstart);
        vectorize!(self.window.simd, self.diverged |= failed);
    }

    pub(super) fn reset_diverged(&mut self) {
        let reset = self.state.reset_diverged(&self.initial_state);
        vectorize!(self.window.simd, self.diverged |= reset);
    }

    /// One bit for each lane of the block.
    pub(super) fn take_diverged(&mut self) -> u32 {
        let simd = self.window.simd;
        vectorize!(
            simd,
            std::mem::replace(&mut self.diverged, Mask::new(simd, false)).bits() << self.window.first_lane()
        )
    }
}
