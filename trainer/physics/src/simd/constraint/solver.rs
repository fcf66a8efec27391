//! Newton's method on the acceleration. A lane that has converged is frozen while the others go on.
//!
//! A model that allows only a few iterations behaves differently for that, as most that were written for MJX do. Its
//! iterates must then be MuJoCo's, so the solver takes the same starting point and a nearly exact line search.

use mujoco_rs::prelude::{MjtDisableBit, MjtSolver};
use saccade_simd::{Lanes, Mask, Simd, vectorize};

use super::Constraints;
use crate::Model;
use crate::simd::dynamics::Dynamics;
use crate::simd::mjmodel::is_enabled;
use crate::simd::sparse::Sparsity;
use crate::simd::state::add_scaled;

/// A lane has converged once its gradient is this small beside the forces, each weighted by the inverse of its inertia.
const TOLERANCE: f32 = 1e-4;
const MAX_ITERATIONS: usize = 50;
/// The line search ends once the slope has fallen to this share of its first value.
const LINE_TOLERANCE: f32 = 0.1;
/// Its value for a model whose limit is below so many iterations.
const EXACT_LINE_TOLERANCE: f32 = 1e-3;
const FEW_ITERATIONS: usize = 10;
const MAX_LINE_ITERATIONS: usize = 12;

pub(in crate::simd) struct Solver<S: Simd> {
    simd: S,
    max_iterations: usize,
    has_warmstart: bool,
    pub(in crate::simd) qacc: Vec<Lanes<S>>,
    /// The sum of all forces. Where the solver has converged, the mass matrix times `qacc` gives that more exactly.
    pub(in crate::simd) inertial_force: Vec<Lanes<S>>,
    gradient: Vec<Lanes<S>>,
    search: Vec<Lanes<S>>,
    /// The mass matrix times `search`.
    search_force: Vec<Lanes<S>>,
    inverse_inertia: Vec<Lanes<S>>,
    hessian: Vec<Lanes<S>>,
    sparsity: Sparsity,
    /// The address in the Hessian of each entry of the mass matrix.
    addresses: Vec<usize>,
}

impl<S: Simd> Solver<S> {
    pub(in crate::simd) fn new(simd: S, model: &Model, mass_sparsity: &Sparsity) -> Self {
        let (zeros, mut sparsity) = (vec![Lanes::zero(simd); mass_sparsity.parents().len()], mass_sparsity.clone());
        let mut hessian = Vec::with_capacity(sparsity.reserve_dense());
        hessian.resize(sparsity.entries(), Lanes::zero(simd));
        let options = model.mj.opt();
        let is_limited = options.solver == MjtSolver::mjSOL_NEWTON as i32 && options.iterations < FEW_ITERATIONS as i32;
        Self {
            simd,
            max_iterations: if is_limited { options.iterations.max(0) as usize } else { MAX_ITERATIONS },
            has_warmstart: is_enabled(model, MjtDisableBit::mjDSBL_WARMSTART),
            qacc: zeros.clone(),
            inertial_force: zeros.clone(),
            gradient: zeros.clone(),
            search: zeros.clone(),
            search_force: zeros.clone(),
            inverse_inertia: zeros,
            hessian,
            addresses: (0..sparsity.entries()).collect(),
            sparsity,
        }
    }

    /// Finds `qacc`, from the `warmstart` that the constraints were made with. Gives the lanes where it is not finite.
    pub(in crate::simd) fn solve(
        &mut self,
        constraints: &mut Constraints<S>,
        mass_sparsity: &Sparsity,
        dynamics: &Dynamics<S>,
        warmstart: &[Lanes<S>],
    ) -> Mask<S> {
        self.fit_sparsity(&constraints.parents, mass_sparsity);
        constraints.locate(&self.sparsity);
        self.qacc.copy_from_slice(warmstart);
        vectorize!(self.simd, {
            let (mass, force) = (&dynamics.mass_matrix[..], &dynamics.force[..]);
            mass_sparsity.multiply(mass, &self.qacc, &mut self.inertial_force);
            for (dof, inverse) in self.inverse_inertia.iter_mut().enumerate() {
                *inverse = 1.0 / mass[mass_sparsity.diagonal(dof)];
            }
            let is_limited = self.max_iterations < FEW_ITERATIONS;
            if is_limited {
                self.choose_start(constraints, mass_sparsity, dynamics);
            }
            let mut live = Mask::new(self.simd, true);
            for iteration in 0.. {
                let [error, scale] = self.update_gradient(constraints, force);
                if iteration > 0 {
                    live &= error.greater_than(scale * (TOLERANCE * TOLERANCE));
                }
                if !live.any() || iteration == self.max_iterations {
                    if is_limited {
                        add_scaled(&mut self.inertial_force, &self.gradient, live.keep(error.splat(-1.0)));
                    }
                    return !error.less_than(error.splat(f32::INFINITY));
                }
                let slope = self.update_search(constraints, mass, &mut live);
                mass_sparsity.multiply(mass, &self.search, &mut self.search_force);
                constraints.set_direction(&self.search);
                let step = self.line_search(constraints, force, slope, live);
                self.advance(constraints, step);
            }
            unreachable!("the iterations are limited")
        })
    }

