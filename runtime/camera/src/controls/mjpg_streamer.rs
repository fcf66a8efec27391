//! The V4L2 controls of a camera behind mjpg-streamer, which lists them as JSON and sets them by a command.

use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use saccade_contract::Control;
use serde_json::Value;
use url::Url;

use super::{ControlDevice, ControlInfo, ControlInfos};
use crate::http;

/// mjpg-streamer's own buffer is a quarter of this.
const MAX_BODY_BYTES: usize = 64 << 10;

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

    /// The response's body. `path` is relative to the stream, which a proxy may serve from a folder.
    fn get(&self, path: &str) -> Result<Bytes, String> {
        let url = self.stream.join(path).map_err(|error| error.to_string())?;
        tokio::runtime::Handle::current().block_on(http::with_timeout(async {
            let body = http::get(http::connect(&url).await?, &url).await?.into_body();
            Ok(Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|error| error.to_string())?.to_bytes())
        }))
    }
}

impl ControlDevice for MjpgStreamer {
    fn read(&mut self) -> Result<ControlInfos, String> {
        let body = self.get(&format!("input_{}.json", self.input))?;
        let list: Value = serde_json::from_str(&String::from_utf8_lossy(&body))
            .map_err(|error| format!("its list is not JSON ({error})"))?;
        let info = |entry: &Value| {
            // Every number is in quotes.
            let number = |key: &str| entry[key].as_str()?.parse::<i32>().ok();
            let control = Control::ALL.into_iter().find(|control| number("id") == Some(control.id() as i32))?;
            let (value, range, step) = (number("value")?, [number("min")?, number("max")?], number("step")?);
            Some((control, ControlInfo { value, range, step }))
        };
        Ok(list["controls"].as_array().into_iter().flatten().filter_map(info).collect())
    }

    fn write(&mut self, control: Control, value: i32) -> Result<(), String> {
        let (input, id) = (self.input, control.id());
        // Destination 0 is an input, and group 1 is V4L2's.
        let body = self.get(&format!("?action=command&dest=0&plugin={input}&id={id}&group=1&value={value}"))?;
        if body.trim_ascii().ends_with(b": 0") { Ok(()) } else { Err("the command failed".to_owned()) }
    }
}
