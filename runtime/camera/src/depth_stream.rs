//! Finds 16-bit PGM images in a stream, as `ffmpeg -f image2pipe -c:v pgm` writes them. Their values are millimetres.

use memchr::memmem;

use crate::splitter::MAX_FRAME_BYTES;

const MAGIC: &[u8] = b"P5";
const MAX_HEADER_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct DepthSplitter {
    buffer: Vec<u8>,
    bytes_since_image: usize,
}

impl DepthSplitter {
    /// Gives each whole image's width, height and little-endian pixels. What lies between images is skipped.
    pub(crate) fn push(&mut self, bytes: &[u8], mut on_image: impl FnMut([u32; 2], &[u8])) -> Result<(), String> {
        self.buffer.extend_from_slice(bytes);
        self.bytes_since_image += bytes.len();
        loop {
            let start = memmem::find(&self.buffer, MAGIC).unwrap_or(self.buffer.len().saturating_sub(1));
            self.buffer.drain(..start);
            let Some(head) = self.buffer.get(..MAX_HEADER_BYTES) else { break };
            let Some((size @ [width, height], start)) = header(head) else {
                self.buffer.drain(..MAGIC.len());
                continue;
            };
            let end = start + 2 * width as usize * height as usize;
            let Some(pixels) = self.buffer.get_mut(start..end) else { break };
            pixels.as_chunks_mut::<2>().0.iter_mut().for_each(|pixel| pixel.reverse());
            on_image(size, pixels);
            self.buffer.drain(..end);
            self.bytes_since_image = self.buffer.len();
        }
        if self.bytes_since_image > MAX_FRAME_BYTES {
            return Err(format!("it sent {} MiB without a whole 16-bit PGM frame", MAX_FRAME_BYTES >> 20));
        }
        Ok(())
    }
}

/// The size, and where the pixels start.
fn header(head: &[u8]) -> Option<([u32; 2], usize)> {
    let mut words = head.split_inclusive(u8::is_ascii_whitespace);
    let mut start = words.next().filter(|word| word.trim_ascii_end() == MAGIC)?.len();
    let [width, height, most] = [(); 3].map(|()| {
        let word = words.next().filter(|word| word.last().is_some_and(u8::is_ascii_whitespace))?;
        start += word.len();
        str::from_utf8(word).ok()?.trim_end().parse::<u16>().ok()
    });
    (most? > 255).then_some(([width?.into(), height?.into()], start))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_image_arrives_whole_whatever_lies_between(
            images in vec((vec(prop_oneof![any::<u16>(), Just(0x5035)], 24), "[P5 \n0-9a-]{0,40}-"), 1..4),
            read_size in 1..200_usize,
        ) {
            let (mut stream, mut splitter, mut found) = (Vec::new(), DepthSplitter::default(), Vec::new());
            for (pixels, between) in &images {
                stream.extend(format!("{between}P5\n6 4\n65535\n").bytes());
                stream.extend(pixels.iter().flat_map(|pixel| pixel.to_be_bytes()));
            }
            for bytes in stream.chunks(read_size) {
                splitter.push(bytes, |size, pixels| found.push((size, pixels.to_vec()))).unwrap();
            }
            let expected = images.iter().map(|(pixels, _)| ([6, 4], pixels.iter().flat_map(|it| it.to_le_bytes()).collect()));
            prop_assert_eq!(found, expected.collect::<Vec<(_, Vec<u8>)>>());
        }
    }

    #[test]
    fn a_stream_of_something_else_is_refused() {
        let eight_bits = [&b"P5\n2048 2048\n255\n"[..], &[7; 2048 * 2048]].concat().repeat(3);
        assert!(DepthSplitter::default().push(&eight_bits, |_, _| panic!()).unwrap_err().contains("16-bit PGM"));
    }
}
