//! Makes sure, before the first episode, that each camera's `source` is that camera's.

use std::time::Duration;

use saccade_camera::Thumbnail;

use super::Runner;
use crate::guard::{Mounting, Verdict, longest_delay};
use crate::{Finding, Level, Stop, StopReason};

/// How far the first joint is turned to settle a doubt, in radians: about as far as training's start poses spread.
const PROBE: f64 = 0.12;
/// A soft servo is still this long after its target is.
const SETTLING: Duration = Duration::from_millis(200);

/// Each camera's picture, and the joints' angles.
struct Snapshot(Vec<Thumbnail>, Vec<f64>);

impl Runner<'_> {
    /// Moves to the start pose. Where that move does not show every camera to be the right one, as when there was no way
    /// to go, the first joint then turns a little and comes back.
    pub(super) fn move_to_first_start(&mut self) -> Result<(), Stop> {
        let (job, at_rest) = (self.job, self.snapshot());
        self.move_to_start()?;
        let at_start = self.snapshot();
        let mountings = job.cameras().zip(&at_rest.0).map(|(camera, frame)| Mounting::new(&job.robot, camera, frame));
        let mut doubted: Vec<_> = mountings.enumerate().filter_map(|(index, it)| Some((index, it?))).collect();
        doubted.retain_mut(|(index, it)| it.judge(at_rest.view(*index), at_start.view(*index), None) != Verdict::Right);
        let Some(&joint) = job.binding.joints.iter().min().filter(|_| !doubted.is_empty()) else { return Ok(()) };

        let (start, mut aside, [low, high]) = (self.goal.clone(), self.goal.clone(), job.binding.limits[joint].range);
        aside[joint] = (start[joint] + PROBE.copysign((low + high) / 2.0 - start[joint])).clamp(low, high);
        let before = self.snapshot_at(start.clone())?;
        let after = self.snapshot_at(aside)?;
        let back = self.snapshot_at(start)?;
        let mut wrong = Vec::new();
        for (index, mut mounting) in doubted {
            let name = &job.contract.cameras[index].name;
            let finding = match mounting.judge(before.view(index), after.view(index), Some(&back.0[index])) {
                Verdict::Right => continue,
                Verdict::Wrong(sign) => {
                    let message = format!("the picture of camera `{name}` is not that camera's: {sign}");
                    wrong.push(message.clone());
                    Finding::new(
                        "camera_source",
                        Level::Error,
                        message,
                        StopReason::WrongCamera.remedy().unwrap_or_default(),
                    )
                }
                Verdict::Unclear => {
                    let message = format!("camera `{name}` sees too plain a scene to confirm that it is the right one");
                    Finding::new("camera_source", Level::Warning, message, "look at `saccade check --snapshots DIR`")
                }
            };
            if finding.level == Level::Warning {
                self.callback.finding(&finding);
            }
            self.findings.push(finding);
        }
        if wrong.is_empty() { Ok(()) } else { Err(Stop::new(StopReason::WrongCamera, wrong.join("; "))) }
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot(self.vision.thumbnails().cloned().collect(), self.controller.position.clone())
    }

    /// Whoever allowed the move to the start pose has allowed this too.
    fn snapshot_at(&mut self, pose: Vec<f64>) -> Result<Snapshot, Stop> {
        self.glide_to(pose, false)?;
        let wait = SETTLING + self.job.cameras().map(longest_delay).max().unwrap_or_default();
        self.stream(|elapsed, _| elapsed >= wait)?;
        Ok(self.snapshot())
    }
}

impl Snapshot {
    fn view(&self, camera: usize) -> (&Thumbnail, &[f64]) {
        (&self.0[camera], &self.1)
    }
}
