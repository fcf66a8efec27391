//! Grabs a camera's newest frames.

use std::time::{Duration, Instant};

use saccade_calibrate::GrayImage;
use saccade_camera::{Camera, DecodeError, Decoder, Frame};
use saccade_contract::RobotCamera;
use saccade_support::InputError;

const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct FrameGrabber<'a> {
    pub(super) config: &'a RobotCamera,
    pub(super) camera: &'a Camera,
    decoder: Decoder,
    last_sequence: Option<u64>,
}

impl<'a> FrameGrabber<'a> {
    /// Its images are `reduction` times smaller than the frames.
    pub(super) fn new(config: &'a RobotCamera, camera: &'a Camera, reduction: u32) -> Self {
        let decoder = Decoder::new(config.intrinsics.width, config.intrinsics.height, reduction);
        Self { config, camera, decoder, last_sequence: None }
    }

    pub(super) fn size(&self) -> [usize; 2] {
        self.decoder.size()
    }

    /// The newest frame and its RGB pixels, unless it was grabbed before or is corrupt.
    pub(super) fn grab_rgb(&mut self) -> Result<Option<(Frame, &[u8])>, InputError> {
        let newest = self.camera.newest().map_err(|error| lost(self.config, error))?;
        let is_new = |frame: &Frame| self.last_sequence.replace(frame.sequence) != Some(frame.sequence);
        let Some(frame) = newest.filter(is_new) else { return Ok(None) };
        match self.decoder.decode(&frame) {
            Ok(rgb) => Ok(Some((frame, rgb))),
            Err(DecodeError::Corrupt(_)) => Ok(None),
            Err(error) => Err(lost(self.config, error)),
        }
    }

    pub(super) fn grab(&mut self) -> Result<Option<(Frame, GrayImage)>, InputError> {
        let size = self.size().map(|side| side as u32);
        Ok(self.grab_rgb()?.map(|(frame, rgb)| (frame, GrayImage::from_rgb(size, rgb))))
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
        Err(lost(self.config, format!("it sent no frame for {} s", TIMEOUT.as_secs())))
    }
}

fn lost(RobotCamera { name, source, .. }: &RobotCamera, cause: impl std::fmt::Display) -> InputError {
    InputError::new(format!("camera `{name}` at {source}"), cause, "check its cable, power and settings")
}
