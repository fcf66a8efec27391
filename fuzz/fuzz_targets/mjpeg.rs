//! A network camera's multipart body, cut into pieces anywhere, and the decoding of the images found in it.

#![no_main]

#[path = "../../runtime/camera/src/splitter.rs"]
mod splitter;

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use saccade_camera::{Decoder, Frame};
use saccade_support::jpeg::Unpadder;

// The first byte chooses the size of the pieces.
fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, body)) = bytes.split_first() else { return };
    let images = images_in(body, usize::from(choice) + 1);
    assert!(images == images_in(body, usize::MAX), "where the stream is cut changes what is found");
    for image in images {
        if let Ok(clean) = Unpadder::default().unpad(&image) {
            assert!(Unpadder::default().unpad(clean) == Ok(clean), "some padding was left in");
        }
        let _ = Decoder::new(16, 16, 1).decode(&Frame::new(image, 0, Duration::ZERO));
    }
});

fn images_in(stream: &[u8], piece_len: usize) -> Vec<Vec<u8>> {
    let (mut splitter, mut images) = (splitter::Splitter::default(), Vec::new());
    let mut keep = |part: splitter::Part| {
        if let splitter::Part::Image(image) = part {
            images.push(image.to_vec());
        }
    };
    let _ = stream.chunks(piece_len).try_for_each(|piece| splitter.push(piece, &mut keep));
    images
}
