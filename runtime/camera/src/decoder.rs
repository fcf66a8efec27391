use saccade_support::jpeg::{self, Unpadder};
use turbojpeg::{Decompressor, Image, PixelFormat, ScalingFactor, Subsamp};

use crate::{Encoding, Frame};

/// A camera's JPEG has one scan. Thousands would take seconds to decode.
const MAX_SCANS: u32 = 32;
const JPEG_QUALITY: i32 = 85;
/// Where depth is shown as a grey image, which is then white from 4 m on.
const MILLIMETRES_PER_LEVEL: u16 = 16;

/// Why a frame could not be decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The frame is damaged. The next may be fine.
    #[error("its frame is damaged ({0})")]
    Corrupt(String),
    /// The camera is set to another size than the one it was calibrated at.
    #[error("its frames are {}×{}, but the robot file says {}×{}", found[0], found[1], expected[0], expected[1])]
    WrongSize {
        /// The frame's width and height.
        found: [u32; 2],
        /// The width and height given to [`Decoder::new`].
        expected: [u32; 2],
    },
}

impl From<turbojpeg::Error> for DecodeError {
    fn from(error: turbojpeg::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}

/// Decodes one camera's frames into a buffer that it reuses.
#[derive(Debug)]
pub struct Decoder {
    size: [u32; 2],
    reduction: u32,
    /// Made at the first JPEG, and again after a damaged one, which can leave it half-way through.
    jpeg: Option<Decompressor>,
    /// Made at the first JPEG that libjpeg objects to, so that a camera which does not pad pays nothing.
    unpadder: Option<Box<Unpadder>>,
    pixels: Vec<u8>,
}

impl Decoder {
    /// Accepts frames of this size only, and makes each side `reduction` (1, 2, 4 or 8) times smaller, rounding up.
    pub fn new(width: u32, height: u32, reduction: u32) -> Self {
        let [columns, rows] = [width, height].map(|side| side.div_ceil(reduction) as usize);
        Self { size: [width, height], reduction, jpeg: None, unpadder: None, pixels: vec![0; 3 * columns * rows] }
    }

    /// The width and height of what [`Decoder::decode`] gives.
    pub fn size(&self) -> [usize; 2] {
        self.size.map(|side| side.div_ceil(self.reduction) as usize)
    }

    /// The frame as packed RGB rows.
    pub fn decode(&mut self, frame: &Frame) -> Result<&[u8], DecodeError> {
        match frame.encoding {
            Encoding::Jpeg => self.decode_jpeg(&frame.bytes)?,
            Encoding::Yuyv(size) => {
                self.check_size(size)?;
                let [width, height] = size.map(|side| side as usize);
                let rows = frame.bytes.get(..2 * width * height).filter(|_| width.is_multiple_of(2));
                let rows = rows.ok_or_else(|| DecodeError::Corrupt("it is cut short".to_owned()))?;
                yuyv_to_rgb(rows, width, self.reduction as usize, &mut self.pixels);
            }
            Encoding::Z16(_) => {
                let (depths, by, columns) = (frame.depths(self.size)?, self.reduction as usize, self.size()[0]);
                for (pixel, grey) in self.pixels.chunks_exact_mut(3).enumerate() {
                    let depth = depths[(pixel / columns * self.size[0] as usize + pixel % columns) * by];
                    grey.fill((u16::from_le_bytes(depth) / MILLIMETRES_PER_LEVEL).min(255) as u8);
                }
            }
        }
        Ok(&self.pixels)
    }

    fn decode_jpeg(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        if self.unpadder.is_none() {
            match self.decompress(bytes) {
                Err(DecodeError::Corrupt(_)) => {}
                outcome => return outcome,
            }
        }
        let mut unpadder = self.unpadder.take().unwrap_or_default();
        let clean = unpadder.unpad(bytes).map_err(|damage| DecodeError::Corrupt(damage.to_owned()));
        let outcome = clean.and_then(|clean| self.decompress(clean));
        self.unpadder = Some(unpadder);
        outcome
    }

