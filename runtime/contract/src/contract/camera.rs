//! A policy's image inputs.

use serde::{Deserialize, Serialize};

use super::observation::{is_one, one};
use crate::validation::require;
use crate::{Intrinsics, Pose};

const MAX_VIEW_PIXELS: u32 = 512;
const MAX_FRAMES: usize = 16;

/// The view that a policy expects: an ideal pinhole image as packed rows, of RGB or of depth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyCamera {
    /// The [`crate::RobotCamera::name`] that supplies it.
    pub name: String,
    /// Its size and field of view, which set how a real frame is cropped.
    pub view: Intrinsics,
    /// The body that it is mounted on, or none for a camera fixed in the world.
    pub parent: Option<String>,
    /// Its optical frame in the parent's, at the centre of the trained range.
    #[serde(default = "unknown_pose")]
    pub pose: Pose,
    /// The randomisation of its position along each axis in training, in metres.
    #[serde(default)]
    pub position_spread: f64,
    /// The randomisation of its orientation about each axis in training, in radians.
    #[serde(default)]
    pub angle_spread: f64,
    /// The range of [`brightness`] in a sample of training's images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brightness: Option<[f64; 2]>,
    /// The length of the frame stack, oldest first.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub frames: usize,
    /// Makes it a depth camera: one byte a pixel, from 0 at the lens to 255 at this many metres and beyond.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<f64>,
}

fn unknown_pose() -> Pose {
    Pose::IDENTITY
}

/// The mean of an image's bytes, from 0 for black to 1 for white.
pub fn brightness(image: &[u8]) -> f64 {
    image.iter().map(|&value| u64::from(value)).sum::<u64>() as f64 / 255.0 / image.len().max(1) as f64
}

impl PolicyCamera {
    /// An RGB camera fixed in the world that training never moved.
    pub fn new(name: impl Into<String>, view: Intrinsics, pose: Pose) -> Self {
        Self {
            name: name.into(),
            view,
            parent: None,
            pose,
            position_spread: 0.0,
            angle_spread: 0.0,
            brightness: None,
            frames: 1,
            max_depth: None,
        }
    }

    /// The name of the graph's input for this camera.
    pub fn input_name(&self) -> String {
        format!("image_{}", self.name)
    }

    /// Rows, columns and channels of one image.
    pub fn shape(&self) -> [usize; 3] {
        [self.view.height as usize, self.view.width as usize, if self.max_depth.is_some() { 1 } else { 3 }]
    }

    /// Bytes in one image.
    pub fn image_len(&self) -> usize {
        self.shape().iter().product()
    }

    /// The input's axes: those of one image, after one for the frames if there are several.
    pub fn input_shape(&self) -> Vec<usize> {
        (self.frames > 1).then_some(self.frames).into_iter().chain(self.shape()).collect()
    }

    /// Bytes in the input.
    pub fn input_len(&self) -> usize {
        self.frames * self.image_len()
    }

    /// A depth camera's byte for a reading in metres. Zero is no reading, and looks like what is out of range.
    #[inline]
    pub fn depth_byte(&self, metres: f32) -> u8 {
        let per_metre = 255.0 / self.max_depth.unwrap_or(1.0) as f32;
        if metres > 0.0 { (metres * per_metre + 0.5) as u8 } else { u8::MAX }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { view, pose, frames, max_depth, .. } = self;
        require!(view.width.max(view.height) <= MAX_VIEW_PIXELS, "it is over {MAX_VIEW_PIXELS} pixels a side");
        require!((1..=MAX_FRAMES).contains(frames), "it has {frames} frames, and must have 1 to {MAX_FRAMES}");
        require!(max_depth.is_none_or(|metres| metres > 0.0), "its max_depth must be positive");
        view.check().and_then(|()| pose.check())
    }
}
