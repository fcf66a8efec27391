//! MJPEG over HTTP, as network cameras serve it, and depth.

use std::convert::Infallible;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::header::CONTENT_TYPE;
use saccade_contract::RobotCamera;
use saccade_support::InputError;
use tokio::io::{AsyncRead, AsyncWrite};
use url::Url;

use crate::depth_stream::DepthSplitter;
use crate::slot::{FrameSender, subject};
use crate::splitter::{Part, Splitter};
use crate::{Encoding, http};

/// Connects, and leaves a task on the calling runtime to fill `sender`.
pub(crate) async fn start(camera: &RobotCamera, mut sender: FrameSender) -> Result<(), InputError> {
    let url = parse_source(camera)?;
    let socket = http::with_timeout(http::connect(&url)).await.map_err(|cause| {
        let remedy = "check that it is on, and its `source` in the robot file";
        InputError::new(subject(camera), format!("cannot be reached: {cause}"), remedy)
    })?;
    let has_depth = camera.has_depth();
    tokio::spawn(async move {
        let closed = sender.closed();
        let received = async {
            match has_depth {
                true => receive_depth(socket, &url, &mut sender).await,
                false => receive(socket, &url, |part| sender.send_part(&part, Duration::ZERO)).await,
            }
        };
        tokio::select! {
            Err(cause) = received => sender.end(cause),
            () = closed => {}
        }
    });
    Ok(())
}

pub(crate) fn parse_source(camera: &RobotCamera) -> Result<Url, InputError> {
    let fail = |cause: &str, remedy: &str| InputError::new(format!("camera `{}`", camera.name), cause, remedy);
    let parsed = Url::parse(&camera.source);
    let has_login = match &parsed {
        Ok(url) => !url.username().is_empty() || url.password().is_some(),
        // A `/`, `?` or `#` in a password keeps the address from parsing.
        Err(_) => camera.source.contains('@'),
    };
    if has_login {
        // The source is not repeated here, and never reaches a recording.
        let cause = "its source holds a user name or password, which saccade does not send";
        return Err(fail(cause, "let the camera stream without a password, and remove it from the robot file"));
    }
    parsed.ok().filter(|url| url.scheme() == "http").ok_or_else(|| {
        let cause =
            format!("its source is `{}`, but of network cameras only http:// MJPEG streams work", camera.source);
        fail(&cause, "set `source` in the robot file to an address such as http://127.0.0.1:8080/stream")
    })
}

/// Reports each part as soon as its last byte arrives, until the stream fails.
async fn receive(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    url: &Url,
    mut on_part: impl FnMut(Part),
) -> Result<Infallible, String> {
    let mut response = http::get(socket, url).await?;
    let content_type =
        response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase()).unwrap_or_default();
    if !content_type.starts_with(b"multipart/") {
        return Err(format!("it serves `{}`, not an MJPEG stream", content_type.escape_ascii()));
    }
    let mut splitter = Splitter::default();
    while let Some(chunk) = response.frame().await {
        splitter.push(&chunk.map_err(http::explain)?.into_data().unwrap_or_default(), &mut on_part)?;
    }
    Err("it closed the connection".to_owned())
}

