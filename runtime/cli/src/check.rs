//! `saccade check`.

use std::path::{Path, PathBuf};

use saccade_camera::Camera;
use saccade_contract::{PolicyFile, Robot, RobotCamera};
use saccade_control::{Actor, Finding, FrameSource, Job, Level, RunOptions, SystemClock};
use saccade_infer::Policy;
use saccade_support::{InputError, console, escape, files};

use crate::port::{Connection, Endpoint};
use crate::streams::Streams;
use crate::{DONE, STOPPED_FOR_SAFETY};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy that is to run. Without one, the robot is checked alone
    #[arg(value_name = "POLICY.onnx")]
    policy: Option<PathBuf>,
    /// The robot's port, joints, servos and cameras
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
    /// Save a frame from each camera here, as NAME.jpg
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
}

/// Returns the exit status. Only a file that cannot be read is an error: the rest are findings.
pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<u8> {
    check(args, |findings| report(findings, json))
}

/// What `saccade check` finds with no policy.
pub(crate) fn without_policy(robot: &Path) -> anyhow::Result<Vec<Finding>> {
    check(&Args { policy: None, robot: robot.to_owned(), snapshots: None }, Ok)
}

/// `then` gets the findings before the connection is closed, which can take a while.
fn check<T>(args: &Args, then: impl FnOnce(Vec<Finding>) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let (clock, robot) = (SystemClock::start(), Robot::load(&args.robot)?);
    let file = args.policy.as_deref().map(PolicyFile::load).transpose()?;
    let mut findings = Vec::new();
    let (job, mut policy) = match file.as_ref().map(|file| bind_policy(file, &robot, args, &mut findings)) {
        Some(Some((job, policy))) => (job, policy),
        _ => (Job::without_policy(robot.clone(), args.robot.display())?, None),
    };

    let port = usable("port", Endpoint::open(&robot, &args.robot), &mut findings);
    let mut connection = port.map(|port| Connection::new(port, &job)).transpose()?;
    let streams = Streams::start(clock)?;
    let opened = streams.open(job.cameras()).into_iter();
    let cameras: Vec<_> = opened.map(|camera| usable("camera", camera, &mut findings)).collect();
    let preflight = || -> anyhow::Result<_> {
        let cameras: Vec<_> = cameras.iter().map(|camera| Some(camera.as_ref()? as &dyn FrameSource)).collect();
        let actor = policy.as_mut().map(|policy| policy as &mut dyn Actor);
        let mut link = connection.as_mut().map(|connection| connection.link(&job, &clock)).transpose()?;
        Ok(saccade_control::check(&job, &clock, link.as_mut().map(|link| &mut **link as _), &cameras, actor))
    };
    findings.extend(streams.serve(&[], || (), preflight)??);
    if let Some(folder) = &args.snapshots {
        job.cameras().zip(&cameras).try_for_each(|(config, camera)| snapshot(folder, config, camera.as_ref()))?;
    }

    findings.sort_by_key(|finding| finding.level);
    let outcome = then(findings);
    connection.into_iter().for_each(|connection| connection.close(console::note));
    outcome
}

fn report(findings: Vec<Finding>, json: bool) -> anyhow::Result<u8> {
    let ok = findings.iter().all(|finding| finding.level != Level::Error);
    let messages: Vec<String> = findings.iter().map(escape::message).collect();
    let mut lines: Vec<&str> = messages.iter().flat_map(|message| message.lines()).collect();
    lines.push(if ok { "Nothing stands in the way of arming." } else { "The robot would not be armed." });
    let (passed, findings): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.level == Level::Good);
    console::answer(json, serde_json::json!({ "ok": ok, "findings": findings, "passed": passed }), lines)?;
    Ok(if ok { DONE } else { STOPPED_FOR_SAFETY })
}

fn bind_policy(
    file: &PolicyFile,
    robot: &Robot,
    args: &Args,
    findings: &mut Vec<Finding>,
) -> Option<(Job, Option<Policy>)> {
    let subject = format!("{} with {}", file.path().display(), args.robot.display());
    let job =
        usable("contract", Job::new(file.contract().clone(), robot.clone(), RunOptions::default(), subject), findings)?;
    findings.push(Finding::good("contract", "the policy's joints, cameras and terms are all on this robot"));
    Some((job, usable("policy", Policy::new(file), findings)))
}

fn usable<T>(check: &'static str, opened: Result<T, InputError>, findings: &mut Vec<Finding>) -> Option<T> {
    opened.inspect_err(|error| findings.push(Finding::unusable(check, error))).ok()
}

fn snapshot(folder: &Path, config: &RobotCamera, camera: Option<&Camera>) -> anyhow::Result<()> {
    let Some(Ok(Some(frame))) = camera.map(Camera::newest) else { return Ok(()) };
    let name = config.name.replace(|letter: char| letter == '/' || letter.is_control(), "_");
    Ok(files::write_with_backup(&folder.join(format!("{name}.jpg")), &frame.to_jpeg()?)?)
}
