//! `saccade-lab trial`: the real robot program against the twin, each in its own process, scored from ground truth.

use std::fmt::{self, Display};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use saccade_contract::PolicyFile;
use saccade_infer::Policy;
use saccade_support::InputError;
use saccade_twin::Damage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use crate::interrupt::Forwarding;
use crate::output::{AlreadyReported, say};
use crate::statistics::mean;
use crate::task_choice::{is_for_go2, task_for};
use crate::twin::{Hardware, Ready};
use crate::{runs, view};

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// A policy file, a run folder or a shipped policy
    #[arg(value_name = "POLICY.onnx")]
    policy: PathBuf,
    /// How many episodes
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    episodes: u32,
    /// Seconds for which the robot stands still before each episode [default: as for `saccade run`]
    #[arg(long, value_name = "SECONDS")]
    pause: Option<f64>,
    #[command(flatten)]
    hardware: Hardware,
    /// A task to use in place of the one inside the policy file
    #[arg(long)]
    task: Option<String>,
    /// Have the robot program write a Rerun recording
    #[arg(long, value_name = "FILE.rrd")]
    record: Option<PathBuf>,
    /// Have it stream to a Rerun viewer, at 127.0.0.1:9876 unless another address is given
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1, default_missing_value = "127.0.0.1:9876")]
    viewer: Option<String>,
}

impl Args {
    pub(crate) fn without_shadows(policy: &Path, episodes: u32, record: PathBuf) -> Self {
        let mut args = Self { policy: policy.to_owned(), episodes, record: Some(record), ..Self::default() };
        args.hardware.room.no_shadows = true;
        args
    }
}

#[derive(Serialize)]
pub(crate) struct TrialReport {
    /// Of the episodes asked for. One that was never finished counts as a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    success_rate: Option<f64>,
    successes: u32,
    /// For each episode that was scored.
    succeeded: Vec<bool>,
    /// Episodes that the task ended before their last step, or in which a Go2 fell.
    terminated: u32,
    /// A Go2's, against its commands, in m/s.
    #[serde(skip_serializing_if = "Option::is_none")]
    speed_error: Option<f64>,
    /// The first of `recordings`.
    recording: Option<PathBuf>,
    /// One for each start of the robot program.
    recordings: Vec<PathBuf>,
    /// By the twin's own count, to compare with the robot program's `losses`.
    damage: Damage,
    /// The robot program's own result.
    #[serde(flatten)]
    run: Map<String, Value>,
    #[serde(skip)]
    requested: u32,
    #[serde(skip)]
    status: u8,
}

impl TrialReport {
    /// Passes on the robot program's exit status.
    pub(crate) fn exit_status(&self) -> Result<()> {
        if self.status == 0 { Ok(()) } else { Err(AlreadyReported { status: self.status, answer: None }.into()) }
    }
}

impl Display for TrialReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let field = |key: &str| self.run.get(key).unwrap_or(&Value::Null);
        let Self { successes, requested, .. } = self;
        match self.success_rate {
            Some(rate) => write!(out, "Simulated robot: success {:.0}% ({successes} of {requested}).", rate * 100.0)?,
            None => write!(out, "Simulated robot: {} episodes of a task with no success test.", field("episodes"))?,
        }
        self.speed_error
            .iter()
            .try_for_each(|error| write!(out, " Its speed was within {error:.2} m/s on average."))?;
        if let [Some(median), Some(p99)] = ["p50", "p99"].map(|key| field("compute_ms")[key].as_f64()) {
            let missed = field("missed_deadlines");
            write!(out, " A step took {median:.1} ms ({p99:.1} ms at p99), with {missed} missed deadlines.")?;
        }
        let Damage { to_controller, from_controller, servo_requests, servo_replies, wrong_commands, .. } = self.damage;
        let (on_link, on_bus) = (to_controller + from_controller, servo_requests + servo_replies);
        if on_link + on_bus + wrong_commands > 0 {
            write!(out, "\nThe twin damaged {on_link} packets on the link and {on_bus} on the servo bus, ")?;
            write!(out, "and its servos applied {wrong_commands} wrong commands.")?;
        }
        if field("stop_reason") != "episodes" {
            write!(out, "\nThe run stopped early: {}", field("stop_cause").as_str().unwrap_or_default())?;
        }
        match self.recordings.len() {
            0 => {}
            1 => write!(out, "\nOpen the recording:")?,
            _ => write!(out, "\nA new recording begins after each fall. Open them:")?,
        }
        self.recordings.iter().try_for_each(|recording| write!(out, "\n  {}", view::command_to_open(recording)))
    }
}

