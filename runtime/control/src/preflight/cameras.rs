use std::time::Duration;

use saccade_calibrate::ReferenceCheck;
use saccade_camera::{DecodeError, Frame};
use saccade_contract::{RobotCamera, brightness};

use crate::cameras::CameraInput;
use crate::image_checks::{MoveCheck, brightness_range};
use crate::{BlankFrame, Clock, Finding, FrameSource, Job, Level};

/// A camera that delivers less than this fraction of its frame rate gets a warning.
const MIN_RATE_FRACTION: f64 = 0.85;

pub(super) struct CameraCheck<'a> {
    job: &'a Job,
    input: CameraInput<'a>,
    first: Option<Frame>,
    reference: Option<MoveCheck<'a>>,
}

/// What one camera adds to a step's latency.
pub(super) struct CameraTiming<'a> {
    pub(super) camera: &'a RobotCamera,
    pub(super) frame_period: Duration,
    pub(super) image_time: Duration,
}

impl<'a> CameraCheck<'a> {
    /// For the policy's camera at `index`.
    pub(super) fn new(job: &'a Job, index: usize, source: &'a dyn FrameSource) -> Self {
        let input = CameraInput::new(job, index, source);
        Self { job, reference: MoveCheck::new(&job.robot, input.camera), input, first: source.newest().ok().flatten() }
    }

    /// Checks the frame rate since it was made, and the newest image, with the joints at `angles`.
    pub(super) fn finish(
        mut self,
        clock: &dyn Clock,
        angles: Option<&[f64]>,
        findings: &mut Vec<Finding>,
    ) -> Option<CameraTiming<'a>> {
        let CameraInput { camera, source, .. } = self.input;
        let name = &camera.name;
        let mut broken = |level: Level, cause: String| {
            let remedy = "check its cable, power and settings";
            findings.push(Finding::new("camera", level, format!("camera `{name}`: {cause}"), remedy));
        };
        let newest = match source.newest() {
            Ok(Some(frame)) => frame,
            other => {
                broken(Level::Error, other.err().map_or("it has sent no frame".to_owned(), |lost| lost.0));
                return None;
            }
        };

        let began = clock.now();
        let decoded = self.input.decode(&newest);
        let image_time = clock.now() - began;
        match decoded {
            Ok(()) => {
                findings.push(exposure(&self.input));
                if let Some(reference) = self.reference.as_mut().filter(|_| self.input.blank().is_none()) {
                    let motion = reference.start(&newest, angles).map(ReferenceCheck::finish);
                    findings.push(reference.finding(motion));
                }
            }
            Err(error @ DecodeError::Corrupt(_)) => broken(Level::Warning, error.to_string()),
            Err(error) => broken(Level::Error, error.to_string()),
        }

        if source.has_autofocus_on() {
            let message = format!("camera `{name}` has autofocus on, which blurs its image and changes its lens");
            let remedy = "lock its focus, exposure and colour with `saccade calibrate camera`";
            findings.push(Finding::new("autofocus", Level::Warning, message, remedy));
        }

        let (first_sequence, since) =
            self.first.as_ref().map_or((0, Duration::ZERO), |first| (first.sequence, first.arrived));
        let span = newest.arrived.saturating_sub(since).as_secs_f64();
        let fps = if span > 0.0 { newest.sequence.saturating_sub(first_sequence) as f64 / span } else { 0.0 };
        findings.push(self.frame_rate(camera, fps));
        Some(CameraTiming { camera, frame_period: Duration::from_secs_f64(1.0 / fps.max(1.0)), image_time })
    }

    fn frame_rate(&self, camera: &RobotCamera, fps: f64) -> Finding {
        // With less, one lost frame makes the image too old to act on.
        let least = 2.0 / self.job.expiry.as_secs_f64();
        let control_rate = 1.0 / self.job.period.as_secs_f64();
        let (level, against) = match fps {
            _ if fps < least => (Level::Error, format!(", and at least {least:.0} are needed")),
            _ if fps < MIN_RATE_FRACTION * camera.fps => (Level::Warning, format!(", not {}", camera.fps)),
            _ if fps < MIN_RATE_FRACTION * control_rate => {
                (Level::Warning, format!(", and the policy takes {control_rate:.0} steps"))
            }
            _ => (Level::Good, String::new()),
        };
        let message = format!("camera `{}` delivers {fps:.1} frames a second{against}", camera.name);
        let remedy = "add light, as webcams slow down in the dark; use MJPEG, a smaller size, or a USB port of its own";
        Finding::new("frame_rate", level, message, remedy)
    }
}

fn exposure(input @ CameraInput { camera, trained, image, .. }: &CameraInput) -> Finding {
    let (name, found, [low, high]) = (&camera.name, brightness(image), brightness_range(Some(trained)));
    if let Some((_, coverage)) = input.depth {
        let level = if input.blank().is_some() { Level::Error } else { Level::Good };
        let message = format!("camera `{name}` has a depth reading in {:.0}% of the policy's view", coverage * 100.0);
        return Finding::new("depth", level, message, "take off any cover, and give the robot room in front of it");
    }
    let (level, remedy) = match input.blank() {
        Some(BlankFrame::Dark) => (Level::Error, "switch a light on, and take off any lens cover"),
        Some(uniform) => {
            let message = format!("camera `{name}`'s image is {}", uniform.describe());
            let remedy = "take off any lens cover, point it at the desk, and check its exposure";
            return Finding::new("contrast", Level::Error, message, remedy);
        }
        _ if found < low => (Level::Warning, "add light, or raise the camera's exposure"),
        _ if found > high => (Level::Warning, "lower the light or the camera's exposure"),
        _ => (Level::Good, ""),
    };
    let against = if trained.brightness.is_some() { "training's were" } else { "a usable one is" };
    let [found, low, high] = [found, low, high].map(|fraction| fraction * 100.0);
    let message = format!("camera `{name}`'s image is {found:.0}% bright, and {against} {low:.0} to {high:.0}%");
    Finding::new("brightness", level, message, remedy)
}
