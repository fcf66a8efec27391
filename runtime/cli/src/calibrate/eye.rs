//! A camera's frames as grey pictures.

use std::time::{Duration, Instant};

use saccade_calibrate::Picture;
use saccade_camera::{Camera, DecodeError, Decoder, Frame};
use saccade_contract::RobotCamera;
use saccade_support::InputError;

const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Eye<'a> {
    described: &'a RobotCamera,
    camera: &'a Camera,
    decoder: Decoder,
    size: [u32; 2],
    /// The sequence number of the newest frame that was looked at.
    seen: Option<u64>,
}

impl<'a> Eye<'a> {
    /// Its pictures are `reduction` times smaller than the frames.
    pub(super) fn new(described: &'a RobotCamera, camera: &'a Camera, reduction: u32) -> Self {
        let size @ [width, height] = [described.intrinsics.width, described.intrinsics.height];
        let (decoder, size) = (Decoder::new(width, height, reduction), size.map(|side| side.div_ceil(reduction)));
        Self { described, camera, decoder, size, seen: None }
    }

    /// The newest frame, unless it has been looked at or is damaged.
    pub(super) fn look(&mut self) -> Result<Option<(Frame, Picture)>, InputError> {
        let newest = self.camera.newest().map_err(|lost| self.lost(lost))?;
        let Some(frame) = newest.filter(|frame| self.seen.replace(frame.sequence) != Some(frame.sequence)) else {
            return Ok(None);
        };
        match self.decoder.decode(&frame).map(|rgb| Picture::from_rgb(self.size, rgb)) {
            Ok(picture) => Ok(Some((frame, picture))),
            Err(DecodeError::Corrupt(_)) => Ok(None),
            Err(error) => Err(self.lost(error)),
        }
    }

    /// Waits for a frame that arrives after this time, in seconds.
    pub(super) fn look_after(&mut self, time: f64) -> Result<(Frame, Picture), InputError> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            match self.look()? {
                Some(seen) if seen.0.arrived.as_secs_f64() >= time => return Ok(seen),
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(self.lost(format!("it sent no frame for {} s", PATIENCE.as_secs())))
    }

    fn lost(&self, cause: impl std::fmt::Display) -> InputError {
        let RobotCamera { name, source, .. } = self.described;
        InputError::new(format!("camera `{name}` at {source}"), cause, "check its cable, power and settings")
    }
}