/// The robot program, which is built and installed beside this one.
pub(crate) fn robot_program() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("saccade");
    if !path.is_file() {
        return Err(InputError::new(path.display(), "the robot program is missing", "run scripts/setup").into());
    }
    Ok(path)
}

pub(crate) fn run(args: &Args) -> Result<TrialReport> {
    // Checked here first, so that a bad file is reported once and before anything starts.
    let file = runs::policy_at(&args.policy)?;
    Policy::new(&file)?;
    let has_legs = is_for_go2(&file);
    if !has_legs {
        task_for(&file, args.task.as_deref())?;
    }
    let robot_program = robot_program()?;
    // A shipped policy has no file. A run in progress has none, or may replace it between the two programs' starts.
    let copy = (!args.policy.is_file()).then(|| copy_of(&file)).transpose()?;
    let policy = std::path::absolute(copy.as_ref().map_or(&*args.policy, NamedTempFile::path))?;

    let mut command = Command::new(std::env::current_exe()?);
    command.args(["twin", "--json", "--commands", "--policy"]).arg(&policy).args(args.hardware.flags());
    // Ctrl-C must stop the robot program first. The twin then ends when its input closes.
    command.process_group(0);
    command.args(args.task.iter().map(|task| format!("--task={task}")));
    let mut twin = Process::spawn(&mut command)?;
    let first_line: Map<String, Value> = twin.read()?.unwrap_or_default();
    let Ok(ready) = Ready::deserialize(&first_line) else { return Err(failed_to_start(twin.wait()?, first_line)) };
    if !has_legs && args.hardware.robot.is_none() && !file.contract().cameras.is_empty() {
        say!("The simulated webcam is left on autofocus, to test the policy. Warnings about it need no action.");
    }

    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let (mut starts, mut recordings) = (0, Vec::new());
    let mut trial = Trial { args, twin, has_legs, scores: Vec::new() };
    let (mut result, status) = loop {
        let mut command = Command::new(&robot_program);
        command.arg("run").arg(&policy).arg("--robot").arg(&ready.robot_file);
        starts += 1;
        let record = args.record.as_deref().map(|first| recording_of(starts, first));
        let earlier = record.as_deref().and_then(written);
        let (result, status) = trial.follow(command, record.as_deref())?;
        recordings.extend(record.filter(|path| written(path) != earlier));
        // A fall ends the robot program's run, so the robot is put back and another is started.
        let has_fallen = has_legs
            && result.get("stop_reason").is_some_and(|reason| reason == "damped")
            && trial.twin.query("truth")?.terminated;
        if has_fallen && trial.left() > 0 {
            trial.score()?;
        }
        if !has_fallen || trial.left() == 0 || !args.hardware.faults.is_empty() {
            break (result, status);
        }
    };
    let Trial { scores, mut twin, .. } = trial;
    if has_legs {
        result.insert("episodes".to_owned(), scores.len().into());
    }
    let (successes, errors) = (
        scores.iter().filter(|it| it.success == Some(true)).count() as u32,
        scores.iter().filter_map(|it| it.speed_error),
    );
    Ok(TrialReport {
        success_rate: scores
            .iter()
            .all(|it| it.success.is_some())
            .then(|| f64::from(successes) / f64::from(args.episodes)),
        successes,
        succeeded: scores.iter().filter_map(|score| score.success).collect(),
        terminated: scores.iter().filter(|score| score.terminated).count() as u32,
        speed_error: (errors.clone().count() > 0).then(|| mean(errors)),
        recording: recordings.first().cloned(),
        recordings,
        damage: twin.query("truth")?.damage,
        run: result,
        requested: args.episodes,
        status,
    })
}

/// `run.rrd`, then `run-2.rrd`. A dot before the number would make it a backup's name.
fn recording_of(start: u32, first: &Path) -> PathBuf {
    if start == 1 {
        return first.to_owned();
    }
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{start}"));
    first.with_file_name(name).with_added_extension(first.extension().unwrap_or_default())
}

/// What a trial reads of either twin's ground truth.
#[derive(Deserialize)]
struct Truth {
    success: Option<bool>,
    terminated: bool,
    #[serde(default)]
    damage: Damage,
    speed_error: Option<f64>,
}

struct Trial<'a> {
    args: &'a Args,
    twin: Process,
    has_legs: bool,
    scores: Vec<Truth>,
}

