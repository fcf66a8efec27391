//! A camera's V4L2 controls.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The value of each control, in the order in which they must be set.
pub type CameraControls = BTreeMap<Control, i32>;

/// A control, by the name that `v4l2-ctl --list-ctrls` gives it. An automatic mode comes before what it governs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// 1 is manual. 0 and 3 are automatic.
    AutoExposure,
    /// 1 lets automatic exposure lower the frame rate.
    ExposureDynamicFramerate,
    /// In units of 100 µs.
    ExposureTimeAbsolute,
    /// The sensor's amplification.
    Gain,
    /// 0 or 1.
    WhiteBalanceAutomatic,
    /// In kelvins.
    WhiteBalanceTemperature,
    /// Autofocus: 0 or 1.
    FocusAutomaticContinuous,
    /// Greater is nearer.
    FocusAbsolute,
    /// Greater is narrower.
    ZoomAbsolute,
    /// The mains flicker to filter: 0 for none, 1 for 50 Hz and 2 for 60 Hz.
    PowerLineFrequency,
}

impl Control {
    /// Every control.
    pub const ALL: [Self; 10] = [
        Self::AutoExposure,
        Self::ExposureDynamicFramerate,
        Self::ExposureTimeAbsolute,
        Self::Gain,
        Self::WhiteBalanceAutomatic,
        Self::WhiteBalanceTemperature,
        Self::FocusAutomaticContinuous,
        Self::FocusAbsolute,
        Self::ZoomAbsolute,
        Self::PowerLineFrequency,
    ];

    /// Its `V4L2_CID_…` in `linux/v4l2-controls.h`.
    pub fn id(self) -> u32 {
        const USER: u32 = 0x0098_0900;
        const CAMERA: u32 = 0x009a_0900;
        match self {
            Self::AutoExposure => CAMERA + 1,
            Self::ExposureDynamicFramerate => CAMERA + 3,
            Self::ExposureTimeAbsolute => CAMERA + 2,
            Self::Gain => USER + 19,
            Self::WhiteBalanceAutomatic => USER + 12,
            Self::WhiteBalanceTemperature => USER + 26,
            Self::FocusAutomaticContinuous => CAMERA + 12,
            Self::FocusAbsolute => CAMERA + 10,
            Self::ZoomAbsolute => CAMERA + 13,
            Self::PowerLineFrequency => USER + 24,
        }
    }
}

impl fmt::Display for Control {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
