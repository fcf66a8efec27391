//! V4L2 cameras.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saccade_contract::{FrameFormat, RobotCamera};
use saccade_support::InputError;
use v4l::io::traits::CaptureStream;
use v4l::prelude::MmapStream;
use v4l::{buffer, capability};

use crate::slot::{FrameSender, subject};
use crate::splitter::{Part, Splitter};
use crate::{Encoding, Mode, mode, v4l2};

const BY_ID: &str = "/dev/v4l/by-id";
/// A time stamp older than this is from another clock.
const MAX_PLAUSIBLE_AGE: Duration = Duration::from_secs(5);

/// A camera on this computer.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// Its name in `/dev/v4l/by-id`, which survives replugging, or else `/dev/videoN`.
    pub path: PathBuf,
    /// Its V4L2 card name.
    pub name: String,
    /// What it can deliver, or why it cannot be used.
    pub modes: Result<Vec<Mode>, String>,
}

impl Device {
    /// Every V4L2 camera, working or not. Nodes that capture no video, such as a camera's metadata, are left out.
    pub fn all() -> Vec<Self> {
        let stable: Vec<PathBuf> =
            fs::read_dir(BY_ID).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let describe = |node: v4l::context::Node| {
            let path = node.path().to_owned();
            path.to_str()?.strip_prefix("/dev/video")?.parse::<u32>().ok()?;
            let modes = match connect(&path) {
                Ok(device) => mode::enumerate(&device?, None),
                Err((cause, remedy)) => Err(format!("{cause}; {remedy}")),
            };
            let alias = stable.iter().find(|alias| alias.canonicalize().is_ok_and(|target| target == path));
            Some(Self { path: alias.cloned().unwrap_or(path), name: node.name().unwrap_or_default(), modes })
        };
        let mut all: Vec<Self> = v4l::context::enum_devices().into_iter().filter_map(describe).collect();
        all.sort_by(|one, other| one.path.cmp(&other.path));
        all
    }
}

pub(crate) fn start(camera: &RobotCamera, sender: FrameSender) -> Result<(), InputError> {
    let path = Path::new(&camera.source);
    let fail = |(cause, remedy)| InputError::new(subject(camera), cause, remedy);
    let is_node = path.canonicalize().unwrap_or_default().to_string_lossy().starts_with("/dev/video");
    let device = if is_node || !path.exists() { connect(path).map_err(fail)? } else { None };
    let remedy = "give a device, an http:// address or a folder as `source`";
    let device = device.ok_or_else(|| fail(("is not a camera".to_owned(), remedy)))?;
    let wanted = camera.clone();
    sender.spawn(camera, move |sender| capture(&device, &wanted, sender))
}

/// None for a node that captures no video.
fn connect(path: &Path) -> Result<Option<v4l::Device>, (String, &'static str)> {
    let opened = v4l::Device::with_path(path).and_then(|device| Ok((device.query_caps()?, device)));
    let (caps, device) = opened.map_err(|error| match error.kind() {
        ErrorKind::NotFound => ("does not exist".to_owned(), "plug it in; `saccade devices` lists the cameras"),
        ErrorKind::PermissionDenied => {
            ("permission is denied".to_owned(), "run `sudo usermod -aG video $USER`, and log in again")
        }
        _ => (error.to_string(), "unplug it and plug it in again"),
    })?;
    Ok(caps.capabilities.contains(capability::Flags::VIDEO_CAPTURE).then_some(device))
}

fn capture(device: &v4l::Device, wanted: &RobotCamera, sender: &mut FrameSender) -> Result<(), String> {
    let mode = mode::set(device, wanted)?;
    let mut stream =
        MmapStream::new(device, buffer::Type::VideoCapture).map_err(|error| format!("it refused {mode}: {error}"))?;
    while sender.is_open() {
        let (buffer, metadata) = match stream.next() {
            Ok(next) => next,
            Err(error) => {
                // v4l panics when it cannot stop a stream that has failed.
                std::mem::forget(stream);
                return Err(format!("it stopped delivering frames: {error}"));
            }
        };
        let bytes = buffer.get(..metadata.bytesused as usize).unwrap_or(buffer);
        let age = v4l2::monotonic_time().checked_sub(metadata.timestamp.into()).filter(|&age| age < MAX_PLAUSIBLE_AGE);
        match mode.format {
            _ if metadata.flags.contains(buffer::Flags::ERROR) => sender.send_part(&Part::Broken, Duration::ZERO),
            FrameFormat::Mjpeg => first_image(bytes, |part| sender.send_part(part, age.unwrap_or_default())),
            FrameFormat::Yuyv => sender.send(bytes, Encoding::Yuyv(mode.size), age.unwrap_or_default()),
            FrameFormat::Z16 => sender.send(bytes, Encoding::Z16(mode.size), age.unwrap_or_default()),
        }
    }
    Ok(())
}

/// Some cameras begin an image twice in one buffer, and some leave the rest of an older one behind it.
fn first_image(buffer: &[u8], mut on_part: impl FnMut(&Part)) {
    let mut is_found = false;
    let _ = Splitter::default().push(buffer, &mut |part| {
        if !is_found && part != Part::Broken {
            is_found = true;
            on_part(&part);
        }
    });
    if !is_found {
        on_part(&Part::Broken);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_gives_its_first_whole_image_or_counts_as_broken() {
        let image = [0xff, 0xd8, 0xff, 0xda, 0, 2, 1, 2, 3, 0xff, 0xd9];
        for (buffer, expected) in [
            ([&image[..], &[4, 5, 0xff, 0xd9], &[0; 99_000]].concat(), Part::Image(&image)),
            ([&image[..8], &image, &image].concat(), Part::Image(&image)),
            ([&image[..8], &[0; 99_000]].concat(), Part::Broken),
        ] {
            let mut found = Vec::new();
            first_image(&buffer, |part| found.push(*part == expected));
            assert_eq!(found, [true]);
        }
    }
}
