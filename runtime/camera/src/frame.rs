use std::sync::Arc;
use std::time::Duration;

/// One image, as the camera sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The encoded image.
    pub bytes: Arc<[u8]>,
    /// How to read them.
    pub encoding: Encoding,
    /// Counts the camera's whole frames, from zero.
    pub sequence: u64,
    /// When it reached this computer, on the clock given to [`crate::Camera::open`].
    pub arrived: Duration,
}

/// How a [`Frame`]'s bytes are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A whole JPEG file, perhaps without its Huffman tables.
    Jpeg,
    /// Two pixels in every four bytes, with this width and height.
    Yuyv([u32; 2]),
    /// Depth as little-endian millimetres, with zero for no reading, with this width and height.
    Z16([u32; 2]),
}

impl Frame {
    /// A JPEG frame.
    pub fn new(jpeg: impl Into<Arc<[u8]>>, sequence: u64, arrived: Duration) -> Self {
        Self { bytes: jpeg.into(), encoding: Encoding::Jpeg, sequence, arrived }
    }
}
