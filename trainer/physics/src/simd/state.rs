//! One register's share of a block's [`State`].

use mujoco_rs::mujoco_c::mjMAXVAL;
use mujoco_rs::prelude::MjtJoint;
use saccade_simd::{Lanes, Mask, Quat, Simd, Vec3, vectorize};

use super::multibody::Joint;
use super::window::Window;
use crate::{DIVERGED_SPEED, F32x16, Model, State};

/// Beyond it, MuJoCo takes a number for a fault.
pub(super) const MAX_VALUE: f32 = mjMAXVAL as f32;
/// Smaller numbers are set to zero. What comes to rest would otherwise decay into subnormals, which are slow.
const MIN_VALUE: f32 = 1e-10;

#[derive(Clone)]
pub(super) struct Variables<S: Simd> {
    pub(super) time: Lanes<S>,
    pub(super) qpos: Vec<Lanes<S>>,
    pub(super) qvel: Vec<Lanes<S>>,
    pub(super) act: Vec<Lanes<S>>,
    pub(super) qacc_warmstart: Vec<Lanes<S>>,
}

impl<S: Simd> Variables<S> {
    pub(super) fn new(simd: S, model: &Model) -> Self {
        let zeros = |count| vec![Lanes::zero(simd); count];
        Self {
            time: Lanes::zero(simd),
            qpos: model.qpos0().iter().map(|&value| Lanes::new(simd, value as f32)).collect(),
            qvel: zeros(model.nv()),
            act: zeros(model.mj.na() as usize),
            qacc_warmstart: zeros(model.nv()),
        }
    }

    pub(super) fn load(&mut self, window: Window<S>, state: &State<F32x16>) {
        vectorize!(window.simd, {
            let mut numbers = &state.0[..];
            for array in self.arrays_mut() {
                window.get_all(numbers.split_off(..array.len()).expect("the state is of this model"), array);
            }
        });
    }

    pub(super) fn save(&self, window: Window<S>, state: &mut State<F32x16>) {
        vectorize!(window.simd, {
            let mut numbers = &mut state.0[..];
            for array in self.arrays() {
                window.set_all(numbers.split_off_mut(..array.len()).expect("the state is of this model"), array);
            }
        });
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.arrays_mut().into_iter().zip(other.arrays()).for_each(|(own, other)| own.copy_from_slice(other));
    }

    /// Finds the lanes that have diverged, and puts `initial` into them, so that they cost the others no time.
    pub(super) fn reset_diverged(&mut self, initial: &Self) -> Mask<S> {
        vectorize!(self.time.simd, {
            let mut is_sound = Mask::new(self.time.simd, true);
            let [_, qpos, qvel, act, warmstart] = self.arrays_mut();
            for (array, limit) in
                [(qpos, MAX_VALUE), (qvel, DIVERGED_SPEED as f32), (act, MAX_VALUE), (warmstart, MAX_VALUE)]
            {
                for value in array {
                    is_sound &= value.abs().less_than(value.splat(limit));
                    value.abs().greater_than(value.splat(MIN_VALUE)).retain(value);
                }
            }
            if !is_sound.all() {
                for (array, initial) in self.arrays_mut().into_iter().zip(initial.arrays()) {
                    for (value, &initial) in array.iter_mut().zip(initial) {
                        *value = is_sound.select(*value, initial);
                    }
                }
            }
            !is_sound
        })
    }

    /// In the order of `mj_getState`.
    #[inline(always)]
    fn arrays(&self) -> [&[Lanes<S>]; 5] {
        [std::slice::from_ref(&self.time), &self.qpos, &self.qvel, &self.act, &self.qacc_warmstart]
    }

    #[inline(always)]
    fn arrays_mut(&mut self) -> [&mut [Lanes<S>]; 5] {
        [std::slice::from_mut(&mut self.time), &mut self.qpos, &mut self.qvel, &mut self.act, &mut self.qacc_warmstart]
    }
}

/// Moves `qpos` at `qvel` for `seconds`, as `mj_integratePos` does.
pub(super) fn integrate_positions<S: Simd>(
    simd: S,
    joints: &[Joint],
    qpos: &mut [Lanes<S>],
    qvel: &[Lanes<S>],
    seconds: f32,
) {
    vectorize!(simd, {
        for joint in joints {
            let (qpos, qvel) = (&mut qpos[joint.qpos..], &qvel[joint.dof..]);
            let (scalars, has_ball) = joint_layout(joint.kind);
            add_scaled(&mut qpos[..scalars], qvel, Lanes::new(simd, seconds));
            if has_ball {
                let turn = Quat::from_scaled_axis(Vec3::from_slice(&qvel[scalars..]) * seconds);
                let quat = &mut qpos[scalars..][..4];
                let turned = (Quat::from_slice(quat) * turn).normalize();
                quat.copy_from_slice(&turned.to_array());
            }
        }
    });
}

/// How many plain coordinates a joint has, and whether a quaternion follows them.
#[inline(always)]
pub(super) fn joint_layout(kind: MjtJoint) -> (usize, bool) {
    match kind {
        MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE => (1, false),
        MjtJoint::mjJNT_BALL => (0, true),
        MjtJoint::mjJNT_FREE => (3, true),
    }
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sums: &mut [Lanes<S>], terms: &[Lanes<S>], factor: Lanes<S>) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = term.mul_add(factor, *sum);
    }
}
