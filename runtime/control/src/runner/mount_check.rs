//! Checks before the first episode that no camera's `source` is another camera, and before each that none has moved.

use std::time::Duration;

use saccade_camera::Thumbnail;

use super::Runner;
use crate::image_checks::{MountCheck, MoveCheck, Verdict, max_latency};
use crate::{Finding, Level, Stop, StopReason};

/// The first joint's test move, in radians: about the spread of training's start poses.
const PROBE: f64 = 0.12;
/// A low-gain servo's settling time.
const SETTLING: Duration = Duration::from_millis(200);
const SECOND_LOOK: Duration = Duration::from_secs(1);
/// Of a comparison with a reference view, between two setpoints.
const PIECES_PER_TICK: usize = 8;

/// Each camera's image, and the joints' angles.
struct Snapshot(Vec<Thumbnail>, Vec<f64>);

impl Runner<'_> {
    /// Moves to the start pose. If that move does not verify every camera, as when it is too short, the first joint
    /// then turns a little and comes back.
    pub(super) fn move_to_first_start(&mut self) -> Result<(), Stop> {
        let (job, at_rest) = (self.job, self.snapshot());
        self.move_to_start()?;
        let at_start = self.snapshot();
        let checks = job.cameras().zip(&at_rest.0).map(|(camera, frame)| MountCheck::new(&job.robot, camera, frame));
        let mut pending: Vec<_> = checks.enumerate().filter_map(|(index, it)| Some((index, it?))).collect();
        pending.retain_mut(|(at, check)| check.verify(at_rest.view(*at), at_start.view(*at), None) != Verdict::Right);
        let Some(&joint) = job.binding.joints.iter().min().filter(|_| !pending.is_empty()) else { return Ok(()) };

        let (start, mut aside, [low, high]) = (self.goal.clone(), self.goal.clone(), job.binding.limits[joint].range);
        aside[joint] = (start[joint] + PROBE.copysign((low + high) / 2.0 - start[joint])).clamp(low, high);
        let before = self.snapshot_at(start.clone())?;
        let after = self.snapshot_at(aside)?;
        let back = self.snapshot_at(start)?;
        let mut wrong = Vec::new();
        for (index, mut check) in pending {
            let name = &job.contract.cameras[index].name;
            match check.verify(before.view(index), after.view(index), Some(&back.0[index])) {
                Verdict::Right => {}
                Verdict::Wrong(evidence) => {
                    let message = format!("the image of camera `{name}` is not that camera's: {evidence}");
                    let remedy = StopReason::WrongCamera.remedy().unwrap_or_default();
                    self.findings.push(Finding::new("camera_source", Level::Error, &message, remedy));
                    wrong.push(message);
                }
                Verdict::Unclear => {
                    let message = format!("camera `{name}` sees too plain a scene to confirm that it is the right one");
                    let remedy = "look at `saccade check --snapshots DIR`";
                    let finding = Finding::new("camera_source", Level::Warning, message, remedy);
                    self.callback.finding(&finding);
                    self.findings.push(finding);
                }
            }
        }
        if wrong.is_empty() { Ok(()) } else { Err(Stop::new(StopReason::WrongCamera, wrong.join("; "))) }
    }

    /// The robot holds its pose meanwhile. A frame may be blurred, or have a hand in it, so a move must show twice.
    pub(super) fn check_for_moved_cameras(&mut self) -> Result<(), Stop> {
        for index in 0..self.move_checks.len() {
            if !MoveCheck::has_found_a_move(&self.compare_with_reference(index)?) {
                continue;
            }
            self.stream(|elapsed, _| elapsed >= SECOND_LOOK)?;
            let finding = self.compare_with_reference(index)?;
            if MoveCheck::has_found_a_move(&finding) {
                let stop = Stop::new(StopReason::CameraMoved, &finding.message);
                self.findings.push(finding);
                return Err(stop);
            }
        }
        Ok(())
    }

    fn compare_with_reference(&mut self, index: usize) -> Result<Finding, Stop> {
        let ((camera, check), mut motion) = (&mut self.move_checks[index], None);
        if let Some(mut started) =
            self.cameras.frames[*camera].as_ref().and_then(|it| check.start(it, Some(&self.robot.position)))
        {
            self.stream(|_, _| {
                motion = (0..PIECES_PER_TICK).find_map(|_| started.advance());
                motion.is_some()
            })?;
        }
        Ok(self.move_checks[index].1.finding(motion))
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot(self.cameras.inputs.iter().map(|input| input.thumbnail.clone()).collect(), self.robot.position.clone())
    }

    /// Confirming the move to the start pose covers this one too.
    fn snapshot_at(&mut self, pose: Vec<f64>) -> Result<Snapshot, Stop> {
        self.move_to(pose, false)?;
        let wait = SETTLING + self.job.cameras().map(max_latency).max().unwrap_or_default();
        self.stream(|elapsed, _| elapsed >= wait)?;
        Ok(self.snapshot())
    }
}

impl Snapshot {
    fn view(&self, camera: usize) -> (&Thumbnail, &[f64]) {
        (&self.0[camera], &self.1)
    }
}
