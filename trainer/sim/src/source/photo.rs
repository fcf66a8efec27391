//! Photos for an image's background, and for a table's top.

use std::io::Cursor;
use std::path::Path;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};
use saccade_render::Texture;
use saccade_support::{InputError, files};

use super::location::Location;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_SIDE: u32 = 16_384;
/// No policy's image is larger.
const KEPT_SIDE: u32 = 512;

/// Its name among a task's assets.
pub(super) fn key(file: &str) -> String {
    format!("photo:{file}")
}

/// A JPEG or PNG file, upright and small, as JPEG.
pub(super) fn downscaled(file: &Location) -> Result<Vec<u8>, InputError> {
    let original = files::read_bytes(file.path(), MAX_FILE_BYTES)?;
    let shrink = || {
        let (mut photo, mut jpeg) = (decode(&original)?, Cursor::new(Vec::new()));
        if photo.width().max(photo.height()) > KEPT_SIDE {
            photo = photo.thumbnail(KEPT_SIDE, KEPT_SIDE);
        }
        photo.to_rgb8().write_to(&mut jpeg, ImageFormat::Jpeg).map(|()| jpeg.into_inner())
    };
    shrink().map_err(|error| unreadable(file.path(), &error))
}

/// The middle of a JPEG or PNG file, as packed RGB rows of a square.
pub(crate) fn square_photo(file: &Path) -> Result<Vec<u8>, InputError> {
    let photo = decode(&files::read_bytes(file, MAX_FILE_BYTES)?).map_err(|error| unreadable(file, &error))?;
    Ok(photo.resize_to_fill(KEPT_SIDE, KEPT_SIDE, FilterType::Triangle).to_rgb8().into_raw())
}

fn unreadable(file: &Path, error: &ImageError) -> InputError {
    let remedy = format!("save it as JPEG or PNG, at most {MAX_SIDE} pixels a side");
    InputError::new(file.display(), format!("cannot be read as a photo: {error}"), remedy)
}

pub(super) fn texture(jpeg: &[u8]) -> Option<Texture> {
    let photo = decode(jpeg).ok()?.to_rgb8();
    Some(Texture::new(photo.width() as usize, photo.as_raw().as_chunks().0.to_vec()))
}

fn decode(bytes: &[u8]) -> ImageResult<DynamicImage> {
    let bytes = saccade_support::jpeg::unpadded(bytes);
    let (mut reader, mut limits) = (ImageReader::new(Cursor::new(bytes)).with_guessed_format()?, Limits::default());
    (limits.max_image_width, limits.max_image_height) = (Some(MAX_SIDE), Some(MAX_SIDE));
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    // A phone stores a photo unrotated, with an EXIF orientation.
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}
