//! Advancing the state by a timestep.

use mujoco_rs::prelude::*;
use saccade_simd::{Lanes, Simd, Vec3, vectorize};

use super::dynamics::BodyDynamics;
use super::engine::Engine;
use super::mjmodel::is_enabled;
use super::state::{Variables, add_scaled, integrate_positions};
use crate::Model;

/// For each stage of the classical Runge-Kutta method: its weight, and how far into the timestep the next one is.
const RUNGE_KUTTA: [(f32, Option<f32>); 4] =
    [(1.0 / 6.0, Some(0.5)), (1.0 / 3.0, Some(0.5)), (1.0 / 3.0, Some(1.0)), (1.0 / 6.0, None)];

pub(super) enum Integrator<S: Simd> {
    /// Semi-implicit Euler, where nothing is damped implicitly.
    Euler,
    Implicit(Implicit<S>),
    RungeKutta(RungeKutta<S>),
}

/// Euler with implicit joint damping, or `implicitfast`.
pub(super) struct Implicit<S: Simd> {
    is_fast: bool,
    /// The roots of rigid bodies on free joints, whose gyroscopic forces `implicitfast` also treats implicitly.
    free_bodies: Vec<usize>,
    matrix: Vec<Lanes<S>>,
    qacc: Vec<Lanes<S>>,
    free_qacc: Vec<[Lanes<S>; 6]>,
}

pub(super) struct RungeKutta<S: Simd> {
    start: Variables<S>,
    /// The weighted sums of the stages' `qvel`, `qacc` and `act_dot`.
    rates: [Vec<Lanes<S>>; 3],
}

impl<S: Simd> Integrator<S> {
    pub(super) fn new(model: &Model, engine: &Engine<S>) -> Self {
        let Engine { multibody, passive, actuation, .. } = engine;
        let (mj, zero) = (&model.mj, Lanes::zero(engine.window.simd));
        if mj.opt().integrator == MjtIntegrator::mjINT_RK4 as i32 {
            let start = engine.state.clone();
            return Self::RungeKutta(RungeKutta {
                rates: [&start.qvel, &start.qvel, &start.act].map(Vec::clone),
                start,
            });
        }
        let is_fast = mj.opt().integrator == MjtIntegrator::mjINT_IMPLICITFAST as i32;
        let is_rigid = |body: usize| mj.tree_dofnum()[mj.body_treeid()[body] as usize] == 6;
        let is_free = |&body: &usize| is_fast && model.free_joint(body).is_some() && is_rigid(body);
        let free_bodies = Vec::from_iter(multibody.moving.iter().copied().filter(is_free));
        let is_implicit = if is_fast {
            passive.has_joint_damping()
                || passive.has_tendon_damping()
                || actuation.has_damping()
                || !free_bodies.is_empty()
        } else {
            passive.has_joint_damping() && is_enabled(model, MjtDisableBit::mjDSBL_EULERDAMP)
        };
        if !is_implicit {
            return Self::Euler;
        }
        let (matrix, qacc) = (vec![zero; multibody.sparsity.entries()], vec![zero; model.nv()]);
        Self::Implicit(Implicit { is_fast, free_qacc: vec![[zero; 6]; free_bodies.len()], free_bodies, matrix, qacc })
    }

    pub(super) fn step(&mut self, engine: &mut Engine<S>) {
        match self {
            Self::Euler => {
                engine.forward();
                advance(engine, None, None, None);
            }
            Self::Implicit(implicit) => {
                engine.forward();
                implicit.solve(engine);
                advance(engine, None, Some(&implicit.qacc), None);
            }
            Self::RungeKutta(runge_kutta) => runge_kutta.step(engine),
        }
    }
}

/// Takes a timestep at these rates. The defaults are the new `qvel`, and the `qacc` and `act_dot` of the last `forward`.
fn advance<S: Simd>(
    engine: &mut Engine<S>,
    qvel: Option<&[Lanes<S>]>,
    qacc: Option<&[Lanes<S>]>,
    act_dot: Option<&[Lanes<S>]>,
) {
    let Engine { state, solver, actuation, multibody, timestep, window, .. } = engine;
    vectorize!(window.simd, {
        actuation.advance(&mut state.act, act_dot.unwrap_or(&actuation.act_dot));
        add_scaled(&mut state.qvel, qacc.unwrap_or(&solver.qacc), state.time.splat(*timestep));
        state.time += *timestep;
    });
    integrate_positions(window.simd, &multibody.joints, &mut state.qpos, qvel.unwrap_or(&state.qvel), *timestep);
    state.qacc_warmstart.copy_from_slice(&solver.qacc);
    engine.reset_diverged();
}

