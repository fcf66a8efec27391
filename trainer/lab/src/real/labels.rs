//! Where the object lay in a real episode, from where the gripper took hold of it.

use std::sync::Arc;

use saccade_contract::Pose;
use saccade_record::Step;
use saccade_sim::{Task, World};

use super::Recording;

/// Jaws within this many radians of how they ended have closed on the object.
const CLOSED_WITHIN: f64 = 0.08;
/// Within this many metres of the object, across and above, the jaws can move it.
const NEAR: [f64; 2] = [0.045, 0.025];
/// Jaws that were near it for more steps than this have fumbled, and so the earlier steps are left out.
const MAX_NEAR_STEPS: usize = 16;
/// Later frames of a held object show nothing new.
const HELD_STEPS: usize = 8;

pub(crate) struct Label<'a> {
    pub(crate) step: &'a Step,
    pub(crate) object: Pose,
    pub(crate) is_held: bool,
}

/// For the steps of the successful episodes, as far back as nothing can have moved the object.
pub(crate) fn of<'a>(recording: &'a Recording, task: &Arc<Task>) -> Vec<Label<'a>> {
    let mut world = World::posable(task.clone());
    let successes = recording.episodes().filter(|episode| recording.succeeded(episode) == Some(true));
    successes.filter_map(|episode| of_episode(recording, episode, task, &mut world)).flatten().collect()
}

fn of_episode<'a>(recording: &Recording, steps: &'a [Step], task: &Task, world: &mut World) -> Option<Vec<Label<'a>>> {
    let jaw =
        recording.robot.joints.iter().position(|joint| Some(&joint.name) == task.contract().lifts_with.as_ref())?;
    let (closed, rest) = (steps.last()?.position[jaw], world.object_pose()?.position[2]);
    let grasp = steps.iter().rposition(|step| (step.position[jaw] - closed).abs() > CLOSED_WITHIN)? + 1;
    let hand = |step: &Step| {
        recording.pose_robot(world, step);
        world.grasp_pose()
    };
    let hands: Vec<Pose> = steps.iter().map(hand).collect::<Option<_>>()?;
    let ([x, y, z], ahead) = (hands[grasp].position, hands[grasp].apply([1.0, 0.0, 0.0]));
    let (sin, cos) = ((ahead[1] - y).atan2(ahead[0] - x) / 2.0).sin_cos();
    let object = (z < rest + NEAR[1]).then_some(Pose { position: [x, y, rest], orientation: [cos, 0.0, 0.0, sin] })?;

    let is_near = |Pose { position: at, .. }: &Pose| (at[0] - x).hypot(at[1] - y) < NEAR[0] && at[2] < rest + NEAR[1];
    let arrival = hands[..grasp].iter().rposition(|hand| !is_near(hand)).map_or(0, |step| step + 1);
    let approach = hands[..arrival].iter().rposition(is_near).map_or(0, |step| step + 1);
    let first = if grasp - arrival > MAX_NEAR_STEPS { grasp - MAX_NEAR_STEPS / 2 } else { approach };
    let in_hand = hands[grasp].inverse().then(&object);
    let label = |index: usize| {
        let is_held = index >= grasp;
        Label { step: &steps[index], object: if is_held { hands[index].then(&in_hand) } else { object }, is_held }
    };
    Some((first..steps.len().min(grasp + HELD_STEPS)).map(label).collect())
}
