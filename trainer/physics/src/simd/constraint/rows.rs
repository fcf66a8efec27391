//! The constraints of one row that a model's joints and tendons have: equalities, friction loss and limits.

use std::collections::BTreeMap;

use mujoco_rs::prelude::*;
use saccade_simd::{Lanes, Quat, Simd};

use super::blocks::Blocks;
use super::cost::Huber;
use super::impedance::Softness;
use crate::simd::coordinate::Coordinate;
use crate::simd::mjmodel::{is_enabled, nonzero, single};
use crate::simd::state::Variables;
use crate::{Model, Object};

#[derive(Default)]
pub(super) struct Rows {
    equalities: Vec<Equality>,
    frictions: Vec<FrictionLoss>,
    limits: Vec<Limit>,
}

/// The first coordinate follows a polynomial of the second. Both are measured from their values in `qpos0`.
struct Equality {
    coordinates: [(Coordinate, f32); 2],
    /// Highest power first.
    polynomial: [f32; 5],
    derivative: [f32; 4],
    /// Each degree of freedom's coefficients in the two coordinates.
    columns: Vec<(usize, [f32; 2])>,
    softness: Softness,
}

struct FrictionLoss {
    coordinate: Coordinate,
    force: f32,
    weight: f32,
    damping: f32,
}

struct Limit {
    kind: LimitKind,
    /// Narrowed by the margin.
    range: [f32; 2],
    softness: Softness,
}

enum LimitKind {
    Linear(Coordinate),
    /// On the angle of a ball joint.
    Ball {
        qpos: usize,
        dof: usize,
    },
}

impl Rows {
    pub(super) fn new(model: &Model) -> Self {
        let (mj, mut rows) = (&model.mj, Self::default());
        let has = |flag| is_enabled(model, MjtDisableBit::mjDSBL_CONSTRAINT) && is_enabled(model, flag);
        if has(MjtDisableBit::mjDSBL_EQUALITY) {
            let active = (0..mj.eq_type().len()).filter(|&equality| mj.eq_active0()[equality]);
            rows.equalities.extend(active.map(|equality| Equality::new(model, equality)));
        }
        if has(MjtDisableBit::mjDSBL_FRICTIONLOSS) {
            rows.add_friction_losses(model);
        }
        if has(MjtDisableBit::mjDSBL_LIMIT) {
            rows.add_limits(model);
        }
        rows
    }

    fn add_friction_losses(&mut self, model: &Model) {
        let mj = &model.mj;
        let mut add = |coordinate, force, softness: Softness| {
            let (weight, damping) = (softness.weight_at_zero(), softness.damping);
            self.frictions.push(FrictionLoss { coordinate, force, weight, damping });
        };
        for (dof, force) in nonzero(model.dof_frictionloss()) {
            let softness = Softness::new(model, mj.dof_solref()[dof], mj.dof_solimp()[dof], mj.dof_invweight0()[dof]);
            add(Coordinate::dof(model, dof), force, softness);
        }
        for (tendon, force) in nonzero(mj.tendon_frictionloss()) {
            let (solref, solimp) = (mj.tendon_solref_fri()[tendon], mj.tendon_solimp_fri()[tendon]);
            add(
                Coordinate::tendon(model, tendon),
                force,
                Softness::new(model, solref, solimp, mj.tendon_invweight0()[tendon]),
            );
        }
    }

    fn add_limits(&mut self, model: &Model) {
        let mj = &model.mj;
        for joint in (0..model.count(Object::Joint)).filter(|&joint| mj.jnt_limited()[joint]) {
            let (qpos, dof, [low, high]) = (model.jnt_qposadr(joint), model.jnt_dofadr(joint), mj.jnt_range()[joint]);
            let (kind, range) = match mj.jnt_type()[joint] {
                MjtJoint::mjJNT_FREE => continue,
                MjtJoint::mjJNT_BALL => (LimitKind::Ball { qpos, dof }, [f64::NEG_INFINITY, low.max(high)]),
                _ => (LimitKind::Linear(Coordinate::joint(model, joint)), [low, high]),
            };
            let softness =
                || Softness::new(model, mj.jnt_solref()[joint], mj.jnt_solimp()[joint], mj.dof_invweight0()[dof]);
            self.add_limit(kind, range, mj.jnt_margin()[joint], softness);
        }
        for tendon in (0..mj.tendon_limited().len()).filter(|&tendon| mj.tendon_limited()[tendon]) {
            let (solref, solimp) = (mj.tendon_solref_lim()[tendon], mj.tendon_solimp_lim()[tendon]);
            let softness = || Softness::new(model, solref, solimp, mj.tendon_invweight0()[tendon]);
            let kind = LimitKind::Linear(Coordinate::tendon(model, tendon));
            self.add_limit(kind, mj.tendon_range()[tendon], mj.tendon_margin()[tendon], softness);
        }
    }

    /// One row serves both ends, unless their margins overlap.
    fn add_limit(&mut self, kind: LimitKind, [low, high]: [f64; 2], margin: f64, softness: impl Fn() -> Softness) {
        let mut range = single([low + margin, high - margin]);
        if let LimitKind::Linear(coordinate) = &kind
            && range[0] > range[1]
        {
            let lower = [std::mem::replace(&mut range[0], f32::NEG_INFINITY), f32::INFINITY];
            self.limits.push(Limit { kind: LimitKind::Linear(coordinate.clone()), range: lower, softness: softness() });
        }
        self.limits.push(Limit { kind, range, softness: softness() });
    }

