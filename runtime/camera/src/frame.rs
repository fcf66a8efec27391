use std::sync::Arc;
use std::time::Duration;

use saccade_contract::jpeg;
use turbojpeg::{Image, PixelFormat, Subsamp};

use crate::{DecodeError, Decoder};

const JPEG_QUALITY: i32 = 85;

/// One picture, as the camera sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The picture.
    pub bytes: Arc<[u8]>,
    /// How to read them.
    pub encoding: Encoding,
    /// Counts the camera's whole frames, from zero.
    pub sequence: u64,
    /// When it reached this computer, on the clock given to [`crate::Camera::open`].
    pub arrived: Duration,
}

/// How a [`Frame`]'s bytes hold its picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// A whole JPEG file, perhaps without its Huffman tables.
    Jpeg,
    /// Two pixels in every four bytes, with this width and height.
    Yuyv([u32; 2]),
}

impl Frame {
    /// A JPEG frame.
    pub fn new(jpeg: impl Into<Arc<[u8]>>, sequence: u64, arrived: Duration) -> Self {
        Self { bytes: jpeg.into(), encoding: Encoding::Jpeg, sequence, arrived }
    }

    /// The picture as a JPEG that any program reads, for keeping. Compressing an uncompressed one takes a few milliseconds.
    pub fn to_jpeg(&self) -> Result<Vec<u8>, DecodeError> {
        let Encoding::Yuyv([width, height]) = self.encoding else { return Ok(jpeg::unpadded(&self.bytes)) };
        let mut decoder = Decoder::new(width, height, 1);
        let (pixels, width, height) = (decoder.decode(self)?, width as usize, height as usize);
        let image = Image { pixels, width, pitch: 3 * width, height, format: PixelFormat::RGB };
        Ok(turbojpeg::compress(image, JPEG_QUALITY, Subsamp::Sub2x1)?.to_vec())
    }
}
