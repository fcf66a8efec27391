//! The V4L2 controls of a camera behind mjpg-streamer, which lists them as JSON and sets them by a command.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use saccade_contract::Control;
use serde_json::Value;
use url::{Position, Url};

use crate::controls::{Panel, Setting, Settings};

const TIMEOUT: Duration = Duration::from_secs(2);
/// mjpg-streamer's own buffer is a quarter of this.
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub(crate) struct MjpgStreamer {
    stream: Url,
    /// Which of its cameras.
    input: u8,
}

impl MjpgStreamer {
    /// None unless the address ends in `?action=stream` or `?action=stream_N`, so no other server is sent a command.
    pub(crate) fn serving(stream: Url) -> Option<Self> {
        let (_, action) = stream.query_pairs().find(|(key, _)| key == "action")?;
        let input = if action == "stream" { 0 } else { action.strip_prefix("stream_")?.parse().ok()? };
        Some(Self { stream, input })
    }

    /// The body of the answer. `place` is relative to the stream, which a proxy may serve from a folder.
    fn get(&self, place: &str) -> Result<Vec<u8>, String> {
        let url = self.stream.join(place).map_err(|error| error.to_string())?;
        let answer = fetch(&url).map_err(|error| error.to_string())?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        match (response.parse(&answer), response.code) {
            (Ok(httparse::Status::Complete(length)), Some(200)) => Ok(answer[length..].to_vec()),
            (_, Some(code)) => Err(format!("it answered {code}")),
            _ => Err("it does not answer in HTTP".to_owned()),
        }
    }
}

fn fetch(url: &Url) -> io::Result<Vec<u8>> {
    let (addresses, mut connected) = (url.socket_addrs(|| None)?, Err(io::ErrorKind::NotFound.into()));
    for address in &addresses {
        connected = connected.or_else(|_| TcpStream::connect_timeout(address, TIMEOUT));
    }
    let (mut socket, began) = (connected?, Instant::now());
    socket.set_read_timeout(Some(TIMEOUT))?;
    let (place, host) = (&url[Position::BeforePath..], &url[Position::BeforeHost..Position::AfterPort]);
    socket.write_all(format!("GET {place} HTTP/1.0\r\nHost: {host}\r\nUser-Agent: saccade\r\n\r\n").as_bytes())?;
    let (mut answer, mut piece) = (Vec::new(), [0; 4096]);
    while answer.len() <= MAX_ANSWER_BYTES && began.elapsed() < TIMEOUT {
        match socket.read(&mut piece)? {
            0 => return Ok(answer),
            count => answer.extend_from_slice(&piece[..count]),
        }
    }
    Err(io::Error::other("its answer does not end"))
}

impl Panel for MjpgStreamer {
    fn read(&mut self) -> Result<Settings, String> {
        let body = self.get(&format!("input_{}.json", self.input))?;
        let list: Value = serde_json::from_str(&String::from_utf8_lossy(&body))
            .map_err(|error| format!("its list is not JSON ({error})"))?;
        let setting = |entry: &Value| {
            // Every number is in quotes.
            let number = |key: &str| entry[key].as_str()?.parse::<i32>().ok();
            let control = Control::ALL.into_iter().find(|control| number("id") == Some(control.id() as i32))?;
            let (value, range, step) = (number("value")?, [number("min")?, number("max")?], number("step")?);
            Some((control, Setting { value, range, step }))
        };
        Ok(list["controls"].as_array().into_iter().flatten().filter_map(setting).collect())
    }

    fn write(&mut self, control: Control, value: i32) -> Result<(), String> {
        let (input, id) = (self.input, control.id());
        // Destination 0 is an input, and group 1 is V4L2's.
        let answer = self.get(&format!("?action=command&dest=0&plugin={input}&id={id}&group=1&value={value}"))?;
        if answer.trim_ascii().ends_with(b": 0") { Ok(()) } else { Err("the command failed".to_owned()) }
    }
}
