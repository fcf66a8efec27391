//! A step's constraints of one size, and the products with their Jacobians.

use std::ops::Range;

use saccade_simd::{Lanes, Mask, Simd};

use super::cost::Cost;
use crate::simd::sparse::Sparsity;
use crate::simd::state::Variables;

/// Constraints with `N` rows each.
pub(super) struct Blocks<S: Simd, C, const N: usize> {
    blocks: Vec<Block<S, C, N>>,
    /// Each block's nonzero columns, in the order of their degrees of freedom.
    jacobian: Vec<[Lanes<S>; N]>,
    columns: Vec<Column>,
}

#[derive(Clone, Copy)]
struct Column {
    dof: usize,
    /// Its depth and the start of its row in the Hessian.
    depth: usize,
    row: usize,
}

struct Block<S: Simd, C, const N: usize> {
    cost: C,
    columns: Range<usize>,
    /// The index of its slot, if it is a contact.
    slot: Option<usize>,
    residual: [Lanes<S>; N],
    /// How the residual changes along the search direction.
    direction: [Lanes<S>; N],
}

impl<S: Simd, C: Cost<S, N>, const N: usize> Blocks<S, C, N> {
    pub(super) fn with_capacity(blocks: usize, columns: usize) -> Self {
        let (jacobian, columns) = (Vec::with_capacity(columns), Vec::with_capacity(columns));
        Self { blocks: Vec::with_capacity(blocks), jacobian, columns }
    }

    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        self.jacobian.clear();
        self.columns.clear();
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Adds a column to the next block.
    #[inline(always)]
    pub(super) fn push_column(&mut self, dof: usize, values: [Lanes<S>; N]) {
        self.jacobian.push(values);
        self.columns.push(Column { dof, depth: 0, row: 0 });
    }

    /// Ends a block, with its residual at the warm start. Its reference acceleration is `-damping` times its velocity,
    /// less `offset` in the first row.
    #[inline(always)]
    pub(super) fn push(&mut self, cost: C, damping: f32, offset: Lanes<S>, state: &Variables<S>, slot: Option<usize>) {
        let columns = self.blocks.last().map_or(0, |last| last.columns.end)..self.columns.len();
        let direction = [offset.splat(0.0); N];
        let mut residual = direction;
        residual[0] = offset;
        for (values, column) in self.jacobian[columns.clone()].iter().zip(&self.columns[columns.clone()]) {
            let rate = state.qvel[column.dof].mul_add(offset.splat(damping), state.qacc_warmstart[column.dof]);
            add_scaled(&mut residual, values, rate);
        }
        self.blocks.push(Block { cost, columns, slot, residual, direction });
    }

    /// Looks up where each column is in the Hessian.
    pub(super) fn locate(&mut self, sparsity: &Sparsity) {
        for column in &mut self.columns {
            (column.depth, column.row) = (sparsity.depth(column.dof), sparsity.row(column.dof).start);
        }
    }

    #[inline(always)]
    pub(super) fn add_gradient(&self, gradient: &mut [Lanes<S>]) {
        let (jacobian, columns) = (&self.jacobian[..], &self.columns[..]);
        for block in &self.blocks {
            let own = block.cost.gradient(&block.residual);
            for (values, column) in jacobian[block.columns.clone()].iter().zip(&columns[block.columns.clone()]) {
                gradient[column.dof] = dot_add(values, &own, gradient[column.dof]);
            }
        }
    }

    /// The result is right only in the `wanted` lanes.
    #[inline(always)]
    pub(super) fn add_hessian(&self, hessian: &mut [Lanes<S>], wanted: Mask<S>) {
        for block in &self.blocks {
            let own = block.cost.hessian(&block.residual);
            if N > 1 && !(wanted & own[0][0].is_positive()).any() {
                continue;
            }
            let (jacobian, columns) = (&self.jacobian[block.columns.clone()], &self.columns[block.columns.clone()]);
            for (index, (values, column)) in jacobian.iter().zip(columns).enumerate() {
                let mut weighted = [values[0].splat(0.0); N];
                for row in 0..N {
                    add_scaled(&mut weighted, &own[row], values[row]);
                }
                let row = &mut hessian[column.row..];
                for (values, other) in jacobian[..=index].iter().zip(&columns[..=index]) {
                    row[other.depth] = dot_add(values, &weighted, row[other.depth]);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn set_direction(&mut self, simd: S, search: &[Lanes<S>]) {
        let (jacobian, columns) = (&self.jacobian[..], &self.columns[..]);
        for block in &mut self.blocks {
            let mut direction = [Lanes::zero(simd); N];
            for (values, column) in jacobian[block.columns.clone()].iter().zip(&columns[block.columns.clone()]) {
                add_scaled(&mut direction, values, search[column.dof]);
            }
            block.direction = direction;
        }
    }

    /// Adds the cost's first and second derivatives, `step` along the search direction.
    #[inline(always)]
    pub(super) fn add_derivatives(&self, step: Lanes<S>, sums: &mut [Lanes<S>; 2]) {
        let [mut slope, mut curvature] = *sums;
        for block in &self.blocks {
            let mut residual = block.residual;
            add_scaled(&mut residual, &block.direction, step);
            let [first, second] = block.cost.along(&residual, &block.direction);
            (slope, curvature) = (slope + first, curvature + second);
        }
        *sums = [slope, curvature];
    }

    /// Adds how much the cost rises over a whole step along the search direction.
    #[inline(always)]
    pub(super) fn add_rise(&self, sum: &mut Lanes<S>) {
        for block in &self.blocks {
            let mut residual = block.residual;
            add_scaled(&mut residual, &block.direction, sum.splat(1.0));
            *sum += block.cost.value(&residual) - block.cost.value(&block.residual);
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, step: Lanes<S>) {
        for block in &mut self.blocks {
            add_scaled(&mut block.residual, &block.direction, step);
        }
    }

    /// Writes the force in each contact's rows at the index of its slot.
    #[inline(always)]
    pub(super) fn contact_forces(&self, forces: &mut [[Lanes<S>; 6]]) {
        for block in &self.blocks {
            let Some(slot) = block.slot else { continue };
            for (force, gradient) in forces[slot].iter_mut().zip(block.cost.gradient(&block.residual)) {
                *force = -gradient;
            }
        }
    }
}

#[inline(always)]
fn add_scaled<S: Simd, const N: usize>(sums: &mut [Lanes<S>; N], terms: &[Lanes<S>; N], factor: Lanes<S>) {
    for row in 0..N {
        sums[row] = terms[row].mul_add(factor, sums[row]);
    }
}

#[inline(always)]
fn dot_add<S: Simd, const N: usize>(one: &[Lanes<S>; N], other: &[Lanes<S>; N], mut sum: Lanes<S>) -> Lanes<S> {
    for row in 0..N {
        sum = one[row].mul_add(other[row], sum);
    }
    sum
}
