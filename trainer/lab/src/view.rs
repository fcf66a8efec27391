//! The target of `--view`, starting the installed Rerun viewer, and the frames that it shows.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use saccade_record::{EnvFrame, ViewerTarget};
use saccade_sim::{Batch, Images, SceneState, Task};
use saccade_support::escape::shell_path;
use saccade_support::{InputError, files};

pub(crate) const FORMS: &str = "HOST:PORT|FILE.rrd";
const LOCAL_VIEWER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9876));
/// The viewer listens on every interface unless it is told otherwise.
const ON_LOOPBACK: [&str; 2] = ["--bind", "127.0.0.1"];
const VIEWER_START_UP: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);
/// Simulated seconds between frames. A task with a shorter control period is subsampled to about this.
const FRAME_PERIOD: f64 = 0.04;

/// The value of `--view`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum View {
    /// The viewer on this machine, which is started if it is not running.
    Local,
    Target(ViewerTarget),
}

impl FromStr for View {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        Ok(match text {
            "" => Self::Local,
            _ if has_port || text.contains("://") => Self::Target(ViewerTarget::Viewer(text.to_owned())),
            _ => Self::Target(ViewerTarget::File(text.into())),
        })
    }
}

impl View {
    pub(crate) fn target(&self) -> Result<ViewerTarget, InputError> {
        match self {
            Self::Local => start_viewer().map(|()| ViewerTarget::Viewer(LOCAL_VIEWER.to_string())),
            Self::Target(target) => target.check().map(|()| target.clone()),
        }
    }
}

fn viewer_program() -> PathBuf {
    files::native_folder().join("rerun/rerun")
}

fn viewer_command() -> String {
    format!("{} {}", shell_path(viewer_program()), ON_LOOPBACK.join(" "))
}

pub(crate) fn command_to_open(recording: &Path) -> String {
    format!("{} {}", viewer_command(), shell_path(recording))
}

fn start_viewer() -> Result<(), InputError> {
    let is_listening = || TcpStream::connect_timeout(&LOCAL_VIEWER, POLL).is_ok();
    if is_listening() {
        return Ok(());
    }
    let fail =
        |cause: String| InputError::new("--view", cause, "give it a FILE.rrd to open later, or a viewer's HOST:PORT");
    let is_unset = |name| std::env::var_os(name).is_none_or(|value| value.is_empty());
    if is_unset("DISPLAY") && is_unset("WAYLAND_DISPLAY") {
        return Err(fail("no viewer is running, and there is no display to start one on".to_owned()));
    }
    let mut command = Command::new(viewer_program());
    // Disables its analytics, to which asking for a view is no consent.
    command.env("CI", "true");
    // In its own group, it outlives a Ctrl-C that stops the training.
    command.args(ON_LOOPBACK).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut viewer =
        command.spawn().map_err(|error| fail(format!("{} does not start: {error}", viewer_program().display())))?;
    let started = Instant::now();
    while !is_listening() {
        let has_failed = matches!(viewer.try_wait(), Ok(Some(status)) if !status.success());
        if has_failed || started.elapsed() > VIEWER_START_UP {
            return Err(fail(format!("the viewer did not come up; run {} to see why", viewer_command())));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

/// Control steps from one frame to the next.
pub(crate) fn steps_per_frame(task: &Task) -> usize {
    (FRAME_PERIOD / task.contract().control_period).round().max(1.0) as usize
}

/// An environment's geoms, and its policy's camera images.
pub(crate) fn env_frame(renderer: &Batch, environment: usize, state: &SceneState, visual_seed: u64) -> EnvFrame {
    let mut images = Images::default();
    renderer.render_states(&[(state, Some(visual_seed))], &mut images);
    EnvFrame { environment, shapes: renderer.shapes(state, Some(visual_seed)), images: images.rgb }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_is_a_viewer_only_if_it_has_a_port() {
        assert_eq!("desk:9876".parse(), Ok(View::Target(ViewerTarget::Viewer("desk:9876".to_owned()))));
        assert_eq!("runs/12:30.rrd".parse(), Ok(View::Target(ViewerTarget::File("runs/12:30.rrd".into()))));
        assert_eq!("".parse(), Ok(View::Local));
    }
}
