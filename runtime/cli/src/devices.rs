//! `saccade devices`. It sends nothing to a serial port, as it cannot know what is there.

use std::fs;
use std::path::{Path, PathBuf};

use saccade_camera::{Device, Mode};
use saccade_contract::{ControllerKind, PolicyFile, Robot};
use saccade_support::{InputError, console, escape};
use serde_json::json;

use crate::draft;

const STABLE_PORTS: &str = "/dev/serial/by-id";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write a robot file to start from. An existing file is never replaced
    #[arg(long, value_name = "ROBOT.toml", requires = "policy")]
    write: Option<PathBuf>,
    /// A policy for the robot, which knows its joints, its shape and where its cameras belong
    #[arg(long, value_name = "POLICY.onnx", requires = "write")]
    policy: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let (cameras, ports) = (Device::all(), ports());
    let mut lines = vec![if cameras.is_empty() { "No cameras were found." } else { "Cameras:" }.to_owned()];
    for Device { path, name, modes, .. } in &cameras {
        lines.push(format!("  {}  ({name})", path.display()));
        match modes {
            Ok(modes) => lines.extend(modes.chunk_by(|a, b| (a.format, a.size) == (b.format, b.size)).map(describe)),
            Err(cause) => lines.push(format!("    {cause}")),
        }
    }
    lines.push(if ports.is_empty() { "No USB serial ports were found." } else { "Serial ports:" }.to_owned());
    lines.extend(ports.iter().map(|port| format!("  {}", port.display())));

    if let Some((path, policy)) = args.write.as_ref().zip(args.policy.as_ref()) {
        let robot = write_robot(path, &PolicyFile::load(policy)?, &cameras, &ports)?;
        let command = format!("saccade setup --robot {}", escape::shell_path(path));
        let who = if robot.has_legs() { "you".to_owned() } else { format!("`{command}`, or you,") };
        lines.push(format!("Wrote {}. It will not arm until {who} have checked:", path.display()));
        lines.extend(robot.to_check.iter().map(|what| format!("  {what}")));
    }
    let camera = |Device { path, name, modes, .. }: &Device| {
        let mode = |mode: &Mode| {
            let fps = if mode.fps.fract() == 0.0 { json!(mode.fps as u32) } else { json!(mode.fps) };
            json!({ "format": mode.format, "width": mode.size[0], "height": mode.size[1], "fps": fps })
        };
        let listed: Vec<_> = modes.iter().flatten().map(mode).collect();
        json!({ "path": path.to_string_lossy(), "name": name, "modes": listed, "error": modes.as_ref().err() })
    };
    let ports: Vec<_> = ports.iter().map(|port| port.to_string_lossy()).collect();
    console::answer(json, json!({ "cameras": cameras.iter().map(camera).collect::<Vec<_>>(), "ports": ports }), lines)
}

/// One size's rates.
fn describe(modes: &[Mode]) -> String {
    let slower: Vec<_> = modes.iter().rev().skip(1).map(|mode| mode.fps.to_string()).collect();
    let others = if slower.is_empty() { String::new() } else { format!(" (or {})", slower.join(", ")) };
    format!("    {}{others}", modes[modes.len() - 1])
}

/// USB serial ports, by the names that survive replugging where there are such.
pub(crate) fn ports() -> Vec<PathBuf> {
    let entries = |folder: &str| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let stable: Vec<PathBuf> = entries(STABLE_PORTS).collect();
    let is_usb =
        |path: &PathBuf| ["/dev/ttyACM", "/dev/ttyUSB"].iter().any(|start| path.to_string_lossy().starts_with(start));
    let best_name = |node: PathBuf| {
        stable.iter().find(|alias| alias.canonicalize().is_ok_and(|target| target == node)).cloned().unwrap_or(node)
    };
    let mut ports: Vec<PathBuf> = entries("/dev").filter(is_usb).map(best_name).collect();
    ports.sort();
    ports
}

fn write_robot(path: &Path, policy: &PolicyFile, cameras: &[Device], ports: &[PathBuf]) -> Result<Robot, InputError> {
    if path.symlink_metadata().is_ok() {
        return Err(InputError::new(path.display(), "already exists", "choose another name, or move it away"));
    }
    let mut robot = draft::from_policy(policy)?;
    if let Some(port) = ports.first().filter(|_| !robot.has_legs()) {
        robot.link.port = port.to_string_lossy().into_owned();
    }
    if robot.link.port.contains("saccade") {
        robot.link.controller = ControllerKind::Board;
    }
    let (depth, colour): (Vec<_>, Vec<_>) = robot.cameras.iter_mut().partition(|camera| camera.has_depth());
    for (camera, device) in depth.into_iter().zip(cameras.iter().filter(|device| draft::has_format(device, true))) {
        camera.source = device.path.to_string_lossy().into_owned();
    }
    for (camera, device) in colour.into_iter().zip(cameras.iter().filter(|device| draft::has_format(device, false))) {
        draft::attach(camera, &device.path.to_string_lossy(), draft::preferred_mode(device));
    }
    draft::write(&robot, path).map(|()| robot)
}
