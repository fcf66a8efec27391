//! Grabs a camera's newest frames as greyscale images.

use std::time::{Duration, Instant};

use saccade_calibrate::GrayImage;
use saccade_camera::{Camera, DecodeError, Decoder, Frame};
use saccade_contract::RobotCamera;
use saccade_support::InputError;

const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct FrameGrabber<'a> {
    config: &'a RobotCamera,
    camera: &'a Camera,
    decoder: Decoder,
    size: [u32; 2],
    /// The sequence number of the last frame that was grabbed.
    seen: Option<u64>,
}

impl<'a> FrameGrabber<'a> {
    /// Its images are `reduction` times smaller than the frames.
    pub(super) fn new(config: &'a RobotCamera, camera: &'a Camera, reduction: u32) -> Self {
        let size @ [width, height] = [config.intrinsics.width, config.intrinsics.height];
        let (decoder, size) = (Decoder::new(width, height, reduction), size.map(|side| side.div_ceil(reduction)));
        Self { config, camera, decoder, size, seen: None }
    }

    /// The newest frame, unless it was grabbed before or is corrupt.
    pub(super) fn grab(&mut self) -> Result<Option<(Frame, GrayImage)>, InputError> {
        let newest = self.camera.newest().map_err(|lost| self.lost(lost))?;
        let Some(frame) = newest.filter(|frame| self.seen.replace(frame.sequence) != Some(frame.sequence)) else {
            return Ok(None);
        };
        match self.decoder.decode(&frame).map(|rgb| GrayImage::from_rgb(self.size, rgb)) {
            Ok(image) => Ok(Some((frame, image))),
            Err(DecodeError::Corrupt(_)) => Ok(None),
            Err(error) => Err(self.lost(error)),
        }
    }

    /// Waits for a frame that arrives after this time, in seconds.
    pub(super) fn grab_after(&mut self, time: f64) -> Result<(Frame, GrayImage), InputError> {
        let started = Instant::now();
        while started.elapsed() < TIMEOUT {
            match self.grab()? {
                Some(seen) if seen.0.arrived.as_secs_f64() >= time => return Ok(seen),
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(self.lost(format!("it sent no frame for {} s", TIMEOUT.as_secs())))
    }

    fn lost(&self, cause: impl std::fmt::Display) -> InputError {
        let RobotCamera { name, source, .. } = self.config;
        InputError::new(format!("camera `{name}` at {source}"), cause, "check its cable, power and settings")
    }
}
