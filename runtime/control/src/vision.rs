//! From each camera's newest frame to the policy's image inputs.

use std::time::Duration;

use saccade_camera::{DecodeError, Decoder, Frame, Thumbnail};
use saccade_contract::{PolicyCamera, Resampler, RobotCamera, brightness};

use crate::{BlankFrame, FrameSource, FreezeDetector, Job, Stop, StopReason};

struct Eye<'a> {
    camera: &'a RobotCamera,
    trained: &'a PolicyCamera,
    source: &'a dyn FrameSource,
    decoder: Decoder,
    resampler: &'a Resampler,
    /// The sequence number of the newest frame that was tried, whether or not it was used.
    tried: Option<u64>,
    /// What that frame was, if it was not used.
    flaw: Option<&'static str>,
    /// Of the newest frame that decoded.
    thumbnail: Thumbnail,
    image: Vec<u8>,
    freshness: FreezeDetector<'a>,
}

pub(crate) struct Vision<'a> {
    eyes: Vec<Eye<'a>>,
    /// The frame that each image was made from, once there is one.
    pub(crate) frames: Vec<Option<Frame>>,
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) corrupt_frames: u64,
    /// Whether blank and repeated frames are refused. They do no harm to a robot that is not armed.
    pub(crate) is_strict: bool,
}

impl<'a> Vision<'a> {
    pub(crate) fn new(job: &'a Job, sources: &[&'a dyn FrameSource]) -> Self {
        assert_eq!(sources.len(), job.binding.cameras.len(), "each of the policy's cameras needs one source");
        let eyes: Vec<_> = (job.cameras().zip(&job.contract.cameras).zip(&job.binding.cameras).zip(sources))
            .map(|(((camera, trained), (_, resampler)), &source)| {
                let decoder = Decoder::new(camera.intrinsics.width, camera.intrinsics.height, resampler.reduction());
                let (thumbnail, image) = (Thumbnail::new(decoder.size()), vec![0; trained.image_len()]);
                let freshness = FreezeDetector::new(&job.robot, camera, decoder.size(), true);
                Eye {
                    camera,
                    trained,
                    source,
                    decoder,
                    resampler,
                    tried: None,
                    flaw: None,
                    thumbnail,
                    image,
                    freshness,
                }
            })
            .collect();
        let images = eyes.iter().map(|eye| eye.image.clone()).collect();
        Self { eyes, frames: vec![None; sources.len()], images, corrupt_frames: 0, is_strict: false }
    }

    /// Takes in any new frames, with the joints at `angles`. A corrupt or blank one leaves the last image in place, where
    /// it goes on ageing.
    pub(crate) fn refresh(&mut self, angles: &[f64], now: Duration) -> Result<(), Stop> {
        for ((eye, used), image) in self.eyes.iter_mut().zip(&mut self.frames).zip(&mut self.images) {
            let newest = eye.source.newest().map_err(|lost| eye.stop(StopReason::CameraLost, lost))?;
            let Some(frame) = newest.filter(|frame| eye.tried != Some(frame.sequence)) else { continue };
            eye.tried = Some(frame.sequence);
            match eye.decoder.decode(&frame) {
                Ok(pixels) => {
                    eye.resampler.apply(pixels, &mut eye.image);
                    eye.thumbnail.fill(pixels);
                }
                Err(DecodeError::Corrupt(_)) => {
                    (eye.flaw, self.corrupt_frames) = (Some("damaged"), self.corrupt_frames + 1);
                    continue;
                }
                Err(error) => return Err(eye.stop(StopReason::CameraLost, error)),
            }
            let blank = BlankFrame::detect(&eye.thumbnail, brightness(&eye.image), eye.camera, Some(eye.trained));
            eye.flaw = blank.filter(|_| self.is_strict).map(BlankFrame::describe);
            if eye.flaw.is_some() {
                continue;
            }
            match eye.freshness.update(&eye.thumbnail, frame.arrived, angles, now) {
                Err(cause) if self.is_strict => return Err(eye.stop(StopReason::StaleImage, cause)),
                _ => std::mem::swap(image, &mut eye.image),
            }
            *used = Some(frame);
        }
        Ok(())
    }

    pub(crate) fn thumbnails(&self) -> impl Iterator<Item = &Thumbnail> {
        self.eyes.iter().map(|eye| &eye.thumbnail)
    }

    /// The age of the oldest image, if there are cameras. It is an error for that to be over `limit`.
    pub(crate) fn age(&self, now: Duration, limit: Duration) -> Result<Option<Duration>, Stop> {
        let mut oldest = None;
        for (eye, used) in self.eyes.iter().zip(&self.frames) {
            let age = used.as_ref().map(|frame| now.saturating_sub(frame.arrived));
            let Some(age) = age else { return Err(eye.stop(StopReason::StaleImage, "it has sent no usable frame")) };
            if age > limit {
                let why = eye.flaw.map(|flaw| format!(", because newer frames were {flaw}")).unwrap_or_default();
                let (age, limit) = (age.as_millis(), limit.as_millis());
                let cause = format!("its image is {age} ms old{why}, and the limit is {limit} ms");
                return Err(eye.stop(StopReason::StaleImage, cause));
            }
            oldest = oldest.max(Some(age));
        }
        Ok(oldest)
    }
}

impl Eye<'_> {
    fn stop(&self, reason: StopReason, cause: impl std::fmt::Display) -> Stop {
        Stop::new(reason, format!("camera `{}`: {cause}", self.camera.name))
    }
}
