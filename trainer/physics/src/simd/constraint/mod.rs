//! MuJoCo's soft constraints. The acceleration minimises their costs, plus its distance from the unconstrained one.
//!
//! A constraint is present if any lane has it. In the other lanes its weight is zero, so it adds exact zeros to every
//! sum, and no result depends on the neighbours.

mod blocks;
mod contacts;
mod cost;
mod impedance;
mod rows;
mod solver;

use saccade_simd::{Lanes, Mask, Simd, vectorize};

use self::blocks::Blocks;
use self::contacts::{Group, Step};
use self::cost::{Cone, Huber};
use self::rows::Rows;
pub(super) use self::solver::Solver;
use super::contact::{ContactGroup, ContactSlot};
use super::kinematics::Kinematics;
use super::multibody::Multibody;
use super::sparse::{Sparsity, couple};
use super::spatial::Spatial;
use super::state::Variables;
use crate::Model;

/// Runs `body` on the constraints of each size that there are.
macro_rules! for_each_size {
    ($constraints:ident, $($borrow:ident)? |$blocks:ident| $body:expr) => {
        for_each_size!(@each $constraints, [$($borrow)?] $blocks, $body, scalar);
        for_each_size!(@each $constraints, [$($borrow)?] $blocks, $body, sliding);
        for_each_size!(@each $constraints, [$($borrow)?] $blocks, $body, torsional);
        for_each_size!(@each $constraints, [$($borrow)?] $blocks, $body, rolling);
    };
    (@each $constraints:ident, [$($borrow:ident)?] $blocks:ident, $body:expr, $size:ident) => {
        if !$constraints.$size.is_empty() {
            let $blocks = &$($borrow)? $constraints.$size;
            $body;
        }
    };
}

pub(super) struct Constraints<S: Simd> {
    simd: S,
    rows: Rows,
    groups: Vec<Group>,
    scalar: Blocks<S, Huber<S>, 1>,
    sliding: Blocks<S, Cone<S>, 3>,
    torsional: Blocks<S, Cone<S>, 4>,
    rolling: Blocks<S, Cone<S>, 6>,
    /// The Hessian's tree without contacts, and with those of this step.
    fixed_parents: Vec<Option<usize>>,
    parents: Vec<Option<usize>>,
}

impl<S: Simd> Constraints<S> {
    /// It starts with room for this many `slots` of contacts, and grows if it needs more.
    pub(super) fn new(simd: S, model: &Model, multibody: &Multibody, groups: &[ContactGroup], slots: usize) -> Self {
        let (rows, mut parents) = (Rows::new(model), multibody.sparsity.parents().to_vec());
        let row_dofs = rows.dofs();
        row_dofs.iter().flat_map(|dofs| dofs.windows(2)).for_each(|pair| couple(&mut parents, pair[0], pair[1]));
        let groups = Vec::from_iter(groups.iter().map(|group| Group::new(model, multibody, group)));
        let [frictionless, sliding, torsional, rolling] = [1, 3, 4, 6].map(|condim| {
            let widths = groups.iter().filter(|group| group.condim == condim).map(|group| group.dofs.len());
            widths.max().map_or((0, 0), |widest| (slots, slots * widest))
        });
        let row_columns = row_dofs.iter().map(Vec::len).sum::<usize>();
        Self {
            simd,
            rows,
            groups,
            scalar: Blocks::with_capacity(frictionless.0 + row_dofs.len(), frictionless.1 + row_columns),
            sliding: Blocks::with_capacity(sliding.0, sliding.1),
            torsional: Blocks::with_capacity(torsional.0, torsional.1),
            rolling: Blocks::with_capacity(rolling.0, rolling.1),
            fixed_parents: parents.clone(),
            parents,
        }
    }

    /// Makes this step's constraints, with their residuals at the warm start.
    pub(super) fn instantiate(&mut self, state: &Variables<S>, kinematics: &Kinematics<S>, slots: &[ContactSlot<S>]) {
        for_each_size!(self, mut |blocks| blocks.clear());
        self.parents.copy_from_slice(&self.fixed_parents);
        vectorize!(self.simd, {
            self.rows.instantiate(self.simd, state, &mut self.scalar);
            let (step, mut coupled) = (Step { kinematics, state }, None);
            for (index, slot) in slots.iter().enumerate() {
                let group = &self.groups[slot.group];
                let Some(slot) = group.active(slot) else { continue };
                match group.condim {
                    1 => group.push_frictionless(step, (index, &slot), &mut self.scalar),
                    3 => group.push_cone(step, (index, &slot), &mut self.sliding),
                    4 => group.push_cone(step, (index, &slot), &mut self.torsional),
                    _ => group.push_cone(step, (index, &slot), &mut self.rolling),
                }
                if let Some(tips) = group.tips
                    && coupled.replace(tips) != Some(tips)
                {
                    couple(&mut self.parents, tips[0], tips[1]);
                }
            }
        });
    }

    /// The force in each row of each of the `slots` that the constraints were made from. The first is the normal force.
    pub(super) fn contact_forces(&self, slots: &[ContactSlot<S>], forces: &mut Vec<[Lanes<S>; 6]>) {
        vectorize!(self.simd, {
            forces.clear();
            forces.resize(slots.len(), [Lanes::zero(self.simd); 6]);
            for_each_size!(self, |blocks| blocks.contact_forces(forces));
        });
    }

    /// The torque and force on a slot's second body at the contact, from its [`Self::contact_forces`].
    #[inline(always)]
    pub(super) fn wrench(&self, slot: &ContactSlot<S>, forces: &[Lanes<S>; 6]) -> Spatial<S> {
        self.groups[slot.group].wrench(slot, forces)
    }

    fn locate(&mut self, sparsity: &Sparsity) {
        for_each_size!(self, mut |blocks| blocks.locate(sparsity));
    }

    #[inline(always)]
    fn add_gradient(&self, gradient: &mut [Lanes<S>]) {
        for_each_size!(self, |blocks| blocks.add_gradient(gradient));
    }

    #[inline(always)]
    fn add_hessian(&self, hessian: &mut [Lanes<S>], wanted: Mask<S>) {
        for_each_size!(self, |blocks| blocks.add_hessian(hessian, wanted));
    }

    #[inline(always)]
    fn set_direction(&mut self, search: &[Lanes<S>]) {
        for_each_size!(self, mut |blocks| blocks.set_direction(self.simd, search));
    }

    #[inline(always)]
    fn add_derivatives(&self, step: Lanes<S>, sums: &mut [Lanes<S>; 2]) {
        for_each_size!(self, |blocks| blocks.add_derivatives(step, sums));
    }

    #[inline(always)]
    fn add_rise(&self, sum: &mut Lanes<S>) {
        for_each_size!(self, |blocks| blocks.add_rise(sum));
    }

    #[inline(always)]
    fn advance(&mut self, step: Lanes<S>) {
        for_each_size!(self, mut |blocks| blocks.advance(step));
    }
}
