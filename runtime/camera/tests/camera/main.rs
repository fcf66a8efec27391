//! The camera client against servers on loopback, and the decoder against real JPEGs.

mod padding;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jpeg_encoder::{ColorType, Encoder};
use saccade_camera::{Camera, DecodeError, Decoder, Encoding, Frame, decode_reference, encode_reference};
use saccade_contract::{Intrinsics, Pose, RobotCamera};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::mpsc;

const HEAD: &[u8] = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n";

fn encode(pixels: &[u8], width: u16, height: u16, colours: ColorType) -> Vec<u8> {
    let mut jpeg = Vec::new();
    Encoder::new(&mut jpeg, 90).encode(pixels, width, height, colours).unwrap();
    jpeg
}

fn plain(colour: [u8; 3]) -> Vec<u8> {
    encode(&colour.repeat(32 * 24), 32, 24, ColorType::Rgb)
}

fn texture(pixels: u32) -> Vec<u8> {
    (0..3 * pixels).map(|index| (index * index % 251) as u8).collect()
}

fn framed(jpeg: &[u8]) -> Frame {
    Frame::new(jpeg, 0, Duration::ZERO)
}

fn part(jpeg: &[u8]) -> Vec<u8> {
    [b"--frame\r\nContent-Type: image/jpeg\r\n\r\n", jpeg, b"\r\n"].concat()
}

fn camera_at(source: &str) -> RobotCamera {
    RobotCamera::new("front", source, Pose::IDENTITY, Intrinsics::pinhole(32, 24, 1.0))
}

/// Serves `first`, then whatever is sent, and closes when the sender is dropped.
async fn serve(first: Vec<u8>) -> (RobotCamera, mpsc::UnboundedSender<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, mut receiver) = mpsc::unbounded_channel();
    sender.send(first).unwrap();
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            request.push(socket.read_u8().await.unwrap());
        }
        assert!(request.starts_with(format!("GET /video?size=small HTTP/1.1\r\nHost: {address}\r\n").as_bytes()));
        while let Some(bytes) = receiver.recv().await {
            socket.write_all(&bytes).await.unwrap();
        }
    });
    (camera_at(&format!("http://{address}/video?size=small")), sender)
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("the condition never held");
}

async fn error_of(camera: &RobotCamera) -> String {
    let message = Camera::open(camera, || Duration::ZERO).await.unwrap_err().to_string();
    assert!(message.contains("camera `front`") && message.contains("remedy"), "{message}");
    message
}

#[tokio::test]
async fn each_of_two_cameras_keeps_its_newest_frame_with_its_arrival_time() {
    let (red, green, blue) = (plain([200, 0, 0]), plain([0, 200, 0]), plain([0, 0, 200]));
    let millis = Arc::new(AtomicU64::new(5));
    let clock = || {
        let millis = millis.clone();
        move || Duration::from_millis(millis.load(Ordering::SeqCst))
    };
    let (first, first_server) = serve([HEAD, &part(&red)].concat()).await;
    let (second, _second_server) = serve([HEAD, &part(&green)].concat()).await;
    let first = Camera::open(&first, clock()).await.unwrap();
    let second = Camera::open(&second, clock()).await.unwrap();

    millis.store(40, Ordering::SeqCst);
    first_server.send([part(&green), part(&red[..red.len() - 4]), part(&blue)].concat()).unwrap();
    until(|| first.newest().unwrap().unwrap().sequence == 2).await;
    assert_eq!(first.newest(), Ok(Some(Frame::new(blue, 2, Duration::from_millis(40)))));
    assert_eq!(second.newest(), Ok(Some(Frame::new(green, 0, Duration::from_millis(5)))));
    assert_eq!((first.broken_frames(), second.broken_frames()), (1, 0));

    drop(first_server);
    until(|| first.newest().is_err()).await;
    assert_eq!(first.newest().unwrap_err().to_string(), "it closed the connection");
}

