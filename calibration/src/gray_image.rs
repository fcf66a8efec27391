use std::io::Cursor;
use std::path::Path;

use image::{ImageReader, ImageResult, Limits};
use saccade_support::{InputError, files, jpeg};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_SIDE: u32 = 8192;

/// An 8-bit greyscale image.
#[derive(Clone, Debug)]
pub struct GrayImage {
    /// Pixels across and down.
    pub size: [u32; 2],
    /// Packed rows.
    pub pixels: Vec<u8>,
}

impl GrayImage {
    /// From packed RGB rows.
    pub fn from_rgb(size: [u32; 2], rgb: &[u8]) -> Self {
        let luma =
            |pixel: &[u8; 3]| pixel.iter().zip([77, 150, 29]).map(|(&part, share)| u16::from(part) * share).sum();
        let mut pixels: Vec<u8> = rgb.as_chunks().0.iter().map(luma).map(|sum: u16| (sum >> 8) as u8).collect();
        pixels.resize(size[0] as usize * size[1] as usize, 0);
        Self { size, pixels }
    }

    /// Reads a JPEG or PNG file in the sensor's orientation, ignoring any EXIF rotation.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let bytes = jpeg::unpadded(&files::read_bytes(path, MAX_FILE_BYTES)?);
        let decode = || -> ImageResult<_> {
            let (mut reader, mut limits) = (ImageReader::new(Cursor::new(&bytes)), Limits::default());
            (limits.max_image_width, limits.max_image_height) = (Some(MAX_SIDE), Some(MAX_SIDE));
            reader.limits(limits);
            Ok(reader.with_guessed_format()?.decode()?.into_rgb8())
        };
        let photo = decode().map_err(|error| {
            let remedy = format!("save it as JPEG or PNG, at most {MAX_SIDE} pixels a side, or move it away");
            InputError::new(path.display(), format!("cannot be read as a photo: {error}"), remedy)
        })?;
        Ok(Self::from_rgb([photo.width(), photo.height()], photo.as_raw()))
    }
}
