//! What the frames say of where the camera and the joints are, and when.

use rayon::prelude::*;
use saccade_calibrate::{CameraMotion, Edges, Reference, TimedEdges, Tracking, TrackingFit, ZeroError};
use saccade_camera::decode_reference;
use saccade_contract::{CameraView, ReferenceView, RobotCamera};
use saccade_record::Step;
use saccade_sim::Task;

use super::{Cause, Kind};
use crate::real::{Recording, small_frame, spread};
use crate::statistics::mean;

/// How many frames are compared with the reference view, and how many pairs are tracked.
const FRAMES: usize = 12;
const LAST_FRAMES: usize = 4;
const PAIRS: usize = 80;
/// The time between a pair's frames, in seconds, in which a joint must turn by so many radians.
const PAIR_SECONDS: f64 = 0.2;
const MIN_TURN: f64 = 0.05;
/// A zero counts once it is this many radians beyond those of training, and makes the edges agree this much better.
const ZERO_TOLERANCE: f64 = 0.05;
const MIN_IMPROVEMENT: f32 = 0.015;
/// The score of a camera that has moved in every frame.
const CERTAIN: f64 = 3.0;

type Camera<'a> = (usize, &'a RobotCamera);

pub(super) fn causes(recording: &Recording, task: &Task) -> Vec<Cause> {
    let mut causes = Vec::from_iter(recording.cameras().filter_map(|camera| moved(recording, camera)));
    causes.extend(recording.cameras().filter_map(|camera| tracked(recording, camera, task)).flatten());
    causes
}

fn edges(step: &Step, camera: Camera) -> Option<Edges> {
    let lens = &camera.1.intrinsics;
    Some(Edges::new(&small_frame(step, camera)?, lens, ReferenceView::reduction(lens)))
}

fn moved(recording: &Recording, camera @ (_, own): Camera) -> Option<Cause> {
    let (view, lens) = (own.reference.as_ref()?, &own.intrinsics);
    let taken = Edges::new(&decode_reference(view, lens).ok()?, lens, ReferenceView::reduction(lens));
    let reference = Reference::new(&recording.robot, own, &taken, &view.angles);
    // At an episode's start the arm is still, and holds nothing.
    let starts = Vec::from_iter(recording.episodes().map(|steps| &steps[0]));
    // The robot program stops before an episode if it finds a move, and then only the last frames show it.
    let unused =
        recording.steps.iter().rev().take_while(|step| {
            step.decision.is_none() && starts.last().is_none_or(|start| step.episode > start.episode)
        });
    let last = Vec::from_iter(unused.take(LAST_FRAMES));
    let compare = |step: &&Step| {
        Some(reference.check(edges(step, camera)?, &CameraView::new(&recording.robot, own, &step.position)).finish())
    };
    let judge = |(steps, when): (&[&Step], &str)| {
        let motions: Vec<CameraMotion> =
            Vec::from_iter(spread(steps, FRAMES)).into_par_iter().filter_map(compare).collect();
        let (moved, count) = (motions.iter().filter(|it| matches!(it, CameraMotion::Moved(_))).count(), motions.len());
        let evidence = format!("camera `{}` is off its reference view in {moved} of {count} frames {when}", own.name);
        (count > 0).then(|| Cause::new(Kind::MovedCamera, CERTAIN * moved as f64 / count as f64, evidence))
    };
    let judged = [(&last[..], "at the end of the run"), (&starts[..], "at the start of an episode")]
        .into_iter()
        .filter_map(judge);
    judged.max_by(|one, other| one.score.total_cmp(&other.score))
}

fn tracked(recording: &Recording, camera @ (index, own): Camera, task: &Task) -> Option<[Cause; 2]> {
    let apart = (PAIR_SECONDS / recording.contract.control_period).ceil() as usize;
    let is_moving = |[first, last]: &[&Step; 2]| {
        let turn = first.position.iter().zip(&last.position).map(|(from, to)| (to - from).abs()).fold(0.0, f64::max);
        turn > MIN_TURN && last.time - first.time < 2.0 * PAIR_SECONDS
    };
    let pairs =
        Vec::from_iter(recording.steps.windows(apart + 1).map(|steps| [&steps[0], &steps[apart]]).filter(is_moving));
    let timed = |step: &Step| Some((step.time - step.frames[index].age_ms / 1e3, edges(step, camera)?));
    let decode = |[first, last]: &[&Step; 2]| Some([timed(first)?, timed(last)?]);
    let frames: Vec<[TimedEdges; 2]> =
        Vec::from_iter(spread(&pairs, PAIRS)).into_par_iter().filter_map(decode).collect();
    let angles = |time| recording.angles_at(time);
    let TrackingFit { delay, zeros } = Tracking::new(&recording.robot, own, &frames, &angles).fit()?;

    let (ranges, name) = (task.ranges(), &own.name);
    let age = mean(recording.steps.iter().map(|step| step.frames[index].age_ms / 1e3));
    let late = Cause::of_delay(
        &format!("the images of camera `{name}` lag the joints by"),
        delay + age,
        ranges.camera_delay[1],
    );
    let zeros = zeros.map(|ZeroError { joint, offset, improvement }| {
        let of_policy = recording.binding.joints.iter().position(|&bound| bound == joint);
        let covered = of_policy.and_then(|index| ranges.joint_offsets.get(index)).map_or(0.0, |range| range[1]);
        let (joint, degrees) = (&recording.robot.joints[joint].name, offset.to_degrees());
        let size = offset.abs() / (covered + ZERO_TOLERANCE);
        let evidence = format!(
            "edges in camera `{name}` agree {improvement:.3} better with `{joint}` {degrees:+.0}° from its reading"
        );
        Cause::new(Kind::ZeroOff, size.min(f64::from(improvement / MIN_IMPROVEMENT)), evidence)
    });
    Some([late, zeros.into_iter().max_by(|one, other| one.score.total_cmp(&other.score))?])
}