    fn decompress(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        let mut jpeg = self.jpeg.take().map_or_else(Decompressor::new, Ok)?;
        let header = jpeg.read_header(bytes)?;
        if header.width == 0 {
            return Err(DecodeError::Corrupt("it holds no picture".to_owned()));
        }
        self.check_size([header.width as u32, header.height as u32])?;
        jpeg.set_scan_limit(MAX_SCANS)?;
        jpeg.set_scaling_factor(ScalingFactor::new(1, self.reduction as usize))?;
        let [width, height] = self.size();
        let image = Image { pixels: &mut self.pixels[..], width, pitch: 3 * width, height, format: PixelFormat::RGB };
        // A warning fails too: the missing part of a frame is filled with grey, which a policy would take for the scene.
        jpeg.decompress(bytes, image)?;
        self.jpeg = Some(jpeg);
        Ok(())
    }

    fn check_size(&self, found: [u32; 2]) -> Result<(), DecodeError> {
        if found == self.size { Ok(()) } else { Err(DecodeError::WrongSize { found, expected: self.size }) }
    }
}

impl Frame {
    /// The frame as a standard JPEG file. Encoding a YUYV frame takes a few milliseconds.
    pub fn to_jpeg(&self) -> Result<Vec<u8>, DecodeError> {
        match self.encoding {
            Encoding::Jpeg => Ok(jpeg::unpadded(&self.bytes)),
            Encoding::Yuyv([width, height]) | Encoding::Z16([width, height]) => {
                let mut decoder = Decoder::new(width, height, 1);
                let size = decoder.size();
                encode_jpeg(decoder.decode(self)?, size)
            }
        }
    }

    /// The pixels of a depth frame that must have this width and height.
    pub fn depths(&self, expected @ [width, height]: [u32; 2]) -> Result<&[[u8; 2]], DecodeError> {
        let Encoding::Z16(found) = self.encoding else {
            return Err(DecodeError::Corrupt("it is not depth".to_owned()));
        };
        if found != expected {
            return Err(DecodeError::WrongSize { found, expected });
        }
        let pixels = self.bytes.as_chunks().0.get(..width as usize * height as usize);
        pixels.ok_or_else(|| DecodeError::Corrupt("it is cut short".to_owned()))
    }
}

/// From packed RGB rows.
pub(crate) fn encode_jpeg(pixels: &[u8], [width, height]: [usize; 2]) -> Result<Vec<u8>, DecodeError> {
    let image = Image { pixels, width, pitch: 3 * width, height, format: PixelFormat::RGB };
    Ok(turbojpeg::compress(image, JPEG_QUALITY, Subsamp::Sub2x1)?.to_vec())
}

/// Fills `rgb` with the mean of each square of `reduction` pixels a side. `yuyv` is whole rows, `width` pixels each,
/// as webcams send them: BT.601, with luma from 16 to 235.
fn yuyv_to_rgb(yuyv: &[u8], width: usize, reduction: usize, rgb: &mut [u8]) {
    let bands = yuyv.chunks(2 * width * reduction).zip(rgb.chunks_exact_mut(3 * width.div_ceil(reduction)));
    for (band, rgb_row) in bands {
        for (left, pixel) in (0..width).step_by(reduction).zip(rgb_row.chunks_exact_mut(3)) {
            let (mut sum, mut count) = ([0_u32; 3], 0.0);
            for row in band.chunks_exact(2 * width) {
                let (pairs, _) = row.as_chunks::<4>();
                for column in left..width.min(left + reduction) {
                    let pair = pairs[column / 2];
                    let sample = [pair[column % 2 * 2], pair[1], pair[3]];
                    sum = std::array::from_fn(|channel| sum[channel] + u32::from(sample[channel]));
                    count += 1.0;
                }
            }
            let [luma, blue, red] = sum.map(|total| total as f32 / count);
            let (luma, blue, red) = (1.164 * (luma - 16.0), blue - 128.0, red - 128.0);
            let colour = [luma + 1.596 * red, luma - 0.392 * blue - 0.813 * red, luma + 2.017 * blue];
            pixel.copy_from_slice(&colour.map(|channel| (channel + 0.5) as u8));
        }
    }
}
