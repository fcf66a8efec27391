//! What a camera saw when its pose was calibrated.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Intrinsics;

/// A later frame is compared with this, to find whether the camera has moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceView {
    /// The joints' angles, in the robot's order.
    pub angles: Vec<f64>,
    /// The frame, shrunk by [`ReferenceView::reduction`]. A robot file has it in Base64.
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub jpeg: Vec<u8>,
}

impl ReferenceView {
    /// How many times smaller than the camera's each side of the image is, rounding up.
    pub fn reduction(lens: &Intrinsics) -> u32 {
        [8, 4, 2].into_iter().find(|by| lens.width / by >= 160).unwrap_or(1)
    }
}

fn encode<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text: String = String::deserialize(deserializer)?.split_whitespace().collect();
    BASE64_STANDARD
        .decode(text)
        .map_err(|_| D::Error::custom("it is damaged; `saccade calibrate pose` takes a new one"))
}
