//! Holds a calibration's cameras to what a run holds them to: no blank picture, and no repeats while the robot moves.

use std::time::Duration;

use saccade_calibrate::Sample;
use saccade_camera::{Camera, Decoder, Thumbnail};
use saccade_contract::{Robot, RobotCamera, brightness};
use saccade_control::{BlankFrame, FreezeDetector};

use crate::Refused;

/// A hand may pass before a camera for this long.
const BLANK_PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct Lookout<'a> {
    watches: Vec<Watch<'a>>,
    /// The first fault.
    fault: Option<String>,
}

struct Watch<'a> {
    described: &'a RobotCamera,
    camera: &'a Camera,
    decoder: Decoder,
    thumbnail: Thumbnail,
    freshness: FreezeDetector<'a>,
    seen: Option<u64>,
    blank_since: Option<Duration>,
}

impl<'a> Lookout<'a> {
    /// Refuses a camera whose picture is blank now.
    pub(super) fn new(
        robot: &'a Robot,
        cameras: impl IntoIterator<Item = (&'a RobotCamera, &'a Camera)>,
    ) -> Result<Self, Refused> {
        let watch = |(described, camera): (&'a RobotCamera, &'a Camera)| {
            let decoder = Decoder::new(described.intrinsics.width, described.intrinsics.height, 8);
            let (thumbnail, freshness) =
                (Thumbnail::new(decoder.size()), FreezeDetector::new(robot, described, decoder.size(), false));
            let mut watch = Watch { described, camera, decoder, thumbnail, freshness, seen: None, blank_since: None };
            match watch.look() {
                Some((_, Some(blank))) => {
                    Err(Refused(watch.complaint(&format!("its picture is {}", blank.describe()))))
                }
                _ => Ok(watch),
            }
        };
        Ok(Self { watches: cameras.into_iter().map(watch).collect::<Result<_, _>>()?, fault: None })
    }

    /// Call with each sample of a move. No camera guides the move, so a fault waits for its end.
    pub(super) fn watch(&mut self, sample: &Sample) {
        for watch in &mut self.watches {
            if let Err(cause) = watch.judge(sample) {
                self.fault.get_or_insert(watch.complaint(&cause));
            }
        }
    }

    /// Call after each move.
    pub(super) fn verdict(&mut self) -> Result<(), Refused> {
        self.fault.take().map_or(Ok(()), |fault| Err(Refused(fault)))
    }
}

impl Watch<'_> {
    /// When a new frame arrived, and whether it is blank. A camera that fails otherwise is for its `Eye` to report.
    fn look(&mut self) -> Option<(Duration, Option<BlankFrame>)> {
        let frame =
            self.camera.newest().ok()?.filter(|frame| self.seen.replace(frame.sequence) != Some(frame.sequence))?;
        let pixels = self.decoder.decode(&frame).ok()?;
        self.thumbnail.fill(pixels);
        Some((frame.arrived, BlankFrame::detect(&self.thumbnail, brightness(pixels), self.described, None)))
    }

    fn judge(&mut self, sample: &Sample) -> Result<(), String> {
        let Some((arrived, blank)) = self.look() else { return Ok(()) };
        self.blank_since = blank.map(|_| self.blank_since.unwrap_or(arrived));
        match blank.zip(self.blank_since) {
            None => {
                let now = Duration::from_secs_f64(sample.time.max(0.0));
                Ok(self.freshness.update(&self.thumbnail, arrived, &sample.position, now)?)
            }
            // A carried camera is turned to the ceiling and the walls too.
            Some((_, since)) if self.described.parent.is_some() || arrived < since + BLANK_PATIENCE => Ok(()),
            Some((blank, _)) => Err(format!("its picture is {}", blank.describe())),
        }
    }

    fn complaint(&self, cause: &str) -> String {
        format!("camera `{}`: {cause}; check the camera, its cable and the light", self.described.name)
    }
}