impl Trial<'_> {
    fn left(&self) -> usize {
        self.args.episodes as usize - self.scores.len()
    }

    /// Runs the robot program for the episodes that are left. Gives its result and its exit status.
    fn follow(&mut self, mut command: Command, record: Option<&Path>) -> Result<(Map<String, Value>, u8)> {
        let args = self.args;
        command.args(["--json", "--quiet", "--events", "/dev/stdout", "--episodes", &self.left().to_string()]);
        for (flag, path) in [("--record", record), ("--meshes", args.hardware.meshes.folder.as_deref())] {
            if let Some(path) = path {
                command.arg(flag).arg(std::path::absolute(path)?);
            }
        }
        command.args(args.pause.iter().map(|seconds| format!("--pause={seconds}")));
        command.args(args.viewer.iter().map(|address| format!("--viewer={address}")));
        let mut robot = Process::spawn(&mut command)?;
        let (_forwarding, mut result) = (Forwarding::to(&robot.child)?, Map::new());
        while let Some(line) = robot.read::<Map<String, Value>>()? {
            match (line.get("event").and_then(Value::as_str), self.has_legs) {
                (Some("at_start"), false) => self.place()?,
                (Some("episode_start"), _) => _ = self.twin.query("begin")?,
                (Some("episode_end"), true) => _ = self.twin.query("end")?,
                (Some("episode_end"), false) | (Some("at_rest"), true) => self.score()?,
                (Some(_), _) => {}
                (None, _) => result = line,
            }
        }
        let status = robot.wait()?;
        if result.contains_key("steps") { Ok((result, status)) } else { Err(failed_to_start(status, result)) }
    }

    /// With a seed of its own for each episode of each trial.
    fn place(&mut self) -> Result<()> {
        self.twin
            .query(&format!("place {}", self.args.hardware.seed.rotate_left(32) ^ self.scores.len() as u64))
            .map(drop)
    }

    fn score(&mut self) -> Result<()> {
        let truth = self.twin.query("truth")?;
        let score = truth.success.map_or("done", |success| if success { "success" } else { "failure" });
        let why = match (truth.terminated, self.has_legs) {
            (true, true) => ", with a fall",
            (true, false) => ", ended early by the task's `terminate`",
            (false, _) => "",
        };
        self.scores.push(truth);
        say!("Simulated episode {} of {}: {score}{why}", self.scores.len(), self.args.episodes);
        if self.has_legs { self.place() } else { Ok(()) }
    }
}

fn copy_of(file: &PolicyFile) -> Result<NamedTempFile> {
    let mut copy = tempfile::Builder::new().prefix("policy-").suffix(".onnx").tempfile()?;
    copy.write_all(file.bytes()).context("the policy cannot be copied to the temporary folder")?;
    Ok(copy)
}

/// A child that cannot start says why itself, and its last line is that error. One that was killed says nothing.
fn failed_to_start(status: u8, last_line: Map<String, Value>) -> anyhow::Error {
    if !last_line.contains_key("error") {
        return anyhow!("a program of the trial ended with status {status} and gave no result");
    }
    AlreadyReported { status: status.max(1), answer: Some(last_line.into()) }.into()
}

/// A child process that prints lines of JSON. Its standard error is ours.
struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn spawn(command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let lines = BufReader::new(child.stdout.take().context("the child has no output")?).lines();
        Ok(Self { child, lines })
    }

    /// None once it has closed its output.
    fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.lines.next().map(|line| Ok(serde_json::from_str(&line?)?)).transpose()
    }

    fn query(&mut self, command: &str) -> Result<Truth> {
        let sent = self.child.stdin.as_mut().is_some_and(|input| writeln!(input, "{command}").is_ok());
        let truth = if sent { self.read()? } else { None };
        truth.context("the twin stopped in the middle of the trial")
    }

    fn wait(&mut self) -> Result<u8> {
        Ok(self.child.wait()?.code().map_or(1, |code| code as u8))
    }
}

impl Drop for Process {
    /// Both children stop cleanly on SIGTERM: the robot is told to hold, and the recording is finished.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_start_of_the_robot_program_has_its_own_recording() {
        for (start, first, expected) in
            [(1, "out/run.rrd", "out/run.rrd"), (2, "out/v1.5.rrd", "out/v1.5-2.rrd"), (3, "run", "run-3")]
        {
            assert_eq!(recording_of(start, Path::new(first)), Path::new(expected));
        }
    }
}
