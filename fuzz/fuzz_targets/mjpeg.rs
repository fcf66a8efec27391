//! A network camera's stream, cut into pieces anywhere, and the decoding of the images found in it.

#![no_main]

#[path = "../../runtime/camera/src/chunked.rs"]
mod chunked;
#[path = "../../runtime/camera/src/parser.rs"]
mod parser;
#[path = "../../runtime/camera/src/splitter.rs"]
mod splitter;

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use saccade_camera::{Decoder, Frame};
use saccade_contract::jpeg::Unpadder;

const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace\r\n";

// The first byte chooses the size of the pieces, and whether a good head comes first.
fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, body)) = bytes.split_first() else { return };
    let ending = [None, Some("\r\n"), Some("Transfer-Encoding: chunked\r\n\r\n")][usize::from(choice % 3)];
    let head = ending.map_or_else(String::new, |ending| format!("{HEAD}{ending}"));
    let stream = [head.as_bytes(), body].concat();
    let images = images_in(&stream, usize::from(choice) + 1);
    assert!(images == images_in(&stream, usize::MAX), "where the stream is cut changes what is found");
    for image in images {
        if let Ok(clean) = Unpadder::default().unpad(&image) {
            assert!(Unpadder::default().unpad(clean) == Ok(clean), "some padding was left in");
        }
        let _ = Decoder::new(16, 16, 1).decode(&Frame::new(image, 0, Duration::ZERO));
    }
});

fn images_in(stream: &[u8], piece_len: usize) -> Vec<Vec<u8>> {
    let (mut parser, mut images) = (parser::Parser::new(), Vec::new());
    let mut keep = |part: splitter::Part| {
        if let splitter::Part::Image(image) = part {
            images.push(image.to_vec());
        }
    };
    let _ = stream.chunks(piece_len).try_for_each(|piece| parser.push(piece, &mut keep));
    images
}
