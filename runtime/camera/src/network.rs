//! MJPEG over HTTP, as network cameras serve it.

use std::convert::Infallible;
use std::time::Duration;

use saccade_contract::RobotCamera;
use saccade_support::InputError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::{Position, Url};

use crate::camera::{Feed, subject};
use crate::parser::Parser;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const READ_BYTES: usize = 64 << 10;

/// Connects, and leaves a task on the calling runtime to fill `feed`.
pub(crate) async fn start(camera: &RobotCamera, mut feed: Feed) -> Result<(), InputError> {
    let socket = connect(&parse_source(camera)?).await.map_err(|cause| {
        let remedy = "check that it is on, and its `source` in the robot file";
        InputError::new(subject(camera), format!("cannot be reached: {cause}"), remedy)
    })?;
    tokio::spawn(async move {
        let abandoned = feed.abandoned();
        tokio::select! {
            Err(cause) = receive(socket, &mut feed) => feed.end(cause),
            () = abandoned => {}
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
    match parsed {
        // The source is not repeated here, and never reaches a recording.
        _ if has_login => Err(fail(
            "its source holds a user name or password, which saccade does not send",
            "let the camera stream without a password, and remove it from the robot file",
        )),
        Ok(url) if url.scheme() == "http" => Ok(url),
        _ => Err(fail(
            &format!("its source is `{}`, but of network cameras only http:// MJPEG streams work", camera.source),
            "set `source` in the robot file to an address such as http://127.0.0.1:8080/stream",
        )),
    }
}

async fn connect(url: &Url) -> Result<TcpStream, String> {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
    let request = format!(
        "GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: saccade\r\nAccept: */*\r\n\r\n",
        &url[Position::BeforePath..Position::AfterQuery],
        &url[Position::BeforeHost..Position::AfterPort],
    );
    let send_request = async {
        let mut socket = TcpStream::connect(address).await?;
        socket.write_all(request.as_bytes()).await.map(|()| socket)
    };
    match timeout(CONNECT_TIMEOUT, send_request).await {
        Ok(socket) => socket.map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer within {} s", CONNECT_TIMEOUT.as_secs())),
    }
}

async fn receive(mut socket: TcpStream, feed: &mut Feed) -> Result<Infallible, String> {
    let (mut parser, mut bytes) = (Parser::new(), vec![0; READ_BYTES]);
    loop {
        let count = socket.read(&mut bytes).await.map_err(|error| format!("its connection failed: {error}"))?;
        if count == 0 {
            return Err("it closed the connection".to_owned());
        }
        parser.push(&bytes[..count], &mut |part| feed.take_part(&part, Duration::ZERO))?;
    }
}
