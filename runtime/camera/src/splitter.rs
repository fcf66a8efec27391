//! Finds JPEG images in a multipart body by their own structure.
//!
//! Cameras misquote their boundary, add or leave out its dashes, and give a wrong `Content-Length` or none. Waiting
//! for the next boundary would also make every frame one frame late. So everything between images is skipped, and an
//! image is complete at its end marker.

use memchr::{memchr, memmem};

/// The most bytes that may pass without a whole frame.
pub(crate) const MAX_FRAME_BYTES: usize = 8 << 20;

const MARKER: u8 = 0xff;
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const SIGNATURE: [u8; 2] = [MARKER, START_OF_IMAGE];

/// What the stream held.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Part<'a> {
    Image(&'a [u8]),
    /// An image that began and did not end.
    Broken,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    BetweenImages,
    /// Segments state their length, so a thumbnail inside one is stepped over.
    AtSegment,
    InScan,
}

#[derive(Debug, Default)]
pub(crate) struct Splitter {
    /// Inside an image, this begins with the image's first byte.
    buffer: Vec<u8>,
    /// The next byte to examine. It lies beyond the buffer while a segment is arriving.
    cursor: usize,
    state: State,
    bytes_since_image: usize,
}

impl Splitter {
    pub(crate) fn push(&mut self, bytes: &[u8], on_part: &mut impl FnMut(Part)) -> Result<(), String> {
        self.buffer.extend_from_slice(bytes);
        self.bytes_since_image += bytes.len();
        while self.advance(on_part).is_some() {}
        if self.bytes_since_image > MAX_FRAME_BYTES {
            return Err(format!("it sent {} MiB without a whole JPEG frame", MAX_FRAME_BYTES >> 20));
        }
        Ok(())
    }

    /// Takes one step, or gives `None` when that needs more bytes.
    fn advance(&mut self, on_part: &mut impl FnMut(Part)) -> Option<()> {
        if self.state == State::BetweenImages {
            return self.find_image();
        }
        // What lies before the next marker is a scan's data, or padding.
        let rest = self.buffer.get(self.cursor..)?;
        self.cursor += memchr(MARKER, rest).unwrap_or(rest.len());
        let &[_, kind] = self.buffer[self.cursor..].first_chunk()?;
        match kind {
            MARKER => self.cursor += 1,
            // An escaped data byte.
            0x00 => self.cursor += 2,
            // A restart marker.
            0xd0..=0xd7 if self.state == State::InScan => self.cursor += 2,
            END_OF_IMAGE => {
                self.cursor += 2;
                on_part(Part::Image(&self.buffer[..self.cursor]));
                self.leave_image();
                self.bytes_since_image = self.buffer.len();
            }
            0xc0..=0xcf | START_OF_SCAN.. => {
                let length = u16::from_be_bytes(*self.buffer[self.cursor + 2..].first_chunk()?);
                self.cursor += 2 + usize::from(length);
                self.state = if kind == START_OF_SCAN { State::InScan } else { State::AtSegment };
            }
            _ => {
                on_part(Part::Broken);
                self.leave_image();
            }
        }
        Some(())
    }

    fn find_image(&mut self) -> Option<()> {
        let start = memmem::find(&self.buffer, &SIGNATURE);
        // With no image in sight, keep only what could be the beginning of a signature.
        self.buffer.drain(..start.unwrap_or(self.buffer.len().saturating_sub(SIGNATURE.len() - 1)));
        start.map(|_| (self.cursor, self.state) = (2, State::AtSegment))
    }

    fn leave_image(&mut self) {
        self.buffer.drain(..self.cursor);
        self.state = State::BetweenImages;
    }
}
