//! Applies a run's camera checks during a calibration: no blank image, and no frozen one while the robot moves.

use std::time::Duration;

use saccade_calibrate::Sample;
use saccade_camera::Thumbnail;
use saccade_contract::{Robot, brightness};
use saccade_control::{BlankFrame, FreezeDetector};

use super::grabber::FrameGrabber;
use crate::Refused;

/// How long a hand may cover a camera.
const BLANK_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct CameraMonitor<'a> {
    cameras: Vec<Monitored<'a>>,
    /// The first fault.
    fault: Option<String>,
}

struct Monitored<'a> {
    grabber: FrameGrabber<'a>,
    thumbnail: Thumbnail,
    freeze: FreezeDetector<'a>,
    blank_since: Option<Duration>,
}

impl<'a> CameraMonitor<'a> {
    /// Refuses a camera whose image is already blank.
    pub(super) fn new(robot: &'a Robot, grabbers: &[FrameGrabber<'a>]) -> Result<Self, Refused> {
        let mut cameras = Vec::new();
        for &FrameGrabber { config, camera, .. } in grabbers {
            let grabber = FrameGrabber::new(config, camera, 8);
            let size = grabber.size();
            let freeze = FreezeDetector::new(robot, config, size, false);
            let mut monitored = Monitored { grabber, thumbnail: Thumbnail::new(size), freeze, blank_since: None };
            if let Some((_, Some(blank))) = monitored.poll() {
                return Err(Refused(monitored.message(&format!("its image is {}", blank.describe()))));
            }
            cameras.push(monitored);
        }
        Ok(Self { cameras, fault: None })
    }

    /// Call with each sample of a move. The move does not depend on a camera, so a fault is reported at its end.
    pub(super) fn update(&mut self, sample: &Sample) {
        for monitored in &mut self.cameras {
            if let Err(cause) = monitored.check_frame(sample) {
                self.fault.get_or_insert(monitored.message(&cause));
            }
        }
    }

    /// Call after each move.
    pub(super) fn check(&mut self) -> Result<(), Refused> {
        self.fault.take().map_or(Ok(()), |fault| Err(Refused(fault)))
    }
}

impl Monitored<'_> {
    /// A new frame's arrival time, and whether it is blank. The command's own grabber reports other camera errors.
    fn poll(&mut self) -> Option<(Duration, Option<BlankFrame>)> {
        let config = self.grabber.config;
        let (frame, pixels) = self.grabber.grab_rgb().ok()??;
        self.thumbnail.fill(pixels);
        Some((frame.arrived, BlankFrame::detect(&self.thumbnail, brightness(pixels), config, None)))
    }

    fn check_frame(&mut self, sample: &Sample) -> Result<(), String> {
        let Some((arrived, blank)) = self.poll() else { return Ok(()) };
        self.blank_since = blank.map(|_| self.blank_since.unwrap_or(arrived));
        match blank.zip(self.blank_since) {
            None => {
                let now = Duration::from_secs_f64(sample.time.max(0.0));
                Ok(self.freeze.update(&self.thumbnail, arrived, &sample.position, now)?)
            }
            // A mounted camera also points at the ceiling and the walls.
            Some((_, since)) if self.grabber.config.parent.is_some() || arrived < since + BLANK_TIMEOUT => Ok(()),
            Some((blank, _)) => Err(format!("its image is {}", blank.describe())),
        }
    }

    fn message(&self, cause: &str) -> String {
        format!("camera `{}`: {cause}; check the camera, its cable and the light", self.grabber.config.name)
    }
}
