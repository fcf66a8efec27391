//! A camera's newest-value slot, and the sender through which a source fills it.

use std::time::Duration;

use saccade_contract::RobotCamera;
use saccade_support::InputError;
use tokio::sync::watch;

use crate::splitter::Part;
use crate::{Encoding, Frame};

/// The camera will send no more frames. Holds the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StreamLost(pub String);

#[derive(Debug, Default)]
pub(crate) struct Slot {
    pub(crate) newest: Option<Frame>,
    pub(crate) broken_frames: u64,
    pub(crate) lost: Option<StreamLost>,
}

/// How an error names the camera.
pub(crate) fn subject(camera: &RobotCamera) -> String {
    format!("camera `{}` at {}", camera.name, camera.source)
}

/// A source's end of a camera's slot.
pub(crate) struct FrameSender {
    slot: watch::Sender<Slot>,
    sequence: u64,
    now: Box<dyn Fn() -> Duration + Send>,
}

impl FrameSender {
    /// Frames are stamped by `now`.
    pub(crate) fn new(now: impl Fn() -> Duration + Send + 'static) -> (Self, watch::Receiver<Slot>) {
        let (slot, receiver) = watch::channel(Slot::default());
        (Self { slot, sequence: 0, now: Box::new(now) }, receiver)
    }

    /// `age` is how long the frame has already been on this computer.
    pub(crate) fn send(&mut self, bytes: &[u8], encoding: Encoding, age: Duration) {
        let arrived = (self.now)().saturating_sub(age);
        // Copied first, so that a reader never waits for more than a swap.
        let frame = Frame { bytes: bytes.into(), encoding, sequence: self.sequence, arrived };
        self.slot.send_modify(|slot| slot.newest = Some(frame));
        self.sequence += 1;
    }

    pub(crate) fn send_part(&mut self, part: &Part, age: Duration) {
        match part {
            Part::Image(jpeg) => self.send(jpeg, Encoding::Jpeg, age),
            Part::Broken => self.slot.send_modify(|slot| slot.broken_frames += 1),
        }
    }

    pub(crate) fn end(&self, cause: String) {
        self.slot.send_modify(|slot| slot.lost = Some(StreamLost(cause)));
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.slot.is_closed()
    }

    /// Completes once the camera has been dropped.
    pub(crate) fn closed(&self) -> impl Future<Output = ()> + use<> {
        let slot = self.slot.clone();
        async move { slot.closed().await }
    }

    /// Runs a blocking source on a detached thread, as a device may never answer.
    pub(crate) fn spawn(
        mut self,
        camera: &RobotCamera,
        source: impl FnOnce(&mut Self) -> Result<(), String> + Send + 'static,
    ) -> Result<(), InputError> {
        let work = move || source(&mut self).unwrap_or_else(|cause| self.end(cause));
        let spawned = std::thread::Builder::new().name("camera".to_owned()).spawn(work);
        spawned.map(drop).map_err(|error| InputError::new(subject(camera), error, "close some other programs"))
    }
}
