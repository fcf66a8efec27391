//! An HTTP/1 GET, as lenient as cameras' own servers need.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, HOST, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use url::{Position, Url};

const TIMEOUT: Duration = Duration::from_secs(2);
pub(crate) const MAX_HEAD_BYTES: usize = 16 << 10;

pub(crate) async fn with_timeout<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(TIMEOUT, work).await.map_err(|_| format!("no answer within {} s", TIMEOUT.as_secs()))?
}

pub(crate) async fn connect(url: &Url) -> Result<TcpStream, String> {
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
    TcpStream::connect(address).await.map_err(|error| error.to_string())
}

/// Any status but 200 is an error. The connection is a task of the calling runtime until the body is dropped.
pub(crate) async fn get(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    url: &Url,
) -> Result<Response<Incoming>, String> {
    let request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, "saccade")
        .header(ACCEPT, "*/*")
        .body(Empty::<Bytes>::new())
        .map_err(|error| format!("its address cannot be requested: {error}"))?;
    let (reader, writer) = tokio::io::split(socket);
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .max_header_size(MAX_HEAD_BYTES)
        .handshake(TokioIo::new(tokio::io::join(YieldFirst { reader, has_yielded: false }, writer)))
        .await
        .map_err(explain)?;
    let response = sender.send_request(request);
    tokio::spawn(connection);
    match response.await.map_err(explain)? {
        response if response.status() == StatusCode::OK => Ok(response),
        response => Err(format!("it answered {}", response.status())),
    }
}

pub(crate) fn explain(error: hyper::Error) -> String {
    match error {
        _ if error.is_parse() => format!("it does not answer in HTTP ({error})"),
        _ => format!("its connection failed: {}", error.source().unwrap_or(&error)),
    }
}

/// Some servers stream without waiting for a request. hyper reads first, and fails at bytes that precede its request.
struct YieldFirst<R> {
    reader: R,
    has_yielded: bool,
}

impl<R: AsyncRead + Unpin> AsyncRead for YieldFirst<R> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if std::mem::replace(&mut self.has_yielded, true) {
            return Pin::new(&mut self.reader).poll_read(context, buffer);
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}
