//! A model's hinges and slides: their limits, what couples them, and its keyframes.

use mujoco_rs::prelude::*;

use super::Model;

/// One joint's position as `offset` + `multiplier` × another's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names are URDF's")]
pub struct Coupling {
    pub mimic: usize,
    pub joint: usize,
    pub multiplier: f64,
    pub offset: f64,
}

impl Coupling {
    /// A joint as a multiple of itself.
    pub fn identity(joint: usize) -> Self {
        Self { mimic: joint, joint, multiplier: 1.0, offset: 0.0 }
    }
}

impl Model {
    /// Whether a joint is a slide.
    pub fn is_slide(&self, joint: usize) -> bool {
        self.mj.jnt_type()[joint] == MjtJoint::mjJNT_SLIDE
    }

    /// None for a joint with no limits.
    pub fn joint_range(&self, joint: usize) -> Option<[f64; 2]> {
        self.mj.jnt_limited()[joint].then(|| self.mj.jnt_range()[joint])
    }

    /// The upper end of a joint's `actuatorfrcrange`, if it has one.
    pub fn joint_force_limit(&self, joint: usize) -> Option<f64> {
        self.mj.jnt_actfrclimited()[joint].then(|| self.mj.jnt_actfrcrange()[joint][1])
    }

    /// The joints that linear equalities tie to `joint`, directly or through one another.
    pub fn mimics_of(&self, joint: usize) -> Vec<Coupling> {
        let (mut found, mut done) = (vec![Coupling::identity(joint)], 0);
        while let Some(&known) = found.get(done) {
            for next in self.couplings().filter(|next| next.joint == known.mimic) {
                if found.iter().all(|other| other.mimic != next.mimic) {
                    let (multiplier, offset) =
                        (next.multiplier * known.multiplier, next.offset + next.multiplier * known.offset);
                    found.push(Coupling { mimic: next.mimic, joint, multiplier, offset });
                }
            }
            done += 1;
        }
        found.split_off(1)
    }

    /// A keyframe's `qpos`.
    pub fn key_qpos(&self, key: usize) -> &[f64] {
        &self.mj.key_qpos()[key * self.nq()..][..self.nq()]
    }

    /// Makes [`crate::State::new`] start from a keyframe's `qpos`.
    pub fn start_from_key(&mut self, key: usize) {
        let qpos = self.key_qpos(key).to_vec();
        self.initial_state[1..][..qpos.len()].copy_from_slice(&qpos);
    }

    /// Each equality between two joints, solved for either.
    fn couplings(&self) -> impl Iterator<Item = Coupling> {
        let mj = &self.mj;
        let reference = |joint| self.qpos0()[self.jnt_qposadr(joint)];
        let both_ways = move |equality: usize| {
            let (mimic, joint) = (mj.eq_obj1id()[equality] as usize, usize::try_from(mj.eq_obj2id()[equality]).ok()?);
            let [constant, multiplier, 0.0, 0.0, 0.0, ..] = mj.eq_data()[equality] else { return None };
            let offset = reference(mimic) + constant - multiplier * reference(joint);
            let back =
                Coupling { mimic: joint, joint: mimic, multiplier: 1.0 / multiplier, offset: -offset / multiplier };
            Some([Coupling { mimic, joint, multiplier, offset }, back])
        };
        let of_joints =
            (0..mj.eq_type().len()).filter(|&at| mj.eq_type()[at] == MjtEq::mjEQ_JOINT && mj.eq_active0()[at]);
        of_joints.filter_map(both_ways).flatten().filter(|coupling| coupling.multiplier.is_finite())
    }
}