#[tokio::test]
async fn a_source_that_cannot_be_used_is_refused_with_its_cause() {
    for source in ["rtsp://127.0.0.1/live", "https://127.0.0.1/"] {
        assert!(error_of(&camera_at(source)).await.contains("only http:// MJPEG"));
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes.txt"), "").unwrap();
    for (name, cause) in [("", "holds no JPEG files"), ("notes.txt", "is not a camera"), ("absent", "does not exist")] {
        assert!(error_of(&camera_at(folder.path().join(name).to_str().unwrap())).await.contains(cause));
    }

    // Bound and not listening, so that the port is ours and refuses.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = closed.local_addr().unwrap();
    assert!(error_of(&camera_at(&format!("http://{address}/"))).await.contains("cannot be reached"));
    for password in ["sesame", "sesame#1", "sesame/1"] {
        let message = error_of(&camera_at(&format!("http://admin:{password}@{address}/"))).await;
        assert!(message.contains("password") && !message.contains("sesame"), "{message}");
    }

    let (page, _server) = serve(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n".to_vec()).await;
    assert!(error_of(&page).await.contains("not an MJPEG stream"));
    let (large, _server) = serve([HEAD, &part(&encode(&[0; 64 * 48], 64, 48, ColorType::Luma))].concat()).await;
    assert!(error_of(&large).await.contains("frames are 64×48, but the robot file says 32×24"));
    let (silent, _server) = serve(HEAD.to_vec()).await;
    assert!(error_of(&silent).await.contains("no frame within 3 s"));
}

#[test]
fn colour_and_grey_frames_decode_to_rgb() {
    let mut decoder = Decoder::new(32, 24, 1);
    let grey = encode(&[90; 32 * 24], 32, 24, ColorType::Luma);
    for (jpeg, colour) in [(plain([200, 100, 30]), [200, 100, 30]), (grey, [90; 3])] {
        let pixels = decoder.decode(&framed(&jpeg)).unwrap();
        assert_eq!(pixels.len(), 32 * 24 * 3);
        assert!(pixels.iter().zip(colour.iter().cycle()).all(|(got, &wanted)| got.abs_diff(wanted) <= 3));
    }
}

#[test]
fn a_frame_missing_its_end_is_corrupt_even_with_an_end_marker() {
    let jpeg = encode(&texture(32 * 24), 32, 24, ColorType::Rgb);
    let mut decoder = Decoder::new(32, 24, 1);
    for kept in 0..jpeg.len() - 16 {
        let outcome = decoder.decode(&framed(&[&jpeg[..kept], &[0xff, 0xd9]].concat())).map(drop);
        assert!(matches!(outcome, Err(DecodeError::Corrupt(_))), "{kept} of {} bytes: {outcome:?}", jpeg.len());
    }
    assert!(decoder.decode(&framed(&jpeg)).is_ok());
}

#[test]
fn jpeg_and_yuyv_frames_shrink_to_the_same_colours() {
    // Red beside blue, as BT.601 encodes them.
    let mut yuyv = framed(&[[81, 90, 81, 240].repeat(16), [41, 240, 41, 110].repeat(18)].concat().repeat(22));
    yuyv.encoding = Encoding::Yuyv([68, 22]);
    let jpeg = framed(&yuyv.to_jpeg().unwrap());
    for (frame, reduction) in [(&yuyv, 1), (&yuyv, 4), (&jpeg, 4), (&yuyv, 8), (&jpeg, 8)] {
        let mut decoder = Decoder::new(68, 22, reduction);
        let pixels = decoder.decode(frame).unwrap();
        assert_eq!(pixels.len() as u32, 3 * 68_u32.div_ceil(reduction) * 22_u32.div_ceil(reduction));
        let corners = pixels[..3].iter().chain(&pixels[pixels.len() - 3..]);
        assert!(corners.zip([255, 0, 0, 0, 0, 255]).all(|(got, wanted)| got.abs_diff(wanted) <= 3), "{pixels:?}");
    }
    yuyv.bytes = yuyv.bytes[..1000].into();
    assert!(matches!(Decoder::new(68, 22, 4).decode(&yuyv), Err(DecodeError::Corrupt(_))));
}

#[tokio::test]
async fn a_folder_plays_its_images_in_order_in_a_loop() {
    let folder = tempfile::tempdir().unwrap();
    let images = [plain([200, 0, 0]), plain([0, 200, 0]), plain([0, 0, 200])];
    for (name, image) in ["1.JPG", "9.jpg", "10.jpg", "._1.jpg"].iter().zip(images.iter().cycle()) {
        std::fs::write(folder.path().join(name), image).unwrap();
    }
    let camera = Camera::open(&camera_at(folder.path().to_str().unwrap()), || Duration::ZERO).await.unwrap();
    until(|| {
        let frame = camera.newest().unwrap().unwrap();
        assert_eq!(*frame.bytes, *images[frame.sequence as usize % 3]);
        frame.sequence > 4
    })
    .await;
}

#[test]
fn a_reference_view_is_shrunk_and_fits_only_a_camera_of_its_size() {
    let (lens, jpeg) =
        (Intrinsics::pinhole(320, 240, 1.0), encode(&[128; 3].repeat(320 * 240), 320, 240, ColorType::Rgb));
    let view = encode_reference(&framed(&jpeg), &lens, &[0.5], |_| {}).unwrap();
    assert_eq!(decode_reference(&view, &lens).unwrap().len(), 3 * 160 * 120);
    let wider = Intrinsics::pinhole(400, 240, 1.0);
    assert!(matches!(decode_reference(&view, &wider), Err(DecodeError::WrongSize { .. })));
}
