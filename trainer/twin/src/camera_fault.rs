//! What can go wrong with the twin's cameras.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CameraFault {
    /// No more frames come.
    Frozen,
    /// The time between frames.
    Slow(Duration),
    Picture(Flaw),
}

/// Frames go on coming, and do not show the scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Dark,
    /// All of this shade, with the sensor's noise.
    Uniform(u8),
    /// The last JPEG, byte for byte.
    Repeated,
    /// The last picture, encoded again at one quality after another.
    Reencoded,
}

/// The faults that have begun.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CameraFaults {
    pub(crate) is_frozen: bool,
    pub(crate) frame_period: Option<Duration>,
    pub(crate) flaw: Option<Flaw>,
}

impl CameraFaults {
    pub(crate) fn add(&mut self, fault: CameraFault) {
        match fault {
            CameraFault::Frozen => self.is_frozen = true,
            CameraFault::Slow(period) => self.frame_period = Some(period),
            CameraFault::Picture(flaw) => self.flaw = Some(flaw),
        }
    }
}