    /// The degrees of freedom of each row.
    pub(super) fn dofs(&self) -> Vec<Vec<usize>> {
        let equalities =
            self.equalities.iter().map(|equality| equality.columns.iter().map(|column| column.0).collect());
        let frictions = self.frictions.iter().map(|friction| friction.coordinate.dofs().collect());
        let limits = self.limits.iter().map(|limit| match limit.kind {
            LimitKind::Linear(ref coordinate) => coordinate.dofs().collect(),
            LimitKind::Ball { dof, .. } => (dof..dof + 3).collect(),
        });
        equalities.chain(frictions).chain(limits).collect()
    }

    #[inline(always)]
    pub(super) fn instantiate<S: Simd>(&self, simd: S, state: &Variables<S>, blocks: &mut Blocks<S, Huber<S>, 1>) {
        for equality in &self.equalities {
            equality.instantiate(simd, state, blocks);
        }
        for &FrictionLoss { ref coordinate, force, weight, damping } in &self.frictions {
            push_columns(coordinate, Lanes::new(simd, 1.0), blocks);
            let cost = Huber { weight: Lanes::new(simd, weight), bounds: [-force, force] };
            blocks.push(cost, damping, Lanes::zero(simd), state, None);
        }
        for limit in &self.limits {
            limit.instantiate(simd, state, blocks);
        }
    }
}

impl Equality {
    fn new(model: &Model, equality: usize) -> Self {
        let (mj, mut invweight) = (&model.mj, 0.0);
        let coordinates = [mj.eq_obj1id()[equality], mj.eq_obj2id()[equality]].map(|id| {
            let Ok(id) = usize::try_from(id) else { return (Coordinate { terms: Vec::new() }, 0.0) };
            if mj.eq_type()[equality] == MjtEq::mjEQ_JOINT {
                invweight += mj.dof_invweight0()[model.jnt_dofadr(id)];
                (Coordinate::joint(model, id), model.qpos0()[model.jnt_qposadr(id)] as f32)
            } else {
                invweight += mj.tendon_invweight0()[id];
                (Coordinate::tendon(model, id), mj.tendon_length0()[id] as f32)
            }
        });
        let mut columns = BTreeMap::<usize, [f32; 2]>::new();
        for (side, (coordinate, _)) in coordinates.iter().enumerate() {
            coordinate.terms.iter().for_each(|term| columns.entry(term.dof).or_default()[side] = term.coefficient);
        }
        let [a0, a1, a2, a3, a4, ..] = mj.eq_data()[equality];
        Self {
            coordinates,
            polynomial: single([a4, a3, a2, a1, a0]),
            derivative: single([4.0 * a4, 3.0 * a3, 2.0 * a2, a1]),
            columns: columns.into_iter().collect(),
            softness: Softness::new(model, mj.eq_solref()[equality], mj.eq_solimp()[equality], invweight),
        }
    }

    #[inline(always)]
    fn instantiate<S: Simd>(&self, simd: S, state: &Variables<S>, blocks: &mut Blocks<S, Huber<S>, 1>) {
        let [(first, first_at_rest), (second, second_at_rest)] = &self.coordinates;
        let leader = second.length(simd, &state.qpos) - *second_at_rest;
        let violation = first.length(simd, &state.qpos) - *first_at_rest - leader.polynomial(&self.polynomial);
        let slope = leader.polynomial(&self.derivative);
        for &(dof, [in_first, in_second]) in &self.columns {
            blocks.push_column(dof, [in_first - slope * in_second]);
        }
        let impedance = self.softness.at(violation);
        let cost = Huber { weight: 1.0 / impedance.regulariser, bounds: [f32::NEG_INFINITY, f32::INFINITY] };
        blocks.push(cost, self.softness.damping, impedance.offset, state, None);
    }
}

impl Limit {
    #[inline(always)]
    fn instantiate<S: Simd>(&self, simd: S, state: &Variables<S>, blocks: &mut Blocks<S, Huber<S>, 1>) {
        let distance = match self.kind {
            LimitKind::Linear(ref coordinate) => {
                let length = coordinate.length(simd, &state.qpos);
                let (above, below) = (length - self.range[0], self.range[1] - length);
                if !above.min(below).is_negative().any() {
                    return;
                }
                push_columns(coordinate, (below - above).sign(), blocks);
                above.min(below)
            }
            LimitKind::Ball { qpos, dof } => {
                let turn = Quat::from_slice(&state.qpos[qpos..]).to_scaled_axis();
                let distance = self.range[1] - turn.length();
                if !distance.is_negative().any() {
                    return;
                }
                for (offset, value) in (-turn.normalize()).to_array().into_iter().enumerate() {
                    blocks.push_column(dof + offset, [value]);
                }
                distance
            }
        };
        let impedance = self.softness.at(distance.min(Lanes::zero(simd)));
        let cost =
            Huber { weight: distance.is_negative().keep(1.0 / impedance.regulariser), bounds: Huber::<S>::ONE_SIDED };
        blocks.push(cost, self.softness.damping, impedance.offset, state, None);
    }
}

#[inline(always)]
fn push_columns<S: Simd>(coordinate: &Coordinate, sign: Lanes<S>, blocks: &mut Blocks<S, Huber<S>, 1>) {
    for term in &coordinate.terms {
        blocks.push_column(term.dof, [sign * term.coefficient]);
    }
}
