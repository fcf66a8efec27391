//! What springs, limits, equalities and actuators act on.

use std::collections::BTreeMap;

use saccade_simd::{Lanes, Simd};

use super::sparse::Sparsity;
use crate::Model;
use crate::model::addresses;

/// A linear function of hinges and slides: one joint, or the length of a fixed tendon.
#[derive(Clone)]
pub(super) struct Coordinate {
    /// In the order of their degrees of freedom.
    pub(super) terms: Vec<Term>,
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) qpos: usize,
    pub(super) dof: usize,
    pub(super) coefficient: f32,
}

impl Coordinate {
    pub(super) fn joint(model: &Model, joint: usize) -> Self {
        Self { terms: vec![Term { qpos: model.jnt_qposadr(joint), dof: model.jnt_dofadr(joint), coefficient: 1.0 }] }
    }

    /// One degree of freedom of any joint. It has a velocity, but a length only for a hinge or a slide.
    pub(super) fn dof(model: &Model, dof: usize) -> Self {
        Self { terms: vec![Term { qpos: model.jnt_qposadr(model.dof_jntid(dof)), dof, coefficient: 1.0 }] }
    }

    pub(super) fn tendon(model: &Model, tendon: usize) -> Self {
        let (mj, mut joints) = (&model.mj, BTreeMap::<usize, f64>::new());
        for wrap in addresses(mj.tendon_adr()[tendon], mj.tendon_num()[tendon]) {
            *joints.entry(mj.wrap_objid()[wrap] as usize).or_default() += mj.wrap_prm()[wrap];
        }
        let terms =
            joints.into_iter().flat_map(|(joint, coefficient)| Self::joint(model, joint).scaled(coefficient).terms);
        Self { terms: terms.collect() }
    }

    pub(super) fn scaled(mut self, factor: f64) -> Self {
        self.terms.iter_mut().for_each(|term| term.coefficient *= factor as f32);
        self
    }

    pub(super) fn dofs(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.dof)
    }

    /// Its Jacobian times that Jacobian's transpose. MuJoCo too drops the entries that the mass matrix does not store.
    pub(super) fn outer_product(&self, sparsity: &Sparsity) -> OuterProduct {
        let pairs = self.terms.iter().flat_map(|row| self.terms.iter().map(move |column| (row, column)));
        let entry = |(row, column): (&Term, &Term)| {
            Some((sparsity.address(row.dof, column.dof)?, row.coefficient * column.coefficient))
        };
        OuterProduct(pairs.filter_map(entry).collect())
    }

    #[inline(always)]
    pub(super) fn length<S: Simd>(&self, simd: S, qpos: &[Lanes<S>]) -> Lanes<S> {
        let mut sum = Lanes::zero(simd);
        for term in &self.terms {
            sum = qpos[term.qpos].mul_add(sum.splat(term.coefficient), sum);
        }
        sum
    }

    #[inline(always)]
    pub(super) fn velocity<S: Simd>(&self, simd: S, qvel: &[Lanes<S>]) -> Lanes<S> {
        let mut sum = Lanes::zero(simd);
        for term in &self.terms {
            sum = qvel[term.dof].mul_add(sum.splat(term.coefficient), sum);
        }
        sum
    }

    /// Adds a force along it to the joints' forces.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(&self, force: Lanes<S>, qfrc: &mut [Lanes<S>]) {
        for term in &self.terms {
            qfrc[term.dof] = force.mul_add(force.splat(term.coefficient), qfrc[term.dof]);
        }
    }
}

/// Addresses in the mass matrix, with their values.
pub(super) struct OuterProduct(Vec<(usize, f32)>);

impl OuterProduct {
    #[inline(always)]
    pub(super) fn add_to<S: Simd>(&self, matrix: &mut [Lanes<S>], factor: Lanes<S>) {
        for &(address, value) in &self.0 {
            matrix[address] = factor.mul_add(factor.splat(value), matrix[address]);
        }
    }
}
