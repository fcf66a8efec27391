//! Opens a source, and reads its newest frame.

use std::path::Path;
use std::time::Duration;

use saccade_contract::{CameraControls, RobotCamera};
use saccade_support::InputError;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::slot::{FrameSender, Slot, subject};
use crate::{DecodeError, Decoder, Frame, StreamLost, controls, device, folder, network};

/// Some cameras start their sensor only when they are opened.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(3);

/// A running camera. It can be read from any thread, and closes when dropped.
#[derive(Debug)]
pub struct Camera {
    slot: watch::Receiver<Slot>,
    /// Its controls, as they read when it had been opened. Empty for a source that has none.
    pub controls: CameraControls,
}

impl Camera {
    /// Opens the source, and waits for a frame that decodes at the size in `camera`. Then sets its controls.
    /// Frames are stamped by `now`. Those of a network camera arrive only while the calling tokio runtime is driven.
    pub async fn open(camera: &RobotCamera, now: impl Fn() -> Duration + Send + 'static) -> Result<Self, InputError> {
        Self::open_if_sized(camera, now).await?.map_err(|wrong_size| {
            let remedy = "set the camera to that size, or give the robot file the intrinsics for the size it sends";
            InputError::new(subject(camera), wrong_size, remedy)
        })
    }

    /// Opens the source for one frame, at whatever size it sends. Gives that size too.
    pub async fn first_frame(camera: &RobotCamera) -> Result<([u32; 2], Frame), InputError> {
        let (mut camera, now) = (camera.clone(), || Duration::ZERO);
        let opened = match Self::open_if_sized(&camera, now).await? {
            Ok(opened) => opened,
            Err(error) => {
                if let DecodeError::WrongSize { found, .. } = error {
                    [camera.intrinsics.width, camera.intrinsics.height] = found;
                }
                let fail = |cause| InputError::new(subject(&camera), cause, "set it to a smaller size");
                camera.intrinsics.check().map_err(fail)?;
                Self::open(&camera, now).await?
            }
        };
        let lost = || InputError::new(subject(&camera), "it stopped after one frame", "check its cable and power");
        Ok(([camera.intrinsics.width, camera.intrinsics.height], opened.newest().ok().flatten().ok_or_else(lost)?))
    }

    /// The inner error is a frame of another size.
    async fn open_if_sized(
        camera: &RobotCamera,
        now: impl Fn() -> Duration + Send + 'static,
    ) -> Result<Result<Self, DecodeError>, InputError> {
        let (sender, slot) = FrameSender::new(now);
        let remedy = if camera.source.contains("://") {
            network::start(camera, sender).await?;
            "set its `source` to the address of the MJPEG stream itself, with no password"
        } else if Path::new(&camera.source).is_dir() {
            folder::start(camera, sender)?;
            "check the pictures in that folder"
        } else {
            device::start(camera, sender)?;
            "close other programs that use it; `saccade devices` lists its modes; if several cameras share a USB bus, use MJPEG"
        };
        let mut opened = Self { slot, controls: CameraControls::new() };

        let mut decoder = Decoder::new(camera.intrinsics.width, camera.intrinsics.height, 8);
        let mut cause = format!("it sent no frame within {} s", FIRST_FRAME_TIMEOUT.as_secs());
        let first_frame = async {
            while opened.slot.changed().await.is_ok() {
                match opened.newest().map(|frame| frame.map(|frame| decoder.decode(&frame).map(drop))) {
                    Ok(Some(Err(error @ DecodeError::Corrupt(_)))) => cause = error.to_string(),
                    Ok(Some(outcome)) => return Some(outcome),
                    Ok(None) => {}
                    Err(lost) => cause = lost.0,
                }
            }
            None
        };
        match timeout(FIRST_FRAME_TIMEOUT, first_frame).await.ok().flatten() {
            // Only now, as some cameras reset their exposure when they begin to stream.
            Some(Ok(())) => Ok(Ok(Self { controls: controls::apply_to(camera).await?, ..opened })),
            Some(Err(wrong_size)) => Ok(Err(wrong_size)),
            None => Err(InputError::new(subject(camera), cause, remedy)),
        }
    }

    /// The newest whole frame. This never waits for one.
    pub fn newest(&self) -> Result<Option<Frame>, StreamLost> {
        let slot = self.slot.borrow();
        slot.lost.clone().map_or_else(|| Ok(slot.newest.clone()), Err)
    }

    /// How many frames were dropped because they arrived incomplete.
    pub fn broken_frames(&self) -> u64 {
        self.slot.borrow().broken_frames
    }
}
