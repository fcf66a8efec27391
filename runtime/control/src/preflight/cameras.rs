use std::time::Duration;

use saccade_camera::{DecodeError, Decoder, Frame, Thumbnail};
use saccade_contract::{PolicyCamera, RobotCamera, brightness};

use super::{Finding, Level};
use crate::guard::usual_brightness;
use crate::{BlankFrame, Clock, FrameSource, Job};

/// A camera that delivers less than this share of its rate is worth a warning.
const FULL_RATE_SHARE: f64 = 0.85;

pub(super) struct Watch<'a> {
    job: &'a Job,
    /// Which of the policy's cameras.
    index: usize,
    source: &'a dyn FrameSource,
    first: Option<Frame>,
}

/// What one camera adds to a step.
pub(super) struct Sight<'a> {
    pub(super) camera: &'a RobotCamera,
    pub(super) frame_period: Duration,
    pub(super) image_time: Duration,
}

impl<'a> Watch<'a> {
    pub(super) fn new(job: &'a Job, index: usize, source: &'a dyn FrameSource) -> Self {
        Self { job, index, source, first: source.newest().ok().flatten() }
    }

    /// Judges the frames since it was made, and the newest picture.
    pub(super) fn look(&self, clock: &dyn Clock, findings: &mut Vec<Finding>) -> Option<Sight<'a>> {
        let (robot_index, resampler) = &self.job.binding.cameras[self.index];
        let (camera, trained) = (&self.job.robot.cameras[*robot_index], &self.job.contract.cameras[self.index]);
        let name = &camera.name;
        let mut broken = |level: Level, cause: String| {
            let remedy = "check its cable, power and settings";
            findings.push(Finding::new("camera", level, format!("camera `{name}`: {cause}"), remedy));
        };
        let newest = match self.source.newest() {
            Ok(Some(frame)) => frame,
            other => {
                broken(Level::Error, other.err().map_or("it has sent no frame".to_owned(), |lost| lost.0));
                return None;
            }
        };

        let mut decoder = Decoder::new(camera.intrinsics.width, camera.intrinsics.height, resampler.reduction());
        let (mut image, mut thumbnail) = (vec![0; trained.image_len()], Thumbnail::new(decoder.size()));
        let began = clock.now();
        let decoded = decoder.decode(&newest).map(|pixels| {
            resampler.apply(pixels, &mut image);
            thumbnail.fill(pixels);
        });
        let image_time = clock.now() - began;
        match decoded {
            Ok(()) => findings.push(exposure(camera, trained, &thumbnail, brightness(&image))),
            Err(error @ DecodeError::Corrupt(_)) => broken(Level::Warning, error.to_string()),
            Err(error) => broken(Level::Error, error.to_string()),
        }

        if self.source.has_autofocus_on() {
            let message = format!("camera `{name}` has autofocus on, which blurs its picture and changes its lens");
            let remedy = "lock its focus, exposure and colour with `saccade calibrate camera`";
            findings.push(Finding::new("autofocus", Level::Warning, message, remedy));
        }

        let (first_sequence, since) =
            self.first.as_ref().map_or((0, Duration::ZERO), |first| (first.sequence, first.arrived));
        let span = newest.arrived.saturating_sub(since).as_secs_f64();
        let fps = if span > 0.0 { newest.sequence.saturating_sub(first_sequence) as f64 / span } else { 0.0 };
        findings.push(self.frame_rate(camera, fps));
        Some(Sight { camera, frame_period: Duration::from_secs_f64(1.0 / fps.max(1.0)), image_time })
    }

    fn frame_rate(&self, camera: &RobotCamera, fps: f64) -> Finding {
        // With less, one lost frame makes the image too old to act on.
        let least = 2.0 / self.job.expiry().as_secs_f64();
        let control_rate = 1.0 / self.job.period.as_secs_f64();
        let (level, against) = match fps {
            _ if fps < least => (Level::Error, format!(", and at least {least:.0} are needed")),
            _ if fps < FULL_RATE_SHARE * camera.fps => (Level::Warning, format!(", not {}", camera.fps)),
            _ if fps < FULL_RATE_SHARE * control_rate => {
                (Level::Warning, format!(", and the policy takes {control_rate:.0} steps"))
            }
            _ => (Level::Good, String::new()),
        };
        let message = format!("camera `{}` delivers {fps:.1} frames a second{against}", camera.name);
        let remedy = "add light, as webcams slow down in the dark; use MJPEG, a smaller size, or a USB port of its own";
        Finding::new("frame_rate", level, message, remedy)
    }
}

fn exposure(camera: &RobotCamera, trained: &PolicyCamera, thumbnail: &Thumbnail, found: f64) -> Finding {
    let (name, [low, high]) = (&camera.name, usual_brightness(Some(trained)));
    let (level, remedy) = match BlankFrame::detect(thumbnail, found, camera, Some(trained)) {
        Some(BlankFrame::Dark) => (Level::Error, "switch a light on, and take off any lens cover"),
        Some(uniform) => {
            let message = format!("camera `{name}`'s picture is {}", uniform.describe());
            let remedy = "take off any lens cover, point it at the desk, and check its exposure";
            return Finding::new("contrast", Level::Error, message, remedy);
        }
        _ if found < low => (Level::Warning, "add light, or raise the camera's exposure"),
        _ if found > high => (Level::Warning, "lower the light or the camera's exposure"),
        _ => (Level::Good, ""),
    };
    let against = if trained.brightness.is_some() { "training's were" } else { "a usable one is" };
    let [found, low, high] = [found, low, high].map(|share| share * 100.0);
    let message = format!("camera `{name}`'s image is {found:.0}% bright, and {against} {low:.0} to {high:.0}%");
    Finding::new("brightness", level, message, remedy)
}