    /// Moves to the unconstrained acceleration in the lanes where that costs less than the warm start.
    #[inline(always)]
    fn choose_start(&mut self, constraints: &mut Constraints<S>, mass_sparsity: &Sparsity, dynamics: &Dynamics<S>) {
        let (matrix, mut rise) = (&mut self.hessian[..dynamics.mass_matrix.len()], Lanes::zero(self.simd));
        matrix.copy_from_slice(&dynamics.mass_matrix);
        for (dof, &force) in dynamics.force.iter().enumerate() {
            self.search_force[dof] = force - self.inertial_force[dof];
            self.search[dof] = self.search_force[dof];
        }
        mass_sparsity.solve(matrix, &mut self.search);
        for (search, &force) in self.search.iter().zip(&self.search_force) {
            rise = search.mul_add(force * -0.5, rise);
        }
        constraints.set_direction(&self.search);
        constraints.add_rise(&mut rise);
        let is_taken = rise.is_negative() | Mask::new(self.simd, !self.has_warmstart);
        self.advance(constraints, is_taken.keep(rise.splat(1.0)));
    }

    #[inline(always)]
    fn advance(&mut self, constraints: &mut Constraints<S>, step: Lanes<S>) {
        add_scaled(&mut self.qacc, &self.search, step);
        add_scaled(&mut self.inertial_force, &self.search_force, step);
        constraints.advance(step);
    }

    fn fit_sparsity(&mut self, parents: &[Option<usize>], mass_sparsity: &Sparsity) {
        if parents == self.sparsity.parents() {
            return;
        }
        self.sparsity.set_parents(parents);
        self.hessian.resize(self.sparsity.entries(), self.qacc[0]);
        self.addresses.clear();
        for row in 0..parents.len() {
            let (start, columns) = (self.sparsity.row(row).start, mass_sparsity.columns(row));
            self.addresses.extend(columns.iter().map(|&column| start + self.sparsity.depth(column)));
        }
    }

    /// Gives the squared norms of the gradient and of the forces.
    #[inline(always)]
    fn update_gradient(&mut self, constraints: &Constraints<S>, force: &[Lanes<S>]) -> [Lanes<S>; 2] {
        let (count, [mut error, mut scale]) = (force.len(), [Lanes::zero(self.simd); 2]);
        let (gradient, inertial) = (&mut self.gradient[..count], &self.inertial_force[..count]);
        for dof in 0..count {
            gradient[dof] = inertial[dof] - force[dof];
        }
        constraints.add_gradient(gradient);
        for (dof, &inverse) in self.inverse_inertia[..count].iter().enumerate() {
            error = (gradient[dof] * gradient[dof]).mul_add(inverse, error);
            scale = inertial[dof].mul_add(inertial[dof], force[dof] * force[dof]).mul_add(inverse, scale);
        }
        [error, scale]
    }

    /// Finds the Newton direction and gives the slope along it. A lane where that does not descend is frozen.
    #[inline(always)]
    fn update_search(&mut self, constraints: &Constraints<S>, mass: &[Lanes<S>], live: &mut Mask<S>) -> Lanes<S> {
        let (hessian, search, mut slope) = (&mut self.hessian[..], &mut self.search[..], Lanes::zero(self.simd));
        if hessian.len() == mass.len() {
            hessian.copy_from_slice(mass);
        } else {
            hessian.fill(Lanes::zero(self.simd));
            for (&address, &entry) in self.addresses.iter().zip(mass) {
                hessian[address] = entry;
            }
        }
        constraints.add_hessian(hessian, *live);
        for (search, &gradient) in search.iter_mut().zip(&self.gradient) {
            *search = live.keep(-gradient);
        }
        self.sparsity.solve(hessian, search);
        for (search, &gradient) in search.iter().zip(&self.gradient) {
            slope = search.mul_add(gradient, slope);
        }
        *live &= slope.is_negative();
        for search in search {
            live.retain(search);
        }
        slope
    }

    /// Newton's method on the slope, from a step of 1, kept within the steps that bracket the minimum.
    #[inline(always)]
    fn line_search(
        &self,
        constraints: &Constraints<S>,
        force: &[Lanes<S>],
        first_slope: Lanes<S>,
        live: Mask<S>,
    ) -> Lanes<S> {
        let zero = Lanes::zero(self.simd);
        let tolerance = if self.max_iterations < FEW_ITERATIONS { EXACT_LINE_TOLERANCE } else { LINE_TOLERANCE };
        let (mut smooth_slope, mut smooth_curvature) = (zero, zero);
        for (dof, search) in self.search.iter().enumerate() {
            smooth_slope = search.mul_add(self.inertial_force[dof] - force[dof], smooth_slope);
            smooth_curvature = search.mul_add(self.search_force[dof], smooth_curvature);
        }
        let (mut step, mut open) = (live.keep(zero.splat(1.0)), live);
        let (mut low, mut low_slope, mut high, mut high_slope) = (zero, first_slope, zero.splat(f32::MAX), zero);
        for _ in 0..MAX_LINE_ITERATIONS {
            let mut derivatives = [step.mul_add(smooth_curvature, smooth_slope), smooth_curvature];
            constraints.add_derivatives(step, &mut derivatives);
            let [slope, curvature] = derivatives;
            open &= slope.abs().greater_than(first_slope * -tolerance);
            if !open.any() {
                break;
            }
            let is_short = slope.is_negative();
            (low, low_slope) = (is_short.select(step, low), is_short.select(slope, low_slope));
            (high, high_slope) = (is_short.select(high, step), is_short.select(high_slope, slope));
            let newton = step - slope / curvature;
            let secant = (high - low).mul_add((low_slope / (low_slope - high_slope)).clamp(0.1, 0.9), low);
            let fallback = high_slope.is_positive().select(secant, step);
            step = open.select((low.less_than(newton) & newton.less_than(high)).select(newton, fallback), step);
        }
        step
    }
}
