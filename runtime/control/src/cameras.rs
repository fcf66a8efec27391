//! From each camera's newest frame to the policy's image inputs.

use std::time::Duration;

use saccade_camera::{Camera, DecodeError, Decoder, Frame, StreamLost, Thumbnail};
use saccade_contract::{Control, DepthResampler, PolicyCamera, Resampler, RobotCamera, brightness};

use crate::{BlankFrame, FreezeDetector, Job, Stop, StopReason};

/// A depth frame in which a smaller share of the policy's view has a reading is blank.
const MIN_DEPTH_COVERAGE: f64 = 0.1;

/// A camera's newest-value slot.
pub trait FrameSource {
    /// The newest frame, if there has been one. This must not wait.
    fn newest(&self) -> Result<Option<Frame>, StreamLost>;

    /// Whether the camera says that it is focusing by itself.
    fn has_autofocus_on(&self) -> bool {
        false
    }
}

impl FrameSource for Camera {
    fn newest(&self) -> Result<Option<Frame>, StreamLost> {
        Camera::newest(self)
    }

    fn has_autofocus_on(&self) -> bool {
        self.controls.get(&Control::FocusAutomaticContinuous) == Some(&1)
    }
}

/// One of the policy's cameras, and its newest frame that decoded.
pub(crate) struct CameraInput<'a> {
    pub(crate) camera: &'a RobotCamera,
    pub(crate) trained: &'a PolicyCamera,
    pub(crate) source: &'a dyn FrameSource,
    pub(crate) thumbnail: Thumbnail,
    pub(crate) image: Vec<u8>,
    decoder: Decoder,
    resampler: &'a Resampler,
    freeze: FreezeDetector<'a>,
    /// For a depth camera, with the share of its last image that had a reading.
    pub(crate) depth: Option<(DepthResampler, f64)>,
    /// The sequence number of the newest frame, whether or not it was used.
    sequence: Option<u64>,
    /// Why that frame was not used.
    rejection: Option<&'static str>,
}

impl<'a> CameraInput<'a> {
    pub(crate) fn new(job: &'a Job, index: usize, source: &'a dyn FrameSource) -> Self {
        let ((own, resampler), trained) = (&job.binding.cameras[index], &job.contract.cameras[index]);
        let camera = &job.robot.cameras[*own];
        let decoder = Decoder::new(camera.intrinsics.width, camera.intrinsics.height, resampler.reduction());
        let (thumbnail, image) = (Thumbnail::new(decoder.size()), vec![0; trained.image_len()]);
        let freeze = FreezeDetector::new(&job.robot, camera, decoder.size(), true);
        let depth = camera.has_depth().then(|| (DepthResampler::new(&camera.intrinsics, &trained.view), 0.0));
        Self {
            camera,
            trained,
            source,
            thumbnail,
            image,
            decoder,
            resampler,
            freeze,
            depth,
            sequence: None,
            rejection: None,
        }
    }

    pub(crate) fn decode(&mut self, frame: &Frame) -> Result<(), DecodeError> {
        if let Some((resampler, coverage)) = &mut self.depth {
            let depths = frame.depths([self.camera.intrinsics.width, self.camera.intrinsics.height])?;
            *coverage = resampler.apply(self.trained, depths, &mut self.image);
            return Ok(());
        }
        let pixels = self.decoder.decode(frame)?;
        self.resampler.apply(pixels, &mut self.image);
        self.thumbnail.fill(pixels);
        Ok(())
    }

    pub(crate) fn blank(&self) -> Option<BlankFrame> {
        match self.depth {
            Some((_, coverage)) => (coverage < MIN_DEPTH_COVERAGE).then_some(BlankFrame::Empty),
            None => BlankFrame::detect(&self.thumbnail, brightness(&self.image), self.camera, Some(self.trained)),
        }
    }

    fn stop(&self, reason: StopReason, cause: impl std::fmt::Display) -> Stop {
        Stop::new(reason, format!("camera `{}`: {cause}", self.camera.name))
    }
}

pub(crate) struct Cameras<'a> {
    pub(crate) inputs: Vec<CameraInput<'a>>,
    /// The frame that each image was made from, once there is one.
    pub(crate) frames: Vec<Option<Frame>>,
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) corrupt_frames: u64,
    /// Whether blank and frozen frames are refused. They do no harm to a robot that is not armed.
    pub(crate) is_strict: bool,
}

impl<'a> Cameras<'a> {
    pub(crate) fn new(job: &'a Job, sources: &[&'a dyn FrameSource]) -> Self {
        assert_eq!(sources.len(), job.binding.cameras.len(), "each of the policy's cameras needs one source");
        let inputs: Vec<_> = (0..).zip(sources).map(|(index, &source)| CameraInput::new(job, index, source)).collect();
        let images = inputs.iter().map(|input| input.image.clone()).collect();
        Self { inputs, frames: vec![None; sources.len()], images, corrupt_frames: 0, is_strict: false }
    }

    /// Takes in any new frames, with the joints at `angles`. A corrupt or blank one leaves the last image in place,
    /// where it goes on ageing.
    pub(crate) fn refresh(&mut self, angles: &[f64], now: Duration) -> Result<(), Stop> {
        for ((input, used), image) in self.inputs.iter_mut().zip(&mut self.frames).zip(&mut self.images) {
            let newest = input.source.newest().map_err(|lost| input.stop(StopReason::CameraLost, lost))?;
            let Some(frame) = newest.filter(|frame| input.sequence != Some(frame.sequence)) else { continue };
            input.sequence = Some(frame.sequence);
            input.rejection = match input.decode(&frame) {
                // A depth sensor's noise never repeats.
                Ok(()) if input.depth.is_some() && used.as_ref().is_some_and(|used| used.bytes == frame.bytes) => {
                    Some("repeats of it")
                }
                Ok(()) => input.blank().filter(|_| self.is_strict).map(BlankFrame::describe),
                Err(DecodeError::Corrupt(_)) => {
                    self.corrupt_frames += 1;
                    Some("damaged")
                }
                Err(error) => return Err(input.stop(StopReason::CameraLost, error)),
            };
            if input.rejection.is_some() {
                continue;
            }
            match input.depth.is_none().then(|| input.freeze.update(&input.thumbnail, frame.arrived, angles, now)) {
                Some(Err(cause)) if self.is_strict => return Err(input.stop(StopReason::StaleImage, cause)),
                _ => std::mem::swap(image, &mut input.image),
            }
            *used = Some(frame);
        }
        Ok(())
    }

    /// The age of the oldest image, if there are cameras. It is an error for that to be over `limit`.
    pub(crate) fn age(&self, now: Duration, limit: Duration) -> Result<Option<Duration>, Stop> {
        let mut oldest = None;
        for (input, used) in self.inputs.iter().zip(&self.frames) {
            let age = used.as_ref().map(|frame| now.saturating_sub(frame.arrived));
            let Some(age) = age else { return Err(input.stop(StopReason::StaleImage, "it has sent no usable frame")) };
            if age > limit {
                let why = input.rejection.map(|why| format!(", because newer frames were {why}")).unwrap_or_default();
                let (age, limit) = (age.as_millis(), limit.as_millis());
                let cause = format!("its image is {age} ms old{why}, and the limit is {limit} ms");
                return Err(input.stop(StopReason::StaleImage, cause));
            }
            oldest = oldest.max(Some(age));
        }
        Ok(oldest)
    }
}
