//! A legged robot's left-right symmetry, found from where its joints are.

use glam::DVec3;
use saccade_contract::Quantity;
use saccade_support::InputError;

use super::Task;
use crate::terms::Reward;

/// In metres between a joint and its partner's mirror image, and in radians between their axes and their start angles.
const TOLERANCE: f64 = 0.02;
/// What a reflection in the base's x-z plane does to a vector. An axis of rotation has the opposite signs.
const REFLECTION: DVec3 = DVec3::new(1.0, -1.0, 1.0);

/// For each element of a mirrored state or action, the element that it comes from and the sign that that takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirror {
    /// Of the policy's state.
    pub state: Vec<(usize, f32)>,
    /// Of its action.
    pub action: Vec<(usize, f32)>,
}

impl Task {
    /// What its policy would observe and do if left and right were exchanged. A gait clock moves on by half a period.
    pub fn mirror(&self) -> Result<Mirror, InputError> {
        let refuse = |cause: String| {
            InputError::new(self.name(), format!("has no mirror symmetry: {cause}"), "set actor.mirror=false")
        };
        if self.base.is_none() || !self.contract.cameras.is_empty() {
            return Err(refuse("only a legged robot's policy without cameras has that".to_owned()));
        }
        let partner = |joint: usize| {
            let cause = || format!("`{}` has no mirror image in the start pose", self.contract.joints[joint].name);
            self.partner_of(joint).ok_or_else(|| refuse(cause()))
        };
        let action = (0..self.addresses.len()).map(partner).collect::<Result<Vec<_>, _>>()?;
        let in_place = |signs: &[f64]| Vec::from_iter(signs.iter().map(|&sign| sign as f32).enumerate());
        let mut state = Vec::new();
        for term in (0..self.contract.history.steps).flat_map(|_| &self.contract.observation) {
            use Quantity::*;
            let own = match term.term {
                JointPosition | JointVelocity | TargetError | LastAction => action.clone(),
                Gravity | LinearVelocity => in_place(&REFLECTION.to_array()),
                AngularVelocity => in_place(&(-REFLECTION).to_array()),
                GaitPhase => in_place(&[-1.0; 2]),
                Command => in_place(&[if self.is_sideways(&term.label()) { -1.0 } else { 1.0 }]),
                Other => return Err(refuse(format!("its policy observes `{}`", term.label()))),
            };
            for _ in 0..term.history {
                let start = state.len();
                state.extend(own.iter().map(|&(from, sign)| (start + from, sign)));
            }
        }
        Ok(Mirror { state, action })
    }

    fn is_sideways(&self, command: &str) -> bool {
        self.spec.reward.iter().any(|reward| {
            matches!(reward, Reward::Track { leftward, turning, .. }
                if [leftward, turning].into_iter().flatten().any(|named| named.name == command))
        })
    }

    fn partner_of(&self, joint: usize) -> Option<(usize, f32)> {
        let ([anchor, axis], start) = (self.anchor_and_axis(joint), &self.contract.start_pose);
        let is_slide = self.model.is_slide(self.addresses[joint].joint);
        let (anchor, axis) = (anchor * REFLECTION, axis * if is_slide { REFLECTION } else { -REFLECTION });
        let candidates = (0..self.addresses.len()).map(|other| {
            let [its_anchor, its_axis] = self.anchor_and_axis(other);
            let sign = axis.dot(its_axis).signum();
            let misfit = anchor.distance(its_anchor).max(axis.distance(sign * its_axis));
            (misfit.max((start[joint] - sign * start[other]).abs()), (other, sign as f32))
        });
        let (misfit, partner) = candidates.min_by(|one, other| one.0.total_cmp(&other.0))?;
        (misfit < TOLERANCE).then_some(partner)
    }

    /// In the base's frame, with every joint at zero.
    fn anchor_and_axis(&self, joint: usize) -> [DVec3; 2] {
        let (model, joint) = (&self.model, self.addresses[joint].joint);
        let (mut body, anchor) = (model.jnt_bodyid(joint), DVec3::from(model.jnt_pos()[joint]));
        let mut ends = [anchor, anchor + DVec3::from(model.jnt_axis()[joint])];
        while body != model.body_rootid(body) {
            let pose = model.body_pose(body);
            (ends, body) = (ends.map(|end| pose.apply(end.into()).into()), model.body_parentid(body));
        }
        [ends[0], ends[1] - ends[0]]
    }
}