impl<S: Simd> Implicit<S> {
    /// Solves (M + timestep × damping) a′ = M a. Summing the forces in place of M a would be far less exact.
    fn solve(&mut self, engine: &Engine<S>) {
        let (simd, multibody) = (engine.window.simd, &engine.multibody);
        self.matrix.copy_from_slice(&engine.dynamics.mass_matrix);
        self.qacc.copy_from_slice(&engine.solver.inertial_force);
        vectorize!(simd, {
            let timestep = Lanes::new(simd, engine.timestep);
            engine.passive.add_joint_damping(&mut self.matrix, engine.params.damping_scale * timestep);
            if self.is_fast {
                engine.passive.add_tendon_damping(&mut self.matrix, timestep);
                engine.actuation.add_damping(&mut self.matrix, timestep);
            }
            for (&body, qacc) in self.free_bodies.iter().zip(&mut self.free_qacc) {
                let dofs = multibody.bodies[body].dofs.clone();
                let lower = &self.matrix[multibody.sparsity.row(dofs.start).start..];
                let axes = &engine.kinematics.frames[body].rotation.columns;
                qacc.copy_from_slice(&self.qacc[dofs]);
                solve_dense(free_body_matrix(lower, &engine.dynamics.bodies[body], axes, timestep), qacc);
            }
            multibody.sparsity.solve(&mut self.matrix, &mut self.qacc);
            for (&body, qacc) in self.free_bodies.iter().zip(&self.free_qacc) {
                self.qacc[multibody.bodies[body].dofs.clone()].copy_from_slice(qacc);
            }
        });
    }
}

/// The symmetric matrix with this `lower` triangle, plus `timestep` times the derivative of a free body's bias force.
#[inline(always)]
fn free_body_matrix<S: Simd>(
    lower: &[Lanes<S>],
    body: &BodyDynamics<S>,
    axes: &[Vec3<S>; 3],
    timestep: Lanes<S>,
) -> [[Lanes<S>; 6]; 6] {
    let (lower, mut matrix) = (&lower[..21], [[timestep; 6]; 6]);
    for row in 0..6 {
        for column in 0..=row {
            let entry = lower[row * (row + 1) / 2 + column];
            (matrix[row][column], matrix[column][row]) = (entry, entry);
        }
    }
    // The bias force is ω × (ω × moment), and its torque ω × Iω.
    let (spin, moment, inertia) =
        (body.velocity.angular * timestep, body.inertia.moment, body.inertia.rotational.to_mat3());
    for (column, &axis) in axes.iter().enumerate() {
        let force = axis.cross_add(spin.cross(moment), spin.cross(axis.cross(moment))).to_array();
        let torque = axis.cross_add(inertia * spin, spin.cross(inertia * axis));
        for row in 0..3 {
            matrix[row][3 + column] += force[row];
            matrix[3 + row][3 + column] += axes[row].dot(torque);
        }
    }
    matrix
}

/// Gaussian elimination. It needs no pivoting, because the matrix is close to a positive definite one.
#[inline(always)]
fn solve_dense<S: Simd>(mut matrix: [[Lanes<S>; 6]; 6], vector: &mut [Lanes<S>; 6]) {
    for pivot in 0..6 {
        matrix[pivot][pivot] = 1.0 / matrix[pivot][pivot];
        let above = matrix[pivot];
        for row in pivot + 1..6 {
            let factor = matrix[row][pivot] * above[pivot];
            for column in pivot + 1..6 {
                matrix[row][column] = factor.neg_mul_add(above[column], matrix[row][column]);
            }
            vector[row] = factor.neg_mul_add(vector[pivot], vector[row]);
        }
    }
    for row in (0..6).rev() {
        for column in row + 1..6 {
            vector[row] = matrix[row][column].neg_mul_add(vector[column], vector[row]);
        }
        vector[row] *= matrix[row][row];
    }
}

impl<S: Simd> RungeKutta<S> {
    fn step(&mut self, engine: &mut Engine<S>) {
        let (simd, start) = (engine.window.simd, &mut self.start);
        start.copy_from(&engine.state);
        vectorize!(simd, {
            for rates in &mut self.rates {
                rates.fill(Lanes::zero(simd));
            }
        });
        for (weight, next) in RUNGE_KUTTA {
            engine.forward();
            let Engine { state, solver, actuation, multibody, .. } = engine;
            vectorize!(simd, {
                for (sums, rates) in self.rates.iter_mut().zip([&state.qvel, &solver.qacc, &actuation.act_dot]) {
                    add_scaled(sums, rates, Lanes::new(simd, weight));
                }
            });
            let Some(seconds) = next.map(|share| share * engine.timestep) else { break };
            state.qpos.copy_from_slice(&start.qpos);
            integrate_positions(simd, &multibody.joints, &mut state.qpos, &state.qvel, seconds);
            state.qvel.copy_from_slice(&start.qvel);
            state.act.copy_from_slice(&start.act);
            state.qacc_warmstart.copy_from_slice(&solver.qacc);
            vectorize!(simd, {
                add_scaled(&mut state.qvel, &solver.qacc, Lanes::new(simd, seconds));
                add_scaled(&mut state.act, &actuation.act_dot, Lanes::new(simd, seconds));
            });
            engine.reset_diverged();
        }
        engine.state.copy_from(start);
        let [qvel, qacc, act_dot] = &self.rates;
        advance(engine, Some(qvel), Some(qacc), Some(act_dot));
    }
}