async fn receive_depth(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    url: &Url,
    sender: &mut FrameSender,
) -> Result<Infallible, String> {
    let (mut response, mut splitter) = (http::get(socket, url).await?, DepthSplitter::default());
    while let Some(chunk) = response.frame().await {
        let bytes = chunk.map_err(http::explain)?.into_data().unwrap_or_default();
        splitter.push(&bytes, |size, depths| sender.send(depths, Encoding::Z16(size), Duration::ZERO))?;
    }
    Err("it closed the connection".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::http::MAX_HEAD_BYTES;
    use crate::splitter::MAX_FRAME_BYTES;

    const HEAD: &str = "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n";

    /// Has a JPEG's structure, with `comment` unescaped in a segment and `scan` escaped as its data.
    fn image(comment: &[u8], scan: &[u8]) -> Vec<u8> {
        let thumbnail = [&[0xff, 0xd8, 0xff, 0xd9], comment].concat();
        let mut bytes = vec![0xff, 0xd8, 0xff, 0xe1];
        bytes.extend((thumbnail.len() as u16 + 2).to_be_bytes());
        bytes.extend(thumbnail);
        bytes.extend([0xff, 0xff, 0xda, 0, 3, 1, 0xff, 0xd0]);
        bytes.extend(scan.iter().flat_map(|&byte| if byte == 0xff { vec![0xff, 0] } else { vec![byte] }));
        bytes.extend([0xff, 0xd9]);
        bytes
    }

    fn part_head(style: usize, length: usize) -> String {
        match style {
            0 => format!("--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {length}\r\n\r\n"),
            1 => "\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n".to_owned(),
            2 => format!("\nframe\ncontent-length:{}\n\n", length + 7),
            _ => "\0\0----other\r\n\r\n".to_owned(),
        }
    }

    /// Images, with `None` for a broken one.
    type Parts = Vec<Option<Vec<u8>>>;

    fn owned(part: Part) -> Option<Vec<u8>> {
        if let Part::Image(jpeg) = part { Some(jpeg.to_vec()) } else { None }
    }

    fn split(body: &[u8], read_size: usize) -> Result<Parts, String> {
        let (mut splitter, mut parts) = (Splitter::default(), Vec::new());
        body.chunks(read_size).try_for_each(|bytes| splitter.push(bytes, &mut |part| parts.push(owned(part))))?;
        Ok(parts)
    }

    /// What a server that answers without reading the request delivers, and why the stream ends.
    #[tokio::main(flavor = "current_thread")]
    async fn receive_from(response: &[u8], read_size: usize) -> (Parts, String) {
        let ((mut server, client), mut parts) = (tokio::io::duplex(read_size), Vec::new());
        let serve = async move { server.write_all(response).await };
        let (socket, url) = (tokio::io::join(client, tokio::io::sink()), "http://127.0.0.1/".parse().unwrap());
        let (_, Err(cause)) = tokio::join!(serve, receive(socket, &url, |part| parts.push(owned(part))));
        (parts, cause)
    }

    fn marker_rich_bytes() -> impl Strategy<Value = Vec<u8>> {
        vec(prop_oneof![any::<u8>(), Just(0xff), 0xd8..=0xda_u8, 0..4_u8], 0..200)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_frame_arrives_whole_without_waiting_for_the_next(
            parts in vec((marker_rich_bytes(), marker_rich_bytes(), 0..4_usize), 1..5),
            chunk_size in proptest::option::of(1..300_usize),
            read_size in 1..400_usize,
        ) {
            let (mut body, mut expected) = (Vec::new(), Vec::new());
            for (comment, scan, style) in parts {
                let jpeg = image(&comment, &scan);
                body.extend([part_head(style, jpeg.len()).as_bytes(), &jpeg].concat());
                expected.push(Some(jpeg));
            }
            let response = match chunk_size {
                None => [HEAD.as_bytes(), &body].concat(),
                Some(size) => {
                    let head = b"HTTP/1.1 200 OK\ncontent-type : Multipart/x-mixed-replace\nTransfer-Encoding: chunked\n\n";
                    let framed = |data: &[u8]| [format!("{:X};a=b\r\n", data.len()).as_bytes(), data, b"\r\n"].concat();
                    head.iter().copied().chain(body.chunks(size).flat_map(framed)).collect()
                }
            };
            prop_assert_eq!(receive_from(&response, read_size).0, expected);
        }

        #[test]
        fn a_frame_cut_off_in_its_data_is_reported_and_costs_no_other(kept in 0..100_usize, read_size in 1..400_usize) {
            let (whole, between) = (image(b"", &[7; 100]), part_head(1, 0));
            let body = [&whole[..whole.len() - 2 - kept], between.as_bytes(), &whole].concat();
            prop_assert_eq!(split(&body, read_size), Ok(vec![None, Some(whole)]));
        }

        #[test]
        fn the_stream_recovers_from_noise_however_it_is_split(noise in marker_rich_bytes(), read_size in 1..400_usize) {
            // Noise can claim a segment of up to 64 KiB, which two of these outlast.
            let whole = image(b"", &[7; 40_000]);
            let body = [&[0xff, 0xd8, 0xff][..], &noise, &whole.repeat(3)].concat();
            let parts = split(&body, read_size).unwrap();
            prop_assert_eq!(parts.last(), Some(&Some(whole)));
            prop_assert_eq!(Ok(parts), split(&body, body.len()));
        }
    }

    #[test]
    fn what_is_not_an_mjpeg_stream_is_named() {
        let chunked = HEAD.replace("1.0", "1.1").replace("\r\n\r\n", "\r\nTransfer-Encoding: chunked\r\n\r\n");
        for (response, cause) in [
            ("RTSP/1.0 200 OK\r\n".to_owned(), "does not answer in HTTP"),
            ("HTTP/1.1 401 Unauthorized\r\n\r\n".to_owned(), "401 Unauthorized"),
            ("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n".to_owned(), "`text/html`"),
            (format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(MAX_HEAD_BYTES)), "head is too large"),
            (format!("{HEAD}{}", "a".repeat(MAX_FRAME_BYTES + 1)), "8 MiB without a whole JPEG"),
            (format!("{chunked}--frame\r\n"), "Invalid chunk size"),
            (format!("{chunked}{}", "0".repeat(2000)), "during chunk size"),
            (format!("{chunked}0\r\n\r\n"), "closed the connection"),
        ] {
            let (_, error) = receive_from(response.as_bytes(), 4096);
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_size_limit_applies_to_each_frame_and_not_to_the_stream() {
        let response = [HEAD.as_bytes(), &image(b"", &vec![7; MAX_FRAME_BYTES / 2]).repeat(3)].concat();
        assert_eq!(receive_from(&response, 1 << 16).0.len(), 3);
    }
}
