//! Where the object lay in a real episode, from where the gripper took hold of it.

use std::sync::Arc;

use saccade_contract::Pose;
use saccade_record::Step;
use saccade_sim::{Task, World};

use super::Recording;

/// A hand that has risen by this many metres has lifted the object.
const LIFT_OFF: f64 = 0.003;
/// Within this many metres of the object, across and above, the jaws can move it.
const NEAR: [f64; 2] = [0.045, 0.025];
/// Jaws that were near it for more steps than this have fumbled, and so the earlier steps are left out.
const MAX_NEAR_STEPS: usize = 20;
/// Later frames of a held object show nothing new.
const HELD_STEPS: usize = 8;

pub(crate) struct Label<'a> {
    pub(crate) step: &'a Step,
    pub(crate) object: Pose,
    pub(crate) is_held: bool,
}

/// A recording, and its labels.
pub(crate) type Labelled<'a> = (&'a Recording, Vec<Label<'a>>);

/// For the steps of the successful episodes, as far back as nothing can have moved the object.
pub(crate) fn of<'a>(recording: &'a Recording, task: &Arc<Task>) -> Vec<Label<'a>> {
    let mut world = World::posable(task.clone());
    let successes = recording.episodes().filter(|episode| recording.succeeded(episode) == Some(true));
    successes.filter_map(|episode| of_episode(recording, episode, &mut world)).flatten().collect()
}

fn of_episode<'a>(recording: &Recording, steps: &'a [Step], world: &mut World) -> Option<Vec<Label<'a>>> {
    let rest = world.object_pose()?.position[2];
    let poses = |step: &Step| {
        recording.pose_robot(world, step);
        world.grasp_pose().zip(world.between_jaws())
    };
    let (hands, middles): (Vec<Pose>, Vec<Pose>) = steps.iter().map(poses).collect::<Option<_>>()?;
    // The grasp is the last step before the hand leaves the table for good.
    let heights = Vec::from_iter(hands.iter().map(|hand| hand.position[2]));
    let left = heights.iter().rposition(|&height| height < rest + NEAR[1])?;
    let lowest =
        heights[..=left].iter().rev().take_while(|&&height| height < rest + NEAR[1]).fold(f64::MAX, |a, &b| a.min(b));
    let grasp = heights.iter().rposition(|&height| height < lowest.max(rest) + LIFT_OFF)?;
    let (site, middle, ahead) = (hands[grasp].position, middles[grasp].position, hands[grasp].apply([1.0, 0.0, 0.0]));
    let (sin, cos) = ((ahead[1] - site[1]).atan2(ahead[0] - site[0]) / 2.0).sin_cos();
    let held = Pose { position: [middle[0], middle[1], rest], orientation: [cos, 0.0, 0.0, sin] };
    // A policy brings the site to the object. The jaws then push that towards their middle, or the arm gives way.
    let [x, y] = [0, 1].map(|axis| site[axis].midpoint(middle[axis]));
    let object = Pose { position: [x, y, rest], ..held };

    let is_near = |Pose { position: at, .. }: &Pose| (at[0] - x).hypot(at[1] - y) < NEAR[0] && at[2] < rest + NEAR[1];
    let arrival = hands[..grasp].iter().rposition(|hand| !is_near(hand)).map_or(0, |step| step + 1);
    let approach = hands[..arrival].iter().rposition(is_near).map_or(0, |step| step + 1);
    let first = if grasp - arrival > MAX_NEAR_STEPS { grasp - MAX_NEAR_STEPS / 2 } else { approach };
    let in_hand = hands[grasp].inverse().then(&held);
    let label = |index: usize| {
        let is_held = index >= grasp;
        Label { step: &steps[index], object: if is_held { hands[index].then(&in_hand) } else { object }, is_held }
    };
    Some((first..steps.len().min(grasp + HELD_STEPS)).map(label).collect())
}
